"""The language, one case at a time."""

import pytest

from skerry_model import limits
from skerry_operator.core.observations import Cancel, DependencyEnded
from tests.core.story import Story

GATHER = """
stages:
  - {name: part, %s, outputs: {o: {}}}
  - {name: sum, inputs: {parts: {from: part.o}}, with: {all: "${{ stages.part.result }}"}}
"""


def test_an_empty_for_each_succeeds_with_nothing():
    story = Story(GATHER % "forEach: []")
    assert (story.inputs("sum"), story.engine("sum").arguments) == ({"parts": {}}, {"all": []})


@pytest.mark.parametrize("when", ["false", "index > 5"])
def test_a_gather_from_a_skipped_for_each_is_skipped(when):
    story = Story(GATHER % f"forEach: [1, 2], when: {when}")
    assert story.phases == ("Succeeded", {"part": "Skipped", "sum": "Skipped"})
    assert story.told("sum") == ("Skipped", "Skipped", "part was skipped")


def test_indices_never_shift():
    story = Story(GATHER % "forEach: [a, b, c], minSucceeded: 2")
    story.fail("part.1")
    story.finish("part.2", "part.0", result=7)
    assert story.inputs("sum") == {"parts": {"0": {"by": "part.0"}, "2": {"by": "part.2"}}}
    assert story.engine("sum").arguments == {"all": [7, None, 7]}


def test_join_active_follows_whichever_branch_ran():
    story = Story("""
    stages:
      - {name: test}
      - {name: left, when: stages.test.result, outputs: {o: {}}}
      - {name: right, when: "!stages.test.result", outputs: {o: {}}}
      - {name: merge, join: active, inputs: {left: {from: left.o}, right: {from: right.o}}}
    """)
    story.finish("test", "right", result=False)
    assert story.inputs("merge") == {"right": {"by": "right"}}


def test_two_out_of_three_fires_once_with_what_is_there():
    story = Story("""
    stages:
      - {name: a, outputs: {o: {}}}
      - {name: b, outputs: {o: {}}}
      - {name: c, outputs: {o: {}}}
      - {name: vote, join: 2, inputs: {a: {from: a.o}, b: {from: b.o}, c: {from: c.o}}}
    """)
    story.finish("c", "a")
    assert set(story.inputs("vote")) == {"a", "c"}
    assert story.finish_all().launched == ["a", "b", "c", "vote"]


SELECT = """
stages:
  - {name: first, forEach: [a, b], outputs: {o: {}}}
  - {name: second, forEach: range(%d), inputs: {own: {from: first.o, select: "${{ index }}"}}, %s}
"""


def test_select_waits_only_for_its_own_instance():
    story = Story(SELECT % (2, ""))
    story.finish("first.1")
    assert set(story.running) == {"first.0", "second.1"}
    assert story.inputs("second.1") == {"own": {"by": "first.1"}}


def test_select_out_of_range_fails_unless_a_condition_guards_it():
    message = "stage second.2 failed: in `select: 2`: first has 2 instances, numbered from 0"
    assert Story(SELECT % (3, "")).finish_all().told() == ("Failed", "BadExpression", message)
    assert Story(SELECT % (3, "when: index < 2")).finish_all().status.phase == "Succeeded"


def test_a_loop_inside_a_for_each_turns_for_each_item_by_itself():
    story = Story("""
    stages:
      - name: band
        forEach: [a, b]
        loop: {until: stages.clean.result}
        stages: [{name: clean, outputs: {o: {}}, inputs: {last: {from: clean.o, previous: true}}}]
      - {name: sum, inputs: {all: {from: clean.o}}}
    """)
    assert story.inputs("clean.1.0") == {}
    story.finish("clean.1.0", result=False)
    assert story.inputs("clean.1.1") == {"last": {"by": "clean.1.0"}}
    story.finish("clean.1.1", "clean.0.0", result=True)
    assert story.inputs("sum") == {"all": {"0": {"by": "clean.0.0"}, "1": {"by": "clean.1.1"}}}


def test_a_for_each_inside_a_loop_shows_its_last_iteration():
    story = Story("""
    stages:
      - name: cycle
        loop: {maxIterations: 2}
        stages: [{name: grid, forEach: "range(2 - iteration)", outputs: {o: {}}}]
      - {name: sum, inputs: {all: {from: grid.o}}}
    """)
    story.finish("grid.0.0", "grid.0.1", "grid.1.0")
    assert story.inputs("sum") == {"all": {"0": {"by": "grid.1.0"}}}


