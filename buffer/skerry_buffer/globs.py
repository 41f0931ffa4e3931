"""Expands `{glob: …}` as the engine would see its island, whose image may have no shell."""

import fnmatch
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from skerry_buffer.buffer import BufferFault
from skerry_buffer.files import is_folder


def expand(pattern: str, folders: Mapping[str, Path]) -> list[str]:
    """The paths that match, in numeric order. `folders` gives what stands behind each `in/NAME` and `out/NAME`."""
    side, *parts = PurePosixPath(pattern).parts
    name, *rest = parts or ["*"]
    rest = [name, *rest] if name == "**" else rest
    matches = {
        match
        for seen_as, folder in folders.items()
        if fnmatch.fnmatchcase(seen_as, f"{side}/{name}")
        for match, path in _matches(folder, seen_as, rest)
        if is_folder(path) or not pattern.endswith("/")
    }
    if not matches:
        raise BufferFault(f"nothing matches the glob {pattern}")
    return sorted(matches, key=_numeric)


def _matches(path: Path, seen_as: str, parts: list[str]) -> Iterator[tuple[str, Path]]:
    if not parts:
        yield seen_as, path
    elif is_folder(path):  # never through a link, which the operator would resolve otherwise than the engine
        part, *rest = parts
        if part == "**":
            yield from _matches(path, seen_as, rest or ["*"])
        if re.search(r"[*?[]", part):
            names = fnmatch.filter(os.listdir(path), part)  # noqa: PTH208 - Path is slow for many files
        else:  # or each of many readers would list all of a large input
            names = [part] if part != ".." and os.path.lexists(path / part) else []
        for name in names:
            if part.startswith(".") or not name.startswith("."):
                yield from _matches(path / name, f"{seen_as}/{name}", parts if part == "**" else rest)


def _numeric(path: str) -> list[tuple[str, int, str]]:
    return [(text, int(digits or -1), digits) for text, digits in re.findall(r"([^0-9]*)([0-9]*)", path)]
