"""A queue as a stage's function gets it, which also works in the processes that the function forks."""

import os
from collections.abc import Callable
from typing import Any, NoReturn, SupportsIndex

from skerry_engines.runtime.forks import Inherited, SharedState
from skerry_queues import Queue, QueueError
from skerry_queues.subscriber import Subscriber


class StageQueue(Queue, Inherited):
    """A fault that could pass unseen, in a thread or a fork, is noted so that it also fails the stage."""

    def __init__(
        self,
        *arguments: Any,
        state: SharedState,
        reopen: Callable[[str], Queue],
        is_in_fork: bool,
        **options: Any,
    ) -> None:
        """`reopen` gives the calling process its own queue of a name. A fork has a stream of its own."""
        Queue.__init__(self, *arguments, in_turns=is_in_fork, **options)
        Inherited.__init__(self, state)
        self.fail_stage_if_sent()
        self._reopen, self._is_in_fork = reopen, is_in_fork
        self._pid = os.getpid()

    def put(self, value: object, key: str | SupportsIndex | None = None) -> None:
        if os.getpid() != self._pid:
            self._reopen(self.name).put(value, key)
        elif self._is_in_fork:
            self._put_in_fork(value, key)
        else:
            self._check_open()
            super().put(value, key)

    def drain(self) -> None:
        if not self._is_called_in_fork():
            super().drain()

    def close(self) -> None:
        """Only the function's own process ends the stream. What a fork has put is stored already."""
        if self._publisher and not self._is_called_in_fork():
            self._state.close(self.name)
            super().close()

    def _put_in_fork(self, value: object, key: str | SupportsIndex | None) -> None:
        """A fork may leave by `os._exit` at any moment, so nothing may be left on its way."""
        try:
            self._check_open()
            super().put(value, key)
            assert self._publisher
            self._publisher.drain()
            self._check_open()  # or the stream's end may have come first, and readers would pass the message over
        except Exception as error:
            self._state.note_fault(f"A forked process could not put on queue {self.name!r}: {error}")
            raise

    def _check_open(self) -> None:
        if self._state.is_closed(self.name):
            self._refuse(
                f"queue {self.name!r} has been closed, so nothing more can be put on it: wait for the threads and "
                "processes that put before you close it or return"
            )

    def _reading(self) -> Subscriber:
        if self._is_called_in_fork():
            self._refuse(
                f"queue {self.name!r} cannot be read in a forked process: read it in the function's own process, and "
                "pass the values on"
            )
        return super()._reading()

    def _is_called_in_fork(self) -> bool:
        return self._is_in_fork or os.getpid() != self._pid

    def _refuse(self, why: str) -> NoReturn:
        self._state.note_fault(f"A call on a queue failed, and the function went on: {why}.")
        raise QueueError(why)
