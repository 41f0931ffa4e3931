"""The work for each event must not grow with the block. It is counted in lines of Python run, not in time."""

import gc

import pytest

from skerry_operator.core.decider import recover
from skerry_operator.core.snapshot import snapshot
from tests.core.story import Story
from tests.counting import lines_run

SHAPES = {
    "gather": """
      - {name: a, forEach: range(SIZE), maxParallel: 4, outputs: {o: {}}}
      - {name: b, forEach: range(SIZE), inputs: {own: {from: a.o, select: "${{ index }}"}}, outputs: {o: {}}}
      - {name: c, forEach: range(SIZE), inputs: {all: {from: b.o}}}
    """,
    "groups": """
      - {name: g, forEach: range(SIZE), minSucceeded: 1, stages: [{name: a, outputs: {o: {}}}, {name: b, after: [a]}]}
      - {name: c, forEach: range(SIZE), inputs: {all: {from: a.o}}, after: [g]}
    """,
    "loop": """
      - name: g
        loop: {maxIterations: SIZE}
        stages: [{name: a, inputs: {last: {from: a.o, previous: true}}, outputs: {o: {}}}]
    """,
    "downloads": """
      - {name: a, forEach: range(SIZE), inputs: {i: {url: "file-${{ index }}"}}}
    """,
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("fails", [False, True])
def test_work_for_each_event_is_constant(shape, fails):
    def cost(size):
        story = Story("stages:" + SHAPES[shape].replace("SIZE", str(size)), maxParallel=8)

        def run():
            while story.running:
                failing = fails and len(story.context.events) > size * 6
                (story.fail if failing else story.finish)(next(iter(story.running)))

        before = len(story.context.events)
        lines = lines_run(run)
        assert story.status.ended
        return lines / (len(story.context.events) - before)

    cost(3)
    assert cost(240) < 1.15 * cost(30)


def test_work_for_each_stage_of_a_chain_is_constant():
    def cost(size):
        later = (f"{{name: s{n}, inputs: {{i: {{from: s{n - 1}.o}}}}, outputs: {{o: {{}}}}}}" for n in range(1, size))
        text = f"stages: [{{name: s0, outputs: {{o: {{}}}}}}, {', '.join(later)}]"
        return lines_run(lambda: Story(text).finish_all()) / size

    cost(3)
    assert cost(300) < 1.05 * cost(30)


def test_a_status_costs_the_same_however_many_instances_there_are():
    def cost(size):
        story = Story(f"stages: [{{name: a, forEach: range({size})}}]", maxParallel=2)
        return lines_run(lambda: story.status)

    cost(100)
    assert cost(1000) == cost(100)


def looping(iterations):
    """A loop that has gone round so often, with a snapshot every 50 iterations, and is one short of its end."""
    stages = "[{name: a, inputs: {last: {from: a.o, previous: true}}, outputs: {o: {product: true}}}]"
    story = Story(f"stages: [{{name: g, loop: {{maxIterations: {iterations + 1}}}, stages: {stages}}}]")
    for iteration in range(iterations):
        story.finish(f"a.{iteration}")
        if iteration % 50 == 49:
            story.saved = snapshot(story.state, story.now)
    return story


def test_old_iterations_weigh_on_neither_memory_nor_recovery():
    short, long = looping(50), looping(300)
    assert len(long.state.instances) == len(short.state.instances)

    def cost(story):
        recover([[story.saved]], story.now)  # fills the caches, that of its plan too
        return lines_run(lambda: recover([[story.saved]], story.now))

    assert cost(long) < 1.05 * cost(short)


def test_a_product_names_the_iterations_that_were_archived():
    story = looping(100)
    story.finish("a.100")
    [delivery] = story.running.values()
    [lineage] = delivery.engine.arguments["entry"]["provenance"]["stages"]
    assert (lineage["instances"], lineage["places"]) == (101, ["0-100"])


def test_the_count_leaves_out_garbage_collection():
    def litter():
        return [[] for _ in range(10_000)]

    def callback(*_):
        pass

    quiet = lines_run(litter)
    gc.callbacks.append(callback)
    try:
        assert lines_run(litter) == quiet
    finally:
        gc.callbacks.remove(callback)
