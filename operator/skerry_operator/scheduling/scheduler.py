"""Decides which engines start, across all blocks. A request is granted whole or not at all."""

import itertools
import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from skerry_model import units
from skerry_model.engine import EngineConfig
from skerry_operator.core import effects
from skerry_operator.core.observations import Admitted, Preempted, Refused
from skerry_operator.scheduling.breaker import Breaker
from skerry_operator.scheduling.fleet import Fleet
from skerry_operator.scheduling.machines import ANYWHERE, POOL, SPACE, Amounts, Machine, covers
from skerry_operator.scheduling.needs import Part, part_of, pool_part
from skerry_operator.scheduling.policy import CLUSTER_MILLICPUS, Policy
from skerry_operator.scheduling.preemption import choose_victims
from skerry_operator.scheduling.ranking import Ranking
from skerry_operator.scheduling.seating import Seats, Shortage, claims_of
from skerry_operator.scheduling.tenant import Holding, Tenant
from skerry_operator.scheduling.usher import Usher
from skerry_operator.scheduling.waiting import Entry, Lane, Line

__all__ = ["CLUSTER_MILLICPUS", "Scheduler", "Tenant"]

_DEPTH = 16  # lanes that do not fit, past which only a look every _POLL seconds goes
_POLL = 1.0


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
        self._usher, self._ranking = Usher(self._fleet), Ranking(self._line)
        self._used: defaultdict[str, Amounts] = defaultdict(Counter)
        self._quota = Machine(POOL, Counter())
        self._touched: dict[Tenant, None] = {}
        self._delaying: dict[Tenant, None] = {}
        self._stand_ins: dict[Entry, tuple[Tenant, list[Holding]]] = {}
        """For each request that has preempted: who holds its room meanwhile, and the engines that have yet to go."""
        self._arrivals = itertools.count()
        self._stale = False
        self._alarm_at, self._shrunk_at = math.inf, -math.inf
        self.update([self._quota, *machines])

    def update(self, changed: Iterable[Machine], gone: Iterable[str] = ()) -> None:
        """Takes in machines that are new or have changed, and those that have left. The one named POOL is the quota."""
        for name in gone:
            self._fleet.remove(name)
            self._breaker.forget(name)
            self._shrunk_at = self._clock()
            self._line.unreviewed = dict.fromkeys(self._line.lanes)
        for machine in changed:
            self._quota = machine if machine.name == POOL else self._quota
            self._set(machine)
        self._stale = True
        self.schedule()

    def take(self, tenant: Tenant, effect: effects.Admission) -> None:
        """`schedule` must follow."""
        self._touched[tenant], self._stale = None, True
        self._ranking.note(tenant)
        match effect:
            case effects.Request():
                self._ask(tenant, effect)
            case effects.Withdraw() if effect.ticket in tenant.waiting:
                self._drop(tenant.waiting[effect.ticket])
            case effects.Occupy():
                name, [part] = effect.engine.instance, self.policy.parts(self._fleet, [effect.engine], tenant.realtime)
                self._hold(tenant, name, _seats(part, effect.machines), name)
            case effects.Vacate() if holding := tenant.holdings.pop(effect.node, None):
                if effect.lost_on:
                    self._breaker.lost(effect.lost_on, self._clock())
                for machine, need in holding.seats:
                    self._used[machine] -= need
                    self._breaker.ended(machine, holding)
                    self._refresh(machine)
                self._usher.move_out(holding)
                tenant.ended(holding, lost=bool(effect.lost_on))

    def leave(self, tenant: Tenant) -> None:
        self._clear(tenant)
        self.schedule()

    def schedule(self, *, deep: bool = False) -> None:
        """Goes through what waits in the order of rank, and grants what fits."""
        while self._stale and not self.paused:
            self._stale, now = False, self._clock()
            self._call_up(now)
            blocked: list[Lane] = []
            while len(blocked) < len(self._line.lanes):
                if len(blocked) == _DEPTH and self._alarm and not deep:
                    self._wake_at(now + _POLL)
                    break
                lane = self._line.lanes[len(blocked)]
                if (seats := self._usher.seat(lane, blocked, now, crowded=self._line.crowded)) is not None:
                    self._grant(lane, seats, now)
                elif not (lane.realtime and self._preempt(lane)):
                    blocked.append(lane)
            if blocked:
                self._wake_at(min(self._breaker.avoided(now).values(), default=math.inf))
            if not all(lane.short for lane in blocked):
                self._wake_at(self._usher.look_again_at(blocked, now))
            if self._line.wanting_space:  # nothing announces that the buffer has emptied
                self._wake_at(now + _POLL)

    def explain(self, tenant: Tenant, ticket: str) -> str:
        entry = tenant.waiting.get(ticket)
        if entry is None or self.paused:
            return "waits its turn"
        if tenant.delayed_until(ticket) is not None:
            return "starts later, since its output would only lie in the buffer until its reader can start"
        if entry in self._stand_ins:
            return "waits for batch engines to stop and give it their room"
        if entry.lane is None:
            return f"waits its turn, since the block's maxParallel is {tenant.max_engines}"
        if not isinstance(lack := self._usher.look(entry.lane), Shortage):
            return "waits its turn, since the room that is free is kept for earlier work"
        if entry.lane.refused_at is not None:
            return f"waits up to {units.format_seconds(self.policy.patience)} for a node to come back: {lack}"
        return f"waits for room: {lack}"

    def has_spare(self, idle: Iterable[tuple[EngineConfig, str]]) -> bool:
        """Whether these idle workers of pools, each on its machine, all fit in room that nothing holds."""
        wanted: defaultdict[str, Amounts] = defaultdict(Counter)
        for engine, machine in idle:
            need = part_of(engine, unstated=CLUSTER_MILLICPUS, laptop=self.policy.laptop).need
            if self.policy.laptop:  # a process that waits uses no CPU
                need = Counter(memory=need["memory"])
            wanted[machine] += need
            wanted[POOL] += Counter({name: need[name] for name in self._fleet.capacity(POOL)})
        return all(name in self._fleet.machines and covers(self._fleet.free(name), wanted[name]) for name in wanted)

    # The books

    def _set(self, machine: Machine) -> None:
        before = self._fleet.machines.get(machine.name)
        if before is None or _lasting(before) != _lasting(machine):
            self._line.unreviewed = dict.fromkeys(self._line.lanes)
        self._fleet.add(machine)
        self._refresh(machine.name)

    def _free(self, each: Machine) -> Amounts:
        return each.capacity - each.foreign - self._used[each.name] if each.ready else Counter()

    def _refresh(self, name: str) -> None:
        if machine := self._fleet.machines.get(name):
            self._fleet.set_free(name, self._free(machine))

    def _hold(self, tenant: Tenant, name: str, seats: list[tuple[str, Amounts]], ticket: str) -> Holding:
        holding = tenant.hold(name, seats, ticket, self._clock())
        self._usher.move_in(holding)
        for machine, need in seats:
            self._used[machine] += need
        for machine in dict(seats):
            self._refresh(machine)
        return holding

    def _clear(self, tenant: Tenant) -> None:
        for ticket in list(tenant.waiting):
            self.take(tenant, effects.Withdraw(ticket))
        for name in list(tenant.holdings):
            self.take(tenant, effects.Vacate(name))

    # A request's way

    def _ask(self, tenant: Tenant, request: effects.Request) -> None:
        parts = self.policy.parts(self._fleet, list(request.engines.values()), tenant.realtime)
        if isinstance(shape := tenant.shape_of(request, parts), str):
            tenant.observe(Refused(request.ticket, shape))
        else:
            tenant.ask(request, shape, next(self._arrivals), self._fleet.total, self._ranking.horizon)

    def _call_up(self, now: float) -> None:
        """Brings the line up to date."""
        self._ranking.revise(now, in_use=self._used[POOL]["cpu"], capacity=self._fleet.total["cpu"])
        for entry, (stand_in, leaving) in list(self._stand_ins.items()):
            if not any(holding.is_live for holding in leaving):
                del self._stand_ins[entry]
                self._clear(stand_in)
                self._line.add(entry)
        touched, self._touched = self._touched, {}
        for tenant in touched:
            for entry in tenant.release(now, self._fleet.total):
                self._line.add(entry)
            self._delaying.pop(tenant, None)
            if (moment := tenant.next_recheck) is not None:
                self._delaying[tenant] = None
                self._wake_at(moment)
        if self._line.wanting_space and self._gauge:
            (total, free), quota = self._gauge(), self._quota
            capacity, written = Counter({**quota.capacity, SPACE: total}), Counter({SPACE: total - free})
            self._set(Machine(POOL, capacity, quota.foreign + written))
        self._usher.avoided = frozenset(self._breaker.avoided(now))
        for lane in list(self._line.unreviewed):
            self._review(lane, now)
        self._line.unreviewed.clear()

    def _review(self, lane: Lane, now: float) -> None:
        """Refuses what can never fit. If a machine has lately left, it or another is awaited for a while."""
        pool = pool_part(lane.shape, self._fleet.capacity(POOL))
        lane.placed, fault = self.policy.judge(self._fleet, lane.shape, pool)
        lane.parts, lane.prospect, lane.openings = (lane.shape if lane.placed else ()) + pool, (None, None), {}
        if fault is None:
            lane.refused_at = None
            return
        lane.refused_at = lane.refused_at or (self._shrunk_at + self.policy.patience if lane.placed else now)
        if lane.refused_at > now:
            self._wake_at(lane.refused_at)
            return
        for entry in list(lane.entries):
            self._drop(entry)
            self._touched[entry.tenant], self._stale = None, True
            entry.tenant.observe(Refused(entry.request.ticket, fault))

    def _drop(self, entry: Entry) -> None:
        entry.tenant.drop(entry.request.ticket)
        if entry.lane:
            self._line.remove(entry)
        elif entry in self._stand_ins:
            self._clear(self._stand_ins.pop(entry)[0])

    def _grant(self, lane: Lane, seats: Seats, now: float) -> None:
        entry = lane.entries[0]
        tenant, request = entry.tenant, entry.request
        self._drop(entry)
        if lane.is_gang:
            self._usher.overtaken(entry, seats, self._line.lanes)
        if not lane.placed:
            seats = [[part.tied_to or ANYWHERE] * part.count for part in lane.shape]
        machines = {}
        for name, part, names in zip(request.engines, lane.shape, seats, strict=False):  # the pool's seat comes last
            machines[name] = names * part.bundle
            holding = self._hold(tenant, name, _seats(part, names), request.ticket)
            for machine in dict.fromkeys(names) if lane.placed else ():
                self._breaker.placed(machine, holding, now)
            if tenant.placement and (task := tenant.node(name)):
                tenant.placement.placed(task, names[0])
        self._usher.avoided = frozenset(self._breaker.avoided(now))
        tenant.observe(Admitted(request.ticket, machines))

    def _preempt(self, lane: Lane) -> bool:
        """Tells batch engines to stop, and holds their room until they have."""
        if self.policy.kueue or (found := self._usher.in_the_end(lane)) is None:
            return False
        entry, residents = lane.entries[0], self._usher.residents
        seats, victims = choose_victims(lane.parts, found[0], self._fleet, residents, found[1])
        block = next(iter(entry.request.engines.values())).block
        for victim in victims:
            victim.preempted = True
            victim.tenant.observe(Preempted(victim.name, f"the real-time block {block} needed its room"))
        claims = claims_of(lane.parts, seats)
        if not (leaving := [each for machine in dict(claims) for each in residents[machine] if each.preempted]):
            return False
        stand_in = Tenant(lambda _: None, realtime=True)
        self._line.remove(entry)
        self._hold(stand_in, "", claims, "")
        self._stand_ins[entry] = stand_in, leaving
        return True

    # Time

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


def _seats(part: Part, machines: list[str]) -> list[tuple[str, Amounts]]:
    return [(POOL, part.total), *((machine, part.need) for machine in machines if machine != ANYWHERE)]


def _lasting(machine: Machine) -> tuple[object, ...]:
    return dict(machine.capacity), machine.labels, machine.taints
