"""Framing, sequences and ends, which are the same on every back end."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skerry_queues import MemoryBroker, MessagesLost, QueueError, frames
from tests.queues.support import Topic, frames_of
from tests.services.programs import ROOT

payloads = st.lists(st.binary(max_size=80), max_size=6)


@pytest.fixture(scope="module", autouse=True)
def small_chunks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(frames, "CHUNK_SIZE", 40)
        yield


def read(stored, streams=1):
    topic = Topic(MemoryBroker(), streams=streams)
    topic.append(stored)
    return list(topic.subscriber())


@given(payloads, payloads, st.randoms(use_true_random=False))
def test_any_interleaving_with_any_repeats_delivers_each_message_once(first, second, random):
    waiting = [frames_of(first, stream="a"), frames_of(second, stream="b")]
    stored = []
    while any(waiting):
        stored.append(random.choice([stream for stream in waiting if stream]).pop(0))
        stored += random.choices(stored, k=random.randrange(3))
    messages = read(stored, streams=2)
    assert [[m.value for m in messages if m.sender == sender] for sender in "ab"] == [first, second]


@given(payloads.filter(bool), st.data())
def test_losing_any_frame_before_the_end_is_an_error(values, data):
    stored = frames_of(values)
    del stored[data.draw(st.integers(0, len(stored) - 2))]
    with pytest.raises(MessagesLost):
        read(stored)


def test_a_later_attempt_counts_afresh_and_fences_the_one_before():
    old, new = frames_of([1, bytes(100), 2], attempt=1), frames_of([3], attempt=2)
    cut = len(frames_of([1]))  # one frame into the long message
    messages = read(old[:cut] + new[:-1] + old[cut:] + new[-1:])
    assert [(m.value, m.attempt, m.sequence) for m in messages] == [(1, 1, 0), (3, 2, 0)]


def test_the_stored_format_does_not_drift():
    numbers = "00 02000000 0000000000000000 0500000000000000 0000000000000000 0e00000000000000 0100 0100"
    stored = b"SKQ\x01" + bytes.fromhex(numbers) + b"ab" + b'\x0a\0\0\0[7, "mJy"]'
    topic = Topic(MemoryBroker())
    topic.append([stored])
    message = topic.subscriber().get(0)
    assert (message.value, message.key, message.sender, message.attempt) == ("mJy", 7, "b", 2)


def test_other_formats_are_refused():
    (end,) = frames_of([])
    with pytest.raises(QueueError, match="format 2"):
        read([end[:3] + b"\x02" + end[4:]])
    with pytest.raises(QueueError, match="did not write"):
        read([b"hello"])


def test_a_stream_that_failed_to_store_something_cannot_end_as_if_whole():
    topic = Topic(MemoryBroker())
    queue = topic.publisher()
    topic.broker.delete(topic.name)
    with pytest.raises(QueueError, match="does not exist"):
        queue.put(1)
    topic.broker.create(topic.name, 1)
    for _ in range(2):
        with pytest.raises(QueueError, match="can no longer be written"):
            queue.close()
    assert topic.frames() == []


def test_a_timeout_of_something_else_does_not_pass_for_the_end(monkeypatch):
    def time_out(*_):
        raise TimeoutError("the disk does not answer")

    topic = Topic(MemoryBroker())
    monkeypatch.setattr(topic.broker, "cursor", time_out)
    with pytest.raises(TimeoutError, match="the disk"):
        topic.values()


@pytest.mark.parametrize("key", [1.5, b"k", True, ("a",)])
def test_a_key_is_text_or_a_whole_number(key):
    with pytest.raises(TypeError, match="a key must be"):
        Topic(MemoryBroker()).publisher().put(1, key)


def test_a_reader_beyond_the_share_is_refused():
    with pytest.raises(ValueError, match="no reader 2"):
        Topic(MemoryBroker(), partitions=2).sharer(1, 1, 2)


def test_plain_values_on_embedded_queues_load_no_heavy_library(tmp_path):
    script = f"""
import sys, skerry_queues
from tests.queues.support import Topic
topic = Topic(skerry_queues.connect({{"SKERRY_QUEUES": {str(tmp_path)!r}}}))
topic.publish([{{"a": b"b"}}])
print(topic.values(), [name for name in ("kafka", "numpy", "pyarrow") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True, cwd=ROOT) == "[{'a': b'b'}] []\n"
