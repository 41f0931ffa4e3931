"""Waits for the threads and `multiprocessing` children that a function has left running, before its success counts."""

import gc
import os
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import IOBase
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skerry_engines.errors import EngineError
from skerry_engines.runtime.source_files import is_users
from skerry_engines.supervisor import notes

if TYPE_CHECKING:
    from multiprocessing.process import BaseProcess

_LOG_AFTER = 0.5  # seconds
_REST = 0.02


class Background:
    def __init__(self, island: Path, function: str) -> None:
        self._island, self._package = str(island), function.partition(":")[0].partition(".")[0]
        self._raised: list[BaseException] = []
        self._print_failure, threading.excepthook = threading.excepthook, self._note_failure

    def _note_failure(self, failure: threading.ExceptHookArgs) -> None:
        """Python only prints what a thread raises, and `join` does not report it."""
        frames = (frame.f_globals for frame, _ in traceback.walk_tb(failure.exc_traceback))
        is_own = any(is_users(each.get("__name__", ""), each.get("__file__"), self._package) for each in frames)
        if is_own and isinstance(failure.exc_value, Exception) and not (failure.thread and failure.thread.daemon):
            self._raised.append(failure.exc_value)
        self._print_failure(failure)

    def wait(self) -> None:
        """Does now what Python would do at exit. Raises what a thread raised, or an EngineError."""
        if self._raised:
            raise self._raised[0]
        if any(not thread.daemon for thread in _other_threads()):
            with self._shown(), _failures() as failures:
                vars(threading)["_shutdown"]()  # joining is not enough: this also tells executors to finish
            if failures:
                raise failures[0]
        if _other_threads() or _children():
            self._wait_for_daemons()
        if children := _children():
            # A manager's server is ended by a signal if it is slow to go.
            workers = [each for each in children if not each.daemon and "Manager-" not in each.name]
            with self._shown():
                sys.modules["multiprocessing.util"]._exit_function()
            for child in workers:
                if child.exitcode:
                    raise EngineError(f"The process {child.name} outlived the function, and exited {child.exitcode}.")
        if Path(self._island, notes.STOPPED_FILE).exists():
            raise SystemExit(143)  # it may have returned early because of that SIGTERM

    def check(self) -> None:
        """For the last moment before Python cuts its daemon threads off."""
        if _other_threads() and (writers := self._daemon_writers()):
            raise _cut_off(writers)

    def _wait_for_daemons(self) -> None:
        """Python would cut them off. Those that write get some time, since nobody means to publish half a file."""
        if not (_children() or any(map(self._runs_users_code, _other_threads())) or self._daemon_writers()):
            return
        from skerry_engines.supervisor.leftovers import QUIET, SERVER_QUIET, STALL
        from skerry_engines.supervisor.outputs import Outputs
        from skerry_engines.supervisor.process_table import Process

        gc.collect()  # which closes the files that were only forgotten
        began = worked = time.monotonic()
        version = Outputs(self._island).version
        with self._shown(daemons=True):
            while daemons := self._daemons():
                now, before, version = time.monotonic(), version, Outputs(self._island).version
                processes = [Process(each.pid, 0, 0) for each in _children() if each.daemon and each.pid]
                writers = self._daemon_writers() or (daemons if version != before else [])
                if writers and now > began + STALL:
                    raise _cut_off(writers)
                if writers or (now < began + QUIET and any(p.is_running or p.is_in_timed_sleep for p in processes)):
                    worked = now
                elif now > worked + (SERVER_QUIET if len(daemons) > len(processes) else 2 * _REST):
                    return
                time.sleep(_REST + time.monotonic() - now)

    def _daemons(self) -> list[str]:
        threads = [f"thread {each.name}" for each in _other_threads() if self._runs_users_code(each)]
        return threads + [f"process {each.name}" for each in _children() if each.daemon] or self._daemon_writers()

    def _daemon_writers(self) -> list[str]:
        from skerry_engines.supervisor.outputs import Outputs
        from skerry_engines.supervisor.process_table import Process

        def open_in(pid: int) -> list[str]:
            process = Process(pid, 0, 0)
            if not process.may_write_under(self._island):  # the usual case, which needs no walk of the outputs
                return []
            return [name for name in Outputs(self._island).open_in(process).values() if not self._is_log(name)]

        found = [
            f"thread {thread.name}, writing {name}"
            for name in open_in(os.getpid())
            for thread in _other_threads()
            if self._runs_users_code(thread) or _refers_to(thread, Path(self._island, name))
        ]
        daemons = [each for each in _children() if each.daemon]
        return found + [f"process {each.name}, writing {name}" for each in daemons for name in open_in(each.pid or 0)]

    def _is_log(self, name: str) -> bool:
        """A logging handler keeps its file open, and flushes each record."""
        handlers = (each() for each in getattr(sys.modules.get("logging"), "_handlerList", ()))
        return any(getattr(each, "baseFilename", None) == f"{self._island}/{name}" for each in handlers)

    def _runs_users_code(self, thread: threading.Thread) -> bool:
        modules = ((frame.f_globals.get("__name__", ""), frame.f_globals.get("__file__")) for frame in _frames(thread))
        return any(is_users(name, file, self._package) for name, file in modules)

    @contextmanager
    def _shown(self, *, daemons: bool = False) -> Iterator[None]:
        """Reports what is waited for in the status and the log, unless the wait is very short."""
        over = threading.Event()

        def show() -> None:
            said = ""
            while not over.wait(_LOG_AFTER):
                names = [f"thread {each.name}" for each in _other_threads() if not each.daemon]
                names += [f"process {each.name}" for each in children if each.exitcode is None]
                message = f"the function has returned; waiting for {', '.join((first or names)[:5])}"
                if not said:
                    with suppress(OSError, ValueError):
                        print(f"skerry: {message}", file=sys.stderr)
                if message != said:
                    notes.write_note(notes.MAIN, notes.WAITING_FOR_THREADS, said := message, self._island)
            if said:
                notes.clear_note(notes.MAIN, self._island)

        first, children = self._daemons() if daemons else [], _children()
        shower = threading.Thread(target=show, name="skerry-status", daemon=True)
        shower.start()
        try:
            yield
        finally:
            over.set()
            shower.join()


