"""How one task's failure is answered."""

import pytest

from skerry_operator.core.observations import Preempted
from tests.core.story import Story


def supervised(supervision, more=""):
    return Story(f"""
    stages:
      - {{name: a, outputs: {{o: {{}}}}, supervision: {{{supervision}}}, {more}}}
      - {{name: b, inputs: {{i: {{from: a.o}}}}}}
    """)


def pause(story):
    """Waits for the next launch, and says how long that took."""
    began = story.now
    while not story.running and story.timers:
        story.wait(min(each.at for each in story.timers) - story.now)
    return story.now - began


def test_resume_publishes_what_there_is():
    story = supervised("rules: [{action: resume}]")
    story.fail("a", result=5)
    assert story.inputs("b") == {"i": {"by": "a"}}
    assert (story.told("a"), story.status.stages["a"].result) == (("Succeeded", "Resumed", "exit code 1"), 5)


def test_restart_gives_a_fresh_island_and_the_same_work():
    story = supervised("backoff: 0s, rules: [{action: restart}]")
    first = story.running["a"]
    story.fail("a")
    second = story.running["a"]
    assert (second.engine.attempt, story.status.stages["a"].attempts) == (2, 2)
    assert second.engine.model_copy(update={"attempt": 1, "name": first.engine.name}) == first.engine
    assert second.fresh_island and story.folders.get(first.island.path) is None


def test_stop_drops_the_instance_and_the_status_lists_it():
    story = supervised("rules: [{action: stop}]")
    story.fail("a")
    assert story.phases == ("Succeeded", {"a": "Dropped", "b": "Skipped"})
    assert story.status.stages["a"].dropped == {"a": "exit code 1"}


@pytest.mark.parametrize(
    ("details", "phase"),
    [
        ({"code": 75}, "Pending"),
        ({"code": 75, "exceptions": ["BadInput", "Exception"]}, "Pending"),
        ({"exceptions": ["NoRows", "BadInput", "Exception"]}, "Dropped"),
        ({"cause": "OutOfMemory", "code": 137}, "Succeeded"),
        ({"cause": "Error", "code": 137}, "Failed"),
    ],
)
def test_the_first_rule_that_matches_in_all_it_lists_decides(details, phase):
    rules = "{exitCodes: [75], action: restart}, {exceptions: [radio.BadInput], action: stop}"
    story = supervised(f"rules: [{rules}, {{causes: [OutOfMemory], exitCodes: [137], action: resume}}]")
    story.fail("a", **details)
    assert story.status.stages["a"].phase == phase


def test_back_off_doubles_until_the_budget_is_spent():
    story, pauses = supervised("rules: [{action: restart}]"), []
    for _ in range(3):
        story.fail("a")
        assert story.told()[1] == "BackOff"
        pauses.append(pause(story))
    story.fail("a")
    assert pauses == [1, 2, 4]
    assert story.told() == ("Failed", "Error", "stage a failed: after 3 restarts, exit code 1")


def test_restarts_outside_the_window_do_not_count():
    story = supervised("maxRestarts: 1, within: 1m, rules: [{action: restart}]")
    for _ in range(5):
        story.wait(60)
        story.fail("a")
        assert pause(story) == 1
    story.fail("a")
    assert story.status.phase == "Failed"


def test_back_off_alone_never_keeps_a_hopeless_task_restarting():
    story = supervised("maxRestarts: 20, rules: [{action: restart}]")
    for _ in range(21):
        story.fail("a")
        pause(story)
    assert story.status.phase == "Failed"


def test_memory_grows_only_after_running_out_of_it():
    story = supervised("backoff: 0s, rules: [{action: restart, memoryFactor: 2}]", "resources: {memory: 1Gi}")
    sizes = []
    for cause in ("Error", "OutOfMemory", "OutOfMemory"):
        story.fail("a", cause)
        sizes.append(story.engine("a").demand.memory / 2**30)
    assert sizes == [1, 2, 4]


