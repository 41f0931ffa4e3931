"""How activities hand over messages and wait for each other. No lock is taken unless one of them has to sleep."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any

from skerry_engines.flow.entries import unpack
from skerry_engines.flow.spool import Spool


class Stopped(BaseException):
    """Unwinds an activity's thread, since the flow has failed elsewhere."""


class Waker:
    """What one activity sleeps on, and others wake it with."""

    def __init__(self) -> None:
        self.asleep = False
        self.stopped = False
        self.sleeps = 0
        self._is_blocked = False
        self._woken = threading.Event()

    def wait_until(self, condition: Callable[[], object]) -> None:
        while True:
            # In this order, a change that the condition misses is sure to wake the activity.
            self._woken.clear()
            self.asleep = True
            if self.stopped:
                raise Stopped
            if condition():
                self.asleep = False
                return
            self.sleeps += 1
            self._is_blocked = True
            self._woken.wait()
            self._is_blocked = False

    def is_idle(self) -> bool:
        """Whether the activity sleeps, and nobody has woken it."""
        return self._is_blocked and self.asleep and not self._woken.is_set()

    def wake(self) -> None:
        if self.asleep:
            self.asleep = False
            self._woken.set()

    def stop(self) -> None:
        self.stopped = True
        self._woken.set()


class Channel:
    """A bounded buffer from one activity to another."""

    def __init__(self, size: int, sender: Waker, receiver: Waker, backlog: Spool) -> None:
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
            self._receiver.wake()

    def close(self) -> None:
        self.closed = True
        self._receiver.wake()

    def has_message(self) -> bool:
        if not self._room:
            while self.backlog and len(self.messages) < self._size:
                self.messages.append(unpack(self.backlog.get()))
            if not self.backlog:
                self._room = self._size
                self._sender.wake()
        return bool(self.messages)

    def has_ended(self) -> bool:
        return self.closed and not self.messages and not self.backlog

    def has_news(self) -> bool:
        return self.has_message() or self.closed

    def get(self) -> Any:
        message = self.messages.popleft()
        if self.blocked:
            self._sender.wake()
        return message
