"""Opens and lists any store that fsspec can read."""

import re
from datetime import datetime
from typing import Any

import fsspec

from skerry_buffer.entries import Kind, TreeEntry, check_depth, check_name, join

_KINDS: dict[str, Kind] = {"file": "file", "link": "file", "directory": "folder"}
# Each store has its own words.
_TIMES = ("mtime", "LastModified", "last_modified", "updated")
_VERSIONS = ("ETag", "etag", "generation", "unique", "ino", "created")


def open_url(url: str, **options: Any) -> tuple[fsspec.AbstractFileSystem, str]:
    if re.search(r"(^|::)ftp://", url):
        from skerry_engines.transfers.ftp import StrictFtp

        fsspec.register_implementation("ftp", StrictFtp, clobber=True)
    fs, path = fsspec.url_to_fs(url, **options)
    return fs, path


def scan_store(fs: fsspec.AbstractFileSystem, root: str) -> list[TreeEntry]:
    """The current tree at a path. fsspec's own walk silently skips a folder that it cannot read."""
    fs.invalidate_cache()
    top = stored_entry("", root, {**fs.info(root), "destination": ""} if root else {"type": "directory"})
    entries, waiting = [top], [top] if top.kind == "folder" else []
    while waiting:
        check_depth((folder := waiting.pop()).path)
        for info in _list_folder(fs, folder.source):
            source = info["name"].rstrip("/")
            if source and source == folder.source.rstrip("/"):
                continue  # An object store lists a folder's own marker.
            check_name(name := source.rpartition("/")[2])
            entries.append(entry := stored_entry(join(folder.path, name), source, info))
            if entry.kind == "folder":
                waiting.append(entry)
    return entries


def is_object_store(fs: fsspec.AbstractFileSystem) -> bool:
    """It has no folders of its own, and cannot rename."""
    return type(fs).mv is fsspec.AbstractFileSystem.mv


def _list_folder(fs: fsspec.AbstractFileSystem, folder: str) -> list[dict[str, Any]]:
    try:
        return list(fs.ls(folder, detail=True))
    except FileNotFoundError:
        if is_object_store(fs):  # some go on listing a prefix that has been emptied
            return []
        raise


def stored_entry(path: str, source: str, info: dict[str, Any]) -> TreeEntry:
    """A link whose target the store does not report is read as the file that it names."""
    if info.get("destination"):
        return TreeEntry(path, "link", source, target=info["destination"])
    kind, mode = _KINDS.get(info["type"], "special file"), info.get("mode")
    return TreeEntry(
        path,
        kind,
        source,
        size=info.get("size") if info["type"] == "file" else None,
        mode=mode & 0o777 if isinstance(mode, int) else None,
        mtime_ns=next((_nanoseconds(info[key]) for key in _TIMES if info.get(key)), None),
        version=[info.get(key) for key in _VERSIONS] if kind == "file" else None,
    )


def _nanoseconds(moment: datetime | float | str) -> int:
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return round((moment.timestamp() if isinstance(moment, datetime) else moment) * 10**6) * 1000
