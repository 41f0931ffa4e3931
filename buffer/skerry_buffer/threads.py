"""Blocking work that changes something, and so must not outlive the task that asked for it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")


async def in_thread(work: Callable[[], T], *, on_cancel: Callable[[], None] = lambda: None) -> T:
    """As `asyncio.to_thread`, but a cancelled caller calls `on_cancel`, and then waits for the work to end.

    A thread cannot be cancelled. Left alone, it would race with whoever tidies up after its caller, or takes over.
    """
    future = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        on_cancel()
        while not future.done():
            with suppress(asyncio.CancelledError, Exception):
                await asyncio.shield(future)
        raise
