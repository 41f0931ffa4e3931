"""Where a subscriber with no bookmark starts."""

import time
from collections.abc import Sequence

from skerry_queues.assembly import Checkpoint
from skerry_queues.bookmarks import Checkpoints
from skerry_queues.broker import Broker


def at_the_beginning(partitions: Sequence[int]) -> Checkpoints:
    return {partition: Checkpoint() for partition in partitions}


def at_the_oldest(broker: Broker, topic: str, partitions: Sequence[int]) -> Checkpoints:
    """What retention has already removed does not count as missed."""
    spans = broker.spans(topic, partitions)
    return {n: Checkpoint(span.start, horizon_ns=time.time_ns() if span.start else 0) for n, span in spans.items()}


def at_the_end(broker: Broker, topic: str, partitions: Sequence[int]) -> Checkpoints:
    spans = broker.spans(topic, partitions)
    return {n: Checkpoint(span.stop, horizon_ns=time.time_ns() if span.stop else 0) for n, span in spans.items()}


def at_a_time(broker: Broker, topic: str, partitions: Sequence[int], since: float) -> Checkpoints:
    since_ns = int(since * 1e9)
    return {
        n: Checkpoint(broker.position_at(topic, n, since), horizon_ns=since_ns, since_ns=since_ns) for n in partitions
    }
