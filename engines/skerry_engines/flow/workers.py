"""A map whose calls run side by side. Each worker is a thread, which may have a process or Dask make the call."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import threading
import zlib
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, Literal

from skerry_engines.errors import EngineError
from skerry_engines.flow.activity import Activity, Seat
from skerry_engines.flow.facts import EARLY, Packed, pack, unpack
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


class _Hand:
    """Makes one worker's calls."""

    def __init__(self, function: Callable[[Any], object]) -> None:
        self._function = function

    def call(self, message: object) -> object:
        return self._function(message)

    def renew(self) -> None:
        """Let go of what the calls so far have left behind."""


class _Process(_Hand):
    def __init__(self, function: Callable[[Any], object]) -> None:
        super().__init__(function)
        self._pool: ProcessPoolExecutor | None = None
        self._pid = 0

    def call(self, message: object) -> object:
        if (pool := self._pool) is None:
            # A fork would copy locks that other activities hold.
            pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _settle_in, (self._function,))
            self._pid, self._pool = pool.submit(os.getpid).result(), pool
        try:
            return pool.submit(_call_settled, message).result()
        except BaseException:
            if not self._is_alive():
                self.renew()
            raise

    def renew(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            if self._is_alive():
                with suppress(ProcessLookupError):
                    os.kill(self._pid, signal.SIGKILL)
            pool.shutdown(wait=False)

    def _is_alive(self) -> bool:
        return any(child.pid == self._pid for child in multiprocessing.active_children())


_settled: Callable[[Any], object]


def _settle_in(function: Callable[[Any], object]) -> None:
    global _settled
    _settled = function
    # The flow decides when its workers end: a graceful finish signals the whole group, and then drains.
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: None)
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _call_settled(message: object) -> object:
    return _settled(message)


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


class _Dask(_Hand):
    def __init__(self, function: Callable[[Any], object], client: Client, place: int | None) -> None:
        super().__init__(function)
        self._client, self._place = client, place
        self._wishes: dict[str, Any] = {}

    def call(self, message: object) -> object:
        if self._place is not None and not self._wishes and (known := sorted(self._client.nthreads())):
            self._wishes = {"workers": [known[self._place % len(known)]], "allow_other_workers": True}
        # As an argument, a message would be searched for Dask's own tasks and keys.
        task = partial(self._function, message)
        return self._client.submit(task, key=f"flow-{os.urandom(16).hex()}", **self._wishes).result()

    def renew(self) -> None:
        self._wishes = {}


def _guarded(function: Callable[[Any], object], forbidden: Sequence[Path], message: object) -> object:
    with no_writing_to(forbidden):
        return function(message)


class ParallelMap(Activity):
    def __init__(self, seat: Seat, function: Callable[[Any], object], workers: Workers) -> None:
        super().__init__(seat)
        self._workers = workers
        self._hands = [self._hand(partial(_guarded, function, self.forbidden), n) for n in range(workers.count)]
        shared = SimpleQueue[tuple[int, object] | None]()
        self._trays = [shared if workers.dispatch == "pull" else SimpleQueue() for _ in self._hands]
        self.recovered: dict[int, Sequence[Packed]] = {}
        """Results, by their messages' numbers, that an earlier attempt had before their turn."""
        self._early: dict[int, Sequence[Any]] = {}
        self._ready: deque[Sequence[Any]] = deque()
        self._working: set[int] = set()
        self._taken = self._settled = self._sent = 0
        self._lock = threading.Lock()

    def _hand(self, function: Callable[[Any], object], place: int) -> _Hand:
        on = self._workers.on
        if not isinstance(on, str):
            return _Dask(function, on, place if self._workers.dispatch == "push" else None)
        if on == "threads":
            return _Hand(function)
        try:
            pickle.dumps(function)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise EngineError(
                f"Map '{self.seat.name}' runs on processes, so it needs a function at the top of a module: {error}."
            ) from None
        return _Process(function)

    def restore(self, port: int, message: Packed, sent: Sequence[Packed], events: Sequence[Packed]) -> None:
        self.recovered.pop(self.restored, None)

    def is_waiting(self) -> bool:
        return super().is_waiting() and not self._working

    def work(self) -> None:
        (channel,), limit = self.inputs, _AHEAD * len(self._hands)
        self._taken = self._settled = self._sent = self.restored
        for hand, tray in zip(self._hands, self._trays, strict=True):
            threading.Thread(
                target=self._serve, args=(hand, tray), name=f"{self.seat.name}-worker", daemon=True
            ).start()

        def can_take() -> bool:
            return self._taken - self._sent < limit and channel.has_message()

        def is_done() -> bool:
            return self._sent == self._taken and channel.has_ended()

        while not is_done():
            self.bell.wait_until(lambda: self._ready or can_take() or is_done())
            while can_take():
                self._hand_out(channel.get())
            if self._ready:
                for result in self._ready.popleft():
                    for output in self.outputs:
                        output.put(unpack(result) if self.journal else result)
                self._sent += 1

    def stop(self) -> None:
        super().stop()
        for hand, tray in zip(self._hands, self._trays, strict=True):
            tray.put(None)
            hand.renew()

    def _hand_out(self, message: object) -> None:
        number = self._taken
        self._taken += 1
        if number in self.recovered:
            self._settle(number, self.recovered.pop(number))
            return
        key = checked_key(self._workers.key(message)) if self._workers.key else number
        place = key if isinstance(key, int) else zlib.crc32(ascii(key).encode())
        self._working.add(number)
        self._trays[place % len(self._trays)].put((number, message))

    def _serve(self, hand: _Hand, tray: SimpleQueue[tuple[int, object] | None]) -> None:
        try:
            while (job := tray.get()) and not self.bell.stopped:
                number, message = job
                made = self.supervisor.call(lambda made: made.append(hand.call(message)), hand.renew)  # noqa: B023
                self._settle(number, list(map(pack, made)) if self.journal else made)
                self._working.discard(number)
        except BaseException as error:
            self.seat.fail(error)
        finally:
            hand.renew()

    def _settle(self, number: int, made: Sequence[Any]) -> None:
        """Record a result at once, so that a slow call before it does not put it at risk."""
        with self._lock:
            self._early[number] = made
            if self.journal and number != self._settled:
                self.journal.record((self.seat.number, EARLY, made, [number]))
            while self._settled in self._early:
                made = self._early.pop(self._settled)
                if self.journal:
                    self.journal.record((self.seat.number, 0, made, ()))
                self._ready.append(made)
                self._settled += 1
        self.bell.ring()
        if self.journal:
            self.journal.keep_pace()
