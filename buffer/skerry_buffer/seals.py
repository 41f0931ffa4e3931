"""A seal is the list of an output's files as its attempt left them. Later uses are checked against it.

A small output is hashed at once. A large one is flushed and hashed in the background, and its seal then says so.
"""

import hashlib
import json
import os
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from skerry_buffer.buffer import Buffer
from skerry_buffer.files import CHUNK, FEW, is_folder, sync, walk, write_durably

_FORMAT = 1
_SMALL = 128 * 1024  # bytes, which are hashed in less time than a process takes to start
_LISTED = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)  # pipes and sockets hold no data


class SealedFile(NamedTuple):
    mode: int
    """With the kind, as `stat` gives it."""
    size: int
    mtime: int
    ctime: int
    inode: int
    content: str | None
    """A file's SHA-256 once it is known, or a link's target."""


Files = dict[str, SealedFile]


@dataclass
class Seal:
    files: Files
    boot: str
    """`Buffer.boot` when it was made."""
    durable: bool = False

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files.values() if stat.S_ISREG(file.mode))

    @property
    def is_empty(self) -> bool:
        return all(stat.S_ISDIR(file.mode) for file in self.files.values())

    @property
    def is_hashed(self) -> bool:
        return all(file.content or not stat.S_ISREG(file.mode) for file in self.files.values())


def describe(folder: Path, entries: Iterable[tuple[str, os.stat_result]]) -> Files:
    return {
        path: SealedFile(
            found.st_mode,
            found.st_size,
            found.st_mtime_ns,
            found.st_ctime_ns,
            found.st_ino,
            os.readlink(folder / path) if stat.S_ISLNK(found.st_mode) else None,  # noqa: PTH115
        )
        for path, found in entries
        if stat.S_IFMT(found.st_mode) in _LISTED
    }


class SealedOutput:
    def __init__(self, buffer: Buffer, seal: str, output: str, folder: str) -> None:
        """`seal` is the ID of the execution that made the output, and `folder` is where the output now lies."""
        self._buffer, self._record = buffer, buffer.root / f"{seal}.{output}.json"
        self.folder = buffer.root / folder

    def seal(self, files: Files | None = None, *, durable: bool = False) -> Seal:
        seal = Seal(describe(self.folder, walk(self.folder)) if files is None else files, self._buffer.boot, durable)
        if len(seal.files) <= FEW and seal.size <= _SMALL:
            self._hash(seal, lambda: False)
        if durable:
            write_durably(self._record, _encode(seal))
            sync(self._record.parents[1])
        else:
            self._record.parent.mkdir(parents=True, exist_ok=True)
            self._record.write_bytes(_encode(seal))
        return seal

    def load(self) -> Seal | None:
        """None if the seal is lost, as after a power cut."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            saved = json.loads(self._record.read_bytes())
            if saved["format"] == _FORMAT:
                files = {path: SealedFile(*fields) for path, fields in saved["files"].items()}
                return Seal(files, saved["boot"], saved["durable"])
        return None

    def hash_flushed(self, stopped: Callable[[], bool]) -> None:
        """Hashes an output that has been flushed, and records that it is durable. It gives up if asked to."""
        seal = self.load()
        if seal and not seal.is_hashed:
            self._hash(seal, stopped)
            seal.durable = True
            write_durably(self._record, _encode(seal))

    def _hash(self, seal: Seal, stopped: Callable[[], bool]) -> None:
        for path, file in seal.files.items():
            if stat.S_ISREG(file.mode) and file.content is None and not stopped():
                with suppress(PermissionError):  # then it is known by its times alone
                    content, now = _checksum(self.folder / path, stopped)
                    if (now.st_size, now.st_mtime_ns) == (file.size, file.mtime):
                        seal.files[path] = file._replace(content=content, ctime=now.st_ctime_ns)

    def fault(self, *, within: str = "", in_use: bool = False) -> str | None:
        """The first way in which the output, or its subfolder `within`, differs from its seal.

        A file is read only if its times and inode do not prove it unchanged. While the output is `in_use`, readers may
        hold hard links to it, which change its ctime. That is then no reason to read a large file.
        """
        if not is_folder(self.folder):
            return "it is gone"
        if (seal := self.load()) is None:
            return "it was not on disk when the machine stopped"
        prefix = within and f"{within}/"
        sealed = {path: file for path, file in seal.files.items() if path.startswith(prefix)}
        trusted = in_use or seal.durable or seal.boot == self._buffer.boot
        try:
            found = describe(self.folder, ((prefix + path, each) for path, each in walk(self.folder / within)))
            if odd := min(sealed.keys() ^ found.keys(), default=None):
                return f"{odd!a} {'is missing' if odd in sealed else 'was added'}"
            for path, file in sealed.items():
                if not self._is_same(path, file, found[path], trusted=trusted, in_use=in_use):
                    return f"{path!a} {'has changed' if trusted else 'was not on disk when the machine stopped'}"
        except OSError as error:
            return f"it cannot be read: {error.strerror}"
        return None

    def _is_same(self, path: str, sealed: SealedFile, now: SealedFile, *, trusted: bool, in_use: bool) -> bool:
        if stat.S_IFMT(sealed.mode) != stat.S_IFMT(now.mode):
            return False
        if not stat.S_ISREG(sealed.mode):
            return sealed.content == now.content
        # Other bits of the mode are changed by read-only views, and by the kubelet for `fsGroup`.
        if sealed.size != now.size or (sealed.mode ^ now.mode) & stat.S_IXUSR:
            return False
        untouched = (in_use and (sealed.size > CHUNK or not sealed.content)) or (sealed.ctime, sealed.inode) == (
            now.ctime,
            now.inode,
        )
        if trusted and untouched and sealed.mtime == now.mtime:
            return True
        return sealed.content is not None and sealed.content == _checksum(self.folder / path, lambda: False)[0]


def _checksum(path: Path, stopped: Callable[[], bool]) -> tuple[str | None, os.stat_result]:
    """None if it was stopped. Raises FileNotFoundError if the file is freed meanwhile."""
    digest = hashlib.sha256()
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as file:  # noqa: PTH123
        while (now := os.fstat(file.fileno())).st_nlink and not stopped():
            if not (chunk := file.read(min(CHUNK, now.st_size + 1))):
                return digest.hexdigest(), now
            digest.update(chunk)
    if not now.st_nlink:
        raise FileNotFoundError(path)
    return None, now


def _encode(seal: Seal) -> bytes:
    """Not by pydantic, which refuses names that are not UTF-8."""
    return json.dumps({"format": _FORMAT, **vars(seal)}, separators=(",", ":")).encode()
