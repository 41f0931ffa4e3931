"""Embedded Data Queues: a folder for each topic, and in it the files of each partition."""

import fcntl
import os
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from skerry_buffer.files import sync
from skerry_queues.broker import Broker, Cursor, Record, Writer
from skerry_queues.segments import EMPTY, RETENTION_FILE, Partition

# A reader polls at a tenth of the time since it last got data, within these bounds.
SHORTEST_PAUSE, LONGEST_PAUSE = 0.0001, 0.005

_TEMPORARY = "." + "[0-9a-f]" * 32


class FileBroker(Broker):
    def __init__(self, root: Path) -> None:
        super().__init__()
        self._root = root

    def writer(self, topic: str, timeout: float) -> Writer:
        return _FileWriter(self._root / topic)

    def cursor(self, topic: str, positions: Mapping[int, int]) -> Cursor:
        return _FileCursor(self._root / topic, positions)

    def spans(self, topic: str, partitions: Sequence[int]) -> dict[int, range]:
        return {number: Partition(self._root / topic, number).span() for number in partitions}

    def position_at(self, topic: str, partition: int, time: float) -> int:
        return Partition(self._root / topic, partition).position_at(time)

    def truncate_at_damage(self, topic: str, partition: int) -> bool:
        return Partition(self._root / topic, partition).truncate_at_damage()

    def _create(self, topic: str, partitions: int, retention: int | None) -> int:
        folder = self._root / topic
        self._root.mkdir(parents=True, exist_ok=True)
        with self._locking_topics():
            if not folder.exists():
                (draft := self._temporary()).mkdir()
                for partition in range(partitions):
                    (draft / f"{partition}.log").write_bytes(EMPTY)
                if retention:
                    (draft / RETENTION_FILE).write_text(str(retention))
                # A topic that a power cut took would be made again, empty, and could be mistaken for the original.
                for path in (*draft.iterdir(), draft):
                    sync(path)
                draft.rename(folder)
                sync(self._root)
                sync(self._root.parent)
        return len({log.name.partition(".")[0] for log in folder.glob("*.log")})

    def _delete(self, topics: list[str]) -> None:
        if self._root.exists():
            with self._locking_topics():
                for topic in topics:
                    with suppress(FileNotFoundError):
                        (self._root / topic).rename(self._temporary())

    def _names(self) -> list[str]:
        return [folder.name for folder in self._root.glob("[!.]*/")]

    def _temporary(self) -> Path:
        """A name that is no topic's, so that a topic appears and disappears whole."""
        return self._root / f".{uuid.uuid4().hex}"

    @contextmanager
    def _locking_topics(self) -> Iterator[None]:
        """Locks the set of topics. Afterwards it removes all temporary folders, also those of a killed process."""
        root = os.open(self._root, os.O_RDONLY)
        try:
            fcntl.flock(root, fcntl.LOCK_EX)
            yield
            unwanted = list(self._root.glob(_TEMPORARY))
        finally:
            fcntl.flock(root, fcntl.LOCK_UN)
            os.close(root)
        for folder in unwanted:
            shutil.rmtree(folder, ignore_errors=True)  # another process may be removing it too


class _FileWriter:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._partitions: dict[int, Partition] = {}

    def append(self, partition: int, frame: bytes) -> None:
        if partition not in self._partitions:
            self._partitions[partition] = Partition(self._folder, partition)
        self._partitions[partition].append(frame)

    def drain(self) -> None:
        """A frame can be read as soon as it is appended."""

    def flush(self) -> None:
        for partition in self._partitions.values():
            partition.sync()

    def close(self) -> None:
        """No file stays open."""


class _FileCursor:
    def __init__(self, folder: Path, positions: Mapping[int, int]) -> None:
        self._partitions = {number: Partition(folder, number) for number in positions}
        self._positions = dict(positions)
        self._last_data_at = time.monotonic()

    def read(self, timeout: float) -> list[Record]:
        deadline = time.monotonic() + timeout
        while not (records := [record for number in self._partitions for record in self._take(number)]):
            now = time.monotonic()
            if now >= deadline:
                return []
            time.sleep(min(max((now - self._last_data_at) / 10, SHORTEST_PAUSE), LONGEST_PAUSE))
        self._last_data_at = time.monotonic()
        return records

    def backlog(self) -> Iterator[list[Record]]:
        for number, end in [(number, partition.span().stop) for number, partition in self._partitions.items()]:
            while self._positions[number] < end and (records := self._take(number)):
                yield records

    def close(self) -> None:
        """No file stays open."""

    def _take(self, number: int) -> list[Record]:
        if records := self._partitions[number].read(self._positions[number]):
            self._positions[number] = records[-1].stop
        return records
