"""Files as a power cut leaves them: cut short, filled with zeros, or with a mark from before the last records."""

import struct
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skerry_queues import MessagesLost, connect
from tests.queues.test_realtime import Live, values

HEAD = 24


def cut_short(data, at):
    return data[:at]


def zero_the_end(data, at):
    return data[:at].ljust(len(data), b"\0")


def zero_a_part(data, at):
    return data[:at] + bytes(len(data[at : at + 100])) + data[at + 100 :]


def restore_an_old_mark(data, at):
    mark = max(start for start in range(HEAD, at + 1) if data.startswith(b"SKQ", start + 8))
    return data[: HEAD - 8] + struct.pack("<Q", mark) + data[HEAD:]


def files_of(folder, live):
    return sorted((folder / live.link.topic).glob("*.log"), key=lambda file: int(f"0{file.name[2:-4]}"))


@settings(max_examples=60)
@given(
    spoil=st.sampled_from([cut_short, zero_the_end, zero_a_part, restore_an_old_mark]),
    file=st.integers(0, 2),
    at=st.integers(HEAD, 800),
    realtime=st.booleans(),
)
def test_a_global_queue_reports_its_damage_and_stays_in_use(spoil, file, at, realtime):
    with tempfile.TemporaryDirectory() as folder, closing(connect({"SKERRY_QUEUES": folder})) as broker:
        live = Live(broker, is_global=True, streams=0, retention=16_000, realtime=realtime)
        live.publish(range(50))
        damaged = files_of(Path(folder), live)[file]
        damaged.write_bytes(spoil(damaged.read_bytes(), at))
        live.publish(["later"], stream="other")

        subscriber = live.subscriber(finishing=lambda: True)
        if not realtime:
            with pytest.raises(MessagesLost):
                list(subscriber)
            return
        *before, last = values(subscriber)
        assert last == "later" and before == sorted(set(before))
        assert live.heard["dropped"] == 50 - len(before) > 0


@pytest.fixture
def live(tmp_path):
    with closing(connect({"SKERRY_QUEUES": str(tmp_path)})) as broker:
        yield Live(broker, is_global=True, streams=0)


@pytest.mark.parametrize("spoil", [cut_short, zero_the_end])
def test_a_damaged_end_is_counted_though_nothing_follows_it(live, tmp_path, spoil):
    live.publish(range(10))
    (file,) = files_of(tmp_path, live)
    file.write_bytes(spoil(file.read_bytes(), 300))
    assert values(live.subscriber(finishing=lambda: True)) == [0, 1]
    assert live.heard["dropped"] == 1


def read_all_and_leave(live):
    subscriber = live.subscriber(finishing=lambda: True)
    assert values(subscriber) == list(range(10))
    subscriber.release()


def test_a_bookmark_beyond_the_end_misses_no_new_message(live, tmp_path):
    live.publish(range(10))
    read_all_and_leave(live)
    (file,) = files_of(tmp_path, live)
    file.write_bytes(restore_an_old_mark(file.read_bytes(), 300))
    live.publish(["later"], attempt=2)
    assert live.subscriber(attempt=2).get(30).value == "later"


def test_a_damaged_bookmark_repeats_messages_and_loses_none(live, tmp_path):
    live.publish(range(10))
    read_all_and_leave(live)
    (file,) = tmp_path.glob(f"{live.link.topic}.*/0.log")
    file.write_bytes(zero_the_end(file.read_bytes(), HEAD))
    assert values(live.subscriber(attempt=2, finishing=lambda: True)) == list(range(10))


def test_whole_streams_that_retention_took_are_not_passed_over_in_silence(tmp_path):
    with closing(connect({"SKERRY_QUEUES": str(tmp_path)})) as broker:
        live = Live(broker, is_global=True, streams=0, retention=1600, since=0)
        for number in range(40):
            live.publish([number])
        assert values(live.subscriber(finishing=lambda: True))[0] > 0
        assert live.heard["dropped"]
