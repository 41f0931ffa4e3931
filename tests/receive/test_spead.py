"""SPEAD over real UDP sockets."""

import socket
from contextlib import closing
from dataclasses import replace
from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest
import spead2
import spead2.recv
import spead2.send

from skerry.testing import run
from skerry_radio.errors import BadInput
from skerry_radio.formats import open_observation
from skerry_radio.receive import spead
from skerry_radio.receive.dumps import dumps
from skerry_radio.receive.faults import Faults
from skerry_radio.receive.heaps import FLAVOUR, data_heap, stop_heap
from skerry_radio.receive.receiver import receive
from skerry_radio.receive.records import Record
from skerry_radio.receive.sender import Sender, play
from skerry_radio.split import by_band
from skerry_radio.visibilities import Observation, Visibilities
from tests.radio.observations import random_window, write_uvfits
from tests.receive.streams import ORIGIN, START, dump, receiving, same
from tests.services.ports import free_port
from tests.waiting import wait_until


def counted(done):
    return {name: count for name, count in done.counters.items() if not name.startswith("raw.")}


def packets(heap, number=1000):
    return list(spead2.send.PacketGenerator(heap, number, 1000))


def test_heaps_are_stored_and_published_in_order_and_losses_are_counted(tmp_path):
    with receiving(tmp_path, hold=1) as receiver:
        receiver.send(1, 4, 2, 2)
        done = receiver.stop(7)
    stored = receiver.records()
    published = [Record.from_message(message.value) for message in done.published["raw"]]
    for records in (stored, published):
        assert [(each.sequence, each.late) for each in records] == [(1, False), (2, False), (4, False)]
        assert all(same(each.visibilities, dump(each.sequence)) for each in records)
    assert counted(done) == {"heaps": 3, "lostHeaps": 4, "repeatedHeaps": 1}
    assert done.result["gaps"] == [
        {"firstHeap": 0, "heaps": 1, "after": None, "before": START + 10},
        {"firstHeap": 3, "heaps": 1, "after": START + 20, "before": START + 40},
        {"firstHeap": 5, "heaps": 2, "after": START + 40, "before": None},
    ]
    bands = run(by_band, inputs={"observation": receiver.folder}, outputs=["bands"]).outputs["bands"]
    assert Observation.load(bands / "0").notes == ["4 of 7 heaps were lost in reception."]


def test_a_late_heap_is_kept_and_is_no_longer_lost(tmp_path):
    with receiving(tmp_path) as receiver:
        receiver.send(0, 2)
        receiver.wait_for(2)
        receiver.send(1)
        done = receiver.stop(3)
    assert [(each.sequence, each.late) for each in receiver.records()] == [(0, False), (2, False), (1, True)]
    assert counted(done) == {"heaps": 3, "lateHeaps": 1, "lostHeaps": 0}


def test_what_cannot_be_stored_is_counted_and_reception_goes_on(tmp_path):
    with receiving(tmp_path) as receiver, socket.socket(type=socket.SOCK_DGRAM) as wire:
        receiver.send(0)
        receiver.wait_for(1)
        for packet in [b"not SPEAD", *packets(data_heap(ORIGIN, 1, dump(1)))[:-1]]:
            wire.sendto(packet, ("127.0.0.1", receiver.port))
        receiver.sender.send(data_heap(ORIGIN, 2, replace(dump(2), uvw=np.zeros((5, 3)))))
        receiver.send(3, origin=ORIGIN.model_copy(update={"start": START + 86400}))
        receiver.send(*range(4, 14))
        done = receiver.stop(14)
    assert counted(done) == {"heaps": 11, "lostHeaps": 3, "incompleteHeaps": 1, "unreadableHeaps": 1, "foreignHeaps": 1}
    assert "`uvw` has shape (5, 3)" in done.result["faults"]["unreadableHeaps"]


def test_any_spead_sender_will_do_once_its_descriptors_have_come(tmp_path):
    part, items = dump(0), spead2.send.ItemGroup(flavour=FLAVOUR)
    text = ORIGIN.model_dump_json()
    items.add_item(None, "observation", "", (None,), format=[("c", 8)], value=text)
    items.add_item(None, "sequence", "", (), format=[("u", 48)], value=0)
    for name, value in (vars(part) | {"time": START}).items():
        swapped = np.asarray(value).astype(np.asarray(value).dtype.newbyteorder())
        items.add_item(None, name, "", swapped.shape, swapped.dtype, value=swapped)
    with receiving(tmp_path) as receiver:
        for sequence, descriptors in enumerate(["none", "all", "none"]):
            items["sequence"].value = sequence
            receiver.sender.send(items.get_heap(descriptors=descriptors, data="all"))
        receiver.sender.send(items.get_end())
        done = receiver.done()
    assert [each.sequence for each in receiver.records()] == [1, 2]
    assert all(same(each.visibilities, part) for each in receiver.records())
    assert (done.result["lostHeaps"], done.result["sentHeaps"], done.counters["unreadableHeaps"]) == (1, None, 1)


def test_a_stop_heap_may_carry_the_last_data(tmp_path):
    last = data_heap(ORIGIN, 0, dump(0))
    last.add_end()
    with receiving(tmp_path) as receiver:
        receiver.sender.send(last)
        done = receiver.done()
    assert (done.result["ended"], done.result["heaps"]) == ("stop heap", 1)


