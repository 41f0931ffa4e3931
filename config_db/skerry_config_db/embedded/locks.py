"""Leases as file locks, which the kernel frees when their last holder dies."""

import asyncio
import fcntl
import hashlib
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import BinaryIO

from skerry_config_db.store import Held, Unavailable


class FileLease:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._released = asyncio.Event()

    @property
    def held(self) -> bool:
        return not self._released.is_set()

    async def lost(self) -> None:
        await self._released.wait()

    async def release(self) -> None:
        self._file.close()
        self._released.set()


class Locks:
    """A folder with a file for each lease, which names its holder.

    The only way to test a lock is to take it, so all that happens here happens behind a lock on the folder. Then a
    test is never mistaken for a holder, no name is read half written, and a free file can safely be removed.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def take(self, name: str, holder: str) -> FileLease:
        async with self._folder_lock():
            path = self._path(name)
            if (other := _holder(path)) is not None:
                raise Held(other)
            path.write_bytes(holder.encode())
            file = path.open("rb")
            fcntl.flock(file, fcntl.LOCK_EX)
            return FileLease(file)

    async def holder(self, name: str) -> str | None:
        async with self._folder_lock():
            return _holder(self._path(name))

    async def remove_free(self) -> None:
        async with self._folder_lock():
            for path in self._folder.glob("*.lock"):
                if _holder(path) is None:
                    path.unlink()

    def _path(self, name: str) -> Path:
        # A name may be longer than a file's can be.
        return self._folder / f"{hashlib.sha256(name.encode()).hexdigest()}.lock"

    @asynccontextmanager
    async def _folder_lock(self) -> AsyncIterator[None]:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            folder = os.open(self._folder, os.O_RDONLY)
            try:
                while not _try_lock(folder):
                    await asyncio.sleep(0.001)
                yield
            finally:
                fcntl.flock(folder, fcntl.LOCK_UN)
                os.close(folder)
        except OSError as error:
            raise Unavailable(f"Cannot use the locks in {self._folder}: {error}") from error


def _holder(path: Path) -> str | None:
    if not path.exists():
        return None
    with path.open("rb") as file:
        if not _try_lock(file.fileno()):
            return file.read().decode()
        # Closing is not enough while a child forked by another thread has a copy of the descriptor.
        fcntl.flock(file, fcntl.LOCK_UN)
        return None


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
