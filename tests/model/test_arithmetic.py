"""A number's value decides a result. Its type never does, since kubectl turns 3.0 into 3."""

import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skerry_model.compiler.block import check_block
from skerry_model.expressions.expression import ExpressionError, compile_expression
from skerry_model.problems import Invalid
from tests.core.story import Story


def outcome(source, **variables):
    try:
        return repr(compile_expression(source).evaluate(variables))
    except ExpressionError as error:
        return str(error)


VALUES = {
    "3.0 / 4.0": 0.75,
    "3 / 4": 0.75,
    "1 + 0.02": 1.02,
    "2 * 0.25 - 1u": -0.5,
    "[int(7 / 2), int(-7 / 2), int(7.5 / 2)]": [3, -3, 3],
    "int(1700000000999999999 / 1000000000)": 1700000000,
    "[7.5 % 2, -7 % 3, 7 % 2.0]": [1.5, -1, 1],
    "range(6 / 2)": [0, 1, 2],
    "['a', 'b'][0.5 + 0.5]": "b",
    "{2: 'a'}[4 / 2] + 'abc'.substring(2.0)": "ac",
    "2.0 in [1, 2] && 1 < 1.5 && 9007199254740993 > 9007199254740992.0": True,
    "(false ? 1 : 2.5) * 2": 5,
    "[math.least(1, 0.5), math.greatest([2.0, 1])]": [0.5, 2],
    "[math.floor(3), math.floor(-0.5), math.ceil(7 / 2), math.round(2.5), math.trunc(-1.5)]": [3, -1, 4, 3, -1],
    "[math.sqrt(4), math.sign(-0.5), math.isNaN(1), math.isFinite(1)]": [2, -1, False, True],
    "1e9 * 1e9 * 1e9": 1e27,
    "9007199254740993 * 1.0 + 2": 9007199254740995,
    "double('9007199254740993') + double('1.0')": 9007199254740994,
    "string(3.0) + ' %d %s %.1f%%'.format([6 / 2, 1234567.891, 1])": "3 3 1234567.891 1.0%",
}
FAULTS = {
    "1 / 0": "division by zero",
    "0.0 / 0.0 > 1": "division by zero",
    "1.5 % 0": "division by zero",
    "1e308 * 10 > 1": "would overflow",
    "1e999 > 1": "not a finite number",
    "double('nan') > 1": "not a finite number",
    "math.sqrt(-1) > 1": "no square root",
    "9223372036854775807 + 1": "would overflow or lose digits",
    "9007199254740993 + 0.5": "would overflow or lose digits",
    "9007199254740993 / 2": "for the whole part, write int(a / b)",
    "double('12345678901234567891')": "would lose digits",
    "range(5 / 2)": "range takes a whole number, not 2.5; round it with int()",
    "[1, 2][1 / 2]": "an index must be a whole number",
    "'abc'.substring(1 / 2)": "substring cannot take double; round a fraction with int()",
    "'%d'.format([2.5])": "%d takes a whole number",
}


@pytest.mark.parametrize("source", VALUES)
def test_values(source):
    assert outcome(source) == repr(VALUES[source])


@pytest.mark.parametrize("source", FAULTS)
def test_what_has_no_right_answer_is_an_error(source):
    assert FAULTS[source] in outcome(source)


USES = ["a + b", "a - b", "a * b", "a / b", "a % b", "a", "[a < b, a == b]", "string(a / b)", "range(9)[a]", "-a"]
SMALL = st.integers(-12, 12) | st.integers(-(2**53), 2**53)
INT64 = SMALL | st.integers(-(2**63), 2**63 - 1)


@given(SMALL, SMALL, st.sampled_from(USES))
def test_a_whole_real_gives_what_the_whole_number_gives(a, b, source):
    assert len({outcome(source, a=left(a), b=right(b)) for left in (int, float) for right in (int, float)}) == 1


@given(INT64, INT64.filter(bool), st.sampled_from("+-*/"))
def test_a_whole_result_is_exact_or_an_error(a, b, symbol):
    exact = {"+": a + b, "-": a - b, "*": a * b, "/": Fraction(a, b)}[symbol]
    found = outcome(f"a {symbol} b", a=a, b=b)
    if "lose digits" in found:
        assert max(abs(a), abs(b), abs(exact)) > 2**52
    elif exact.denominator == 1 or found.lstrip("-").isdigit():
        assert Fraction(found) == exact
    else:
        assert float(found) == float(exact)


@given(INT64, INT64.filter(lambda b: b not in (0, -1)))
def test_the_whole_part_of_a_quotient_is_exact(a, b):
    assert outcome("int(a / b)", a=a, b=b) == str(math.trunc(Fraction(a, b)))


def test_a_number_that_kubernetes_has_rounded_is_refused():
    def spec(number):
        return {"parameters": {"p": number}, "stages": [{"name": "a", "command": ["x"]}]}

    assert repr(check_block("b", spec(10**20)).spec.parameters) == "{'p': 1e+20}"
    with pytest.raises(Invalid, match=r"spec.parameters.p: .* is over 64 bits"):
        check_block("b", spec(12345678901234567000))


def test_a_stored_run_opens_though_its_spec_counted_on_whole_division():
    story = Story("""
    parameters: {bands: 5}
    stages:
      - {name: first}
      - {name: half, after: [first], forEach: range(parameters.bands / 2)}
    """)
    with pytest.raises(Invalid, match="range takes a whole number"):
        check_block("story", story.state.submission.spec)
    story.finish("first")
    phase, reason, message = story.told("half")
    assert (phase, reason) == ("Failed", "BadExpression")
    assert "not 2.5; round it with int()" in message
