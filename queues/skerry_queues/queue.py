"""A Data Queue as one engine, or one of its ranks, sees it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, SupportsIndex

from skerry_queues.broker import ENGINE_PATIENCE, Broker
from skerry_queues.errors import QueueEnded, QueueError
from skerry_queues.publisher import Publisher
from skerry_queues.subscriber import Message, Subscriber

if TYPE_CHECKING:
    from skerry_model.engine import QueueLink


class Queue:
    """What `ctx.queue(NAME)` returns. Any thread may use it, and reading never holds up `put`."""

    def __init__(
        self, broker: Broker, name: str, link: "QueueLink", *, sender: str, stream: str, attempt: int, rank: int = 0
    ) -> None:
        self.name = name
        self.has_read = False
        self._publisher: Publisher | None = None
        self._subscriber: Subscriber | None = None
        if link.publishes:
            writer = broker.writer(link.topic, ENGINE_PATIENCE)
            self._publisher = Publisher(writer, name, link.partitions, sender=sender, stream=stream, attempt=attempt)
        if link.subscribes:
            partitions = _partitions_to_read(link, rank)
            self._subscriber = Subscriber(broker.reader(link.topic, partitions), name, partitions, link.streams)
        self._broker = broker
        broker.adopt(self)

    def put(self, value: object, key: str | SupportsIndex | None = None) -> None:
        """Send the value as it is now. Messages with one key share a partition, and so stay in order."""
        if self._publisher is None:
            raise QueueError(f"this stage cannot put on queue {self.name!r}: add the queue to its `publishes`")
        self._publisher.put(value, key)

    def close(self) -> None:
        """End this engine's stream, if it has one, and raise unless all of it is stored. Reading may go on."""
        if self._publisher:
            self._publisher.close()

    def get(self, timeout: float | None = None) -> Message:
        """The next message. Raises `TimeoutError` after that many seconds, or `QueueEnded` if none can come."""
        return self._reading().get(timeout)

    def __iter__(self) -> Iterator[Message]:
        """Every message not yet read, until every publisher has closed the queue."""
        return _until_ended(self._reading())

    def latest(self) -> Message | None:
        """The newest message so far, without waiting for more. Older ones are skipped for good."""
        return self._reading().latest()

    def release(self) -> None:
        """Free the connections without ending the stream. The queue cannot be used afterwards."""
        if self._publisher:
            self._publisher.release()
        if self._subscriber:
            self._subscriber.release()
        self._broker.disown(self)

    def _reading(self) -> Subscriber:
        if self._subscriber is None:
            raise QueueError(f"this stage cannot read queue {self.name!r}: add the queue to its `subscribes`")
        self.has_read = True
        return self._subscriber


def _until_ended(subscriber: Subscriber) -> Iterator[Message]:
    while True:
        try:
            message = subscriber.get(None)
        except QueueEnded:
            return
        yield message


def _partitions_to_read(link: "QueueLink", rank: int) -> range:
    if link.share is None:
        return range(link.partitions)
    number = link.share.first + rank
    if not 0 <= number < link.share.readers:
        raise ValueError(f"topic {link.topic!r} is shared by {link.share.readers} readers, so has no reader {number}")
    return range(number, link.partitions, link.share.readers)