@contextmanager
def _failures() -> Iterator[list[BaseException]]:
    """Collects what threads and executors' tasks raise, which nobody is left to hear of."""
    from concurrent.futures import Future

    found: list[BaseException] = []
    hook, set_exception = threading.excepthook, Future.set_exception

    def note(error: BaseException | None) -> None:
        if isinstance(error, Exception) and not threading.current_thread().daemon:
            found.append(error)

    def note_and_set(self: Future[Any], exception: BaseException | None) -> None:
        note(exception)
        set_exception(self, exception)

    threading.excepthook = lambda failure: note(failure.exc_value)
    Future.set_exception = note_and_set  # type: ignore[method-assign]
    try:
        yield found
    finally:
        threading.excepthook = hook
        Future.set_exception = set_exception  # type: ignore[method-assign]


def _cut_off(writers: list[str]) -> EngineError:
    return EngineError(f"The daemon {writers[0]}, was cut off when the function had returned. Join it before that.")


def _other_threads() -> list[threading.Thread]:
    return [each for each in threading.enumerate() if each is not threading.main_thread()]


def _children() -> "list[BaseProcess]":
    multiprocessing = sys.modules.get("multiprocessing")
    return multiprocessing.active_children() if multiprocessing else []


def _frames(thread: threading.Thread) -> list[Any]:
    top = sys._current_frames().get(thread.ident or 0)
    return [frame for frame, _ in traceback.walk_stack(top)] if top else []


def _refers_to(thread: threading.Thread, file: Path) -> bool:
    """Whether a library's code, running in that thread, has the file or its path in a variable."""
    for value in (value for frame in _frames(thread) for value in list(frame.f_locals.values())):
        with suppress(Exception):  # `fileno` of a library's own stream may raise anything once that is closed
            if issubclass(type(value), IOBase) and os.path.samestat(os.fstat(value.fileno()), file.stat()):
                return True
            if issubclass(type(value), str | Path) and file.samefile(value):
                return True
    return False
