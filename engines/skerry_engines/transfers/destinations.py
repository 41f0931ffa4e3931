"""Where a product is delivered: a folder, or any other store that fsspec can write to."""

import os
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Protocol, TypeVar, cast

import fsspec

from skerry_buffer.entries import TreeEntry, as_text, on_disk
from skerry_buffer.files import copy_content, remove_tree, sync
from skerry_buffer.imports import local_path
from skerry_buffer.scanning import scan_if_there
from skerry_buffer.writing import make_link, make_writable_folder, set_attributes
from skerry_engines.transfers.checksums import CHUNK, measure
from skerry_engines.transfers.errors import TransferError
from skerry_engines.transfers.stores import is_object_store, open_url, scan_store
from skerry_model.product import PRODUCT_FILE, RECORD_LIMIT, Product, ProductFile

T = TypeVar("T")

_THREADS = 8
_SMALL = 2 * CHUNK


class Destination(Protocol):
    """Paths are relative to the destination, and literal."""

    threadsafe: bool
    renames: bool
    """If not, it is an object store, where a file appears whole or not at all."""
    is_file_system: bool
    """If not, it keeps no modes, times or links."""

    def exists(self, path: str) -> bool: ...
    def folders(self, path: str) -> list[str]: ...
    def open(self, path: str) -> BinaryIO: ...
    def read(self, path: str, offset: int, length: int) -> bytes: ...
    def scan(self, path: str) -> list[TreeEntry]:
        """The tree at the path. It is empty if the path does not exist."""

    def remove(self, path: str) -> None: ...
    def make_folder(self, folder: str) -> None: ...
    def put(self, source: Path, path: str, file: ProductFile) -> None: ...
    def put_link(self, link: TreeEntry, path: str, drafts: str) -> None: ...
    def set_attributes(self, entry: TreeEntry, path: str) -> None: ...
    def rename(self, old: str, new: str) -> None: ...
    def settle(self) -> None:
        """Return once all that went before would outlast a power cut."""


def open_destination(destination: str) -> Destination:
    if (path := local_path(destination)) is not None:
        return Folder(Path(path))
    return Store(*open_url(destination))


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


def holds(place: Destination, path: str, file: ProductFile) -> bool:
    found = measure_copy(place, path, file.path)
    return found is not None and found.sha256 == file.sha256


def put_whole(place: Destination, source: Path, file: ProductFile, path: str, drafts: str) -> None:
    """Never leaves less at the path than the whole file, so it cannot harm the same work done by another."""
    first = f"{drafts}/{uuid.uuid4().hex}" if place.renames else path
    place.put(source, first, file)
    if not holds(place, first, file):
        raise TransferError(f"the copy of '{file.path}' there does not match the original's checksum.")
    if place.renames:
        place.rename(first, path)


def for_each_file(work: Callable[[int], T], sizes: Sequence[int], *, threadsafe: bool) -> Iterator[T]:
    """Calls `work` with each file's number. Small files, whose cost is latency, are handled concurrently."""
    together = [threadsafe and size <= _SMALL for size in sizes]
    with ThreadPoolExecutor(_THREADS) as pool:
        yield from pool.map(work, (number for number, small in enumerate(together) if small))
    yield from (work(number) for number, small in enumerate(together) if not small)


class Folder:
    """The folder itself may be a mount point, so it is never removed or renamed."""

    threadsafe = renames = is_file_system = True

    def __init__(self, root: Path) -> None:
        self._root = str(root.resolve())
        self._unsynced: set[str] = set()

    def exists(self, path: str) -> bool:
        return self._below(path).exists()

    def folders(self, path: str) -> list[str]:
        return sorted(as_text(each.name) for each in self._below(path).iterdir() if each.is_dir())

    def open(self, path: str) -> BinaryIO:
        stream = open(on_disk(self._root, path), "rb")  # noqa: PTH123, SIM115 - Path is slow for many small files
        if sys.platform == "linux":
            # Check what is on the disk, not what is in the page cache.
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return stream

    def read(self, path: str, offset: int, length: int) -> bytes:
        with self._below(path).open("rb") as file:
            file.seek(offset)
            return file.read(length)

    def scan(self, path: str) -> list[TreeEntry]:
        return scan_if_there(os.path.realpath(self._below(path)))

    def remove(self, path: str) -> None:
        if os.path.lexists(target := self._below(path)):
            make_writable_folder(target.parent)
            remove_tree(target)

    def make_folder(self, folder: str) -> None:
        make_writable_folder(self._below(folder))
        # One that is there may be the work of a try that was killed before it settled.
        self._unsynced.add(on_disk(self._root, folder))

    def put(self, source: Path, path: str, file: ProductFile) -> None:
        with source.open("rb") as original, open(on_disk(self._root, path), "xb") as copy:  # noqa: PTH123
            copy_content(original, copy)
            copy.flush()
            set_attributes(copy.fileno(), TreeEntry(path, "file", mode=file.mode, mtime_ns=file.mtime_ns))
            os.fsync(copy)

    def put_link(self, link: TreeEntry, path: str, drafts: str) -> None:
        make_link(self._below(draft := f"{drafts}/{uuid.uuid4().hex}"), link)
        self.rename(draft, path)

    def set_attributes(self, entry: TreeEntry, path: str) -> None:
        set_attributes(self._below(path), entry)
        self._unsynced.add(on_disk(self._root, path))

    def rename(self, old: str, new: str) -> None:
        os.replace(on_disk(self._root, old), target := on_disk(self._root, new))  # noqa: PTH105
        self._unsynced.add(target.rpartition("/")[0])

    def settle(self) -> None:
        while self._unsynced:
            sync(Path(self._unsynced.pop()))
        # Whoever made the folders on the way here did not wait for the disk.
        device = (root := Path(self._root)).stat().st_dev
        for folder in (root, *root.parents):
            if os.access(folder, os.R_OK | os.W_OK) and folder.stat().st_dev == device:
                sync(folder)

    def _below(self, path: str) -> Path:
        return Path(on_disk(self._root, path))


class Store:
    """Keeps to fsspec's calls for single files, since the others expand glob characters."""

    def __init__(self, fs: fsspec.AbstractFileSystem, root: str) -> None:
        self._fs = fs
        self._root = root.rstrip("/")
        self.threadsafe, self.is_file_system = bool(fs.async_impl), False
        self.renames = not is_object_store(fs)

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

    def scan(self, path: str) -> list[TreeEntry]:
        try:
            self._fs.invalidate_cache()
            self._fs.info(self._below(path))
        except FileNotFoundError:
            return []
        return scan_store(self._fs, self._below(path))

    def remove(self, path: str) -> None:
        for entry in reversed(self.scan(path)):
            with suppress(FileNotFoundError):  # another try may do the same
                if entry.kind != "folder":
                    self._fs.rm_file(entry.source)
                elif self.renames:
                    self._fs.rmdir(entry.source)

    def make_folder(self, folder: str) -> None:
        if self.renames:  # in an object store this would try to make the bucket
            self._fs.makedirs(self._below(folder), exist_ok=True)

    def put(self, source: Path, path: str, file: ProductFile) -> None:
        self._fs.put_file(str(source), self._below(path))

    def put_link(self, link: TreeEntry, path: str, drafts: str) -> None:
        """Only the record has it."""

    def set_attributes(self, entry: TreeEntry, path: str) -> None:
        """Only the record has them."""

    def rename(self, old: str, new: str) -> None:
        self._fs.mv(self._below(old), self._below(new))

    def settle(self) -> None:
        """A store has what it has acknowledged."""

    def _below(self, path: str) -> str:
        return f"{self._root}/{path}" if path else self._root
