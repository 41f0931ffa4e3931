"""Going on from a bookmark, retention, dropping and global queues, on files and on Kafka."""

import asyncio
import fcntl
import threading
import time
import uuid
from collections import Counter
from contextlib import closing, contextmanager
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skerry_model.engine import QueueLink
from skerry_operator.controller.topics import Topics
from skerry_queues import MemoryBroker, MessagesLost, Queue, QueueError, assembly, connect, dropping, frames
from skerry_queues.assembly import Assembler, Checkpoint
from skerry_queues.bookmarks import Bookmarks
from skerry_queues.broker import Record
from tests.queues.support import frames_of
from tests.waiting import wait_until

MIB = 1024 * 1024


@pytest.fixture(params=["embedded", "kafka"])
def broker(request, tmp_path):
    on_kafka = request.param == "kafka"
    environ = request.getfixturevalue("kafka").environment if on_kafka else {"SKERRY_QUEUES": str(tmp_path)}
    with closing(connect(environ)) as broker:
        yield broker


class Live:
    """A real-time topic, and what its publishers and subscribers have counted."""

    def __init__(self, broker, **terms):
        fields = {"partitions": 1, "streams": 1, "realtime": True, "retention": MIB} | terms
        self.broker, self.link = broker, QueueLink(topic=f"test-{uuid.uuid4().hex}", **fields)
        self.sent, self.heard = Counter(), Counter()
        broker.create(self.link.topic, self.link.partitions, self.link.retention)

    def queue(self, counts, stream, attempt, terms, **options):
        link, count = self.link.model_copy(update=terms), lambda name, amount: counts.update({name[2:]: amount})
        return Queue(self.broker, "q", link, sender=stream, stream=stream, attempt=attempt, count=count, **options)

    def publisher(self, attempt=1, stream="source", **options):
        return self.queue(self.sent, stream, attempt, {"publishes": True}, **options)

    def subscriber(self, attempt=1, finishing=lambda: False, **terms):
        return self.queue(self.heard, "sink", attempt, {"subscribes": True, **terms}, finishing=finishing)

    def publish(self, values, **options):
        with closing(self.publisher(**options)) as queue:
            for value in values:
                queue.put(value)

    def overflow(self, **options):
        """Publishes past retention. Kafka looks only every few minutes, so it is told to remove the same."""
        self.publish(([n, bytes(100_000)] for n in range(40)), **options)
        if hasattr(self.broker, "clients"):
            from kafka import TopicPartition

            with self.broker.clients.admin() as admin:
                admin.delete_records({TopicPartition(self.link.topic, 0): self.span().stop - 12})

    def span(self):
        return self.broker.spans(self.link.topic, [0])[0]


def values(messages):
    return [message.value for message in messages]


def test_a_restarted_subscriber_goes_on_with_the_message_that_it_held(broker):
    live = Live(broker, partitions=2)
    live.publish(range(10))
    first = live.subscriber()
    before = values(islice(first, 4))
    first.release()
    after = values(live.subscriber(attempt=2))
    assert sorted(before[:3] + after) == list(range(10))
    assert (live.sent["published"], live.heard["received"], live.heard["dropped"]) == (10, 11, 0)


def test_a_subscriber_that_is_killed_while_it_waits_repeats_nothing(broker):
    live = Live(broker)
    publisher, killed = live.publisher(), live.subscriber()
    publisher.put("before")
    assert killed.get(60).value == "before"
    with pytest.raises(TimeoutError):
        killed.get(0)

    def has_a_bookmark_at_the_end():
        places = Bookmarks(broker, live.link.topic, "sink", first=False).last()
        return places and places[0].position == live.span().stop

    wait_until(has_a_bookmark_at_the_end)
    live.publish(["after"], attempt=2)
    assert values(live.subscriber(attempt=2)) == ["after"]


def test_what_retention_removed_is_counted(broker):
    live = Live(broker)
    live.overflow()
    numbers = [number for number, _ in values(live.subscriber())]
    assert 10 <= len(numbers) <= 13
    assert numbers == list(range(40))[-len(numbers) :]
    assert (live.heard["received"], live.heard["dropped"]) == (len(numbers), 40 - len(numbers))


def test_a_queue_ends_though_retention_has_removed_an_early_end(tmp_path):
    environ = {"SKERRY_QUEUES": str(tmp_path)}
    live, topics = Live(connect(environ), streams=2), Topics(environ)

    async def one_after_the_other():
        await topics.end(live.link, ("early",))
        live.overflow()
        await topics.end(live.link, ("source",))

    asyncio.run(one_after_the_other())
    assert values(live.subscriber())[-1][0] == 39


def test_kafka_is_told_the_retention(kafka):
    from kafka.admin import ConfigResource, ConfigResourceType

    live = Live(connect(kafka.environment), retention=1024 * MIB)
    with live.broker.clients.admin() as admin:
        found = admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, live.link.topic)])
    configs = found["topic"][live.link.topic]
    assert [int(configs[name]["value"]) for name in ("retention.bytes", "segment.bytes")] == [1024 * MIB, 64 * MIB]


