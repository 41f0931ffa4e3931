"""How groups, fans and the block answer a failure that reaches them."""

import pytest

from tests.core.story import Story


def test_a_failing_block_lets_running_work_finish_and_starts_only_watchers_and_deliveries():
    story = Story("""
    stages:
      - {name: a}
      - {name: b, outputs: {o: {product: true}}}
      - {name: c, after: [b]}
      - {name: tidy, after: [{stage: a, outcome: Any}]}
      - {name: late, after: [{stage: c, outcome: Any}]}
    """)
    story.fail("a")
    assert (set(story.running), story.stopped) == ({"b", "tidy"}, set())
    stages = {"a": "Failed", "b": "Succeeded", "c": "Cancelled", "tidy": "Succeeded", "late": "Cancelled"}
    assert story.finish_all().phases == ("Failed", stages)
    assert list(story.status.products) == ["b.o"]
    assert story.told("c")[2] == "the block failed before this could end"


CATCH = "stages: [{name: a}, {name: reader, after: [a]}, %s]"
CATCHER = "{name: mend, after: [{stage: a, outcome: Failed}], %s}"


def test_a_caught_failure_skips_its_readers_and_does_not_fail_the_block():
    story = Story(CATCH % CATCHER % "")
    story.fail("a")
    assert story.finish_all().phases == ("Succeeded", {"a": "Failed", "reader": "Skipped", "mend": "Succeeded"})
    assert Story(CATCH % CATCHER % "").finish_all().told("mend") == ("Skipped", "Skipped", "a did not fail")


@pytest.mark.parametrize(
    "catcher",
    [
        CATCHER % "when: false",
        CATCHER % "forEach: [1], when: item > 1",
        "{name: each, forEach: [], stages: [%s]}" % (CATCHER % ""),
    ],
)
def test_a_failure_whose_catcher_never_runs_fails_the_block(catcher):
    story = Story(CATCH % catcher)
    story.fail("a")
    message = "stage a failed, and the stage that would catch that did not run: exit code 1"
    assert story.told() == ("Failed", "Error", message)


GROUP = """
stages:
  - name: g
    supervision: {backoff: 0s, %s}
    stages: [{name: done}, {name: a, supervision: {%s}}, {name: b}]
  - {name: outside}
"""
ESCALATES = "rules: [{action: escalate}]"


def test_a_group_restarts_only_the_failed_task_on_its_own_budget():
    story = Story(GROUP % ("maxRestarts: 1, rules: [{action: restart}]", ESCALATES))
    story.finish("done")
    story.fail("a")
    assert (story.launched.count("a"), story.launched.count("done"), story.stopped) == (2, 1, set())
    story.fail("a")
    assert story.finish_all().status.phase == "Failed"


def test_a_group_that_stops_is_dropped_with_all_that_it_runs():
    story = Story(GROUP % ("rules: [{action: stop}]", ESCALATES))
    story.fail("a")
    assert story.stopped == {"done", "b"}
    stages = {"g": "Dropped", "done": "Cancelled", "a": "Failed", "b": "Cancelled", "outside": "Succeeded"}
    assert story.finish_all().phases == ("Succeeded", stages)


def test_the_blocks_rules_are_only_inherited():
    story = Story(GROUP % ("", ESCALATES), supervision={"rules": [{"action": "restart"}]})
    story.fail("a")
    assert story.finish_all().status.phase == "Failed"


def test_all_for_one_restarts_what_runs_in_the_group_and_nothing_else():
    story = Story(GROUP % ("strategy: allForOne, rules: [{action: restart}]", ""))
    story.finish("done")
    story.fail("a")
    assert story.stopped == {"b"}
    story.finish("b")
    attempts = {name: each.attempts for name, each in story.finish_all().status.stages.items()}
    assert attempts == {"g": 0, "done": 1, "a": 2, "b": 2, "outside": 1}


@pytest.mark.parametrize(("rules", "block", "group"), [("", "Failed", "Failed"), ("stop", "Succeeded", "Dropped")])
def test_a_groups_timeout_stops_what_it_runs(rules, block, group):
    rule = rules and f"{{causes: [Timeout], action: {rules}}}"
    story = Story(f"stages: [{{name: g, timeout: 1m, supervision: {{rules: [{rule}]}}, stages: [{{name: a}}]}}]")
    story.wait(60)
    story.finish(*story.stopped)
    assert story.phases == (block, {"g": group, "a": "Cancelled"})


def test_a_group_that_has_failed_still_keeps_its_timeout():
    story = Story("stages: [{name: g, timeout: 1m, stages: [{name: a}, {name: hangs}]}]")
    story.fail("a")
    story.wait(60)
    story.finish(*story.stopped)
    assert story.told() == ("Failed", "Error", "stage a failed: exit code 1")


def test_min_succeeded_drops_instances_until_too_few_can_succeed():
    story = Story("stages: [{name: a, forEach: range(4), maxParallel: 1, minSucceeded: 3}]")
    story.fail("a.0")
    story.fail("a.1")
    fault = "3 of its 4 instances must succeed, and no more than 2 can. The first drop was a.0: exit code 1"
    assert story.told("a") == ("Failed", "TooFewSucceeded", fault)
    assert story.status.stages["a"].instances == {"Dropped": 2, "Cancelled": 2}


DROPPING = "stages: [{name: a, forEach: range(%d), maxParallel: 2, supervision: {rules: [{action: stop}]}}]"


@pytest.mark.parametrize(("size", "launches"), [(3, 3), (100, 21)])
def test_a_fan_whose_instances_all_fail_stops_launching(size, launches):
    story = Story(DROPPING % size)
    while story.running:
        story.fail(next(iter(story.running)))
    assert (story.told()[:2], len(story.launched)) == (("Failed", "AllDropped"), launches)


def test_one_success_keeps_the_breaker_closed():
    story = Story(DROPPING % 40)
    story.finish("a.0")
    while story.running:
        story.fail(next(iter(story.running)))
    assert (story.status.phase, len(story.launched)) == ("Succeeded", 40)


def test_a_fan_that_watches_another_stage_does_not_outlive_its_own_failure():
    story = Story(
        "stages: [{name: a}, {name: b, after: [{stage: a, outcome: Any}], forEach: range(3), maxParallel: 1}]"
    )
    story.finish("a")
    story.fail("b.0")
    assert (story.status.phase, story.launched) == ("Failed", ["a", "b.0"])
