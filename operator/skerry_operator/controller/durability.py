"""Flushes and hashes a run's outputs in the background. Handing an output on never waits for this."""

import asyncio
import threading
from collections.abc import Iterable
from contextlib import suppress

from skerry_buffer.integrity import Published
from skerry_buffer.storage import Storage
from skerry_operator.core.instances import Instance, Task
from skerry_operator.core.outputs import held_by
from skerry_operator.core.state import State

_DELAY = 2  # seconds, in which readers start, many outputs come to share one flush, and short-lived ones are freed


class OutputFlusher:
    def __init__(self, storage: Storage, state: State) -> None:
        self._storage, self._state = storage, state
        self._pending: dict[Instance, None] = {}
        self._woken, self._closing = asyncio.Event(), asyncio.Event()
        self._stopped = threading.Event()

    def add(self, tasks: Iterable[Instance]) -> None:
        """Their outputs must have been published."""
        self._pending |= dict.fromkeys(task for task in tasks if isinstance(task, Task) and task.seal)
        if self._pending:
            self._woken.set()

    def close(self) -> None:
        """`run` returns once it has done what is pending."""
        self._closing.set()
        self._woken.set()

    def stop(self) -> None:
        """`run` does no more. What it leaves is still usable, until the machine restarts."""
        self._stopped.set()
        self.close()

    async def run(self) -> None:
        while not self._stopped.is_set() and (self._pending or not self._closing.is_set()):
            await self._woken.wait()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), _DELAY)
            if not self._closing.is_set():
                self._woken.clear()
            tasks, self._pending = self._pending, {}
            if not self._stopped.is_set() and (outputs := {each: task for task in tasks for each in self._held(task)}):
                missed = await self._storage.make_durable(list(outputs), self._stopped)
                # One that was not freed has moved, as the last iteration's does when its loop ends.
                self.add(outputs[each] for each in missed if self._held(outputs[each]) - outputs.keys())

    def _held(self, task: Instance) -> set[Published]:
        return set(held_by(self._state, [task]))
