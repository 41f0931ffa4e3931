"""Reads the buffer for users, who may see its imports and products. No link is followed."""

import errno
import os
import stat
from contextlib import ExitStack
from io import BufferedReader
from pathlib import PurePosixPath

from skerry_buffer.buffer import IMPORTS, PRODUCTS, Buffer, BufferFault
from skerry_buffer.entries import TreeEntry, as_name, moved, on_disk, printable
from skerry_buffer.layout import RunId
from skerry_buffer.scanning import scan
from skerry_model.api import Listing, inner_path
from skerry_model.product import DATA_FOLDER, PRODUCT_FILE
from skerry_model.refusals import NotFound, Refused


class Files:
    """Paths are relative to the buffer, or absolute as a product's location is."""

    def __init__(self, buffer: Buffer) -> None:
        self._buffer = buffer

    def open(self, path: str) -> BufferedReader:
        return open_file(self._buffer, self._shared(path))

    def read(self, path: str, offset: int, length: int) -> bytes:
        return read_part(self._buffer, self._shared(path), offset, length)

    def scan(self, path: str) -> list[TreeEntry]:
        """What lies at and below the path. Its paths start with that path's last part."""
        path = self._shared(path)
        os.close(_reach(self._buffer, path))
        try:
            return moved(scan(on_disk(self._buffer.root, path)), PurePosixPath(path).name)
        except BufferFault as fault:
            raise Refused(f"cannot list {path}: {fault}") from None

    def listing(self, path: str) -> Listing:
        found = {printable(entry.path): entry for entry in self.scan(path)}
        return Listing(
            files={name: each.size or 0 for name, each in found.items() if each.kind == "file"},
            folders=[name for name, each in found.items() if each.kind == "folder"],
            links={name: printable(each.target) for name, each in found.items() if each.kind == "link"},
            special_files=[name for name, each in found.items() if each.kind == "special file"],
        )

    def product_records(self) -> list[tuple[str, str]]:
        """The path of each product's record in the buffer, and that of its data."""
        root = self._buffer.root
        found = (path.relative_to(root) for path in sorted(root.glob(f"{PRODUCTS}/*/*/*/{PRODUCT_FILE}")))
        return [(str(path), str(path.with_name(DATA_FOLDER))) for path in found]

    def _shared(self, path: str) -> str:
        path = path.removeprefix(f"{self._buffer.root}/")
        if path.partition("/")[0] not in (IMPORTS, PRODUCTS):
            raise Refused(f"{path!r} lies outside the buffer's {IMPORTS}/ and {PRODUCTS}/")
        return path


def log_names(buffer: Buffer, run: RunId) -> list[str]:
    return [path.name for path in (buffer.root / run.folder / "logs").glob("*")]


def read_part(buffer: Buffer, path: str, offset: int, length: int) -> bytes:
    with open_file(buffer, path) as file:
        file.seek(offset)
        return file.read(length)


def open_file(buffer: Buffer, path: str) -> BufferedReader:
    descriptor = _reach(buffer, path)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise Refused(f"{path} is not a regular file")
    return os.fdopen(descriptor, "rb")


def _reach(buffer: Buffer, path: str) -> int:
    """Opens a part at a time, so that nothing can turn into a link between a check and its use."""
    try:
        parts = inner_path(path).split("/")
    except ValueError as error:
        raise Refused(str(error)) from None
    with ExitStack() as opened:
        descriptor = os.open(buffer.root, os.O_RDONLY)
        try:
            for part in parts:
                opened.callback(os.close, descriptor)
                descriptor = os.open(as_name(part), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
        except FileNotFoundError:
            raise NotFound(f"there is no {path} in the buffer") from None
        except OSError as error:
            faults = {errno.ELOOP: "it leads through a link", errno.ENOTDIR: "it leads through a file"}
            raise Refused(f"cannot use {path}: {faults.get(error.errno or 0, error.strerror)}") from None
    return descriptor
