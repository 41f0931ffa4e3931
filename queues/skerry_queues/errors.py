"""What can go wrong with a Data Queue."""


class BrokerUnavailable(Exception):
    """The service is down. The same call may work later."""


class QueueEnded(Exception):
    """Every publisher has closed the queue, and every message has been read."""


class QueueError(Exception):
    """A permanent error: retrying will not help."""


class MessagesLost(QueueError):
    """The broker no longer has something that was published."""


class MissingTopic(QueueError):
    """The topic was never created, or has been deleted."""

    @classmethod
    def named(cls, topic: str) -> "MissingTopic":
        return cls(f"topic {topic!r} does not exist: it was never created, or its block has been cleaned up")
