"""Lists a file or a folder on a disk. No link is followed."""

import os
import posixpath
import stat
from collections.abc import Container
from pathlib import Path

from skerry_buffer.buffer import BufferFault
from skerry_buffer.entries import Kind, TreeEntry, as_text, check_depth, join, printable

_KINDS: dict[int, Kind] = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}


class SourceChanged(BufferFault):
    def __init__(self, path: str) -> None:
        what = f"'{printable(path)}'" if path else "the source"
        super().__init__(f"{what} changed while it was being read; try again once nothing writes to it")


def scan(root: Path | str, *, skip: str = "") -> list[TreeEntry]:
    """The tree at the path, but for the folder `skip`. A file's version is its inode and its ctime."""
    entries, waiting = [], [("", str(root))]
    while waiting:
        path, source = waiting.pop()
        try:
            entries.append(entry := _entry(path, source))
            if entry.kind == "folder":
                check_depth(path)
                names = sorted(((as_text(name), name) for name in os.listdir(source)), reverse=True)  # noqa: PTH208
                waiting += [
                    (join(path, text), f"{source}/{name}") for text, name in names if f"{source}/{name}" != skip
                ]
        except (FileNotFoundError, NotADirectoryError):
            if not path:
                raise
            raise SourceChanged(path) from None
    return entries


def scan_if_there(root: Path | str) -> list[TreeEntry]:
    try:
        return scan(root)
    except (FileNotFoundError, NotADirectoryError):
        return []


def _entry(path: str, source: str) -> TreeEntry:
    found = os.lstat(source)
    kind, mode = _KINDS.get(stat.S_IFMT(found.st_mode), "special file"), found.st_mode & 0o777
    if kind == "file":
        version = (found.st_ino, found.st_ctime_ns)
        return TreeEntry(path, kind, source, found.st_size, mode, found.st_mtime_ns, version=version)
    if kind == "link":
        target = as_text(os.readlink(source))  # noqa: PTH115 - Path would tidy it
        return TreeEntry(path, kind, source, mtime_ns=found.st_mtime_ns, target=target)
    return TreeEntry(path, kind, source, mode=mode, mtime_ns=found.st_mtime_ns)


def made_relative(link: TreeEntry, root: Path, paths: Container[str]) -> TreeEntry | None:
    """For a link that leaves the root and comes back to one of these paths, as an absolute one may: the direct link."""
    real = Path(os.path.realpath(link.source))
    if not real.is_relative_to(root) or not Path(link.source).exists():
        return None
    if (path := as_text("/".join(real.relative_to(root).parts))) not in paths:
        return None
    return link._replace(path="", target=posixpath.relpath(f"/{path}", posixpath.dirname(f"/{link.path}")))