def test_a_lost_attempt_restarts_elsewhere_on_a_budget_of_its_own():
    story = supervised("maxRestarts: 0, rules: [{action: resume}]")
    for _ in range(10):
        [machine] = story.running["a"].machines
        story.fail("a", "Lost", machine=machine)
        assert pause(story) <= 30
        assert story.running["a"].machines != [machine]
    story.fail("a", "Lost")
    assert story.told()[:2] == ("Failed", "Lost")


@pytest.mark.parametrize(("passing", "launches"), [(True, 3), (False, 1)])
def test_a_start_is_tried_again_only_if_its_fault_may_pass(passing, launches):
    story = supervised("")
    while story.running:
        story.fail("a", "CannotStart", passing=passing)
        pause(story)
    assert (story.told()[1], len(story.launched), story.status.stages["a"].attempts) == ("CannotStart", launches, 0)


def test_preemption_is_free_and_a_stopped_attempt_never_succeeds():
    story = supervised("maxRestarts: 0, rules: [{action: stop}]")
    for attempt in range(2, 30):
        story.observe(Preempted("a", "its resources are needed"))
        assert story.stopped == {"a"}
        story.finish("a")
        assert story.engine("a").attempt == attempt


def test_a_timeout_stops_the_attempt_and_fails_it_whatever_its_exit_code():
    story = supervised("", "timeout: 90s")
    story.wait(89)
    assert not story.stopped
    story.wait(1)
    story.finish(*story.stopped)
    assert story.told() == ("Failed", "Timeout", "stage a failed: it ran past its timeout of 1m30s")


HOOKS = "backoff: 5s, beforeRestart: [before], afterRestart: [after], rules: [{action: restart}]"


def steps(story):
    """Each launch's program, and the attempt whose island it had."""
    launches = [each for each in story.effects if hasattr(each, "island")]
    assert len({each.engine.name for each in launches}) == len(launches)
    return [((each.engine.command or ["a"])[0], int(each.island.path[-1]), each.fresh_island) for each in launches]


def test_hooks_run_in_the_failed_island_and_in_the_fresh_one():
    story = supervised(HOOKS)
    story.fail("a")
    story.finish("a")
    assert pause(story) == 5
    story.finish("a")
    assert steps(story) == [("a", 1, True), ("before", 1, False), ("after", 2, True), ("a", 2, False)]
    assert story.status.stages["a"].attempts == 2


def test_a_failed_hook_is_a_failure_of_its_task_and_is_not_run_in_that_island_again():
    story = supervised(HOOKS)
    story.fail("a")
    story.fail("a", code=9)
    assert story.told("a")[2] == "restarts after a pause of 10s, since its beforeRestart hook failed: exit code 9"
    pause(story)
    assert steps(story)[1:] == [("before", 1, False), ("after", 2, True)]


def test_after_a_restart_no_fresh_island_goes_without_its_hook():
    story = supervised("backoff: 0s, afterRestart: [after], rules: [{action: restart}]")
    story.fail("a")
    story.finish("a")
    story.fail("a", "CannotStart")
    assert steps(story)[1:] == [("after", 2, True), ("a", 2, False), ("after", 3, True)]


def test_a_delivery_is_never_dropped_by_the_users_rules():
    story = Story("supervision: {rules: [{action: stop}]}\nstages: [{name: a, outputs: {o: {product: true}}}]")
    story.finish("a")
    for _ in range(3):
        story.fail("deliver~a.o", message="the disk is full")
        story.wait(60)
    assert story.told() == ("Failed", "Error", "the delivery of a.o failed: after 2 restarts, the disk is full")
    assert (story.status.products, story.folders.get("products/1")) == ({}, {})


def test_a_start_that_keeps_timing_out_is_given_up_however_long_each_try_takes():
    story = Story("stages: [{name: a}]")
    for _ in range(3):
        story.wait(3600)
        story.fail("a", cause="CannotStart", code=None, message="no node takes its pod", passing=True)
    assert story.told()[:2] == ("Failed", "CannotStart")
