"""One block's part in scheduling: what it holds, what it waits for, and which of that may go next."""

from __future__ import annotations

import heapq
import math
from bisect import insort
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from skerry_operator.core.effects import Request
from skerry_operator.core.observations import Observation
from skerry_operator.core.state import Node, State
from skerry_operator.scheduling.history import History
from skerry_operator.scheduling.machines import POOL, Amounts
from skerry_operator.scheduling.needs import Part, Shape, is_gang
from skerry_operator.scheduling.outlook import UNKNOWN, Length, Outlook, Paths, indices_of
from skerry_operator.scheduling.placement import Placement
from skerry_operator.scheduling.urgency import urgency
from skerry_operator.scheduling.waiting import BY_RANK, Entry, Rank, remove_ranked

HEAD_START = 3600
"""The most seconds by which a block's age moves its requests forward, and the most by which their urgency does."""


@dataclass(eq=False)
class Holding:
    """The room of one engine."""

    tenant: Tenant
    name: str
    seats: list[tuple[str, Amounts]]
    since: float
    circle: object
    """Equal for the engines of a block that can only be stopped together."""
    preempted: bool = False
    length: Length = UNKNOWN
    path: float = 0
    """The seconds from its start to the block's end."""
    number: int = 0
    """Rises in the order in which engines get their room."""

    @property
    def is_gang(self) -> bool:
        return len(self.seats) > 2  # one is in the pool

    def expected_end(self, now: float) -> float:
        """One that is overdue is taken to go on for as long again as it has run over."""
        return now + abs(self.since + self.length.seconds - now)

    @property
    def is_live(self) -> bool:
        return self.tenant.holdings.get(self.name) is self


@dataclass(eq=False)
class _Delay:
    """Producers of one stage that would be done long before their data is read."""

    entries: dict[str, Entry] = field(default_factory=dict)
    until: float = 0


