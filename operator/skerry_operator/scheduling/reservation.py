"""Room that is kept for a request until all of it is free, and the work that may borrow it meanwhile."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from skerry_operator.scheduling.fleet import Fleet
from skerry_operator.scheduling.machines import Amounts, covers
from skerry_operator.scheduling.tenant import Holding
from skerry_operator.scheduling.waiting import Entry


class Reservation:
    def __init__(
        self,
        owner: Entry,
        seats: list[tuple[str, Amounts]],
        fleet: Fleet,
        residents: Mapping[str, Mapping[Holding, Amounts]],
    ) -> None:
        self.claims: defaultdict[str, Amounts] = defaultdict(Counter)
        for machine, need in seats:
            self.claims[machine] += need
        self._priority, self._fleet, self._version = owner.tenant.priority, fleet, fleet.version
        self._elders = {
            machine: {each: held for each, held in residents.get(machine, {}).items() if not each.tenant.realtime}
            for machine in self.claims
        }
        """The engines that were there first, on each machine where they may still be in the way."""
        self._due = max(clear_at(fleet.attainable(name), self.claims[name], self._elders[name]) for name in self.claims)

    def stands(self, barred: frozenset[str]) -> bool:
        if self._version != self._fleet.version:
            if not all(covers(self._fleet.attainable(machine), claim) for machine, claim in self.claims.items()):
                return False
            self._version = self._fleet.version
        return not any(machine in self.claims for machine in barred)

    def lends_to(self, entry: Entry, now: float) -> bool:
        """Work that will be done in time may borrow the room.

        Where that is not known, work of the same priority may, while the owner has to wait for its elders anyway.
        Borrowers never become elders, so the owner waits for one more generation at most.
        """
        if entry.seconds is not None and self._due < math.inf:
            return now + entry.seconds <= self._due
        return entry.tenant.priority >= self._priority and self._awaits_elders()

    def _awaits_elders(self) -> bool:
        while self._elders:
            machine = next(reversed(self._elders))
            if not self._fits_beside(machine, (held for each, held in self._elders[machine].items() if each.is_live)):
                return True
            del self._elders[machine]
        return False

    def _fits_beside(self, machine: str, others: Iterable[Amounts]) -> bool:
        room = self._fleet.attainable(machine).copy()
        for held in others:
            room.subtract(held)
        return covers(room, self.claims[machine])


def clear_at(room: Amounts, need: Amounts, residents: Mapping[Holding, Amounts]) -> float:
    """The expected end of the last batch engine that has to go before that much of the attainable room is free."""
    room = room.copy()
    for holding in sorted((each for each in residents if not each.tenant.realtime), key=_end, reverse=True):
        room.subtract(residents[holding])
        if not covers(room, need):
            return _end(holding)
    return 0


def _end(holding: Holding) -> float:
    return math.inf if holding.until is None else holding.until
