"""Preloaded by each Dask worker. A worker ends with its scheduler, which would cut off a task's thread in mid-file."""

import os
import stat
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path

from distributed import Worker

_OUTPUTS = Path("out").resolve()
_MACHINERY = {"asyncio", "concurrent", "dask", "distributed", "queue", "selectors", "threading", "tornado"}


def dask_teardown(worker: Worker) -> None:
    """The member's supervisor shows this wait, and ends it if the file stops growing."""
    while _is_writing() and _has_users_threads():  # a file that was only left open is flushed at exit
        time.sleep(0.05)


def _has_users_threads() -> bool:
    tops = [top for thread, top in sys._current_frames().items() if thread != threading.get_ident()]
    modules = {frame.f_globals.get("__name__", "") for top in tops for frame, _ in traceback.walk_stack(top)}
    return any(name.partition(".")[0] not in _MACHINERY for name in modules)


def _is_writing() -> bool:
    for link in Path("/proc/self/fd").glob("*"):
        with suppress(OSError):
            if link.readlink().is_relative_to(_OUTPUTS) and os.lstat(link).st_mode & stat.S_IWUSR:
                return True
    return False
