"""Room that is kept for a request until all of it is free, and the work that may borrow it meanwhile.

Its elders are the engines that were running when it was first made.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from operator import itemgetter

from skerry_operator.scheduler.machines import NOTHING, Amounts, covers
from skerry_operator.scheduler.needs import Part
from skerry_operator.scheduler.occupancy import Holding, Residents
from skerry_operator.scheduler.waiting import Entry

End = Callable[[Holding], float]


class Reservation:
    def __init__(
        self,
        priority: int,
        kept: Mapping[str, Amounts],
        rooms: Mapping[str, Amounts],
        elders: dict[str, Residents],
        now: float,
    ) -> None:
        """For each machine: what is kept, the room once batch work has ended, and the elders."""
        self.kept, self._priority, self._rooms, self._elders = kept, priority, rooms, elders
        self._due = self._clear_at(lambda elder: elder.expected_end(now))
        self._in_the_way: list[Holding] = []

    def lends_to(self, entry: Entry, now: float) -> bool:
        """Work that is expected to be done before the owner's elders may borrow the room.

        A guess will do for work of the same priority. Borrowers never become elders, so however wrong the guess, the
        owner waits for one more generation at most.
        """
        if entry.account.priority < self._priority:
            return entry.length.known and now + entry.length.seconds <= self._surely_due
        in_time = now + entry.length.seconds <= self._due
        return (in_time or (entry.alone and not entry.length.known)) and self.awaits_elders()

    def awaits_elders(self) -> bool:
        if self._in_the_way and all(elder.is_live for elder in self._in_the_way):
            return True
        while self._elders:
            machine = next(reversed(self._elders))
            if self._machine_clear_at(machine, lambda elder: elder.is_live):
                self._in_the_way = [elder for elder in self._elders[machine] if elder.is_live]
                return True
            del self._elders[machine]
        return False

    @cached_property
    def _surely_due(self) -> float:
        return self._clear_at(lambda elder: elder.since + elder.length.seconds if elder.length.known else 0)

    def _clear_at(self, end: End) -> float:
        return max((self._machine_clear_at(machine, end) for machine in self._elders), default=0)

    def _machine_clear_at(self, machine: str, end: End) -> float:
        return next(_clearings(self._rooms[machine], self.kept[machine], self._elders[machine], end), 0)


def soonest_clear(
    part: Part, rooms: Mapping[str, Amounts], residents: Mapping[str, Residents], now: float
) -> list[str]:
    """Machines for a gang's pods, which are expected to be clear as soon as any that are enough.

    Where there is a choice it takes the last to clear, so that a gang that is to follow another keeps no room idle.
    """
    slots = sorted(
        (at, name)
        for name, room in rooms.items()
        if covers(room, part.need)
        for at in islice(_clearings(room, part.need, residents[name], lambda each: each.expected_end(now)), part.count)
    )
    due = slots[part.count - 1][0]
    return [name for at, name in slots if at <= due][-part.count :]


def _clearings(room: Amounts, need: Amounts, residents: Residents, end: End) -> Iterator[float]:
    """When the need fits in the room once, twice and so on, as the batch engines in it end. 0 is at once."""
    leaving = [(end(each), held) for each, held in residents.items() if not each.account.realtime]
    left = {resource: room[resource] - sum(held[resource] for _, held in leaving) for resource in need}
    for at, held in [(0, NOTHING), *sorted(leaving, key=itemgetter(0))]:
        for resource in left:
            left[resource] += held[resource]
        while all(left[resource] >= amount for resource, amount in need.items()):
            yield at
            for resource in left:
                left[resource] -= need[resource]
