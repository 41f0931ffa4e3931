"""Decides which engines start, across all blocks. A request is granted whole or not at all."""

import itertools
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable

from skerry_model import units
from skerry_model.engine import EngineConfig
from skerry_operator.controller.scheduling.account import Account
from skerry_operator.core import effects
from skerry_operator.core.observations import Admitted, Preempted, Refused
from skerry_operator.scheduler.backfill import Backfill
from skerry_operator.scheduler.breaker import Breaker
from skerry_operator.scheduler.fleet import Fleet
from skerry_operator.scheduler.machines import ANYWHERE, SHARED, SPACE, Loads, Machine
from skerry_operator.scheduler.needs import shared_part
from skerry_operator.scheduler.occupancy import Holding, Occupancy
from skerry_operator.scheduler.policy import Policy
from skerry_operator.scheduler.preemption import choose_victims
from skerry_operator.scheduler.ranking import Ranking
from skerry_operator.scheduler.search import Assignment, Shortage, loads_of
from skerry_operator.scheduler.waiting import Entry, Lane, Line

_POLL = 1.0  # seconds
_DEPTH = 16  # behind so many lanes that do not fit, the rest are looked at only once in _POLL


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
        self.policy = policy or Policy()
        self.paused = False
        """Set while blocks are being recovered, since the room that their engines hold is not yet known."""
        self._clock, self._alarm, self._gauge = clock, alarm, gauge
        self._fleet, self._line, self._breaker = Fleet(), Line(), Breaker()
        self.occupancy = Occupancy(self._fleet)
        self._backfill, self._ranking = Backfill(self._fleet, self.occupancy), Ranking(self._line)
        self._quota = Machine(SHARED, Counter())
        self._touched: dict[Account, None] = {}
        """Those that may have requests to add to the line."""
        self._delaying: dict[Account, None] = {}
        self._binding: dict[Account, None] = {}
        """Those with requests that are bound to a machine by a ReadWriteOnce claim."""
        self._stand_ins: dict[Entry, tuple[Account, list[Holding]]] = {}
        """For each request that has preempted: who holds its room meanwhile, and the engines that have yet to go."""
        self._arrivals = itertools.count()
        self._stale = False
        self._alarm_at, self._shrunk_at = math.inf, -math.inf
        self.update([self._quota, *machines])

    def update(self, changed: Iterable[Machine], gone: Iterable[str] = ()) -> None:
        """Takes in machines that are new or have changed, and those that have left. SHARED gives the quota."""
        for name in gone:
            self._fleet.remove(name)
            self._breaker.forget(name)
            self._shrunk_at = self._clock()
            self._line.unreviewed = dict.fromkeys(self._line.lanes)
        for machine in changed:
            self._quota = machine if machine.name == SHARED else self._quota
            self._set(machine)
        for account in self._binding:
            for entry in account.attachments.stranded(self._fleet):
                self._line.remove(entry)
                account.take_back(entry)
                self._touched[account] = None
        self._stale = True
        self.schedule()

    def take(self, account: Account, effect: effects.Admission) -> None:
        """`schedule` must follow."""
        self._touched[account], self._stale = None, True
        self._ranking.note(account)
        match effect:
            case effects.Request():
                self._ask(account, effect)
            case effects.Withdraw() if effect.ticket in account.waiting:
                self._drop(account.waiting[effect.ticket])
            case effects.Occupy():
                name, [part] = effect.engine.instance, self.policy.parts(self._fleet, [effect.engine], account.realtime)
                self._hold(account, name, part.loads_on(effect.machines), name)
            case effects.Vacate() if holding := account.holdings.pop(effect.instance, None):
                if effect.lost_on:
                    self._breaker.lost(effect.lost_on, self._clock())
                for machine, _ in holding.loads:
                    self._breaker.ended(machine, holding)
                self.occupancy.remove(holding)
                account.ended(holding, lost=bool(effect.lost_on))

    def leave(self, account: Account) -> None:
        self._clear(account)
        self.schedule()

    def schedule(self, *, deep: bool = False) -> None:
        """Goes through what waits in the order of rank, and grants what fits."""
        while self._stale and not self.paused:
            self._stale, now = False, self._clock()
            self._update_line(now)
            blocked: list[Lane] = []
            while len(blocked) < len(self._line.lanes):
                if len(blocked) == _DEPTH and self._alarm and not deep:
                    self._wake_at(now + _POLL)
                    break
                lane = self._line.lanes[len(blocked)]
                if (assignment := self._backfill.find_now(lane, blocked, now, crowded=self._line.crowded)) is not None:
                    self._grant(lane, assignment, now)
                elif not (lane.realtime and self._preempt(lane)):
                    blocked.append(lane)
            if blocked:
                self._wake_at(min(self._breaker.avoided(now).values(), default=math.inf))
            if not all(lane.short for lane in blocked):
                self._wake_at(self._backfill.look_again_at(blocked, now))
            if self._line.wanting_space:  # nothing announces that the buffer has emptied
                self._wake_at(now + _POLL)

    def explain(self, account: Account, ticket: str) -> str:
        entry = account.waiting.get(ticket)
        if entry is None or self.paused:
            return "waits its turn"
        if ticket in account.delays:
            return "starts later, since its output would only lie in the buffer until its reader can start"
        if ticket in account.shut_out:
            return "waits for stages on another node to finish reading its input, whose claim is ReadWriteOnce"
        if entry in self._stand_ins:
            return "waits for batch engines to stop and give it their room"
        if entry.lane is None:
            return f"waits its turn, since the block's maxParallel is {account.max_engines}"
        if not isinstance(lack := self._backfill.find_free(entry.lane), Shortage):
            return "waits its turn, since the room that is free is kept for earlier work"
        if entry.lane.refused_at is not None:
            return f"waits up to {units.format_seconds(self.policy.timeout)} for a node to come back: {lack}"
        return f"waits for room: {lack}"

    def has_spare(self, idle: Iterable[tuple[EngineConfig, str]]) -> bool:
        """Whether these idle workers of pools, each on its machine, all fit in room that nothing holds."""
        return self.occupancy.has_spare([(machine, self.policy.idle_need(engine)) for engine, machine in idle])

    # Machines, and the room that is held on them

    def _set(self, machine: Machine) -> None:
        before = self._fleet.machines.get(machine.name)
        if before is None or not machine.offers_the_same(before):
            self._line.unreviewed = dict.fromkeys(self._line.lanes)
        self._fleet.add(machine)
        self.occupancy.refresh(machine.name)

    def _hold(self, account: Account, name: str, loads: Loads, ticket: str) -> Holding:
        holding = account.hold(name, loads, ticket, self._clock())
        self.occupancy.add(holding)
        return holding

    def _clear(self, account: Account) -> None:
        for ticket in list(account.waiting):
            self.take(account, effects.Withdraw(ticket))
        for name in list(account.holdings):
            self.take(account, effects.Vacate(name))

    # From a request to its grant

    def _ask(self, account: Account, request: effects.Request) -> None:
        parts = self.policy.parts(self._fleet, list(request.engines.values()), account.realtime)
        if isinstance(shape := account.shape_of(request, parts), str):
            account.observe(Refused(request.ticket, shape))
        else:
            account.ask(request, shape, next(self._arrivals), self._fleet.total, self._ranking.horizon)

    def _update_line(self, now: float) -> None:
        self._ranking.revise(now, in_use=self.occupancy.used[SHARED]["cpu"], capacity=self._fleet.total["cpu"])
        for entry, (stand_in, leaving) in list(self._stand_ins.items()):
            if not any(holding.is_live for holding in leaving):
                del self._stand_ins[entry]
                self._clear(stand_in)
                self._line.add(entry)
        touched, self._touched = self._touched, {}
        for account in touched:
            for entry in account.release(now, self._fleet):
                self._line.add(entry)
            self._binding.pop(account, None)
            if account.attachments.has_bound:
                self._binding[account] = None
            self._delaying.pop(account, None)
            if (moment := account.delays.next_recheck) is not None:
                self._delaying[account] = None
                self._wake_at(moment)
        if self._line.wanting_space and self._gauge:
            (total, free), quota = self._gauge(), self._quota
            capacity, written = Counter({**quota.capacity, SPACE: total}), Counter({SPACE: total - free})
            self._set(Machine(SHARED, capacity, quota.foreign + written))
        self._backfill.avoided = frozenset(self._breaker.avoided(now))
        for lane in list(self._line.unreviewed):
            self._review(lane, now)
        self._line.unreviewed.clear()

    def _review(self, lane: Lane, now: float) -> None:
        """Refuses what can never fit. If a machine has lately left, it or another is awaited for a while."""
        shared = shared_part(lane.shape, self._fleet.capacity(SHARED))
        lane.placed, fault = self.policy.judge(self._fleet, lane.shape, shared)
        lane.parts, lane.avoidable, lane.openings = (lane.shape if lane.placed else ()) + shared, (None, None), {}
        if fault is None:
            lane.refused_at = None
            return
        lane.refused_at = lane.refused_at or (self._shrunk_at + self.policy.timeout if lane.placed else now)
        if lane.refused_at > now:
            self._wake_at(lane.refused_at)
            return
        for entry in list(lane.entries):
            self._drop(entry)
            self._touched[entry.account], self._stale = None, True
            entry.account.observe(Refused(entry.request.ticket, fault))

    def _drop(self, entry: Entry) -> None:
        entry.account.drop(entry.request.ticket)
        if entry.lane:
            self._line.remove(entry)
        elif entry in self._stand_ins:
            self._clear(self._stand_ins.pop(entry)[0])

    def _grant(self, lane: Lane, assignment: Assignment, now: float) -> None:
        entry = lane.entries[0]
        account, request = entry.account, entry.request
        self._drop(entry)
        if lane.is_gang:
            self._backfill.overtaken(entry, assignment, self._line.lanes)
        if not lane.placed:
            assignment = [[part.tied_to or ANYWHERE] * part.count for part in lane.shape]
        machines = {}
        for name, part, names in zip(request.engines, lane.shape, assignment, strict=False):  # SHARED comes last
            machines[name] = names * part.bundle
            holding = self._hold(account, name, part.loads_on(names), request.ticket)
            for machine in dict.fromkeys(names) if lane.placed else ():
                self._breaker.placed(machine, holding, now)
            account.placed(name, names[0])
        self._backfill.avoided = frozenset(self._breaker.avoided(now))
        account.observe(Admitted(request.ticket, machines))

    def _preempt(self, lane: Lane) -> bool:
        """Tells batch engines to stop, and holds their room until they have."""
        if self.policy.kueue or (found := self._backfill.find_eventually(lane)) is None:
            return False
        entry, residents = lane.entries[0], self.occupancy.residents
        assignment, victims = choose_victims(lane.parts, found[0], self._fleet, residents, found[1])
        block = next(iter(entry.request.engines.values())).block
        for victim in victims:
            victim.preempted = True
            victim.account.observe(Preempted(victim.name, f"the real-time block {block} needed its room"))
        loads = loads_of(lane.parts, assignment)
        if not (leaving := [each for machine in dict(loads) for each in residents[machine] if each.preempted]):
            return False
        stand_in = Account(lambda _: None, realtime=True)
        self._line.remove(entry)
        self._hold(stand_in, "", loads, "")
        self._stand_ins[entry] = stand_in, leaving
        return True

    # Alarms

    def _wake_at(self, moment: float) -> None:
        if self._alarm and moment < self._alarm_at:
            self._alarm_at = moment
            self._alarm(max(0, moment - self._clock()), lambda: self._wake(moment))

    def _wake(self, moment: float) -> None:
        if moment == self._alarm_at:  # otherwise an earlier alarm has replaced it
            self._alarm_at, self._stale = math.inf, True
            self._touched |= self._delaying
            self._line.unreviewed |= {lane: None for lane in self._line.lanes if lane.refused_at}
            self.schedule(deep=True)
