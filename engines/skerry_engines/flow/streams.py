"""Describing a flow. Nothing here runs anything, and no call changes the stream on which it is made."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterable
from functools import partial, reduce
from operator import attrgetter, or_
from typing import Any, Generic, TypeVar, overload

from skerry_engines.flow.activity import Activity, ActivitySpec, Binding
from skerry_engines.flow.flows import Flow
from skerry_engines.flow.junctions import Merge, Rounds
from skerry_engines.flow.sources import Rereading, Resuming, Subscribing
from skerry_engines.flow.steps import Collect, Filter, Group, Map, Publish, Sink, Split, Stateful, StatefulStep
from skerry_engines.flow.supervision import Supervision
from skerry_engines.flow.workers import ParallelMap, Workers
from skerry_queues import Message, Queue

T = TypeVar("T", covariant=True)
A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")


class Stream(Generic[T]):
    """The messages that an activity sends. Every activity that reads a stream gets all of them.

    An activity's `name` is by default that of its function, or else its kind.
    """

    def __init__(self, spec: ActivitySpec) -> None:
        self._spec = spec

    def map(
        self,
        function: Callable[[T], A],
        *,
        workers: int | Workers | None = None,
        supervision: Supervision | None = None,
        name: str | None = None,
    ) -> Stream[A]:
        """Each message's result, in order. A number of `workers` stands for that many threads that pull."""
        make: Callable[[Binding], Activity] = partial(Map, function=function)
        if workers is not None:
            chosen = workers if isinstance(workers, Workers) else Workers(workers)
            make = partial(ParallelMap, function=function, workers=chosen)
        return Stream(
            _describe("map" if workers is None else "map with workers", make, [self], name, function, supervision)
        )

    def filter(
        self, keep: Callable[[T], object], *, supervision: Supervision | None = None, name: str | None = None
    ) -> Stream[T]:
        return Stream(_describe("filter", partial(Filter, function=keep), [self], name, keep, supervision))

    @overload
    def split(self: Stream[Iterable[A]], *, name: str | None = None) -> Stream[A]: ...
    @overload
    def split(
        self, function: Callable[[T], Iterable[A]], *, supervision: Supervision | None = None, name: str | None = None
    ) -> Stream[A]: ...
    def split(
        self,
        function: Callable[[Any], Iterable[Any]] | None = None,
        *,
        supervision: Supervision | None = None,
        name: str | None = None,
    ) -> Stream[Any]:
        """The elements of each message, or of what the function makes of it."""
        return Stream(
            _describe("split", partial(Split, function=function or iter), [self], name, function, supervision)
        )

    def group(self, size: int, *, name: str | None = None) -> Stream[list[T]]:
        """Lists of that many messages. The last may be shorter."""
        if size < 1:
            raise ValueError(f"a group holds at least one message, not {size}")
        return Stream(_describe(f"group of {size}", partial(Group, size=size), [self], name))

    def stateful(
        self,
        make: Callable[[], Stateful[T, Any, A]],
        *,
        supervision: Supervision | None = None,
        name: str | None = None,
    ) -> Stream[A]:
        """An activity that remembers. `make` is its class, or anything else that gives a fresh one."""
        return Stream(_describe("stateful", partial(StatefulStep, make=make), [self], name, make, supervision))

    def via(self, subflow: Callable[[Stream[T]], A]) -> A:
        """Go on with a sub-flow, which is any function of a stream."""
        return subflow(self)

    def broadcast(self, first: Callable[[Stream[T]], Flow], *others: Callable[[Stream[T]], Flow]) -> Flow:
        """Send every message to each of these sub-flows, which end in sinks."""
        return reduce(or_, (subflow(self) for subflow in (first, *others)), Flow(()))

    def sink(
        self,
        function: Callable[[T], object],
        *,
        once: bool | None = None,
        supervision: Supervision | None = None,
        name: str | None = None,
    ) -> Flow:
        """Call the function with each message.

        A persistent flow that restarts gives it all its messages again, since `out/` starts empty. Say `once=True`
        if what it does lasts: then only a message in flight can come twice.
        """
        if inspect.isgeneratorfunction(function):
            raise TypeError("a sink's function cannot `yield`, since its work would never run")
        make = partial(Sink, function=function, once=once)
        return Flow([_describe("sink once" if once else "sink", make, [self], name, function, supervision)])

    def collect(self, name: str = "collect") -> Flow:
        """Put the list of all messages in the flow's result, under this name."""
        return Flow([_describe("collect", Collect, [self], name)])

    def publish(
        self, queue: Queue, *, key: Callable[[T], str | int] | None = None, close: bool = False, name: str | None = None
    ) -> Flow:
        """Put each message on a Data Queue. `close` ends it with this stream, as a cycle of queues needs."""
        return Flow([_describe("publish", partial(Publish, queue=queue, key=key, close=close), [self], name)])


