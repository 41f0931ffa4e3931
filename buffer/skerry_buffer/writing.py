"""Writes a tree to a disk, with its modes, times and links."""

import errno
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from skerry_buffer.entries import TreeEntry, as_name, on_disk
from skerry_buffer.files import remove_tree

_CANNOT_KEEP = (errno.EPERM, errno.ENOTSUP, errno.ENOSYS)  # from a file system without modes or times, such as SMB
_OWNER_READS = {"file": 0o400, "folder": 0o500}


def mode_on_disk(entry: TreeEntry) -> int | None:
    """A copy may have another owner than its original, who must be able to read it."""
    return None if entry.mode is None else entry.mode | _OWNER_READS[entry.kind]


def set_attributes(where: Path | str | int, entry: TreeEntry) -> None:
    """Gives a path or an open file the entry's mode and time, as far as the file system can keep them."""
    changes = []
    if entry.mtime_ns is not None:
        times = (entry.mtime_ns, entry.mtime_ns)
        changes.append(partial(os.utime, where, ns=times, follow_symlinks=entry.kind != "link"))
    if (mode := mode_on_disk(entry)) is not None:
        changes.append(partial(os.chmod, where, mode))
    for change in changes:
        try:
            change()
        except OSError as error:
            if error.errno not in _CANNOT_KEEP:
                raise


def make_link(path: Path | str, link: TreeEntry) -> None:
    os.symlink(as_name(link.target), path)  # noqa: PTH211 - Path would tidy the target
    set_attributes(path, link)


def make_writable_folder(path: Path) -> None:
    """One that is there may have been given its final mode already."""
    path.mkdir(parents=True, exist_ok=True)
    if not os.access(path, os.W_OK):
        path.chmod(path.stat().st_mode | 0o700)


def write_tree(root: Path, tree: list[TreeEntry], write_file: Callable[[TreeEntry, str], None]) -> None:
    """Fills an empty folder. `write_file` makes a file at a new path, and sets its attributes.

    Links come after all else, so nothing is written through one, even where the disk ignores case.
    """
    folders = [entry for entry in tree[1:] if entry.kind == "folder"]
    for folder in folders:
        Path(on_disk(root, folder.path)).mkdir()
    for entry in tree:
        if entry.kind == "file":
            write_file(entry, on_disk(root, entry.path))
    for entry in tree:
        if entry.kind == "link":
            make_link(on_disk(root, entry.path), entry)
    for folder in folders:
        set_attributes(on_disk(root, folder.path), folder)
    # Only a folder that can be written to can be moved.
    set_attributes(root, tree[0]._replace(mode=None if tree[0].mode is None else tree[0].mode | 0o700))


def empty_folder(folder: Path) -> None:
    for each in folder.iterdir():
        remove_tree(each)
