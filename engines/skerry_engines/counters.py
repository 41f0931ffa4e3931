"""An attempt's counters, in files of its island, so that they hold every process's counts however it ends.

Each process that counts locks a file and maps it into memory. A later process adds to the file of one that has ended.
"""

import fcntl
import itertools
import mmap
import os
import struct
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path

from skerry_buffer.files import read_regular
from skerry_engines.errors import EngineError
from skerry_model import limits
from skerry_model.engine import PRIVATE_FOLDER

_LONGEST_NAME = 100
_ENTRY = struct.Struct(f"q?H{4 * _LONGEST_NAME + 4}s")  # the count, whether it is in use, its name's length, its name
_IN_USE = 8
_SIZE = limits.COUNTERS * _ENTRY.size
_MOST_FILES = 20_000


class CounterFile:
    """For the threads of one process."""

    def __init__(self, island: Path, rank: int) -> None:
        for number in itertools.count():
            path = island / PRIVATE_FOLDER / f"counters-{rank}-{number}"
            with path.open("a+b") as file, suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                file.write(bytes(_SIZE - os.fstat(file.fileno()).st_size))  # a hole could not be filled on a full disk
                file.flush()
                self._map = mmap.mmap(file.fileno(), _SIZE)  # which keeps the file open, and so locked
                break
        self._numbers = memoryview(self._map).cast("q")
        self._places = {name: number * _ENTRY.size // 8 for number, (name, _) in enumerate(_entries(self._map[:]))}
        self._lock = threading.Lock()

    def add(self, name: str, amount: int) -> None:
        with self._lock:
            if name not in self._places:
                self._enter(name)
            self._numbers[self._places[name]] += amount

    def _enter(self, name: str) -> None:
        if len(self._places) >= limits.COUNTERS or len(name) > _LONGEST_NAME:
            raise EngineError(f"A stage can count under {limits.COUNTERS} names, of {_LONGEST_NAME} characters.")
        offset, encoded = len(self._places) * _ENTRY.size, name.encode(errors="replace")
        _ENTRY.pack_into(self._map, offset, 0, False, len(encoded), encoded)
        self._map[offset + _IN_USE] = True  # last, so that no other process reads half a name
        self._places[name] = offset // 8


def read_counters(island: Path, rank: int | None = None) -> dict[str, int]:
    """The sum over the processes of one rank, or of all."""
    total = Counter[str]()
    paths = (island / PRIVATE_FOLDER).glob("counters-*" if rank is None else f"counters-{rank}-*")
    with suppress(OSError):  # the program may have done anything to its island
        for path in sorted(itertools.islice(paths, _MOST_FILES)):
            content = read_regular(island, f"{PRIVATE_FOLDER}/{path.name}", _SIZE) or b""
            if len(content) == _SIZE:
                total.update(dict(_entries(content)))
    return dict(total)


def _entries(content: bytes) -> list[tuple[str, int]]:
    entries = itertools.takewhile(lambda entry: entry[1], _ENTRY.iter_unpack(content))
    return [(name[:length].decode(errors="replace"), count) for count, _, length, name in entries]
