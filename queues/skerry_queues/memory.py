"""Data Queues inside one process, for testing functions that use them."""

import threading
from collections.abc import Iterator, Sequence

from skerry_queues.broker import Broker, Entry, Reader, Writer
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

    def writer(self, topic: str, patience: float) -> Writer:
        return _MemoryWriter(self._topics, topic)

    def reader(self, topic: str, partitions: Sequence[int]) -> Reader:
        return _MemoryReader(self._topics, topic, partitions)

    def _create(self, topic: str, partitions: int) -> int:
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

    def close(self) -> None:
        """Nothing is held open."""


class _MemoryReader:
    def __init__(self, topics: _Topics, topic: str, partitions: Sequence[int]) -> None:
        self._topics, self._topic = topics, topic
        self._positions = dict.fromkeys(partitions, 0)

    def read(self, timeout: float) -> list[Entry]:
        with self._topics.changed:
            return self._topics.changed.wait_for(self._take, timeout)

    def backlog(self) -> Iterator[list[Entry]]:
        yield self.read(0)

    def close(self) -> None:
        """Nothing is held open."""

    def _take(self) -> list[Entry]:
        logs = self._topics[self._topic]
        entries = [(p, frame) for p, position in self._positions.items() for frame in logs[p][position:]]
        self._positions = {p: len(logs[p]) for p in self._positions}
        return entries
