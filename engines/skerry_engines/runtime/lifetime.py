"""How the runtime's process ends."""

import atexit
import signal
import sys
import threading
from typing import NoReturn

THREAD_GRACE = 2.0
"""Seconds that threads get to finish after the function has failed. After a success they were waited for."""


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
