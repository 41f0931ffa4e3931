"""What a program is given for the words of `command`, and for `env` and `with`."""

import pytest

from skerry_model.compiler.binding import NOTHING_AROUND
from skerry_model.engine import Glob
from tests.model.blocks import block, problems, read

PARAMETERS = 'parameters: {flags: &flags [-j, 2, a b], none: [], map: {b: 1.0, a: null}, nul: "a\\0b"}\n'


def stage(fields):
    return block(f"{PARAMETERS}stages: [{{name: a, {fields}}}]")


@pytest.mark.parametrize(
    ("words", "command"),
    [
        ("x, '${{ parameters.flags }}', '${{ parameters.none }}', ''", ["x", "-j", "2", "a b", ""]),
        ("'${{ parameters.none }}', '${{ parameters.flags }}'", ["-j", "2", "a b"]),
        ("""x, "${{ [1, 2].map(n, ['-i', n / 2]) }}" """, ["x", "-i", "0.5", "-i", "1"]),
        ("x, *flags, [{glob: in/a/*}]", ["x", "-j", "2", "a b", Glob(glob="in/a/*")]),
        ("x, '${{ toJson(parameters.flags) }}', '-${{ [1] }}'", ["x", '["-j", 2, "a b"]', "-[1]"]),
        ("x, '${{ parameters.map }}', '${{ parameters.map.a }}'", ["x", '{"a": null, "b": 1}', "null"]),
    ],
)
def test_a_list_gives_an_argument_for_each_element(words, command):
    assert read(stage(f"command: [{words}]"))[0].plan.stages["a"].program.command.evaluate(NOTHING_AROUND) == command


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("command: ['${{ parameters.none }}']", "a command starts with its program's name"),
        ("command: [x, '${{ [1, null] }}']", "a null in a list is no argument"),
        ("command: [x, '${{ [parameters.map] }}']", "for JSON text, use toJson()"),
        ("command: [x, '${{ parameters.nul }}']", "no program can be given a NUL character"),
        ("command: [x], env: {A: '-${{ parameters.nul }}'}", "no program can be given a NUL character"),
    ],
)
def test_what_is_no_argument_is_refused(fields, message):
    [problem] = problems(stage(fields))
    assert message in problem


def test_a_function_gets_its_maps_in_the_order_that_a_cluster_stores():
    [manifest] = read(stage("python: 'a:b', with: {z: {b: '${{ parameters.nul }}', a: 1.0}, m: {b: 1, a: 2}}"))
    arguments = manifest.plan.stages["a"].program.arguments
    found = {name: formula.evaluate(NOTHING_AROUND) for name, formula in arguments.items()}
    assert repr(found) == repr({"m": {"a": 2, "b": 1}, "z": {"a": 1, "b": "a\0b"}})
