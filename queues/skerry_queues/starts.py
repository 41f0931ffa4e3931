"""Where a subscriber with no bookmark starts."""

import time
from collections.abc import Sequence

from skerry_queues.assembly import Place
from skerry_queues.bookmarks import Places
from skerry_queues.broker import Broker


def at_the_beginning(partitions: Sequence[int]) -> Places:
    return {partition: Place() for partition in partitions}


def at_the_oldest(broker: Broker, topic: str, partitions: Sequence[int]) -> Places:
    """What retention has already removed does not count as missed."""
    spans = broker.spans(topic, partitions)
    return {n: Place(span.start, horizon_ns=time.time_ns() if span.start else 0) for n, span in spans.items()}


def at_the_end(broker: Broker, topic: str, partitions: Sequence[int]) -> Places:
    spans = broker.spans(topic, partitions)
    return {n: Place(span.stop, horizon_ns=time.time_ns() if span.stop else 0) for n, span in spans.items()}


def at_a_time(broker: Broker, topic: str, partitions: Sequence[int], since: float) -> Places:
    since_ns = int(since * 1e9)
    return {n: Place(broker.position_at(topic, n, since), horizon_ns=since_ns, since_ns=since_ns) for n in partitions}
