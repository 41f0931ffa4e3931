"""The entries of a flow's journal, and their encoding.

An entry is a kind, the length of a JSON outline, the outline, and the values to which the outline points.
Those are in the Data Queues' encoding. Numbers and short texts stand in the outline, which is several times faster.
"""

import json
import struct
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

from skerry_engines.errors import EngineError
from skerry_queues import values

Packed = bytes | str | int | float | None
"""A value that can no longer change: bytes are an encoded value, and the rest stand for themselves."""

Firing = tuple[int, int, Sequence[Packed], Sequence[Packed]]
"""One firing: the activity's number, the input from which it took a message, what it sent, and its own events."""

# These stand in a firing in place of an input.
END = -1
EARLY = -2
"""A worker's result that must wait for those before it. Its one event is the message's number."""

_HEAD = struct.Struct("<BQ")
PLAIN = frozenset({int, float, bool, type(None)})
_SHORT = 256


class EntryKind(IntEnum):
    OPEN = 0
    """An attempt's first entry. Whatever an earlier attempt writes after it is ignored."""
    BEGIN = 1
    """Voids all before it, and gives the flow's shape."""
    READY = 2
    """All that was taken over from an earlier run has been copied. Without this, the firings do not count."""
    FIRINGS = 3


def pack(value: Any) -> Packed:
    if type(value) in PLAIN or (type(value) is str and len(value) <= _SHORT):
        return value  # type: ignore[no-any-return]
    try:
        return b"".join(values.encode(None, value))
    except (TypeError, ValueError) as error:
        raise EngineError(f"A persistent flow records its messages and events as a queue would, and {error}.") from None


def unpack(packed: Packed) -> Any:
    return values.decode(packed)[1] if type(packed) is bytes else packed


def encode_entry(kind: EntryKind, content: object) -> bytes:
    pieces: list[bytes] = []
    size = 0

    def set_aside(piece: bytes) -> dict[str, int]:
        nonlocal size
        pieces.append(piece)
        size += len(piece)
        return {"from": size - len(piece), "to": size}

    outline = json.dumps(content, default=set_aside, separators=(",", ":"), check_circular=False).encode()
    return b"".join((_HEAD.pack(kind, len(outline)), outline, *pieces))


def content_of(entry: bytes) -> Any:
    end = _HEAD.size + _HEAD.unpack_from(entry)[1]
    return json.loads(entry[_HEAD.size : end], object_hook=lambda at: entry[end + at["from"] : end + at["to"]])
