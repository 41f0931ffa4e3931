"""Retries with exponential back-off, and a description of the outage while it lasts."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")


class TryAgain(Exception):
    """A transient failure. The message says what the call is waiting for."""


class Backoff:
    """Repeats calls that raise `TryAgain`. The delay has jitter, and doubles from `shortest` to `longest` seconds."""

    def __init__(self, shortest: float, longest: float) -> None:
        self._shortest, self._longest = shortest, longest
        self._failures: dict[object, str] = {}

    @property
    def outage(self) -> str | None:
        """The latest failure of the call that has been retrying for longest."""
        return next(iter(self._failures.values()), None)

    async def retry(self, call: Callable[[], Awaitable[T]]) -> T:
        key = object()

        async def attempt() -> T:
            try:
                return await call()
            except TryAgain as failure:
                self._failures[key] = str(failure)
                raise

        try:
            # Tenacity is imported and used only after a failure, since every commit comes through here.
            with suppress(TryAgain):
                return await attempt()
            await asyncio.sleep(self._shortest)

            from tenacity import AsyncRetrying, retry_if_exception_type, wait_exponential, wait_random_exponential

            half = self._shortest, self._longest / 2
            delay = wait_exponential(*half) + wait_random_exponential(*half)
            return await AsyncRetrying(retry=retry_if_exception_type(TryAgain), wait=delay)(attempt)
        finally:
            self._failures.pop(key, None)
