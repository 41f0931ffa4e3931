"""Input past a limit is refused, naming the limit. Without the limit, most of these would never finish."""

import pytest

from skerry_model import limits
from skerry_model.expressions.expression import ExpressionError, compile_expression
from tests.cli.project import capped
from tests.model.blocks import block, problems


def nested_groups(depth):
    stage = "{name: a, command: [x]}"
    for level in range(depth):
        stage = f"{{name: g{level}, stages: [{stage}]}}"
    return block(f"stages: [{stage}]")


def chain_of_templates(length, argument):
    use = "{use: t%d, with: {p: '%s'}}"
    templates = "".join(f"  t{level}: {use % (level + 1, argument)}\n" for level in range(length))
    last = f"  t{length}: {{command: [x, '${{{{ parameters.p }}}}']}}"
    return block(f"stages: [{{name: a, use: t0, with: {{p: 1}}}}]\ntemplates:\n{templates}{last}")


def with_field(field):
    return block(f"stages: [{{name: a, command: [x], {field}}}]")


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(20))
DOUBLING = "".join(
    f"  t{i}: {{stages: [{', '.join(f'{{name: s{j}, use: t{i + 1}}}' for j in range(9))}]}}\n" for i in range(8)
)

WORD = f"'{'a' * 300}'"
EXPLOSIVE = {
    "replace": WORD + f".replace('a', {WORD})" * 4,
    "ranges": f"[{', '.join(['range(100000)'] * 250)}]",
    "square": "range(2000).map(x, range(2000))",
    "text": f"[{WORD}]" + ".map(x, x + x + x + x + x + x + x + x)" * 9,
    "time": "range(9000).all(x, !(-1 in item) && !(-2 in item) && !(-3 in item))",
}

LONG = "x" * 500_000
USES = f"stages: [{', '.join(f'{{name: s{i}, use: t}}' for i in range(1500))}]\n"
COPIES = ", ".join(["\"${{ parameters.s + '.' }}\""] * 2000)

TOO_MUCH = {
    "is not a quantity": with_field(f"resources: {{cpu: {'1' * 500_000}x}}"),
    "with its aliases expanded, it holds over 4,194,304 characters": f"s: &s {LONG}\nl: [{'*s,' * 2000}]",
    "it holds over 4,194,304 characters": f"m: &m\n  ? {LONG}\n  : 1\nl: [{'*m,' * 2000}]",
    "it holds over 100,000 values": f"---\n[&a [{'x,' * 200}], {'*a,' * 200}]\n" * 900,
    "a block may hold at most 33,554,432 characters": block(f"{USES}templates: {{t: {{command: [x, {LONG}]}}}}"),
    "at most 33,554,432 characters": block(f"parameters: {{s: {LONG}}}\nstages: [{{name: a, command: [{COPIES}]}}]"),
    "a block may hold at most 250,000 values": block(f"{USES}templates: {{t: {{command: [{'x,' * 50_000}]}}}}"),
    "16,777,216 characters, as JSON": block(
        f"parameters: {{s: {LONG}}}\nstages: [{{name: a, python: 'a:b', with: {{p: [{COPIES}]}}}}]"
    ),
    "a manifest may hold at most 1,048,576 bytes": "#" * 2**21,
    "with its aliases expanded, it holds over 100,000 values": ALIASES,
    "values are nested over 64 deep": "[" * 100 + "]" * 100,
    " nest": "[" * 200_000,  # some releases of libyaml refuse it first, in their own words
    "nested over 64 deep": "a: &a [*a]",
    "at most 2,000 stages": block(f"stages: [{{name: a, use: t0}}]\ntemplates:\n{DOUBLING}  t8: {{command: [x]}}"),
    "groups may be nested at most 10 deep": nested_groups(11),
    "templates may be nested at most 10 deep": chain_of_templates(600, "${{ parameters.p }}"),
    "range takes 0 to 100,000, not 1,000,000,000": with_field("forEach: range(1000000000)"),
    "forEach takes at most 100,000 elements": with_field("forEach: 'range(100000) + [1]'"),
    "range takes 0 to 2,000 beside map or filter": with_field("forEach: 'range(5000).map(x, x)'"),
    "fewer than 10,000 elements": with_field("when: 'range(100000).all(x, range(100000).all(z, true))'"),
    "4,096 characters at most": with_field(f"when: {'t' * 5000}"),
    "over 32 deep": with_field(f"when: {'(' * 200}true{')' * 200}"),
    "at most 2 s of CPU and 512 MiB of memory": with_field(f'when: "size({EXPLOSIVE["text"]}) > 0"'),
    "a value may have at most 16,777,216 characters": chain_of_templates(
        9, "${{ parameters.p + parameters.p + parameters.p + parameters.p }}"
    ).replace("{p: 1}", f"{{p: {WORD}}}"),
    "at most 16,777,216 characters": chain_of_templates(3, "${{ parameters.p }}" * 20).replace(
        "{p: 1}", f"{{p: {'a' * 500_000}}}"
    ),
    "workers must be a whole number from 1 to 2,000": with_field("engine: {kind: dask, workers: 5000}"),
}


@pytest.mark.parametrize("message", TOO_MUCH)
def test_too_much_is_refused_under_a_cap_on_memory_and_time(tmp_path, message):
    (tmp_path / "block.yaml").write_text(TOO_MUCH[message])
    done = capped("validate", "block.yaml", cwd=tmp_path)
    assert done.returncode == 2
    assert [message in line for line in done.stderr.splitlines() if line.startswith("block.yaml:")] == [True]


@pytest.mark.parametrize("kind", EXPLOSIVE)
def test_an_expression_that_costs_too_much_is_stopped_and_the_next_is_answered(kind):
    with pytest.raises(ExpressionError, match="at most 2 s of CPU and 512 MiB of memory"):
        compile_expression(EXPLOSIVE[kind]).evaluate({"item": list(range(100_000))} if kind == "time" else {})
    assert compile_expression("range(2000).filter(x, x > item).map(x, -x)").evaluate({"item": 1997}) == [-1998, -1999]


def test_arguments_that_multiply_through_templates_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "EXPRESSIONS", 1000)
    [problem] = problems(chain_of_templates(9, "${{ parameters.p }}" * 30))
    assert "a block may hold at most 1,000 expressions" in problem


def test_a_long_cycle_gives_a_short_message():
    stages = "".join(f"- {{name: s{i}, command: [x], after: [s{(i + 1) % 100}]}}\n" for i in range(100))
    [problem] = problems(block(f"stages:\n{stages}"))
    assert "s0 waits for s1; s1 waits for s2;" in problem
    assert "and 80 more" in problem
