import pytest

from skerry_model import units
from skerry_model.expressions.expression import ExpressionError, compile_expression, split_text

VARIABLES = {
    "item": {
        "nul": "a\0b",
        "id": 10**20 + 1,
        "peak": 0.5,
        "count": 3,
        "name": "M87",
        "none": None,
        "many": list(range(3000)),
    }
}


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("range(3)", [0, 1, 2]),
        ("item.count / 2", 1.5),
        ("item.peak < 1", True),
        ("item.count == 3.0", True),
        ("double(item.count) * item.peak", 1.5),
        ("item.name.lowerAscii() + '.fits'", "m87.fits"),
        ("math.abs(-item.peak)", 0.5),
        ("math.greatest(1, item.count)", 3),
        ("has(item.other) ? 1 : 2", 2),
        ("item.none == null || item.none.peak > 1", True),
        ("item.many.exists(x, x == 2999)", True),
        ("item.nul", "a\0b"),
        ("item.id", 10**20 + 1),
        ("item.name + item.name", "M87M87"),
        ("item.many + item.many == range(3000) + range(3000)", True),
        ("string((true ? duration('1s') : duration('2s')) + (true ? duration('2s') : duration('1s')))", "3s"),
        ("toJson({'b': [1.0, 'é'], 'a': item.none})", '{"a": null, "b": [1, "é"]}'),
        ("{'b': 1, 'a': [null]}", {"a": [None], "b": 1}),
    ],
)
def test_values(source, value):
    found = compile_expression(source).evaluate(VARIABLES)
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        ("item.paek", 'there is no field "paek"'),
        ("item.none.peak", "it takes a field of something that is null or no mapping"),
        ("item.count * item.name", "* cannot take int, string"),
        ("size(item.nul)", "which holds a NUL character"),
        ("[item.id]", "100000000000000000001, which takes over 64 bits"),
        ("{1: 'a', '1': 'b'}", "two keys that are the same as text"),
        ("range(-1)", "range takes 0 to 100,000, not -1"),
        ("item.many.map(x, x)", "map and filter take lists of at most 2,000"),
    ],
)
def test_a_failure_quotes_the_expression(source, fault):
    with pytest.raises(ExpressionError) as raised:
        compile_expression(source).evaluate(VARIABLES)
    assert str(raised.value).startswith(f"in `{source}`: ")
    assert fault in str(raised.value)


@pytest.mark.parametrize(
    ("source", "reads"),
    [
        ("stages['a-b'].result.x", {("stages", "a-b", "result", "x")}),
        ("'stages.a.result' + item", {("item",)}),
        ("parameters.all.map(stages, stages.a)", {("parameters", "all")}),
        ("stages.a.result[index]", {("stages", "a", "result"), ("index",)}),
    ],
)
def test_what_an_expression_reads(source, reads):
    assert compile_expression(source).syntax.reads == reads


FIELDS = {name: {"z": 1, "é": 2, "B": 3, "a": 4} for name in "hgfedcba"}


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("item.map(k, k)", list("abcdefgh")),
        ("item.filter(k, k > 'b')", list("cdefgh")),
        ("item.map(k, k < 'c', item[k].map(j, j))", [list("Bazé")] * 2),
        ("[item.a].map(m, m.map(k, m[k]))", [[3, 4, 1, 2]]),
        ("{'d': 0, 'b': 0, 'e': 0, 'c': 0, 'a': 0}.map(k, k).join()", "abcde"),
        ("{2: 0, 10: 0, 1: 0}.map(k, k)", [1, 10, 2]),
        ("item.a", {"B": 3, "a": 4, "z": 1, "é": 2}),
        ("[item.a]", [{"B": 3, "a": 4, "z": 1, "é": 2}]),
        ("'%s'.format([item.a])", "{B: 3, a: 4, z: 1, é: 2}"),
    ],
)
def test_a_map_is_in_the_order_of_its_keys(source, value):
    assert repr(compile_expression(source).evaluate({"item": FIELDS})) == repr(value)


def test_braces_inside_an_expression_do_not_end_it():
    parts = split_text("a${{ {'k': {'j': '}}'}}.k.j }}b${{ '${{' }}")
    assert [each if isinstance(each, str) else each.evaluate({}) for each in parts] == ["a", "}}", "b", "${{"]


def test_units():
    assert [units.seconds(each) for each in ("0s", "250ms", "1h30m", "1.5d")] == [0, 0.25, 5400, 129600]
    assert [units.millicpus(each) for each in (2, 0.5, "100m", "1n")] == [2000, 500, 100, 1]
    assert [units.whole(each) for each in ("1Gi", "1.5k", "1e3", "1E")] == [2**30, 1500, 1000, 10**18]
    assert [units.format_seconds(each) for each in (0.5, 60, 3661)] == ["0.5s", "1m", "1h1m1s"]
