"""Which engines hold what on each machine."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from skerry_operator.controller.scheduling.estimates import UNKNOWN, Length
from skerry_operator.scheduler.fleet import Fleet
from skerry_operator.scheduler.machines import SHARED, Amounts, Loads, Machine, covers

if TYPE_CHECKING:
    from skerry_operator.controller.scheduling.account import Account


@dataclass(eq=False)
class Holding:
    """The room of one engine."""

    account: Account
    name: str
    loads: Loads
    since: float
    queue_group: object
    """Equal for the engines of a block that can only be stopped together."""
    preempted: bool = False
    length: Length = UNKNOWN
    path: float = 0
    """The seconds from its start to the block's end."""
    number: int = 0
    """Rises in the order in which engines get their room."""

    @property
    def is_gang(self) -> bool:
        return len(self.loads) > 2  # one is on SHARED

    @property
    def is_live(self) -> bool:
        return self.account.holdings.get(self.name) is self

    def expected_end(self, now: float) -> float:
        """One that is overdue is taken to go on for as long again as it has run over."""
        return now + abs(self.since + self.length.seconds - now)


Residents = Mapping[Holding, Amounts]
"""The engines on one machine, and what each holds there."""


class Occupancy:
    """Keeps the fleet's free room up to date."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self.used: defaultdict[str, Amounts] = defaultdict(Counter)
        self.residents: defaultdict[str, dict[Holding, Amounts]] = defaultdict(dict)
        self.youngest = 0
        """The number of the last holding."""
        self.gang_moves = 0
        """Rises whenever a gang comes or goes."""

    def add(self, holding: Holding) -> None:
        holding.number = self.youngest = self.youngest + 1
        self.gang_moves += holding.is_gang
        for machine, need in holding.loads:
            self.used[machine] += need
            held = self.residents[machine]
            held[holding] = held[holding] + need if holding in held else need
            if holding.account.realtime:
                self._fleet.count_realtime(machine, need, held=True)
        self.refresh(*dict(holding.loads))

    def remove(self, holding: Holding) -> None:
        self.gang_moves += holding.is_gang
        for machine, need in holding.loads:
            self.used[machine] -= need
            self.residents[machine].pop(holding, None)
            if holding.account.realtime:
                self._fleet.count_realtime(machine, need, held=False)
        self.refresh(*dict(holding.loads))

    def has_spare(self, loads: Loads) -> bool:
        """Whether all these fit in room that nothing holds, and in the quota."""
        wanted: defaultdict[str, Amounts] = defaultdict(Counter)
        for machine, need in loads:
            wanted[machine] += need
            wanted[SHARED] += Counter({name: need[name] for name in self._fleet.capacity(SHARED)})
        return all(name in self._fleet.machines and covers(self._fleet.free(name), wanted[name]) for name in wanted)

    def refresh(self, *names: str) -> None:
        for name in names:
            if machine := self._fleet.machines.get(name):
                self._fleet.set_free(name, self._free(machine))

    def _free(self, each: Machine) -> Amounts:
        return each.capacity - each.foreign - self.used[each.name] if each.ready else Counter()
