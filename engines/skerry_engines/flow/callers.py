"""Where one worker's calls run: on its own thread, in a process of its own, or on Dask."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from distributed import Client


class Caller:
    """Makes one worker's calls."""

    def __init__(self, function: Callable[[Any], object]) -> None:
        self._function = function

    def call(self, message: object) -> object:
        return self._function(message)

    def renew(self) -> None:
        """Let go of what the calls so far have left behind."""


class ProcessCaller(Caller):
    def __init__(self, function: Callable[[Any], object]) -> None:
        super().__init__(function)
        self._pool: ProcessPoolExecutor | None = None
        self._pid = 0

    def call(self, message: object) -> object:
        if (pool := self._pool) is None:
            # A fork would copy locks that other activities hold.
            pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_process, (self._function,))
            self._pid, self._pool = pool.submit(os.getpid).result(), pool
        try:
            return pool.submit(_call_in_process, message).result()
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


_process_function: Callable[[Any], object]


def _start_process(function: Callable[[Any], object]) -> None:
    global _process_function
    _process_function = function
    # The flow decides when its workers end: a graceful finish signals the whole group, and then drains.
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: None)
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _call_in_process(message: object) -> object:
    return _process_function(message)


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


class DaskCaller(Caller):
    def __init__(self, function: Callable[[Any], object], client: Client, place: int | None) -> None:
        super().__init__(function)
        self._client, self._place = client, place
        self._placement: dict[str, Any] = {}

    def call(self, message: object) -> object:
        if self._place is not None and not self._placement and (known := sorted(self._client.nthreads())):
            self._placement = {"workers": [known[self._place % len(known)]], "allow_other_workers": True}
        # As an argument, a message would be searched for Dask's own tasks and keys.
        task = partial(self._function, message)
        return self._client.submit(task, key=f"flow-{os.urandom(16).hex()}", **self._placement).result()

    def renew(self) -> None:
        self._placement = {}
