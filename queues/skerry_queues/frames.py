"""The wire format. A back end stores frames, and knows nothing of what is in them."""

import secrets
import struct
import time
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from skerry_queues.errors import QueueError
from skerry_queues.values import Piece

MAGIC = b"SKQ"
VERSION = 1

CHUNK_SIZE = 1_040_000
"""With its header, a chunk stays under Kafka's default limit of 1 MiB."""

# The magic, the version, a header's six numbers, and the lengths of its two names.
_FIXED = struct.Struct("<3sBBIQqQQHH")


class Kind(IntEnum):
    CHUNK = 0
    END = 1
    """From the publisher. Its sequence is the number of messages before it, so that a lost tail shows."""
    CUT = 2
    """From the controller, which cannot know how much was sent."""
    DAMAGED = 3
    """Never stored. The file reader returns it in place of unreadable frames, none of them newer than `sent_ns`."""


class Header(NamedTuple):
    stream: str
    sender: str
    kind: int
    attempt: int = 0
    sequence: int = 0
    sent_ns: int = 0
    """The publisher's clock, which says which of two partitions holds the newer message."""
    offset: int = 0
    """Where in its message's body this chunk starts."""
    total: int = 0
    """The length of that body."""


def transient_stream(owner: str) -> str:
    """A name for a stream whose end no subscriber waits for: one into a global queue, or one of a command's many."""
    return f"{owner}/{time.time_ns():x}-{secrets.token_hex(4)}"


def birth_ns(stream: str) -> int:
    """When a transient stream began. For any other, 0."""
    _, transient, rest = stream.partition("/")
    return int(rest.partition("-")[0], 16) if transient else 0


def pack(header: Header, pieces: Iterable[Piece] = ()) -> bytes:
    stream, sender = header.stream.encode(), header.sender.encode()
    return b"".join((_FIXED.pack(MAGIC, VERSION, *header[2:], len(stream), len(sender)), stream, sender, *pieces))


def unpack(frame: Piece) -> tuple[Header, memoryview]:
    view = memoryview(frame)
    if len(view) < _FIXED.size or view[: len(MAGIC)] != MAGIC:
        raise QueueError("the topic holds a record that Skerry did not write")
    _, version, *numbers, stream_length, sender_length = _FIXED.unpack_from(view)
    if version != VERSION:
        raise QueueError(f"a message is in format {version}, and this Skerry reads format {VERSION}: use one release")
    middle = _FIXED.size + stream_length
    end = middle + sender_length
    return Header(str(view[_FIXED.size : middle], "utf-8"), str(view[middle:end], "utf-8"), *numbers), view[end:]


def chunks(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    """A body's pieces regrouped, with no copy, so that each group but the last holds `CHUNK_SIZE` bytes."""
    chunk: list[Piece] = []
    free = CHUNK_SIZE
    for piece in pieces:
        rest = memoryview(piece)
        while len(rest) > free:
            yield [*chunk, rest[:free]]
            chunk, rest, free = [], rest[free:], CHUNK_SIZE
        chunk.append(rest)
        free -= len(rest)
    yield chunk
