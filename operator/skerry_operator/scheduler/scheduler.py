"""Decides which engines start, across all blocks. A request is granted whole or not at all."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable

from skerry_model import units
from skerry_model.engine import EngineConfig
from skerry_operator.scheduler.backfill import Backfill, Reservation
from skerry_operator.scheduler.breaker import Breaker
from skerry_operator.scheduler.machines import ANYWHERE, SHARED, SPACE, Amounts, Machine, covers
from skerry_operator.scheduler.occupancy import Occupancy
from skerry_operator.scheduler.placement import Search
from skerry_operator.scheduler.policy import Policy
from skerry_operator.scheduler.preemption import choose_victims
from skerry_operator.scheduler.queue import Lane, Queue
from skerry_operator.scheduler.requests import Allocation, Assignment, Client, Part, Request

_POLL = 1.0  # seconds between looks at what no event announces
_DEPTH = 16  # blocked lanes that one event looks past, and that may reserve. The rest wait for the next poll


class Scheduler:
    def __init__(
        self,
        machines: Iterable[Machine] = (),
        policy: Policy | None = None,
        *,
        clock: Callable[[], float] = time.time,
        alarm: Callable[[float, Callable[[], None]], object] | None = None,
        gauge: Callable[[], tuple[int, int]] | None = None,
    ) -> None:
        """`alarm` makes a call after so many seconds. `gauge` gives the buffer's bytes: in all, and free."""
        self.policy, self.clock, self._alarm, self._gauge = policy or Policy(), clock, alarm, gauge
        self.paused = False
        """Set while blocks are being recovered, since what their engines hold is not yet known."""
        self._watchers: dict[Client, None] = {}
        self.occupancy, self._queue, self._breaker = Occupancy(), Queue(), Breaker()
        self._backfill = Backfill(self.occupancy)
        self._quota = Machine(SHARED, Counter())
        self._notified: dict[Client, None] = {}
        self._preempting: dict[Request, tuple[Allocation, list[Allocation]]] = {}
        """For each request that has preempted: what is held for it, and the engines that are stopping."""
        self._dirty = False
        self._alarm_at, self._shrunk_at = math.inf, -math.inf
        self.update([self._quota, *machines])

    def update(self, changed: Iterable[Machine], gone: Iterable[str] = ()) -> None:
        """Takes in machines that are new or have changed, and those that have left. SHARED gives the quota."""
        for name in gone:
            self._set_machine(name, None)
            self._breaker.forget(name)
            self._shrunk_at = self.clock()
        for machine in changed:
            self._quota = machine if machine.name == SHARED else self._quota
            self._set_machine(machine.name, machine)
        self._refresh(deep=False)

    # Clients call these. Nothing is granted until `schedule`, so that requests made together compete by rank.

    def notify(self, client: Client) -> None:
        self._notified[client], self._dirty = None, True

    def watch(self, client: Client, moment: float) -> None:
        """Refreshes and notifies the client once, when machines next change or by that moment."""
        self._watchers[client] = None
        self._wake_at(moment)

    def submit(self, request: Request) -> None:
        self._queue.add(request)

    def withdraw(self, request: Request) -> None:
        if request in self._preempting:
            self.occupancy.remove(self._preempting.pop(request)[0])
        elif request in self._queue.lane_of:
            self._queue.remove(request)
        self._backfill.forget(request)

    def allocate(self, allocation: Allocation) -> None:
        self.occupancy.add(allocation)
        for machine in allocation.loads:
            self._breaker.placed(machine, allocation, self.clock())

    def release(self, allocation: Allocation, lost_on: str | None = None) -> None:
        if lost_on:
            self._breaker.lost(lost_on, self.clock())
        for machine in allocation.loads:
            self._breaker.ended(machine, allocation)
        self.occupancy.remove(allocation)

    def schedule(self, *, deep: bool = False) -> None:
        """Goes through the queue in order of rank, and grants what fits."""
        while self._dirty and not self.paused:
            self._dirty, now, lanes = False, self.clock(), self._queue.lanes
            self._update_queue(now)
            blocked: list[Lane] = []
            while len(blocked) < len(lanes):
                if len(blocked) == _DEPTH and self._alarm and not deep:
                    self._wake_at(now + _POLL)
                    break
                lane = lanes[len(blocked)]
                if (assignment := self._place(lane, blocked[:_DEPTH], now)) is not None:
                    self._grant(lane, assignment)
                elif not (lane.requests[0].client.realtime and self._preempt(lane, now)):
                    blocked.append(lane)
            if blocked:
                self._wake_at(min(self._breaker.avoided(now).values(), default=math.inf))
            if self._queue.wanting_space:
                self._wake_at(now + _POLL)

    def explain(self, request: Request) -> str:
        """Why a submitted request has not been granted."""
        if request in self._preempting:
            return "waiting for preempted batch engines to stop"
        if (lane := self._queue.lane_of.get(request)) is None or self.paused:
            return "waiting in the queue"
        search = Search(self.occupancy, lane.parts, self.occupancy.free, barred=self._barred(lane, self.clock()))
        if search.find() is not None:
            return "waiting in the queue: the free resources are reserved for earlier work"
        if lane.refuse_at is not None:
            return (
                f"waiting up to {units.format_seconds(self.policy.timeout)} for a node to come back: {search.explain()}"
            )
        return f"waiting for resources: {search.explain()}"

    def has_spare(self, idle: Iterable[tuple[EngineConfig, str]]) -> bool:
        """Whether these idle workers of pools, each on its machine, all fit in what is free, and in the quota."""
        occupancy, wanted = self.occupancy, defaultdict[str, Amounts](Counter)
        for engine, machine in idle:
            need = self.policy.idle_need(engine)
            wanted[machine] += need
            wanted[SHARED] += Counter({name: need[name] for name in occupancy.capacity(SHARED)})
        return all(name in occupancy.machines and covers(occupancy.free(name), wanted[name]) for name in wanted)

    def _set_machine(self, name: str, machine: Machine | None) -> None:
        if self.occupancy.set_machine(name, machine):
            self._queue.unchecked = dict.fromkeys(self._queue.lanes)

    def _update_queue(self, now: float) -> None:
        for request, (_, stopping) in list(self._preempting.items()):
            if all(each.released for each in stopping):
                self.withdraw(request)
                self.submit(request)
        notified, self._notified = self._notified, {}
        for client in notified:
            client.submit_ready()
        if self._queue.wanting_space and self._gauge:
            (total, free), quota = self._gauge(), self._quota
            capacity, written = Counter({**quota.capacity, SPACE: total}), Counter({SPACE: total - free})
            self._set_machine(SHARED, Machine(SHARED, capacity, quota.foreign + written))
        unchecked, self._queue.unchecked = self._queue.unchecked, {}
        for lane in unchecked:
            self._check(lane, now)

    def _check(self, lane: Lane, now: float) -> None:
        """Refuses what can never fit. If a machine has lately left, it or another is awaited for a while."""
        totals = ((name, sum(part.total[name] for part in lane.shape)) for name in self.occupancy.capacity(SHARED))
        shared = (Part(limited, tied_to=SHARED),) if (limited := tuple(each for each in totals if each[1])) else ()
        lane.placed, fault = self.policy.judge(self.occupancy, lane.shape, shared)
        lane.parts = (lane.shape if lane.placed else ()) + shared
        if fault is None:
            lane.refuse_at = None
            return
        lane.refuse_at = lane.refuse_at or (self._shrunk_at + self.policy.timeout if lane.placed else now)
        if lane.refuse_at > now:
            self._wake_at(lane.refuse_at)
            return
        for request in list(lane.requests):
            self.withdraw(request)
            self.notify(request.client)
            request.client.refused(request.ticket, fault)

    def _place(self, lane: Lane, blocked: list[Lane], now: float) -> Assignment | None:
        """Where the lane's first request can start now. The blocked lanes reserve only once one could pass them."""
        request, occupancy = lane.requests[0], self.occupancy
        search = Search(occupancy, lane.parts, occupancy.free, barred=self._barred(lane, now), shuns=request.shuns)
        if search.find() is None:
            return None
        ahead: list[Reservation] = []
        for each in blocked:
            ahead.append(self._backfill.reserve(each.requests[0], each.parts, ahead, self._barred(each, now), now))
        search.reserved = self._backfill.combined(each for each in ahead if not each.lends_to(request, now))
        search.prefers = request.client.preferred(request.ticket) if lane.placed else ()
        found = search.find(pack=request.is_gang and len(self._queue.lane_of) > 1)
        if found is None and not search.reserved:  # a preference must never keep it from starting
            search.prefers = ()
            return search.find()
        if found is None and any(each.blocker for each in ahead):  # one that runs over makes time for a loan
            self._wake_at(now + _POLL)
        return found

    def _barred(self, lane: Lane, now: float) -> Collection[str]:
        """The machines that keep losing attempts, unless it cannot do without them."""
        avoided = self._breaker.avoided(now)
        search = Search(self.occupancy, lane.parts, self.occupancy.attainable, barred=avoided)
        return avoided if avoided and search.find() is not None else ()

    def _grant(self, lane: Lane, assignment: Assignment) -> None:
        self.withdraw(request := lane.requests[0])
        if not lane.placed:
            assignment = [[part.tied_to or ANYWHERE] * part.count for part in lane.shape]
        request.client.granted(request.ticket, assignment[: len(lane.shape)])

    def _preempt(self, lane: Lane, now: float) -> bool:
        """Tells batch engines to stop, and holds their resources for the request until they have."""
        if self.policy.kueue or not (found := choose_victims(self.occupancy, lane.parts, self._barred(lane, now))):
            return False
        request, (loads, victims) = lane.requests[0], found
        for victim in victims:
            victim.preempted = True
            victim.client.preempted(victim.engine, request.block)
        if not (stopping := [each for name in loads for each in self.occupancy.batch[name] if each.preempted]):
            return False
        self.withdraw(request)
        self.occupancy.add(held := Allocation(request.client, "", loads, now, request.runtime))
        self._preempting[request] = held, stopping
        return True

    def _wake_at(self, moment: float) -> None:
        if self._alarm and moment < self._alarm_at:
            self._alarm_at = moment
            self._alarm(max(0, moment - self.clock()), lambda: self._wake(moment))

    def _wake(self, moment: float) -> None:
        if moment == self._alarm_at:  # otherwise an earlier alarm has replaced it
            self._alarm_at = math.inf
            self._queue.unchecked |= {lane: None for lane in self._queue.lanes if lane.refuse_at}
            self._refresh(deep=True)

    def _refresh(self, *, deep: bool) -> None:
        watchers, self._watchers, self._dirty = self._watchers, {}, True
        for client in watchers:
            client.refresh()
            self.notify(client)
        self.schedule(deep=deep)
