"""The checks that `skerry doctor` runs on a laptop."""

import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from skerry_model.units import format_bytes

_EXTRAS = {
    "dask": "distributed",
    "mpi": "mpi4py",
    "radio": "ducc0",
    "cache": "redis",
    "s3": "s3fs",
    "cluster": "kubernetes",
}
_LOW_DISK_SPACE = 1024**3


@dataclass(frozen=True)
class Check:
    subject: str
    verdict: Literal["ok", "note", "fault"]
    detail: str


def disk_space(free: int, total: int) -> Check:
    detail = f"{format_bytes(free)} free of {format_bytes(total)}"
    if free < min(_LOW_DISK_SPACE, total / 10):
        return Check("buffer", "fault", f"{detail}; delete blocks, imports or products, or enlarge it")
    return Check("buffer", "ok", detail)


def examine_laptop(home: Path, can_mount: Callable[[Path], bool]) -> Iterator[Check]:
    nearest = next(folder for folder in (home, *home.parents) if folder.exists())
    if nearest.is_dir() and os.access(nearest, os.W_OK):
        yield Check("home", "ok", str(home))
    else:
        yield Check("home", "fault", f"{home} cannot be written; set SKERRY_HOME")
    disk = shutil.disk_usage(nearest)
    yield disk_space(disk.free, disk.total)
    if can_mount(nearest):
        yield Check("inputs", "ok", "read-only mounts")
    else:
        yield Check(
            "inputs", "note", "hard links, checked after each reader, since mounts are not allowed or turned off"
        )
    for extra, module in _EXTRAS.items():
        installed = find_spec(module) is not None
        yield Check(extra, "ok", "installed") if installed else Check(extra, "note", f"needs Skerry's extra [{extra}]")
