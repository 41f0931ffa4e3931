"""A running program: passes signals on to it, and reaps its processes."""

import os
import select
import signal
import sys
import time
from collections.abc import Callable, Sequence

from skerry_engines.supervisor import notes

CUT_SHORT = 125
"""The exit code of a member whose program succeeded, while one of its background writers did not."""


class Signals:
    """Turns the signals that this process gets, and the end of a connection, into events to wait for."""

    def __init__(self, numbers: Sequence[int] = (signal.SIGTERM,), connection: int | None = None) -> None:
        self.disconnected = False
        self._pipe = os.pipe()
        self._watched = [self._pipe[0]] + ([] if connection is None else [connection])
        os.set_blocking(self._pipe[1], False)
        signal.set_wakeup_fd(self._pipe[1], warn_on_full_buffer=False)
        self._handlers = {number: signal.signal(number, lambda *_: None) for number in (signal.SIGCHLD, *numbers)}

    def wait(self, seconds: float | None) -> list[int]:
        """Gives the signals, other than SIGCHLD. Anything to be read on the connection counts as its end."""
        ready = select.select(self._watched, [], [], seconds)[0]
        self.disconnected = any(each != self._pipe[0] for each in ready)
        numbers = os.read(self._pipe[0], 4096) if self._pipe[0] in ready else b""
        return [number for number in numbers if number != signal.SIGCHLD]

    def close(self) -> None:
        signal.set_wakeup_fd(-1)
        for number, handler in self._handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)
        for end in self._pipe:
            os.close(end)


class Program:
    """A child that leads a process group. This process must be a subreaper, or a container's first."""

    def __init__(
        self, pid: int, island: str, member: str, signals: Signals, log: int = 2, to_group: bool = True, grace: int = 0
    ) -> None:
        """SIGTERM is passed on to the program, or to its group. With a `grace`, all is killed that long after."""
        self.pid, self.island, self.member, self.signals, self._log = pid, island, member, signals, log
        self.code: int | None = None
        self.stopped = False
        """It was sent a SIGTERM that was no graceful finish."""
        self.finishing = False
        self.unsignalled: set[int] = set()
        """The processes that still need that SIGTERM once the program has ended."""
        self.on_orphan_exit: Callable[[int, int], None] = lambda pid, code: None
        self.on_stop: Callable[[], None] = lambda: None
        self._to_group, self._grace = to_group, grace
        self._deadline: float | None = None

    @property
    def must_kill(self) -> bool:
        return self.signals.disconnected or (self._deadline is not None and time.monotonic() >= self._deadline)

    def wait(self, seconds: float | None) -> bool:
        """Until a signal comes or a child ends. False if no process is left."""
        if self._deadline is not None:
            seconds = max(0, min(self._deadline - time.monotonic(), seconds or self._grace))
        for number in self.signals.wait(seconds):
            if number == signal.SIGTERM:
                self._stop()
            elif self.code is None:
                os.kill(self.pid, number)
        return self.reap()

    def reap(self) -> bool:
        """False if no process is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.pid and self.code is None:
                    self.code = exit_code(ended[1])
                else:
                    self.on_orphan_exit(ended[0], exit_code(ended[1]))
        except ChildProcessError:
            if sys.platform == "linux":
                return False
            from skerry_engines.supervisor.process_table import descendants

            return bool(descendants(self.pid))
        return True

    def log(self, text: str) -> None:
        try:
            os.write(self._log, os.fsencode(f"skerry: {text}\n"))
        except OSError:  # the log may be on a full disk
            return

    def _stop(self) -> None:
        from skerry_engines.supervisor.process_table import descendants, send

        if self._grace and self._deadline is None:
            self._deadline = time.monotonic() + self._grace
        processes = list(descendants(self.pid).values())
        if notes.exists(f"{self.island}/{notes.FINISH_FILE}"):
            self.finishing = True
            # A compressor at the end of a pipe would leave half a file. It ends by itself when its input does.
            processes = [each for each in processes if each.pid == self.pid or not each.is_filter]
        else:
            self.stopped = True
            self.on_stop()
            if self.member == notes.MAIN:
                notes.write_file(f"{self.island}/{notes.STOPPED_FILE}", "")
        first = {each.pid for each in processes if (each.group if self._to_group else each.pid) == self.pid}
        self.unsignalled = {each.pid for each in processes} - first
        send(sorted(first, key=lambda pid: pid != self.pid), signal.SIGTERM)


def exit_code(wait_status: int) -> int:
    """As a shell gives it: 128 and the signal's number, for a process that was killed."""
    code = os.waitstatus_to_exitcode(wait_status)
    return code if code >= 0 else 128 - code
