"""The user's source files that this process has loaded, so that a rerun can notice a change to them."""

import hashlib
import os
import site
import sys
import sysconfig
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType

EDITED = "edited while running"
"""Stands for the digest of a file that may no longer be what was loaded, and so matches no file."""

_TICK = 0.02  # files are stamped by a clock that lags by up to this
_OWN_PACKAGES = {
    "__main__",
    "__mp_main__",
    "skerry",
    "skerry_buffer",
    "skerry_dask_worker",
    "skerry_engines",
    "skerry_model",
    "skerry_queues",
}


def loaded_sources(started: float) -> dict[str, str]:
    """The SHA-256 of each module's file outside the installed packages. `started` is a time before any was loaded."""
    sources = {}
    for name, module in sys.modules.copy().items():
        file = globals_of(module).get("__file__")
        if isinstance(file, str) and is_users(name, file):
            with suppress(OSError):
                digest = hashlib.sha256(Path(file).read_bytes()).hexdigest()
                sources[file] = digest if _changed_at(Path(file)) < started - _TICK else EDITED
    return sources


def is_users(module: str, file: str | None, package: str = "") -> bool:
    """Whether the module is outside the installed packages, or in this one."""
    top = module.partition(".")[0]
    return file is not None and top not in _OWN_PACKAGES and (top == package or not file.startswith(_installed()))


@cache
def _installed() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return tuple(folder + os.sep for folder in folders)


def globals_of(module: object) -> dict[str, object]:
    """Without going through its attributes, which would make a lazy module load. sys.modules may hold anything."""
    return object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}


def _changed_at(file: Path) -> float:
    """An input's file gets a further name for each of its readers, which counts as a change but is none."""
    found = file.stat()
    return found.st_mtime if found.st_nlink > 1 and not found.st_mode & 0o222 else found.st_ctime
