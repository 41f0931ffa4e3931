"""A journal's entries as frames on a topic, and back."""

import struct
from collections.abc import Iterator

from skerry_engines.errors import EngineError
from skerry_queues import MessagesLost

VERSION = 1
_CHUNK_SIZE = 1_000_000

# The version, the writer's token, its attempt, the frame's number in that attempt, and whether it ends an entry.
_HEADER = struct.Struct("<B16sIQ?")


class Framer:
    def __init__(self, token: bytes, attempt: int) -> None:
        self._token, self._attempt = token, attempt
        self._number = 0

    def frames(self, entry: bytes) -> Iterator[bytes]:
        for start in range(0, len(entry), _CHUNK_SIZE):
            stop = start + _CHUNK_SIZE
            yield (
                _HEADER.pack(VERSION, self._token, self._attempt, self._number, stop >= len(entry)) + entry[start:stop]
            )
            self._number += 1

    def mark(self) -> bytes:
        """A frame for another run's topic. It is of no attempt, so every other reader passes over it."""
        return _HEADER.pack(VERSION, self._token, 0, 0, False)


def entries_before(token: bytes, frames: Iterator[bytes]) -> Iterator[bytes]:
    """Each whole entry, once, up to the first frame with this token."""
    attempt, expected, chunks = 1, 0, list[bytes]()
    for frame in frames:
        if frame[0] != VERSION:
            raise EngineError(f"The flow's journal is in format {frame[0]}, and this Skerry reads format {VERSION}.")
        _, writer, its_attempt, number, is_last = _HEADER.unpack_from(frame)
        if writer == token:
            return
        if its_attempt > attempt:
            attempt, expected, chunks = its_attempt, 0, []
        # An attempt that has been replaced may write on, and a write that timed out may land twice.
        if its_attempt < attempt or number < expected:
            continue
        if number > expected:
            raise MessagesLost(f"the flow's journal has a gap, at frame {expected} of attempt {attempt}")
        expected += 1
        chunks.append(frame[_HEADER.size :])
        if is_last:
            yield b"".join(chunks)
            chunks = []
