"""Runs members as process groups on this machine."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from skerry_buffer import Buffer
from skerry_model.engine import EngineConfig, Port
from skerry_model.events import Submission
from skerry_operator.launchers.launcher import LOG_TAIL, Ending, Job, Seat, exited

_HOST = "127.0.0.1"
# Reads "+ GROUP" and "- GROUP". Its input ends when we do, however that happens, and it kills what is left.
_WATCHDOG = """awk '$1 == "+" { live[$2] } $1 == "-" { delete live[$2] } END { for (group in live) print group }' |
while read -r group; do kill -s KILL -- "-$group"; done"""


class ProcessLauncher:
    python = sys.executable
    local = True

    def __init__(self, buffer: Buffer, queues: dict[str, str]) -> None:
        self._buffer, self._queues = buffer, queues
        self._watchdog: subprocess.Popen[bytes] | None = None
        self._inherited = {name: value for name, value in os.environ.items() if name != "SKERRY_INDEX"}

    async def run(self, job: Job, seat: Seat) -> Ending:
        if seat.adopt:
            return Ending("Lost", message="it was cut off with the command that ran it", vanished=True)
        log = self._buffer.root / job.log(seat.member.name)
        try:
            process = self._start(job, seat, log)
        except OSError as error:
            return Ending("CannotStart", message=f"cannot run {seat.member.command[0]}: {error.strerror}")
        try:
            seat.report(running=True)
            code = await self._follow(process, seat)
        finally:
            _signal(process, signal.SIGKILL)  # what it left running could still write to its outputs
            self._tell_watchdog("-", process)
        ending = exited(code if code >= 0 else 128 - code)
        return replace(ending, last_lines=_tail(log)) if code else ending

    async def clear(self, engine: str) -> None:
        """A process writes its log in place, and leaves nothing behind."""

    async def release(self, claims: list[str]) -> None:
        """A laptop keeps every output in its buffer."""

    async def open_ports(self, service: str, engine: EngineConfig, block: Submission) -> tuple[str, dict[str, Port]]:
        ports = {}
        with ExitStack() as held:
            for name, port in engine.ports.items():
                kind = socket.SOCK_DGRAM if port.protocol == "UDP" else socket.SOCK_STREAM
                probe = held.enter_context(socket.socket(type=kind))
                probe.bind((_HOST, 0))
                ports[name] = port.model_copy(update={"number": port.number or probe.getsockname()[1]})
        return _HOST, ports

    async def close_ports(self, service: str) -> None:
        """They closed with the process."""

    def close(self) -> None:
        if self._watchdog:
            self._watchdog.communicate()
            self._watchdog = None

    def _start(self, job: Job, seat: Seat, log: Path) -> subprocess.Popen[bytes]:
        if self._watchdog is None:
            self._watchdog = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                start_new_session=True,
            )
        log.parent.mkdir(exist_ok=True)
        island = self._buffer.root / job.island.path
        with log.open("ab") as output:
            process = subprocess.Popen(
                seat.member.command,
                cwd=island,
                env=self._environment(job, seat) | {"PWD": str(island)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self._tell_watchdog("+", process)
        return process

    def _environment(self, job: Job, seat: Seat) -> dict[str, str]:
        env = self._inherited | seat.member.env | job.env | {"SKERRY_HOST": _HOST}
        env |= self._queues if job.engine.needs_queues else {}
        # mpiexec and dask lie beside the interpreter, whose environment need not be active.
        own, path = str(Path(sys.executable).parent), env.get("PATH", os.defpath)
        env["PATH"] = os.pathsep.join([path, own] if job.engine.command else [own, path])
        if job.submission.folder:
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [job.submission.folder, env.get("PYTHONPATH")]))
        return env

    def _tell_watchdog(self, sign: str, process: subprocess.Popen[bytes]) -> None:
        if self._watchdog and self._watchdog.stdin:
            self._watchdog.stdin.write(f"{sign} {process.pid}\n".encode())

    @staticmethod
    async def _follow(process: subprocess.Popen[bytes], seat: Seat) -> int:
        loop = asyncio.get_running_loop()

        def wait() -> None:
            process.wait()
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(seat.nudge.set)

        threading.Thread(target=wait, daemon=True).start()
        while process.returncode is None and seat.grace is None:
            await seat.rest(None)
        for number, patience in ((signal.SIGTERM, seat.grace), (signal.SIGKILL, None)):
            if process.returncode is None:
                _signal(process, number)
                await seat.rest(patience)
        assert process.returncode is not None
        return process.returncode


def _signal(process: subprocess.Popen[bytes], number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)


def _tail(log: Path) -> bytes:
    with suppress(OSError), log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - LOG_TAIL))
        return file.read(LOG_TAIL)
    return b""
