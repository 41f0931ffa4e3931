"""Runs members on this machine, each under a supervisor."""

import asyncio
import ipaddress
import os
import socket
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from skerry_buffer import Buffer
from skerry_buffer.layout import RunId
from skerry_engines.supervisor.program import CUT_SHORT
from skerry_model.engine import EngineConfig, Port
from skerry_model.events import Submission
from skerry_operator.launchers.launcher import CannotStart, Job, MemberExit, MemberHandle, exited, tail
from skerry_operator.launchers.member_notes import explained, read_wait
from skerry_operator.launchers.module_path import python_path
from skerry_operator.launchers.supervisors import FROM_ANY_FOLDER, Supervisor

LOOPBACK = "127.0.0.1"
_NOTE_INTERVAL = 0.5  # seconds
_OWN_PROGRAMS = str(Path(sys.executable).parent)


class ProcessLauncher:
    python = sys.executable
    shares_host = True
    survives_restart = limits_memory = runs_images = False

    def __init__(self, buffer: Buffer, queues: dict[str, str], host: str = LOOPBACK) -> None:
        """`host` is where a stage with `ports` listens."""
        self._buffer, self._queues, self._host = buffer, queues, host
        self._idle: dict[bool, list[Supervisor]] = {False: [], True: []}
        """By whether they have mounted inputs. Those stay in their namespace, which other stages are spared."""
        self._inherited = {name: value for name, value in os.environ.items() if name != "SKERRY_INDEX"}

    def supervisor(self, engine: EngineConfig) -> list[str]:
        return FROM_ANY_FOLDER if sys.platform == "linux" else []

    async def run(self, job: Job, handle: MemberHandle) -> MemberExit:
        if handle.adopt:
            # Whatever its island says: after a power cut, the outcome can be on disk without the outputs.
            return MemberExit("Lost", message="it was cut off with the command that ran it")
        member = handle.member
        log, island = map(self._buffer.real_path, (job.logs.path(member.name), job.island.path))
        try:
            log.parent.mkdir(exist_ok=True)
            log.touch()
            env = self._environment(job, handle, island)
            mounts = self._mounts(job)
            supervisor = _take_supervisor(idle := self._idle[bool(mounts)])
        except OSError as error:
            return MemberExit("CannotStart", message=f"cannot run {member.command[0]}: {error.strerror}")
        code = None
        try:
            started = await supervisor.start(
                {
                    "member": member.name,
                    "command": member.command,
                    "env": env,
                    "island": str(island),
                    "log": str(log),
                    "mounts": mounts,
                }
            )
            code = await (self._follow(supervisor, handle, island) if started else supervisor.wait())
        finally:
            if code in (None, CUT_SHORT) or handle.grace is not None:
                supervisor.close()
            else:
                idle.append(supervisor)
        if code is None:
            return MemberExit("Lost", message="the process that supervised it was killed")
        return replace(explained(exited(code), island, member.name), last_lines=tail(log)) if code else exited(0)

    async def clear(self, engine: str) -> None:
        """A process writes its log in place, and leaves nothing behind."""

    async def release(self, claims: list[str]) -> None:
        """A laptop keeps every output in its buffer."""

    async def open_ports(self, service: str, engine: EngineConfig, block: Submission) -> tuple[str, dict[str, Port]]:
        ports = {}
        with ExitStack() as held:
            for name, port in engine.ports.items():
                kind = socket.SOCK_DGRAM if port.protocol == "UDP" else socket.SOCK_STREAM
                try:
                    probe = held.enter_context(_bound(self._host, kind))
                except OSError as error:  # the machine may have lost the address since the run began
                    raise CannotStart(f"it cannot listen on {self._host}: {error.strerror}") from None
                ports[name] = port.model_copy(update={"number": port.number or probe.getsockname()[1]})
        return self._host, ports

    async def close_ports(self, service: str) -> None:
        """They closed with the process."""

    def close(self) -> None:
        for idle in self._idle.values():
            while idle:
                idle.pop().close()

    def _mounts(self, job: Job) -> list[tuple[str, str]]:
        real, inputs = self._buffer.real_path, [each for each in job.mounts if not each.writable]
        if not inputs or not self._buffer.mounts_inputs:
            return []
        mounts = [(str(real(each.source)), str(real(job.island.path) / each.name)) for each in inputs]
        # Nor can it reach them, or any other output of the run, by their own paths.
        published = real(RunId.of(job.submission).outputs)
        published.mkdir(exist_ok=True)
        return [*mounts, (str(published), str(published))]

    def _environment(self, job: Job, handle: MemberHandle, island: Path) -> dict[str, str]:
        env = self._inherited | handle.member.env | job.env | {"PWD": str(island)}
        env |= {"SKERRY_HOST": self._host if job.engine.ports else LOOPBACK, "SKERRY_ENGINE_HOST": LOOPBACK}
        env |= self._queues if job.engine.needs_queues else {}
        # mpiexec and dask lie beside the interpreter, whose environment need not be active.
        own, path = _OWN_PROGRAMS, env.get("PATH", os.defpath)
        env["PATH"] = os.pathsep.join([path, own] if job.engine.command else [own, path])
        # Staging and delivery have no use for the user's modules.
        if job.submission.folder and not (job.engine.python or "").startswith("skerry_engines."):
            run = self._buffer.real_path(RunId.of(job.submission).folder)
            entries = [*python_path(job.submission.folder, run, island), env.get("PYTHONPATH")]
            env["PYTHONPATH"] = os.pathsep.join(filter(None, entries))
        return env

    @staticmethod
    async def _follow(supervisor: Supervisor, handle: MemberHandle, island: Path) -> int | None:
        handle.report(running=True)
        ended = asyncio.create_task(supervisor.wait())
        ended.add_done_callback(lambda _: handle.wakeup.set())
        try:
            while not ended.done() and handle.grace is None:
                await handle.wait_for_wakeup(_NOTE_INTERVAL)
                if not handle.wakeup.is_set():
                    handle.report(running=True, waits=read_wait(island, handle.member.name))
            if not ended.done():
                supervisor.terminate()
                await asyncio.wait([ended], timeout=handle.grace)
                supervisor.kill()
            return await ended
        finally:
            if ended.cancel():
                await asyncio.wait([ended])  # which lets go of the socket before that is closed


def check_host(host: str) -> None:
    """Raises ValueError unless a stage can listen on this address, and a sender can be given it."""
    address = ipaddress.ip_address(host)
    if address.is_unspecified or address.is_multicast:
        raise ValueError(f"{host} is not the address of one interface")
    try:
        _bound(host, socket.SOCK_STREAM).close()
    except OSError as error:
        raise ValueError(f"this machine cannot listen on {host}: {error.strerror}") from None


def _bound(host: str, kind: socket.SocketKind) -> socket.socket:
    probe = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, kind)
    try:
        probe.bind((host, 0))
    except OSError:
        probe.close()
        raise
    return probe


def _take_supervisor(idle: list[Supervisor]) -> Supervisor:
    while idle:
        if (supervisor := idle.pop()).is_alive:
            return supervisor
        supervisor.close()
    return Supervisor()
