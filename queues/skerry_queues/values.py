"""A message's key and value as bytes, with no pickles.

A body is the length of a JSON outline, the outline `[key, value]`, and then the raw bytes to which the outline points.
Lists and scalars stand for themselves in it. Each JSON object is a tag with one member, such as `{"tuple": [1, 2]}`.
"""

import json
import struct
import sys
from collections.abc import Iterable
from numbers import Integral
from typing import Any

PAYLOAD_LIMIT = 64 * 1024 * 1024
DEPTH_LIMIT = 100
ELEMENT_SIZE = 8
"""What each element of a list, tuple or dict counts towards the limit, beside its text or data."""

Key = str | int | None
Piece = bytes | memoryview

_OUTLINE_LENGTH = struct.Struct("<I")


def checked_key(key: object) -> Key:
    if key is None or isinstance(key, str):
        return key
    if isinstance(key, Integral) and not isinstance(key, bool):
        return int(key)
    raise TypeError(f"a key must be a str or an int, not {type(key).__name__}")


def encode(key: Key, value: object) -> list[Piece]:
    """The pieces of a body. They may share memory with the value."""
    packer = _Packer()
    outline = json.dumps([key, packer.pack(value, 0)]).encode()
    return [_OUTLINE_LENGTH.pack(len(outline)) + outline, *packer.pieces]


def decode(body: Piece) -> tuple[Key, Any]:
    """The key and the value, which share no memory with the body."""
    view = memoryview(body)
    outline_end = _OUTLINE_LENGTH.size + _OUTLINE_LENGTH.unpack_from(view)[0]
    data = view[outline_end:]

    def unpack(tagged: dict[str, Any]) -> Any:
        ((tag, content),) = tagged.items()
        if tag == "dict":
            return dict(content)
        if tag == "tuple":
            return tuple(content)
        start, stop, *details = content
        if tag == "bytes":
            return bytes(data[start:stop])
        if tag in ("array", "scalar"):
            from skerry_queues import arrays

            array = arrays.restore(data[start:stop], *details)
            return array[()] if tag == "scalar" else array
        import pyarrow.ipc

        reader = pyarrow.ipc.open_stream(bytes(data[start:stop]))
        return reader.read_next_batch() if tag == "batch" else reader.read_all()

    key, value = json.loads(bytes(view[_OUTLINE_LENGTH.size : outline_end]), object_hook=unpack)
    return key, value


class _Packer:
    """Makes a value's outline and sets its raw bytes aside. Sizes are counted before anything is copied."""

    def __init__(self) -> None:
        self.pieces: list[Piece] = []
        self._offset = 0
        self._size = 0
        # No value can come from a library that has not been imported.
        self._numpy = sys.modules.get("numpy")
        self._arrow = sys.modules.get("pyarrow")

    def pack(self, value: object, depth: int) -> object:
        # NumPy comes first, since some of its scalars are also Python floats, strings or bytes.
        if self._numpy and isinstance(value, (self._numpy.ndarray, self._numpy.generic)):
            return self._array(value)
        if value is None or isinstance(value, (int, float)):
            return value
        if isinstance(value, str):
            self._count(len(value) if value.isascii() else len(value.encode(errors="surrogatepass")))
            return value
        if isinstance(value, (bytes, bytearray, memoryview)):
            self._count(memoryview(value).nbytes)
            return {"bytes": self._add_raw_bytes(bytes(value))}
        if isinstance(value, (list, tuple, dict)):
            self._count(ELEMENT_SIZE * len(value))
            return self._container(value, depth + 1)
        if self._arrow and isinstance(value, (self._arrow.Table, self._arrow.RecordBatch)):
            return self._table(value)
        raise TypeError(
            f"a queue cannot carry a value of type {type(value).__name__}: "
            "send bytes, JSON values, NumPy arrays or Arrow tables, alone or in lists and dicts"
        )

    def _container(self, value: list[Any] | tuple[Any, ...] | dict[Any, Any], depth: int) -> object:
        if depth > DEPTH_LIMIT:
            raise ValueError(f"the value contains itself, or is nested more than {DEPTH_LIMIT} deep")
        if isinstance(value, dict):
            return {"dict": [self._each(pair, depth) for pair in value.items()]}
        return {"tuple": self._each(value, depth)} if isinstance(value, tuple) else self._each(value, depth)

    def _each(self, elements: Iterable[object], depth: int) -> list[object]:
        return [self.pack(element, depth) for element in elements]

    def _array(self, value: Any) -> object:
        from skerry_queues import arrays

        array = arrays.plain(value)
        self._count(array.nbytes)
        place = self._add_raw_bytes(arrays.raw_bytes(array))
        return {"scalar" if arrays.is_scalar(value) else "array": [*place, arrays.describe(array.dtype), array.shape]}

    def _table(self, value: Any) -> object:
        import pyarrow.ipc

        self._count(value.nbytes)
        sink = pyarrow.BufferOutputStream()
        with pyarrow.ipc.new_stream(sink, value.schema) as writer:
            writer.write(value)
        return {
            "table" if isinstance(value, pyarrow.Table) else "batch": self._add_raw_bytes(memoryview(sink.getvalue()))
        }

    def _count(self, size: int) -> None:
        self._size += size
        if self._size > PAYLOAD_LIMIT:
            raise ValueError(
                f"a message holds at most {PAYLOAD_LIMIT >> 20} MiB, and this one has at least {self._size:,} bytes: "
                "split it, or write it to an output"
            )

    def _add_raw_bytes(self, piece: Piece) -> tuple[int, int]:
        start = self._offset
        self._offset += len(piece)
        self.pieces.append(piece)
        return start, self._offset
