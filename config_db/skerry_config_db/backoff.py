"""Backing off from a database that does not answer, and saying so."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")


class TryAgain(Exception):
    """A try failed in a way that waiting may mend. The message says what is awaited."""


class Backoff:
    """Repeats calls until they get through, with pauses in seconds that double from `shortest` to `longest`."""

    def __init__(self, shortest: float, longest: float) -> None:
        self._shortest = shortest
        self._longest = longest
        self._awaited: dict[object, str] = {}

    @property
    def outage(self) -> str | None:
        return next(iter(self._awaited.values()), None)

    async def retry(self, attempt: Callable[[], Awaitable[T]]) -> T:
        call = object()
        pause = self._shortest
        try:
            while True:
                try:
                    return await attempt()
                except TryAgain as failure:
                    self._awaited[call] = str(failure)
                await asyncio.sleep(random.uniform(pause / 2, pause))
                pause = min(2 * pause, self._longest)
        finally:
            self._awaited.pop(call, None)
