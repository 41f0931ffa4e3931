"""How long each task is expected to run, and the longest path from it to its block's end."""

import math
from collections import defaultdict
from collections.abc import Iterator
from graphlib import TopologicalSorter
from statistics import fmean

from skerry_model.compiler.plan import Link, Step
from skerry_operator.controller.scheduling.history import History, Past
from skerry_operator.core.state import Instance, State
from skerry_operator.scheduler.requests import Runtime

GUESS = Runtime(60, known=False)
"""For a block with no history. All its tasks then count the same, so a path measures the number of stages."""
_LEAST = 0.001  # seconds, so that every task lengthens a path
_NO_PAST = Past()


class Estimates:
    def __init__(self, state: State, history: History) -> None:
        self.state, self._history = state, history
        known = [past.seconds for past in history.stages.values() if past.seconds is not None]
        self._guess = fmean(known) if known else GUESS.seconds
        self._path = self._longest_paths()
        selecting = (
            (fans_of(reader), fans_of(link.target.body)) for reader, link in data_links(state.plan.root) if link.select
        )
        chained = {fan: None for own, theirs in selecting if own and theirs for fan in (own[-1], theirs[-1])}
        self._item_seconds = dict.fromkeys(chained, sum(map(self.span, chained)))
        """For fans that hand on item by item through `select`: the time that an item takes through all of them."""

    def past(self, step: Step) -> Past:
        return self._history.stages.get(step.stage, _NO_PAST)

    def duration(self, task: Step) -> float:
        seconds = self.past(task).seconds
        return max(self._guess if seconds is None else seconds, _LEAST)

    def runtime(self, task: Instance) -> Runtime:
        if self.past(task.step).seconds is None:
            return Runtime(task.timeout or self._guess, known=bool(task.timeout))
        return Runtime(min(self.duration(task.step), task.timeout or math.inf), known=True)

    def path_of(self, step: Step) -> float:
        """From its start to the block's end. Inside a loop, as in the last iteration."""
        return self._path["start", step]

    def span(self, step: Step) -> float:
        """From its start to its own end."""
        return self._path["start", step] - self._path["end", step]

    def remaining(self, task: Instance, at_once: int) -> float:
        """Its path, with the iterations and the waves of items that must follow it.

        A fan runs in waves of `at_once` items. Counting them ranks a wave's readers above the next wave's writers, so
        that a wide fan frees its data as it goes.
        """
        if task.parent is None:  # it fetches or recomputes an input, which some stage awaits
            return self.path_of(self.state.plan.root)
        seconds = self.path_of(task.step)
        for scope in task.ancestors():
            step = scope.step
            if step.kind == "loop":
                iterations = self.past(step).iterations or scope.max_iterations or 1
                seconds += max(0, iterations - 1 - task.place[step.depth]) * self.span(step.children[0])
            elif step.kind == "fan":
                waves = (len(scope.children) - 1 - task.place[step.depth]) // at_once
                seconds += waves * (self._item_seconds.get(step) or self.span(step))
        return seconds

    def _longest_paths(self) -> dict[tuple[str, Step], float]:
        later: defaultdict[tuple[str, Step], list[tuple[str, Step]]] = defaultdict(list)
        for step in self.state.plan.root.walk():
            later["start", step].append(("end", step))
            if step.parent:
                later["start", step.parent].append(("start", step))
                later["end", step].append(("end", step.parent))
            for link in step.links:
                if link.previous_of is None:
                    later["end", link.anchor].append(("start", step))
        path: dict[tuple[str, Step], float] = {}
        for side, step in TopologicalSorter(later).static_order():
            seconds = max((path[each] for each in later.get((side, step), ())), default=0)
            if side == "start" and step.kind == "task":
                seconds += self.duration(step)
            elif side == "start" and step.kind == "loop":
                seconds += ((self.past(step).iterations or 1) - 1) * (seconds - path["end", step])
            path[side, step] = seconds
        return path


def fans_of(step: Step) -> list[Step]:
    """The fans around it, outermost first."""
    return [each for each in step.lineage[:-1] if each.kind == "fan"]


def indices_of(instance: Instance) -> tuple[int, ...]:
    """Its index in each fan around it. A task that fetches or recomputes an input has none."""
    return tuple(instance.place[fan.depth] for fan in fans_of(instance.step)) if instance.place else ()


def data_links(root: Step) -> Iterator[tuple[Step, Link]]:
    """Each with the task that reads it."""
    return ((step, feed.link) for step in root.walk() for feed in step.program.inputs.values() if feed.link)
