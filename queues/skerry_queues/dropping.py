"""`overflow: drop` on the publisher's side: `put` fills a bounded outbox, and a thread empties it as it can."""

import threading
import time
from collections import deque
from typing import NamedTuple

from skerry_queues import values
from skerry_queues.counts import Counts
from skerry_queues.errors import QueueError
from skerry_queues.publisher import Publisher

OUTBOX_LIMIT = 32 * 1024 * 1024
BATCH_LIMIT = 8 * 1024 * 1024
MESSAGE_OVERHEAD = 256
"""Roughly the memory that a waiting message takes beside its bytes."""
OUTAGE_TIMEOUT = 20 * 24 * 3600.0
"""An outage costs such a publisher nothing but messages, so it waits about as long as Kafka's client can."""
CLOSING_SECONDS = 10.0
"""For how long `close` waits for the broker. With the function's own ending, it fits in the time to finish."""
RELEASE_SECONDS = 2.0


class _Queued(NamedTuple):
    key: values.Key
    body: bytes
    put_ns: int


class DroppingPublisher:
    """Each message is counted once: as published when the broker has it, or else as dropped."""

    def __init__(self, publisher: Publisher, name: str, counts: Counts) -> None:
        self._publisher, self._name, self._counts = publisher, name, counts
        self._outbox: deque[_Queued] = deque()
        self._size = 0
        self._in_flight = 0
        self._closed = self._ending = False
        self._failure: Exception | None = None
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name=f"skerry-queue-{name}", daemon=True)
        self._thread.start()

    def put(self, value: object, key: object) -> None:
        checked = values.checked_key(key)
        message = _Queued(checked, b"".join(values.encode(checked, value)), time.time_ns())
        with self._changed:
            self._check()
            if self._closed:
                raise QueueError(f"queue {self._name!r} has been closed, so nothing more can be put on it")
            self._outbox.append(message)
            self._size += len(message.body) + MESSAGE_OVERHEAD
            while self._size > OUTBOX_LIMIT and len(self._outbox) > 1:
                self._take()
                self._counts.dropped(1)
            self._changed.notify()

    def drain(self) -> None:
        """Never waits."""

    flush = drain

    def close(self) -> None:
        """If the broker is down, the stream's end is left to the controller."""
        self._stop(CLOSING_SECONDS, ending=True)
        self._check()

    def release(self) -> None:
        self._stop(RELEASE_SECONDS, ending=False)

    def _stop(self, timeout: float, *, ending: bool) -> None:
        with self._changed:
            if self._closed:
                return
            self._closed, self._ending = True, ending
            self._changed.notify()
        self._thread.join(timeout)
        self._give_up()
        self._publisher.release()

    def _give_up(self) -> None:
        with self._changed:
            self._counts.dropped(len(self._outbox) + self._in_flight)
            self._outbox.clear()
            self._size, self._in_flight, self._ending = 0, 0, False

    def _check(self) -> None:
        if self._failure:
            raise QueueError(f"queue {self._name!r} can no longer be written: {self._failure}") from self._failure

    def _run(self) -> None:
        try:
            while batch := self._next_batch():
                size = sum(self._publisher.send(key, [body], put_ns) for key, body, put_ns in batch)
                self._publisher.drain()
                with self._changed:
                    if self._in_flight:
                        self._counts.published(self._in_flight, size)
                    self._in_flight = 0
            if self._ending:
                self._publisher.close()
        except Exception as error:
            with self._changed:
                if self._ending or not self._closed:  # otherwise it was caused by our own release
                    self._failure = error
                self._give_up()

    def _next_batch(self) -> list[_Queued]:
        with self._changed:
            self._changed.wait_for(lambda: self._outbox or self._closed)
            batch, remainder = [], self._size - BATCH_LIMIT
            while self._outbox and self._size > remainder:
                batch.append(self._take())
            self._in_flight = len(batch)
            return batch

    def _take(self) -> _Queued:
        message = self._outbox.popleft()
        self._size -= len(message.body) + MESSAGE_OVERHEAD
        return message
