"""Copies a local file or folder as it was at one moment, and takes a digest that tells a rerun if it changed."""

import hashlib
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from skerry_buffer.buffer import BufferFault
from skerry_buffer.entries import TreeEntry
from skerry_buffer.files import CHUNK, reflink
from skerry_buffer.products import check_content
from skerry_buffer.scanning import SourceChanged
from skerry_buffer.sources import unchanged, until_unchanged
from skerry_buffer.writing import empty_folder, set_attributes, write_tree

# A write through mmap, or within one tick of the clock, leaves a file's times as they were. Linux stamps it again once
# it has flushed the file, after some 30 s.
_RECENT_NS = 60 * 10**9


class LocalCopy:
    def __init__(self, *, hard_links: bool = False) -> None:
        """`hard_links` is for a source that is never written to, and whose readers cannot write."""
        self.stopped = threading.Event()
        self._hard_links = hard_links

    def copy(self, list_source: Callable[[], list[TreeEntry]], target: Path) -> str:
        """Fills an empty folder, and returns the digest."""

        def listed() -> list[TreeEntry]:
            tree = list_source()
            # A new hard link, by this block or another, counts as a change to the inode.
            return [entry._replace(version=None) for entry in tree] if self._hard_links else tree

        def once() -> str:
            tree = listed()
            try:
                with unchanged(tree, listed):
                    return self._write(tree, target)
            except SourceChanged:
                empty_folder(target)
                raise

        return until_unchanged(once)

    def _write(self, tree: list[TreeEntry], target: Path) -> str:
        digest, names, recent = hashlib.sha256(), iter(tree[1:]), []
        since = time.time_ns() - _RECENT_NS

        def digest_names(last: TreeEntry | None) -> None:
            for entry in names:
                size = {"folder": "folder", "link": f"link {entry.target}\0"}.get(entry.kind, entry.size)
                heading = f"{entry.path.count('/') + 1} {size} {entry.path.rpartition('/')[2]}\0"
                digest.update(heading.encode(errors="surrogateescape"))
                if entry is last:
                    return

        def write_file(file: TreeEntry, path: str) -> None:
            digest_names(file)
            if self._hard_links and (found := _hard_link(file, path)):
                digest.update(f"{found.st_mtime_ns} {found.st_ino}\0".encode())
                if file.sha256:
                    self._read(file, path, lambda _: None)
                return
            self._copy(file, path, digest.update)
            if isinstance(file.version, tuple) and file.version[1] > since:
                recent.append((file, path))

        write_tree(target, tree, write_file)
        digest_names(None)
        for file, path in recent:
            self._compare(file, path)
        return digest.hexdigest()

    def _copy(self, file: TreeEntry, path: str, digest: Callable[[bytes], object]) -> None:
        def write(chunk: bytes) -> None:
            digest(chunk)
            copy.write(chunk)

        with open(path, "xb") as copy:  # noqa: PTH123
            if (file.size or 0) > CHUNK and _shares_blocks(file, copy):
                self._read(file, path, digest)
            else:
                self._read(file, file.source, write)
            copy.flush()
            set_attributes(copy.fileno(), file)

    def _compare(self, file: TreeEntry, path: str) -> None:
        def compare(chunk: bytes) -> None:
            if copy.read(len(chunk)) != chunk:
                raise SourceChanged(file.path)

        with open(path, "rb") as copy:  # noqa: PTH123
            self._read(file, file.source, compare)

    def _read(self, file: TreeEntry, path: str, take: Callable[[bytes], object]) -> None:
        checksum, left = hashlib.sha256(), file.size or 0
        with open(path, "rb", buffering=0) as stream:  # noqa: PTH123
            while left >= 0 and (chunk := stream.read(min(CHUNK, left + 1))):
                if self.stopped.is_set():
                    raise BufferFault("it was stopped")
                take(chunk)
                left -= len(chunk)
                if file.sha256:
                    checksum.update(chunk)
        check_content(file, checksum.hexdigest())
        if left:
            raise SourceChanged(file.path)


def _shares_blocks(file: TreeEntry, copy: BinaryIO) -> bool:
    with Path(file.source).open("rb") as original:
        return reflink(original, copy)


def _hard_link(file: TreeEntry, path: str) -> os.stat_result | None:
    """A product's file may have lost its mode or time, which only a copy can be given back."""
    found = os.lstat(file.source)
    if file.mode not in (None, found.st_mode & 0o777) or file.mtime_ns not in (None, found.st_mtime_ns):
        return None
    try:
        os.link(file.source, path)
    except OSError:  # another file system, or another user's file
        return None
    return found
