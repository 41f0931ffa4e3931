"""How the runtime's process starts and ends."""

import atexit
import os
import signal
import sys
import threading
from contextlib import suppress
from typing import NoReturn

THREAD_GRACE = 2.0
"""Seconds that threads get to finish after the function has."""

_FORWARDED = {signal.SIGTERM, signal.SIGINT}


def shed_pid_one() -> None:
    """As a container's first process, go on in a child, and stay behind to pass signals to it.

    PID 1 gets no signal that it has no handler for, and a Python handler would not run during a long call into C.
    """
    if os.getpid() != 1:
        return
    signal.pthread_sigmask(signal.SIG_BLOCK, _FORWARDED)
    child = os.fork()

    def forward(number: int, _frame: object) -> None:
        with suppress(ProcessLookupError):
            os.kill(child, number)

    if child:
        for number in _FORWARDED:
            signal.signal(number, forward)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _FORWARDED)
    while child:
        ended, status = os.wait()  # Orphans come here too.
        if ended == child:
            os._exit(exit_code(status))


def exit_code(wait_status: int) -> int:
    """As a shell gives it: 128 and the signal's number, for a process that was killed."""
    code = os.waitstatus_to_exitcode(wait_status)
    return code if code >= 0 else 128 - code


def leave(code: int) -> NoReturn:
    """Exit in the ordinary way, which flushes open files, but wait only briefly for threads that were left running."""

    def give_up(_number: int, _frame: object) -> None:
        if left := [thread.name for thread in threading.enumerate()[1:] if not thread.daemon]:
            print(f"skerry: not waiting for threads that outlived the function: {', '.join(left)}", file=sys.stderr)
            # An exception breaks the interpreter's wait for them, as Ctrl-C would, and it goes on shutting down.
            sys.unraisablehook = lambda _: None
            raise SystemExit(code)

    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, THREAD_GRACE)
    atexit.register(signal.setitimer, signal.ITIMER_REAL, 0)
    sys.exit(code)
