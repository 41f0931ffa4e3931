"""Says where a waiting request can go now, given those that wait ahead of it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from skerry_operator.scheduling.fleet import Fleet
from skerry_operator.scheduling.machines import Amounts, covers
from skerry_operator.scheduling.openings import Claims, Openings, unclaimed
from skerry_operator.scheduling.reservation import Reservation, Residents, soonest_seats
from skerry_operator.scheduling.seating import Search, Seats, Shortage, claims_of
from skerry_operator.scheduling.tenant import Holding
from skerry_operator.scheduling.waiting import Entry, Lane

_RESERVATIONS = 8  # kept at once
_FRESH = 30  # seconds, after which a reservation's machines are chosen again


@dataclass
class Booking:
    """A request's reservation, if room could be found for one, and how things stood when it was made."""

    reservation: Reservation | None
    beside: list[Reservation]
    youngest_elder: int
    made_at: float
    gang_moves: int
    version: int


class Usher:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self.residents: defaultdict[str, dict[Holding, Amounts]] = defaultdict(dict)
        self.avoided: frozenset[str] = frozenset()
        self._youngest = self._gang_moves = 0

    def move_in(self, holding: Holding) -> None:
        holding.number = self._youngest = self._youngest + 1
        self._gang_moves += holding.is_gang
        for machine, need in holding.seats:
            held = self.residents[machine]
            held[holding] = held[holding] + need if holding in held else need
            if holding.tenant.realtime:
                self._fleet.hold_lastingly(machine, need, held=True)

    def move_out(self, holding: Holding) -> None:
        self._gang_moves += holding.is_gang
        for machine, need in holding.seats:
            self.residents[machine].pop(holding, None)
            if holding.tenant.realtime:
                self._fleet.hold_lastingly(machine, need, held=False)

    def look(self, lane: Lane) -> Seats | Shortage:
        """At the room that is free, whoever it is kept for."""
        return Search(self._fleet, self._fleet.free, now=True, barred=self._barred(lane)).seat(lane.parts)

    def seat(self, lane: Lane, ahead: Sequence[Lane], now: float, *, crowded: bool) -> Seats | None:
        """`crowded` says that other requests wait too."""
        fleet, entry, barred = self._fleet, lane.entries[0], self._barred(lane)
        lane.short = not self._may_fit(lane, [], barred)
        if lane.short:
            return None
        kept = [each.claims for each in self._reservations(ahead, entry, now) if not each.lends_to(entry, now)]
        if kept and not self._may_fit(lane, kept, barred):
            return None
        tenant, request = entry.tenant, entry.request
        tasks = [task for name in request.engines if (task := tenant.node(name))] if lane.placed else []
        prefers = [tenant.placement.prefers(task, fleet) for task in tasks] if tenant.placement else []
        room, among = partial(unclaimed, fleet.free, kept), lane.openings.get(bool(kept))
        packed = crowded and lane.is_gang
        found = Search(fleet, room, True, barred, request.shuns, prefers, among, packed).seat(lane.parts)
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

    def in_the_end(self, lane: Lane, kept: Claims = ()) -> tuple[Seats, frozenset[str]] | None:
        """Where it fits once batch work has ended, and the machines that it is kept from."""
        barred = self._prospect(lane)
        if barred is None:
            return None
        found = Search(self._fleet, partial(unclaimed, self._fleet.attainable, kept), False, barred).seat(lane.parts)
        return None if isinstance(found, Shortage) else (found, barred)

    def overtaken(self, granted: Entry, seats: Seats, behind: Iterable[Lane]) -> None:
        """A gang has moved in ahead of these, so what they had reserved there will not be free for long."""
        taken = {name for names in seats for name in names}
        for entry in (each for lane in behind for each in lane.entries[:_RESERVATIONS] if each.rank > granted.rank):
            if entry.booking and entry.booking.reservation and not taken.isdisjoint(entry.booking.reservation.claims):
                entry.booking = None

    def look_again_at(self, blocked: Iterable[Lane], now: float) -> float:
        """When a reservation will be made afresh, and may then lend what it now denies."""
        bookings = (lane.entries[0].booking for lane in blocked)
        lending = (each for each in bookings if each and each.reservation and each.reservation.awaits_elders())
        return min((moment for each in lending if (moment := each.made_at + _FRESH) > now), default=math.inf)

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

    def _reservations(self, ahead: Sequence[Lane], passer: Entry, now: float) -> list[Reservation]:
        """They are made only now, when other work is about to pass.

        Gangs gather side by side, each in room of its own: one after another, they would be left to the end.
        """
        made: list[Reservation] = []
        gangs: list[Reservation] = []
        spare = self._fleet.total["cpu"]
        owners = (
            (each, lane) for lane in ahead for each in lane.entries[: _RESERVATIONS if lane.is_gang else lane.short]
        )
        for entry, lane in sorted(owners, key=lambda pair: pair[0].rank):
            if entry.rank > passer.rank or len(made) == _RESERVATIONS:
                break
            if lane.is_gang and lane.placed and entry.millicpus > spare:  # no search could find it room
                continue
            beside = gangs if lane.is_gang else []
            if not (entry.booking and self._holds(entry.booking, lane, beside, now)):
                entry.booking = self._book(entry, lane, beside, now)
            if reservation := entry.booking.reservation:
                made.append(reservation)
                if lane.is_gang:
                    gangs, spare = [*gangs, reservation], spare - entry.millicpus * lane.placed
        return made

    def _holds(self, booking: Booking, lane: Lane, beside: list[Reservation], now: float) -> bool:
        """Machines are chosen afresh as things change, but only while elders are in the way: so the wait has an end."""
        fleet, reservation = self._fleet, booking.reservation
        fresh = booking.gang_moves == self._gang_moves and now < booking.made_at + _FRESH
        if booking.beside != beside or reservation is None:
            return booking.beside == beside and fresh and booking.version == fleet.version
        if booking.version != fleet.version:
            if not all(covers(fleet.attainable(name), claim) for name, claim in reservation.claims.items()):
                return False
            booking.version = fleet.version
        return self._barred(lane).isdisjoint(reservation.claims) and (fresh or not reservation.awaits_elders())

    def _book(self, entry: Entry, lane: Lane, beside: list[Reservation], now: float) -> Booking:
        fleet, kept = self._fleet, [each.claims for each in beside]
        youngest = entry.booking.youngest_elder if entry.booking else self._youngest
        booking = Booking(None, beside, youngest, now, self._gang_moves, fleet.version)
        if (found := self.in_the_end(lane, kept)) is None:
            return booking
        (seats, barred), room = found, partial(unclaimed, fleet.attainable, kept)
        if lane.is_gang and lane.placed and len(lane.shape) == 1:  # only a gang is worth a look at every machine
            rooms = {name: room(name) for name in fleet.suited(lane.shape[0]) - barred}
            seats[0] = soonest_seats(lane.shape[0], rooms, self.residents, now)
        claims: dict[str, Amounts] = {}
        for name, need in claims_of(lane.parts, seats):
            claims[name] = claims[name] + need if name in claims else need
        elders: dict[str, Residents] = {
            name: {each: held for each, held in self.residents[name].items() if each.number <= youngest}
            for name in claims
        }
        booking.reservation = Reservation(
            entry.tenant.priority, claims, {each: room(each) for each in claims}, elders, now
        )
        return booking
