"""A Data Queue as one engine, or one of its ranks, sees it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, SupportsIndex

from skerry_queues import dropping, starts
from skerry_queues.bookmarks import Bookmarks, Checkpoints
from skerry_queues.broker import ENGINE_OUTAGE_TIMEOUT, Broker
from skerry_queues.counts import Count, Counts
from skerry_queues.dropping import DroppingPublisher
from skerry_queues.errors import QueueError
from skerry_queues.frames import transient_stream
from skerry_queues.publisher import Publisher
from skerry_queues.subscriber import Message, Subscriber, until_ended

if TYPE_CHECKING:
    from skerry_model.engine import QueueLink


class Queue:
    """What `ctx.queue(NAME)` returns. Any thread may use it, and reading never holds up `put`."""

    def __init__(
        self,
        broker: Broker,
        name: str,
        link: "QueueLink",
        *,
        sender: str,
        stream: str,
        attempt: int,
        rank: int = 0,
        count: Count | None = None,
        finishing: Callable[[], bool] = lambda: False,
        in_turns: bool = False,
    ) -> None:
        """`in_turns` is for one of several processes that use the queue for one attempt, one after another.

        Each then resumes reading where the one before stopped, and closing it does not end the attempt's stream.
        """
        self.name = name
        self.has_read = False
        self._publisher: Publisher | DroppingPublisher | None = None
        self._subscriber: Subscriber | None = None
        counts = Counts(name, count)
        if link.publishes:
            writer = broker.writer(link.topic, dropping.OUTAGE_TIMEOUT if link.max_lag else ENGINE_OUTAGE_TIMEOUT)
            own = transient_stream(stream) if link.is_global or in_turns else stream
            publisher = Publisher(writer, name, link.partitions, counts, sender=sender, stream=own, attempt=attempt)
            self._publisher = DroppingPublisher(publisher, name, counts) if link.max_lag else publisher
        if link.subscribes:
            bookmarks = None
            if link.realtime or in_turns:
                reader = stream if link.realtime else f"{stream}@{attempt}"
                bookmarks = Bookmarks(broker, link.bookmarks or link.topic, reader, first=attempt == 1 and not in_turns)
            start = partial(_start, broker, link, _partitions_to_read(link, rank))
            self._subscriber = Subscriber(
                broker, name, link, counts, start=start, bookmarks=bookmarks, finishing=finishing
            )
        self._broker = broker
        broker.register(self)

    def put(self, value: object, key: str | SupportsIndex | None = None) -> None:
        """Send the value as it is now. Messages with one key share a partition, and so stay in order."""
        if self._publisher is None:
            raise QueueError(f"this stage cannot put on queue {self.name!r}: add the queue to its `publishes`")
        self._publisher.put(value, key)

    def drain(self) -> None:
        """Return once all that was put is stored. A queue that may drop never waits."""
        if self._publisher:
            self._publisher.flush()

    def close(self) -> None:
        """End this engine's stream, if it has one, and raise unless all of it is stored. Reading may go on."""
        if self._publisher:
            self._publisher.close()

    def get(self, timeout: float | None = None) -> Message:
        """The next message. Raises `TimeoutError` after that many seconds, or `QueueEnded` if none can come."""
        return self._reading().get(timeout)

    def __iter__(self) -> Iterator[Message]:
        """Every message not yet read, until every publisher has closed the queue or, if it is global, the finish."""
        return until_ended(self._reading().get)

    def latest(self) -> Message | None:
        """The newest message so far, without waiting for more. Older ones are skipped for good."""
        return self._reading().latest()

    def settle(self) -> None:
        """Acknowledge the last message, so that the next attempt does not get it again."""
        self._reading().settle()

    def release(self) -> None:
        """Free the connections without ending the stream. The queue cannot be used afterwards."""
        if self._publisher:
            self._publisher.release()
        if self._subscriber:
            self._subscriber.release()
        self._broker.unregister(self)

    def _reading(self) -> Subscriber:
        if self._subscriber is None:
            raise QueueError(f"this stage cannot read queue {self.name!r}: add the queue to its `subscribes`")
        self.has_read = True
        return self._subscriber


def _start(broker: Broker, link: "QueueLink", partitions: range) -> Checkpoints:
    if not link.is_global:
        return starts.at_the_beginning(partitions)
    if link.since is None:
        return starts.at_the_oldest(broker, link.topic, partitions)
    return starts.at_a_time(broker, link.topic, partitions, link.since)


def _partitions_to_read(link: "QueueLink", rank: int) -> range:
    if link.share is None:
        return range(link.partitions)
    number = link.share.first + rank
    if not 0 <= number < link.share.readers:
        raise ValueError(f"topic {link.topic!r} is shared by {link.share.readers} readers, so has no reader {number}")
    return range(number, link.partitions, link.share.readers)
