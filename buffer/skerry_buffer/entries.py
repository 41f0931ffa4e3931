"""A tree of files as a list, whether it is on a disk, in a store, in an archive or in a product's record.

A tree starts with its root, whose path is empty, and has each folder before its contents.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from skerry_buffer.buffer import BufferFault
from skerry_model.limits import FOLDER_DEPTH

_MOST_LINKS = 40  # on the way to one file, as in Linux

Kind = Literal["file", "folder", "link", "special file"]


class TreeEntry(NamedTuple):
    """A field is None if the source does not report it."""

    path: str
    """Its bytes read as UTF-8, whatever the locale."""
    kind: Kind
    source: str = ""
    """The path or URL from which it is read."""
    size: int | None = None
    mode: int | None = None
    mtime_ns: int | None = None
    target: str = ""
    sha256: str | None = None
    """The checksum with which it was delivered."""
    version: object = None
    """Differs once the file has been written to."""


def as_text(name: str) -> str:
    """Converts a name from the operating system to the form that a tree uses."""
    return name if name.isascii() else os.fsencode(name).decode(errors="surrogateescape")


def as_name(text: str) -> str:
    """The reverse of `as_text`."""
    return text if text.isascii() else os.fsdecode(text.encode(errors="surrogateescape"))


def on_disk(root: Path | str, path: str) -> str:
    return f"{root}/{as_name(path)}" if path else str(root)


def printable(text: str) -> str:
    """With an escape for each byte that is not UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def join(folder: str, path: str) -> str:
    return f"{folder}/{path}" if folder and path else folder or path


def is_within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(f"{folder}/")


def moved(entries: Iterable[TreeEntry], folder: str) -> list[TreeEntry]:
    return [entry._replace(path=join(folder, entry.path)) for entry in entries]


def below(entries: Iterable[TreeEntry], folder: str) -> list[TreeEntry]:
    """The reverse of `moved`. It leaves out what is not in the folder."""
    if not folder:
        return list(entries)
    return [each._replace(path=each.path[len(folder) + 1 :]) for each in entries if is_within(each.path, folder)]


def in_folder(entries: list[TreeEntry], name: str) -> list[TreeEntry]:
    """A folder's tree as it is, and a single file as the only one in a folder."""
    if entries[0].kind == "folder":
        return entries
    check_name(name)
    return as_tree(moved(entries, name))


def check_name(name: str) -> None:
    if name in ("", ".", "..") or "/" in name or "\0" in name:
        raise BufferFault(f"it lists {name!r}, which is not a name within its folder")


def check_depth(folder: str) -> None:
    if folder.count("/") >= FOLDER_DEPTH:
        start = printable("/".join(folder.split("/")[:3]))
        raise BufferFault(f"'{start}/…' has folders over {FOLDER_DEPTH} deep, which is the limit")


def check_is_utf8(entries: Iterable[TreeEntry]) -> None:
    for name in (name for entry in entries for name in (entry.path, entry.target)):
        if printable(name) != name:
            raise BufferFault(f"the name '{printable(name)}' is not UTF-8; rename it")


def as_tree(entries: Iterable[TreeEntry]) -> list[TreeEntry]:
    """Sorts them and adds the folders on their way. Refuses any that would be written outside the root."""
    table: dict[str, TreeEntry] = {}
    for entry in entries:
        if table.setdefault(entry.path, entry) is not entry:
            raise BufferFault(f"it lists '{printable(entry.path)}' twice")
    table.setdefault("", TreeEntry("", "folder"))
    waiting = list(table.values())
    while waiting:
        entry = waiting.pop()
        if entry.kind == "special file":
            what = printable(entry.path or entry.source)
            raise BufferFault(f"'{what}' is neither a file nor a folder, but a special file such as a pipe or a socket")
        if not entry.path:
            continue
        parent, slash, name = entry.path.rpartition("/")
        check_name(name if parent or not slash else entry.path)
        check_depth(entry.path if entry.kind == "folder" else parent)
        if parent not in table:
            waiting.append(table.setdefault(parent, TreeEntry(parent, "folder")))
        elif table[parent].kind != "folder":
            raise BufferFault(f"it lists '{printable(entry.path)}' inside a {table[parent].kind}")
    return sorted(table.values(), key=lambda entry: entry.path.split("/"))


def by_path(entries: Iterable[TreeEntry]) -> dict[str, TreeEntry]:
    return {entry.path: entry for entry in entries}


def resolve(table: Mapping[str, TreeEntry], path: str) -> str | None:
    """Where the path leads once links are followed. None if that is nowhere, or any step leaves the tree."""
    here, waiting, links = "", path.split("/")[::-1], 0
    while waiting:
        name = waiting.pop()
        if table[here].kind != "folder" or (name == ".." and not here):
            return None
        if name == "..":
            here = here.rpartition("/")[0]
        elif name not in ("", "."):
            if (entry := table.get(join(here, name))) is None:
                return None
            if entry.kind != "link":
                here = entry.path
            elif (links := links + 1) > _MOST_LINKS or entry.target[:1] in ("", "/"):
                return None
            else:
                waiting += entry.target.split("/")[::-1]
    return here


def replace_outside_links(entries: list[TreeEntry], follow: Callable[[TreeEntry], list[TreeEntry]]) -> list[TreeEntry]:
    """Keeps the links that stay inside the tree. Any other is replaced by the tree that `follow` returns."""
    table, kept = by_path(entries), []
    for entry in entries:
        if entry.kind == "link" and resolve(table, entry.path) is None:
            kept += moved(follow(entry), entry.path)
        else:
            kept.append(entry)
    return as_tree(kept)


def refuse_link(link: TreeEntry) -> list[TreeEntry]:
    raise BufferFault(f"'{printable(link.path)}' is a link to '{printable(link.target)}', which is not in the data")


def subtree(table: Mapping[str, TreeEntry], path: str, outer: tuple[str, ...] = ()) -> list[TreeEntry]:
    """The tree at a path of a larger one. A link to another part of that is followed."""
    if (root := resolve(table, path)) is None:
        if path in table:
            refuse_link(table[path])
        raise BufferFault(f"it holds no '{printable(path)}'")
    if table[root].kind != "folder":
        return as_tree([table[root]._replace(path="")])
    if any(is_within(each, root) for each in outer):
        raise BufferFault(f"the link '{printable(path)}' leads to a folder that holds it")
    check_depth("/".join(each.rpartition("/")[2] for each in outer))
    entries = below(table.values(), root)
    return replace_outside_links(entries, lambda link: subtree(table, join(root, link.path), (*outer, root)))
