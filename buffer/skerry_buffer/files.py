"""File operations that are safe in folders that users' programs can write to."""

import errno
import fcntl
import os
import shutil
import stat
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO

CHUNK = 1024 * 1024
"""Bytes that are copied at a time."""
FEW = 32
"""The number of files that can be renamed, linked or listed in about a millisecond."""

_FICLONE = 0x40049409  # fcntl names it from Python 3.12 on


def is_folder(path: Path) -> bool:
    """Unlike `Path.is_dir`, false for a link to one."""
    try:
        return stat.S_ISDIR(path.lstat().st_mode)
    except OSError:
        return False


def walk(folder: Path | str, *, skip: str = "", skip_errors: bool = False) -> Iterator[tuple[str, os.stat_result]]:
    """The relative path and `lstat` of everything in the folder except the path `skip`. Parents come first."""
    waiting = [""]
    while waiting:
        prefix = waiting.pop()
        with suppress(*[OSError] * skip_errors), os.scandir(f"{folder}/{prefix}") as listing:
            for entry in (each for each in listing if each.path != skip):
                found = entry.stat(follow_symlinks=False)
                yield prefix + entry.name, found
                if stat.S_ISDIR(found.st_mode):
                    waiting.append(f"{prefix}{entry.name}/")


def holds_files(folder: Path) -> bool:
    return any(not stat.S_ISDIR(found.st_mode) for _, found in walk(folder, skip_errors=True))


def hold_few(folders: Iterable[Path]) -> bool:
    """Whether there are only a few files and folders in these, at any depth. It stops counting past FEW."""
    waiting, found = list(map(str, folders)), 0
    while waiting and found <= FEW:
        with suppress(OSError), os.scandir(waiting.pop()) as listing:
            entries = list(islice(listing, FEW + 1))
            found += len(entries)
            waiting += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
    return found <= FEW


def read_regular(folder: Path, name: str, limit: int) -> bytes | None:
    """Reads at most `limit` + 1 bytes of a regular file, following no link. None if it does not exist."""
    path = folder / name
    if not all(is_folder(folder / parent) for parent in Path(name).parents):
        return None
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except FileNotFoundError:
        return None
    try:
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "not a regular file", name)
        return os.read(descriptor, limit + 1)
    finally:
        os.close(descriptor)


def write_durably(path: Path, content: bytes) -> None:
    """The file appears whole or not at all, and is on disk when this returns."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def reflink(original: BinaryIO, copy: BinaryIO) -> bool:
    """Makes the copy share the original's blocks until one is changed, where the file system can."""
    try:
        fcntl.ioctl(copy, _FICLONE, original.fileno())
    except OSError:
        return False
    return True


def copy_content(original: BinaryIO, copy: BinaryIO) -> None:
    if not reflink(original, copy):
        shutil.copyfileobj(original, copy, CHUNK)


def private_copy(source: Path, target: Path) -> None:
    """Copies a folder's contents with their times and modes, but writable whatever the original is."""
    _reproduce(source, target, _copy_file)


def linked_copy(source: Path, target: Path) -> None:
    """Like `private_copy`, but hard-links each file, so that no data is copied."""
    _reproduce(source, target, lambda original, copy, _: copy.hardlink_to(original))


def _reproduce(source: Path, target: Path, copy_file: Callable[[Path, Path, os.stat_result], None]) -> None:
    folders = []
    for path, found in walk(source):
        if stat.S_ISLNK(found.st_mode):
            (target / path).symlink_to((source / path).readlink())
        elif stat.S_ISDIR(found.st_mode):
            (target / path).mkdir()
            folders.append((target / path, found))
        elif stat.S_ISREG(found.st_mode):
            copy_file(source / path, target / path, found)
    for folder, found in folders:
        _copy_details(folder, found, 0o700)


def _copy_file(source: Path, target: Path, found: os.stat_result) -> None:
    with source.open("rb") as original, target.open("xb") as copy:
        copy_content(original, copy)
    _copy_details(target, found, 0o600)


def _copy_details(path: Path, found: os.stat_result, rights: int) -> None:
    path.chmod(found.st_mode & 0o777 | rights)
    os.utime(path, ns=(found.st_atime_ns, found.st_mtime_ns))


def forbid_writing(folder: Path) -> None:
    for path, found in [*walk(folder), ("", folder.lstat())]:
        if found.st_mode & 0o222 and not stat.S_ISLNK(found.st_mode):
            (folder / path).chmod(found.st_mode & 0o555)


def remove_tree(path: Path) -> None:
    """Removes what can be removed, read-only folders too. A lost engine may still be writing there."""
    with suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)  # as a rule, this is all that it takes
    with suppress(OSError):
        if is_folder(path):
            _remove_level_by_level(path)
        else:
            path.unlink()


def _remove_level_by_level(top: Path) -> None:
    """Moves each folder's subfolders up to the top, so that no path is ever long."""
    top.chmod(0o700)
    waiting = [top]
    while waiting:
        folder = waiting.pop()
        for entry in list(folder.iterdir()):
            with suppress(OSError):
                if is_folder(entry):
                    entry.chmod(0o700)
                    waiting.append(entry.rename(top / uuid.uuid4().hex))
                else:
                    entry.unlink()
        with suppress(OSError):
            folder.rmdir()
    top.rmdir()
