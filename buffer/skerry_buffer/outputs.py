"""Makes an output self-contained: the same wherever it is mounted, and shared with nothing."""

import os
import re
import shutil
import stat
import uuid
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from skerry_buffer.buffer import BufferFault
from skerry_buffer.files import copy_content, walk
from skerry_model import limits

Entries = dict[str, os.stat_result]

_LONGEST_PATH = 3072  # bytes, which leaves space for the folders around it in the 4,096 that Linux takes


def list_output(folder: Path) -> Entries:
    entries = {}
    for path, found in walk(folder):
        if path.count("/") + stat.S_ISDIR(found.st_mode) > limits.FOLDER_DEPTH:
            raise BufferFault(f"has folders nested over {limits.FOLDER_DEPTH} deep; pack them in an archive")
        if len(os.fsencode(path)) > _LONGEST_PATH:
            raise BufferFault(f"has a path of over {_LONGEST_PATH:,} bytes; pack it in an archive")
        entries[path] = found
    return entries


def make_links_relative(folder: Path, entries: Entries, own_path: re.Pattern[str]) -> None:
    """`own_path` matches the absolute paths by which programs have known the folder."""
    for path, found in entries.items():
        if stat.S_ISLNK(found.st_mode) and (start := own_path.match(target := str((folder / path).readlink()))):
            inside = target[start.end() :].lstrip("/")
            here = os.path.dirname(path)  # noqa: PTH120
            # Shortening a path with `..` in it would change its meaning where it passes through a link.
            climbing = ".." in inside.split("/")
            relative = "../" * path.count("/") + inside if climbing else os.path.relpath(f"/{inside}", f"/{here}")
            (draft := _beside(folder / path)).symlink_to(relative)
            entries[path] = draft.replace(folder / path).lstat()


def check_links(folder: Path, entries: Iterable[tuple[str, os.stat_result]]) -> None:
    """Refuses a link that would lead elsewhere once the folder is renamed or mounted."""
    for path, found in entries:
        if stat.S_ISLNK(found.st_mode):
            link = folder / path
            target = Path(os.path.normpath(link.readlink()))
            climbs_out = target.is_absolute() or target.parts.count("..") > path.count("/")
            if climbs_out or not Path(os.path.realpath(link)).is_relative_to(os.path.realpath(folder)):
                raise BufferFault(f"holds the link {link.name} to {target}, which would not go with it; copy the data")


def copy_shared_files(folder: Path, entries: Entries, island: Path) -> None:
    """A file that also has a name outside the island could be changed by that name, so the output gets its own."""
    linked = {path: found for path, found in entries.items() if stat.S_ISREG(found.st_mode) and found.st_nlink > 1}
    names = Counter(found.st_ino for _, found in walk(island, skip_errors=True)) if linked else Counter()
    for path, found in linked.items():
        if names[found.st_ino] < found.st_nlink:
            with (folder / path).open("rb") as original, (draft := _beside(folder / path)).open("xb") as copy:
                copy_content(original, copy)
            shutil.copystat(folder / path, draft)
            entries[path] = draft.replace(folder / path).lstat()


def _beside(path: Path) -> Path:
    """A free name in the same folder, in which we may then write."""
    if not (mode := path.parent.stat().st_mode) & stat.S_IWUSR:
        with suppress(OSError):
            path.parent.chmod(mode | stat.S_IWUSR)
    return path.with_name(f".{uuid.uuid4().hex}")
