"""Where a product is delivered: a folder, or any other store that fsspec can write to."""

import os
import shutil
import sys
from pathlib import Path
from typing import BinaryIO, Protocol, cast

import fsspec
from fsspec.implementations.local import LocalFileSystem

from skerry_buffer.files import reflink, sync
from skerry_engines.checksums import CHUNK


class Destination(Protocol):
    """Paths are relative to the destination, and literal."""

    def exists(self, path: str) -> bool: ...
    def open(self, path: str) -> BinaryIO: ...
    def clear(self, folder: str) -> None: ...
    def make_folder(self, folder: str) -> None: ...
    def put(self, source: Path, path: str) -> None: ...
    def commit(self, path: str, content: bytes) -> None:
        """Write a file whole or not at all, and only once all that went before is safe."""


def open_destination(destination: str) -> Destination:
    if "://" not in destination:
        return Folder(Path(destination))
    fs, root = fsspec.url_to_fs(destination)
    return Folder(Path(root)) if isinstance(fs, LocalFileSystem) else Store(fs, root)


class Folder:
    """The folder itself may be a mount point, so it is never removed or renamed."""

    def __init__(self, root: Path) -> None:
        self._root = root.absolute()
        self._unsynced: set[Path] = set()

    def exists(self, path: str) -> bool:
        return (self._root / path).exists()

    def open(self, path: str) -> BinaryIO:
        stream = (self._root / path).open("rb")
        if sys.platform == "linux":
            # Check what is on the disk, not what is in the page cache.
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return stream

    def clear(self, folder: str) -> None:
        if self.exists(folder):
            shutil.rmtree(self._root / folder)

    def make_folder(self, folder: str) -> None:
        path = self._root / folder
        for new in (path, *path.parents):
            if new.exists():
                break
            self._unsynced |= {new, new.parent}
        path.mkdir(parents=True)

    def put(self, source: Path, path: str) -> None:
        # Exclusive, so that a lost try that is still running cannot truncate what a later one has delivered.
        with source.open("rb") as original, (self._root / path).open("xb") as copy:
            if not reflink(original, copy):
                shutil.copyfileobj(original, copy, CHUNK)
            copy.flush()
            os.fsync(copy)

    def commit(self, path: str, content: bytes) -> None:
        draft = self._root / f".{path}.draft"
        draft.write_bytes(content)
        for written in (draft, *self._unsynced):
            sync(written)
        draft.replace(self._root / path)
        sync(self._root)


class Store:
    """Keeps to fsspec's calls for single files, since the others expand glob characters."""

    def __init__(self, fs: fsspec.AbstractFileSystem, root: str) -> None:
        self._fs = fs
        self._root = root.rstrip("/")

    def exists(self, path: str) -> bool:
        # fsspec's own `exists` takes any error for a no, and a no lets a delivered product be overwritten.
        try:
            self._fs.info(f"{self._root}/{path}")
        except FileNotFoundError:
            return False
        return True

    def open(self, path: str) -> BinaryIO:
        self._fs.invalidate_cache()
        return cast(BinaryIO, self._fs.open(f"{self._root}/{path}", "rb"))

    def clear(self, folder: str) -> None:
        if self.exists(folder):
            for file in self._fs.find(f"{self._root}/{folder}"):
                self._fs.rm_file(file)

    def make_folder(self, folder: str) -> None:
        self._fs.makedirs(f"{self._root}/{folder}", exist_ok=True)

    def put(self, source: Path, path: str) -> None:
        self._fs.put_file(str(source), f"{self._root}/{path}")

    def commit(self, path: str, content: bytes) -> None:
        if type(self._fs).mv is fsspec.AbstractFileSystem.mv:
            # With no rename of its own it is an object store, where a put is atomic.
            self._fs.pipe_file(f"{self._root}/{path}", content)
        else:
            self._fs.pipe_file(draft := f"{self._root}/.{path}.draft", content)
            self._fs.mv(draft, f"{self._root}/{path}")
