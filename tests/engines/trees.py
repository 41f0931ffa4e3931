"""Folders as dicts: bytes for a file, None for a folder."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

OBSERVATION = {
    "table.dat": b"table",
    "empty": b"",
    "SORTED_TABLE": None,
    "ANTENNA [1]": None,
    "ANTENNA [1]/é *?#%41'&.f0": bytes(range(256)) * 100,
}


def write_tree(root, tree):
    root.mkdir(parents=True, exist_ok=True)
    for name, content in tree.items():
        (root / name).mkdir() if content is None else (root / name).write_bytes(content)
    return root


def read_tree(root):
    return {str(path.relative_to(root)): None if path.is_dir() else path.read_bytes() for path in root.rglob("*")}


def write_varied(root):
    """A tree with each kind of thing that a copy must keep."""
    write_tree(root, {"bin": None, "bin/tool": b"#!/bin/sh\n", "é": b"private", "empty": None, "fixed": None})
    (root / "fixed/table").write_bytes(b"rows")
    for name, target in {"latest": "bin", "bin/up": "../fixed/./table", "chain": "latest/up", "here": "."}.items():
        os.symlink(target, root / name)  # noqa: PTH211
    modes = {"bin/tool": 0o755, "é": 0o600, "fixed/table": 0o444, "fixed": 0o555, "empty": 0o710, "": 0o750}
    for name, mode in modes.items():
        (root / name).chmod(mode)
    for number, name in enumerate(described(root)):
        os.utime(root / name, ns=(0, 1_500_000_000_123_456_789 + number * 10**10), follow_symlinks=False)
    return root


@contextmanager
def nest(root, depth):
    """A file under so many folders. It is removed afterwards, which pytest could not do."""
    root.mkdir(parents=True, exist_ok=True)
    here = os.open(root, os.O_RDONLY)
    for _ in range(depth):
        os.mkdir("d", dir_fd=here)
        outer, here = here, os.open("d", os.O_RDONLY, dir_fd=here)
        os.close(outer)
    os.close(os.open("file", os.O_CREAT, 0o644, dir_fd=here))
    os.close(here)
    try:
        yield root
    finally:
        subprocess.run(["rm", "-rf", root / "d"], check=True)


def described(root, resolution=1):
    """The mode, time and content or target of the folder and of all in it."""
    paths = [root, *(Path(folder, name) for folder, inner, files in os.walk(root) for name in inner + files)]
    return {
        str(path.relative_to(root)): (
            oct(path.lstat().st_mode),
            path.lstat().st_mtime_ns // resolution,
            os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes(),  # noqa: PTH115
        )
        for path in paths
    }