def test_previous_does_not_reach_into_a_dropped_instance():
    story = Story("""
    stages:
      - name: cycle
        loop: {maxIterations: 2}
        stages:
          - name: band
            forEach: [a, b]
            minSucceeded: 1
            stages:
              - {name: solve, outputs: {o: {}}, inputs: {last: {from: solve.o, previous: true}}}
              - {name: check, after: [solve]}
    """)
    story.finish("solve.0.0", "solve.0.1", "check.0.0")
    story.fail("check.0.1")
    assert set(story.running) == {"solve.1.0"}


LOOP = "stages: [{name: cycle, loop: {%s}, stages: [{name: step, when: %s}]}]"


def test_a_loop_at_its_limit():
    story = Story(LOOP % ("until: false, maxIterations: 2", "true")).finish_all()
    fault = "its test is still unmet after 2 iterations; raise maxIterations, or set `onLimit: succeed`"
    assert story.told() == ("Failed", "MaxIterations", f"stage cycle failed: {fault}")
    story = Story(LOOP % ("until: false, maxIterations: 2, onLimit: succeed", "true")).finish_all()
    assert story.told("cycle") == ("Succeeded", "MaxIterations", "it stopped after 2 iterations, with its test unmet")


def test_a_loop_with_no_iteration_leaves_its_stages_skipped():
    assert Story(LOOP % ("while: false", "true")).phases == ("Succeeded", {"cycle": "Succeeded", "step": "Skipped"})


@pytest.mark.parametrize("text", [LOOP % ("maxIterations: 1000000000", "false"), GATHER % "forEach: range(200)"])
def test_a_block_cannot_grow_past_its_limit(monkeypatch, text):
    monkeypatch.setattr(limits, "INSTANCES", 100)
    assert Story(text).told()[:2] == ("Failed", "TooManyInstances")


def test_an_expression_that_fails_is_quoted():
    story = Story("stages: [{name: a}, {name: b, when: stages.a.result.peak > 1}, {name: c, after: [b]}]")
    story.finish("a", result={"paek": 2})
    message = 'stage b failed: in `stages.a.result.peak > 1`: there is no field "peak"'
    assert story.told() == ("Failed", "BadExpression", message)
    assert story.status.stages["c"].phase == "Cancelled"


def test_a_template_argument_means_what_it_did_where_it_was_written():
    story = Story("""
    templates:
      twice: {python: "a:b", forEach: [x, z], with: {both: "${{ [parameters.band, item] }}"}}
    stages:
      - {name: band, forEach: [7], stages: [{name: inner, use: twice, with: {band: "${{ 1 + band }}"}}], as: band}
    """)
    assert story.engine("inner.0.1").arguments == {"both": [8, "z"]}


DEPENDENT = "stages: [{name: a, inputs: {model: {from: other/clean.model}}}]"


def test_a_dependency_is_waited_for_and_its_product_staged():
    story = Story(DEPENDENT)
    assert story.told() == ("Pending", "Waiting", "waits for the block other to exist and succeed")
    story.observe(DependencyEnded("other", "Succeeded", {"clean.model": "s3://products/model"}))
    assert [each.engine.arguments for each in story.running.values()] == [{"url": "s3://products/model"}]
    assert story.told("a") == ("Pending", "Staging", "waits for its input 'model' to be staged")


def test_a_failed_dependency_fails_the_block():
    story = Story(DEPENDENT)
    story.observe(DependencyEnded("other", "Failed", {}, "the block other failed"))
    assert story.told() == ("Failed", "DependencyFailed", "the block other failed")
    assert story.phases[1] == {"a": "Cancelled"}


def test_cancelling_stops_everything_and_stays_a_cancellation():
    story = Story("""
    stages:
      - {name: g, timeout: 10s, stages: [{name: a}]}
      - {name: tidy, after: [{stage: g, outcome: Any}]}
    """)
    story.observe(Cancel())
    assert story.stopped == {"a"}
    story.wait(10)
    story.finish("a")
    assert (story.status.phase, story.launched, story.phases[1]["a"]) == ("Cancelled", ["a"], "Cancelled")


def test_every_wait_shows_its_reason():
    story = Story(
        """
        stages:
          - {name: a, forEach: range(2), resources: {cpu: 2}}
          - {name: b, resources: {cpu: 1500m}, after: [d]}
          - {name: c, after: [a]}
          - {name: d, resources: {cpu: 1}}
        """,
        cpus=3,
    )
    story.finish("d")
    assert story.told("b") == ("Pending", "Queued", "waiting for resources: needs 1.5 CPU, 1 free")
    assert story.told("c") == ("Pending", "Waiting", "waits for a")
    assert (story.status.done, story.status.total, story.status.stages["a"].instances) == (1, 5, {"Running": 2})


def test_what_can_never_fit_fails_at_once():
    phase, reason, message = Story("stages: [{name: a, resources: {cpu: 3}}]", cpus=2).told()
    assert (phase, reason) == ("Failed", "CannotStart")
    assert "it can never fit: needs 3 CPU, 2 available at most" in message
