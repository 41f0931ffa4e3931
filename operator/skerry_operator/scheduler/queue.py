"""The waiting requests in order of rank. Like requests share a lane, so a pass costs the same however many wait."""

from bisect import bisect_left, insort
from dataclasses import dataclass, field
from operator import attrgetter

from skerry_operator.scheduler.requests import Request, Shape

BY_RANK = attrgetter("rank")


@dataclass(eq=False)
class Lane:
    """Requests that need the same. If the first cannot start, none can."""

    shape: Shape
    requests: list[Request] = field(default_factory=list)
    parts: Shape = ()
    """What must be found for each: its shape and its part of SHARED, or only the latter."""
    placed: bool = True
    """False where Kubernetes is left to find the machines."""
    refuse_at: float | None = None
    """Set while it fits no machine that there is: when the wait for one ends."""

    @property
    def rank(self) -> tuple[float, ...]:
        return self.requests[0].rank


class Queue:
    def __init__(self) -> None:
        self.lanes: list[Lane] = []
        self.lane_of: dict[Request, Lane] = {}
        self.unchecked: dict[Lane, None] = {}
        """Lanes that have yet to be checked against the machines as they now are."""
        self.wanting_space = 0
        """How many requests ask for buffer space."""
        self._by_kind: dict[object, Lane] = {}

    def add(self, request: Request) -> None:
        if lane := self._by_kind.get(_kind(request)):
            remove_ranked(self.lanes, lane.rank)
        else:
            lane = self._by_kind[_kind(request)] = Lane(request.shape)
            self.unchecked[lane] = None
        self.lane_of[request] = lane
        self.wanting_space += any(part.space for part in lane.shape)
        insort(lane.requests, request, key=BY_RANK)
        insort(self.lanes, lane, key=BY_RANK)

    def remove(self, request: Request) -> None:
        lane = self.lane_of.pop(request)
        self.wanting_space -= any(part.space for part in lane.shape)
        remove_ranked(self.lanes, lane.rank)
        remove_ranked(lane.requests, request.rank)
        if lane.requests:
            insort(self.lanes, lane, key=BY_RANK)
        else:
            del self._by_kind[_kind(request)]
            self.unchecked.pop(lane, None)


def _kind(request: Request) -> object:
    """Run times count by their powers of two, so that short work that could backfill is not hidden behind long."""
    return request.shape, request.client.realtime, request.runtime.known, int(request.runtime.seconds).bit_length()


def remove_ranked(ranked: list[Request] | list[Lane], rank: tuple[float, ...]) -> bool:
    index = bisect_left(ranked, rank, key=BY_RANK)
    if found := index < len(ranked) and ranked[index].rank == rank:
        del ranked[index]
    return found
