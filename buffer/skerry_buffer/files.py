"""File operations that stay safe in folders where users' programs have been."""

import errno
import fcntl
import os
import shutil
import stat
import uuid
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO

CHUNK = 1024 * 1024
"""Bytes that are copied at a time."""
FEW = 32
"""So many files are renamed, linked or looked at in about a millisecond."""

_FICLONE = 0x40049409  # fcntl names it from Python 3.12 on


def is_folder(path: Path) -> bool:
    """Unlike `Path.is_dir`, false for a link to one."""
    try:
        return stat.S_ISDIR(path.lstat().st_mode)
    except OSError:
        return False


def hold_few(folders: Iterable[Path]) -> bool:
    """Whether there are only a few files and folders in these, at any depth. It looks no further than that."""
    waiting, found = list(map(str, folders)), 0
    while waiting and found <= FEW:
        with suppress(OSError), os.scandir(waiting.pop()) as listing:
            entries = list(islice(listing, FEW + 1))
            found += len(entries)
            waiting += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
    return found <= FEW


def read_regular(folder: Path, name: str, limit: int) -> bytes | None:
    """Up to one byte past the limit of a regular file, following no link. None if there is no such thing."""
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
    """Copies a folder's contents, writable whatever the original is."""
    for entry in source.iterdir():
        copy = target / entry.name
        if entry.is_symlink():
            copy.symlink_to(entry.readlink())
        elif entry.is_dir():
            copy.mkdir()
            private_copy(entry, copy)
        elif entry.is_file():
            with entry.open("rb") as original, copy.open("xb") as new:
                copy_content(original, new)
            copy.chmod(entry.stat().st_mode & 0o777 | 0o600)


def read_only_view(source: Path, target: Path) -> None:
    """Gives a folder's files a second name each, and takes away the right to write. No data is copied.

    A link to the folder would be cheaper, but `cp -r`, `find` and `tar` would then act otherwise than in a pod.
    """
    target.mkdir()
    with os.scandir(source) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                read_only_view(Path(entry), target / entry.name)
            elif entry.is_symlink():
                (target / entry.name).symlink_to(Path(entry).readlink())
            else:
                os.link(entry, target / entry.name)
                if (mode := entry.stat().st_mode) & 0o222:
                    Path(entry).chmod(mode & 0o555)
    target.chmod(0o555)


def remove_tree(path: Path) -> None:
    """Removes what can be removed, read-only folders too. A lost engine may still be writing there."""
    shutil.rmtree(path, ignore_errors=True)  # as a rule, this is all that it takes
    if not os.path.lexists(path):
        return
    with suppress(OSError):
        if not is_folder(path):
            path.unlink()
            return
        path.chmod(0o700)
        for folder, inner, _ in os.walk(path):
            for each in filter(is_folder, (Path(folder, name) for name in inner)):
                each.chmod(0o700)
    shutil.rmtree(path, ignore_errors=True)
