"""How activities hand over messages and wait for each other. No lock is taken unless one of them has to sleep."""

import marshal
import struct
import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

from skerry_engines.flow.facts import Packed, unpack

_LENGTH = struct.Struct("<Q")
_IN_MEMORY = 4 << 20


class Stopped(BaseException):
    """Unwinds an activity's thread, since the flow has failed elsewhere."""


class Bell:
    """What one activity sleeps on."""

    def __init__(self) -> None:
        self.asleep = False
        self.stopped = False
        self.naps = 0
        self._napping = False
        self._rung = threading.Event()

    def wait_until(self, condition: Callable[[], object]) -> None:
        while True:
            # In this order, a change that the condition misses is sure to ring.
            self._rung.clear()
            self.asleep = True
            if self.stopped:
                raise Stopped
            if condition():
                self.asleep = False
                return
            self.naps += 1
            self._napping = True
            self._rung.wait()
            self._napping = False

    def is_silent(self) -> bool:
        """Whether the activity sleeps, and nobody has rung."""
        return self._napping and self.asleep and not self._rung.is_set()

    def ring(self) -> None:
        if self.asleep:
            self.asleep = False
            self._rung.set()

    def stop(self) -> None:
        self.stopped = True
        self._rung.set()


class Spool:
    """A private first-in, first-out file, for what a journal gives back. That can be more than memory holds."""

    def __init__(self, folder: Path | None) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY, dir=str(folder) if folder else None)  # noqa: SIM115
        self._head = self._tail = self._count = 0

    def __len__(self) -> int:
        return self._count

    def put(self, value: Packed) -> None:
        if not self._count:
            self._head = self._tail = 0
        data = marshal.dumps(value)
        self._file.seek(self._tail)
        self._tail += self._file.write(_LENGTH.pack(len(data)) + data)
        self._count += 1

    def get(self) -> Any:
        self._file.seek(self._head)
        (length,) = _LENGTH.unpack(self._file.read(_LENGTH.size))
        self._head += _LENGTH.size + length
        self._count -= 1
        return marshal.loads(self._file.read(length))

    def clear(self) -> None:
        self._count = 0

    def close(self) -> None:
        self._file.close()


class Channel:
    """A bounded buffer from one activity to another."""

    def __init__(self, size: int, sender: Bell, receiver: Bell, backlog: Spool) -> None:
        self.messages: deque[Any] = deque()
        self.backlog = backlog
        """What was sent before a restart, and must be received first."""
        self.closed = False
        self.blocked = False
        self._size = size
        self._room = 0  # until the backlog is known to be gone
        self._sender, self._receiver = sender, receiver

    def put(self, message: object) -> None:
        if len(self.messages) >= self._room:
            self.blocked = True
            self._sender.wait_until(lambda: len(self.messages) < self._room)
            self.blocked = False
        self.messages.append(message)
        if self._receiver.asleep:
            self._receiver.ring()

    def close(self) -> None:
        self.closed = True
        self._receiver.ring()

    def has_message(self) -> bool:
        if not self._room:
            while self.backlog and len(self.messages) < self._size:
                self.messages.append(unpack(self.backlog.get()))
            if not self.backlog:
                self._room = self._size
                self._sender.ring()
        return bool(self.messages)

    def has_ended(self) -> bool:
        return self.closed and not self.messages and not self.backlog

    def has_news(self) -> bool:
        return self.has_message() or self.closed

    def get(self) -> Any:
        message = self.messages.popleft()
        if self.blocked:
            self._sender.ring()
        return message
