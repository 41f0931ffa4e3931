"""Brings an input that is named by a local path into an island."""

import hashlib
import os
import threading
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

from skerry_buffer.buffer import IMPORTS, PRODUCTS, Buffer, BufferFault
from skerry_buffer.files import CHUNK, reflink


def local_path(url: str) -> str | None:
    """The path that the URL names, or None if it needs fsspec."""
    if url.startswith("file://"):
        return unquote(url.removeprefix("file://"))
    return None if "://" in url else url


def redirected(path: str, paths: Mapping[str, str]) -> str:
    """Where the path leads, by the first entry that it lies in."""
    given = next((given for given in paths if path == given or path.startswith(f"{given.rstrip('/')}/")), None)
    return path if given is None else paths[given] + path.removeprefix(given.rstrip("/"))


def find(buffer: Buffer, path: str, folder: str | None) -> Path:
    """A laptop looks beside the manifest, and then among its imports. A cluster has only imports and products."""
    if not buffer.mounted:
        source = Path(folder or ".", Path(path).expanduser())
        if found := next((each for each in (source, buffer.root / IMPORTS / path) if each.exists()), None):
            return found
        raise BufferFault(f"there is no file or folder {source}")
    source = Path(os.path.normpath(path))
    if not any(source.is_relative_to(buffer.root / top) for top in (IMPORTS, PRODUCTS)):
        source = buffer.root / IMPORTS / str(source).lstrip("/")
    _check_is_shared(buffer, source)
    if not source.exists():
        raise BufferFault(f"there is no {path} among the cluster's imports; send it with `skerry upload --cluster`")
    return source


def _check_is_shared(buffer: Buffer, source: Path) -> None:
    if not any(Path(os.path.realpath(source)).is_relative_to(buffer.root / top) for top in (IMPORTS, PRODUCTS)):
        raise BufferFault(f"{source.name} lies outside the buffer's {IMPORTS}/ folder, where a cluster looks for paths")


class Intake:
    """Fills a folder from a file or a folder, and takes a digest by which a rerun can tell that it changed.

    A pod cannot write to its input, so there a hard link will do. A program on a laptop can, so it gets a copy,
    and the user's original is never at risk.
    """

    def __init__(self, buffer: Buffer) -> None:
        self.buffer = buffer
        self.abandoned = threading.Event()
        self._digest = hashlib.sha256()

    def bring(self, source: Path, target: Path) -> str:
        for entry in sorted(source.iterdir()) if source.is_dir() else [source]:
            self._bring(entry, target / entry.name, (source.resolve(),))
        return self._digest.hexdigest()

    def _bring(self, source: Path, target: Path, inside: tuple[Path, ...]) -> None:
        if not source.exists():
            raise BufferFault(f"the link {source} leads nowhere; mend or remove it")
        real = source.resolve()
        if self.buffer.mounted:
            _check_is_shared(self.buffer, source)
        elif real == self.buffer.root.parent:  # Skerry's own folder, in a project that is its own input
            return
        size = "folder" if real.is_dir() else real.stat().st_size
        self._digest.update(os.fsencode(f"{len(inside)} {size} {source.name}\0"))
        if real.is_dir():
            if real in inside:
                raise BufferFault(f"the link {source} leads to a folder that holds it")
            target.mkdir()
            for entry in sorted(source.iterdir()):
                self._bring(entry, target / entry.name, (*inside, real))
        elif not real.is_file():
            raise BufferFault(f"{source} is neither a file nor a folder")
        elif self.buffer.mounted and _hard_link(real, target):
            self._digest.update(f"{real.stat().st_mtime_ns} {real.stat().st_ino}\0".encode())
        else:
            self._copy(real, target)

    def _copy(self, source: Path, target: Path) -> None:
        with source.open("rb") as original, target.open("xb") as copy:
            shared = reflink(original, copy)
            while chunk := original.read(CHUNK):
                if self.abandoned.is_set():
                    raise BufferFault("it was stopped")
                self._digest.update(chunk)
                if not shared:
                    copy.write(chunk)
        target.chmod(source.stat().st_mode & 0o777 | 0o600)


def _hard_link(source: Path, target: Path) -> bool:
    try:
        target.hardlink_to(source)
    except OSError:  # another file system, or another user's file
        return False
    return True
