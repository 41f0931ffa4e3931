"""Runs members as process groups on this machine."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from skerry_buffer import Buffer
from skerry_model.engine import EngineConfig, Port
from skerry_model.events import Submission
from skerry_operator.core.names import RunNames
from skerry_operator.launchers.children import Child, Watchdog, signal_group, when_ended
from skerry_operator.launchers.launcher import Ending, Job, Seat, exited, tail

_HOST = "127.0.0.1"
_OWN_PROGRAMS = str(Path(sys.executable).parent)


class ProcessLauncher:
    python = sys.executable
    local = True

    def __init__(self, buffer: Buffer, queues: dict[str, str]) -> None:
        self._buffer, self._queues = buffer, queues
        self._watchdog = Watchdog()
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
            self._watchdog.kill(process)  # what it left running could still write to its outputs
        ending = exited(code if code >= 0 else 128 - code)
        return replace(ending, last_lines=tail(log)) if code else ending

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
        self._watchdog.close()

    def _start(self, job: Job, seat: Seat, log: Path) -> Child:
        self._watchdog.wake()
        log.parent.mkdir(exist_ok=True)
        island = self._buffer.root / job.island.path
        with log.open("ab", buffering=0) as output:
            process = subprocess.Popen(
                seat.member.command,
                cwd=island,
                env=self._environment(job, seat, island),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self._watchdog.guard(process)
        return process

    def _environment(self, job: Job, seat: Seat, island: Path) -> dict[str, str]:
        env = self._inherited | seat.member.env | job.env | {"SKERRY_HOST": _HOST, "PWD": str(island)}
        env |= self._queues if job.engine.needs_queues else {}
        # mpiexec and dask lie beside the interpreter, whose environment need not be active.
        own, path = _OWN_PROGRAMS, env.get("PATH", os.defpath)
        env["PATH"] = os.pathsep.join([path, own] if job.engine.command else [own, path])
        if project := self._importable(job.submission, island):
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [project, env.get("PYTHONPATH")]))
        return env

    def _importable(self, block: Submission, island: Path) -> str | None:
        """The manifest's folder, by a name that PYTHONPATH can hold."""
        if block.folder is None or os.pathsep not in block.folder:
            return block.folder
        # The link lasts as long as the block, since a rerun looks for the sources where they were loaded from.
        link = self._buffer.root / RunNames.of(block).folder / "project"
        with suppress(FileExistsError):
            link.symlink_to(block.folder)
        return os.path.relpath(link, island)  # the buffer may lie in that folder too

    @staticmethod
    async def _follow(process: Child, seat: Seat) -> int:
        when_ended(process, seat.nudge.set)
        while process.returncode is None and seat.grace is None:
            await seat.rest(None)
        for number, patience in ((signal.SIGTERM, seat.grace), (signal.SIGKILL, None)):
            if process.returncode is None:
                signal_group(process, number)
                await seat.rest(patience)
        assert process.returncode is not None
        return process.returncode
