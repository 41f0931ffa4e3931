"""Tracks which heaps are stored, and so which are lost."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import pairwise
from typing import Any


@dataclass
class _Run:
    """Heaps `first` to `last` without a gap, and the times of those two."""

    first: int
    last: int
    start: float | None
    end: float | None


class HeapTracker:
    def __init__(self) -> None:
        self.stored = 0
        self.sent: int | None = None
        """How many heaps the sender says that it sent. Without it, any lost from the end go unseen."""
        self._runs = [_Run(-1, -1, None, None)]

    def add(self, sequence: int, time: float) -> bool:
        """False for a heap that is stored already."""
        place = bisect_right(self._runs, sequence, key=lambda run: run.first)
        run = self._runs[place - 1]
        if sequence <= run.last:
            return False
        if sequence == run.last + 1:
            run.last, run.end = sequence, time
        else:
            self._runs.insert(place, run := _Run(sequence, sequence, time, time))
            place += 1
        if place < len(self._runs) and self._runs[place].first == sequence + 1:
            following = self._runs.pop(place)
            run.last, run.end = following.last, following.end
        self.stored += 1
        return True

    @property
    def lost(self) -> int:
        return self._end - self.stored

    def gaps(self) -> list[dict[str, Any]]:
        """Each run of lost heaps, with the times of the stored heaps on either side."""
        runs = [*self._runs, _Run(self._end, self._end, None, None)]
        return [
            {"firstHeap": one.last + 1, "heaps": other.first - one.last - 1, "after": one.end, "before": other.start}
            for one, other in pairwise(runs)
            if other.first > one.last + 1
        ]

    @property
    def _end(self) -> int:
        return max(self._runs[-1].last + 1, self.sent or 0)
