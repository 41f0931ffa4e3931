"""Data Queues inside one process, for testing functions that use them. They keep everything."""

import threading
from collections.abc import Iterator, Mapping, Sequence

from skerry_queues.broker import Broker, Cursor, Record, Writer
from skerry_queues.errors import MissingTopic


class _Topics(dict[str, list[list[bytes]]]):
    """Each topic's partitions. Hold `changed` to use them."""

    def __init__(self) -> None:
        self.changed = threading.Condition()

    def __missing__(self, topic: str) -> list[list[bytes]]:
        raise MissingTopic.named(topic)


class MemoryBroker(Broker):
    def __init__(self) -> None:
        super().__init__()
        self._topics = _Topics()

    def writer(self, topic: str, timeout: float) -> Writer:
        return _MemoryWriter(self._topics, topic)

    def cursor(self, topic: str, positions: Mapping[int, int]) -> Cursor:
        return _MemoryCursor(self._topics, topic, positions)

    def spans(self, topic: str, partitions: Sequence[int]) -> dict[int, range]:
        with self._topics.changed:
            return {partition: range(len(self._topics[topic][partition])) for partition in partitions}

    def _create(self, topic: str, partitions: int, retention: int | None) -> int:
        with self._topics.changed:
            return len(self._topics.setdefault(topic, [[] for _ in range(partitions)]))

    def _delete(self, topics: list[str]) -> None:
        with self._topics.changed:
            for topic in topics:
                self._topics.pop(topic, None)

    def _names(self) -> list[str]:
        with self._topics.changed:
            return list(self._topics)


class _MemoryWriter:
    def __init__(self, topics: _Topics, topic: str) -> None:
        self._topics, self._topic = topics, topic

    def append(self, partition: int, frame: bytes) -> None:
        with self._topics.changed:
            self._topics[self._topic][partition].append(frame)
            self._topics.changed.notify_all()

    def flush(self) -> None:
        """A frame is stored as it is appended."""

    drain = flush

    def close(self) -> None:
        """Nothing is held open."""


class _MemoryCursor:
    def __init__(self, topics: _Topics, topic: str, positions: Mapping[int, int]) -> None:
        self._topics, self._topic = topics, topic
        self._positions = dict(positions)

    def read(self, timeout: float) -> list[Record]:
        with self._topics.changed:
            return self._topics.changed.wait_for(self._take, timeout)

    def backlog(self) -> Iterator[list[Record]]:
        yield self.read(0)

    def close(self) -> None:
        """Nothing is held open."""

    def _take(self) -> list[Record]:
        logs = self._topics[self._topic]
        records = [
            Record(p, n, n + 1, logs[p][n]) for p, start in self._positions.items() for n in range(start, len(logs[p]))
        ]
        self._positions = {p: len(logs[p]) for p in self._positions}
        return records
