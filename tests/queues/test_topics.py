"""The order of the controller's calls on a block's topics."""

import asyncio
import threading

import pytest

from skerry_model.engine import QueueLink
from skerry_operator.controller.topics import Topics
from skerry_queues import MemoryBroker, QueueError

LINK = QueueLink(topic="block-q-live", partitions=1, streams=1)
OTHER = QueueLink(topic="other-q-live", partitions=1, streams=1)


class HeldBroker(MemoryBroker):
    """Keeps one kind of call on `LINK` in its thread until it is let go."""

    def __init__(self, held=None):
        super().__init__()
        self.held, self.finished = held, []
        self.entered, self.let_go = threading.Event(), threading.Event()

    def _pass(self, kind, name, call, *arguments):
        if kind == self.held and LINK.topic.startswith(name):
            self.entered.set()
            assert self.let_go.wait(30)
        call(*arguments)
        if LINK.topic.startswith(name):
            self.finished.append(kind)

    def create(self, topic, *shape):
        self._pass("create", topic, super().create, topic, *shape)

    def end(self, link, streams):
        self._pass("end", link.topic, super().end, link, streams)

    def delete(self, prefix):
        self._pass("delete", prefix, super().delete, prefix)


def topics_on(broker):
    topics = Topics({})
    topics._broker = broker
    return topics


async def overlap(broker, topics, first, second, *, cancel):
    """Makes the second call while the first is held, and gives it every chance to overtake."""
    first = asyncio.create_task(first)
    await asyncio.to_thread(broker.entered.wait)
    if cancel:
        first.cancel()
    second = asyncio.create_task(second)
    await topics.end(OTHER, ("source",))  # another block's calls are not held up
    await topics.drop("other-")
    broker.let_go.set()
    await asyncio.gather(second, *([] if cancel else [first]))


@pytest.mark.parametrize("cancel", [False, True])
@pytest.mark.parametrize(("held", "order"), [("create", ["create", "delete"]), ("end", ["create", "end", "delete"])])
def test_a_drop_waits_for_an_end_that_is_under_way(held, order, cancel):
    topics = topics_on(broker := HeldBroker(held))
    asyncio.run(overlap(broker, topics, topics.end(LINK, ("source",)), topics.drop("block-"), cancel=cancel))
    assert (broker.finished, broker.topics()) == (order, [])


@pytest.mark.parametrize("cancel", [False, True])
def test_a_drop_does_not_take_a_topic_that_is_made_after_it(cancel):
    topics = topics_on(broker := HeldBroker("delete"))

    async def create():
        await topics.create(LINK)

    asyncio.run(overlap(broker, topics, topics.drop("block-"), create(), cancel=cancel))
    assert (broker.finished, broker.topics()) == (["delete", "create"], [LINK.topic])


def test_an_end_does_not_bring_back_a_dropped_topic():
    topics = topics_on(broker := HeldBroker())

    async def story():
        await topics.create(LINK)
        await topics.drop("block-")
        await topics.end(LINK, ("source",))

    asyncio.run(story())
    assert broker.topics() == []


def test_an_end_does_not_fail_for_a_topic_that_another_has_deleted():
    topics = topics_on(broker := HeldBroker())

    async def story():
        await topics.create(LINK)
        broker.delete("block-")
        await topics.end(LINK, ("source",))

    asyncio.run(story())
    assert broker.topics() == []


def test_an_end_that_was_refused_can_be_tried_again():
    topics = topics_on(broker := HeldBroker())
    broker.create(LINK.topic, 2)

    async def story():
        with pytest.raises(QueueError, match="exists with 2 partitions"):
            await topics.end(LINK, ("source",))
        broker.delete(LINK.topic)
        await topics.end(LINK, ("source",))

    asyncio.run(story())
    assert broker.spans(LINK.topic, [0]) == {0: range(1)}
