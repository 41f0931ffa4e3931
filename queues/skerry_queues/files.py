"""Embedded Data Queues: a folder for each topic, and in it an append-only file for each partition.

A file's head says where its last whole record ends. A writer locks the file, writes a record there, and only then moves
that mark. So no reader sees what a writer left when it was killed, and the next writer writes over it.
"""

import errno
import fcntl
import os
import shutil
import struct
import time
import uuid
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

from skerry_queues.broker import Broker, Entry, Reader, Writer
from skerry_queues.errors import MessagesLost, MissingTopic, QueueError

STAMP = b"skerry queue v1\n"
_HEAD = struct.Struct(f"<{len(STAMP)}sQ")  # the stamp, and the mark
_RECORD = struct.Struct("<II")  # the length and checksum of the frame that follows

READ_SIZE = 256 * 1024
# A reader looks again after a tenth of the time for which it has seen nothing, within these bounds.
SHORTEST_PAUSE, LONGEST_PAUSE = 0.0001, 0.005


class FileBroker(Broker):
    def __init__(self, root: Path) -> None:
        super().__init__()
        self._root = root

    def writer(self, topic: str, patience: float) -> Writer:
        return _FileWriter(self._root / topic)

    def reader(self, topic: str, partitions: Sequence[int]) -> Reader:
        return _FileReader(self._root / topic, partitions)

    def _create(self, topic: str, partitions: int) -> int:
        folder = self._root / topic
        if not folder.exists():
            with self._aside() as draft:
                draft.mkdir(parents=True)
                for partition in range(partitions):
                    _log(draft, partition).write_bytes(_HEAD.pack(STAMP, _HEAD.size))
                try:
                    draft.rename(folder)
                except OSError as error:
                    if error.errno != errno.ENOTEMPTY:  # someone else has just made it
                        raise
        return len(list(folder.glob("*.log")))

    def _delete(self, topics: list[str]) -> None:
        for topic in topics:
            with self._aside() as doomed, suppress(FileNotFoundError):
                (self._root / topic).rename(doomed)

    def _names(self) -> list[str]:
        return [log.parent.name for log in self._root.glob("[!.]*/0.log")]

    @contextmanager
    def _aside(self) -> Iterator[Path]:
        """A passing name that is no topic's, so that a topic appears and disappears whole."""
        path = self._root / f".{uuid.uuid4().hex}"
        try:
            yield path
        finally:
            if path.exists():
                shutil.rmtree(path)


class _FileWriter:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._unsynced: dict[int, Path] = {}

    def append(self, partition: int, frame: bytes) -> None:
        if partition not in self._unsynced:
            self._unsynced[partition] = _log(self._folder, partition)
        with _opened(self._unsynced[partition], "r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(_mark(file))
            file.write(_RECORD.pack(len(frame), zlib.crc32(frame)))
            file.write(frame)
            file.flush()
            os.pwrite(file.fileno(), _HEAD.pack(STAMP, file.tell()), 0)

    def flush(self) -> None:
        for log in self._unsynced.values():
            with _opened(log, "r+b") as file:
                os.fsync(file)
        self._unsynced.clear()

    def close(self) -> None:
        """No file stays open, so a topic may have more partitions than a process has descriptors."""


class _FileReader:
    def __init__(self, folder: Path, partitions: Sequence[int]) -> None:
        self._logs = {partition: _log(folder, partition) for partition in partitions}
        self._positions = dict.fromkeys(partitions, _HEAD.size)
        self._last_news = time.monotonic()

    def read(self, timeout: float) -> list[Entry]:
        deadline = time.monotonic() + timeout
        while not (entries := [entry for p in self._logs for entry in self._take(p, self._end(p))]):
            now = time.monotonic()
            if now >= deadline:
                return []
            time.sleep(min(max((now - self._last_news) / 10, SHORTEST_PAUSE), LONGEST_PAUSE))
        self._last_news = time.monotonic()
        return entries

    def backlog(self) -> Iterator[list[Entry]]:
        for partition, end in [(partition, self._end(partition)) for partition in self._logs]:
            while entries := self._take(partition, end):
                yield entries

    def close(self) -> None:
        """No file stays open."""

    def _end(self, partition: int) -> int:
        log, position = self._logs[partition], self._positions[partition]
        with suppress(FileNotFoundError):
            if log.stat().st_size == position > _HEAD.size:  # nothing new, which is the usual case
                return position
        with _opened(log, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            return _mark(file)

    def _take(self, partition: int, end: int) -> list[Entry]:
        position = self._positions[partition]
        if position >= end:
            return []
        entries = []
        stop = min(end, position + READ_SIZE)
        with _opened(self._logs[partition], "rb") as file:
            file.seek(position)
            while position < stop:
                length, checksum = _RECORD.unpack(file.read(_RECORD.size).ljust(_RECORD.size, b"\0"))
                frame = file.read(min(length, end - position))
                if not frame or zlib.crc32(frame) != checksum:
                    raise MessagesLost(f"{file.name} is damaged at byte {position}")
                entries.append((partition, frame))
                position += _RECORD.size + length
        self._positions[partition] = position
        return entries


def _log(folder: Path, partition: int) -> Path:
    return folder / f"{partition}.log"


def _opened(log: Path, mode: str) -> BinaryIO:
    try:
        return cast(BinaryIO, log.open(mode))
    except FileNotFoundError:
        raise MissingTopic.named(log.parent.name) from None


def _mark(file: BinaryIO) -> int:
    head = os.pread(file.fileno(), _HEAD.size, 0)
    if len(head) < _HEAD.size or not head.startswith(STAMP):
        raise QueueError(f"{file.name} is damaged, or in a format that this Skerry does not read")
    return int(_HEAD.unpack(head)[1])