def test_a_bare_stop_heap_does_not_erase_the_senders_count(tmp_path):
    with receiving(tmp_path, hold=1) as receiver:
        receiver.send(0)
        receiver.sender.send(stop_heap(3))
        receiver.sender.send(spead2.send.ItemGroup(flavour=FLAVOUR).get_end())
        done = receiver.done()
    assert (done.result["sentHeaps"], done.result["lostHeaps"]) == (3, 2)


def test_finishing_stores_what_is_held_without_waiting_out_a_long_hold(tmp_path):
    with receiving(tmp_path, hold=70) as receiver:
        receiver.send(0, 1)
        receiver.finish.set()
        done = receiver.done()
    assert (done.result["ended"], done.result["heaps"]) == ("finished", 2)


@pytest.mark.parametrize("name", ["window", "observation"])
def test_a_number_that_does_not_fit_its_item_costs_one_heap(tmp_path, name):
    items = spead2.send.ItemGroup(flavour=FLAVOUR)
    items.add_item(0x7000, name, "", (), format=[("u", 48)], value=1 << 40)
    heap = data_heap(ORIGIN, 0, dump(0))
    items.add_to_heap(heap)
    with receiving(tmp_path) as receiver:
        receiver.sender.send(heap)
        receiver.send(1)
        done = receiver.stop(2)
    assert counted(done) == {"heaps": 1, "lostHeaps": 1, "unreadableHeaps": 1}


def test_an_overrun_is_counted(monkeypatch):
    monkeypatch.setattr(spead, "RING_HEAPS", 2)
    port, faults = free_port(socket.SOCK_DGRAM), Faults(lambda kind: None)
    with (
        closing(spead.SpeadSource("127.0.0.1", port, faults)) as source,
        closing(Sender(f"127.0.0.1:{port}", 100)) as sender,
    ):
        for number in range(2):
            sender.send(data_heap(ORIGIN, number, dump(number)))
        wait_until(lambda: source._stream.ringbuffer.size() == 2)
        assert [each.sequence for each in source.take()] == [0, 1]
    assert list(faults.latest) == ["overruns"]


def test_plain_spead2_reads_our_heaps():
    stream, items = spead2.recv.Stream(spead2.ThreadPool()), spead2.ItemGroup()
    stream.add_buffer_reader(b"".join(packets(data_heap(ORIGIN, 7, dump(7)))))
    items.update(stream.get())
    assert items["sequence"].value == 7 and np.array_equal(items["data"].value, dump(7).data)


@pytest.mark.parametrize("how", ["finished", "stop heap", "idle"])
def test_a_stream_that_carried_nothing_ends_and_its_dependant_says_so(tmp_path, how):
    with receiving(tmp_path, idle=0.1 if how == "idle" else 600) as receiver:
        if how == "finished":
            receiver.finish.set()
        done = receiver.stop(0) if how == "stop heap" else receiver.done()
    assert (done.result["ended"], done.result["heaps"], done.published["raw"]) == (how, 0, [])
    with pytest.raises(BadInput, match=f"the stream carried no visibilities .ended: {how}"):
        run(by_band, inputs={"observation": receiver.folder}, outputs=["bands"])


def test_an_observation_is_played_in_order_of_time_whatever_its_rows(tmp_path, monkeypatch):
    monkeypatch.setattr("skerry_radio.formats.reader.CHUNK_BYTES", 2000)
    shuffle = np.random.default_rng(0).permutation(30)
    windows = [random_window((1e9 * n, 1.1e9 * n), window=n - 1).select(shuffle) for n in (1, 2)]
    reader = open_observation(write_uvfits(tmp_path / "shuffled.uvfits", windows), tmp_path)
    parts = list(dumps(reader, tmp_path))
    times = np.concatenate([part.time for part in parts])
    assert (np.diff(times) >= 0).all() and all(len(set(part.time)) == 1 for part in parts)
    for window in windows:
        played = Visibilities.joined([part for part in parts if part.window == window.window])
        assert np.array_equal(np.sort(played.data, axis=None), np.sort(window.data, axis=None))


def test_a_sender_that_cannot_read_its_observation_ends_the_stream(tmp_path):
    (tmp_path / "notes.txt").write_text("no observation")
    with receiving(tmp_path / "island") as receiver:
        # Not under `run`, since two at once would not agree on the working folder.
        ctx = SimpleNamespace(inputs={"observation": tmp_path / "notes.txt"}, scratch=tmp_path, finishing=Event())
        with pytest.raises(BadInput, match="found no UVFITS"):
            play(ctx, f"127.0.0.1:{receiver.port}", linger=0)
        assert receiver.done().result["ended"] == "stop heap"


@pytest.mark.parametrize(
    ("stage", "arguments", "message"),
    [
        (receive, {}, "nothing to receive"),
        (receive, {"ftp": "/incoming"}, "must name a folder"),
        (receive, {"ftp": "ftp://dish:pass#word@127.0.0.1/"}, "%23 for #"),
        (receive, {"tango": [7]}, "names of attributes"),
        (receive, {"ftp": "ftp://127.0.0.1/", "idle": 0}, "`idle` more than 0"),
        (play, {"address": "127.0.0.1"}, "HOST:PORT"),
        (play, {"address": "127.0.0.1:9", "rate": 0}, "positive number of Mbit/s"),
    ],
)
def test_bad_arguments(stage, arguments, message):
    with pytest.raises(BadInput, match=message):
        run(stage, outputs=["stream"], arguments=arguments)