def test_files_stay_bounded_while_several_write_and_one_reads(tmp_path):
    live = Live(connect({"SKERRY_QUEUES": str(tmp_path)}), streams=4)
    payloads = [bytes([n]) * 30_000 for n in range(200)]
    writers = [threading.Thread(target=live.publish, args=(payloads,), kwargs={"stream": name}) for name in "abc"]
    for writer in writers:
        writer.start()

    def end_all():
        for writer in writers:
            writer.join()
        live.broker.end(live.link, [*"abcd"])

    threading.Thread(target=end_all).start()
    messages = list(live.subscriber())
    assert messages
    assert all(message.value == payloads[message.sequence] for message in messages)
    assert MIB < sum(file.stat().st_size for file in (tmp_path / live.link.topic).iterdir()) < 1.3 * MIB


def test_a_subscriber_that_lags_skips_ahead(broker):
    live = Live(broker, max_lag=3600, retention=None)
    publisher = live.publisher()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dropping, "time", type("Earlier", (), {"time_ns": lambda: time.time_ns() - 7200 * 10**9}))
        for number in range(50):
            publisher.put(number)
    publisher.put("fresh")
    publisher.close()
    assert values(live.subscriber()) == ["fresh"]
    assert (live.sent["published"], live.sent["dropped"], live.heard["dropped"]) == (51, 0, 50)


@pytest.fixture
def stalled(request, broker, tmp_path):
    @contextmanager
    def stall(live):
        if hasattr(broker, "clients"):
            with request.getfixturevalue("kafka").frozen():
                yield
        else:
            with (tmp_path / live.link.topic / "0.log").open() as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                yield

    return stall


def test_a_stalled_broker_costs_only_messages_and_each_is_counted(broker, stalled, monkeypatch):
    monkeypatch.setattr(dropping, "OUTBOX_LIMIT", MIB)
    monkeypatch.setattr(dropping, "CLOSING_SECONDS", 60)
    live = Live(broker, max_lag=3600, retention=None)
    publisher = live.publisher()
    with stalled(live):
        for number in range(500):
            publisher.put([number, bytes(100_000)])
        assert live.sent["dropped"] >= 480
    publisher.close()
    numbers = [number for number, _ in values(live.subscriber())]
    assert numbers == sorted(numbers)
    assert numbers[-1] == 499
    assert (live.sent["published"], live.sent["dropped"], live.heard["dropped"]) == (
        len(numbers),
        500 - len(numbers),
        0,
    )


def test_closing_gives_up_on_a_broker_that_stays_away(broker, stalled, monkeypatch):
    monkeypatch.setattr(dropping, "CLOSING_SECONDS", 0.1)
    live = Live(broker, max_lag=3600)
    with stalled(live):
        live.publish(range(7))
    assert +live.sent == {"dropped": 7}


def test_a_fault_that_will_not_pass_is_raised_even_when_dropping():
    live = Live(MemoryBroker(), max_lag=10)
    live.broker.delete(live.link.topic)
    with pytest.raises(QueueError, match="does not exist"):
        live.publish([1])
    assert +live.sent == {"dropped": 1}


def test_a_global_queue_is_read_from_a_time_and_until_the_finish(broker):
    live = Live(broker, is_global=True, streams=0)
    early = live.publisher()
    early.put("early")
    wait_until(live.span)
    since = time.time()
    early.put("one")
    early.close()
    live.publish(["two"])  # the same stage of a later block
    assert values(live.subscriber(since=since, finishing=lambda: True)) == ["one", "two"]
    assert values(live.subscriber(finishing=lambda: True)) == ["early", "one", "two"]
    with pytest.raises(TimeoutError):
        live.subscriber(since=time.time()).get(0.2)
    assert live.heard["dropped"] == 0


def test_a_batch_subscriber_fails_if_a_global_queue_has_outrun_it(broker):
    live, since = Live(broker, is_global=True, streams=0, realtime=False), time.time()
    live.overflow()
    with pytest.raises(MessagesLost):
        live.subscriber(since=since).get(60)
    assert live.subscriber().get(60).value[0] > 20  # the oldest that is kept


def test_processes_that_put_in_turns_do_not_end_the_stream(monkeypatch):
    monkeypatch.setattr(assembly, "TRANSIENT_STREAMS", 3)
    live = Live(MemoryBroker(), realtime=False)
    lasting = live.publisher(in_turns=True)
    lasting.put("first")
    for number in range(10):
        live.publish([number], in_turns=True)
    lasting.put("last")
    live.broker.end(live.link, ["source"])
    assert values(live.subscriber()) == ["first", *range(10), "last"]


payloads = st.lists(st.binary(max_size=80), max_size=6)


@settings(max_examples=60)
@given(payloads, payloads, st.randoms(use_true_random=False))
def test_with_any_losses_and_restarts_each_message_comes_once_or_is_counted(first, second, random):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(frames, "CHUNK_SIZE", 40)
        waiting, stored = [frames_of(first, stream="a"), frames_of(second, stream="b")], []
    while any(waiting):
        stream = random.choice([each for each in waiting if each])
        frame = stream.pop(0)
        stored += [frame] * random.choice([0, 1, 1, 2] if stream else [1])
    missed, heard, position = [], [], 0
    assembler = Assembler("q", Checkpoint(), missed.append)
    for end in range(len(stored)):
        while position <= end:
            if whole := assembler.accept(Record(0, position, position + 1, stored[position])):
                heard.append((whole.header.stream, whole.header.sequence))
            position += 1
        if random.random() < 0.3:
            place = assembler.checkpoint()
            assembler, position = Assembler("q", place, missed.append), place.position
    assert len(set(heard)) == len(heard) == len(first) + len(second) - sum(missed)
