"""Sees to it that no process outlives its item, as none would outlive a pod of the item's own."""

import ctypes
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

_SET_CHILD_SUBREAPER = 36


class Guard:
    """A process apart, which kills the running item if the worker dies. Make it before `adopt_orphans`."""

    def __init__(self) -> None:
        news, self._pipe = os.pipe()
        if parent := os.fork():
            os.close(news)
            os.waitpid(parent, 0)
            return
        try:
            os.close(self._pipe)
            os.setsid()
            if not os.fork():
                group = 0
                for line in os.fdopen(news):  # it ends when the worker does, however that happens
                    group = int(line)
                if group:
                    signal_group(group, signal.SIGKILL)
        finally:
            os._exit(0)

    def enrol(self) -> None:
        """Called by the item, so that it never runs unguarded."""
        os.write(self._pipe, b"%d\n" % os.getpgrp())
        os.close(self._pipe)

    def stand_down(self) -> None:
        os.write(self._pipe, b"0\n")


def signal_group(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def adopt_orphans() -> None:
    """On Linux, whatever an item leaves running becomes the worker's child, even if it has left the item's group."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def end_leftovers(group: int) -> None:
    signal_group(group, signal.SIGKILL)
    with suppress(ChildProcessError):  # none is left
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                children = _children()
                for child in children:
                    os.kill(child, signal.SIGKILL)
                if not children:
                    return
                os.wait()


def _children() -> list[int]:
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if int((process / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(process.name))
    return found
