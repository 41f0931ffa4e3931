"""Who finds machines for engines, and what becomes of one that fits none."""

from collections import Counter
from dataclasses import dataclass

from skerry_model.engine import EngineConfig
from skerry_operator.scheduler.fleet import Fleet
from skerry_operator.scheduler.machines import SPACE, Amounts
from skerry_operator.scheduler.needs import Part, Shape, part_of, share_of_laptop
from skerry_operator.scheduler.search import Search, Shortage

CLUSTER_MILLICPUS = 100
"""What a pod asks for if its stage states no `cpu`."""


@dataclass(frozen=True)
class Policy:
    laptop: bool = False
    autoscaler: bool = False
    """What fits no machine is launched, so that an autoscaler sees its pods."""
    kueue: bool = False
    """Everything is launched, and Kueue admits it."""
    timeout: float = 300
    """Seconds for which a request that needs a machine that has left waits for it, or for another."""

    def parts(self, fleet: Fleet, engines: list[EngineConfig], realtime: bool) -> list[Part]:
        unstated = CLUSTER_MILLICPUS
        if self.laptop:  # a receiver mostly waits, and must not keep its sender from running
            unstated = 0 if realtime else share_of_laptop(engines, fleet.total["cpu"])
        return [part_of(engine, unstated=unstated, laptop=self.laptop) for engine in engines]

    def idle_need(self, engine: EngineConfig) -> Amounts:
        """Of a pool's worker between two items. On a laptop, a process that waits uses no CPU."""
        need = part_of(engine, unstated=CLUSTER_MILLICPUS, laptop=self.laptop).need
        return Counter(memory=need["memory"]) if self.laptop else need

    def judge(self, fleet: Fleet, shape: Shape, shared: Shape) -> tuple[bool, str | None]:
        """Whether the scheduler has to find its machines, and why it can never fit, if so."""
        search = Search(fleet, fleet.capacity, now=False)
        if isinstance(lack := search.find(shared), Shortage):
            remedy = "enlarge the buffer" if lack.part.need[SPACE] > lack.left(lack.part.tied_to or "")[SPACE] else None
            return False, f"it can never fit: {lack}; ask for less, or {remedy or 'raise the quota'}"
        if self.kueue:
            return False, None
        if not isinstance(lack := search.find(shape), Shortage):
            return True, None
        if self.autoscaler and not lack.part.tied_to:
            return False, None
        return True, f"it can never fit: {lack}; ask for less, or {'give --cpus' if self.laptop else 'add nodes'}"
