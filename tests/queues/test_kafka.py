"""Logins, limits and outages, on a real broker."""

import gc
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest
from kafka.admin import ConfigResource, ConfigResourceType

from skerry_queues import BrokerUnavailable, QueueError, connect
from skerry_queues.kafka_streams import UNACKNOWLEDGED_LIMIT
from tests.queues.support import Topic
from tests.services.kafka import KafkaServer
from tests.waiting import wait_until

MB = 1_000_000


@pytest.fixture
def broker(kafka):
    with closing(connect(kafka.environment)) as broker:
        yield broker


@pytest.fixture(scope="module")
def fragile(tmp_path_factory):
    """A server of these tests' own, to stop and kill."""
    with KafkaServer(tmp_path_factory.mktemp("fragile")) as server:
        yield server


def test_tls_trusts_the_authority_given_and_no_other(kafka):
    with closing(connect(kafka.tls_environment)) as broker:
        topic = Topic(broker)
        topic.publish([bytes(3 * MB)])
        assert topic.values() == [bytes(3 * MB)]
    with pytest.raises(BrokerUnavailable, match="certificate"):
        connect(kafka.tls_environment | {"SKERRY_KAFKA_CA": ""}).topics()


@pytest.mark.parametrize("mistake", [{"SKERRY_KAFKA_PASSWORD": "hunter2"}, {"SKERRY_KAFKA_MECHANISM": "SCRAM-SHA-512"}])
def test_a_wrong_login_is_not_waited_out(kafka, broker, mistake):
    topic = Topic(broker)
    topic.broker = connect(kafka.environment | mistake)
    for use in topic.values, lambda: topic.publish([1]):
        with pytest.raises(QueueError, match="refused the login") as refusal:
            use()
        assert "hunter2" not in str(refusal.value)


def test_a_failed_connection_leaves_no_thread_or_socket(kafka):
    gc.collect()
    threads, descriptors = set(threading.enumerate()), psutil.Process().num_fds()
    with pytest.raises(QueueError, match="refused the login"):
        connect(kafka.tls_environment | {"SKERRY_KAFKA_PASSWORD": "hunter2"}).topics()
    wait_until(lambda: set(threading.enumerate()) <= threads and psutil.Process().num_fds() <= descriptors)


@pytest.mark.parametrize(
    ("variables", "complaint"),
    [
        ({"SKERRY_QUEUES": "kafka://"}, "HOST:PORT"),
        ({"SKERRY_QUEUES": "kafka://127.0.0.1"}, "HOST:PORT"),
        ({"SKERRY_KAFKA_PROTOCOL": "TLS"}, "PROTOCOL must be one of"),
        ({"SKERRY_KAFKA_MECHANISM": "MD5"}, "MECHANISM must be one of"),
        ({"SKERRY_KAFKA_USERNAME": "skerry"}, "needs SKERRY_KAFKA_USERNAME and SKERRY_KAFKA_PASSWORD"),
        ({"SKERRY_KAFKA_CA": "ca.pem"}, "PEM text"),
        ({"SKERRY_KAFKA_CA": "ca.pem", "SKERRY_KAFKA_PROTOCOL": "PLAINTEXT"}, "does not encrypt"),
    ],
)
def test_bad_settings_are_named(variables, complaint):
    with pytest.raises(ValueError, match=complaint):
        connect({"SKERRY_QUEUES": "kafka://127.0.0.1:1"} | variables)


def test_one_live_address_in_the_list_is_enough(kafka):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"{kafka.environment['SKERRY_QUEUES']},127.0.0.1:{deaf.getsockname()[1]}"
        assert connect(kafka.environment | {"SKERRY_QUEUES": address}).topics("none-") == []


def limit_batches(topic, size):
    with topic.broker.clients.admin() as admin:
        admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, topic.name, {"max.message.bytes": str(size)})])
    wait_until(lambda: settings_of(topic)["max.message.bytes"] == str(size))


def settings_of(topic):
    with topic.broker.clients.admin() as admin:
        found = admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic.name)])
    return {name: setting["value"] for name, setting in found["topic"][topic.name].items()}


def test_a_topic_keeps_everything(broker):
    settings = settings_of(Topic(broker))
    assert (settings["retention.ms"], settings["retention.bytes"]) == ("-1", "-1")
    assert (settings["compression.type"], settings["unclean.leader.election.enable"]) == ("producer", "false")


def test_large_messages_fit_a_topic_with_kafkas_default_limit(broker):
    topic = Topic(broker)
    limit_batches(topic, 1_048_588)
    values = [bytes([n]) * (5 * MB if n % 2 else n) for n in range(6)]
    topic.publish(values)
    assert topic.values() == values


def test_close_raises_if_the_broker_refused_anything(broker):
    topic = Topic(broker)
    limit_batches(topic, 1000)
    queue = topic.publisher()
    queue.put(bytes(MB))
    with pytest.raises(QueueError, match="refused"):
        queue.close()


def test_connections_leave_no_threads(broker):
    before = set(threading.enumerate())
    topic = Topic(broker)
    topic.publish([1])
    assert topic.subscriber().latest().value == 1
    broker.close()
    wait_until(lambda: set(threading.enumerate()) <= before)


def test_a_frozen_broker_blocks_put_and_fails_the_controllers_calls(fragile):
    before = set(threading.enumerate())
    with ThreadPoolExecutor() as pool, closing(connect(fragile.environment)) as broker:
        topic = Topic(broker)
        queue, accepted = topic.publisher(), []
        queue.put("connect")

        def flood():
            while True:
                queue.put(bytes(MB))
                accepted.append(MB)

        with fragile.frozen():
            flooding = pool.submit(flood)
            calls = (broker.create, "new", 1), (broker.delete, "new"), (broker.topics,), (broker.end, topic.link, "a")
            for call in [pool.submit(*call) for call in calls]:
                assert isinstance(call.exception(60), BrokerUnavailable)
            assert 0 < sum(accepted) <= UNACKNOWLEDGED_LIMIT
            queue.release()
            assert isinstance(flooding.exception(60), QueueError)
    wait_until(lambda: set(threading.enumerate()) <= before)


def test_a_restart_in_mid_stream_loses_and_repeats_nothing(fragile):
    values = [[n, bytes(3 * MB if n % 20 == 0 else 100)] for n in range(600)]
    with ThreadPoolExecutor() as pool, closing(connect(fragile.environment)) as broker:
        topic = Topic(broker, partitions=2, streams=2)
        reader = topic.subscriber()
        publishing = [pool.submit(topic.publish, values, "early")]
        first = reader.get()
        fragile.kill()
        try:
            # These two first connect during the outage.
            publishing.append(pool.submit(topic.publish, values, "late"))
            readings = [pool.submit(lambda: [first, *reader]), pool.submit(list, topic.subscriber())]
            with pytest.raises(BrokerUnavailable):
                broker.topics()
            with pytest.raises(TimeoutError):
                topic.subscriber().get(0.1)
            assert not any(work.done() for work in publishing + readings)
        finally:
            fragile.start()
        assert [work.result(120) for work in publishing] == [None, None]
        for reading in readings:
            for stream in "early", "late":
                assert sorted(message.value for message in reading.result(120) if message.sender == stream) == values
