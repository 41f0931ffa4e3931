"""How long each task will take, and all that follows it: judged from the block's history and from this run so far."""

import math
from collections import defaultdict
from statistics import fmean, harmonic_mean
from typing import NamedTuple

from skerry_model.compiler.plan import Step
from skerry_operator.controller.scheduling.graph import data_links, fans_of, indices_of, longest_paths
from skerry_operator.controller.scheduling.history import History, Past
from skerry_operator.core.state import Instance, State

LARGE = 64 * 2**20
"""Bytes of a stage's output, over all its instances, from which it matters how long they lie in the buffer."""
_LEAST = 0.001  # seconds, so that every step lengthens a path
_TOLERANCE = 0.1  # by which a stage's mean must differ from what was expected before paths are worked out again
_HEAD = 0.3  # the share of its path that a pipeline's first task counts for: it fills the buffer, and the rest free it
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
    early: float
    """What it is ranked by until it is critical."""


UNKNOWN = Length(_GUESS, known=False)


class Estimates:
    def __init__(self, state: State, history: History) -> None:
        self.state, self._history = state, history
        self._seconds = {name: past.seconds for name, past in history.stages.items() if past.seconds is not None}
        self._seen: dict[str, tuple[float, int]] = {}
        """The seconds and the number of this run's instances, for each stage that repeats and has no history."""
        self._surprises, self._scouted = 0, set[Step]()
        self.waiters: defaultdict[Step, list[Step]] = defaultdict(list)
        """For each step, those that have a link to it."""
        for step in state.plan.root.walk():
            for link in step.links:
                self.waiters[link.anchor].append(step)
        self._work_out_paths()

    def past(self, step: Step) -> Past:
        return self._history.stages.get(step.stage, _NO_PAST)

    def duration(self, task: Step) -> float:
        seconds = self._seconds.get(task.stage, self._usual)
        return (_GUESS_IN_A_FAN if fans_of(task) else _GUESS) if seconds is None else max(seconds, _LEAST)

    def length(self, task: Instance) -> Length:
        if task.step.stage in self._seconds:
            return Length(min(self._seconds[task.step.stage], task.timeout or math.inf), known=True)
        return Length(task.timeout or self.duration(task.step), known=bool(task.timeout))

    def takes_scout(self, task: Instance) -> bool:
        """True once for each task of a fan, while nothing is known of its length."""
        if task.step.stage in self._seconds or task.step in self._scouted or not indices_of(task):
            return False
        self._scouted.add(task.step)
        return True

    def saw(self, task: Instance) -> None:
        """Notes how long it took, for the instances and iterations that follow."""
        stage = task.step.stage
        if task.ran_for is None or task.phase != "Succeeded" or not task.place:
            return
        if self.past(task.step).seconds is None:
            total, count = self._seen.get(stage, (0, 0))
            total, count = self._seen[stage] = total + task.ran_for, count + 1
            expected = self._seconds.get(stage, math.inf)
            self._surprises += not math.isclose(total / count, expected, rel_tol=_TOLERANCE)

    def learn(self) -> bool:
        """Takes in what it has seen, if that changes anything. A large graph waits until there is more of it."""
        if self._surprises <= len(self._path) // 64:
            return False
        self._surprises = 0
        self._seconds |= {stage: total / count for stage, (total, count) in self._seen.items()}
        self._work_out_paths()
        return True

    def path_of(self, step: Step) -> float:
        """From its start to the block's end."""
        return self._path["start", step]

    def span(self, step: Step) -> float:
        """From its start to its own end."""
        return self._path["start", step] - self._path["end", step]

    def paths(self, task: Instance) -> Paths:
        loops = [step for step in task.step.lineage if step.kind == "loop"]
        later = sum(
            max(0, self._iterations(loop, task) - 1 - task.place[loop.depth]) * self.span(loop.children[0])
            for loop in loops
        )
        path = self.path_of(task.step)
        if (head := self._head_path.get(task.step)) is None:
            return Paths(path + later, path, path + later)
        if path == head:
            return Paths(path + later, path, _HEAD * (head + later))
        if task.step.stage not in self._seconds:
            path += self._length_after_producers(task) - self.duration(task.step)
        return Paths(path + later, path, head + later)

    def _work_out_paths(self) -> None:
        self._usual = fmean(self._seconds.values()) if self._seconds else None
        self._path = longest_paths(self.state.plan.root, self.duration, self._iterations)
        self._head_path = self._pipeline_heads()
        self.whole = self.path_of(self.state.plan.root)

    def _length_after_producers(self, task: Instance) -> float:
        """With no history, what was slow to make is taken to be slow to read.

        That is weak evidence. A harmonic mean stays under twice the guess, so it is never worth a whole further stage.
        """
        guess, sources = self.duration(task.step), task.work.inputs.values() if task.work else ()
        producers = (self.state.instances.get(source.instance) for source in sources)
        times = [producer.ran_for for producer in producers if producer and producer.ran_for and fans_of(producer.step)]
        return harmonic_mean([guess, max(times)]) if times else guess

    def _iterations(self, loop: Step, seen_from: Instance | None = None) -> int:
        instance = self.state.at(loop, seen_from.place) if seen_from else None
        return self.past(loop).iterations or (instance and instance.max_iterations) or 1

    def _pipeline_heads(self) -> dict[Step, float]:
        """Tasks that hand large data on, instance by instance, are a pipeline. Each is given the path of its head.

        So an instance is seen through before the next is begun, and its data soon freed.
        """
        pipelines: dict[Step, list[Step]] = {}
        for reader, link in data_links(self.state.plan.root):
            producer = link.target.body
            own, theirs, past = fans_of(reader), fans_of(producer), self.past(producer)
            if not own or not theirs or not (own == theirs or link.select):
                continue
            if past.seconds is None or past.sizes.get(link.output, 0) * (self.past(theirs[-1]).width or 1) >= LARGE:
                first, second = (pipelines.setdefault(each, [each]) for each in (producer, reader))
                if first is not second:
                    first += second
                    pipelines |= dict.fromkeys(second, first)
        heads = {id(tasks): tasks for tasks in pipelines.values()}
        paths = {key: max(map(self.path_of, tasks)) for key, tasks in heads.items()}
        return {task: paths[id(tasks)] for task, tasks in pipelines.items()}
