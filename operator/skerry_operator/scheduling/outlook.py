"""What lies ahead of each task, judged from the block's history, from this run so far, and from its graph."""

import math
from collections import defaultdict
from collections.abc import Iterator
from graphlib import TopologicalSorter
from statistics import fmean, harmonic_mean
from typing import NamedTuple

from skerry_model.plan import Link, Step
from skerry_operator.core.state import Node, State
from skerry_operator.scheduling.history import History, Past

LARGE = 64 * 2**20
"""Bytes of a stage's output, over all its instances, from which it matters how long they lie in the buffer."""
_MARGIN = 1.5  # on the time that a delayed producer needs
_LEAST = 0.001  # seconds, so that every step lengthens a path
_NEWS = 0.1  # by which a stage's mean must differ from what was expected before paths are worked out again
_HEAD = 0.3  # of its path, what a pipeline's first task counts for, since it fills the buffer and the others free it
_NO_PAST = Past()

# Seconds that a task counts for where nothing is known of its block
_GUESS_IN_A_FAN = 60.0
_GUESS = 240.0


class Length(NamedTuple):
    """How long an engine is expected to run."""

    seconds: float
    known: bool
    """Whether there is ground for it, or it is a guess."""


class Paths(NamedTuple):
    """In seconds."""

    whole: float
    """From a task's start to the block's end."""
    last: float
    """The same, were its loops in their last iterations."""
    pace: float
    """What it is ranked by until it is critical."""


UNKNOWN = Length(_GUESS, known=False)
Moment = tuple[str, Step]


def fans_of(step: Step) -> list[Step]:
    """The fans around it."""
    return [each for each in step.lineage[:-1] if each.kind == "fan"]


def indices_of(node: Node) -> tuple[int, ...]:
    """Its place, without the iterations. An errand has none, whatever its step."""
    return tuple(node.place[fan.depth] for fan in fans_of(node.step)) if node.place else ()


def data_links(root: Step) -> Iterator[tuple[Step, Link]]:
    """Each with the task that reads it."""
    return ((step, feed.link) for step in root.walk() for feed in step.program.inputs.values() if feed.link)


