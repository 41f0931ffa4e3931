"""What a back end provides: topics, each a set of partitions to which frames are appended."""

import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, NamedTuple, Protocol

from skerry_queues import frames
from skerry_queues.errors import QueueError

if TYPE_CHECKING:
    from skerry_model.engine import QueueLink

TOPIC_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,248}")

SEGMENTS = 16
"""How many segments the retained data is split into. Retention removes whole segments."""

CONTROLLER_OUTAGE_TIMEOUT = 5.0
ENGINE_OUTAGE_TIMEOUT = 3600.0
"""How many seconds of outage a publisher tolerates."""


class Writer(Protocol):
    """Used by one thread at a time, except that any may call `close`."""

    def append(self, partition: int, frame: bytes) -> None:
        """Store the frame after those before it, at least once. Blocks while too much is unacknowledged."""

    def drain(self) -> None:
        """Return once readers can see everything, or raise."""

    def flush(self) -> None:
        """Return once everything is stored, or raise."""

    def close(self) -> None: ...


class Record(NamedTuple):
    """A frame and its position. Positions start at 0, and their unit is the back end's own."""

    partition: int
    start: int
    stop: int
    frame: bytes


class Cursor(Protocol):
    """Reads partitions, each in order, skipping what retention has removed. Used by one thread at a time."""

    def read(self, timeout: float) -> list[Record]:
        """The next frames, bounded in size. It waits up to `timeout` for some, and may return none sooner."""

    def backlog(self) -> Iterator[list[Record]]:
        """Read on to where the partitions end now, however fast they grow."""

    def close(self) -> None: ...


class _Releasable(Protocol):
    def release(self) -> None: ...


class Broker(ABC):
    """Its calls block, and any number of threads may make them at once."""

    def __init__(self) -> None:
        self._queues: set[_Releasable] = set()
        self._queues_lock = threading.Lock()

    def create(self, topic: str, partitions: int, retention: int | None = None) -> None:
        """Make a topic, unless it exists. It keeps everything, or at least the last `retention` bytes a partition."""
        if not TOPIC_NAME.fullmatch(topic):
            raise ValueError(f"a topic's name is a letter or digit and up to 248 more, or '._-', not {topic!r}")
        if partitions < 1:
            raise ValueError(f"a topic needs at least one partition, not {partitions}")
        if (found := self._create(topic, partitions, retention)) != partitions:
            raise QueueError(f"topic {topic!r} exists with {found} partitions, not {partitions}")

    def delete(self, prefix: str) -> None:
        """Delete every topic whose name starts with the prefix."""
        if not prefix:
            raise ValueError("an empty prefix would delete every topic, including those that are not Skerry's")
        self._delete(self.topics(prefix))

    def delete_one(self, topic: str) -> None:
        """Delete the topic of just this name, if there is one."""
        self._delete([topic])

    def topics(self, prefix: str = "") -> list[str]:
        return sorted(name for name in self._names() if name.startswith(prefix) and TOPIC_NAME.fullmatch(name))

    def topic_ids(self, prefix: str) -> dict[str, str]:
        """Where the back end has them: the IDs that distinguish these topics from earlier ones of the same names."""
        return {}

    def end(self, link: "QueueLink", streams: Sequence[str]) -> None:
        """End these streams for publishers that cannot. Harmless if they have ended already."""
        with closing(self.writer(link.topic, CONTROLLER_OUTAGE_TIMEOUT)) as writer:
            for stream in streams:
                frame = frames.pack(frames.Header(stream, "", frames.Kind.CUT))
                for partition in range(link.partitions):
                    writer.append(partition, frame)
            writer.flush()

    def register(self, queue: _Releasable) -> None:
        """Have `close` release this queue."""
        with self._queues_lock:
            self._queues.add(queue)

    def unregister(self, queue: _Releasable) -> None:
        with self._queues_lock:
            self._queues.discard(queue)

    def close(self) -> None:
        """Free the connections of every queue on this broker. No stream is ended."""
        with self._queues_lock:
            queues = list(self._queues)
        for queue in queues:
            queue.release()

    @abstractmethod
    def writer(self, topic: str, timeout: float) -> Writer:
        """A writer that raises `BrokerUnavailable` after `timeout` seconds of outage. Opening it does not block."""

    @abstractmethod
    def cursor(self, topic: str, positions: Mapping[int, int]) -> Cursor:
        """A cursor at these partitions' positions. In an outage it returns no frames. Opening it does not block."""

    @abstractmethod
    def spans(self, topic: str, partitions: Sequence[int]) -> dict[int, range]:
        """The positions of the frames that each partition now holds."""

    def position_at(self, topic: str, partition: int, time: float) -> int:
        """A position before all that was appended since then. It is 0 if some of that may have been removed."""
        return 0

    def truncate_at_damage(self, topic: str, partition: int) -> bool:
        """Remove a damaged frame and all after it, and say if there was one. For a log that is valid at any length."""
        return False

    @abstractmethod
    def _create(self, topic: str, partitions: int, retention: int | None) -> int:
        """Make the topic unless it exists, and say how many partitions it has."""

    @abstractmethod
    def _delete(self, topics: list[str]) -> None: ...

    @abstractmethod
    def _names(self) -> list[str]: ...
