"""Where a product lies: a folder, or any other store that fsspec can write to."""

import os
import shutil
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Protocol, TypeVar, cast

import fsspec

from skerry_buffer.files import copy_content, sync
from skerry_buffer.imports import local_path
from skerry_engines.checksums import CHUNK, measure
from skerry_engines.redaction import TransferError
from skerry_model.product import PRODUCT_FILE, RECORD_LIMIT, Product, ProductFile

T = TypeVar("T")

_THREADS = 8
_SMALL = 2 * CHUNK


class Destination(Protocol):
    """Paths are relative to the destination, and literal."""

    threadsafe: bool
    renames: bool
    """If not, it is an object store, where a file appears whole or not at all."""

    def exists(self, path: str) -> bool: ...
    def folders(self, path: str) -> list[str]: ...
    def open(self, path: str) -> BinaryIO: ...
    def read(self, path: str, offset: int, length: int) -> bytes: ...
    def remove(self, folder: str) -> None: ...
    def make_folder(self, folder: str) -> None: ...
    def put(self, source: Path, path: str) -> None: ...
    def rename(self, old: str, new: str) -> None: ...
    def settle(self) -> None:
        """Return once all that went before would outlast a power cut."""


def open_destination(destination: str) -> Destination:
    if (path := local_path(destination)) is not None:
        return Folder(Path(path))
    return Store(*fsspec.url_to_fs(destination))


def read_record(place: Destination, path: str = PRODUCT_FILE) -> Product | None:
    if not place.exists(path):
        return None
    with place.open(path) as stream:
        content = stream.read(RECORD_LIMIT + 1)
    try:
        return Product.model_validate_json(content)
    except ValueError:
        raise TransferError(f"its {PRODUCT_FILE} is damaged, or needs a later release of Skerry.") from None


def measure_copy(place: Destination, path: str, name: str) -> ProductFile | None:
    try:
        return measure(name, place.open(path))
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


def put_whole(place: Destination, source: Path, file: ProductFile, path: str, drafts: str) -> None:
    """Never leaves less at the path than the whole file, so it cannot harm the same work done by another."""
    first = f"{drafts}/{uuid.uuid4().hex}" if place.renames else path
    place.put(source, first)
    if measure_copy(place, first, file.path) != file:
        raise TransferError(f"the copy of '{file.path}' there does not match the original's checksum.")
    if place.renames:
        place.rename(first, path)


def for_each_file(work: Callable[[int], T], sizes: Sequence[int], *, threadsafe: bool) -> Iterator[T]:
    """Calls `work` with each file's number. Small files, whose time goes in waiting, are taken several at once."""
    together = [threadsafe and size <= _SMALL for size in sizes]
    with ThreadPoolExecutor(_THREADS) as pool:
        yield from pool.map(work, (number for number, small in enumerate(together) if small))
    yield from (work(number) for number, small in enumerate(together) if not small)


class Folder:
    """The folder itself may be a mount point, so it is never removed or renamed."""

    threadsafe = renames = True

    def __init__(self, root: Path) -> None:
        self._root = root.absolute()
        self._unsynced: set[Path] = set()

    def exists(self, path: str) -> bool:
        return (self._root / path).exists()

    def folders(self, path: str) -> list[str]:
        return sorted(each.name for each in (self._root / path).iterdir() if each.is_dir())

    def open(self, path: str) -> BinaryIO:
        stream = (self._root / path).open("rb")
        if sys.platform == "linux":
            # Check what is on the disk, not what is in the page cache.
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return stream

    def read(self, path: str, offset: int, length: int) -> bytes:
        with (self._root / path).open("rb") as file:
            file.seek(offset)
            return file.read(length)

    def remove(self, folder: str) -> None:
        shutil.rmtree(self._root / folder, ignore_errors=True)

    def make_folder(self, folder: str) -> None:
        path = self._root / folder
        # One that is there may be the work of a try that was killed before it settled.
        self._unsynced |= {path, path.parent}
        self._unsynced |= {new.parent for new in path.parents if not new.exists()}
        path.mkdir(parents=True, exist_ok=True)

    def put(self, source: Path, path: str) -> None:
        with source.open("rb") as original, (self._root / path).open("xb") as copy:
            copy_content(original, copy)
            copy.flush()
            os.fsync(copy)

    def rename(self, old: str, new: str) -> None:
        self._unsynced.add((self._root / old).replace(self._root / new).parent)

    def settle(self) -> None:
        while self._unsynced:
            sync(self._unsynced.pop())


class Store:
    """Keeps to fsspec's calls for single files, since the others expand glob characters."""

    def __init__(self, fs: fsspec.AbstractFileSystem, root: str) -> None:
        self._fs = fs
        self._root = root.rstrip("/")
        self.threadsafe = bool(fs.async_impl)
        self.renames = type(fs).mv is not fsspec.AbstractFileSystem.mv

    def exists(self, path: str) -> bool:
        # fsspec's own `exists` takes any error for a no, and a no lets a delivered product be overwritten.
        self._fs.invalidate_cache()
        try:
            self._fs.info(self._below(path))
        except FileNotFoundError:
            return False
        return True

    def folders(self, path: str) -> list[str]:
        folder = self._below(path)
        found = {each["name"].rstrip("/") for each in self._fs.ls(folder, detail=True) if each["type"] == "directory"}
        return sorted(name.rpartition("/")[2] for name in found - {folder})

    def open(self, path: str) -> BinaryIO:
        self._fs.invalidate_cache()
        return cast(BinaryIO, self._fs.open(self._below(path), "rb"))

    def read(self, path: str, offset: int, length: int) -> bytes:
        return cast(bytes, self._fs.cat_file(self._below(path), start=offset, end=offset + length))

    def remove(self, folder: str) -> None:
        with suppress(OSError):
            if self.renames and self.exists(folder):
                for file in self._fs.find(self._below(folder)):
                    self._fs.rm_file(file)
                self._fs.rmdir(self._below(folder))

    def make_folder(self, folder: str) -> None:
        if self.renames:  # in an object store this would try to make the bucket
            self._fs.makedirs(self._below(folder), exist_ok=True)

    def put(self, source: Path, path: str) -> None:
        self._fs.put_file(str(source), self._below(path))

    def rename(self, old: str, new: str) -> None:
        self._fs.mv(self._below(old), self._below(new))

    def settle(self) -> None:
        """A store has what it has acknowledged."""

    def _below(self, path: str) -> str:
        return f"{self._root}/{path}" if path else self._root