class Outlook:
    def __init__(self, state: State, history: History) -> None:
        self.state, self._history = state, history
        self._seconds = {name: past.seconds for name, past in history.stages.items() if past.seconds is not None}
        self._seen: dict[str, tuple[float, int]] = {}
        """The seconds and the number of this run's instances, for each stage that repeats and has no history."""
        self._news, self._scouted = 0, set[Step]()
        self._waiters: defaultdict[Step, list[Step]] = defaultdict(list)
        for step in state.plan.root.walk():
            for link in step.links:
                self._waiters[link.anchor].append(step)
        self._survey()

    def past(self, step: Step) -> Past:
        return self._history.stages.get(step.stage, _NO_PAST)

    def duration(self, task: Step) -> float:
        seconds = self._seconds.get(task.stage, self._usual)
        return (_GUESS_IN_A_FAN if fans_of(task) else _GUESS) if seconds is None else max(seconds, _LEAST)

    def length(self, task: Node) -> Length:
        if task.step.stage in self._seconds:
            return Length(min(self._seconds[task.step.stage], task.timeout or math.inf), known=True)
        return Length(task.timeout or self.duration(task.step), known=bool(task.timeout))

    def sends_ahead(self, task: Node) -> bool:
        """True once for each task of a fan, while nothing is known of its length."""
        if task.step.stage in self._seconds or task.step in self._scouted or not indices_of(task):
            return False
        self._scouted.add(task.step)
        return True

    def saw(self, task: Node) -> None:
        """Notes how long it took, for the instances and iterations that follow."""
        stage = task.step.stage
        if task.ran_for is None or task.phase != "Succeeded" or not task.place:
            return
        if self.past(task.step).seconds is None:
            total, count = self._seen.get(stage, (0, 0))
            total, count = self._seen[stage] = total + task.ran_for, count + 1
            expected = self._seconds.get(stage, math.inf)
            self._news += not math.isclose(total / count, expected, rel_tol=_NEWS)

    def learn(self) -> bool:
        """Takes in what it has seen, if that changes anything. A large graph waits until there is more of it."""
        if self._news <= len(self._path) // 64:
            return False
        self._news = 0
        self._seconds |= {stage: total / count for stage, (total, count) in self._seen.items()}
        self._survey()
        return True

    def path_of(self, step: Step) -> float:
        return self._path["start", step]

    def paths(self, task: Node) -> Paths:
        loops = [step for step in task.step.lineage if step.kind == "loop"]
        later = sum(
            max(0, self._iterations(loop, task) - 1 - task.place[loop.depth]) * self._length(loop.children[0])
            for loop in loops
        )
        path = self._path["start", task.step]
        if (head := self._pace.get(task.step)) is None:
            return Paths(path + later, path, path + later)
        if path == head:
            return Paths(path + later, path, _HEAD * (head + later))
        if task.step.stage not in self._seconds:
            path += self._length_after_makers(task) - self.duration(task.step)
        return Paths(path + later, path, head + later)

    def may_delay(self, task: Node) -> Node | None:
        """The outermost node of the task's stage, if it makes large data that only its siblings wait for."""
        stage = task.parent if task.parent and task.parent.step.kind == "fan" else task
        past, waiters = self.past(task.step), self._waiters.get(stage.step)
        if task.attempt or task.step.circle or stage.max_parallel or not waiters:
            return None
        large = sum(past.sizes.values()) * max(1, len(stage.children)) >= LARGE
        plain = all(each.parent is stage.step.parent and each.join == "all" for each in waiters)
        return stage if large and plain else None

    def latest_start(self, stage: Node, now: float, *, waves: float) -> float:
        """When it has to start so as to be done, with a margin, before what waits for it could start anyway."""
        assert stage.parent
        starts: dict[Step, float] = {}
        ends: dict[Step, float] = {}
        for node in sorted(stage.parent.children, key=lambda each: -self._path["start", each.step]):
            step = node.step
            awaited = [ends.get(link.anchor, now) for link in step.links if link.previous_of is None]
            starts[step] = max(awaited, default=now) if step.join == "all" and not node.begun else now
            running = node.flight.started_at if node.flight else node.begun_at if node.children else None
            began = starts[step] if running is None or node is stage else running
            ends[step] = now if node.ended else max(now, began + self._length(step))
        return min(starts[each] for each in self._waiters[stage.step]) - _MARGIN * waves * self._length(stage.step)

    def _survey(self) -> None:
        self._usual = fmean(self._seconds.values()) if self._seconds else None
        self._path = self._longest_paths()
        self._pace = self._paces()
        self.whole = self._path["start", self.state.plan.root]

    def _length_after_makers(self, task: Node) -> float:
        """With no history, what was slow to make is taken to be slow to read.

        That is weak evidence. A harmonic mean stays under twice the guess, so it is never worth a whole further stage.
        """
        guess, sources = self.duration(task.step), task.work.inputs.values() if task.work else ()
        makers = (self.state.nodes.get(source.node) for source in sources)
        times = [maker.ran_for for maker in makers if maker and maker.ran_for and fans_of(maker.step)]
        return harmonic_mean([guess, max(times)]) if times else guess

    def _length(self, step: Step) -> float:
        return self._path["start", step] - self._path["end", step]

    def _iterations(self, loop: Step, seen_from: Node | None = None) -> int:
        node = self.state.at(loop, seen_from.place) if seen_from else None
        return self.past(loop).iterations or (node and node.max_iterations) or 1

    def _longest_paths(self) -> dict[Moment, float]:
        """From the start and the end of each step to the block's end. Inside a loop, as in its last iteration."""
        later: defaultdict[Moment, list[Moment]] = defaultdict(list)
        for step in self.state.plan.root.walk():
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
                path[moment] += self.duration(step)
            elif side == "start" and step.kind == "loop":
                path[moment] += (self._iterations(step) - 1) * (path[moment] - path["end", step])
        return path

    def _paces(self) -> dict[Step, float]:
        """Tasks that hand large data on, instance by instance, are a pipeline. Each is given the path of its head.

        So an instance is seen through before the next is begun, and its data soon freed.
        """
        pipelines: dict[Step, list[Step]] = {}
        for reader, link in data_links(self.state.plan.root):
            maker = link.target.body
            own, theirs, past = fans_of(reader), fans_of(maker), self.past(maker)
            if not own or not theirs or not (own == theirs or link.select):
                continue
            if past.seconds is None or past.sizes.get(link.output, 0) * (self.past(theirs[-1]).width or 1) >= LARGE:
                first, second = (pipelines.setdefault(each, [each]) for each in (maker, reader))
                if first is not second:
                    first += second
                    pipelines |= dict.fromkeys(second, first)
        heads = {id(tasks): tasks for tasks in pipelines.values()}
        paces = {key: max(self._path["start", task] for task in tasks) for key, tasks in heads.items()}
        return {task: paces[id(tasks)] for task, tasks in pipelines.items()}
