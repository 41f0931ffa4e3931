"""An observation as a correlator would give it: one time stamp of one window at a time, in order."""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from skerry_radio.formats.reader import Reader
from skerry_radio.visibilities import BY_ROW, Visibilities

HEAP_BYTES = 1 << 20


def dumps(reader: Reader, scratch: Path) -> Iterator[Visibilities]:
    """A file's rows may lie in any order, so its chunks are sorted, set aside in `scratch` and merged."""
    path, chunks = scratch / "sorted", []
    with path.open("wb") as file:
        for chunk in reader.chunks():
            timed = np.flatnonzero(np.isfinite(chunk.time))
            if len(timed):
                rows = chunk.select(timed[np.argsort(chunk.time[timed], kind="stable")])
                places = {}
                for name in BY_ROW:
                    array = getattr(rows, name)
                    places[name] = (array.shape, array.dtype, file.tell())
                    file.write(array.tobytes())
                chunks.append((rows.select(np.arange(0)), places))
    if not chunks:
        return iter(())
    stored = np.memmap(path, mode="r")
    parts = []
    for empty, places in chunks:
        arrays: dict[str, Any] = {
            name: np.ndarray(shape, kind, stored, at) for name, (shape, kind, at) in places.items()
        }
        parts.append(_cut(replace(empty, **arrays)))
    return heapq.merge(*parts, key=lambda part: (part.time[0], part.window))


def _cut(chunk: Visibilities) -> Iterator[Visibilities]:
    step = max(1, HEAP_BYTES // sum(getattr(chunk, name)[:1].nbytes for name in BY_ROW))
    first = 0
    while first < len(chunk.time):
        end = min(first + step, int(np.searchsorted(chunk.time, chunk.time[first], side="right")))
        yield chunk.select(slice(first, end))
        first = end
