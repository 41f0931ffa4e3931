"""One partition of an embedded topic: an append-only file or, under retention, a series of segment files.

A file's header holds the committed offset, where its last whole record ends. A writer locks the file, writes a record
there, and only then advances the offset. So no reader sees a killed writer's partial record, which is overwritten.

A position counts the bytes of all the records before it. A file is named after the position at which it starts, and
is never written again once it is full.

After a power cut, the committed offset may lie beyond the records that reached the disk, or before records that were
already read. A partition that keeps everything then raises. One under retention must stay in use, so it returns a
placeholder frame for the damage, and reads on.
"""

import fcntl
import math
import os
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

from skerry_buffer.files import sync
from skerry_queues import frames
from skerry_queues.broker import SEGMENTS, Record
from skerry_queues.errors import MessagesLost, MissingTopic, QueueError

STAMP = b"skerry queue v1\n"
_HEAD = struct.Struct(f"<{len(STAMP)}sQ")  # the stamp, and the committed offset
_RECORD = struct.Struct("<II")  # the length and checksum of the frame that follows
EMPTY = _HEAD.pack(STAMP, _HEAD.size)

RETENTION_FILE = "retention"
READ_SIZE = 256 * 1024
_TICK_NS = 20_000_000  # files are stamped by a clock that lags by up to this


class Partition:
    """No file stays open, so a topic may have more partitions than a process has descriptors."""

    def __init__(self, folder: Path, number: int) -> None:
        self._folder, self._number = folder, number
        self._base = 0
        self._path = self._segment(0)
        self._unsynced: set[Path] = set()
        self._first_bases: list[int] = []
        self._end_seen = -1

    def append(self, frame: bytes) -> None:
        self._find_first_segment(math.inf)
        while True:
            with suppress(FileNotFoundError), self._path.open("r+b") as file, _locked(file, fcntl.LOCK_EX):
                committed = _committed_end(file)
                if committed < self._full:
                    file.seek(committed)
                    file.write(_RECORD.pack(len(frame), zlib.crc32(frame)))
                    file.write(frame)
                    file.flush()
                    os.pwrite(file.fileno(), _HEAD.pack(STAMP, file.tell()), 0)
                    self._unsynced.add(self._path)
                    return
                self._unsynced = set(filter(Path.exists, self._unsynced))
                self._roll(self._base + committed - _HEAD.size)
            self._select_segment(self._bases()[-1])

    def sync(self) -> None:
        while self._unsynced:
            try:
                sync(self._unsynced.pop())
            except FileNotFoundError:
                self._bases()  # raises, unless it was retention that removed the file

    def span(self) -> range:
        while True:
            bases = self._bases()
            with suppress(FileNotFoundError), self._segment(bases[-1]).open("rb") as file, _locked(file, fcntl.LOCK_SH):
                return range(bases[0], bases[-1] + _committed_end(file) - _HEAD.size)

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
        self._find_first_segment(position)
        while True:
            offset = max(position - self._base, 0) + _HEAD.size
            with suppress(FileNotFoundError):
                if position == self._end_seen and self._path.stat().st_size == offset and offset > _HEAD.size:
                    return []  # nothing new, which is the usual case
                with self._path.open("rb") as file:
                    with _locked(file, fcntl.LOCK_SH):
                        committed = _committed_end(file)
                    following = next((base for base in self._first_bases if base > self._base), None)
                    if offset < committed:
                        return self._records(file, offset, committed) or [self._damage(file, offset, committed)]
                    if following is not None and position < following:  # the file has lost its end
                        return [_damaged(self._number, position, following, _written_ns(file))]
                    if following is None and committed < self._full:
                        if offset > committed:
                            return [self._damage(file, offset, committed)]
                        self._end_seen = position
                        return []
            base = _base_of(position, self._bases())
            if base == self._base:
                return []
            self._select_segment(base)

    def truncate_at_damage(self) -> bool:
        self._select_segment(self._bases()[-1])
        with self._path.open("r+b") as file, _locked(file, fcntl.LOCK_EX):
            offset, committed = _HEAD.size, _committed_end(file)
            while records := self._records(file, offset, committed):
                offset += records[-1].stop - records[0].start
            if offset < committed:
                os.pwrite(file.fileno(), _HEAD.pack(STAMP, offset), 0)
                file.truncate(offset)
            return offset < committed

    def _find_first_segment(self, position: float) -> None:
        """Start at the right file: after a power cut, one that is not full need not be the last."""
        if not self._first_bases and self._retention < math.inf:
            self._first_bases = self._bases()
            self._select_segment(_base_of(position, self._first_bases))

    def _records(self, file: BinaryIO, offset: int, committed: int) -> list[Record]:
        """Some of those before the first that is damaged."""
        records, shift, stop = [], self._base - _HEAD.size, min(committed, offset + READ_SIZE)
        file.seek(offset)
        while offset < stop and (frame := _next_frame(file, committed - offset)):
            start, offset = offset, offset + _RECORD.size + len(frame)
            records.append(Record(self._number, start + shift, offset + shift, frame))
        return records

    def _damage(self, file: BinaryIO, offset: int, committed: int) -> Record:
        """A placeholder for the bytes from here to the next whole record."""
        if self._retention == math.inf:
            raise MessagesLost(f"{file.name} is damaged at byte {offset}")
        shift = self._base - _HEAD.size
        if offset > committed:  # newer records have taken the place of some that were read
            return _damaged(self._number, offset + shift, self._base, _written_ns(file))
        file.seek(offset)
        for found in re.finditer(frames.MAGIC, file.read(committed - offset)):
            start = offset + found.start() - _RECORD.size
            file.seek(start)
            if start > offset and (frame := _next_frame(file, committed - start)):
                next_sent_ns = frames.unpack(frame)[0].sent_ns
                return _damaged(self._number, offset + shift, start + shift, next_sent_ns or _written_ns(file))
        return _damaged(self._number, offset + shift, committed + shift, _written_ns(file))

    def _roll(self, end: int) -> None:
        """Follow the full file, whose lock we hold, with an empty one, and remove those that are past retention."""
        if (bases := self._bases())[-1] != self._base:
            return
        draft = self._folder / f"{self._number}.draft"
        draft.write_bytes(EMPTY)
        sync(draft)
        draft.replace(self._segment(end))
        sync(self._folder)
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
        """The committed offset at which a file is full."""
        return _HEAD.size + self._retention / SEGMENTS

    def _bases(self) -> list[int]:
        names = (path.name.split(".") for path in self._folder.glob(f"{self._number}.*log"))
        if not (bases := sorted(int(name[1]) if len(name) == 3 else 0 for name in names)):
            raise MissingTopic.named(self._folder.name)
        return bases

    def _select_segment(self, base: int) -> None:
        self._base, self._path = base, self._segment(base)

    def _segment(self, base: int) -> Path:
        return self._folder / (f"{self._number}.{base}.log" if base else f"{self._number}.log")


