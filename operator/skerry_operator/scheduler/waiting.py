"""The requests that wait, in the order in which they get room."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from skerry_operator.controller.scheduling.estimates import UNKNOWN, Length, Paths
from skerry_operator.core.effects import Request
from skerry_operator.core.state import Instance
from skerry_operator.scheduler.needs import Shape, is_gang
from skerry_operator.scheduler.openings import Openings

if TYPE_CHECKING:
    from skerry_operator.controller.scheduling.account import Account
    from skerry_operator.scheduler.backfill import Booking

BY_RANK = attrgetter("rank")
_NO_PATHS = Paths(0, 0, 0)


class Rank(NamedTuple):
    """The least goes first."""

    batch: bool
    minus_priority: int
    due: float
    """When its block began, brought forward by its urgency."""
    indices: tuple[int, ...]
    minus_path: float
    arrival: int


@dataclass(eq=False)
class Entry:
    """A request that waits."""

    account: Account
    request: Request
    shape: Shape
    tasks: list[Instance]
    """Empty for an errand."""
    rank: Rank
    gang_share: float
    """Of all the machines, if it is a gang."""
    scout: bool = False
    """The first instance of a fan's task whose length is not known. It goes ahead to find out."""
    length: Length = UNKNOWN
    paths: Paths = _NO_PATHS
    lane: Lane | None = None
    booking: Booking | None = None

    @cached_property
    def millicpus(self) -> int:
        return sum(part.need["cpu"] * part.count for part in self.shape)

    @property
    def alone(self) -> bool:
        """Whether it is one pod with no fan behind it, so that little room is at stake if it runs long."""
        return not is_gang(self.shape) and (self.scout or not self.rank.indices)

    @property
    def kind(self) -> tuple[Shape, bool, bool, int]:
        """Lengths count by their powers of two, so that short work that could backfill is not hidden behind long."""
        seconds, known = self.length
        return self.shape, self.account.realtime, known, int(seconds).bit_length() if known or not self.alone else -1


@dataclass(eq=False)
class Lane:
    """Requests that need the same. If the first does not fit, none does."""

    kind: object
    shape: Shape
    realtime: bool
    entries: list[Entry] = field(default_factory=list)
    parts: Shape = ()
    """What must be found for each: its shape and its part of SHARED, or only the latter."""
    placed: bool = True
    """False where Kubernetes is left to find the machines."""
    short: bool = False
    """Whether the free room was too little for it at the last look, and not merely kept for others."""
    openings: dict[bool, Openings] = field(default_factory=dict)
    """Once it has had to wait: in all the free room and, under True, in what is not kept for others."""
    refused_at: float | None = None
    """Set while it fits no machine that there is: when the wait for one ends."""
    avoidable: tuple[object, frozenset[str] | None] = (None, None)
    """The last answer of `Backfill._avoidable`, and before it the state of things that it holds for."""

    @cached_property
    def is_gang(self) -> bool:
        return is_gang(self.shape)

    @property
    def rank(self) -> Rank:
        return self.entries[0].rank


class Line:
    """The requests of all blocks that wait only for room."""

    def __init__(self) -> None:
        self.lanes: list[Lane] = []
        """By the rank of their first entries."""
        self.unreviewed: dict[Lane, None] = {}
        """Those that have yet to be asked whether they can ever fit the machines as they now are."""
        self.wanting_space = 0
        """How many lanes ask for buffer space."""
        self._by_kind: dict[object, Lane] = {}

    @property
    def crowded(self) -> bool:
        return len(self.lanes) > 1 or len(self.lanes[0].entries) > 1

    def add(self, entry: Entry) -> None:
        lane = entry.lane = self._lane_for(entry)
        if lane.entries:
            remove_ranked(self.lanes, lane.rank)
        insort(lane.entries, entry, key=BY_RANK)
        insort(self.lanes, lane, key=BY_RANK)

    def remove(self, entry: Entry) -> None:
        lane, entry.lane = entry.lane, None
        assert lane
        remove_ranked(self.lanes, lane.rank)
        remove_ranked(lane.entries, entry.rank)
        if lane.entries:
            insort(self.lanes, lane, key=BY_RANK)
        else:
            self._close(lane)

    def reorder(self, reestimated: Iterable[Entry]) -> None:
        """After ranks have changed, and the lengths of these entries."""
        moving = [each for each in reestimated if each.lane and each.lane.kind != each.kind]
        for entry in moving:
            entry.lane = self._lane_for(entry)
            entry.lane.entries.append(entry)
        for lane in list(self._by_kind.values()):
            lane.entries = sorted((each for each in lane.entries if each.lane is lane), key=BY_RANK)
            if not lane.entries:
                self._close(lane)
        self.lanes = sorted(self._by_kind.values(), key=BY_RANK)

    def _lane_for(self, entry: Entry) -> Lane:
        if (lane := self._by_kind.get(kind := entry.kind)) is None:
            lane = self._by_kind[kind] = Lane(kind, entry.shape, entry.account.realtime)
            self.unreviewed[lane] = None
            self.wanting_space += any(part.space for part in lane.shape)
        return lane

    def _close(self, lane: Lane) -> None:
        del self._by_kind[lane.kind]
        self.unreviewed.pop(lane, None)
        self.wanting_space -= any(part.space for part in lane.shape)


def remove_ranked(ranked: list[Entry] | list[Lane], rank: Rank) -> bool:
    index = bisect_left(ranked, rank, key=BY_RANK)
    if found := index < len(ranked) and ranked[index].rank == rank:
        del ranked[index]
    return found
