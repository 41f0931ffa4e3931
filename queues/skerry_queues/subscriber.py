"""Reading a queue: wait for frames, hand out messages, and know when it has ended."""

import math
import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from skerry_queues import frames, values
from skerry_queues.assembly import Assembler
from skerry_queues.broker import Entry, Reader
from skerry_queues.errors import QueueEnded, QueueError

LONGEST_WAIT = 0.5
"""Seconds for which a waiting reader may keep others, and `release`, from their turn."""


@dataclass(frozen=True)
class Message:
    value: Any
    key: str | int | None
    sender: str
    attempt: int
    sequence: int
    """Counts from 0 for each stream and partition."""


@dataclass
class _Arrival:
    """A whole message, which is decoded only if someone asks for it."""

    partition: int
    header: frames.Header
    body: values.Piece

    def open(self) -> Message:
        key, value = values.decode(self.body)
        return Message(value, key, self.header.sender, self.header.attempt, self.header.sequence)

    opened = cached_property(open)

    def follows(self, other: "_Arrival") -> bool:
        return self.partition == other.partition or self.header.sent_ns >= other.header.sent_ns


class Subscriber:
    def __init__(self, reader: Reader, name: str, partitions: Sequence[int], streams: int) -> None:
        self._reader = reader
        self._name = name
        self._streams = streams
        self._assemblers = {p: Assembler(f"partition {p} of queue {name!r}") for p in partitions}
        self._unended = set(partitions) if streams else set()
        self._unread: deque[Entry] = deque()
        self._newest: _Arrival | None = None
        self._released = False
        self._lock = threading.Lock()

    def get(self, timeout: float | None) -> Message:
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while True:
            wait = min(max(deadline - time.monotonic(), 0), LONGEST_WAIT)
            if self._lock.acquire(timeout=wait):
                try:
                    arrival = self._take(wait)
                finally:
                    self._lock.release()
                if arrival:
                    return arrival.open()
            if time.monotonic() >= deadline:
                raise TimeoutError(f"no message came on queue {self._name!r} within {timeout} s")

    def latest(self) -> Message | None:
        with self._lock:
            self._check_not_released()
            self._skip_unread()
            if self._unended:
                for entries in self._reader.backlog():
                    self._unread.extend(entries)
                    self._skip_unread()
            return self._newest.opened if self._newest else None

    def release(self) -> None:
        self._released = True
        with self._lock:
            self._reader.close()

    def _take(self, wait: float) -> _Arrival | None:
        """The next message, reading on for as long as frames keep coming."""
        self._check_not_released()
        while not (arrival := self._assemble()):
            if not self._unended:
                raise QueueEnded(f"queue {self._name!r} has ended: every publisher has closed it")
            self._unread.extend(self._reader.read(wait))
            if not self._unread:
                return None
            wait = 0
        return arrival

    def _skip_unread(self) -> None:
        while self._assemble():
            pass

    def _assemble(self) -> _Arrival | None:
        while self._unread:
            partition, frame = self._unread[0]
            assembler = self._assemblers[partition]
            header, chunk = frames.unpack(frame)
            body = assembler.accept(header, chunk)
            self._unread.popleft()  # only now, so that a frame which raises does so at every later read
            if len(assembler.ended) >= self._streams:
                self._unended.discard(partition)
            if body is not None:
                arrival = _Arrival(partition, header, body)
                if self._newest is None or arrival.follows(self._newest):
                    self._newest = arrival
                return arrival
        return None

    def _check_not_released(self) -> None:
        if self._released:
            raise QueueError(f"queue {self._name!r} can no longer be read: its connections have been released")
