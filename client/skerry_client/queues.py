"""Publishes to, tails and deletes global queues from outside a block, and tails a running block's own queues."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress

from skerry_model.compiler.plan import Plan
from skerry_model.engine import QueueLink
from skerry_model.events import AnyEvent, Joined
from skerry_model.refusals import NotFound, Refused, unknown
from skerry_model.spec.models import NAME_PATTERN
from skerry_queues import Broker, BrokerUnavailable, Message, MissingTopic, Queue, QueueError, starts
from skerry_queues.counts import Counts
from skerry_queues.subscriber import Subscriber, until_ended

OUTSIDE = "outside"
"""The sender's name on messages that are put from outside a block."""


@contextmanager
def refusing() -> Iterator[None]:
    try:
        yield
    except (QueueError, BrokerUnavailable) as error:
        raise Refused(str(error)) from None


@contextmanager
def publishing(broker: Broker, name: str) -> Iterator[Queue]:
    if "/" in name:
        raise Refused(f"only a block's own stages can put on {name}; make the queue global")
    with refusing(), closing(broker):
        link = global_link(broker, name).model_copy(update={"publishes": True})
        with closing(Queue(broker, name, link, sender=OUTSIDE, stream=OUTSIDE, attempt=1)) as queue:
            yield queue


def global_link(broker: Broker, name: str) -> QueueLink:
    """Creates the queue if it does not exist."""
    link = _named(name)
    with refusing():
        broker.create(link.topic, link.partitions, link.retention)
    return link


def delete(broker: Broker, name: str, unfinished: Mapping[str, Plan]) -> None:
    """A running block would wait for the deleted queue, or apply its old positions to a new one."""
    topic = _named(name).topic
    for block, plan in unfinished.items():
        if name in plan.spec.queues and plan.spec.queues[name].global_:
            raise Refused(f"{block} names the queue {name} and has not ended: finish or cancel it first")
    with refusing():
        try:
            broker.spans(topic, [0])
        except MissingTopic:
            raise NotFound(f"there is no global queue {name!r}") from None
        broker.delete_one(topic)


def _named(name: str) -> QueueLink:
    if not re.fullmatch(NAME_PATTERN, name):
        raise Refused(f"a queue's name is a letter and up to 62 more letters, digits, '_' or '-', not {name!r}")
    return QueueLink.to_global(name)


def own_link(name: str, events: Iterable[AnyEvent]) -> QueueLink:
    """Where the block's queue of this name was last set up."""
    joinings = (event for event in events if isinstance(event, Joined))
    links = {queue: link for event in joinings for member in event.queues.values() for queue, link in member.items()}
    if not links:
        raise NotFound("none of the block's own queues has started")
    if name not in links:
        raise unknown("queue", name, links)
    return links[name]


def tail(
    broker: Broker, name: str, link: QueueLink, from_start: bool, timeout: float | None, missed: Callable[[int], None]
) -> Iterator[Message]:
    """The start is fixed by this call, and not by the first step of the iteration."""
    with refusing():
        places = (starts.at_the_oldest if from_start else starts.at_the_end)(broker, link.topic, range(link.partitions))
    counts = Counts(name, lambda counter, amount: missed(amount) if counter.endswith(".dropped") else None)
    watching = link.model_copy(update={"realtime": True, "max_lag": None})
    subscriber = Subscriber(broker, name, watching, counts, start=lambda: places)

    def messages() -> Iterator[Message]:
        try:
            with refusing(), suppress(MissingTopic):  # a block's queues go when it ends
                yield from until_ended(subscriber.get, timeout)
        finally:
            subscriber.release()

    return messages()
