"""A file must mean the same to `skerry run` and to `kubectl apply`."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skerry_model.manifest import Typed
from skerry_model.yaml_reader import read_documents
from tests.model.blocks import block, problems, read

PLAIN = block("stages: [{name: a, command: [x, é, 🔭, a/b]}]")
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: other}\n"


def value_of(text):
    return next(read_documents(text.encode(), "f")).value


SCALARS = [
    *[("y", True), ("No", False), ("ON", True), ("~", None), ("", None), ("nO", "nO"), ("'yes'", "yes")],
    *[("010", 8), ("0o10", 8), ("0x1f", 31), ("0b11", 3), ("1_000", 1000), ("089", 89), ("!!str 1", "1")],
    *[("1e3", 1000), ("2.0", 2), ("1e-3", 0.001), (".5", 0.5), ("1e999", "1e999"), ("1.2.3", "1.2.3")],
    *[("12:30", "12:30"), ("2024-01-01", "2024-01-01"), ("_1", "_1"), ("١٢", "١٢"), ("0.2mas", "0.2mas")],
    *[("10\xa0km", "10\xa0km"), ('"\xa0a:\xa0b"', "\xa0a:\xa0b")],
]


@pytest.mark.parametrize(("written", "value"), SCALARS)
def test_scalars(written, value):
    found = value_of(f"key: {written}")["key"]
    assert (found, type(found)) == (value, type(value))


def test_own_keys_hide_merged_ones_and_the_first_merged_hides_the_next():
    assert value_of("a: &a {p: 1, q: 1}\nb: &b {q: 2, r: 2}\nc: {p: 3, <<: [*a, *b]}")["c"] == {"p": 3, "q": 1, "r": 2}


SAVED = {
    "CRLF": PLAIN.replace("\n", "\r\n").encode(),
    "BOM": PLAIN.encode("utf-8-sig"),
    "UTF-16": PLAIN.encode("utf-16"),
    "UTF-16, big-endian": f"\ufeff{PLAIN}".encode("utf-16-be"),
    "empty documents": f"---\n# nothing\n---\n{PLAIN}---\n".encode(),
    "other objects": f"{SECRET}---\n{PLAIN}".encode(),
    "files joined, each with a BOM": "---\n".encode("utf-8-sig") + b"---\n" + PLAIN.encode("utf-8-sig"),
    "JSON": json.dumps(value_of(PLAIN), indent="\t").encode(),
    "JSON from PowerShell": json.dumps(value_of(PLAIN), indent=4).replace("\n", "\r\n").encode("utf-16"),
    "JSON from jq": "\n".join(json.dumps(value_of(each)) for each in (SECRET, PLAIN)).encode(),
    "a list": json.dumps({"apiVersion": "v1", "kind": "List", "items": [value_of(PLAIN) | {"status": {}}]}).encode(),
}


@pytest.mark.parametrize("kind", SAVED)
def test_a_file_as_people_save_it(kind):
    assert [each.spec for each in read(SAVED[kind])] == [read(PLAIN)[0].spec]


@given(st.text(), st.booleans())
def test_any_text_in_json_is_read_as_json_reads_it(text, escaped):
    assert value_of(json.dumps({"key": [text]}, ensure_ascii=escaped, indent=1)) == {"key": [text]}


def test_json_keeps_its_lines():
    first, second = read_documents(b'\n{"a":\n 1}\n\n{"b": "\\ud83d\\udd2d",\n "c": 2}', "f")
    assert (first.lines["a",], second.lines["b",], second.lines["c",]) == (2, 5, 6)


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
        ("a:\n\xa0\xa0b: 1", "2: a no-break space"),
        ("a:\xa01\nb: 2", "1: a no-break space"),
        ("a:\n  -\xa0b: 1", "2: a no-break space"),
        ("a: [sh,\xa0-c]", "1: a no-break space"),
        ("a: {gain:\xa02}", "1: a no-break space"),
        ("a: {<<: 1}", "1: << takes a mapping or a list of them"),
        ("a: é\nb: \x01", "2: not readable as text"),
        (b"a: " + b"\xed\xa0\x80", "save it as UTF-8"),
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
