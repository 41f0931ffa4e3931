"""Readings of a block's plan: its fans, its data links and its longest paths."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from graphlib import TopologicalSorter

from skerry_model.compiler.plan import Link, Step
from skerry_operator.core.state import Instance

Moment = tuple[str, Step]
"""The "start" or the "end" of a step."""


def fans_of(step: Step) -> list[Step]:
    """The fans around it."""
    return [each for each in step.lineage[:-1] if each.kind == "fan"]


def indices_of(instance: Instance) -> tuple[int, ...]:
    """Its place, without the iterations. An errand has none, whatever its step."""
    return tuple(instance.place[fan.depth] for fan in fans_of(instance.step)) if instance.place else ()


def data_links(root: Step) -> Iterator[tuple[Step, Link]]:
    """Each with the task that reads it."""
    return ((step, feed.link) for step in root.walk() for feed in step.program.inputs.values() if feed.link)


def longest_paths(
    root: Step, duration: Callable[[Step], float], iterations: Callable[[Step], int]
) -> dict[Moment, float]:
    """From the start and the end of each step to the block's end. Inside a loop, as in its last iteration."""
    later: defaultdict[Moment, list[Moment]] = defaultdict(list)
    for step in root.walk():
        later["start", step].append(("end", step))
        if step.parent:
            later["start", step.parent].append(("start", step))
            later["end", step].append(("end", step.parent))
        for link in step.links:
            if link.previous_of is None:
                later["end", link.anchor].append(("start", step))
    path: dict[Moment, float] = {}
    for moment in TopologicalSorter(later).static_order():
        side, step = moment
        path[moment] = max((path[each] for each in later.get(moment, ())), default=0)
        if side == "start" and step.kind == "task":
            path[moment] += duration(step)
        elif side == "start" and step.kind == "loop":
            path[moment] += (iterations(step) - 1) * (path[moment] - path["end", step])
    return path
