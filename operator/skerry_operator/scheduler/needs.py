"""What a request needs, in a form that is equal for all requests that need the same."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from skerry_engines.kinds import member_count
from skerry_model.engine import EngineConfig
from skerry_operator.scheduler.machines import ANYWHERE, SHARED, SPACE, Amounts, Loads


@dataclass(frozen=True)
class Part:
    """One engine's pods, which are all alike."""

    amounts: tuple[tuple[str, int], ...]
    count: int = 1
    rules: str = "{}"
    """Its nodeSelector and tolerations, as JSON."""
    tied_to: str | None = None
    """The only machine that will do."""
    space: int = 0
    bundle: int = 1
    """How many pods each of these stands for, where they must share a machine."""

    def bundled(self) -> "Part":
        amounts = tuple((resource, amount * self.count) for resource, amount in self.amounts)
        return replace(self, amounts=amounts, count=1, bundle=self.count)

    @cached_property
    def need(self) -> Amounts:
        """Of each pod."""
        return Counter(dict(self.amounts))

    @cached_property
    def total(self) -> Amounts:
        """Of all its pods, with its buffer space."""
        return +Counter({resource: amount * self.count for resource, amount in self.amounts} | {SPACE: self.space})

    def loads_on(self, machines: list[str]) -> Loads:
        """Its total on SHARED, and then each pod's need on its machine."""
        return [(SHARED, self.total), *((machine, self.need) for machine in machines if machine != ANYWHERE)]

    def share_of(self, capacity: Amounts) -> float:
        """How much the engine takes of the resource of which it takes most."""
        return max((amount / capacity[name] for name, amount in self.total.items() if capacity[name]), default=0)


Shape = tuple[Part, ...]
"""A request's engines. There are several only where queues join them."""
_part = lru_cache(1024)(Part)  # so that the instances of a stage share its sums


def is_gang(shape: Shape) -> bool:
    """Whether it needs room for several pods at once."""
    return len(shape) > 1 or shape[0].count > 1


def part_of(engine: EngineConfig, *, unstated: int, laptop: bool) -> Part:
    """`unstated` is the CPU that it holds if it asks for none."""
    demand = engine.demand
    need = {"cpu": demand.millicpus or unstated, "memory": demand.memory}
    rules = {}
    if not laptop:
        need |= {"pods": 1} | demand.extended
        rules = {key: value for key in ("nodeSelector", "tolerations") if (value := engine.pod.get(key))}
    amounts = tuple(each for each in need.items() if each[1])
    return _part(amounts, member_count(engine), json.dumps(rules) if rules else "{}", space=demand.space)


def share_of_laptop(engines: list[EngineConfig], millicpus: int) -> int:
    """For each process that states no CPU: a core, but never so much that the request could not fit."""
    spare = millicpus - sum(engine.demand.millicpus * member_count(engine) for engine in engines)
    return max(0, min(1000, spare // sum(map(member_count, engines))))


def shared_part(shape: Shape, limits: Amounts) -> Shape:
    """What the engines together need of those resources that SHARED limits, if any."""
    amounts = ((resource, sum(part.total[resource] for part in shape)) for resource in limits)
    needed = tuple(each for each in amounts if each[1])
    return (Part(needed, tied_to=SHARED),) if needed else ()