class Tenant:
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
        self.outlook = Outlook(state, history or History()) if state else None
        self.placement = Placement(self.outlook) if self.outlook else None
        self.waiting: dict[str, Entry] = {}
        self.holdings: dict[str, Holding] = {}
        self._state = state
        self._due = 0.0
        self._backlog: list[Entry] = []
        self._promised = 0  # engines that were let through to wait for room
        self._delays: dict[str, _Delay] = {}  # by the id of the stage's outermost node
        self._delayed: dict[str, str] = {}  # the same id, by ticket
        self._rechecks: list[tuple[float, str]] = []

    def node(self, name: str) -> Node | None:
        return self._state.nodes.get(name) if self._state else None

    def shape_of(self, request: Request, parts: list[Part]) -> Shape | str:
        """The parts as their storage binds them, or why they can never run."""
        if self.max_engines and len(parts) > self.max_engines:
            return f"{len(parts)} engines joined by queues must run at once; raise the block's maxParallel"
        for index, task in enumerate(map(self.node, request.engines)):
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
        tasks = [task for name in request.engines if (task := self.node(name)) and task.parent]
        rank = Rank(not self.realtime, -self.priority, 0, indices_of(tasks[0]) if tasks else (), 0, arrival)
        share = sum(part.share_of(capacity) for part in shape) if is_gang(shape) else 0
        entry = self.waiting[request.ticket] = Entry(self, request, shape, tasks, rank, share)
        entry.scout = bool(self.outlook and tasks and self.outlook.sends_ahead(tasks[0]))
        self._measure(entry)
        self._rank([entry], horizon)
        if self.outlook and len(tasks) == 1 and not self.realtime and (stage := self.outlook.may_delay(tasks[0])):
            if stage.id not in self._delays:
                self._delays[stage.id] = _Delay()
                heapq.heappush(self._rechecks, (0, stage.id))
            self._delays[stage.id].entries[request.ticket], self._delayed[request.ticket] = entry, stage.id
        else:
            insort(self._backlog, entry, key=BY_RANK)

    def drop(self, ticket: str) -> None:
        """Takes out a request that was granted, refused or withdrawn."""
        entry = self.waiting.pop(ticket)
        if (stage := self._delayed.pop(ticket, None)) is not None:
            del self._delays[stage].entries[ticket]
        elif not remove_ranked(self._backlog, entry.rank):
            self._promised -= len(entry.request.engines)

    def hold(self, name: str, seats: list[tuple[str, Amounts]], ticket: str, now: float) -> Holding:
        task = self.node(name)
        since = (task and task.flight and task.flight.started_at) or now
        circle = task.step.circle if task else None
        together = (circle, task.place[: circle.home.depth]) if task and circle else ticket
        holding = self.holdings[name] = Holding(self, name, seats, since, together)
        self._expect(holding)
        return holding

    def learn(self) -> Iterable[Entry]:
        """Takes in how long this run's instances have taken, and gives the requests that it has measured again."""
        if not (self.outlook and self.outlook.learn()):
            return ()
        for holding in self.holdings.values():
            self._expect(holding)
        for entry in self.waiting.values():
            self._measure(entry)
        return self.waiting.values()

    def work_ahead(self, now: float) -> float:
        """In thousandths of a CPU for a second. Each engine is taken to keep its size down to the block's end."""
        running = sum(
            each.seats[0][1]["cpu"] * (each.path - min(each.length.seconds, each.path, now - each.since))
            for each in self.holdings.values()
        )
        return running + sum(each.millicpus * each.paths.whole for each in self.waiting.values())

    def rank_again(self, horizon: float) -> None:
        self._rank(self.waiting.values(), horizon)
        self._backlog.sort(key=BY_RANK)

    def _rank(self, entries: Iterable[Entry], horizon: float) -> None:
        held_back = len(self._backlog) >= (self.max_engines or math.inf)
        for entry in entries:
            lead = HEAD_START - HEAD_START**2 / (HEAD_START + urgency(entry, horizon, held_back=held_back))
            batch, priority, _, indices, _, arrival = entry.rank
            entry.rank = Rank(batch, priority, self._due - lead, indices, -entry.paths.whole, arrival)

    def _measure(self, entry: Entry) -> None:
        if self.outlook:
            errand = Paths(*[self.outlook.whole] * 3)  # some stage awaits it
            entry.paths = max(map(self.outlook.paths, entry.tasks), default=errand)
            lengths = [self.outlook.length(task) for name in entry.request.engines if (task := self.node(name))]
            if lengths:
                entry.length = Length(max(lengths).seconds, all(each.known for each in lengths))

    def _expect(self, holding: Holding) -> None:
        if self.outlook and (task := self.node(holding.name)):
            holding.length = self.outlook.length(task)
            holding.path = self.outlook.paths(task).whole if task.parent else 0

    def ended(self, holding: Holding, *, lost: bool) -> None:
        task, (machine, _) = self.node(holding.name), holding.seats[-1]
        if task and self.outlook:
            self.outlook.saw(task)
        if task and self.placement and machine != POOL and not lost:
            self.placement.vacated(task, machine)
        # What runs beside a delayed producer says when its reader will start.
        if task and self._delays and task.parent and (task.parent.step.kind != "fan" or task.parent.ended):
            for stage in (each for scope in task.ancestors() if scope.step.kind == "group" for each in scope.children):
                if stage.id in self._delays:
                    self._delays[stage.id].until = 0
                    heapq.heappush(self._rechecks, (0, stage.id))

    def release(self, now: float, capacity: Amounts) -> Iterator[Entry]:
        """The requests that from now on wait only for room."""
        while self._rechecks and self._rechecks[0][0] <= now:
            until, stage = heapq.heappop(self._rechecks)
            if stage in self._delays and self._delays[stage].until == until:
                self._recheck(stage, now, capacity)
        if not (self.holdings or self._promised or self._backlog):  # a delay must never idle the block
            for stage in list(self._delays):
                self._end_delay(stage)
        while self._backlog:
            promised = self._promised + len(self._backlog[0].request.engines)
            if self.max_engines and len(self.holdings) + promised > self.max_engines:
                return
            self._promised = promised
            yield self._backlog.pop(0)

    @property
    def next_recheck(self) -> float | None:
        return self._rechecks[0][0] if self._delays and self._rechecks else None

    def delayed_until(self, ticket: str) -> float | None:
        return self._delays[self._delayed[ticket]].until if ticket in self._delayed else None

    def _recheck(self, stage: str, now: float, capacity: Amounts) -> None:
        delay, node = self._delays[stage], self.node(stage)
        assert self.outlook and node
        if first := next(iter(delay.entries.values()), None):
            share = first.shape[0].share_of(capacity)
            delay.until = self.outlook.latest_start(node, now, waves=1 + share * (len(delay.entries) - 1))
        if first and delay.until > now + 1:
            heapq.heappush(self._rechecks, (delay.until, stage))
        else:
            self._end_delay(stage)

    def _end_delay(self, stage: str) -> None:
        for ticket, entry in self._delays.pop(stage).entries.items():
            del self._delayed[ticket]
            insort(self._backlog, entry, key=BY_RANK)
