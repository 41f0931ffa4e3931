"""What every back end promises."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest

from skerry_queues import (
    PAYLOAD_LIMIT,
    MemoryBroker,
    Message,
    MessagesLost,
    MissingTopic,
    QueueEnded,
    QueueError,
    connect,
)
from skerry_queues.frames import CHUNK_SIZE
from tests.queues.support import Topic, frames_of
from tests.waiting import wait_until


@pytest.fixture(params=["memory", "embedded", "kafka"])
def broker(request, tmp_path):
    if request.param == "kafka":
        broker = connect(request.getfixturevalue("kafka").environment)
    else:
        broker = MemoryBroker() if request.param == "memory" else connect({"SKERRY_QUEUES": str(tmp_path / "new")})
    with closing(broker):
        yield broker


@pytest.fixture
def pool(broker):
    with ThreadPoolExecutor(8) as pool:
        yield pool
        broker.close()  # wakes whatever a failed test left waiting


def test_topics_are_created_listed_and_deleted_by_prefix(broker):
    assert broker.topics("run-") == []
    for name in "run-1.a", "run-1.b", "run-2.a", "run-1.a":
        broker.create(name, 2)
    assert broker.topics("run-") == ["run-1.a", "run-1.b", "run-2.a"]
    broker.delete("run-1")
    broker.delete("run-1")
    assert broker.topics("run-") == ["run-2.a"]
    assert "run-2.a" in broker.topics()


def test_threads_may_create_and_delete_at_once(broker, pool):
    list(pool.map(lambda n: broker.create(f"race-{n % 2}", 3), range(8)))
    assert broker.topics("race-") == ["race-0", "race-1"]
    list(pool.map(broker.delete, ["race-"] * 4))
    assert broker.topics("race-") == []


def test_creating_again_keeps_messages_and_deleting_forgets_them(broker):
    topic = Topic(broker)
    topic.publish(["old"])
    broker.create(topic.name, 1)
    assert topic.values() == ["old"]
    broker.delete(topic.name)
    broker.create(topic.name, 1)
    topic.publish(["new"])
    assert topic.values() == ["new"]


def test_bad_requests_are_refused(broker):
    for name in "", "..", "a/b", "a b", "x" * 250:
        with pytest.raises(ValueError, match="name"):
            broker.create(name, 1)
    with pytest.raises(ValueError, match="at least one partition"):
        broker.create("empty", 0)
    with pytest.raises(ValueError, match="every topic"):
        broker.delete("")
    with pytest.raises(QueueError, match="exists with 2 partitions"):
        broker.create(Topic(broker, partitions=2).name, 3)


def test_a_missing_topic_is_an_error_and_is_not_created(broker):
    topic = Topic(broker)
    broker.delete(topic.name)
    for use in lambda: topic.publish([1]), topic.values, lambda: broker.end(topic.link, ["source"]):
        with pytest.raises(MissingTopic, match=topic.name):
            use()
    assert broker.topics(topic.name) == []


def test_a_message_says_where_it_came_from(broker):
    topic = Topic(broker)
    queue = topic.publisher("solve#1", attempt=2)
    for key in 7, "7", None:
        queue.put("v", key=key)
    queue.close()
    assert list(topic.subscriber()) == [Message("v", key, "solve", 2, n) for n, key in enumerate([7, "7", None])]


def test_values_arrive_as_they_were_when_put(broker):
    topic = Topic(broker)
    array, table = np.arange(6.0), pa.table({"time": [1, 2]})
    queue = topic.publisher()
    queue.put({"vis": array, "rows": table, "raw": b""})
    array[:] = 0
    queue.close()
    (value,) = topic.values()
    assert (value["vis"].tolist(), value["rows"], value["raw"]) == ([0, 1, 2, 3, 4, 5], table, b"")


def test_the_largest_payload_arrives_and_a_larger_one_spoils_nothing(broker):
    topic = Topic(broker)
    largest = np.arange(PAYLOAD_LIMIT // 8)
    queue = topic.publisher()
    with pytest.raises(ValueError, match="at most 64 MiB"):
        queue.put(bytes(PAYLOAD_LIMIT + 1))
    queue.put(largest)
    queue.close()
    (value,) = topic.values()
    assert np.array_equal(value, largest)


def test_publishers_in_parallel_each_keep_their_order(broker, pool):
    topic = Topic(broker, streams=3)
    values = [bytes([n]) * (2 * CHUNK_SIZE if n % 10 == 0 else n) for n in range(40)]
    reading = pool.submit(list, topic.subscriber())
    list(pool.map(lambda stream: topic.publish(values, stream), "abc"))
    for stream in "abc":
        assert [message.value for message in reading.result() if message.sender == stream] == values


def test_threads_may_share_a_queue(broker, pool):
    queue = Topic(broker, partitions=2).queue(publishes=True, subscribes=True)
    readers = [pool.submit(list, queue) for _ in range(2)]
    list(pool.map(queue.put, range(300)))
    queue.close()
    assert sorted(message.value for reader in readers for message in reader.result()) == list(range(300))


def test_every_subscriber_reads_everything_from_the_start(broker):
    topic = Topic(broker, partitions=3)
    topic.publish(range(20))
    assert sorted(topic.values()) == sorted(topic.values()) == list(range(20))


def test_sharers_divide_unkeyed_messages_evenly(broker):
    topic = Topic(broker, partitions=3)
    topic.publish(range(30))
    shares = [[message.value for message in topic.sharer(first, rank, 3)] for first, rank in [(0, 0), (0, 1), (2, 0)]]
    assert [len(share) for share in shares] == [10, 10, 10]
    assert {value for share in shares for value in share} == set(range(30))


def test_a_key_goes_to_one_sharer_whoever_sends_it(broker):
    topic = Topic(broker, partitions=5, streams=2)
    keys = [*range(-2, 5), *"abcdefg", ""]
    for stream in "one", "two":
        queue = topic.publisher(stream)
        for key in keys:
            queue.put(stream, key)
        queue.close()
    left, right = ([message.key for message in topic.sharer(0, rank, 2)] for rank in range(2))
    assert left and right and set(left).isdisjoint(right)
    assert len(left + right) == 2 * len(keys)


def test_a_queue_ends_only_when_every_distinct_stream_has(broker):
    topic = Topic(broker, partitions=2, streams=3)
    queue = topic.subscriber()
    topic.publish([1], "a")
    broker.end(topic.link, ["a", "b", "b"])
    assert queue.get(60).value == 1
    with pytest.raises(TimeoutError, match="gains"):
        queue.get(0.2)
    topic.publish([], "c")
    for _ in range(2):
        with pytest.raises(QueueEnded):
            queue.get()
    assert list(queue) == []


def test_a_queue_with_no_publishers_has_ended(broker):
    assert Topic(broker, streams=0).values() == []


def test_closing_is_final_and_may_be_repeated(broker):
    topic = Topic(broker)
    queue = topic.publisher()
    queue.close()
    queue.close()
    with pytest.raises(QueueError, match="has been closed"):
        queue.put(1)
    queue.release()
    queue.close()
    assert topic.values() == []


def test_releasing_delivers_what_was_put_but_does_not_end_the_stream(broker):
    topic = Topic(broker)
    publisher, subscriber = topic.publisher(), topic.subscriber()
    publisher.put(1)
    publisher.release()
    with pytest.raises(QueueError, match="released"):
        publisher.close()
    assert subscriber.get(60).value == 1
    with pytest.raises(TimeoutError):
        subscriber.get(0.1)


def test_releasing_wakes_a_waiting_reader(broker, pool):
    queue = Topic(broker).subscriber()
    waiting = pool.submit(queue.get)
    wait_until(lambda: queue.has_read)
    queue.release()
    with pytest.raises(QueueError, match="released"):
        waiting.result()


def test_latest_skips_to_the_newest_across_partitions(broker):
    topic = Topic(broker, partitions=3, streams=3)
    queue = topic.subscriber()
    assert not queue.has_read
    assert queue.latest() is None
    assert queue.has_read
    topic.publish([*[bytes(CHUNK_SIZE)] * 10, *range(50)], "a")
    newest = queue.latest()
    assert newest.value == 49
    assert queue.latest() is newest
    with pytest.raises(TimeoutError):
        queue.get(0)
    topic.publish(["next"], "b")
    assert queue.get(60).value == queue.latest().value == "next"


def test_an_undeclared_direction_is_an_error(broker):
    topic = Topic(broker)
    with pytest.raises(QueueError, match="`publishes`"):
        topic.subscriber().put(1)
    for read in iter, lambda queue: queue.get(0), lambda queue: queue.latest():
        with pytest.raises(QueueError, match="`subscribes`"):
            read(topic.publisher())


def test_a_half_sent_message_and_all_after_the_end_are_dropped(broker):
    topic = Topic(broker, streams=2)
    frames = frames_of(["whole", bytes(2 * CHUNK_SIZE), "late"])
    topic.append(frames[:2])
    broker.end(topic.link, ["source"])
    topic.append(frames[2:])
    topic.publish(["other"], "other")
    assert topic.values() == ["whole", "other"]


def test_a_repeat_is_dropped_and_a_gap_is_an_error_for_good(broker):
    topic = Topic(broker)
    first, second, _, fourth, end = frames_of("abcd")
    topic.append([first, second, first, second, fourth, end])
    queue = topic.subscriber()
    assert [queue.get().value, queue.get().value] == ["a", "b"]
    for read in queue.get, queue.get, queue.latest:
        with pytest.raises(MessagesLost, match="message 2 from source"):
            read()
