"""A checked block, in the form that the controller runs.

A stage becomes a chain of steps: a fan if it has `forEach`, then a loop if it has one, then a group or a task.
At run time a step has one instance for each place, which is the indices and iterations of the fans and loops around it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, Protocol, TypeVar

from pydantic import JsonValue

from skerry_model.engine import Cache, EngineKind, Glob, Port
from skerry_model.problems import FieldPath
from skerry_model.spec.models import BlockSpec, LinkOutcome, Output, Queue, Rule, Supervision

T = TypeVar("T", covariant=True)
StepKind = Literal["fan", "loop", "group", "task"]
Variable = Literal["item", "index", "iteration"]
# The names of Skerry's own tasks start with these. No stage's name can hold a tilde.
FETCHING, DELIVERING = "fetch~", "deliver~"


class Surroundings(Protocol):
    """What the formulas of one instance can see."""

    def variable(self, step: Step, name: Variable) -> JsonValue: ...
    def phase(self, link: Link) -> str: ...
    def result(self, link: Link) -> JsonValue: ...
    def addresses(self, link: Link) -> JsonValue: ...


@dataclass(frozen=True)
class Formula(Generic[T]):
    """A value of the spec, with the names in its expressions bound."""

    evaluate: Callable[[Surroundings], T]
    links: tuple[Link, ...] = ()
    steps: frozenset[Step] = frozenset()
    """The fans and loops whose variables it reads."""


@dataclass(frozen=True, eq=False)
class Link:
    """One stage's wait for another."""

    target: Step
    anchor: Step
    """The step whose end is awaited: the target, or the outermost fan or loop that hides it from the reader."""
    kind: Literal["control", "data", "result", "phase", "addresses"]
    path: FieldPath
    outcome: LinkOutcome = "Succeeded"
    optional: bool = False
    output: str = ""
    select: Formula[str] | None = None
    previous_of: Step | None = None
    """The loop in whose iteration before the target is looked up."""
    first_of: Step | None = None
    """The loop in whose first iteration alone this link counts."""


@dataclass(frozen=True)
class Feed:
    """What fills an input: a stage's output, a URL or another block's product."""

    optional: bool
    link: Link | None = None
    url: Formula[str] | None = None
    product: str | None = None
    select: Formula[str] | None = None
    initial: Feed | None = None


@dataclass
class Program:
    """What a task runs."""

    kind: EngineKind = "process"
    cache: Cache | None = None
    command: Formula[list[str | Glob]] | None = None
    dashboard: bool = False
    has_globs: bool = False
    python: str | None = None
    arguments: dict[str, Formula[JsonValue]] = field(default_factory=dict)
    env: dict[str, Formula[str]] = field(default_factory=dict)
    image: Formula[str] | None = None
    counts: dict[str, Formula[int]] = field(default_factory=dict)
    resources: dict[str, Formula[int]] = field(default_factory=dict)
    pod: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, Feed] = field(default_factory=dict)
    outputs: dict[str, Output] = field(default_factory=dict)
    sizes: dict[str, Formula[int]] = field(default_factory=dict)
    ports: dict[str, Formula[Port]] = field(default_factory=dict)
    publishes: list[str] = field(default_factory=list)
    subscribes: list[str] = field(default_factory=list)
    pooled: bool = False
    shared_inputs: list[str] = field(default_factory=list)
    """In a pool: those that are the same for every item."""


@dataclass(eq=False, repr=False)
class Step:
    stage: str
    kind: StepKind
    parent: Step | None
    path: FieldPath = ()
    children: list[Step] = field(default_factory=list)

    links: list[Link] = field(default_factory=list)
    join: Literal["all", "active"] | int = "all"
    when: Formula[bool] | None = None
    timeout: Formula[float] | None = None
    catches: list[Link] = field(default_factory=list)
    caught: bool = False
    """Whether a `Failed` link waits for it."""

    supervision: Supervision = field(default_factory=Supervision)
    """Its settings, with what it inherits. The rules are only those written on it."""

    # A fan
    items: Formula[list[JsonValue]] | None = None
    item_name: str = "item"
    max_parallel: Formula[int] | None = None
    min_succeeded: Formula[int] | None = None

    # A loop
    test: Formula[bool] | None = None
    tests_before: bool = False
    max_iterations: Formula[int] | None = None
    fails_on_limit: bool = True

    # A task
    program: Program = field(default_factory=Program)
    queue_group: QueueGroup | None = None
    delivers: str | None = None
    """The product, if this is the task that Skerry adds to deliver one."""

    def __post_init__(self) -> None:
        above = self.parent
        self.depth: int = 0 if above is None else above.depth + (above.kind in ("fan", "loop"))
        self.lineage: tuple[Step, ...] = (*(above.lineage if above else ()), self)
        if above:
            above.children.append(self)

    def __repr__(self) -> str:
        return f"<{self.kind} {self.stage}>"

    @property
    def body(self) -> Step:
        """The stage's group or task."""
        return self.children[0].body if self.kind in ("fan", "loop") else self

    @property
    def is_outermost(self) -> bool:
        return self.parent is None or self.parent.kind == "group"

    @property
    def outermost(self) -> Step:
        """The first of its stage's steps."""
        return next(step for step in self.lineage if step.stage == self.stage)

    def anchor_in(self, group: Step) -> Step:
        """What stands for it in a group around it: the outermost fan or loop in between, or else itself."""
        return next(step for step in self.lineage[len(group.lineage) :] if step.kind != "group" or step is self)

    def walk(self) -> Iterator[Step]:
        yield self
        for child in self.children:
            yield from child.walk()

    def outputs(self) -> Iterator[tuple[Step, str]]:
        """Every output at or below this step, with its task."""
        return ((step, name) for step in self.walk() for name in step.program.outputs)

    def rules(self) -> Iterator[Rule]:
        return (rule for step in reversed(self.lineage) for rule in step.supervision.rules)


def common_group(*steps: Step) -> Step:
    """The innermost group that holds all these steps."""
    shared: list[Step] = [
        level[0] for level in zip(*(step.lineage[:-1] for step in steps), strict=False) if len(set(level)) == 1
    ]
    return next(step for step in reversed(shared) if step.kind == "group")


@dataclass(eq=False)
class QueueGroup:
    """Tasks joined by queues. They start together, once for each instance of their home."""

    number: int
    home: Step
    members: list[Step]
    queues: dict[str, Queue]


@dataclass
class Plan:
    spec: BlockSpec
    root: Step
    stages: dict[str, Step]
    """The outermost step of each of the user's stages."""
    depends_on: list[str]
    parameters_read: set[str]
