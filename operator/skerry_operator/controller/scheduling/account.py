"""One block's account with the scheduler: what it holds, what it waits for, and which of that may go next."""

import math
from bisect import insort
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from skerry_operator.controller.scheduling.attachments import Attachments
from skerry_operator.controller.scheduling.delays import Delays, stage_to_delay
from skerry_operator.controller.scheduling.estimates import Estimates, Length, Paths
from skerry_operator.controller.scheduling.graph import indices_of
from skerry_operator.controller.scheduling.history import History
from skerry_operator.controller.scheduling.placement import Placement
from skerry_operator.core.effects import Request
from skerry_operator.core.observations import Observation
from skerry_operator.core.state import Instance, State
from skerry_operator.scheduler.fleet import Fleet
from skerry_operator.scheduler.machines import ANYWHERE, SHARED, Amounts, Loads
from skerry_operator.scheduler.needs import Part, Shape, is_gang
from skerry_operator.scheduler.occupancy import Holding
from skerry_operator.scheduler.urgency import urgency
from skerry_operator.scheduler.waiting import BY_RANK, Entry, Rank, remove_ranked

HEAD_START = 3600
"""The most seconds by which a block's age moves its requests forward, and the most by which their urgency does."""


class Account:
    def __init__(
        self,
        observe: Callable[[Observation], None],
        priority: int = 0,
        max_engines: int | None = None,
        *,
        realtime: bool = False,
        state: State | None = None,
        history: History | None = None,
    ) -> None:
        """The state and the history are only read, for hints."""
        self.observe, self.priority, self.max_engines, self.realtime = observe, priority, max_engines, realtime
        self.estimates = Estimates(state, history or History()) if state else None
        self.placement = Placement(self.estimates) if self.estimates else None
        self.waiting: dict[str, Entry] = {}
        self.holdings: dict[str, Holding] = {}
        self.delays = Delays()
        self.attachments = Attachments(state)
        self.shut_out: dict[str, Entry] = {}
        """Requests that read a ReadWriteOnce claim which is in use where they cannot run."""
        self._state = state
        self._due = 0.0
        self._backlog: list[Entry] = []
        """Requests that are not yet in the scheduler's line, since `max_engines` may keep them back."""
        self._in_line = 0  # engines

    def instance(self, name: str) -> Instance | None:
        return self._state.instances.get(name) if self._state else None

    def shape_of(self, request: Request, parts: list[Part]) -> Shape | str:
        """The parts as their storage binds them, or why they can never run."""
        if self.max_engines and len(parts) > self.max_engines:
            return f"{len(parts)} engines joined by queues must run at once; raise the block's maxParallel"
        for index, task in enumerate(map(self.instance, request.engines)):
            if self.placement is None or task is None:
                continue
            if self.placement.writes_locally(task):
                parts[index] = parts[index].bundled()
            if len(ties := sorted(self.placement.tied_to(task))) > 1:
                return f"its inputs are tied to different nodes, {' and '.join(ties[:2])}; give them shared storage"
            if ties:
                parts[index] = replace(parts[index], tied_to=ties[0])
        return tuple(parts)

    def ask(self, request: Request, shape: Shape, arrival: int, capacity: Amounts, horizon: float) -> None:
        if not self.waiting:  # requests that wait together count from one moment, so that their paths order them
            begun = self._state.root.begun_at if self._state else None
            self._due = max(request.since if begun is None else begun, request.since - HEAD_START)
        tasks = [task for name in request.engines if (task := self.instance(name)) and task.parent]
        rank = Rank(not self.realtime, -self.priority, 0, indices_of(tasks[0]) if tasks else (), 0, arrival)
        share = sum(part.share_of(capacity) for part in shape) if is_gang(shape) else 0
        entry = self.waiting[request.ticket] = Entry(self, request, shape, tasks, rank, share)
        entry.scout = bool(self.estimates and tasks and self.estimates.takes_scout(tasks[0]))
        self._estimate_request(entry)
        self._rank([entry], horizon)
        may_wait = len(tasks) == 1 and not self.realtime
        if may_wait and self.estimates and (stage := stage_to_delay(self.estimates, tasks[0])):
            self.delays.add(entry, stage)
        else:
            insort(self._backlog, entry, key=BY_RANK)

    def drop(self, ticket: str) -> None:
        """Takes out a request that was granted, refused or withdrawn."""
        entry = self.waiting.pop(ticket)
        self.attachments.unbind(entry)
        if ticket in self.delays:
            self.delays.remove(ticket)
        elif not (self.shut_out.pop(ticket, None) or remove_ranked(self._backlog, entry.rank)):
            self._in_line -= len(entry.request.engines)

    def take_back(self, entry: Entry) -> None:
        """From the scheduler's line, so that its machines are chosen again."""
        self.attachments.unbind(entry)
        self._in_line -= len(entry.request.engines)
        insort(self._backlog, entry, key=BY_RANK)

    def hold(self, name: str, loads: Loads, ticket: str, now: float) -> Holding:
        task = self.instance(name)
        since = (task and task.flight and task.flight.started_at) or now
        queue_group = task.step.queue_group if task else None
        together = (queue_group, task.place[: queue_group.home.depth]) if task and queue_group else ticket
        holding = self.holdings[name] = Holding(self, name, loads, since, together)
        self._estimate_holding(holding)
        if task:
            self.attachments.attach(name, ANYWHERE if loads[-1][0] == SHARED else loads[-1][0])
        return holding

    def placed(self, name: str, machine: str) -> None:
        if self.placement and (task := self.instance(name)):
            self.placement.placed(task, machine)

    def ended(self, holding: Holding, *, lost: bool) -> None:
        self.attachments.detach(holding.name)
        if self.estimates and self.placement and (task := self.instance(holding.name)):
            self.estimates.saw(task)
            self.delays.task_ended(task)
            if (machine := holding.loads[-1][0]) != SHARED and not lost:
                self.placement.vacated(task, machine)

    def release(self, now: float, fleet: Fleet) -> Iterator[Entry]:
        """The requests that from now on wait only for room."""
        due = list(self.delays.take_due(self.estimates, now, fleet.total)) if self.estimates else []
        due += self.shut_out.values()
        self.shut_out.clear()
        idle = not (due or self.holdings or self._in_line or self._backlog)  # a delay must never idle the block
        for entry in self.delays.take_all() if idle else due:
            insort(self._backlog, entry, key=BY_RANK)
        while self._backlog:
            in_line = self._in_line + len(self._backlog[0].request.engines)
            if self.max_engines and len(self.holdings) + in_line > self.max_engines:
                return
            if self.attachments.bind(entry := self._backlog.pop(0), fleet):
                self._in_line = in_line
                yield entry
            else:
                self.shut_out[entry.request.ticket] = entry

    def learn(self) -> Iterable[Entry]:
        """Takes in how long this run's instances have taken, and gives the requests that it has estimated again."""
        if not (self.estimates and self.estimates.learn()):
            return ()
        for holding in self.holdings.values():
            self._estimate_holding(holding)
        for entry in self.waiting.values():
            self._estimate_request(entry)
        return self.waiting.values()

    def work_ahead(self, now: float) -> float:
        """In thousandths of a CPU for a second. Each engine is taken to keep its size down to the block's end."""
        running = sum(
            each.loads[0][1]["cpu"] * (each.path - min(each.length.seconds, each.path, now - each.since))
            for each in self.holdings.values()
        )
        return running + sum(each.millicpus * each.paths.whole for each in self.waiting.values())

    def rank_again(self, horizon: float) -> None:
        self._rank(self.waiting.values(), horizon)
        self._backlog.sort(key=BY_RANK)

    def _rank(self, entries: Iterable[Entry], horizon: float) -> None:
        held_back = len(self._backlog) >= (self.max_engines or math.inf)
        for entry in entries:
            # This rises with the urgency, but never reaches HEAD_START.
            lead = HEAD_START - HEAD_START**2 / (HEAD_START + urgency(entry, horizon, held_back=held_back))
            batch, priority, _, indices, _, arrival = entry.rank
            entry.rank = Rank(batch, priority, self._due - lead, indices, -entry.paths.whole, arrival)

    def _estimate_request(self, entry: Entry) -> None:
        if self.estimates:
            errand = Paths(*[self.estimates.whole] * 3)  # some stage awaits it
            entry.paths = max(map(self.estimates.paths, entry.tasks), default=errand)
            lengths = [self.estimates.length(task) for name in entry.request.engines if (task := self.instance(name))]
            if lengths:
                entry.length = Length(max(lengths).seconds, all(each.known for each in lengths))

    def _estimate_holding(self, holding: Holding) -> None:
        if self.estimates and (task := self.instance(holding.name)):
            holding.length = self.estimates.length(task)
            holding.path = self.estimates.paths(task).whole if task.parent else 0
