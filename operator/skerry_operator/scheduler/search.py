"""Finds a machine for every pod of a request, or what is lacking."""

from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from skerry_operator.scheduler.fleet import Fleet
from skerry_operator.scheduler.machines import SHARED, SPACE, Amounts, Loads, covers, describe
from skerry_operator.scheduler.needs import Part, Shape

Room = Callable[[str], Amounts]
Assignment = list[list[str]]
"""For each part, the machine of each pod."""

_NEAREST = 8  # machines that are looked at to say how much is lacking


@dataclass
class Shortage:
    fleet: Fleet
    shape: Shape
    part: Part
    """The one that does not fit."""
    placed: int
    """How many pods do."""
    left: Room

    def __str__(self) -> str:
        part, need = self.part, self.part.need
        rooms = [self.left(name) for name in islice(self.fleet.candidates(part, now=False), _NEAREST)]
        if not rooms and part.tied_to:
            return f"its input lies on the node {part.tied_to}, which is gone or does not suit its pod settings"
        if not self.fleet.suited(part):
            return "no node matches its nodeSelector and tolerations"
        shorts = [need - room for room in rooms or [Counter[str]()]]
        if not all(shorts):
            return "the nodes that have room keep losing attempts, and are avoided for now"
        lacks = " and ".join(
            f"{describe(name, need[name])}{' of the quota' * (part.tied_to == SHARED and name != SPACE)}, "
            f"of which {describe(name, amount).partition(' of ')[0]} is lacking"
            for name, amount in min(shorts, key=lambda short: sum(short[each] / need[each] for each in short)).items()
        )
        pods = sum(each.count for each in self.shape if each.tied_to != SHARED)
        if part.tied_to == SHARED:
            return f"it needs {lacks}"
        subject = f"{self.placed} of its {pods} pods fit, and the next" if pods > 1 else "it"
        return f"{subject} needs {lacks}{f', beside its input on {part.tied_to}' if part.tied_to else ''}"


@dataclass
class Search:
    fleet: Fleet
    room: Room
    now: bool
    """Whether the room is no more than what is free."""
    barred: Collection[str] = ()
    """Never used."""
    shuns: Collection[str] = ()
    """Used last."""
    prefers: Sequence[Sequence[str]] = ()
    """Used first, for each part."""
    among: Container[str] | None = None
    """The machines that are worth a look, if that is known."""
    packed: bool = False
    """Whether to fill the fullest machines first, and so leave whole ones for what else waits."""

    def find(self, shape: Shape) -> Assignment | Shortage:
        """An engine's pods are spread. Several engines are packed instead, if only that makes them fit."""
        found = self._attempt(shape, self._in_order, spread=not self.packed)
        if isinstance(found, Shortage) and sum(part.tied_to != SHARED for part in shape) > 1:
            return self._attempt(shape, lambda part, _: sorted(self.fleet.candidates(part, now=self.now)), spread=False)
        return found

    def _attempt(
        self, shape: Shape, order: Callable[[Part, int], Iterable[str]], *, spread: bool
    ) -> Assignment | Shortage:
        taken: dict[str, Amounts] = {}

        def left(name: str) -> Amounts:
            return self.room(name) - taken[name] if name in taken else self.room(name)

        assignment: Assignment = [[] for _ in shape]
        for index in sorted(range(len(shape)), key=lambda each: _hardest_first(shape[each])):
            part, own = shape[index], assignment[index]
            names = (name for name in order(part, index) if self.among is None or name in self.among)
            fitting = (name for name in names if name not in self.barred and covers(left(name), part.need))
            for name in _deal(fitting, part, left, spread=spread):
                own.append(name)
                taken[name] = taken[name] + part.need if name in taken else part.need
            if len(own) < part.count:
                return Shortage(self.fleet, shape, part, sum(map(len, assignment)), left)
        return assignment

    def _in_order(self, part: Part, index: int) -> Iterable[str]:
        others = self.fleet.candidates(part, now=self.now)
        if self.packed:
            others = reversed(list(others))
        preferred = self.prefers[index] if index < len(self.prefers) else ()
        if not preferred and not self.shuns:
            return others
        suited = self.fleet.suited(part)
        first = {name: None for name in preferred if name in suited and name not in self.shuns}
        last = sorted(suited.intersection(self.shuns))
        return chain(first, (name for name in others if name not in first and name not in last), last)


def _deal(fitting: Iterator[str], part: Part, left: Room, *, spread: bool) -> Iterator[str]:
    """Deals the pods round the machines, or fills each in turn. `left` shrinks as they are dealt."""
    wanted = part.count
    if not spread:
        for name in fitting:
            while wanted and covers(left(name), part.need):
                wanted -= 1
                yield name
            if not wanted:
                return
    while wanted and (names := list(islice(fitting, wanted))):
        wanted -= len(names)
        yield from names
        fitting = (name for name in names if covers(left(name), part.need))


def _hardest_first(part: Part) -> tuple[bool, bool, bool, int, int, int]:
    extended = len(part.need.keys() - {"cpu", "memory", "pods"})
    return (
        part.tied_to == SHARED,
        not part.tied_to,
        part.rules == "{}",
        -extended,
        -part.need["cpu"],
        -part.need["memory"],
    )


def loads_of(shape: Shape, assignment: Assignment) -> Loads:
    return [(name, part.need) for part, names in zip(shape, assignment, strict=True) for name in names]
