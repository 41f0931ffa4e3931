"""Reading a queue: wait for frames, deliver messages, and know when it has ended."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from skerry_queues import values
from skerry_queues.assembly import Assembler, RawMessage
from skerry_queues.bookmarks import Bookmarks, Checkpoints
from skerry_queues.broker import Broker, Cursor, Record
from skerry_queues.counts import Counts
from skerry_queues.errors import BrokerUnavailable, QueueEnded, QueueError

if TYPE_CHECKING:
    from skerry_model.engine import QueueLink

log = logging.getLogger(__name__)

LONGEST_WAIT = 0.5
"""Seconds for which a waiting reader may hold the lock that other readers and `release` need."""


@dataclass(frozen=True)
class Message:
    value: Any
    key: str | int | None
    sender: str
    attempt: int
    sequence: int
    """Counts from 0 for each stream and partition."""
    stream: str = field(default="", compare=False)
    """Distinguishes one sender's streams: its ranks, or its separate calls of `skerry queue put`."""


def until_ended(get: Callable[[float | None], Message], silence: float | None = None) -> Iterator[Message]:
    """Each message, until the queue ends or none has come for so many seconds."""
    while True:
        try:
            message = get(silence)
        except QueueEnded:
            return
        except TimeoutError:
            if silence is None:  # it is not ours: a disk's, or a signal handler's
                raise
            return
        yield message


def _decoded(raw: RawMessage) -> Message:
    key, value = values.decode(raw.body)
    return Message(value, key, raw.header.sender, raw.header.attempt, raw.header.sequence, raw.header.stream)


class Subscriber:
    def __init__(
        self,
        broker: Broker,
        name: str,
        link: "QueueLink",
        counts: Counts,
        *,
        start: Callable[[], Checkpoints],
        bookmarks: Bookmarks | None = None,
        finishing: Callable[[], bool] = lambda: False,
    ) -> None:
        """`start` is called at the first read, unless there is a bookmark. `finishing` ends a global queue."""
        self._broker, self._name, self._link, self._counts = broker, name, link, counts
        self._start, self._bookmarks, self._finishing = start, bookmarks, finishing
        self._cursor: Cursor | None = None
        self._assemblers: dict[int, Assembler] = {}
        self._unended: set[int] = set()
        self._unread: deque[Record] = deque()
        self._newest: RawMessage | None = None
        self._latest: Message | None = None
        self._unacknowledged: RawMessage | None = None
        self._last_records: Iterator[list[Record]] | None = None
        self._released = False
        self._lock = threading.Lock()
        # Never held while waiting, so that a bookmark can be taken at any time.
        self._checkpoints_lock = threading.Lock()

    def get(self, timeout: float | None) -> Message:
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while True:
            wait = min(max(deadline - time.monotonic(), 0), LONGEST_WAIT)
            if self._lock.acquire(timeout=wait):
                try:
                    raw = self._take(wait)
                finally:
                    self._lock.release()
                if raw:
                    return _decoded(raw)
            if time.monotonic() >= deadline:
                raise TimeoutError(f"no message came on queue {self._name!r} within {timeout} s")

    def latest(self) -> Message | None:
        with self._lock:
            if cursor := self._connect(0):
                self._skip_unread()
                for records in cursor.backlog() if self._unended else ():
                    self._unread.extend(records)
                    self._skip_unread()
            if self._newest and not self._latest:
                self._latest = _decoded(self._newest)
            return self._latest

    def settle(self) -> None:
        """Acknowledge the last message. Asking for the next one does so too."""
        self._unacknowledged = None

    def release(self) -> None:
        self._released = True
        with self._lock:
            if self._cursor:
                self._cursor.close()
        if self._bookmarks:
            self._bookmarks.close()

    def _connect(self, wait: float) -> Cursor | None:
        if self._released:
            raise QueueError(f"queue {self._name!r} can no longer be read: its connections have been released")
        if self._cursor is None:
            try:
                checkpoints = (self._bookmarks and self._bookmarks.last()) or self._start()
            except BrokerUnavailable as outage:
                log.warning("Waiting: %s", outage)
                time.sleep(wait)
                return None
            missed = self._counts.dropped if self._link.realtime else None
            for partition, checkpoint in checkpoints.items():
                self._assemblers[partition] = Assembler(
                    f"partition {partition} of queue {self._name!r}", checkpoint, missed
                )
            self._unended = {partition for partition in checkpoints if not self._has_ended(partition)}
            self._cursor = self._broker.cursor(
                self._link.topic, {n: checkpoint.position for n, checkpoint in checkpoints.items()}
            )
            if self._bookmarks:
                self._bookmarks.follow(self._checkpoints)
        return self._cursor

    def _take(self, wait: float) -> RawMessage | None:
        """The next message, reading on for as long as frames keep coming."""
        if not (cursor := self._connect(wait)):
            return None
        yield_at = time.monotonic() + LONGEST_WAIT
        while not (raw := self._assemble(self._link.max_lag)):
            if not self._unended:
                why = "the block is finishing" if self._link.is_global else "every publisher has closed it"
                raise QueueEnded(f"queue {self._name!r} has ended: {why}")
            if time.monotonic() > yield_at and self._link.max_lag:  # skipping could go on for ever
                return None
            self._unread.extend(self._read(cursor, wait))
            if not self._unread and self._unended:
                return None
            wait = 0
        return raw

    def _read(self, cursor: Cursor, wait: float) -> list[Record]:
        if not (self._link.is_global and self._finishing()):
            return cursor.read(wait)
        self._last_records = self._last_records or cursor.backlog()
        if not (records := next(self._last_records, [])):
            self._unended.clear()
        return records

    def _skip_unread(self) -> None:
        while self._assemble(None):
            pass

    def _assemble(self, max_lag: float | None) -> RawMessage | None:
        with self._checkpoints_lock:
            if self._bookmarks:
                self._bookmarks.moved()
            self._unacknowledged = None
            while self._unread:
                record = self._unread[0]
                raw = self._assemblers[record.partition].accept(record)
                self._unread.popleft()  # only now, so that a frame which raises does so at every later read
                if raw is None:
                    if self._has_ended(record.partition):
                        self._unended.discard(record.partition)
                elif max_lag and time.time_ns() - raw.header.sent_ns > max_lag * 1e9:
                    self._counts.dropped(1)
                else:
                    self._deliver(raw)
                    return raw
            return None

    def _deliver(self, raw: RawMessage) -> None:
        self._counts.received(len(raw.body))
        self._unacknowledged, newest = raw, self._newest
        if not newest or raw.partition == newest.partition or raw.header.sent_ns >= newest.header.sent_ns:
            self._newest, self._latest = raw, None

    def _has_ended(self, partition: int) -> bool:
        return not self._link.is_global and len(self._assemblers[partition].ended) >= self._link.streams

    def _checkpoints(self) -> Checkpoints:
        with self._checkpoints_lock:
            pending = self._unacknowledged
            return {
                n: each.checkpoint(pending if pending and pending.partition == n else None)
                for n, each in self._assemblers.items()
            }
