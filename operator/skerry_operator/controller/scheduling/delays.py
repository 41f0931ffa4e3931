"""Holds back producers of large data that would be done long before it is read, to spare the buffer."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field

from skerry_model.compiler.plan import Step
from skerry_operator.controller.scheduling.estimates import LARGE, Estimates
from skerry_operator.core.state import Instance
from skerry_operator.scheduler.machines import Amounts
from skerry_operator.scheduler.waiting import Entry

_MARGIN = 1.5  # on the time that a producer needs


@dataclass(eq=False)
class _Delay:
    """The requests of one stage, by ticket."""

    entries: dict[str, Entry] = field(default_factory=dict)
    until: float = 0


class Delays:
    """Of one block. A stage goes by the id of its outermost instance."""

    def __init__(self) -> None:
        self._delays: dict[str, _Delay] = {}
        self._stage_of: dict[str, str] = {}
        self._rechecks: list[tuple[float, str]] = []

    def __contains__(self, ticket: str) -> bool:
        return ticket in self._stage_of

    @property
    def next_recheck(self) -> float | None:
        return self._rechecks[0][0] if self._delays and self._rechecks else None

    def add(self, entry: Entry, stage: Instance) -> None:
        if stage.id not in self._delays:
            self._delays[stage.id] = _Delay()
            self._recheck_at(0, stage.id)
        self._delays[stage.id].entries[entry.request.ticket] = entry
        self._stage_of[entry.request.ticket] = stage.id

    def remove(self, ticket: str) -> None:
        del self._delays[self._stage_of.pop(ticket)].entries[ticket]

    def task_ended(self, task: Instance) -> None:
        """What runs beside a delayed producer says when its reader will start."""
        if self._delays and task.parent and (task.parent.step.kind != "fan" or task.parent.ended):
            for stage in (each for scope in task.ancestors() if scope.step.kind == "group" for each in scope.children):
                if stage.id in self._delays:
                    self._recheck_at(0, stage.id)

    def take_due(self, estimates: Estimates, now: float, capacity: Amounts) -> Iterator[Entry]:
        while self._rechecks and self._rechecks[0][0] <= now:
            until, stage = heapq.heappop(self._rechecks)
            if not (delay := self._delays.get(stage)) or delay.until != until:  # it has ended, or been moved
                continue
            if first := next(iter(delay.entries.values()), None):
                waves = 1 + first.shape[0].share_of(capacity) * (len(delay.entries) - 1)
                until = _latest_start(estimates, estimates.state.instances[stage], now, waves)
            if until > now + 1:
                self._recheck_at(until, stage)
            else:
                yield from self._take(stage)

    def take_all(self) -> list[Entry]:
        return [entry for stage in list(self._delays) for entry in self._take(stage)]

    def _recheck_at(self, moment: float, stage: str) -> None:
        self._delays[stage].until = moment
        heapq.heappush(self._rechecks, (moment, stage))

    def _take(self, stage: str) -> Iterator[Entry]:
        for ticket, entry in self._delays.pop(stage).entries.items():
            del self._stage_of[ticket]
            yield entry


def stage_to_delay(estimates: Estimates, task: Instance) -> Instance | None:
    """The outermost instance of the task's stage, if it makes large data that only its siblings wait for."""
    stage = task.parent if task.parent and task.parent.step.kind == "fan" else task
    waiters = estimates.waiters.get(stage.step)
    if task.attempt or task.step.queue_group or stage.max_parallel or not waiters:
        return None
    large = sum(estimates.past(task.step).sizes.values()) * max(1, len(stage.children)) >= LARGE
    plain = all(each.parent is stage.step.parent and each.join == "all" for each in waiters)
    return stage if large and plain else None


def _latest_start(estimates: Estimates, stage: Instance, now: float, waves: float) -> float:
    """When it has to start so as to be done, with a margin, before what waits for it could start anyway."""
    assert stage.parent
    starts: dict[Step, float] = {}
    ends: dict[Step, float] = {}
    for instance in sorted(stage.parent.children, key=lambda each: -estimates.path_of(each.step)):
        step = instance.step
        awaited = [ends.get(link.anchor, now) for link in step.links if link.previous_of is None]
        starts[step] = max(awaited, default=now) if step.join == "all" and not instance.begun else now
        running = instance.flight.started_at if instance.flight else instance.begun_at if instance.children else None
        began = starts[step] if running is None or instance is stage else running
        ends[step] = now if instance.ended else max(now, began + estimates.span(step))
    return min(starts[each] for each in estimates.waiters[stage.step]) - _MARGIN * waves * estimates.span(stage.step)
