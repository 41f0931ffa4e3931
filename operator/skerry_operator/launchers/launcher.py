"""The interface of a launcher, which the pod launcher and the process launcher implement."""

import asyncio
import logging
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from skerry_buffer import Buffer
from skerry_buffer.islands import Mount
from skerry_buffer.layout import LogId
from skerry_buffer.storage import Storage
from skerry_config_db import Fenced
from skerry_engines.counters import read_counters
from skerry_engines.kinds import Member
from skerry_model.engine import EngineConfig, IslandConfig, Port
from skerry_model.events import Submission
from skerry_model.spec.models import Cause

STOP_GRACE = 5
"""Seconds between SIGTERM and SIGKILL for a program that is stopped."""
LOG_TAIL = 4096
"""How many bytes of a failed member's log are kept in memory."""


class CannotStart(Exception):
    """Something that an engine needs is refused. The message says what, and is for the user."""


@dataclass(frozen=True)
class Job:
    """One engine, with its island prepared."""

    submission: Submission
    engine: EngineConfig
    island: IslandConfig
    mounts: list[Mount]
    logs: LogId
    env: dict[str, str]


@dataclass(eq=False)
class MemberHandle:
    """One member of a job, for as long as a launcher follows it."""

    member: Member
    machine: str | None
    adopt: bool
    """It was started before a restart: follow it if it exists, and never start it."""
    changed: Callable[[], None]
    running: bool = False
    waits: tuple[str, str] | None = None
    grace: int | None = None
    """Set to ask for its end: the seconds between SIGTERM and SIGKILL."""
    wakeup: asyncio.Event = field(default_factory=asyncio.Event)
    node: str | None = None
    image: str | None = None
    """Where a pod runs, and the digest of what, once it does."""

    def report(self, *, running: bool, waits: tuple[str, str] | None = None) -> None:
        if (running, waits) != (self.running, self.waits):
            self.running, self.waits = running, waits
            self.changed()

    def stop(self, grace: int) -> None:
        if self.grace is None:
            self.grace = grace
            self.wakeup.set()

    async def wait_for_wakeup(self, seconds: float | None) -> None:
        """Waits for the next wake-up, for at most this long."""
        self.wakeup.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.wakeup.wait()


@dataclass(frozen=True)
class MemberExit:
    """How a member ended."""

    cause: Cause | None = None
    """None only for exit code 0."""
    code: int | None = None
    message: str = ""
    passing: bool = False
    unobserved: bool = False
    """Its exit was not seen, but it had exited by itself with `code`, and no writer was cut short."""
    cut_short: bool = False
    """One of its background writers failed or was killed."""
    machine: str | None = None
    image: str | None = None
    last_lines: bytes = b""


def exited(code: int) -> MemberExit:
    """The exit of a program with this exit code, as a shell would give it."""
    name = f" ({signal.Signals(code - 128).name})" if code - 128 in (6, 7, 8, 9, 11, 15) else ""
    return MemberExit("Error" if code else None, code, f"exit code {code}{name}")


def out_of_memory(code: int, limit: str | None) -> MemberExit:
    remedy = f"raise resources.memory from {limit}" if limit else "state its need in resources.memory"
    return MemberExit("OutOfMemory", code, f"it ran out of memory; {remedy}")


def tail(log: Path) -> bytes:
    """A program may have removed its log."""
    with suppress(OSError), log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - LOG_TAIL))
        return file.read(LOG_TAIL)
    return b""


async def best_effort(what: str, work: Callable[[], Awaitable[None]]) -> None:
    """Removes something that no result depends on, so a refusal stops no block."""
    try:
        await work()
    except Fenced:
        raise
    except Exception as error:
        logging.getLogger(__name__).warning("%s could not be removed: %s", what, error)


class Launcher(Protocol):
    python: str
    """The interpreter that runs Python stages."""
    shares_host: bool
    """All members run on the controller's host, and inherit its environment."""
    survives_restart: bool
    """Engines keep running while the controller restarts, and are then adopted."""
    limits_memory: bool
    """Each member has its own memory limit, so an OOM kill can be attributed to it."""
    runs_images: bool
    """A stage's source code is part of its image."""

    def supervisor(self, engine: EngineConfig) -> list[str]:
        """The command with which the engine's members can start a supervisor of their own, if they can."""

    async def run(self, job: Job, handle: MemberHandle) -> MemberExit:
        """Starts the member, and returns once its processes are seen to have ended, or it is lost."""

    async def clear(self, engine: str) -> None:
        """Saves the logs of an engine whose end is committed, and removes what is left of it."""

    async def release(self, claims: list[str]) -> None:
        """Deletes the claims of outputs that were discarded."""

    async def open_ports(self, service: str, engine: EngineConfig, block: Submission) -> tuple[str, dict[str, Port]]:
        """The host at which the engine's first member is reached, in any attempt, and its ports with their numbers."""

    async def close_ports(self, service: str) -> None: ...


def storage_for(buffer: Buffer, launcher: Launcher, *, has_claims: bool = False) -> Storage:
    """The buffer's storage, with the launcher deleting the claims of what is discarded."""

    async def release(claims: list[str]) -> None:
        await best_effort("discarded data", lambda: launcher.release(claims))

    return Storage(buffer, read_counters, release, has_claims=has_claims)
