"""What a client asks of the scheduler, and what it holds once that is granted."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

from skerry_operator.scheduler.machines import SPACE, Amounts

Assignment = list[list[str]]
"""For each part of a request, the machine of each pod."""


@dataclass(frozen=True)
class Part:
    """One engine's pods, which are all alike."""

    amounts: tuple[tuple[str, int], ...]
    count: int = 1
    rules: str = "{}"
    """Its nodeSelector and tolerations, as JSON."""
    tied_to: str | None = None
    """The only machine that will do."""
    space: int = 0
    bundle: int = 1
    """How many pods each of these stands for, where they must share a machine."""

    def bundled(self) -> "Part":
        amounts = tuple((resource, amount * self.count) for resource, amount in self.amounts)
        return replace(self, amounts=amounts, count=1, bundle=self.bundle * self.count)

    @cached_property
    def need(self) -> Amounts:
        """Of each pod."""
        return Counter(dict(self.amounts))

    def times(self, pods: int) -> Amounts:
        return Counter({resource: amount * pods for resource, amount in self.amounts})

    @cached_property
    def total(self) -> Amounts:
        """Of all its pods, with its buffer space."""
        return self.times(self.count) + Counter({SPACE: self.space})


Shape = tuple[Part, ...]
"""A request's engines, which are granted together or not at all."""


class Runtime(NamedTuple):
    seconds: float
    known: bool
    """False for a guess."""


class Client(Protocol):
    """A block, as the scheduler sees it."""

    priority: int
    realtime: bool

    def submit_ready(self) -> None:
        """Called before the next pass, after `Scheduler.notify`."""

    def refresh(self) -> None:
        """Called after `Scheduler.watch`, to take back requests whose machines no longer serve."""

    def preferred(self, ticket: str) -> Sequence[Sequence[str]]:
        """For each part, the machines to try first."""

    def granted(self, ticket: str, assignment: Assignment) -> None:
        """The client must `allocate` each engine before it returns."""

    def refused(self, ticket: str, reason: str) -> None: ...

    def preempted(self, engine: str, by: str) -> None: ...


@dataclass(eq=False)
class Request:
    client: Client
    block: str
    ticket: str
    engines: tuple[str, ...]
    shape: Shape
    order: tuple[float, ...]
    """Among requests of one priority, the least goes first. No two are equal."""
    runtime: Runtime
    shuns: frozenset[str] = frozenset()
    """The machines to try last."""

    @cached_property
    def rank(self) -> tuple[float, ...]:
        return not self.client.realtime, -self.client.priority, *self.order

    @property
    def is_gang(self) -> bool:
        return len(self.shape) > 1 or self.shape[0].count > 1


@dataclass(eq=False)
class Allocation:
    """The resources of one engine."""

    client: Client
    engine: str
    loads: dict[str, Amounts]
    """By machine, SHARED among them."""
    since: float
    runtime: Runtime
    group: object = None
    """Equal for the engines of a client that can only be stopped together."""
    serial: int = 0
    preempted: bool = False
    released: bool = False

    def expected_end(self, now: float) -> float:
        """One that is overdue is expected to go on for as long again as it is late."""
        return now + abs(self.since + self.runtime.seconds - now)
