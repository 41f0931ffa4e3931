"""The API's connections to the broker."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from skerry_config_db import Unavailable
from skerry_model.refusals import NotFound, Refused
from skerry_queues import Broker, BrokerUnavailable, MissingTopic, QueueError, connect

T = TypeVar("T")
Key = tuple[str, *tuple[tuple[int, int], ...]]
"""A topic and, for a cursor, its positions."""

_CONNECTIONS = 32
_IDLE_SECONDS = 10.0


@dataclass
class _Connection:
    """A cursor or a writer."""

    handle: Any
    last_active: float = field(default_factory=time.monotonic)


class Relay:
    """A pool of connections, since opening one to Kafka is slow."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._idle: dict[Key, _Connection] = {}
        # Polls wait in threads, and must not use up the pool that the controllers need.
        self._threads = ThreadPoolExecutor(_CONNECTIONS, "skerry-relay")

    @cached_property
    def broker(self) -> Broker:
        return connect(self._environ)

    async def call(self, function: Callable[..., T], *arguments: object) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)
        except BrokerUnavailable as outage:
            raise Unavailable(str(outage)) from None
        except QueueError as error:
            raise (NotFound if isinstance(error, MissingTopic) else Refused)(str(error)) from None

    @asynccontextmanager
    async def borrowed(self, key: Key, make: Callable[[], object]) -> AsyncIterator[_Connection]:
        connection = self._idle.pop(key, None) or _Connection(make())
        try:
            yield connection
        except BaseException:
            self._threads.submit(connection.handle.close)
            raise

    def keep(self, key: Key, connection: _Connection) -> None:
        """Pools it, or closes it if long idle: only a new connection notices that its topic is deleted."""
        left = connection.last_active + _IDLE_SECONDS - time.monotonic()
        if left <= 0 or key in self._idle or len(self._idle) >= _CONNECTIONS:
            self._threads.submit(connection.handle.close)
        else:
            self._idle[key] = connection
            asyncio.get_running_loop().call_later(left, self._expire, key, connection.last_active)

    def forget(self, topic: str) -> None:
        """Closes the idle connections to a deleted topic."""
        for key in [key for key in self._idle if key[0] == topic]:
            self._threads.submit(self._idle.pop(key).handle.close)

    def _expire(self, key: Key, last_active: float) -> None:
        if key in self._idle and self._idle[key].last_active == last_active:
            self._threads.submit(self._idle.pop(key).handle.close)
