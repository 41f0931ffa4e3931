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

    end: Any
    last_news: float = field(default_factory=time.monotonic)


class Relay:
    """Keeps connections between one request and the next, since opening one to Kafka takes a while."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._idle: dict[Key, _Connection] = {}
        # Polls wait in threads, and must not take those on which the controllers count.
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
            self._threads.submit(connection.end.close)
            raise

    def keep(self, key: Key, connection: _Connection) -> None:
        """One that has long carried nothing is closed. Only a new one finds out that its topic has been deleted."""
        left = connection.last_news + _IDLE_SECONDS - time.monotonic()
        if left <= 0 or key in self._idle or len(self._idle) >= _CONNECTIONS:
            self._threads.submit(connection.end.close)
        else:
            self._idle[key] = connection
            asyncio.get_running_loop().call_later(left, self._expire, key, connection.last_news)

    def forget(self, topic: str) -> None:
        """Closes what is kept for a topic that has been deleted."""
        for key in [key for key in self._idle if key[0] == topic]:
            self._threads.submit(self._idle.pop(key).end.close)

    def _expire(self, key: Key, last_news: float) -> None:
        if key in self._idle and self._idle[key].last_news == last_news:
            self._threads.submit(self._idle.pop(key).end.close)
