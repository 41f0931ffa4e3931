"""Finds a machine for every pod of a request, or says what is missing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import TypeVar

from skerry_model import units
from skerry_operator.scheduler.machines import NOTHING, SHARED, SPACE, Amounts
from skerry_operator.scheduler.occupancy import Occupancy
from skerry_operator.scheduler.requests import Assignment, Part, Shape

_Cost = TypeVar("_Cost", float, tuple[float, ...])
_NEAREST = 8  # machines that are looked at to say what is missing


@dataclass
class Search:
    """One attempt to place a request."""

    occupancy: Occupancy
    shape: Shape
    available: Callable[[str], Amounts]
    """One of the occupancy's views of a machine: free, attainable or capacity."""
    reserved: Mapping[str, Amounts] | None = None
    barred: Collection[str] = ()
    prefers: Sequence[Sequence[str]] = ()
    """For each part, machines to try first. Each mention is for one pod."""
    shuns: Collection[str] = ()

    def find(self, *, pack: bool = False) -> Assignment | None:
        """Spreads an engine's pods, or packs them onto the fullest machines. Several engines are packed if need be."""
        found = self._attempt(lambda index: self._by_preference(index, pack=pack), pack=pack)
        if found is None and sum(part.tied_to != SHARED for part in self.shape) > 1:
            return self._attempt(lambda index: sorted(self._candidates(self.shape[index])), pack=True)
        return found

    def priced(
        self, part: Part, cost: Callable[[str, Amounts], _Cost], sample: int | None = None
    ) -> list[tuple[_Cost, str]]:
        """Each place for one of its pods, the cheapest first. Only the `sample` machines with most free are priced."""
        names = (name for name in self._candidates(part) if name not in self.barred)
        slots = islice(((name, count) for name in names if (count := self._slots(part, name, NOTHING))), sample)
        return sorted((cost(name, part.times(n + 1)), name) for name, count in slots for n in range(count))

    def explain(self, adjective: str = "free") -> str:
        """After `find` has failed."""
        part, need = self.unplaced, self.unplaced.need
        if not self.occupancy.suited(part):
            gone = f"its input is on the node {part.tied_to}, which is gone or does not suit its pod settings"
            return gone if part.tied_to else "no node matches its nodeSelector and tolerations"
        names = list(islice(self.occupancy.candidates(part, now=False), _NEAREST)) or [min(self.occupancy.suited(part))]
        shorts = [need - (self.available(name) - self._taken.get(name, NOTHING)) for name in names]
        if not all(shorts):
            return "the nodes with free resources keep losing attempts, and are avoided for now"
        least = min(shorts, key=lambda short: sum(short[each] / need[each] for each in short))
        needs = "needs " + ", and ".join(
            f"{_quantity(name, need[name])} {_unit(name, part)}, {_quantity(name, need[name] - short)} {adjective}"
            for name, short in least.items()
        )
        if part.tied_to == SHARED:
            return needs
        pods = sum(each.count for each in self.shape if each.tied_to != SHARED)
        needs += f" on {part.tied_to}, which has its input" if part.tied_to else ""
        return f"{self._placed} of its {pods} pods fit, and the next {needs}" if pods > 1 else needs

    def _attempt(self, order: Callable[[int], Iterable[str]], *, pack: bool) -> Assignment | None:
        self._taken: dict[str, Amounts] = {}
        assignment: Assignment = [[] for _ in self.shape]
        for index, part in sorted(enumerate(self.shape), key=lambda each: _hardest_first(each[1])):
            own, slots = Counter[str](), dict[str, int]()
            wanted = part.count
            for name in order(index):
                if name not in self.barred and (count := self._slots(part, name, self._taken.get(name, NOTHING))):
                    slots[name], more = count, min(count - own[name], wanted if pack else 1)
                    own[name] += more
                    if not (wanted := wanted - more):
                        break
            while wanted and (names := [name for name in slots if own[name] < slots[name]][:wanted]):
                own.update(names)
                wanted -= len(names)
            assignment[index] = list(own.elements())
            self._taken |= {name: part.times(n) + self._taken.get(name, NOTHING) for name, n in own.items()}
            if wanted:
                self.unplaced, self._placed = part, sum(map(len, assignment))
                return None
        return assignment

    def _slots(self, part: Part, name: str, taken: Amounts) -> int:
        """How many of its pods fit on the machine."""
        has, count = self.available(name), part.count
        kept = self.reserved.get(name, NOTHING) if self.reserved else NOTHING
        for resource, amount in part.amounts:
            if (count := min(count, (has[resource] - kept.get(resource, 0) - taken.get(resource, 0)) // amount)) <= 0:
                return 0
        return count

    def _candidates(self, part: Part) -> Iterable[str]:
        return self.occupancy.candidates(part, now=self.available == self.occupancy.free)

    def _by_preference(self, index: int, *, pack: bool) -> Iterable[str]:
        part = self.shape[index]
        suited, others = self.occupancy.suited(part), self._candidates(part)
        first = [name for name in self.prefers[index] if name in suited] if index < len(self.prefers) else []
        seen = set(first)
        names = chain(first, (name for name in (reversed(list(others)) if pack else others) if name not in seen))
        return chain((name for name in names if name not in self.shuns), sorted(suited.intersection(self.shuns)))


def loads_of(shape: Shape, assignment: Assignment) -> dict[str, Amounts]:
    loads: defaultdict[str, Amounts] = defaultdict(Counter)
    for part, names in zip(shape, assignment, strict=True):
        for name in names:
            loads[name].update(part.need)
    return dict(loads)


def _hardest_first(part: Part) -> tuple[int, ...]:
    need = part.need
    extended = len(need.keys() - {"cpu", "memory", "pods"})
    return part.tied_to == SHARED, not part.tied_to, part.rules == "{}", -extended, -need["cpu"], -need["memory"]


def _quantity(resource: str, amount: int) -> str:
    if resource in ("memory", SPACE) and amount:
        return units.format_bytes(amount)
    return f"{amount / 1000:g}" if resource == "cpu" else str(amount)


def _unit(resource: str, part: Part) -> str:
    pods = "pod" if part.need["pods"] == 1 else "pods"
    unit = {"cpu": "CPU", "memory": "of memory", SPACE: "of buffer space", "pods": pods}.get(resource, resource)
    return f"{unit} of the quota" if part.tied_to == SHARED and resource != SPACE else unit
