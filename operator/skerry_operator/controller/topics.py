"""The controller's calls to the Data Queues. Calls back off while the service is down."""

import asyncio
import functools
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from skerry_config_db.backoff import Backoff, TryAgain
from skerry_model.engine import EngineConfig, QueueLink
from skerry_model.events import Submission
from skerry_operator.core.names import RunNames
from skerry_operator.core.observations import QueuesLost

if TYPE_CHECKING:
    from skerry_queues import Broker

T = TypeVar("T")


def login_secret(block: Submission) -> str:
    """On a cluster, the Secret from which the block's engines learn how to reach Kafka."""
    return f"skerry-kafka-{RunNames.of(block).block_id}"


class Topics:
    """Calls that concern the same topic take effect in the order in which they were made, even if cancelled."""

    inspection_interval: float | None = None
    """Seconds between two calls of `inspect`. None where queues lie beside the block's record, and last as long."""

    def __init__(self, environ: Mapping[str, str], threads: Executor | None = None) -> None:
        self._environ, self._threads = environ, threads
        self._last_calls: dict[str, asyncio.Task[object]] = {}
        """For each topic or prefix, the last call that is still under way."""
        self._creations: dict[str, asyncio.Future[None]] = {}
        self._ended: dict[str, set[str]] = {}
        self._dropped: set[str] = set()
        self._backoff = Backoff(shortest=0.2, longest=5)

    @property
    def outage(self) -> str | None:
        return self._backoff.outage

    @functools.cached_property
    def _broker(self) -> "Broker":
        from skerry_queues import connect

        return connect(self._environ)

    async def prepare(self, block: Submission, engine: EngineConfig) -> dict[str, str]:
        """Creates what the engine needs before it starts, and returns extra environment variables for it."""
        await asyncio.shield(asyncio.gather(*map(self.create, engine.queues.values())))  # others share these tasks
        return {}

    def inherit(self, block: Submission, links: Iterable[QueueLink]) -> None:
        """Takes over the topics and the login that an earlier controller created."""

    async def inspect(self, block: Submission, links: Iterable[QueueLink]) -> QueuesLost | None:
        """Checks whether these topics or the block's login are lost. It changes nothing, and raises in an outage."""
        return None

    def renew(self, block: Submission) -> None:
        """Lets the block's next launch make its login again."""

    def create(self, link: QueueLink) -> asyncio.Future[None]:
        """One creation serves all the engines that share the topic."""
        last = self._creations.get(link.topic)
        # A refusal is not remembered, nor that a global topic exists, since anyone may delete that.
        if last is None or (last.done() and (link.is_global or last.exception())):
            self._dropped.discard(link.topic)
            self._creations[link.topic] = self._in_order(link.topic, lambda: self._create(link))
        return self._creations[link.topic]

    def _create(self, link: QueueLink) -> None:
        self._broker.create(link.topic, link.partitions, link.retention)

    async def end(self, link: QueueLink, streams: tuple[str, ...]) -> None:
        """Ends these streams, unless the topic has been deleted."""
        from skerry_queues import MissingTopic

        if link.topic in self._dropped:
            return
        if link.retention:
            # Retention may remove the earlier ends before a slow subscriber sees them, so the last repeats them all.
            (ended := self._ended.setdefault(link.topic, set())).update(streams)
            streams = tuple(ended) if len(ended) >= link.streams else streams
        creation = self.create(link)

        def write() -> None:
            if link.topic not in self._dropped:
                creation.result()
                with suppress(MissingTopic):
                    self._broker.end(link, streams)

        await asyncio.shield(self._in_order(link.topic, write))

    async def drop(self, prefix: str) -> None:
        for topic in [topic for topic in self._creations if topic.startswith(prefix)]:
            self._dropped.add(topic)
            self._ended.pop(topic, None)
            del self._creations[topic]
        await asyncio.shield(self._in_order(prefix, lambda: self._broker.delete(prefix)))

    async def remove(self, names: RunNames) -> None:
        """Deletes all the topics of a block that is being deleted."""
        await self._forget(names.topics)

    async def _forget(self, prefix: str) -> None:
        await self.drop(prefix)
        self._dropped = {topic for topic in self._dropped if not topic.startswith(prefix)}

    def _in_order(self, prefix: str, call: Callable[[], T]) -> asyncio.Task[T]:
        """Runs the call after earlier ones on these topics. Do not cancel the task: its thread would keep running."""
        earlier = [
            task for name, task in self._last_calls.items() if name.startswith(prefix) or prefix.startswith(name)
        ]

        async def run_after_earlier() -> T:
            try:
                if earlier:
                    await asyncio.wait(earlier)
                    earlier.clear()
                return await self._with_retries(call)
            finally:
                if self._last_calls.get(prefix) is task:
                    del self._last_calls[prefix]

        task = self._last_calls[prefix] = asyncio.create_task(run_after_earlier())
        return task

    async def _in_thread(self, call: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, call)

    async def _try_in_thread(self, call: Callable[[], T]) -> T:
        from skerry_queues import BrokerUnavailable

        try:
            return await self._in_thread(call)
        except BrokerUnavailable as error:
            raise TryAgain(f"waits for Kafka: {error}") from error

    async def _with_retries(self, call: Callable[[], T]) -> T:
        return await self._backoff.retry(lambda: self._try_in_thread(call))