@overload
def source(messages: Queue, *, name: str | None = None) -> Stream[Any]: ...
@overload
def source(messages: Queue, *, pick: Callable[[Message], A], name: str | None = None) -> Stream[A]: ...
@overload
def source(messages: Iterable[A], *, name: str | None = None) -> Stream[A]: ...
@overload
def source(
    messages: Callable[[int], Iterable[A]], *, supervision: Supervision | None = None, name: str | None = None
) -> Stream[A]: ...
def source(
    messages: Iterable[Any] | Callable[[int], Iterable[Any]],
    *,
    pick: Callable[[Message], Any] | None = None,
    supervision: Supervision | None = None,
    name: str | None = None,
) -> Stream[Any]:
    """Where a flow starts.

    Args:
        messages: an iterable; a Data Queue; or a function that takes the number of messages so far and gives the rest.
        pick: what to take from each of a queue's messages, in place of its value.
        supervision: for a function, which a restart calls again.
    """
    if pick and not isinstance(messages, Queue):
        raise TypeError("`pick` is for a queue: use .map() after any other source")
    if supervision and (isinstance(messages, Iterable) or {"resume", "stop"} & set(supervision.rules.values())):
        raise ValueError("a source can only restart or escalate, and only if it is a function of the messages so far")
    if isinstance(messages, Queue):
        make = partial(Subscribing, queue=messages, pick=pick or attrgetter("value"))
        return Stream(_describe(f"source from queue {messages.name}", make, [], name))
    if isinstance(messages, Iterable):
        return Stream(_describe("source", partial(Rereading, messages=messages), [], name))
    return Stream(
        _describe("source that resumes", partial(Resuming, function=messages), [], name, messages, supervision)
    )


def merge(first: Stream[A], *others: Stream[A], name: str | None = None) -> Stream[A]:
    """The messages of all these streams, as they come."""
    return Stream(_describe("merge", Merge, [first, *others], name))


@overload
def synchronize(a: Stream[A], b: Stream[B], /, *, name: str | None = None) -> Stream[tuple[A, B]]: ...
@overload
def synchronize(a: Stream[A], b: Stream[B], c: Stream[C], /, *, name: str | None = None) -> Stream[tuple[A, B, C]]: ...
@overload
def synchronize(*streams: Stream[A], name: str | None = None) -> Stream[tuple[A, ...]]: ...
def synchronize(*streams: Stream[Any], name: str | None = None) -> Stream[tuple[Any, ...]]:
    """A tuple of each stream's first message, then of each one's second, and so on."""
    if not streams:
        raise ValueError("synchronize needs at least one stream")
    make = partial(Rounds, needed=len(streams), inputs=len(streams), as_tuple=True)
    return Stream(_describe("synchronize", make, streams, name))


def n_out_of(n: int, *streams: Stream[A], name: str | None = None) -> Stream[list[A]]:
    """The quickest `n` of the streams' first messages, then of their second, and so on. Later ones are dropped."""
    if not 1 <= n <= len(streams):
        raise ValueError(f"with {len(streams)} streams, n must be from 1 to {len(streams)}, not {n}")
    return Stream(
        _describe(f"n_out_of with {n}", partial(Rounds, needed=n, inputs=len(streams), as_tuple=False), streams, name)
    )


def _describe(
    kind: str,
    make: Callable[[Binding], Activity],
    inputs: Iterable[Stream[Any]],
    name: str | None,
    function: object = None,
    supervision: Supervision | None = None,
) -> ActivitySpec:
    word = kind.partition(" ")[0]
    if function is not None and (not callable(function) or inspect.iscoroutinefunction(function)):
        raise TypeError(f"{word} needs a function that is not async, not {function!r}")
    if name is not None and not re.fullmatch(r"[\w.-]+", name):
        raise ValueError(f"an activity's name is letters, digits and '._-', not {name!r}")
    specs = []
    for stream in inputs:
        if not isinstance(stream, Stream):
            raise TypeError(f"{word} takes streams, one to an argument, not a {type(stream).__name__}")
        specs.append(stream._spec)
    own = getattr(function.func if isinstance(function, partial) else function, "__name__", "")
    return ActivitySpec(kind, name or (own if own.isidentifier() else word), make, specs, supervision)
