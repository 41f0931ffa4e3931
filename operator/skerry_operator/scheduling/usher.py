"""Says where a waiting request can go now, given those that wait ahead of it."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from skerry_operator.scheduling.fleet import Fleet
from skerry_operator.scheduling.machines import Amounts
from skerry_operator.scheduling.reservation import Reservation
from skerry_operator.scheduling.seating import Search, Seats, Shortage, claims_of
from skerry_operator.scheduling.tenant import Holding
from skerry_operator.scheduling.waiting import Entry, Lane

_RESERVATIONS = 4  # kept at once, so that a wait for one kind of resource leaves those for another protected


class Usher:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self.residents: defaultdict[str, dict[Holding, Amounts]] = defaultdict(dict)
        self.avoided: frozenset[str] = frozenset()

    def move_in(self, holding: Holding) -> None:
        for machine, need in holding.seats:
            held = self.residents[machine]
            held[holding] = held[holding] + need if holding in held else need
            if holding.tenant.realtime:
                self._fleet.lasting[machine] += need
                self._fleet.version += 1

    def move_out(self, holding: Holding) -> None:
        for machine, need in holding.seats:
            self.residents[machine].pop(holding, None)
            if holding.tenant.realtime:
                self._fleet.lasting[machine] -= need
                self._fleet.version += 1

    def look(self, lane: Lane) -> Seats | Shortage:
        """At the room that is free, whoever it is kept for."""
        return Search(self._fleet, self._fleet.free, now=True, barred=self._barred(lane)).seat(lane.parts)

    def seat(self, lane: Lane, ahead: Sequence[Lane], now: float) -> Seats | None:
        plain = self.look(lane)
        lane.short = isinstance(plain, Shortage)
        if isinstance(plain, Shortage):
            return None
        entry, fleet = lane.entries[0], self._fleet
        kept = [each.claims for each in self._reservations(ahead) if not each.lends_to(entry, now)]

        def room(name: str) -> Amounts:
            claimed = Counter[str]()
            for claims in kept:
                if name in claims:
                    claimed |= claims[name]  # their owners will have it one after the other
            return fleet.free(name) - claimed if claimed else fleet.free(name)

        tenant, request = entry.tenant, entry.request
        tasks = [task for name in request.engines if (task := tenant.node(name))] if lane.placed else []
        prefers = [tenant.placement.prefers(task, fleet) for task in tasks] if tenant.placement else []
        if not (kept or request.shuns or any(prefers)):
            return plain
        found = Search(fleet, room, True, self._barred(lane), request.shuns, prefers).seat(lane.parts)
        return None if isinstance(found, Shortage) else found

    def in_the_end(self, lane: Lane) -> tuple[Seats, frozenset[str]] | None:
        """Where it fits once batch work has ended, and the machines that it is kept from."""
        barred = self._prospect(lane)
        if barred is None:
            return None
        found = Search(self._fleet, self._fleet.attainable, now=False, barred=barred).seat(lane.parts)
        return None if isinstance(found, Shortage) else (found, barred)

    def _barred(self, lane: Lane) -> frozenset[str]:
        if not self.avoided:
            return self.avoided
        barred = self._prospect(lane)
        return self.avoided if barred is None else barred

    def _prospect(self, lane: Lane) -> frozenset[str] | None:
        """The avoided machines, unless it cannot do without them. None if no end of batch work would make it fit."""
        asked = self._fleet.version, self.avoided
        if lane.prospect[0] != asked:
            searches = (
                Search(self._fleet, self._fleet.attainable, now=False, barred=barred)
                for barred in dict.fromkeys([self.avoided, frozenset[str]()])
            )
            found = next((each for each in searches if not isinstance(each.seat(lane.parts), Shortage)), None)
            lane.prospect = asked, frozenset(found.barred) if found else None
        return lane.prospect[1]

    def _reservations(self, ahead: Sequence[Lane]) -> list[Reservation]:
        """They are made only now, when other work is about to pass. What cannot fit in the end gets none."""
        made: list[Reservation] = []
        for lane in (each for each in ahead if each.short):
            entry: Entry = lane.entries[0]
            if not (entry.reservation and entry.reservation.stands(self._barred(lane))):
                found = self.in_the_end(lane)
                seats = claims_of(lane.parts, found[0]) if found else []
                entry.reservation = Reservation(entry, seats, self._fleet, self.residents) if seats else None
            made += [entry.reservation] if entry.reservation else []
            if len(made) == _RESERVATIONS:
                break
        return made
