"""The four kinds of instance: a task, and the three scopes that hold others (a group, a fan and a loop).

The dataclass fields are what a snapshot stores. An alias keeps a field's stored name.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue, TypeAdapter

from skerry_model.compiler.plan import Step, StepKind
from skerry_model.engine import QueueLink
from skerry_model.events import Budget, Exit, Hook, Stopping, Work
from skerry_model.status import LIVE, Phase

TaskState = Literal["Waiting", "Pending", "Starting", "Running", "Stopping", "Exited", "Halted", "Ended"]
"""Finer than the phase that users see. `tasks.LIFECYCLE` has the transitions."""


@dataclass(slots=True)
class ActiveLaunch:
    """A launch that has not been seen to end."""

    hook: Hook | None
    machines: list[str]
    started_at: float | None = None
    stopping: Stopping | None = None


@dataclass(slots=True)
class Archive:
    """Ended iterations of a loop, compressed so that a snapshot can copy them without reading them."""

    iterations: int
    instances: Annotated[int, Field(alias="nodes")]
    packed: str


_UNSTORED = ("id", "step", "place", "parent", "children", "load_archives", "cache")


class _Unstored:
    """An instance's position in the tree, which is rebuilt from the plan."""

    __slots__ = _UNSTORED  # by name, since mypy would overlook inherited slots in a dataclass
    id: str
    step: Step
    place: tuple[int, ...]
    """The index or iteration of each fan and loop around it."""
    parent: Scope | None
    children: list[Instance]
    load_archives: Callable[[], None] | None
    cache: dict[tuple[str, str], Any] | None
    """For an ended fan: what `views` has computed from its children."""

    # Code that walks the whole tree may read these of any instance. They are constant unless its kind has the field.
    work: Work | None = None
    launch: ActiveLaunch | None = None
    attempt: int = 0
    reused: bool = False
    ran_for: float | None = None
    machine: str | None = None
    sizes: Mapping[str, int] = MappingProxyType({})
    max_parallel: int | None = None
    max_iterations: int | None = None
    iterations: int = 0


@dataclass(slots=True, eq=False, repr=False)
class Instance(_Unstored):
    """One step of the plan, at one place."""

    phase: Phase = "Pending"
    reason: str = ""
    message: str = ""
    begun_at: float | None = None
    """When its links were satisfied."""
    ended_at: float | None = None
    final_phase: Annotated[Phase | None, Field(alias="verdict")] = None
    """Set when it is halted: the phase in which it will end."""
    timeout: float | None = None
    restarts: dict[Budget, list[float]] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<{self.step.kind} {self.id or 'block'} {self.phase}>"

    @property
    def ended(self) -> bool:
        return self.phase not in LIVE

    @property
    def begun(self) -> bool:
        return self.begun_at is not None

    @property
    def is_instance(self) -> bool:
        """Whether it is what users count: a stage's instance, or under a `forEach` one for each item."""
        return self.parent is not None and self.parent.step.kind != "loop" and self.step.kind != "fan"

    def ancestors(self) -> Iterator[Scope]:
        instance = self.parent
        while instance:
            yield instance
            instance = instance.parent

    def walk(self) -> Iterator[Instance]:
        if self.load_archives:
            self.load_archives()
        yield self
        for child in self.children:
            yield from child.walk()

    def tasks(self) -> Iterator[Task]:
        return (each for each in self.walk() if isinstance(each, Task))


@dataclass(slots=True, eq=False, repr=False)
class Task(Instance):
    """Runs a program, in one or more attempts."""

    work: Work | None = None
    fingerprint: dict[str, str] | None = None
    reused: bool = False
    resumed: bool = False
    losses: dict[str, int] = field(default_factory=dict)
    """Its counters of lost data. A rerun that reuses the task keeps these and `resumed`."""
    attempt: int = 0
    prepared: bool = False
    """A hook has already run in the island of the next attempt."""
    to_prepare: bool = False
    """After its first restart with `afterRestart`, every new island needs that hook."""
    launch: Annotated[ActiveLaunch | None, Field(alias="flight")] = None
    exit: Exit | None = None
    """How the last attempt ended, until that has been handled."""
    stopped: Stopping | None = None
    """Why that attempt was stopped, if it was."""
    retried_at: float | None = None
    not_before: float = 0
    hooks: list[Hook] = field(default_factory=list)
    memory: int | None = None
    lost_on: Annotated[str | None, Field(alias="shuns")] = None
    """The machine on which it was last lost, which the next attempt avoids."""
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
    may_be_written: Annotated[bool, Field(alias="haunted")] = False
    """Its island belonged to a lost attempt, which may still be writing there."""

    @property
    def state(self) -> TaskState:
        if self.ended:
            return "Ended"
        if not self.begun:
            return "Waiting"
        if self.launch:
            return "Stopping" if self.launch.stopping else "Starting" if self.launch.started_at is None else "Running"
        return "Exited" if self.exit else "Halted" if self.final_phase else "Pending"


@dataclass(slots=True, eq=False, repr=False)
class Scope(Instance):
    """Holds other instances, and counts them."""

    unended: int = 0
    cancelled: int = 0
    has_drops: Annotated[bool, Field(alias="flawed")] = False
    """Something inside it was dropped. A fan counts such children instead, and does not pass this on."""


@dataclass(slots=True, eq=False, repr=False)
class Group(Scope):
    """A list of stages. The block itself is the outermost group."""

    joinings: int = 0
    """How often its queue groups were given new topics."""
    finishing: bool = False
    """The block was asked to end gracefully."""


@dataclass(slots=True, eq=False, repr=False)
class Fan(Scope):
    """A `forEach`, with one child for each item."""

    items: list[JsonValue] | None = None
    max_parallel: int | None = None
    min_succeeded: int | None = None
    active: int = 0
    complete: Annotated[int, Field(alias="whole")] = 0
    """How many children succeeded with nothing dropped."""
    incomplete: Annotated[int, Field(alias="short")] = 0
    """How many were dropped, or had something dropped."""


@dataclass(slots=True, eq=False, repr=False)
class Loop(Scope):
    """Has one child for each iteration."""

    max_iterations: int | None = None
    iterations: int = 0
    archives: Annotated[tuple[Archive, ...], Field(alias="shelves")] = ()
    """Its oldest iterations, which are then not among its children."""


KINDS: dict[StepKind, type[Instance]] = {"task": Task, "group": Group, "fan": Fan, "loop": Loop}


@functools.cache
def _adapter(kind: StepKind) -> TypeAdapter[list[Instance]]:
    return TypeAdapter(list[KINDS[kind]])  # type: ignore[valid-type]


def dump_instances(instances: Iterable[Instance]) -> dict[str, Any]:
    """Their stored form, by ID. One call to Pydantic for each kind keeps a large fan-out fast."""
    by_kind = defaultdict[StepKind, list[Instance]](list)
    for instance in instances:
        by_kind[instance.step.kind].append(instance)
    saved: dict[str, Any] = {}
    for kind, alike in by_kind.items():
        dumped = _adapter(kind).dump_python(alike, mode="json", exclude_defaults=True, by_alias=True)
        saved.update(zip((each.id for each in alike), dumped, strict=True))
    return saved


def load_instance(kind: StepKind, saved: object) -> Instance:
    return _adapter(kind).validate_python([saved])[0]
