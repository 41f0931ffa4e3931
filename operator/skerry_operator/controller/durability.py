"""Flushes and hashes a run's outputs in the background. Handing an output on never waits for this."""

import asyncio
import logging
import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from skerry_buffer import Buffer
from skerry_buffer.durability import flush_file_system
from skerry_operator.controller.integrity import sealed
from skerry_operator.core.instances import Instance, Task
from skerry_operator.core.outputs import Published, held_by
from skerry_operator.core.state import State
from skerry_operator.launchers.threads import in_thread

_log = logging.getLogger(__name__)
_DELAY = 2  # seconds, in which readers start, many outputs come to share one flush, and short-lived ones are freed


class OutputFlusher:
    def __init__(self, buffer: Buffer, state: State) -> None:
        self._buffer, self._state = buffer, state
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
                missed = await in_thread(partial(self._make_durable, list(outputs)), hurry=self._stopped.set)
                # One that was not freed has moved, as the last iteration's does when its loop ends.
                self.add(outputs[each] for each in missed if self._held(outputs[each]) - outputs.keys())

    def _held(self, task: Instance) -> set[Published]:
        return set(held_by(self._state, [task]))

    def _make_durable(self, outputs: list[Published]) -> list[Published]:
        """Returns the outputs that were not at their expected paths."""
        missed = []
        try:
            flush_file_system(self._buffer.root)
            for output in outputs:
                try:
                    sealed(self._buffer, output).hash_flushed(self._stopped.is_set)
                except FileNotFoundError:
                    missed.append(output)
        except OSError as error:
            _log.warning("outputs could not be made durable, and would be made again after a restart: %s", error)
        return missed
