"""The activities that have one input."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar

from skerry_engines.errors import EngineError
from skerry_engines.flow.activity import Activity, Binding
from skerry_engines.flow.entries import Packed, pack, unpack
from skerry_engines.flow.journal import Journal
from skerry_engines.flow.syncing import OutputSyncer
from skerry_queues import Queue

In = TypeVar("In", contravariant=True)
Event = TypeVar("Event")
Out = TypeVar("Out", covariant=True)


class Stateful(ABC, Generic[In, Event, Out]):
    """An activity that remembers. Its state changes only through its events, and a restart applies those again."""

    @abstractmethod
    def decide(self, message: In, /) -> Iterable[Event]:
        """Do the work, and yield what happened. This may read the state, but must not change it."""

    @abstractmethod
    def apply(self, event: Event, /) -> Iterable[Out] | None:
        """Change the state, and yield any messages to send. This must do nothing else."""

    def finish(self) -> Iterable[Out]:
        """Yield any messages to send when the input has ended."""
        return ()


class Calling(Activity):
    def __init__(self, binding: Binding, function: Callable[[Any], Any]) -> None:
        super().__init__(binding)
        self.function = function


class Map(Calling):
    def fire(self, port: int, message: Any) -> None:
        self.emit(port, self.supervised(self.function, message))


class Filter(Calling):
    def fire(self, port: int, message: Any) -> None:
        verdict = self.supervised(self.function, message)
        self.emit(port, (message,) if verdict and verdict[0] else ())


class Split(Calling):
    def fire(self, port: int, message: Any) -> None:
        self.emit(port, self.supervisor.call(lambda made: made.extend(self.function(message))))


class Group(Activity):
    def __init__(self, binding: Binding, size: int) -> None:
        super().__init__(binding)
        self._size = size
        self._held: list[object] = []

    def fire(self, port: int, message: Any) -> None:
        self.emit(port, self._add(message))

    def restore(self, port: int, message: Packed, sent: Sequence[Packed], events: Sequence[Packed]) -> None:
        self._add(unpack(message))

    def final_messages(self) -> Sequence[object]:
        return [self._held] if self._held else ()

    def _add(self, message: object) -> Sequence[object]:
        self._held.append(message)
        if len(self._held) < self._size:
            return ()
        full, self._held = self._held, []
        return [full]


class StatefulStep(Activity):
    def __init__(self, binding: Binding, make: Callable[[], Stateful[Any, Any, Any]]) -> None:
        super().__init__(binding)
        self._state = make()

    def fire(self, port: int, message: Any) -> None:
        events = self.supervisor.call(lambda made: made.extend(self._state.decide(message)))
        packed = list(map(pack, events)) if self.journal else []
        self.emit(port, self._apply(map(unpack, packed) if self.journal else events), packed)

    def restore(self, port: int, message: Packed, sent: Sequence[Packed], events: Sequence[Packed]) -> None:
        self._apply(map(unpack, events))

    def final_messages(self) -> Sequence[object]:
        return list(self._state.finish())

    def _apply(self, events: Iterable[object]) -> list[object]:
        made = (self._state.apply(event) for event in events)
        return [message for messages in made if messages is not None for message in messages]


class Sink(Calling):
    """A fresh attempt has lost what the last one wrote, so by default a sink records nothing and gets all again."""

    def __init__(self, binding: Binding, function: Callable[[Any], object], once: bool | None) -> None:
        super().__init__(binding, function)
        if binding.journal and once is None and (inherited := binding.setting.inherited):
            raise EngineError(
                f"Output '{inherited[0]}' already holds files, so a sink that got its messages again might store them "
                f"twice. Give sink '{binding.name}' once=True if what it wrote lasts, or else once=False."
            )
        self.forbidden = ()
        self.journal = binding.journal if once else None
        if self.journal:
            self.keep_durable(self.journal)

    def keep_durable(self, journal: Journal) -> None:
        journal.before_storing["outputs"] = OutputSyncer(self.binding.setting.outputs).sync

    def fire(self, port: int, message: Any) -> None:
        self.supervised(self.function, message)
        if self.journal:
            self.emit(port, ())

    def is_restored(self, *, same_run: bool) -> bool:
        return self.journal is not None


class Collect(Sink):
    def __init__(self, binding: Binding) -> None:
        self.messages: list[Any] = []
        super().__init__(binding, self.messages.append, once=False)


class Publish(Sink):
    """A topic is fresh in each attempt of a batch block, in each run of a real-time one, and never if global."""

    def __init__(self, binding: Binding, queue: Queue, key: Callable[[Any], str | int] | None, close: bool) -> None:
        self._is_global = queue.name in binding.setting.global_queues
        self._queue, self._close = queue, close
        once = self._is_global or binding.setting.realtime
        super().__init__(binding, lambda message: queue.put(message, key(message) if key else None), once)

    def keep_durable(self, journal: Journal) -> None:
        journal.before_storing[self._queue] = self._queue.drain

    def is_restored(self, *, same_run: bool) -> bool:
        return (same_run or self._is_global) and super().is_restored(same_run=same_run)

    def run(self) -> None:
        super().run()
        if self._close:
            self._queue.close()
