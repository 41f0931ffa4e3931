"""Order, the count of losses, and what a kill leaves."""

import errno
import math
import os
from collections import Counter
from dataclasses import replace

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skerry_queues import QueueError
from skerry_radio.errors import BadInput
from skerry_radio.formats.received import Received
from skerry_radio.receive.faults import Faults
from skerry_radio.receive.heap_tracker import HeapTracker
from skerry_radio.receive.merge import Merge
from skerry_radio.receive.recording import Recorder, read_records
from skerry_radio.receive.records import Record
from skerry_radio.receive.rows import FORMAT_KEY, SCHEMA, from_row, serialised
from skerry_radio.receive.stream import Stream
from tests.receive.streams import ORIGIN, START, dump, heap_record, same


def attempt(folder, *numbers, publish=None):
    counters = Counter()

    def count(name, amount=1):
        counters[name] += amount

    stream = Stream(folder, 0, count, Faults(count), publish)
    for number in numbers:
        stream.add(heap_record(number))
    stream.close()
    return stream.conclude("idle", None), counters


def test_a_file_cut_at_any_byte_keeps_its_whole_records(tmp_path):
    attempt(tmp_path, 0, 1)
    path = tmp_path / "0.arrows"
    whole, head = path.read_bytes(), SCHEMA.serialize().size
    each = (len(whole) - head) // 2
    for length in range(len(whole) + 1):
        path.write_bytes(whole[:length])
        assert [record.sequence for record in read_records(tmp_path)] == [0, 1][: max(0, length - head) // each]


@pytest.mark.parametrize("length", [0, 3, 100, -1200, -1])
def test_the_next_attempt_mends_the_file_goes_on_and_reports_the_gap(tmp_path, length):
    attempt(tmp_path, 0, 1)
    path = tmp_path / "0.arrows"
    path.write_bytes(path.read_bytes()[:length])
    result, counters = attempt(tmp_path, 3, 4)
    kept = [0] if length < 0 else []
    tables = [pa.ipc.open_stream(tmp_path / f"{number}.arrows").read_all() for number in (0, 1)]
    assert pa.concat_tables(tables)["sequence"].to_pylist() == [*kept, 3, 4]
    assert all(same(record.visibilities, dump(record.sequence)) for record in read_records(tmp_path))
    assert [(gap["firstHeap"], gap["heaps"]) for gap in result["gaps"]] == [(len(kept), 3 - len(kept))]
    assert (result["heaps"], counters) == (len(kept) + 2, {"heaps": 2, "lostHeaps": 3 - len(kept)})


@given(
    st.builds(
        Record,
        source=st.sampled_from(["tango", "ftp"]),
        time=st.floats(allow_nan=False),
        text=st.text(),
        name=st.none() | st.text(),
        sequence=st.none() | st.integers(0, 2**63 - 1),
        content=st.none() | st.binary(),
        visibilities=st.none(),
        late=st.booleans(),
    )
)
def test_arrow_reads_any_row_as_it_was_written(record):
    pieces, size = serialised(record)
    row = pa.ipc.read_record_batch(pa.py_buffer(whole := b"".join(pieces)), SCHEMA)
    row.validate(full=True)
    assert (from_row(row), size) == (record, len(whole))


def test_a_write_that_the_kernel_cuts_short_is_completed(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "writev", lambda file, pieces: os.write(file, b"".join(pieces)[:1001]))
    attempt(tmp_path, 0, 1)
    assert [same(record.visibilities, dump(record.sequence)) for record in read_records(tmp_path)] == [True, True]


def test_nothing_is_written_after_a_record_that_a_full_disk_cut_short(tmp_path, monkeypatch):
    def fill_the_disk(file, pieces):
        os.write(file, b"".join(pieces)[:-100])
        monkeypatch.undo()  # there is disk space again at once
        raise OSError(errno.ENOSPC, "No space left on device")

    recorder = Recorder(tmp_path)
    recorder.write(heap_record(0))
    monkeypatch.setattr(os, "writev", fill_the_disk)
    for call in lambda: recorder.write(heap_record(1)), lambda: recorder.write(heap_record(2)), recorder.close:
        with pytest.raises(OSError, match="No space"):
            call()
    assert [record.sequence for record in read_records(tmp_path)] == [0]


def test_a_queue_that_fails_costs_the_stored_stream_nothing(tmp_path):
    def refuse(message):
        raise QueueError("the broker refused the login")

    result, counters = attempt(tmp_path, 0, 1, 2, publish=refuse)
    assert [record.sequence for record in read_records(tmp_path)] == [0, 1, 2]
    assert counters == {"heaps": 3, "publishErrors": 3}
    assert result["faults"] == {"publishErrors": "the broker refused the login"}


def test_a_damaged_file_and_another_format_are_refused(tmp_path):
    recorder = Recorder(tmp_path)
    for number in range(3):
        recorder.write(heap_record(number))
    recorder.close()
    path, head = tmp_path / "0.arrows", SCHEMA.serialize().size
    whole = path.read_bytes()
    path.write_bytes(whole[: head + 8] + b"\xee" * 64 + whole[head + 72 :])
    with pytest.raises(BadInput, match="is damaged"):
        list(read_records(tmp_path))
    path.write_bytes(SCHEMA.with_metadata({FORMAT_KEY: "2"}).serialize())
    with pytest.raises(BadInput, match="stream format"):
        list(read_records(tmp_path))


@given(st.lists(st.integers(0, 20)), st.none() | st.integers(0, 25))
def test_the_gaps_are_the_heaps_that_never_came(numbers, sent):
    tracker = HeapTracker()
    tracker.sent = sent
    assert [tracker.add(n, n) for n in numbers] == [n not in numbers[:place] for place, n in enumerate(numbers)]
    missing = [n for n in range(max([sent or 0, *(n + 1 for n in numbers)])) if n not in numbers]
    assert [gap["firstHeap"] + n for gap in tracker.gaps() for n in range(gap["heaps"])] == missing
    assert tracker.lost == len(missing)
    for gap in tracker.gaps():
        assert gap["after"] == (gap["firstHeap"] - 1 if gap["firstHeap"] else None)


@given(st.lists(st.tuples(st.sampled_from(["spead", "tango"]), st.floats(0, 0.9))))
def test_records_delayed_by_less_than_the_hold_come_out_in_order(delays):
    merge, out = Merge(1, Faults(pytest.fail)), []
    records = [(n / 4 + delay, Record(source, n / 4, "")) for n, (source, delay) in enumerate(delays)]
    for arrival, record in sorted(records, key=lambda each: each[0]):
        out += merge.due(arrival)
        merge.add(record, arrival)
    assert [*out, *merge.due(math.inf)] == [record for _, record in records]


def test_memory_is_bounded_whatever_the_hold():
    merge = Merge(1e9, Faults(pytest.fail), limit=10 * heap_record(0).size)
    for number in range(30):
        merge.add(heap_record(number), 0)
        assert [each.sequence for each in merge.due(0)] == ([number - 10] if number >= 10 else [])


@pytest.mark.parametrize(("ahead", "late", "faults"), [(20, True, []), (1e9, False, ["clockErrors"])])
def test_a_heap_is_late_behind_state_unless_that_has_a_wrong_clock(ahead, late, faults):
    counted, out = [], []
    merge = Merge(0, Faults(counted.append))
    for record in (heap_record(0), Record("tango", START + ahead, ""), heap_record(1)):
        merge.add(record, 0)
        out += merge.due(0)
    assert [each.late for each in out] == [False, False, late] and counted == faults


def test_heaps_that_do_not_belong_in_the_stream_are_kept_beside_it(tmp_path):
    renumbered = replace(heap_record(1), sequence=0)
    foreign = replace(heap_record(2), text=ORIGIN.model_copy(update={"start": 1.0}).model_dump_json())
    stream = Stream(tmp_path, 0, lambda *_: None, Faults(lambda *_: None), None)
    for record in (heap_record(0), renumbered, foreign):
        stream.add(record)
    stream.close()
    assert [each.time for each in read_records(tmp_path)] == [heap_record(0).time]
    kept = list(read_records(tmp_path / "left-out"))
    assert len(kept) == 2 and same(kept[0].visibilities, dump(1)) and same(kept[1].visibilities, dump(2))
    with pytest.raises(BadInput, match="several observations"):
        Received(tmp_path / "left-out")


def test_what_the_sender_noted_of_the_data_reaches_the_reader(tmp_path):
    recorder, origin = Recorder(tmp_path), ORIGIN.model_copy(update={"notes": ["Read without applying: gains."]})
    recorder.write(replace(heap_record(0), text=origin.model_dump_json()))
    recorder.close()
    assert origin.notes[0] in Received(tmp_path).notes
