"""Input past a limit is refused, naming the limit. Without the limit, most of these would never finish."""

import pytest

from skerry_model import limits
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

TOO_MUCH = {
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
    "workers must be a whole number from 1 to 2,000": with_field("engine: {kind: dask, workers: 5000}"),
}


@pytest.mark.parametrize("message", TOO_MUCH)
def test_too_much_is_refused(message):
    [problem] = problems(TOO_MUCH[message])
    assert message in problem


def test_arguments_that_multiply_through_templates_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "EXPRESSIONS", 1000)
    [problem] = problems(chain_of_templates(9, "${{ parameters.p }}" * 30))
    assert "a block may hold at most 1,000 expressions" in problem


def test_a_long_cycle_gives_a_short_message():
    stages = "".join(f"- {{name: s{i}, command: [x], after: [s{(i + 1) % 100}]}}\n" for i in range(100))
    [problem] = problems(block(f"stages:\n{stages}"))
    assert "s0 waits for s1; s1 waits for s2;" in problem
    assert "and 80 more" in problem
