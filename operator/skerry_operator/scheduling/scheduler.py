"""Decides which engines start, across all blocks. A request is granted whole or not at all."""

import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from skerry_engines.kinds import member_count
from skerry_model.engine import EngineConfig
from skerry_operator.core import effects
from skerry_operator.core.observations import Admitted, Observation, Refused
from skerry_operator.scheduling.machines import Amounts, Machine, describe

CLUSTER_MILLICPUS = 100
"""What a pod asks for if its stage states no `cpu`."""


@dataclass(eq=False)
class Tenant:
    """One block's part in scheduling."""

    observe: Callable[[Observation], None]
    priority: int = 0
    max_engines: int | None = None
    waiting: dict[str, effects.Request] = field(default_factory=dict)
    order: list[tuple[float, int, effects.Request]] = field(default_factory=list)
    holdings: dict[str, list[tuple[str, Amounts]]] = field(default_factory=dict)

    def first(self) -> effects.Request | None:
        while self.order and self.waiting.get(self.order[0][2].ticket) is not self.order[0][2]:
            heapq.heappop(self.order)
        return self.order[0][2] if self.order else None

    def has_place_for(self, request: effects.Request) -> bool:
        return self.max_engines is None or len(self.holdings) + len(request.engines) <= self.max_engines


class Scheduler:
    def __init__(self, machines: Iterable[Machine] = (), *, laptop: bool = False) -> None:
        self.machines = {machine.name: machine for machine in machines}
        self.paused = False
        """Set while blocks are being recovered, since the room that their engines hold is not yet known."""
        self._laptop = laptop
        self._used: defaultdict[str, Amounts] = defaultdict(Counter)
        self._queued: dict[Tenant, None] = {}
        self._arrivals = itertools.count()

    def set_machines(self, machines: Iterable[Machine]) -> None:
        self.machines = {machine.name: machine for machine in machines}
        self.schedule()

    def take(self, tenant: Tenant, effect: effects.Admission) -> None:
        match effect:
            case effects.Request():
                if fault := self._never(tenant, effect):
                    tenant.observe(Refused(effect.ticket, fault))
                    return
                tenant.waiting[effect.ticket] = effect
                heapq.heappush(tenant.order, (effect.since, next(self._arrivals), effect))
                self._queued[tenant] = None
            case effects.Withdraw():
                tenant.waiting.pop(effect.ticket, None)
            case effects.Occupy():
                need = self._needs([effect.engine])[0]
                self._hold(tenant, effect.engine.instance, [(machine, need) for machine in effect.machines])
            case effects.Vacate():
                for machine, need in tenant.holdings.pop(effect.node, ()):
                    self._used[machine] -= need

    def leave(self, tenant: Tenant) -> None:
        self._queued.pop(tenant, None)
        for name in list(tenant.holdings):
            self.take(tenant, effects.Vacate(name))
        self.schedule()

    def schedule(self) -> None:
        """Grants requests by priority and then age. None passes one that waits for room, so a gang cannot starve."""
        while not self.paused and (head := self._head()):
            tenant, request = head
            placed = self._place(request, self._free())
            if isinstance(placed, str):
                return
            del tenant.waiting[request.ticket]
            for name, pods in placed.items():
                self._hold(tenant, name, pods)
            tenant.observe(Admitted(request.ticket, {name: [m for m, _ in pods] for name, pods in placed.items()}))

    def explain(self, tenant: Tenant, ticket: str) -> str:
        request = tenant.waiting.get(ticket)
        if request and not tenant.has_place_for(request):
            return f"waits its turn, since the block's maxParallel is {tenant.max_engines}"
        lack = self._place(request, self._free()) if request else None
        return f"waits for room: {lack}" if isinstance(lack, str) else "waits its turn behind earlier work"

    def _head(self) -> tuple[Tenant, effects.Request] | None:
        heads = []
        for tenant in list(self._queued):
            if (request := tenant.first()) is None:
                del self._queued[tenant]
            elif tenant.has_place_for(request):
                heads.append((tenant, request))
        return min(heads, key=lambda head: (-head[0].priority, head[1].since), default=None)

    def _hold(self, tenant: Tenant, name: str, pods: list[tuple[str, Amounts]]) -> None:
        tenant.holdings[name] = pods
        for machine, need in pods:
            self._used[machine] += need

    def _free(self) -> dict[str, Amounts]:
        ready = (machine for machine in self.machines.values() if machine.ready)
        return {each.name: each.capacity - each.foreign - self._used[each.name] for each in ready}

    def _never(self, tenant: Tenant, request: effects.Request) -> str | None:
        if tenant.max_engines and len(request.engines) > tenant.max_engines:
            return f"{len(request.engines)} engines joined by queues must run at once; raise the block's maxParallel"
        lack = self._place(request, {name: machine.capacity.copy() for name, machine in self.machines.items()})
        remedy = "ask for less, or give --cpus" if self._laptop else "ask for less, or add nodes"
        return f"it can never fit: {lack}; {remedy}" if isinstance(lack, str) else None

    def _needs(self, engines: list[EngineConfig]) -> list[Amounts]:
        """What each pod of each engine needs."""
        unstated = CLUSTER_MILLICPUS
        if self._laptop:  # a core for each process, but never so many that the request could not fit
            spare = sum(machine.capacity["cpu"] for machine in self.machines.values())
            spare -= sum(engine.demand.millicpus * member_count(engine) for engine in engines)
            unstated = max(0, min(1000, spare // sum(map(member_count, engines))))
        needs = []
        for demand in (engine.demand for engine in engines):
            need = Counter(cpu=demand.millicpus or unstated, memory=demand.memory)
            needs.append(need if self._laptop else need + Counter(pods=1) + Counter(demand.extended))
        return needs

    def _place(self, request: effects.Request, free: dict[str, Amounts]) -> dict[str, list[tuple[str, Amounts]]] | str:
        """A machine for each pod, or what is lacking. An engine's pods are spread, and the largest go first."""
        engines = list(request.engines.values())
        placed: dict[str, list[tuple[str, Amounts]]] = {name: [] for name in request.engines}
        for engine, need in sorted(zip(engines, self._needs(engines), strict=True), key=lambda pair: -pair[1]["cpu"]):
            suitable = [name for name in free if self._laptop or self.machines[name].suits(engine.pod)]
            if not suitable:
                return "no node is ready that matches its nodeSelector and tolerations"
            own = Counter[str]()
            for _ in range(member_count(engine)):
                fitting = [name for name in suitable if need <= free[name]]
                if not fitting:
                    return _shortfall(need, [free[name] for name in suitable], sum(map(len, placed.values())))
                best = min(fitting, key=lambda name: (name in request.shuns, own[name], -free[name]["cpu"]))
                free[best] -= need
                own[best] += 1
                placed[engine.instance].append((best, need))
        return placed


def _shortfall(need: Amounts, free: list[Amounts], placed: int) -> str:
    nearest = min(free, key=lambda room: sum(short / need[name] for name, short in (need - room).items()))
    lacks = " and ".join(
        f"{describe(name, need[name])}, of which {describe(name, short)} is lacking"
        for name, short in (need - nearest).items()
    )
    return f"{f'beside {placed} that start with it, one more' if placed else 'it'} needs {lacks}"