@contextmanager
def _locked(file: BinaryIO, how: int) -> Iterator[None]:
    """Closing the file would not unlock it if another thread had forked meanwhile."""
    fcntl.flock(file, how)
    try:
        yield
    finally:
        fcntl.flock(file, fcntl.LOCK_UN)


def _base_of(position: float, bases: list[int]) -> int:
    return max((base for base in bases if base <= position), default=bases[0])


def _next_frame(file: BinaryIO, available: int) -> bytes | None:
    """None if the record is damaged."""
    length, checksum = _RECORD.unpack(file.read(_RECORD.size).ljust(_RECORD.size, b"\0"))
    frame = file.read(length) if length <= available - _RECORD.size else b""
    return frame if frame and zlib.crc32(frame) == checksum else None


def _damaged(partition: int, start: int, stop: int, sent_ns: int) -> Record:
    return Record(partition, start, stop, frames.pack(frames.Header("", "", frames.Kind.DAMAGED, sent_ns=sent_ns)))


def _written_ns(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_mtime_ns + _TICK_NS


def _committed_end(file: BinaryIO) -> int:
    head = os.pread(file.fileno(), _HEAD.size, 0)
    if len(head) < _HEAD.size or not head.startswith(STAMP):
        raise QueueError(f"{file.name} is damaged, or in a format that this Skerry does not read")
    return int(_HEAD.unpack(head)[1])
