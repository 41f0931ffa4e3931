"""A stream that the receiver stored, as an observation."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from skerry_radio.errors import BadInput
from skerry_radio.formats.reader import CHUNK_BYTES, choose_field, rising
from skerry_radio.receive.heap_tracker import HeapTracker
from skerry_radio.receive.recording import Summary, read_records
from skerry_radio.receive.records import origin_of
from skerry_radio.store import Array
from skerry_radio.visibilities import Visibilities


class Received:
    def __init__(self, folder: Path, field: str = "", column: str = "DATA") -> None:
        if column != "DATA":
            raise BadInput(f"a received stream has only the column DATA, not {column}")
        self._folder = folder
        self.unapplied: Sequence[str] = ()
        self.windows: dict[int, Array] = {}
        summary = Summary.load(folder) if (folder / Summary.filename).exists() else None
        tracker, origin, hands = HeapTracker(), None, dict[int, int]()
        for record in read_records(folder):
            if part := record.visibilities:
                origin = origin or origin_of(record.text)
                if origin_of(record.text) != origin:
                    raise BadInput(f"the stream holds several observations: another begins at heap {record.sequence}")
                tracker.add(record.sequence or 0, record.time)
                if not np.array_equal(self.windows.setdefault(part.window, part.frequencies), part.frequencies):
                    raise BadInput(f"the frequencies of window {part.window} change at heap {record.sequence}")
                if hands.setdefault(part.window, part.data.shape[2]) != part.data.shape[2]:
                    raise BadInput(f"the number of hands of window {part.window} changes at heap {record.sequence}")
        tracker.sent = summary.sent if summary else None
        if origin is None:
            why = f" (ended: {summary.ended}, lost heaps: {tracker.lost})" if summary else ""
            raise BadInput(f"the stream carried no visibilities{why}")
        choose_field({0: origin.field.name}, field)
        self.telescope, self.field, self.antennas = origin.telescope, origin.field, origin.antennas
        notes = list(origin.notes)
        if tracker.lost:
            notes.append(f"{tracker.lost} of {tracker.lost + tracker.stored} heaps were lost in reception.")
        if tracker.sent is None:
            notes.append("The sender's count never came, so heaps may be missing from the end.")
        self.notes: Sequence[str] = notes

    def chunks(self) -> Iterator[Visibilities]:
        gathered: dict[int, list[Visibilities]] = {}
        size = 0
        for record in read_records(self._folder):
            if part := record.visibilities:
                gathered.setdefault(part.window, []).append(part)
                size += record.size
                if size > CHUNK_BYTES:
                    yield from map(_chunk, gathered.values())
                    gathered, size = {}, 0
        yield from map(_chunk, gathered.values())


def _chunk(parts: list[Visibilities]) -> Visibilities:
    whole = Visibilities.joined(parts)
    return replace(whole.select(channels=rising(whole.frequencies)), channels=whole.channels)
