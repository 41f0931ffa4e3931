"""What a rerun keeps, and why anything else runs again."""

import pytest

from tests.core.story import Story

CHAIN = """
parameters: {size: 1}
stages:
  - {name: split, outputs: {o: {}}}
  - {name: grid, inputs: {i: {from: split.o}}, outputs: {o: {}}, with: {size: "${{ parameters.size }}"}}
  - {name: clean, inputs: {i: {from: grid.o}}, outputs: {o: {}}}
  - {name: aside, after: [split]}
"""
FREED = "its output was freed, and is needed"


def whys(story):
    return {name: each.rerun for name, each in story.finish_all().status.stages.items() if each.attempts}


def test_with_nothing_changed_nothing_runs_however_often():
    story = Story(CHAIN).finish_all().rerun().rerun()
    assert (story.launched, story.told("clean")) == ([], ("Succeeded", "Reused", "it was kept from run 1"))


def test_a_changed_parameter_reruns_its_reader_and_what_that_feeds():
    story = Story(CHAIN).finish_all().rerun(parameters={"size": 2})
    story.finish("again~split")
    assert story.inputs("grid") == {"i": {"by": "again~split"}}
    assert whys(story) == {"split": [FREED], "grid": ["its arguments changed"], "clean": ["an input was made anew"]}


@pytest.mark.parametrize(
    ("field", "why"),
    [
        ("python: 'other:run'", "its program changed"),
        ("env: {A: b}", "its environment changed"),
        ("image: other", "its image changed"),
        ("outputs: {new: {}}", "its program changed"),
    ],
)
def test_a_changed_file(field, why):
    story = Story(CHAIN).finish_all().rerun(CHAIN.replace("aside,", f"aside, {field},"))
    assert whys(story) == {"aside": [why]}


def test_from_a_stage():
    story = Story(CHAIN).finish_all().rerun(**{"from": "grid"})
    follows = "it follows grid, which was asked for"
    assert whys(story) == {"split": [FREED], "grid": ["it was asked for"], "clean": [follows]}


def test_failed_keeps_every_success_even_if_its_arguments_changed():
    story = Story(CHAIN)
    story.finish("split", "aside", "grid")
    story.fail("clean")
    assert whys(story.rerun(parameters={"size": 2}, failed=True)) == {"clean": ["it has not succeeded before"]}


def test_an_output_that_is_gone_is_made_again():
    story = Story(CHAIN)
    story.finish("split", "aside", "grid")
    story.fail("clean")
    story.folders.take(f"{story.state.names.folder}/data/grid.o")
    assert whys(story.rerun()) == {"split": [FREED], "grid": [FREED], "clean": ["it has not succeeded before"]}


@pytest.mark.parametrize(("digest", "why"), [("same", {}), ("other", {"a": ["an input file changed"]})])
@pytest.mark.parametrize("failed", [False, True])
def test_an_input_file_is_staged_again_and_compared(digest, why, failed):
    story = Story("stages: [{name: a, inputs: {i: {url: file}}}]")
    story.finish(*story.running, result={"digest": "same"})
    story = story.finish_all().rerun(failed=failed)
    story.finish(*story.running, result={"digest": digest})
    assert whys(story) == why


def test_only_the_shards_that_did_not_succeed_run_again():
    story = Story("""
    stages:
      - {name: shard, forEach: range(200), maxParallel: 198, outputs: {o: {}}}
      - {name: sum, inputs: {all: {from: shard.o}}}
    """)
    for index in (3, 50, 120):
        story.fail(f"shard.{index}")
    story = story.finish_all().rerun(failed=True)
    story.finish(*story.running)
    assert story.launched == ["shard.3", "shard.50", "shard.120", "shard.198", "shard.199", "sum"]
    assert story.inputs("sum") == {"all": {str(index): {"by": f"shard.{index}"} for index in range(200)}}


def test_tasks_joined_by_a_queue_are_all_kept_or_none_is():
    story = Story("queues: {q: {}}\nstages: [{name: a, publishes: [q]}, {name: b, subscribes: [q]}]")
    story.finish("a")
    story.fail("b")
    story = story.rerun(failed=True)
    assert whys(story)["a"] == ["it is joined by a queue to b, which runs again"]
    assert story.rerun().launched == []


def test_a_rerun_that_goes_round_many_times_at_once_frees_every_old_iteration():
    text = """
    parameters: {odd: 1}
    stages:
      - name: cycle
        loop: {maxIterations: 5}
        stages:
          - {name: grid, inputs: {last: {from: grid.o, previous: true}}, outputs: {o: {}}}
          - {name: plot, inputs: {i: {from: grid.o}}, with: {odd: "${{ iteration == 1 ? parameters.odd : 0 }}"}}
    """
    story = Story(text).finish_all().rerun(parameters={"odd": 2}).finish_all()
    assert story.launched == ["again~grid.0", "again~grid.1", "plot.1"]
    assert "by" not in str(story.folders.get(f"{story.state.names.folder}/data"))
