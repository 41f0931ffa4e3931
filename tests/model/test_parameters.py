"""A parameter arrives as it was given, or is refused."""

import json
from pathlib import Path

import numpy as np
import pytest

from skerry_model.compiler.parameters import Typed
from tests.model.blocks import block, problems, read


def declaring(default, name="test"):
    return block(f"parameters: {{p: {json.dumps(default)}}}\nstages: [{{name: a, command: [x]}}]", name)


@pytest.mark.parametrize(
    ("default", "typed", "value"),
    [
        *[("a", "010", "010"), ("a", "", ""), (1, "12", 12), (1, "0.5", 0.5), (0.5, " 3.0", 3), (1, "1e3", 1000)],
        *[
            ([], "[1, a, '010']", [1, "a", "010"]),
            ({}, "{a: 1}", {"a": 1}),
            (True, "false", False),
            (False, "yes", True),
        ],
        *[(None, "4", 4), (None, "null", None), (None, "'4'", "4"), (None, "", ""), (None, "1:30", "1:30")],
        *[(None, "scan #4", "scan #4"), (None, "4 #5", "4 #5"), (None, "&a b", "&a b")],
    ],
)
def test_a_typed_value_is_of_its_defaults_kind(default, typed, value):
    assert repr(read(declaring(default), p=Typed(typed))[0].spec["parameters"]["p"]) == repr(value)


@pytest.mark.parametrize(
    ("default", "typed", "message"),
    [
        (1, "four", "it takes a number, since its default is 1, and not 'four'"),
        *[(1, typed, "it takes a number") for typed in ("", "true", "null", "[1]", "1,5", "nan", "1e999", "1:30")],
        *[(True, typed, "it takes true or false") for typed in ("0", "flase")],
        ([], "a.ms", "it takes a list, as in [a, b]"),
        ({}, "[a]", "it takes a mapping"),
        (1, "010", "YAML reads 010 as 8"),
        ([], "[007, 010]", "YAML reads 007 as 7"),
        (["v"], "[1.9, 1.10]", "YAML reads 1.10 as 1.1, but its default holds text"),
        ([], "[x, y]", "YAML reads y as true"),
        (None, "12345678901234567890", "YAML reads 12345678901234567890 as"),
    ],
)
def test_a_typed_value_that_would_be_misread_is_refused(default, typed, message):
    [problem] = problems(declaring(default), p=Typed(typed))
    assert problem.startswith(f"-p p: {message}")


def test_a_value_is_checked_only_by_the_blocks_that_take_it():
    other = block("stages: [{name: a, command: [x]}]", "other")
    assert [each.spec["parameters"] for each in read(f"{declaring('')}---\n{other}", p=Typed("010"))] == [
        {"p": "010"},
        {},
    ]
    reading = block("stages: [{name: a, command: [x, '${{ parameters.p }}']}]")
    assert "YAML reads 010 as 8" in problems(reading, p=Typed("010"))[0]


def test_python_values_become_what_a_cluster_would_store():
    given = {"z": (np.int64(1), 2.0, np.float64(0.5)), "a": Path("b"), "t": np.array(["2020-01-01", "NaT"], "M8[ns]")}
    found = read(declaring(None), p=given)[0].spec["parameters"]["p"]
    assert repr(found) == repr({"a": "b", "t": ["2020-01-01T00:00:00.000000000", None], "z": [1, 2, 0.5]})


ENDLESS = []
ENDLESS.append(ENDLESS)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([float("nan")], "p[0] is nan"),
        ({"id": 10**20}, "p holds 100000000000000000000, but a whole number has 64 bits"),
        ({1: "a", "1": "b"}, "p has two keys that are both '1'"),
        ({"a", "b"}, "p is of type set"),
        (np.timedelta64(1, "ns"), "p is of type timedelta64[ns]"),
        ("caf\udce9", "p is 'caf\\udce9', which is not valid Unicode"),
        (ENDLESS, "p is nested over 64 deep"),
    ],
)
def test_a_python_value_that_would_change_is_refused(value, message):
    [problem] = problems(declaring(None), p=value)
    assert problem.startswith(f"parameters: {message}")
