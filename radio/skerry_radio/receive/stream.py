"""The one stream that all sources feed: merged, stored, counted and then published."""

import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from skerry_radio.receive.faults import Faults
from skerry_radio.receive.ftp import Version, completed
from skerry_radio.receive.heap_tracker import HeapTracker
from skerry_radio.receive.merge import Merge
from skerry_radio.receive.recording import Recorder, Summary, recover
from skerry_radio.receive.records import Origin, Record, origin_of

GAPS_IN_RESULT = 20
LEFT_OUT = "left-out"
_TOTALS = ("heaps", "lateHeaps", "stateChanges", "lateStateChanges", "files")


class Stream:
    """Resumes from the records already in the folder."""

    def __init__(
        self,
        folder: Path,
        hold: float,
        count: Callable[[str, int], None],
        faults: Faults,
        publish: Callable[[dict[str, Any]], None] | None,
    ) -> None:
        self.files: set[Version] = set()
        self._tracker = HeapTracker()
        self._folder = folder
        self._count = count
        self._faults = faults
        self._publish = publish
        self._merge = Merge(hold, faults)
        self._totals = Counter(dict.fromkeys(_TOTALS, 0))
        self._origin: Origin | None = None
        for record in recover(folder):
            self._merge.resume_after(record)
            self._admit(record)
            self._totals.update(self._kinds(record))
        self._counted_lost = self._tracker.lost
        (folder / Summary.filename).unlink(missing_ok=True)
        self._recorder = Recorder(folder)
        self._left_out: Recorder | None = None

    def add(self, record: Record) -> None:
        if record.source == "ftp":
            record = replace(record, time=max(self._merge.newest, 0.0))
        self._merge.add(record, time.monotonic())
        self.flush(-math.inf)

    def flush(self, now: float) -> None:
        """Stores the records whose hold has expired by `now`, and those that exceed the memory limit."""
        for record in self._merge.due(now):
            if not self._admit(record):
                self._leave_out(record)
                continue
            self._recorder.write(record)
            for kind in self._kinds(record):
                self._totals[kind] += 1
                self._count(kind, 1)
            if self._publish:
                try:
                    self._publish(record.message())
                except Exception as error:  # a failure to publish must never stop the recording
                    self._faults.add("publishErrors", str(error))
        self._count_lost()

    def close(self) -> None:
        try:
            self.flush(math.inf)
        finally:
            self._recorder.close()
            if self._left_out:
                self._left_out.close()

    def conclude(self, ended: str, sent: int | None) -> dict[str, Any]:
        """The summary of the whole stream, over all attempts."""
        self._tracker.sent = sent
        self._count_lost()
        gaps = self._tracker.gaps()
        Summary(ended=ended, sent=sent, gaps=gaps).save(self._folder)
        losses = {"sentHeaps": sent, "lostHeaps": self._tracker.lost, "gaps": gaps[:GAPS_IN_RESULT]}
        return {"ended": ended, **self._totals, **losses, "faults": self._faults.latest}

    def _leave_out(self, record: Record) -> None:
        """It does not belong in this stream, but it may never be sent again."""
        if self._left_out is None:
            (self._folder / LEFT_OUT).mkdir(exist_ok=True)
            self._left_out = Recorder(self._folder / LEFT_OUT)
        self._left_out.write(record)

    def _count_lost(self) -> None:
        if (lost := self._tracker.lost) != self._counted_lost:
            self._count("lostHeaps", lost - self._counted_lost)  # less, when a late heap fills a gap
            self._counted_lost = lost

    def _admit(self, record: Record) -> bool:
        if record.source != "spead":
            return True
        origin = origin_of(record.text)
        self._origin = self._origin or origin
        if origin is not self._origin and origin != self._origin:
            self._faults.add("foreignHeaps", f"they belong to another observation, of {origin.field.name}")
            return False
        if not self._tracker.add(record.sequence or 0, record.time):
            self._count("repeatedHeaps", 1)
            return False
        return True

    def _kinds(self, record: Record) -> list[str]:
        """The totals that a stored record adds to."""
        if record.source == "spead":
            return ["heaps", "lateHeaps"] if record.late else ["heaps"]
        if record.source == "tango":
            return ["stateChanges", "lateStateChanges"] if record.late else ["stateChanges"]
        if version := completed(record):
            self.files.add(version)
        return ["files"] if version else []
