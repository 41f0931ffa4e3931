"""A first-in, first-out file."""

import marshal
import struct
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

from skerry_engines.flow.entries import Packed

_LENGTH = struct.Struct("<Q")
_IN_MEMORY = 4 << 20


class Spool:
    """Holds what a journal gives back, which can be more than fits in memory."""

    def __init__(self, folder: Path | None) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY, dir=str(folder) if folder else None)  # noqa: SIM115
        self._head = self._tail = self._count = 0

    def __len__(self) -> int:
        return self._count

    def put(self, value: Packed) -> None:
        if not self._count:
            self._head = self._tail = 0
        data = marshal.dumps(value)
        self._file.seek(self._tail)
        self._tail += self._file.write(_LENGTH.pack(len(data)) + data)
        self._count += 1

    def get(self) -> Any:
        self._file.seek(self._head)
        (length,) = _LENGTH.unpack(self._file.read(_LENGTH.size))
        self._head += _LENGTH.size + length
        self._count -= 1
        return marshal.loads(self._file.read(length))

    def clear(self) -> None:
        self._count = 0

    def close(self) -> None:
        self._file.close()
