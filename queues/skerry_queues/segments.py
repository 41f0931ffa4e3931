"""One partition of an embedded topic: an append-only file or, under retention, a row of them.

A file's head says where its last whole record ends. A writer locks the file, writes a record there, and only then moves
that mark. So no reader sees what a writer left when it was killed, and the next writer writes over it.

A position counts the bytes of all the records before it. A file is named after the position at which it starts, and
is never written again once it is full.
"""

import fcntl
import math
import os
import struct
import zlib
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

from skerry_queues.broker import SEGMENTS, Record
from skerry_queues.errors import MessagesLost, MissingTopic, QueueError

STAMP = b"skerry queue v1\n"
_HEAD = struct.Struct(f"<{len(STAMP)}sQ")  # the stamp, and the mark
_RECORD = struct.Struct("<II")  # the length and checksum of the frame that follows
EMPTY = _HEAD.pack(STAMP, _HEAD.size)

RETENTION_FILE = "retention"
READ_SIZE = 256 * 1024


class Partition:
    """No file stays open, so a topic may have more partitions than a process has descriptors."""

    def __init__(self, folder: Path, number: int) -> None:
        self._folder, self._number = folder, number
        self._base = 0
        self._path = self._segment(0)
        self._unsynced: set[Path] = set()

    def append(self, frame: bytes) -> None:
        while True:
            with suppress(FileNotFoundError), self._path.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                mark = _mark(file)
                if mark < self._full:
                    file.seek(mark)
                    file.write(_RECORD.pack(len(frame), zlib.crc32(frame)))
                    file.write(frame)
                    file.flush()
                    os.pwrite(file.fileno(), _HEAD.pack(STAMP, file.tell()), 0)
                    self._unsynced.add(self._path)
                    return
                self._unsynced = set(filter(Path.exists, self._unsynced))
                self._roll(self._base + mark - _HEAD.size)
            self._turn_to(self._bases()[-1])

    def sync(self) -> None:
        while self._unsynced:
            try:
                with self._unsynced.pop().open("r+b") as file:
                    os.fsync(file)
            except FileNotFoundError:
                self._bases()  # raises, unless it was retention that removed the file

    def span(self) -> range:
        while True:
            bases = self._bases()
            with suppress(FileNotFoundError), self._segment(bases[-1]).open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH)
                return range(bases[0], bases[-1] + _mark(file) - _HEAD.size)

    def position_at(self, time: float) -> int:
        """The start of the first file that has been written since then."""
        bases = self._bases()
        try:
            base = next((each for each in bases if self._segment(each).stat().st_mtime >= time - 1), bases[-1])
        except FileNotFoundError:
            return 0
        return base if base > bases[0] else 0

    def read(self, position: int) -> list[Record]:
        """Some records from this position on or, if it has been removed, from the oldest."""
        while True:
            offset = max(position - self._base, 0) + _HEAD.size
            with suppress(FileNotFoundError):
                if self._path.stat().st_size == offset and _HEAD.size < offset < self._full:
                    return []  # nothing new, which is the usual case
                with self._path.open("rb") as file:
                    fcntl.flock(file, fcntl.LOCK_SH)
                    mark = _mark(file)
                    fcntl.flock(file, fcntl.LOCK_UN)
                    if offset < mark or mark < self._full:
                        return self._records(file, offset, mark)
            bases = self._bases()
            base = max((each for each in bases if each <= position), default=bases[0])
            if base == self._base:
                return []
            self._turn_to(base)

    def _records(self, file: BinaryIO, offset: int, mark: int) -> list[Record]:
        records, shift, stop = [], self._base - _HEAD.size, min(mark, offset + READ_SIZE)
        file.seek(offset)
        while offset < stop:
            length, checksum = _RECORD.unpack(file.read(_RECORD.size).ljust(_RECORD.size, b"\0"))
            frame = file.read(min(length, mark - offset))
            if not frame or zlib.crc32(frame) != checksum:
                raise MessagesLost(f"{file.name} is damaged at byte {offset}")
            start, offset = offset, offset + _RECORD.size + length
            records.append(Record(self._number, start + shift, offset + shift, frame))
        return records

    def _roll(self, end: int) -> None:
        """Follow the full file, whose lock we hold, with an empty one, and remove those that are past retention."""
        if (bases := self._bases())[-1] != self._base:
            return
        draft = self._folder / f"{self._number}.draft"
        draft.write_bytes(EMPTY)
        draft.replace(self._segment(end))
        for base, following in pairwise(bases):
            if end - following >= self._retention:
                self._segment(base).unlink(missing_ok=True)

    @cached_property
    def _retention(self) -> float:
        try:
            return int((self._folder / RETENTION_FILE).read_text())
        except FileNotFoundError:
            return math.inf

    @property
    def _full(self) -> float:
        """The mark at which a file is full."""
        return _HEAD.size + self._retention / SEGMENTS

    def _bases(self) -> list[int]:
        names = (path.name.split(".") for path in self._folder.glob(f"{self._number}.*log"))
        if not (bases := sorted(int(name[1]) if len(name) == 3 else 0 for name in names)):
            raise MissingTopic.named(self._folder.name)
        return bases

    def _turn_to(self, base: int) -> None:
        self._base, self._path = base, self._segment(base)

    def _segment(self, base: int) -> Path:
        return self._folder / (f"{self._number}.{base}.log" if base else f"{self._number}.log")


def _mark(file: BinaryIO) -> int:
    head = os.pread(file.fileno(), _HEAD.size, 0)
    if len(head) < _HEAD.size or not head.startswith(STAMP):
        raise QueueError(f"{file.name} is damaged, or in a format that this Skerry does not read")
    return int(_HEAD.unpack(head)[1])
