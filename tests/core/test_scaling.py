"""The work for each event must not grow with the block. It is counted in lines of Python run, not in time."""

import sys

import pytest

from tests.core.story import Story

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


def lines_run(action):
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace if "skerry_" in frame.f_code.co_filename else None

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        action()
    finally:
        sys.settrace(before)
    return count


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("fails", [False, True])
def test_work_for_each_event_is_constant(shape, fails):
    def cost(size):
        story = Story("stages:" + SHAPES[shape].replace("SIZE", str(size)), maxParallel=8)

        def run():
            while story.running:
                failing = fails and len(story.turn.events) > size * 6
                (story.fail if failing else story.finish)(next(iter(story.running)))

        before = len(story.turn.events)
        lines = lines_run(run)
        assert story.status.ended
        return lines / (len(story.turn.events) - before)

    assert cost(240) < 1.15 * cost(30)


def test_a_status_costs_the_same_however_many_instances_there_are():
    def cost(size):
        story = Story(f"stages: [{{name: a, forEach: range({size})}}]", maxParallel=2)
        return lines_run(lambda: story.status)

    assert cost(1000) <= cost(100)
