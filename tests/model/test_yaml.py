"""A file must mean the same to `skerry run` and to `kubectl apply`."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skerry_model.spec.yaml_reader import read_documents
from tests.model.blocks import block, problems, read

PLAIN = block("stages: [{name: a, command: [x, é, 🔭, a/b]}]")
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: other}\n"


def value_of(text):
    return next(read_documents(text.encode(), "f")).value


SCALARS = [
    *[("y", True), ("No", False), ("ON", True), ("~", None), ("", None), ("nO", "nO"), ("'yes'", "yes")],
    *[("010", 8), ("0o10", 8), ("0x1f", 31), ("0b11", 3), ("1_000", 1000), ("089", 89), ("!!str 1", "1")],
    *[("9223372036854775807", 2**63 - 1), ("1.2345678901234568e18", 1234567890123456800), ("1e21", 1e21)],
    ("0x123456789abcdef01", "0x123456789abcdef01"),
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
        ("a: {niter:100}", "1: YAML reads all of niter:100 as a key; put a space after the colon"),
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
        ("when: !parameters.flag", "1: YAML takes !parameters.flag for a tag; put the value in quotes"),
        ("when: ! parameters.flag", "1: YAML takes ! for a tag"),
        ("a: !!binary aGk=", "1: YAML takes !!binary for a tag"),
        ('{"a":\n NaN}', "2: Kubernetes cannot store NaN"),
        ('{"a": 1e999}', "1: Kubernetes cannot store 1e999"),
        ("a: *b", "1: not valid YAML: found undefined alias"),
        ("a: 1\nb: café\n".encode("latin-1"), "save it as UTF-8"),
    ],
)
def test_what_cannot_be_read(text, message):
    [problem] = problems(text)
    assert message in problem


def with_parameter(written):
    return block(f"parameters:\n  p: {written}\nstages: [{{name: a, command: [x]}}]")


@pytest.mark.parametrize(
    ("written", "reading"),
    [
        *[("010", "8"), ("089", "89"), ("-00.5", "-0.5"), ("0x10", "16"), ("0b11", "3"), ("2024_01", "202401")],
        *[("12345678901234567890", "1.2345678901234567e+19"), ("9223372036854775808", "9.223372036854776e+18")],
        *[("9007199254740993.0", "9007199254740992"), ("60000.1234567890123456", "60000.12345678901")],
        *[("1e-999", "0"), ("12345e6", "12345000000"), ("y", "true"), ("NO", "false"), ("off", "false")],
    ],
)
@pytest.mark.parametrize("around", ["%s", "[a, {b: %s}]"])
def test_a_value_that_would_change_is_refused(written, reading, around):
    found = problems(with_parameter(around % written))
    assert found[0].startswith(f"b.yaml:6: YAML reads {written} as {reading}; put it in quotes")
    assert read(with_parameter(f"'{written}'"))[0].spec["parameters"] == {"p": written}


@given(st.floats(-9e18, 9e18) | st.floats(1e21, 1e300), st.sampled_from(["%r", "%.16e", "%.18e"]))
def test_a_printed_double_is_read_back(number, form):
    assert float(read(with_parameter(form % number))[0].spec["parameters"]["p"]) == number


@pytest.mark.parametrize("word", ["3.10", "2.0", "1e3", "+30", "True", "1_000"])
@pytest.mark.parametrize("field", ["command: [x, %s]", "command: [x, [%s]]", "command: [x], env: {A: %s}"])
def test_a_program_gets_a_word_as_it_was_written_or_not_at_all(word, field):
    [problem] = problems(block(f"stages: [{{name: with, {field % word}}}]"))
    assert problem.startswith(f"b.yaml:5: YAML reads {word} as ")


def test_a_spelling_that_can_mean_only_one_thing_is_taken():
    spec = "parameters: {m: {<<: {p: 010}, p: a}}\nstages: [{name: a, command: [x, 1e-3], outputs: {env: {keep: yes}}}]"
    [manifest] = read(f"{SECRET}mode: 0644\n---\n{block(spec)}")
    assert manifest.spec["parameters"] == {"m": {"p": "a"}}
    assert manifest.plan.stages["a"].program.outputs["env"].keep is True
