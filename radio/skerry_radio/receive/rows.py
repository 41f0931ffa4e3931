"""Records as rows of Arrow: one batch of an IPC stream for each."""

from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from skerry_radio.receive.records import Record
from skerry_radio.store import Array
from skerry_radio.visibilities import Visibilities

FORMAT_KEY, FORMAT = b"skerry.stream", b"1"

_PLAIN = {
    "source": pa.string(),
    "time": pa.float64(),
    "late": pa.bool_(),
    "sequence": pa.int64(),
    "name": pa.string(),
    "text": pa.string(),
    "content": pa.binary(),
}
_ARRAYS = {
    "channels": np.int32,
    "frequencies": np.float64,
    "antenna1": np.int32,
    "antenna2": np.int32,
    "uvw": np.float64,
    "data": np.complex64,
    "weight": np.float32,
}
# Arrow has no complex numbers, so `data` holds real and imaginary parts in turn.
_LISTS = {name: pa.list_(pa.from_numpy_dtype(kind(0).real.dtype)) for name, kind in _ARRAYS.items()}
SCHEMA = pa.schema(_PLAIN | {"window": pa.int32()} | _LISTS, {FORMAT_KEY: FORMAT})


def from_row(row: pa.RecordBatch) -> Record:
    """Its arrays are views of the row."""
    plain = {name: row[name][0].as_py() for name in _PLAIN}
    if plain["source"] != "spead":
        return Record(**plain)
    arrays = {name: row[name].values.to_numpy().view(kind) for name, kind in _ARRAYS.items()}
    rows = len(arrays["antenna1"])
    shape = (rows, len(arrays["channels"]), -1)
    arrays["uvw"] = arrays["uvw"].reshape(rows, 3)
    arrays["data"] = arrays["data"].reshape(shape)
    arrays["weight"] = arrays["weight"].reshape(shape)
    part = Visibilities(window=row["window"][0].as_py(), time=np.full(rows, plain["time"]), **arrays)
    return Record(**plain, visibilities=part)


def serialised(record: Record) -> tuple[list[Any], int]:
    """The buffers that make up its row, and their total size. The arrays are not copied.

    All that lies between a row's values depends on their sizes alone, so Arrow lays that out once for many rows.
    """
    values = _values(record)
    gaps, size = _frame(tuple([(name, value.nbytes) for name, value in values.items()]))
    pieces: list[Any] = [*gaps, *values.values()]
    pieces[::2], pieces[1::2] = gaps, values.values()
    return pieces, size


def _values(record: Record) -> dict[str, Array | np.generic | memoryview]:
    """Those that are not null, in the schema's order."""
    values: dict[str, Any] = {
        "source": memoryview(record.source.encode()),
        "time": np.float64(record.time),
        "late": np.bool_(record.late),
    }
    if record.sequence is not None:
        values["sequence"] = np.int64(record.sequence)
    if record.name is not None:
        values["name"] = memoryview(record.name.encode())
    values["text"] = memoryview(record.text.encode())
    if record.content is not None:
        values["content"] = memoryview(record.content)
    if part := record.visibilities:
        values["window"] = np.int32(part.window)
        for name, kind in _ARRAYS.items():
            values[name] = np.ascontiguousarray(getattr(part, name), kind)
    return values


@lru_cache(maxsize=256)
def _frame(sizes: tuple[tuple[str, int], ...]) -> tuple[list[bytes], int]:
    """What comes before, between and after values of these sizes, and the size of the whole."""
    columns = [_blank(field.type, dict(sizes).get(field.name)) for field in SCHEMA]
    whole = pa.RecordBatch.from_arrays(columns, schema=SCHEMA).serialize()
    row = pa.ipc.read_record_batch(whole, SCHEMA)  # a view, so its addresses tell where each value went
    gaps, end = [], 0
    for name, size in sizes:
        start = row[name].buffers()[-1].address - whole.address if size else end
        gaps.append(whole[end:start].to_pybytes())
        end = start + size
    return [*gaps, whole[end:].to_pybytes()], whole.size


def _blank(kind: pa.DataType, size: int | None) -> pa.Array:
    if size is None:
        return pa.nulls(1, kind)
    if pa.types.is_list(kind):
        length = size // kind.value_type.byte_width
        return pa.ListArray.from_arrays([0, length], pa.repeat(pa.scalar(0, kind.value_type), length))
    if pa.types.is_primitive(kind):
        return pa.array([0]).cast(kind)
    return pa.array([bytes(size)], kind)
