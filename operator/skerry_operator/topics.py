"""The controller's dealings with the Data Queues. Calls back off while the service is down."""

import asyncio
import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from skerry_model.engine import QueueLink

if TYPE_CHECKING:
    from skerry_queues import Broker


class Topics:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._creations: dict[str, asyncio.Task[None]] = {}
        self._ended: dict[str, set[str]] = {}
        self.outage: str | None = None

    @functools.cached_property
    def _broker(self) -> "Broker":
        from skerry_queues import connect

        return connect(self._environ)

    def create(self, link: QueueLink) -> asyncio.Task[None]:
        """One creation serves all the engines that share the topic."""
        # A global topic outlives blocks, so neither a refusal nor its existence is remembered.
        if link.topic not in self._creations or (link.is_global and self._creations[link.topic].done()):
            call = self._patiently(lambda: self._broker.create(link.topic, link.partitions, link.retention))
            self._creations[link.topic] = asyncio.create_task(call)
        return self._creations[link.topic]

    async def end(self, link: QueueLink, streams: tuple[str, ...]) -> None:
        if link.retention:
            # Retention may remove the earlier ends before a slow subscriber sees them, so the last repeats them all.
            (ended := self._ended.setdefault(link.topic, set())).update(streams)
            streams = tuple(ended) if len(ended) >= link.streams else streams
        await self.create(link)
        await self._patiently(lambda: self._broker.end(link, streams))

    async def drop(self, prefix: str) -> None:
        for topic in [topic for topic in self._creations if topic.startswith(prefix)]:
            self._ended.pop(topic, None)
            if creation := self._creations.pop(topic, None):
                await asyncio.wait([creation])  # or it could make the topic after this has deleted it
        await self._patiently(lambda: self._broker.delete(prefix))

    async def _patiently(self, call: Callable[[], None]) -> None:
        from skerry_queues import BrokerUnavailable

        pause = 0.2
        while True:
            try:
                await asyncio.to_thread(call)
            except BrokerUnavailable as error:
                self.outage = f"waits for Kafka: {error}"
                await asyncio.sleep(pause)
                pause = min(2 * pause, 5)
            else:
                self.outage = None
                return
