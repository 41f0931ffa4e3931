"""A map whose calls run side by side. Each worker is a thread, which may have a process or Dask make the call."""

from __future__ import annotations

import pickle
import threading
import zlib
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, Literal

from skerry_engines.errors import EngineError
from skerry_engines.flow.activity import Activity, Binding
from skerry_engines.flow.callers import Caller, DaskCaller, ProcessCaller
from skerry_engines.flow.entries import EARLY, Packed, pack, unpack
from skerry_engines.flow.guard import no_writing_to
from skerry_queues.values import checked_key

if TYPE_CHECKING:
    from distributed import Client

_AHEAD = 16
"""For each worker, how many messages a map may hold, done or not, beyond the oldest that it has yet to send."""


@dataclass(frozen=True)
class Workers:
    """Who makes a map's calls. Results keep the order of their messages."""

    count: int
    on: Literal["threads", "processes"] | Client = "threads"
    dispatch: Literal["pull", "push"] = "pull"
    """A worker that is free pulls the next message, or the map pushes messages to each worker in turn."""
    key: Callable[[Any], str | int] | None = None
    """With "push": messages with one key go to one worker."""

    def __post_init__(self) -> None:
        if self.count < 1:
            raise ValueError(f"a map needs at least one worker, not {self.count}")
        if self.on not in ("threads", "processes") and not hasattr(self.on, "scheduler_info"):
            raise ValueError(
                f"workers are on 'threads', 'processes' or a Dask client such as ctx.dask, not {self.on!r}"
            )
        if self.dispatch not in ("pull", "push"):
            raise ValueError(f"`dispatch` is 'pull' or 'push', not {self.dispatch!r}")
        if self.key and self.dispatch == "pull":
            raise ValueError("a `key` chooses the worker, so it needs dispatch='push'")


def _guarded(function: Callable[[Any], object], forbidden: Sequence[Path], message: object) -> object:
    with no_writing_to(forbidden):
        return function(message)


class ParallelMap(Activity):
    def __init__(self, binding: Binding, function: Callable[[Any], object], workers: Workers) -> None:
        super().__init__(binding)
        self._workers = workers
        self._callers = [self._caller(partial(_guarded, function, self.forbidden), n) for n in range(workers.count)]
        shared = SimpleQueue[tuple[int, object] | None]()
        self._inboxes = [shared if workers.dispatch == "pull" else SimpleQueue() for _ in self._callers]
        self.recovered: dict[int, Sequence[Packed]] = {}
        """Results, by their messages' numbers, that an earlier attempt had before their turn."""
        self._early: dict[int, Sequence[Any]] = {}
        self._ready: deque[Sequence[Any]] = deque()
        self._working: set[int] = set()
        self._taken = self._recorded = self._sent = 0
        self._lock = threading.Lock()

    def _caller(self, function: Callable[[Any], object], place: int) -> Caller:
        on = self._workers.on
        if not isinstance(on, str):
            return DaskCaller(function, on, place if self._workers.dispatch == "push" else None)
        if on == "threads":
            return Caller(function)
        try:
            pickle.dumps(function)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise EngineError(
                f"Map '{self.binding.name}' runs on processes, so it needs a function at the top of a module: {error}."
            ) from None
        return ProcessCaller(function)

    def restore(self, port: int, message: Packed, sent: Sequence[Packed], events: Sequence[Packed]) -> None:
        self.recovered.pop(self.restored, None)

    def is_waiting(self) -> bool:
        return super().is_waiting() and not self._working

    def work(self) -> None:
        (channel,), limit = self.inputs, _AHEAD * len(self._callers)
        self._taken = self._recorded = self._sent = self.restored
        for caller, inbox in zip(self._callers, self._inboxes, strict=True):
            threading.Thread(
                target=self._serve, args=(caller, inbox), name=f"{self.binding.name}-worker", daemon=True
            ).start()

        def can_take() -> bool:
            return self._taken - self._sent < limit and channel.has_message()

        def is_done() -> bool:
            return self._sent == self._taken and channel.has_ended()

        while not is_done():
            self.waker.wait_until(lambda: self._ready or can_take() or is_done())
            while can_take():
                self._hand_out(channel.get())
            if self._ready:
                for result in self._ready.popleft():
                    self.pass_on(unpack(result) if self.journal else result)
                self._sent += 1

    def stop(self) -> None:
        super().stop()
        for caller, inbox in zip(self._callers, self._inboxes, strict=True):
            inbox.put(None)
            caller.renew()

    def _hand_out(self, message: object) -> None:
        number = self._taken
        self._taken += 1
        if number in self.recovered:
            self._record(number, self.recovered.pop(number))
            return
        key = checked_key(self._workers.key(message)) if self._workers.key else number
        place = key if isinstance(key, int) else zlib.crc32(ascii(key).encode())
        self._working.add(number)
        self._inboxes[place % len(self._inboxes)].put((number, message))

    def _serve(self, caller: Caller, inbox: SimpleQueue[tuple[int, object] | None]) -> None:
        try:
            while (job := inbox.get()) and not self.waker.stopped:
                number, message = job
                made = self.supervisor.call(lambda made: made.append(caller.call(message)), caller.renew)  # noqa: B023
                self._record(number, list(map(pack, made)) if self.journal else made)
                self._working.discard(number)
        except BaseException as error:
            self.binding.fail(error)
        finally:
            caller.renew()

    def _record(self, number: int, made: Sequence[Any]) -> None:
        """Record a result at once, so that a slow call before it does not put it at risk."""
        with self._lock:
            self._early[number] = made
            if self.journal and number != self._recorded:
                self.journal.record((self.binding.number, EARLY, made, [number]))
            while self._recorded in self._early:
                made = self._early.pop(self._recorded)
                if self.journal:
                    self.journal.record((self.binding.number, 0, made, ()))
                self._ready.append(made)
                self._recorded += 1
        self.waker.wake()
        if self.journal:
            self.journal.keep_pace()
