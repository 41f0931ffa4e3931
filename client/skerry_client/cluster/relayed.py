"""A cluster's broker, reached through the operator's API. Every request is safe to retry."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from skerry_client.backend import with_retries
from skerry_client.cluster.connection import Forbidden
from skerry_model.engine import GLOBAL_TOPICS
from skerry_model.refusals import NotFound, Refused
from skerry_queues import Broker, MissingTopic
from skerry_queues.broker import Cursor, Record, Writer
from skerry_queues.relay import pack_records, unpack_records

Send = Callable[[str, str, dict[str, str] | None, bytes | None], bytes]
"""Takes a method, a route, a query and a body."""

_BATCH = 4 * 1024 * 1024
_RECORD_OVERHEAD = 32


class RelayedBroker(Broker):
    """It makes, writes and deletes only global queues, and reads any."""

    def __init__(self, send: Send) -> None:
        super().__init__()
        self._send = send

    def writer(self, topic: str, timeout: float) -> Writer:
        return _RelayedWriter(lambda body: self._to_global("POST", "queue/frames", topic, body))

    def cursor(self, topic: str, positions: Mapping[int, int]) -> Cursor:
        return _RelayedCursor(self, topic, positions)

    def spans(self, topic: str, partitions: Sequence[int]) -> dict[int, range]:
        found = json.loads(self.ask("spans", topic, dict.fromkeys(partitions, 0)))
        return {int(partition): range(*span) for partition, span in found.items()}

    def ask(self, what: str, topic: str, positions: dict[int, int], wait: float = 0) -> bytes:
        body = json.dumps({"topic": topic, "positions": positions, "wait": wait}).encode()
        try:
            return with_retries(lambda: self._send("POST", f"topic/{what}", None, body))
        except NotFound:
            raise MissingTopic.named(topic) from None

    def _create(self, topic: str, partitions: int, retention: int | None) -> int:
        try:
            self._to_global("PUT", "queue", topic, None)
        except Forbidden as refusal:  # a viewer may still read a queue that is there
            try:
                self.spans(topic, [0])
            except MissingTopic:
                name = topic.removeprefix(GLOBAL_TOPICS)
                raise Refused(f"there is no global queue {name!r}, and to make it {refusal}") from None
        return partitions

    def _to_global(self, method: str, route: str, topic: str, body: bytes | None) -> None:
        with_retries(lambda: self._send(method, route, {"name": topic.removeprefix(GLOBAL_TOPICS)}, body))

    def _delete(self, topics: list[str]) -> None:
        for topic in topics:
            self._to_global("POST", "queue/delete", topic, None)

    def _names(self) -> list[str]:
        raise Refused("topics cannot be listed from outside the cluster")


class _RelayedWriter:
    """Each request carries the frames that were appended during the previous one."""

    def __init__(self, post: Callable[[bytes], None]) -> None:
        self._post = post
        self._gathered: list[Record] = []
        self._size = 0
        self._lock = threading.Lock()
        self._thread = ThreadPoolExecutor(1, "skerry-relay")
        self._last: Future[None] | None = None

    def append(self, partition: int, frame: bytes) -> None:
        if self._size > _BATCH or (self._last and self._last.done()):
            self.flush()
        with self._lock:
            if not self._gathered:
                self._last = self._thread.submit(self._send, self._last)
            self._gathered.append(Record(partition, 0, 0, frame))
            self._size += len(frame) + _RECORD_OVERHEAD

    def flush(self) -> None:
        if self._last:
            self._last.result()

    drain = flush

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _send(self, before: Future[None] | None) -> None:
        if before:
            before.result()  # nothing may follow a gap
        with self._lock:
            records, self._gathered, self._size = self._gathered, [], 0
        self._post(pack_records(records))


class _RelayedCursor:
    def __init__(self, broker: RelayedBroker, topic: str, positions: Mapping[int, int]) -> None:
        self._broker, self._topic, self._positions = broker, topic, dict(positions)

    def read(self, timeout: float) -> list[Record]:
        records = unpack_records(self._broker.ask("poll", self._topic, self._positions, timeout))
        self._positions |= {record.partition: record.stop for record in records}
        return records

    def backlog(self) -> Iterator[list[Record]]:
        spans = self._broker.spans(self._topic, list(self._positions))
        while any(span and self._positions[partition] < span.stop for partition, span in spans.items()):
            if records := self.read(1):
                yield records

    def close(self) -> None:
        """The operator closes its own cursor after an idle timeout."""
