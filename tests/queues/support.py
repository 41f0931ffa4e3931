import uuid
from contextlib import closing

from skerry_model.engine import QueueLink, Share
from skerry_queues import MemoryBroker, Queue


class Topic:
    """A new topic, and its queue as each engine would see it."""

    def __init__(self, broker, partitions=1, streams=1):
        self.broker = broker
        self.name = f"test-{uuid.uuid4().hex}"
        self.link = QueueLink(topic=self.name, partitions=partitions, streams=streams)
        broker.create(self.name, partitions)

    def queue(self, stream="source", attempt=1, rank=0, **roles):
        link = self.link.model_copy(update=roles)
        return Queue(self.broker, "gains", link, sender=stream.split("#")[0], stream=stream, attempt=attempt, rank=rank)

    def publisher(self, stream="source", attempt=1):
        return self.queue(stream, attempt, publishes=True)

    def subscriber(self):
        return self.queue("sink", subscribes=True)

    def sharer(self, first, rank, readers):
        return self.queue("sink", rank=rank, subscribes=True, share=Share(first=first, readers=readers))

    def publish(self, values, stream="source", attempt=1):
        queue = self.publisher(stream, attempt)
        for value in values:
            queue.put(value)
        queue.close()

    def values(self):
        return [message.value for message in self.subscriber()]

    def frames(self):
        return stored_frames(self.broker, self.name)

    def append(self, frames):
        writer = self.broker.writer(self.name, 60)
        for frame in frames:
            writer.append(0, frame)
        writer.flush()
        writer.close()


def stored_frames(broker, topic):
    with closing(broker.cursor(topic, {0: 0})) as cursor:
        return [record.frame for records in cursor.backlog() for record in records]


def frames_of(values, **publisher):
    """What a publisher would store for these values, with its end last."""
    topic = Topic(MemoryBroker())
    topic.publish(values, **publisher)
    return topic.frames()
