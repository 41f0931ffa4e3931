"""What is known of an instance, apart from its place in the tree."""

import base64
import functools
import zlib
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field, JsonValue, TypeAdapter

from skerry_engines.scrubbing import secrets_in
from skerry_model.engine import QueueLink
from skerry_model.events import Budget, Exit, Hook, Stopping, Work
from skerry_model.status import Phase


@dataclass(slots=True)
class ActiveLaunch:
    """A launch that has not been seen to end."""

    hook: Hook | None
    machines: list[str]
    started_at: float | None = None
    stopping: Stopping | None = None


@dataclass(slots=True)
class Shelf:
    """Iterations of a loop that have ended, packed so that a snapshot can pass them on unread."""

    iterations: int
    instances: Annotated[int, Field(alias="nodes")]
    packed: str


@dataclass(slots=True, eq=False, kw_only=True)
class Facts:
    """What a snapshot holds of an instance."""

    phase: Phase = "Pending"
    reason: str = ""
    message: str = ""
    begun_at: float | None = None
    """When its links held, and it was opened or fired."""
    ended_at: float | None = None
    verdict: Phase | None = None
    """Set once it is halted."""
    timeout: float | None = None
    restarts: dict[Budget, list[float]] = field(default_factory=dict)
    flawed: bool = False
    """Something inside it was dropped."""

    # A group, fan or loop
    unended: int = 0
    active: int = 0
    whole: int = 0
    """How many of its children succeeded with nothing dropped."""
    short: int = 0
    """How many were dropped, or had something dropped."""
    cancelled: int = 0
    items: list[JsonValue] | None = None
    max_parallel: int | None = None
    min_succeeded: int | None = None
    max_iterations: int | None = None
    iterations: int = 0
    shelves: tuple[Shelf, ...] = ()
    """Its oldest iterations, which are then not among its children."""
    joinings: int = 0
    finishing: bool = False

    # A task
    work: Work | None = None
    fingerprint: dict[str, str] | None = None
    reused: bool = False
    resumed: bool = False
    losses: dict[str, int] = field(default_factory=dict)
    """Those of its counters that tell of lost data. With `resumed`, they go with it when it is reused."""
    attempt: int = 0
    prepared: bool = False
    """A hook has already run in the island of the coming attempt."""
    to_prepare: bool = False
    """From its first restart with `afterRestart` on, every fresh island needs that hook."""
    flight: ActiveLaunch | None = None
    exit: Exit | None = None
    """How the last attempt ended, until that is answered."""
    stopped: Stopping | None = None
    """Why that attempt was stopped, if it was."""
    retried_at: float | None = None
    not_before: float = 0
    hooks: list[Hook] = field(default_factory=list)
    memory: int | None = None
    shuns: str | None = None
    """The machine on which it was last lost."""
    queues: dict[str, QueueLink] = field(default_factory=dict)
    result: JsonValue = None
    sources: dict[str, str] = field(default_factory=dict)
    identity: str = ""
    """Equal between runs where the same work was done on the same inputs."""
    sizes: dict[str, int] = field(default_factory=dict)
    seal: str | None = None
    machine: str | None = None
    image: str | None = None
    ran_for: float | None = None
    freed: list[str] = field(default_factory=list)
    addresses: dict[str, str] = field(default_factory=dict)
    haunted: bool = False
    """Its island was that of a lost attempt, which may still be writing there."""


@functools.cache
def _adapter() -> TypeAdapter[dict[str, Facts]]:
    return TypeAdapter(dict[str, Facts])


def pack(instances: dict[str, Facts]) -> str | None:
    """None if they hold a password, which could not be found and encrypted once it is compressed."""
    plain = _adapter().dump_json(instances, exclude_defaults=True, by_alias=True)
    return None if secrets_in(plain) else base64.b64encode(zlib.compress(plain)).decode()


def unpack(packed: str) -> dict[str, Facts]:
    return _adapter().validate_json(zlib.decompress(base64.b64decode(packed)))
