"""Counts how many pods of a waiting request would fit, at a cost that goes by the machines that have changed."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from skerry_operator.scheduler.fleet import Fleet
from skerry_operator.scheduler.machines import Amounts
from skerry_operator.scheduler.needs import Part, Shape

Reserved = Sequence[Mapping[str, Amounts]]
"""What each of several reservations keeps of each machine."""


def unreserved(room: Callable[[str], Amounts], kept: Reserved, name: str) -> Amounts:
    left = room(name)
    for each in kept:
        if name in each:
            left = left - each[name]
    return left


class Openings:
    def __init__(self, fleet: Fleet, shape: Shape, kept: Reserved, barred: Collection[str]) -> None:
        self._fleet, self._kept, self._barred = fleet, kept, barred
        self._wanted = Counter[Part]()
        for part in shape:
            self._wanted[replace(part, count=1)] += part.count
        self._counts = [0] * len(self._wanted)
        self._slots: list[dict[str, int]] = [{} for _ in self._wanted]
        self._seen = fleet.changes
        for index, part in enumerate(self._wanted):
            for name in fleet.candidates(part, now=True):
                self._count(index, part, name)

    def __contains__(self, name: object) -> bool:
        return any(name in slots for slots in self._slots)

    def is_for(self, kept: Reserved, barred: Collection[str]) -> bool:
        return list(map(id, kept)) == list(map(id, self._kept)) and barred == self._barred

    def may_suffice(self) -> bool:
        """Each kind of pod is counted as if it were alone, so only a no is certain."""
        for name in self._fleet.changed_since(self._seen):
            for index, part in enumerate(self._wanted):
                self._count(index, part, name)
        self._seen = self._fleet.changes
        return all(count >= wanted for count, wanted in zip(self._counts, self._wanted.values(), strict=True))

    def _count(self, index: int, part: Part, name: str) -> None:
        self._counts[index] -= self._slots[index].pop(name, 0)
        if name in self._fleet.suited(part) and name not in self._barred:
            room = unreserved(self._fleet.free, self._kept, name)
            if slots := min((room[each] // amount for each, amount in part.amounts), default=self._wanted[part]):
                self._slots[index][name] = slots
                self._counts[index] += slots
