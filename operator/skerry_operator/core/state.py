"""A block's state: a tree of nodes, one for each step at each of its places."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic import JsonValue

from skerry_model.compiler import compile_block
from skerry_model.engine import QueueLink, Report
from skerry_model.events import Budget, Exit, Hook, Kept, Source, Stopping, Submission, Work
from skerry_model.plan import Step
from skerry_model.status import LIVE, Phase
from skerry_model.storage import StorageKind
from skerry_operator.core.names import RunNames, node_id

STAGING = Step("fetch~", "task", None)
"""The step of every errand that stages a URL, or moves data from another tier."""
REMAKING = "again~"
"""Starts the name of an errand that repeats a task, whose outputs were freed and are needed after all."""


@dataclass(slots=True)
class Flight:
    """A launch that has not been seen to end."""

    hook: Hook | None
    machines: list[str]
    started_at: float | None = None
    stopping: Stopping | None = None


@dataclass(slots=True, eq=False, kw_only=True)
class Facts:
    """What a snapshot holds of a node."""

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
    joinings: int = 0
    finishing: bool = False

    # A task
    work: Work | None = None
    fingerprint: dict[str, str] | None = None
    reused: bool = False
    attempt: int = 0
    prepared: bool = False
    """A hook has already run in the island of the coming attempt."""
    to_prepare: bool = False
    """From its first restart with `afterRestart` on, every fresh island needs that hook."""
    flight: Flight | None = None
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
    machine: str | None = None
    image: str | None = None
    ran_for: float | None = None
    freed: list[str] = field(default_factory=list)
    addresses: dict[str, str] = field(default_factory=dict)
    haunted: bool = False
    """Its island was that of a lost attempt, which may still be writing there."""


@dataclass(slots=True, eq=False, repr=False)
class Node(Facts):
    id: str
    step: Step
    place: tuple[int, ...]
    parent: Node | None
    children: list[Node] = field(default_factory=list)

    # Not facts: these are found again after a restart.
    waits: tuple[str, str] | None = None
    """The reason and message of its present wait."""
    report: Report | None = None
    memo: dict[tuple[str, str], Any] | None = None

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
        """Whether it is what users count: a stage's node, or under a `forEach` one for each item."""
        return self.parent is not None and self.parent.step.kind != "loop" and self.step.kind != "fan"

    def ancestors(self) -> Iterator[Node]:
        node = self.parent
        while node:
            yield node
            node = node.parent

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(slots=True)
class Tally:
    """Running totals for one stage, so that a status costs the same however many instances there are."""

    phases: dict[Phase, int] = field(default_factory=dict)
    attempts: int = 0
    reused: int = 0
    rerun: list[str] = field(default_factory=list)
    dropped: dict[str, str] = field(default_factory=dict)
    counters: dict[str, int] = field(default_factory=dict)
    failure: tuple[str, str] | None = None
    started_at: float | None = None
    ended_at: float | None = None

    def count(self, phase: Phase, change: int) -> None:
        self.phases[phase] = self.phases.get(phase, 0) + change


class State:
    def __init__(self, submission: Submission) -> None:
        self.submission = submission
        self.plan = compile_block(submission.name, submission.spec)
        self.names = RunNames(submission.name, submission.uid, submission.run)
        self.realtime = self.plan.spec.type == "realtime"
        self.kept: dict[str, Kept] = {}
        self.dependencies: dict[str, dict[str, str]] = {}
        """The products of each block that it waited for."""
        self.catches: dict[str, bool] = {}
        """For each node that a `Failed` link watches and that failed, whether a stage with such a link ran."""
        self.tallies: defaultdict[str, Tally] = defaultdict(Tally)
        self.nodes: dict[str, Node] = {}
        self.errands: list[Node] = []
        self.busy: defaultdict[str, dict[Node, None]] = defaultdict(dict)
        """Each stage's tasks that have fired and not ended."""
        self.root = self.grow(self.plan.root, (), None)

    def grow(self, step: Step, place: tuple[int, ...], parent: Node | None) -> Node:
        """Adds a node. A group's children come with it, so that links can wait for them."""
        node = Node(node_id(step.stage, place), step, place, parent)
        self.nodes[node.id] = node
        if parent:
            parent.children.append(node)
            parent.unended += 1
        if node.is_instance:
            self.tallies[step.stage].count("Pending", 1)
        if step.kind == "group":
            for child in step.children:
                self.grow(child, place, node)
        return node

    def errand(self, name: str) -> Node:
        if name not in self.nodes:
            step = self.nodes[name.removeprefix(REMAKING)].step if name.startswith(REMAKING) else STAGING
            self.nodes[name] = Node(name, step, (), None)
            self.errands.append(self.nodes[name])
        return self.nodes[name]

    def at(self, step: Step, place: tuple[int, ...]) -> Node | None:
        """The step's node, seen from a place at or below its own."""
        return self.nodes.get(node_id(step.stage, place[: step.depth]))

    def storage_of(self, stage: str, output: str) -> StorageKind | None:
        """The kind of storage in which that output has a claim of its own, if it has."""
        offered, step = self.submission.storage, self.plan.stages.get(stage)
        name = step.body.program.outputs[output].storage if step else None
        return offered.classes[name] if offered and name else None

    def holder_of(self, source: Source) -> str | None:
        """The machine to which an input's data is tied, if there is one."""
        kind = self.storage_of(source.stage, source.output)
        if kind is None or not kind.node_local:
            return None
        producers = (node for node in self.nodes[source.node].walk() if node.step.stage == source.stage)
        return next((node.machine for node in producers if node.machine), None)
