"""Process groups whose end wakes the event loop, and which do not outlive this process."""

import asyncio
import os
import signal
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress

Child = subprocess.Popen[bytes]

# Reads "+ GROUP" and "- GROUP". Its input ends when we do, however that happens, and it kills what is left.
_WATCHDOG = """awk '$1 == "+" { live[$2] } $1 == "-" { delete live[$2] } END { for (group in live) print group }' |
while read -r group; do kill -s KILL -- "-$group"; done"""


class Watchdog:
    def __init__(self) -> None:
        self._process: Child | None = None
        self._groups: set[int] = set()

    def wake(self) -> None:
        """Starts it, or another if someone has killed it."""
        if self._process is None or self._process.poll() is not None:
            self.close()
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                start_new_session=True,
            )
            for group in self._groups:
                self._tell("+", group)

    def guard(self, child: Child) -> None:
        self._groups.add(child.pid)
        self._tell("+", child.pid)

    def kill(self, child: Child) -> None:
        signal_group(child, signal.SIGKILL)
        self._groups.discard(child.pid)
        self._tell("-", child.pid)

    def close(self) -> None:
        if self._process:
            self._process.communicate()
            self._process = None

    def _tell(self, sign: str, group: int) -> None:
        if self._process and self._process.stdin:
            with suppress(BrokenPipeError):
                self._process.stdin.write(f"{sign} {group}\n".encode())


def signal_group(child: Child, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, number)


def when_ended(child: Child, call: Callable[[], None]) -> None:
    """Reaps the child, and then makes the call on the event loop."""
    loop = asyncio.get_running_loop()

    def reap() -> None:
        loop.remove_reader(descriptor)
        os.close(descriptor)
        child.wait()
        call()

    def wait_in_thread() -> None:
        child.wait()
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(call)

    try:
        descriptor = os.pidfd_open(child.pid)
    except (AttributeError, OSError):  # before Linux 5.3, and on other systems
        threading.Thread(target=wait_in_thread, daemon=True).start()
    else:
        loop.add_reader(descriptor, reap)
