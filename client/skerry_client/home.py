"""A `$SKERRY_HOME`, for synchronous callers. Its event loop has its own thread, so the caller may run one or block."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import AsyncExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from skerry_buffer import BufferFault
from skerry_client.backend import CUT_OFF
from skerry_config_db import Unavailable
from skerry_model.refusals import NotFound, Refused
from skerry_model.status import BlockStatus
from skerry_operator.api.queries.inspector import Inspector
from skerry_operator.local.laptop import AlreadyRunning, Laptop

T = TypeVar("T")


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, name="skerry", daemon=True)
        self._thread.start()
        self._resources = AsyncExitStack()

    def close(self) -> None:
        if not self.loop.is_closed():
            self.run(self._resources.aclose())
            self.loop.call_soon_threadsafe(self.loop.stop)
            self._thread.join()
            self.loop.close()

    @property
    def exists(self) -> bool:
        return (self.path / "buffer").is_dir()

    @cached_property
    def laptop(self) -> Laptop:
        """Creates the home if it does not exist."""

        async def enter() -> Laptop:
            return await self._resources.enter_async_context(Laptop(self.path))

        return self.run(enter())

    @cached_property
    def inspector(self) -> Inspector:
        return Inspector(self.laptop.record_store)

    def query(self, method: Callable[..., Coroutine[Any, Any, T]], block: str, *details: object) -> T:
        """Calls an Inspector method about a block, without creating the home."""
        if not self.exists:
            hint = f"none has been run in {self.path}, so set SKERRY_HOME or give --cluster"
            raise NotFound(f"there is no block {block!r}; {hint}")
        return self.run(method(self.inspector, block, *details))

    def status(self, block: str) -> BlockStatus:
        return self.mark_if_cut_off(self.query(Inspector.status, block))

    def mark_if_cut_off(self, status: BlockStatus) -> BlockStatus:
        """Sets the reason if the process that ran the block died before it could store a final status."""
        if status.ended or not self.run(self.laptop.is_cut_off(status)):
            return status
        message = "it was cut off, and no process runs it; the same `skerry run` goes on from there"
        return status.model_copy(update={"reason": CUT_OFF, "message": message})

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        return result_of(self.start(work))

    def start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self.loop)


def result_of(future: Future[T]) -> T:
    """Waits for the result. An error that the user can fix is raised as Refused."""
    try:
        return future.result()
    except* (AlreadyRunning, BufferFault, Unavailable) as faults:
        fault: BaseException = faults
        while isinstance(fault, BaseExceptionGroup):
            fault = fault.exceptions[0]
    raise Refused(str(fault)) from fault
