"""The controller's side of a laptop's supervisors, each of which runs one member at a time."""

import asyncio
import marshal
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import skerry_engines

if TYPE_CHECKING:
    from skerry_engines.supervisor.server import Request

# -I and -S keep out the user's modules. Nothing here says "skerry", so `pkill -9 -f skerry` leaves it to clean up.
_PYTHON = [os.path.realpath(sys.executable), "-I", "-S", "-X", f"utf8={sys.flags.utf8_mode}"]
_COMMAND = [*_PYTHON, "supervisor/__main__.py"]
_FOLDER = Path(skerry_engines.__file__).parent
FROM_ANY_FOLDER = [*_PYTHON, str(_FOLDER / "supervisor/__main__.py")]


def can_mount(folder: Path) -> bool:
    """Whether a supervisor can give a program a read-only mount of this folder. Found by trying it."""
    if sys.platform != "linux" or os.environ.get("SKERRY_MOUNT_INPUTS") == "0":
        return False
    probe = [sys.executable, "-I", "-S", str(_FOLDER / "supervisor" / "mounts.py"), str(folder)]
    return subprocess.run(probe, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0


class Supervisor:
    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            # In a session of its own, it outlives a terminal's signals and a kill of our group, and cleans up.
            self._process = subprocess.Popen(
                _COMMAND, cwd=_FOLDER, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, start_new_session=True
            )
        self._socket.setblocking(False)
        self._unread = b""
        self._program = 0

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    async def start(self, request: "Request") -> bool:
        """Whether the program has started. Either way, `wait` comes next."""
        message = marshal.dumps(dict(request))
        with suppress(ConnectionError):
            await asyncio.get_running_loop().sock_sendall(self._socket, len(message).to_bytes(4) + message)
        self._program = await self._reply() or 0
        return bool(self._program)

    async def wait(self) -> int | None:
        """The member's exit code, once none of its processes is left. None if the supervisor was killed."""
        code = await self._reply()
        if code is None and self._program:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._program, signal.SIGKILL)
        return code

    def terminate(self) -> None:
        self._process.terminate()

    def kill(self) -> None:
        """It kills its processes, replies, and ends."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self.kill()
        self._process.wait()
        self._socket.close()

    async def _reply(self) -> int | None:
        while b"\n" not in self._unread:
            try:
                received = await asyncio.get_running_loop().sock_recv(self._socket, 64)
            except ConnectionError:
                return None
            if not received:
                return None
            self._unread += received
        line, _, self._unread = self._unread.partition(b"\n")
        return int(line)
