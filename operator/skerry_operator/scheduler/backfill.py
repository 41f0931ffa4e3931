"""Backfill with reservations: a request may pass one that is blocked, but not take what that one has reserved.

A reservation is lent out only while it waits for an engine that was running when its owner first reserved. A borrower
is never such an engine, so however wrong the estimates are, the owner cannot starve.
"""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from skerry_operator.scheduler.machines import NOTHING, Amounts, covers
from skerry_operator.scheduler.occupancy import Occupancy
from skerry_operator.scheduler.placement import Search, loads_of
from skerry_operator.scheduler.requests import Allocation, Request, Shape

_INTERVAL = 30  # seconds after which a reservation that is lent out chooses its machines again
_SAMPLE = 16  # machines that are compared for one pod's reservation, to bound its cost. A gang compares them all


@dataclass(eq=False)
class Reservation:
    owner: Request
    loads: dict[str, Amounts]
    """Empty if the owner would not fit even after all batch work had ended."""
    serial: int
    """Of the newest allocation when the owner first reserved."""
    blocker: Allocation | None
    """Of those up to `serial` that have to end, the one expected to end last."""
    expires: float
    version: int

    def lends_to(self, request: Request, now: float) -> bool:
        blocker, (seconds, known) = self.blocker, request.runtime
        if blocker is None:
            return False
        if request.rank[:2] > self.owner.rank[:2]:  # a lower priority must not delay it on a guess
            return known and blocker.runtime.known and now + seconds <= blocker.since + blocker.runtime.seconds
        return now + seconds <= blocker.expected_end(now) or not (known or request.is_gang)


class Backfill:
    def __init__(self, occupancy: Occupancy) -> None:
        self._occupancy = occupancy
        self._reservations: dict[Request, Reservation] = {}
        self._sums: dict[tuple[Reservation, ...], dict[str, Amounts]] = {}

    def reserve(
        self, request: Request, shape: Shape, earlier: list[Reservation], barred: Collection[str], now: float
    ) -> Reservation:
        """On the machines that are expected to be free soonest, beside the earlier reservations."""
        occupancy, made = self._occupancy, self._reservations.get(request)
        if made and self._is_valid(made, barred, now):
            return made
        reserved, serial = self.combined(earlier), made.serial if made else occupancy.serial

        def must_end(name: str, need: Amounts, serial: float = math.inf) -> list[Allocation]:
            """Who must leave the machine for the need to fit, if allocations newer than `serial` were gone."""
            short, found = need - (occupancy.free(name) - reserved.get(name, NOTHING)), []
            for each in sorted(occupancy.batch[name], key=lambda each: (each.serial <= serial, each.expected_end(now))):
                if short.keys() & each.loads[name].keys():
                    found += [each] * (each.serial <= serial)
                    short -= each.loads[name]
            return found

        def free_at(name: str, need: Amounts) -> float:
            return max((each.expected_end(now) for each in must_end(name, need)), default=now)

        search = Search(occupancy, shape, occupancy.attainable, reserved, barred)
        if found := search.find():
            prefers = []
            for part in shape:
                slots = search.priced(part, free_at, None if request.is_gang else _SAMPLE)
                # Of the machines that are free in time it takes the last, so that little stays idle meanwhile.
                prefers.append([name for at, name in reversed(slots) if at <= slots[part.count - 1][0]])
            search.prefers = prefers
            found = search.find() or found
        loads = loads_of(shape, found) if found else {}
        awaited = (each for name, need in loads.items() for each in must_end(name, need, serial))
        blocker = max(awaited, key=lambda each: (each.expected_end(now), each.serial), default=None)
        made = Reservation(request, loads, serial, blocker, now + _INTERVAL if blocker else math.inf, occupancy.version)
        self._reservations[request] = made
        self._sums.clear()
        return made

    def combined(self, reservations: Iterable[Reservation]) -> dict[str, Amounts]:
        """What they reserve together, on each machine."""
        if (key := tuple(reservations)) not in self._sums:
            total = self._sums[key] = {}
            for each in key:
                total |= {name: total[name] + need if name in total else need for name, need in each.loads.items()}
        return self._sums[key]

    def forget(self, request: Request) -> None:
        """It no longer waits. Those that it kept from reserving choose again, as do all behind a gang."""
        if gone := self._reservations.pop(request, None):
            self._sums.clear()
        for each in self._reservations.values() if request.is_gang or gone else ():
            if not each.loads or (request.is_gang and each.owner.rank > request.rank):
                each.expires = -math.inf

    def _is_valid(self, made: Reservation, barred: Collection[str], now: float) -> bool:
        if now >= made.expires or (made.blocker and made.blocker.released) or not made.loads.keys().isdisjoint(barred):
            return False
        checked, made.version = made.version, self._occupancy.version
        fits = (covers(self._occupancy.attainable(name), need) for name, need in made.loads.items())
        return checked == made.version or (bool(made.loads) and all(fits))
