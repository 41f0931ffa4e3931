"""The activities that have no input, and how each resumes after a restart."""

import hashlib
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from skerry_engines.errors import EngineError
from skerry_engines.flow.activity import Activity, Binding
from skerry_engines.flow.channels import Stopped
from skerry_engines.flow.entries import Packed, pack
from skerry_queues import Message, Queue


class SourceChanged(EngineError):
    """A source that was read again did not give what the journal holds, so the restored state is not its state."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"Source '{name}' did not give the messages that it gave before, so the restored state is void and the "
            f"next attempt starts without it. A replay must stop at {name}:0."
        )


class SourceActivity(Activity):
    def __init__(self, binding: Binding) -> None:
        super().__init__(binding)
        self.is_asked_to_end = False
        self.is_given_up = False
        self._sending = threading.Lock()

    def run(self) -> None:
        self.work()
        with self._sending:
            if not self.has_ended:
                self.end()

    def give_up(self) -> None:
        """End the stream from another thread, since the source may wait for its next message for ever."""
        if self._sending.acquire(blocking=False):
            try:
                if not self.has_ended:
                    self.end()
                self.is_given_up = True
            finally:
                self._sending.release()

    def send(self, message: object, events: Sequence[Packed] = ()) -> bool:
        """False if the source is to give no more."""
        with self._sending:
            if self.waker.stopped or self.is_given_up:
                raise Stopped
            if self.has_ended:
                raise SourceChanged(self.binding.name)
            self.emit(0, (message,), events)
        return not self.is_asked_to_end


class Rereading(SourceActivity):
    """An iterable is read again from its start, and what was recorded is checked and skipped."""

    def __init__(self, binding: Binding, messages: Iterable[object]) -> None:
        super().__init__(binding)
        if binding.journal and binding.setting.realtime and not isinstance(messages, Sequence):
            raise EngineError(
                f"After a restart, source '{binding.name}' would be read from its start, which live data cannot be. "
                "In a real-time block, give a persistent flow a function that takes the number of messages so far."
            )
        self._messages = messages
        self._recorded = hashlib.sha256()

    def restore(self, port: int, message: Packed, sent: Sequence[Packed], events: Sequence[Packed]) -> None:
        self._recorded.update(_digest(sent[0]))

    def work(self) -> None:
        if self.has_ended and self.binding.setting.realtime:  # it may have been told to end
            return
        messages, found = iter(self._messages), hashlib.sha256()
        for message in islice(messages, self.restored):
            found.update(_digest(pack(message)))
        if found.digest() != self._recorded.digest():
            raise SourceChanged(self.binding.name)
        for message in messages:
            if not self.send(message):
                return


class Resuming(SourceActivity):
    """A function is given the number of messages so far, and returns the remaining ones."""

    def __init__(self, binding: Binding, function: Callable[[int], Iterable[object]]) -> None:
        super().__init__(binding)
        self._function = function
        self._messages: Iterator[object] | None = None
        self._sent = 0

    def work(self) -> None:
        while not self.has_ended and (made := self.supervisor.call(self._next, self._forget)) and self.send(made[0]):
            self._sent += 1

    def _next(self, made: list[object]) -> None:
        if self._messages is None:
            self._messages = iter(self._function(self.restored + self._sent))
        made.extend(islice(self._messages, 1))

    def _forget(self) -> None:
        self._messages = None


class Subscribing(SourceActivity):
    """A queue that is read again may interleave its senders differently, so each message is known by its digest."""

    def __init__(self, binding: Binding, queue: Queue, pick: Callable[[Message], Any]) -> None:
        super().__init__(binding)
        self._queue, self._pick = queue, pick
        self._recorded = Counter[Packed]()

    def restore(self, port: int, message: Packed, sent: Sequence[Packed], events: Sequence[Packed]) -> None:
        self._recorded[events[0]] += 1

    def work(self) -> None:
        messages, setting = iter(self._queue), self.binding.setting
        is_live = setting.realtime or self._queue.name in setting.global_queues
        if self.has_ended and is_live:
            return
        for message in messages:
            value, events = self._pick(message), []
            if self.journal:
                # In a batch block, a publisher's next attempt stands for the one before. On a live queue it follows it.
                origin = [message.stream, message.attempt] if is_live else [message.sender, 0]
                identity = [*origin, message.sequence, message.key, value]
                events = [digest := _digest(pack(identity)).hex()]
                if self._recorded[digest]:
                    self._recorded[digest] -= 1
                    continue
            if not self.send(value, events):
                return
            if self.journal and setting.realtime:
                self.journal.catch_up()  # asking for the next message tells the queue never to give this one again
        if self._recorded.total() and not is_live:
            raise SourceChanged(self.binding.name)


def _digest(packed: Packed) -> bytes:
    return hashlib.sha256(packed if isinstance(packed, bytes) else ascii(packed).encode()).digest()[:16]
