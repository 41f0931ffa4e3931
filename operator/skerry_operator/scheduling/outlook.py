"""What lies ahead of each task, judged from the block's history or, with none, from the shape of its graph."""

from collections import defaultdict
from collections.abc import Iterator
from graphlib import TopologicalSorter
from statistics import fmean, harmonic_mean

from skerry_model.plan import Link, Step
from skerry_operator.core.state import Node, State
from skerry_operator.scheduling.history import History, Past

LARGE = 64 * 2**20
"""Bytes of a stage's output, over all its instances, from which it matters how long they lie in the buffer."""
_MARGIN = 1.5  # on the time that a delayed producer needs
_LEAST = 0.001  # seconds, so that every step lengthens a path
_GUESS = 60.0  # seconds that a task counts for where nothing is known of its block
_NO_PAST = Past()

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
        known = [past.seconds for past in history.stages.values() if past.seconds is not None]
        self._usual = fmean(known) if known else _GUESS
        self._waiters: defaultdict[Step, list[Step]] = defaultdict(list)
        for step in state.plan.root.walk():
            for link in step.links:
                self._waiters[link.anchor].append(step)
        self._path = self._longest_paths()
        self._pace = self._paces()
        self.whole = self._path["start", state.plan.root]

    def past(self, step: Step) -> Past:
        return self._history.stages.get(step.stage, _NO_PAST)

    def duration(self, task: Step) -> float:
        seconds = self.past(task).seconds
        return max(self._usual if seconds is None else seconds, _LEAST)

    def seconds(self, task: Node) -> float | None:
        """How long it will run, if there is any ground for saying."""
        past = self.past(task.step).seconds
        return task.timeout if past is None else min(past, task.timeout or past)

    def path_of(self, step: Step) -> float:
        return self._path["start", step]

    def paths(self, task: Node, *, closing: bool) -> tuple[float, float]:
        """The seconds from its start to the block's end, and those by which it is ranked.

        A task of a pipeline is ranked as the pipeline's head, until the work is `closing`. Then it goes by its own
        path, or the last instances would begin with all their stages ahead and nothing left to run beside them.
        """
        loops = [step for step in task.step.lineage if step.kind == "loop"]
        later = sum(
            max(0, self._iterations(loop, task) - 1 - task.place[loop.depth]) * self._length(loop.children[0])
            for loop in loops
        )
        path = self._path["start", task.step]
        pace = self._pace.get(task.step, path)
        if closing and path < pace:
            pace = path - self.duration(task.step) + self._length_after_makers(task)
        return path + later, pace + later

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

    def _length_after_makers(self, task: Node) -> float:
        """With no history, what was slow to make is taken to be slow to read.

        That is weak evidence. A harmonic mean stays under twice the guess, so it is never worth a whole further stage.
        """
        guess, sources = self.duration(task.step), task.work.inputs.values() if task.work else ()
        makers = (self.state.nodes.get(source.node) for source in sources)
        times = [maker.ran_for for maker in makers if maker and maker.ran_for and fans_of(maker.step)]
        return harmonic_mean([guess, max(times)]) if times and self.past(task.step).seconds is None else guess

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
        """Tasks that hand large data on, instance by instance, are a pipeline, and all as urgent as its head.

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
