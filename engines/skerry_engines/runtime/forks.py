"""State that a stage's process shares with its forks, so that its queues close only after all have published."""

import importlib
import mmap
import os
import select
import signal
import sys
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, NoReturn

from skerry_engines.errors import EngineError

if TYPE_CHECKING:
    from multiprocessing.process import BaseProcess

GRACE = 5.0
"""Seconds for which a process that `os.fork` made may outlive the function."""

_NO_FAULT = (0, -signal.SIGTERM)  # which is how a pool ends its workers
_LONGEST_FAULT = 1000
_NOT_SENDABLE = (
    "The Context and its queues cannot be sent to another process. Have that process return its values, and put them "
    "from the function. Or fork it, so that it inherits them."
)


def leave_if_forked(pid: int) -> None:
    """A fork that comes back from the user's code has ended. Only the process `pid` speaks for the stage."""
    if os.getpid() != pid:
        raise SystemExit(0)


class SharedState:
    """Which queues are closed, and the first fault. It must be made before any fork."""

    def __init__(self, queues: Iterable[str]) -> None:
        self._places = {name: _LONGEST_FAULT + number for number, name in enumerate(queues)}
        self._memory = mmap.mmap(-1, _LONGEST_FAULT + len(self._places))

    def close(self, queue: str) -> None:
        self._memory[self._places[queue]] = True

    def is_closed(self, queue: str) -> bool:
        return bool(self._memory[self._places[queue]])

    def note_fault(self, text: str) -> None:
        if not self.fault():
            self._memory[:_LONGEST_FAULT] = text.encode(errors="replace")[:_LONGEST_FAULT].ljust(_LONGEST_FAULT, b"\0")

    def fault(self) -> str:
        return self._memory[:_LONGEST_FAULT].rstrip(b"\0").decode(errors="replace")


class Inherited:
    """An object that reaches another process only by a fork."""

    def __init__(self, state: SharedState) -> None:
        self._state = state

    def __reduce__(self) -> NoReturn:
        raise TypeError(_NOT_SENDABLE)

    def fail_stage_if_sent(self) -> None:
        """A pool or an executor only stores the error in a result, at which nobody may look."""
        from multiprocessing.reduction import register

        register(type(self), Inherited._note_sending)

    def _note_sending(self) -> NoReturn:
        self._state.note_fault(_NOT_SENDABLE)
        self.__reduce__()


class ForkWaiter:
    """Every later fork inherits a pipe, and holds it until it ends or starts another program."""

    def __init__(self) -> None:
        self._reading, self._writing = os.pipe()
        self._pid = os.getpid()
        self._processes: set[BaseProcess] = set()
        os.register_at_fork(after_in_parent=self._remember_processes)

    def _remember_processes(self) -> None:
        """`multiprocessing` forgets a process once it has ended, with an exit code that nobody may have read."""
        if os.getpid() == self._pid and (module := sys.modules.get("multiprocessing.process")):
            made = {*self._processes, *module._dangling}
            self._processes = {each for each in made if _exit_code(each) not in _NO_FAULT}

    def wait(self) -> None:
        """Only for a process that is about to exit, since `multiprocessing` cannot be used afterwards."""
        # What Python does as it exits: shut down executors, pools and managers, end daemons, and join the others.
        if executors := sys.modules.get("concurrent.futures.process"):
            executors._python_exit()
        if multiprocessing := sys.modules.get("multiprocessing.util"):
            multiprocessing._exit_function()
        os.close(self._writing)
        if not select.select([self._reading], [], [], GRACE)[0]:
            raise EngineError(
                f"A forked process is still running {GRACE:g} s after the function returned, so it may have more to "
                "put on the stage's queues. Wait for it, or end it, before returning."
            )
        for process in self._processes:
            if (code := _exit_code(process)) not in (None, *_NO_FAULT):
                raise EngineError(f"The process {process.name} exited {code}, so the stage's queues may lack messages.")


def _exit_code(process: "BaseProcess") -> int | None:
    try:
        return process.exitcode
    except ValueError:  # it was closed, by someone who had the chance to look
        return 0


@cache
def import_for_forks() -> None:
    """A fork inherits the lock of a module that another thread is importing, and would hang if it needed it."""
    for module in "skerry_engines.runtime.stage_queue", "encodings.idna":
        importlib.import_module(module)
    os.register_at_fork(before=_import_for_arrays)


def _import_for_arrays() -> None:
    if "numpy" in sys.modules:
        importlib.import_module("skerry_queues.arrays")
