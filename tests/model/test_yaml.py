"""A file must mean the same to `skerry run` and to `kubectl apply`."""

import json

import pytest

from skerry_model.manifest import Typed
from skerry_model.yaml_reader import read_documents
from tests.model.blocks import block, problems, read

PLAIN = block("stages: [{name: a, command: [x, é]}]")


def value_of(text):
    return next(read_documents(text.encode(), "f")).value


@pytest.mark.parametrize(
    ("written", "value"),
    [
        *[("y", True), ("No", False), ("ON", True), ("~", None), ("", None), ("nO", "nO"), ("'yes'", "yes")],
        *[("010", 8), ("0o10", 8), ("0x1f", 31), ("0b11", 3), ("1_000", 1000), ("089", 89), ("!!str 1", "1")],
        *[("1e3", 1000), ("2.0", 2), ("1e-3", 0.001), (".5", 0.5), ("1e999", "1e999"), ("1.2.3", "1.2.3")],
        *[("12:30", "12:30"), ("2024-01-01", "2024-01-01"), ("_1", "_1"), ("١٢", "١٢"), ("0.2mas", "0.2mas")],
    ],
)
def test_scalars(written, value):
    found = value_of(f"key: {written}")["key"]
    assert (found, type(found)) == (value, type(value))


def test_own_keys_hide_merged_ones_and_the_first_merged_hides_the_next():
    assert value_of("a: &a {p: 1, q: 1}\nb: &b {q: 2, r: 2}\nc: {p: 3, <<: [*a, *b]}")["c"] == {"p": 3, "q": 1, "r": 2}


@pytest.mark.parametrize(
    "saved",
    [
        PLAIN.replace("\n", "\r\n").encode(),
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        f"---\n# nothing\n---\n{PLAIN}---\n".encode(),
        f"apiVersion: v1\nkind: Secret\n---\n{PLAIN}".encode(),
        json.dumps(value_of(PLAIN), indent="\t").encode(),
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [value_of(PLAIN) | {"status": {}}]}).encode(),
    ],
    ids=["CRLF", "BOM", "UTF-16", "empty documents", "other objects", "JSON", "kubectl get"],
)
def test_a_file_as_people_save_it(saved):
    assert [each.spec for each in read(saved)] == [read(PLAIN)[0].spec]


def test_a_null_field_is_an_absent_one():
    [manifest] = read(block("stages: [{name: a, command: [x], when: null, inputs: null, outputs: {o: null}}]"))
    assert list(manifest.plan.stages["a"].program.outputs) == ["o"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\na: 2", "2: the key 'a' appears twice; remove one"),
        ("a:\n  n: 1", "2: kubectl reads the key n as false; put it in quotes"),
        ("a: .inf", "1: Kubernetes cannot store .inf; put it in quotes"),
        ("a: [x, ${{ 1 }}]", "; put quotes around a value that holds ${{ … }}"),
        ("a: {[b]: 1}", "1: a key must be text"),
        ("a:\n\tb: 1", "; indent with spaces, not tabs"),
        ("a: {<<: 1}", "1: << takes a mapping or a list of them"),
        ("a: *b", "1: not valid YAML: found undefined alias"),
        ("a: 1\nb: café\n".encode("latin-1"), "save it as UTF-8"),
    ],
)
def test_what_cannot_be_read(text, message):
    [problem] = problems(text)
    assert message in problem


@pytest.mark.parametrize(
    ("default", "typed", "value"),
    [
        ("a", "010", "010"),
        (1, "12", 12),
        (1, "0.5", 0.5),
        ([], "[1, a]", [1, "a"]),
        (True, "false", False),
        (1, "", ""),
    ],
)
def test_a_typed_parameter_is_text_if_its_default_is(default, typed, value):
    text = block(f"parameters: {{p: {json.dumps(default)}}}\nstages: [{{name: a, command: [x]}}]")
    assert read(text, p=Typed(typed))[0].spec["parameters"] == {"p": value}
