"""Says where a request can go now. It may pass those that wait ahead of it, but not take the room that they reserve."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from skerry_operator.scheduler.fleet import Fleet
from skerry_operator.scheduler.machines import Amounts, covers
from skerry_operator.scheduler.occupancy import Occupancy, Residents
from skerry_operator.scheduler.openings import Openings, Reserved, unreserved
from skerry_operator.scheduler.reservation import Reservation, soonest_clear
from skerry_operator.scheduler.search import Assignment, Search, Shortage, loads_of
from skerry_operator.scheduler.waiting import Entry, Lane

_RESERVATIONS = 8  # kept at once
_FRESH = 30  # seconds, after which a reservation's machines are chosen again


@dataclass
class Booking:
    """A request's reservation, if room could be found for one, and how things stood when it was made."""

    reservation: Reservation | None
    beside: list[Reservation]
    """Those of earlier gangs, whose room it keeps out of."""
    youngest_elder: int
    made_at: float
    gang_moves: int
    fleet_version: int


class Backfill:
    def __init__(self, fleet: Fleet, occupancy: Occupancy) -> None:
        self._fleet, self._occupancy = fleet, occupancy
        self.avoided: frozenset[str] = frozenset()
        """The machines that keep losing attempts."""

    def find_free(self, lane: Lane) -> Assignment | Shortage:
        """In the room that is free, whoever it is kept for."""
        return Search(self._fleet, self._fleet.free, now=True, barred=self._barred(lane)).find(lane.parts)

    def find_now(self, lane: Lane, ahead: Sequence[Lane], now: float, *, crowded: bool) -> Assignment | None:
        """`crowded` says that other requests wait too."""
        fleet, entry, barred = self._fleet, lane.entries[0], self._barred(lane)
        lane.short = not self._may_fit(lane, [], barred)
        if lane.short:
            return None
        kept = [each.kept for each in self._reservations(ahead, entry, now) if not each.lends_to(entry, now)]
        if kept and not self._may_fit(lane, kept, barred):
            return None
        account, request = entry.account, entry.request
        tasks = [task for name in request.engines if (task := account.instance(name))] if lane.placed else []
        prefers = [account.placement.prefers(task, fleet) for task in tasks] if account.placement else []
        room, among = partial(unreserved, fleet.free, kept), lane.openings.get(bool(kept))
        packed = crowded and lane.is_gang
        found = Search(fleet, room, True, barred, request.shuns, prefers, among, packed).find(lane.parts)
        if not isinstance(found, Shortage):
            return found
        lane.short = not kept or isinstance(self.find_free(lane), Shortage)
        for reserved in ([], kept):
            if bool(reserved) not in lane.openings:
                lane.openings[bool(reserved)] = Openings(fleet, lane.parts, reserved, barred)
        return None

    @staticmethod
    def _may_fit(lane: Lane, kept: Reserved, barred: frozenset[str]) -> bool:
        """Spares a long wait a search at every end of an engine."""
        openings = lane.openings.get(bool(kept))
        if openings and openings.is_for(kept, barred):
            return openings.may_suffice()
        lane.openings.pop(bool(kept), None)
        return True

    def find_eventually(self, lane: Lane, kept: Reserved = ()) -> tuple[Assignment, frozenset[str]] | None:
        """Where it fits once batch work has ended, and the machines that it is kept from."""
        barred = self._avoidable(lane)
        if barred is None:
            return None
        found = Search(self._fleet, partial(unreserved, self._fleet.attainable, kept), False, barred).find(lane.parts)
        return None if isinstance(found, Shortage) else (found, barred)

    def overtaken(self, granted: Entry, assignment: Assignment, behind: Iterable[Lane]) -> None:
        """A gang has moved in ahead of these, so what they had reserved there will not be free for long."""
        taken = {name for names in assignment for name in names}
        for entry in (each for lane in behind for each in lane.entries[:_RESERVATIONS] if each.rank > granted.rank):
            if entry.booking and entry.booking.reservation and not taken.isdisjoint(entry.booking.reservation.kept):
                entry.booking = None

    def look_again_at(self, blocked: Iterable[Lane], now: float) -> float:
        """When a reservation will be made afresh, and may then lend what it now denies."""
        bookings = (lane.entries[0].booking for lane in blocked)
        lending = (each for each in bookings if each and each.reservation and each.reservation.awaits_elders())
        return min((moment for each in lending if (moment := each.made_at + _FRESH) > now), default=math.inf)

    def _barred(self, lane: Lane) -> frozenset[str]:
        if not self.avoided:
            return self.avoided
        barred = self._avoidable(lane)
        return self.avoided if barred is None else barred

    def _avoidable(self, lane: Lane) -> frozenset[str] | None:
        """The avoided machines, unless it cannot do without them. None if no end of batch work would make it fit."""
        asked = self._fleet.version, self.avoided
        if lane.avoidable[0] != asked:
            searches = (
                Search(self._fleet, self._fleet.attainable, now=False, barred=barred)
                for barred in dict.fromkeys([self.avoided, frozenset[str]()])
            )
            found = next((each for each in searches if not isinstance(each.find(lane.parts), Shortage)), None)
            lane.avoidable = asked, frozenset(found.barred) if found else None
        return lane.avoidable[1]

    def _reservations(self, ahead: Sequence[Lane], passer: Entry, now: float) -> list[Reservation]:
        """They are made only now, when other work is about to pass.

        Gangs gather side by side, each in room of its own: one after another, they would be left to the end.
        """
        made: list[Reservation] = []
        gangs: list[Reservation] = []
        spare = self._fleet.total["cpu"]
        owners = ((each, lane) for lane in ahead for each in _reserving(lane))
        for entry, lane in sorted(owners, key=lambda pair: pair[0].rank):
            if entry.rank > passer.rank or len(made) == _RESERVATIONS:
                break
            if lane.is_gang and lane.placed and entry.millicpus > spare:  # no search could find it room
                continue
            beside = gangs if lane.is_gang else []
            if not (entry.booking and self._still_stands(entry.booking, lane, beside, now)):
                entry.booking = self._book(entry, lane, beside, now)
            if reservation := entry.booking.reservation:
                made.append(reservation)
                if lane.is_gang:
                    gangs, spare = [*gangs, reservation], spare - entry.millicpus * lane.placed
        return made

    def _still_stands(self, booking: Booking, lane: Lane, beside: list[Reservation], now: float) -> bool:
        """Machines are chosen afresh as things change, but only while elders are in the way: so the wait has an end."""
        fleet, reservation = self._fleet, booking.reservation
        fresh = booking.gang_moves == self._occupancy.gang_moves and now < booking.made_at + _FRESH
        if booking.beside != beside or reservation is None:
            return booking.beside == beside and fresh and booking.fleet_version == fleet.version
        if booking.fleet_version != fleet.version:
            if not all(covers(fleet.attainable(name), kept) for name, kept in reservation.kept.items()):
                return False
            booking.fleet_version = fleet.version
        return self._barred(lane).isdisjoint(reservation.kept) and (fresh or not reservation.awaits_elders())

    def _book(self, entry: Entry, lane: Lane, beside: list[Reservation], now: float) -> Booking:
        fleet, kept = self._fleet, [each.kept for each in beside]
        youngest = entry.booking.youngest_elder if entry.booking else self._occupancy.youngest
        booking = Booking(None, beside, youngest, now, self._occupancy.gang_moves, fleet.version)
        if (found := self.find_eventually(lane, kept)) is None:
            return booking
        (assignment, barred), room = found, partial(unreserved, fleet.attainable, kept)
        if lane.is_gang and lane.placed and len(lane.shape) == 1:  # only a gang is worth a look at every machine
            rooms = {name: room(name) for name in fleet.suited(lane.shape[0]) - barred}
            assignment[0] = soonest_clear(lane.shape[0], rooms, self._occupancy.residents, now)
        needed: dict[str, Amounts] = {}
        for name, need in loads_of(lane.parts, assignment):
            needed[name] = needed[name] + need if name in needed else need
        elders: dict[str, Residents] = {
            name: {each: held for each, held in self._occupancy.residents[name].items() if each.number <= youngest}
            for name in needed
        }
        booking.reservation = Reservation(
            entry.account.priority, needed, {each: room(each) for each in needed}, elders, now
        )
        return booking


def _reserving(lane: Lane) -> list[Entry]:
    """Each gang reserves room. Of single pods only the first does, and only if it lacks room."""
    if lane.is_gang:
        return lane.entries[:_RESERVATIONS]
    return lane.entries[:1] if lane.short else []
