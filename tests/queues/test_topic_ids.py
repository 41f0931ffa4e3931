"""A topic that Kafka has lost is told from an empty one of the same name, on a real broker."""

import asyncio
import time
import uuid

import pytest

from skerry_model.engine import QueueLink
from skerry_operator.controller.topic_ids import TopicIds
from skerry_operator.core.observations import QueuesLost
from skerry_queues import MessagesLost, connect
from tests.engines.island import Island, engine_config
from tests.queues.test_logins import Block

ORDERS = QueueLink.to_global("orders")
FLOW = """
    from skerry.flow import source

    def main(ctx, once, path):
        def mail(number):
            with open(path, "a") as file:
                print(number, file=file)

        return source(range(3)).sink(mail, once=once, name="mail").persistent()
"""


@pytest.fixture
def block(kafka):
    return Block(kafka.environment | {"SKERRY_KAFKA_PREFIX": f"{uuid.uuid4().hex[:8]}."}, subscribes=["orders"])


@pytest.fixture
def ids(block):
    return TopicIds(block.buffer, connect(block.environ))


def launch(block, **fields):
    """By a new operator each time, whose shared login shows no loss."""
    return asyncio.run(block.operator(shared=True).prepare(block.submission, engine_config(**fields)))


def subscribe(block, **terms):
    launch(block, queues={"orders": ORDERS.model_copy(update={"subscribes": True} | terms)})


def test_a_batch_subscriber_cannot_start_on_a_global_queue_that_lost_what_it_reads(block, ids):
    ids.create_global(ORDERS)
    began = time.time()
    subscribe(block)
    connect(block.environ).delete_one(ORDERS.topic)
    for _ in range(2):
        with pytest.raises(MessagesLost, match="`skerry queue delete orders`"):
            subscribe(block)
        with pytest.raises(MessagesLost, match="rerun the block"):
            subscribe(block, since=began)
    subscribe(block, since=time.time())
    subscribe(block, realtime=True)
    subscribe(block, subscribes=False, publishes=True)
    ids.delete_global(ORDERS.topic)
    subscribe(block)


def test_a_loss_dates_from_when_it_was_first_seen(block, ids):
    connect(block.environ).create(ORDERS.topic, 1)  # as an outside service would
    asyncio.run(block.operator().record_global_queues())
    connect(block.environ).delete_one(ORDERS.topic)
    asyncio.run(block.operator().record_global_queues())
    subscribe(block, since=time.time())
    with pytest.raises(MessagesLost):
        subscribe(block)


def test_a_running_block_hears_of_a_global_queue_that_someone_else_has_made_again(block, ids):
    def inspect(since):
        link = ORDERS.model_copy(update={"since": since})
        return asyncio.run(block.operator(shared=True).inspect(block.submission, [link]))

    ids.create_global(ORDERS)
    assert inspect(began := time.time()) is None
    connect(block.environ).delete_one(ORDERS.topic)
    connect(block.environ).create(ORDERS.topic, 1)
    assert inspect(began) == QueuesLost(frozenset([ORDERS.topic]))
    assert inspect(time.time()) is None


@pytest.mark.parametrize(("once", "realtime", "code"), [(True, False, 1), (False, False, 0), (True, True, 0)])
def test_a_batch_flow_with_no_journal_left_does_not_repeat_a_sink_that_says_once(block, tmp_path, once, realtime, code):
    mailed, journal = tmp_path / "mailed", block.names.journal("flow")
    fields = {"kind": "stream", "journal": journal, "realtime": realtime}
    fields["arguments"] = {"once": once, "path": str(mailed)}

    def attempt(number):
        with Island(tmp_path / f"island-{number}", tmp_path / "code") as island:
            island.env |= block.environ | launch(block, **fields)
            return island.run(FLOW, attempt=number, **fields), island.outcome.message

    assert [attempt(1)[0], attempt(2)[0]] == [0, 0]
    before = mailed.read_text()
    assert before == "0\n1\n2\n" * (1 if once else 2)
    connect(block.environ).delete(journal)
    for number in 3, 4:
        found, message = attempt(number)
        assert (found, "sink 'mail' would get messages again" in message) == (code, bool(code))
    assert (mailed.read_text() == before) == bool(code)
