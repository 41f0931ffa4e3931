"""Putting the records of several sources in order of time, with bounded delay and memory."""

import heapq
import math
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from skerry_radio.receive.faults import Faults
from skerry_radio.receive.records import Record

HELD_BYTES = 32 << 20
WRONG_CLOCK = 86400.0  # seconds; state that is further ahead of the heaps must come from a different clock

_Place = tuple[float, int, int]  # time, then state before heaps and heaps by number, then arrival


class Merge:
    """Holds each record for `hold` seconds, so that earlier ones can overtake it. One that comes later is `late`."""

    def __init__(self, hold: float, faults: Faults, limit: int = HELD_BYTES) -> None:
        self.newest = -math.inf
        """The time that the stream has reached."""
        self._hold = hold
        self._faults = faults
        self._limit = limit
        self._held: list[tuple[_Place, int, Record]] = []
        self._deadlines: deque[tuple[float, _Place]] = deque()
        self._bytes = 0
        self._arrivals = count()
        self._last_heap = self._last = -math.inf

    def resume_after(self, record: Record) -> None:
        """Note a record that is already stored."""
        if not record.late:
            self._last = record.time
            self._last_heap = record.time if record.source == "spead" else self._last_heap
        self.newest = max(self.newest, record.time)

    def add(self, record: Record, now: float) -> None:
        number = (record.sequence or 0) if record.source == "spead" else -1
        place, size = (record.time, number, next(self._arrivals)), record.size
        heapq.heappush(self._held, (place, size, record))
        self._deadlines.append((now + self._hold, place))
        self._bytes += size
        self.newest = max(self.newest, record.time)

    def due(self, now: float) -> Iterator[Record]:
        """The records whose hold has expired or that exceed the memory limit, preceded by all earlier ones."""
        while self._deadlines and (self._deadlines[0][0] <= now or self._bytes > self._limit):
            _, place = self._deadlines.popleft()
            while self._held and self._held[0][0] <= place:
                yield self._release()

    def _release(self) -> Record:
        _, size, record = heapq.heappop(self._held)
        self._bytes -= size
        if record.source == "spead" and self._last_heap <= record.time < self._last - WRONG_CLOCK:
            # One such reading must not make a whole observation late.
            self._faults.add("clockErrors", f"telescope state is {self._last - record.time:.0f} s ahead of the heaps")
        elif record.time < self._last:
            return replace(record, late=True)
        self.resume_after(record)
        return record
