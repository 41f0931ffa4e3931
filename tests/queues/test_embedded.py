"""Files shared between processes."""

import resource
import signal
import subprocess
import sys

import pytest

from skerry_queues import MessagesLost, QueueError, connect
from tests.queues.support import Topic

PUBLISHER = """
import resource, signal, sys
from skerry_model.engine import QueueLink
from skerry_queues import Queue, connect

root, topic, stream, room = sys.argv[1:]
# A write past this size stores its first part, and the kernel then kills the writer.
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (int(room), int(room)))
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
link = QueueLink(topic=topic, partitions=1, streams=1, publishes=True)
queue = Queue(connect({"SKERRY_QUEUES": root}), "gains", link, sender=stream, stream=stream, attempt=1)
for n in range(100):
    queue.put(bytes([n]) * 100_000)
queue.close()
"""
PUBLISHED = [bytes([n]) * 100_000 for n in range(100)]


@pytest.fixture
def broker(tmp_path):
    return connect({"SKERRY_QUEUES": str(tmp_path)})


def start_publisher(root, topic, stream, room=resource.RLIM_INFINITY):
    return subprocess.Popen([sys.executable, "-B", "-c", PUBLISHER, root, topic.name, stream, str(room)])


def test_processes_write_one_partition_while_it_is_read(broker, tmp_path):
    topic = Topic(broker, streams=3)
    publishers = [start_publisher(tmp_path, topic, stream) for stream in "abc"]
    messages = list(topic.subscriber())
    assert [publisher.wait() for publisher in publishers] == [0, 0, 0]
    for stream in "abc":
        assert [message.value for message in messages if message.sender == stream] == PUBLISHED


def test_a_writer_killed_in_mid_write_harms_no_one(broker, tmp_path):
    topic = Topic(broker, streams=2)
    assert start_publisher(tmp_path, topic, "killed", room=250_000).wait() == -signal.SIGXFSZ
    assert (tmp_path / topic.name / "0.log").stat().st_size == 250_000
    early = topic.subscriber()
    assert early.latest().value == PUBLISHED[1]

    topic.publish(["after"], "other")
    broker.end(topic.link, ["killed"])
    assert [message.value for message in early] == ["after"]
    assert topic.values() == [*PUBLISHED[:2], "after"]


@pytest.mark.parametrize(
    ("spoil", "error"),
    [
        (lambda data: data.replace(b"precious", b"spurious"), MessagesLost),
        (lambda data: data[:-5], MessagesLost),
        (lambda data: data[:24], MessagesLost),
        (lambda data: data[: data.rindex(b"SKQ") - 8], MessagesLost),
        (lambda data: data[:24].ljust(len(data), b"\0"), MessagesLost),
        (lambda data: bytes(len(data)), QueueError),
        (lambda data: b"", QueueError),
        (lambda data: data.replace(b"queue v1", b"queue v2"), QueueError),
    ],
)
def test_a_damaged_file_is_an_error(broker, tmp_path, spoil, error):
    topic = Topic(broker)
    topic.publish(["precious"])
    log = tmp_path / topic.name / "0.log"
    log.write_bytes(spoil(log.read_bytes()))
    with pytest.raises(error, match=r"0\.log is damaged"):
        topic.values()


def test_deleting_leaves_nothing_behind(broker, tmp_path):
    Topic(broker, partitions=2).publish([1])
    broker.delete("test-")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("step", "call"), [("shutil.rmtree", "delete('test-')"), ("os.rename", "create('test-new', 2)")]
)
def test_what_a_killed_process_left_goes_with_the_next_deletion(broker, tmp_path, step, call):
    Topic(broker, partitions=2).publish([1])
    code = f"""if True:
        import os, sys, skerry_queues
        sys.addaudithook(lambda event, _: event == {step!r} and os.kill(os.getpid(), 9))
        skerry_queues.connect({{"SKERRY_QUEUES": sys.argv[1]}}).{call}
    """
    assert subprocess.run([sys.executable, "-B", "-c", code, tmp_path]).returncode == -signal.SIGKILL
    assert list(tmp_path.glob(".*"))
    broker.delete("test-")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("environ", [{}, {"SKERRY_QUEUES": "relative"}, {"SKERRY_QUEUES": "redis://127.0.0.1:1"}])
def test_the_address_must_be_kafka_or_an_absolute_folder(environ):
    with pytest.raises(ValueError, match="SKERRY_QUEUES must be"):
        connect(environ)
