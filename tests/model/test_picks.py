"""An expression that takes one element of a list is given only that one, and must not be able to tell."""

import pytest

from skerry_model.expressions.expression import Expression, ExpressionError

VARIABLES = {"stages": {"a": {"result": [10, 11, None]}}, "index": 1, "item": 2}


@pytest.mark.parametrize(
    ("source", "value", "narrowed"),
    [
        ("stages.a.result[index]", 11, True),
        ("stages.a.result[item]", None, True),
        ("stages.a.result[index] + stages.a.result[index]", 22, True),
        ("stages.a.result[index] + size(stages.a.result)", 14, False),
        ("stages.a.result[index] + stages.a.result[0]", 21, False),
        ("[stages.a.result[index], stages.a.result[item]]", [11, None], False),
        ("[stages.a.result[index], stages.a]", [11, {"result": [10, 11, None]}], False),
        ("[0].map(index, stages.a.result[index])", [10], False),
    ],
)
def test_narrowing_changes_no_value(source, value, narrowed):
    expression = Expression(source)
    assert expression.evaluate(VARIABLES) == value
    assert bool(expression.syntax.picks()) == narrowed


def test_only_the_picked_element_counts_against_the_limits():
    variables = {"stages": {"a": {"result": [[n, "a,b"] for n in range(5_000)]}}, "index": 4_321}
    assert Expression("stages.a.result[index].map(each, string(each))").evaluate(variables) == ["4321", "a,b"]
    assert Expression("stages.a.result[index][1].split(',')").evaluate(variables) == ["a", "b"]


def test_only_the_picked_entry_of_a_map_counts_too():
    variables = {"parameters": {"table": {f"k{n}": [n] for n in range(5_000)}}, "item": "k7"}
    assert Expression("parameters.table[item].map(each, -each)").evaluate(variables) == [-7]


def test_an_index_past_the_end_is_still_an_error():
    with pytest.raises(ExpressionError, match="index"):
        Expression("stages.a.result[index]").evaluate(VARIABLES | {"index": 3})
