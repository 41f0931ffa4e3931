"""The requests that wait, in the order in which they get room."""

from __future__ import annotations

from bisect import bisect_left, insort
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from skerry_operator.core.effects import Request
from skerry_operator.scheduling.needs import Shape
from skerry_operator.scheduling.openings import Openings

if TYPE_CHECKING:
    from skerry_operator.scheduling.reservation import Reservation
    from skerry_operator.scheduling.tenant import Tenant

BY_RANK = attrgetter("rank")


class Rank(NamedTuple):
    """The least goes first."""

    batch: bool
    against_priority: int
    due: float
    indices: tuple[int, ...]
    against_path: float
    arrival: int


@dataclass(eq=False)
class Entry:
    tenant: Tenant
    request: Request
    shape: Shape
    rank: Rank
    seconds: float | None
    """How long it is expected to run."""
    lane: Lane | None = None
    reservation: Reservation | None = None

    @property
    def millicpus(self) -> int:
        return sum(part.need["cpu"] * part.count for part in self.shape)

    @property
    def kind(self) -> tuple[Shape, bool, int | None]:
        """Lengths count by their powers of two, so that short work that could backfill is not hidden behind long."""
        return self.shape, self.tenant.realtime, None if self.seconds is None else int(self.seconds).bit_length()


@dataclass(eq=False)
class Lane:
    """Requests that need the same. If the first does not fit, none does."""

    shape: Shape
    realtime: bool
    entries: list[Entry] = field(default_factory=list)
    parts: Shape = ()
    """What must be found for each: its shape and its part of the pool, or only the latter."""
    placed: bool = True
    """False where Kubernetes is left to find the machines."""
    short: bool = False
    """Whether the free room was too little for it at the last look, and not merely kept for others."""
    openings: dict[bool, Openings] = field(default_factory=dict)
    """Once it has had to wait: in all the free room and, under True, in what is not kept for others."""
    refused_at: float | None = None
    """Set while it fits no machine that there is: when the wait for one ends."""
    prospect: tuple[object, frozenset[str] | None] = (None, None)
    """When it was last asked whether it fits once batch work has ended, and which machines it can then do without."""

    @property
    def rank(self) -> Rank:
        return self.entries[0].rank


class Line:
    def __init__(self) -> None:
        self.lanes: list[Lane] = []
        """By the rank of their first entries."""
        self.unreviewed: dict[Lane, None] = {}
        self.millicpus = 0
        """What all its requests ask for."""
        self.wanting_space = 0
        """How many lanes ask for buffer space."""
        self._by_kind: dict[object, Lane] = {}

    def add(self, entry: Entry) -> None:
        if lane := self._by_kind.get(entry.kind):
            remove_ranked(self.lanes, lane.rank)
        else:
            lane = self._by_kind[entry.kind] = Lane(entry.shape, entry.tenant.realtime)
            self.unreviewed[lane] = None
            self.wanting_space += any(part.space for part in lane.shape)
        entry.lane = lane
        self.millicpus += entry.millicpus
        insort(lane.entries, entry, key=BY_RANK)
        insort(self.lanes, lane, key=BY_RANK)

    def remove(self, entry: Entry) -> None:
        lane, entry.lane = entry.lane, None
        assert lane
        self.millicpus -= entry.millicpus
        remove_ranked(self.lanes, lane.rank)
        remove_ranked(lane.entries, entry.rank)
        if lane.entries:
            insort(self.lanes, lane, key=BY_RANK)
        else:
            del self._by_kind[entry.kind]
            self.unreviewed.pop(lane, None)
            self.wanting_space -= any(part.space for part in lane.shape)


def remove_ranked(ranked: list[Entry] | list[Lane], rank: Rank) -> bool:
    index = bisect_left(ranked, rank, key=BY_RANK)
    if found := index < len(ranked) and ranked[index].rank == rank:
        del ranked[index]
    return found
