"""Says where a waiting request can go now, given those that wait ahead of it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial

from skerry_operator.scheduling.fleet import Fleet
from skerry_operator.scheduling.machines import Amounts
from skerry_operator.scheduling.needs import Part
from skerry_operator.scheduling.openings import Claims, Openings, unclaimed
from skerry_operator.scheduling.reservation import Reservation, clear_at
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
        fleet, entry, barred = self._fleet, lane.entries[0], self._barred(lane)
        lane.short = not self._may_fit(lane, [], barred)
        if lane.short:
            return None
        kept = [each.claims for each in self._reservations(ahead) if not each.lends_to(entry, now)]
        if kept and not self._may_fit(lane, kept, barred):
            return None
        tenant, request = entry.tenant, entry.request
        tasks = [task for name in request.engines if (task := tenant.node(name))] if lane.placed else []
        prefers = [tenant.placement.prefers(task, fleet) for task in tasks] if tenant.placement else []
        room, among = partial(unclaimed, fleet, kept), lane.openings.get(bool(kept))
        found = Search(fleet, room, True, barred, request.shuns, prefers, among).seat(lane.parts)
        if not isinstance(found, Shortage):
            return found
        lane.short = not kept or isinstance(self.look(lane), Shortage)
        for claims in ([], kept):
            if bool(claims) not in lane.openings:
                lane.openings[bool(claims)] = Openings(fleet, lane.parts, claims, barred)
        return None

    @staticmethod
    def _may_fit(lane: Lane, kept: Claims, barred: frozenset[str]) -> bool:
        """Spares a long wait a search at every end of an engine."""
        openings = lane.openings.get(bool(kept))
        if openings and openings.is_for(kept, barred):
            return openings.may_suffice()
        lane.openings.pop(bool(kept), None)
        return True

    def in_the_end(self, lane: Lane) -> tuple[Seats, frozenset[str]] | None:
        """Where it fits once batch work has ended, and the machines that it is kept from."""
        barred = self._prospect(lane)
        if barred is None:
            return None
        soonest = [self._soonest_clear(part) for part in lane.parts] if len(lane.shape) == 1 else []
        found = Search(self._fleet, self._fleet.attainable, False, barred, prefers=soonest).seat(lane.parts)
        return None if isinstance(found, Shortage) else (found, barred)

    def overtaken(self, granted: Entry, seats: Seats, behind: Iterable[Lane]) -> None:
        """A gang has moved in ahead of these, so what they had reserved there will not be free for long."""
        taken = {name for names in seats for name in names}
        for entry in (lane.entries[0] for lane in behind if lane.rank > granted.rank):
            if entry.reservation and not taken.isdisjoint(entry.reservation.claims):
                entry.reservation = None

    def _soonest_clear(self, part: Part) -> list[str]:
        """Only a gang is worth a look at every machine."""
        fleet = self._fleet
        names = fleet.candidates(part, now=False) if part.count > 1 else ()
        return sorted(names, key=lambda name: clear_at(fleet.attainable(name), part.need, self.residents[name]))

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
