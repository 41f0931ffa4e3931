"""The records of a received stream, as queue messages and as Arrow rows."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from skerry_radio.store import Array
from skerry_radio.visibilities import Field, Visibilities

UNIX_EPOCH = 40_587 * 86400.0  # as MJD, in seconds
FORMAT_KEY, FORMAT = b"skerry.stream", b"1"

# Arrow has no complex numbers, so `data` holds real and imaginary parts in turn.
_ARRAYS = {
    "channels": pa.int32(),
    "frequencies": pa.float64(),
    "antenna1": pa.int32(),
    "antenna2": pa.int32(),
    "uvw": pa.float64(),
    "data": pa.float32(),
    "weight": pa.float32(),
}
_PLAIN = {
    "source": pa.string(),
    "time": pa.float64(),
    "late": pa.bool_(),
    "sequence": pa.int64(),
    "name": pa.string(),
    "text": pa.string(),
    "content": pa.binary(),
}
SCHEMA = pa.schema(
    _PLAIN | {"window": pa.int32()} | {name: pa.list_(kind) for name, kind in _ARRAYS.items()}, {FORMAT_KEY: FORMAT}
)
_ABSENT = {field.name: pa.nulls(1, field.type) for field in SCHEMA}


class Origin(BaseModel):
    """Which observation a heap belongs to."""

    telescope: str
    field: Field
    antennas: list[str]
    start: float  # MJD, in seconds


@lru_cache(maxsize=4)
def origin_of(text: str) -> Origin:
    return Origin.model_validate_json(text)


@dataclass(frozen=True)
class Record:
    """A heap of visibilities, a change of telescope state, or a piece of a file."""

    source: Literal["spead", "tango", "ftp"]
    time: float  # MJD, in seconds
    text: str  # JSON: a heap's Origin, an attribute's reading, or a file's size and date
    name: str | None = None  # of the attribute or file
    sequence: int | None = None  # a heap's number, or a piece's offset in its file
    content: bytes | None = None
    visibilities: Visibilities | None = None
    late: bool = False

    @property
    def size(self) -> int:
        """Roughly, in bytes of memory."""
        arrays = sum(getattr(self.visibilities, name).nbytes for name in _ARRAYS) if self.visibilities else 0
        return 1000 + len(self.text) + len(self.content or b"") + arrays

    def message(self) -> dict[str, Any]:
        return vars(self) | {"visibilities": self.visibilities and vars(self.visibilities)}

    @classmethod
    def from_message(cls, value: dict[str, Any]) -> Self:
        arrays = value["visibilities"]
        return replace(cls(**value), visibilities=arrays and Visibilities(**arrays))

    def row(self) -> pa.RecordBatch:
        """It shares the arrays' memory."""
        columns = _ABSENT | {name: _one(name, getattr(self, name)) for name in _PLAIN if name != "content"}
        if self.content is not None:
            columns["content"] = pa.array([self.content], pa.binary())
        if part := self.visibilities:
            columns["window"] = _one("window", part.window)
            columns |= {name: _one_list(name, getattr(part, name)) for name in _ARRAYS}
        return pa.RecordBatch.from_arrays(list(columns.values()), schema=SCHEMA)

    @classmethod
    def from_row(cls, row: pa.RecordBatch) -> Self:
        plain = {name: row[name][0].as_py() for name in _PLAIN}
        if plain["source"] != "spead":
            return cls(**plain)
        arrays = {name: row[name].values.to_numpy() for name in _ARRAYS}
        rows = len(arrays["antenna1"])
        shape = (rows, len(arrays["channels"]), -1)
        arrays["uvw"] = arrays["uvw"].reshape(rows, 3)
        arrays["data"] = arrays["data"].view(np.complex64).reshape(shape)
        arrays["weight"] = arrays["weight"].reshape(shape)
        part = Visibilities(window=row["window"][0].as_py(), time=np.full(rows, plain["time"]), **arrays)
        return cls(**plain, visibilities=part)


@lru_cache(maxsize=32)  # most values are those of the record before
def _one(name: str, value: object) -> pa.Array:
    return pa.array([value], _ABSENT[name].type)


def _one_list(name: str, array: Array) -> pa.Array:
    # From buffers, which takes a fraction of the time of pa.array.
    kind = _ARRAYS[name]
    length = array.nbytes // kind.byte_width
    values = pa.Array.from_buffers(kind, length, [None, pa.py_buffer(np.ascontiguousarray(array))])
    offsets = pa.py_buffer(np.array([0, length], np.int32))
    return pa.Array.from_buffers(_ABSENT[name].type, 1, [None, offsets], children=[values])
