"""What differs between a laptop, a cluster, an autoscaler and Kueue: what an engine holds, and who places it."""

import json
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from skerry_engines.kinds import member_count
from skerry_model.engine import EngineConfig
from skerry_operator.scheduler.machines import SPACE, Amounts
from skerry_operator.scheduler.occupancy import Occupancy
from skerry_operator.scheduler.placement import Search
from skerry_operator.scheduler.requests import Part, Shape

CLUSTER_MILLICPUS = 100
"""What a pod asks for if its stage states no `cpu`."""
_shared_part = lru_cache(1024)(Part)  # so that the instances of a stage share its cached sums


@dataclass(frozen=True)
class Policy:
    laptop: bool = False
    autoscaler: bool = False
    """What fits no machine is launched, so that an autoscaler sees its pods."""
    kueue: bool = False
    """Everything is launched, and Kueue admits it."""
    timeout: float = 300
    """Seconds for which a request that needs a machine that has left waits for it, or for another."""

    def parts(self, engines: list[EngineConfig], millicpus: int, *, realtime: bool) -> list[Part]:
        """On a laptop, a process that states no CPU holds a core, but never so much that the request could not fit."""
        unstated = CLUSTER_MILLICPUS
        if self.laptop:  # a real-time receiver mostly waits, and must not keep its sender from running
            spare = millicpus - sum(engine.demand.millicpus * member_count(engine) for engine in engines)
            unstated = 0 if realtime else max(0, min(1000, spare // sum(map(member_count, engines))))
        return [self._part(engine, unstated) for engine in engines]

    def idle_need(self, engine: EngineConfig) -> Amounts:
        """Of a pool's worker between two items. On a laptop, a process that waits uses no CPU."""
        need = self._part(engine, CLUSTER_MILLICPUS).need
        return Counter(memory=need["memory"]) if self.laptop else need

    def judge(self, occupancy: Occupancy, shape: Shape, shared: Shape) -> tuple[bool, str | None]:
        """Whether the scheduler has to find its machines, and why it can never fit, if so."""
        if (search := Search(occupancy, shared, occupancy.capacity)).find() is None:
            too_large = shared[0].need[SPACE] > occupancy.capacity(shared[0].tied_to or "")[SPACE]
            placed, remedy = False, "enlarge the buffer" if too_large else "raise the quota"
        elif self.kueue:
            return False, None
        elif (search := Search(occupancy, shape, occupancy.capacity)).find() is not None:
            return True, None
        elif self.autoscaler and not search.unplaced.tied_to:
            return False, None
        else:
            placed, remedy = True, "give --cpus" if self.laptop else "add nodes"
        return placed, f"it can never fit: {search.explain('available at most')}; ask for less, or {remedy}"

    def _part(self, engine: EngineConfig, unstated: int) -> Part:
        demand, rules = engine.demand, {}
        need = {"cpu": demand.millicpus or unstated, "memory": demand.memory}
        if not self.laptop:
            need |= {"pods": 1} | demand.extended
            rules = {key: value for key in ("nodeSelector", "tolerations") if (value := engine.pod.get(key))}
        amounts = tuple(each for each in need.items() if each[1])
        return _shared_part(amounts, member_count(engine), json.dumps(rules), space=demand.space)
