"""Lists a file or a folder on a disk. No link is followed."""

import os
import posixpath
import stat
from collections.abc import Container
from pathlib import Path

from skerry_buffer.buffer import BufferFault
from skerry_buffer.entries import Kind, TreeEntry, as_text, check_depth, printable
from skerry_buffer.files import walk

_KINDS: dict[int, Kind] = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}


class SourceChanged(BufferFault):
    def __init__(self, path: str) -> None:
        what = f"'{printable(path)}'" if path else "the source"
        super().__init__(f"{what} changed while it was being read; try again once nothing writes to it")


def scan(root: Path | str, *, skip: str = "") -> list[TreeEntry]:
    """The tree at the path, except the folder `skip`. A file's version is its inode and its ctime."""
    entries = [_entry("", str(root), os.lstat(root))]
    try:
        for path, found in walk(root, skip=skip) if entries[0].kind == "folder" else ():
            entries.append(entry := _entry(as_text(path), f"{root}/{path}", found))
            if entry.kind == "folder":
                check_depth(entry.path)
    except (FileNotFoundError, NotADirectoryError) as error:
        if not (path := error.filename.removeprefix(str(root)).strip("/")):
            raise
        raise SourceChanged(as_text(path)) from None
    return sorted(entries, key=lambda entry: entry.path.split("/"))


def scan_if_there(root: Path | str) -> list[TreeEntry]:
    try:
        return scan(root)
    except (FileNotFoundError, NotADirectoryError):
        return []


def _entry(path: str, source: str, found: os.stat_result) -> TreeEntry:
    kind, mode = _KINDS.get(stat.S_IFMT(found.st_mode), "special file"), found.st_mode & 0o777
    if kind == "file":
        version = (found.st_ino, found.st_ctime_ns)
        return TreeEntry(path, kind, source, found.st_size, mode, found.st_mtime_ns, version=version)
    if kind == "link":
        target = as_text(os.readlink(source))  # noqa: PTH115 - Path would tidy it
        return TreeEntry(path, kind, source, mtime_ns=found.st_mtime_ns, target=target)
    return TreeEntry(path, kind, source, mode=mode, mtime_ns=found.st_mtime_ns)


def made_relative(link: TreeEntry, root: Path, paths: Container[str]) -> TreeEntry | None:
    """The relative form of a link that leaves the root and returns to one of `paths`, as an absolute link may."""
    real = Path(os.path.realpath(link.source))
    if not real.is_relative_to(root) or not Path(link.source).exists():
        return None
    if (path := as_text("/".join(real.relative_to(root).parts))) not in paths:
        return None
    return link._replace(path="", target=posixpath.relpath(f"/{path}", posixpath.dirname(f"/{link.path}")))
