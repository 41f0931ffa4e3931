"""No input may end in anything but a plan or a list of problems."""

import copy
import json
import random
from contextlib import suppress
from pathlib import Path

import pytest

from skerry_model.compiler.block import check_block
from skerry_model.compiler.parameters import Typed
from skerry_model.expressions.expression import ExpressionError, compile_expression
from skerry_model.problems import Invalid
from skerry_model.spec.models import BlockSpec, Input, Loop, Output, Rule, Stage, Supervision
from tests.model.blocks import HEADER, read
from tests.simulation.workflows import draw

EXAMPLES = [path.read_bytes() for path in sorted((Path(__file__).parents[2] / "examples").glob("*.yaml"))]
FIELDS = [
    field.alias
    for model in (BlockSpec, Stage, Input, Output, Loop, Supervision, Rule)
    for field in model.model_fields.values()
]
WORDS = r"""
    stages parameters item index iteration s1 s2 result phase previous width math range size has map filter exists x
    stages.s1 stages.s2.result parameters.width stages['s1'] parameters['width'] math.abs range(3) .size() .map(x,x)
    . . . , ( ) ( ) [ ] { } : ? + - * / % == < && || ! in 0 1 -1 1.5 1u 1e308 9223372036854775807 'a' b'a' '' null
    true [] {} [1] {1:2} timestamp(0) duration('1s') type(1) int dyn(1) '\xff' b'\xff' '\u0000' é Name{a:1} .? [? \
"""
TOKENS = WORDS.split()
VALUES = [
    *[None, True, 0, -1, 2, 1.5, 2**70, 1e308, "", " ", "s1", "s1.o", "s2.o", "a/b.c", "/", ".", "\0", "\ud800", "é"],
    *["any", "Failed", "1h", "9" * 400 + "h", "1e99Ei", "${{", "${{ }}", "${{ index }}", "${{ stages }}", "ts1"],
    *["${{ parameters }}", "${{ parameters.given }}", "${{ stages.s1.previous }}", "${{ stages.s2.result }}"],
    *[[], [None], [[]], ["s1"], ["q"], [{}], [{"name": "s1"}], {}, {"": None}, {"glob": None}, {"from": "s1.o"}],
    *[{"maxIterations": 1}, {"until": "stages.s1.result"}, [{"name": "z", "use": "ts1"}], {"run": 2, "from": "x"}],
]


def expression(draws):
    return "".join(draws.choice(TOKENS) + draws.choice(["", " "]) for _ in range(draws.randint(1, 6)))


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for each in list(value.values() if isinstance(value, dict) else value):
            yield from containers(each)


def damaged_spec(seed):
    draws, spec = random.Random(seed), draw(seed % 500, wild=True)
    for _ in range(draws.choice([1, 1, 2, 4])):
        found = list(containers(spec))
        target = draws.choice([each for each in found if "name" in each] * 3 + found)
        keys = [*target, *draws.sample(FIELDS, 4)] if isinstance(target, dict) else range(len(target))
        text = expression(draws)
        value = draws.choice([*[draws.choice(VALUES)] * 4, draws.choice(found), text, f"${{{{ {text} }}}}"])
        if keys:
            target[draws.choice(keys)] = copy.deepcopy(value)
    return spec


def damage_a_spec(seed):
    spec = damaged_spec(seed)
    with suppress(Invalid):  # as a cluster hands it over
        check_block("test", spec)
    with suppress(Invalid):
        read(HEADER % "test" + f"  {json.dumps(spec)}", width=Typed(expression(random.Random(seed))))


def damage_a_file(seed):
    draws = random.Random(seed)
    data = bytearray(draws.choice(EXAMPLES))
    pieces = (
        b"&a |*a|<<: |!!binary |!x |? |- |: |[|]|{|}|\n|\n---\n|\t|\xff|\0|\"|'|%|#|${{|}}|0x_|1_|\xef\xbb\xbf|".split(
            b"|"
        )
    )
    for _ in range(draws.randint(1, 3)):
        at = draws.randrange(len(data))
        data[at : at + draws.choice([0, 0, 1, 9])] = draws.choice(pieces)
    with suppress(Invalid):
        read(bytes(data))


def damage_an_expression(seed):
    draws = random.Random(seed)
    for _ in range(20):
        with suppress(ExpressionError):
            value = draws.choice(VALUES)
            json.dumps(compile_expression(expression(draws)).evaluate({"item": value, "parameters": {"width": value}}))


@pytest.mark.parametrize("damage", [damage_a_spec, damage_a_file, damage_an_expression])
def test_no_input_crashes_the_checker(damage):
    for seed in range(150):
        try:
            damage(seed)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
