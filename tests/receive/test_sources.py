"""FTP and TANGO against real servers."""

import json
import os
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest
import tango
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import FTPHandler
from pyftpdlib.ioloop import IOLoop
from pyftpdlib.servers import FTPServer

from skerry.testing import run
from skerry_radio.receive import device, state
from skerry_radio.receive.faults import Faults
from skerry_radio.receive.ftp import PIECE_BYTES, FtpSource, completed
from skerry_radio.receive.steering import Steering
from skerry_radio.receive.stream import Stream
from skerry_radio.receive.telescope import serve
from tests.radio.observations import FIELD
from tests.receive.streams import START, dump, receiving
from tests.services.ports import free_port
from tests.waiting import wait_until

MLSD, RETR = FTPHandler.ftp_MLSD, FTPHandler.ftp_RETR


@pytest.fixture
def handler():
    class Handler(FTPHandler):
        authorizer = DummyAuthorizer()
        auth_failed_timeout = 0.001
        proto_cmds = dict(FTPHandler.proto_cmds)
        unicode_errors = "surrogateescape"

    return Handler


@pytest.fixture
def ftp(tmp_path, handler):
    """A folder, and its URL on a server that asks for a password."""
    folder = tmp_path / "server" / "in coming"
    folder.mkdir(parents=True)
    handler.authorizer.add_user("dish", "p@ss", str(folder.parent))
    server, stop = FTPServer(("127.0.0.1", 0), handler, ioloop=IOLoop()), threading.Event()

    def serve_files():
        while not stop.is_set():
            server.ioloop.loop(0.02, blocking=False)
        server.close_all()

    (thread := threading.Thread(target=serve_files)).start()
    yield folder, f"ftp://dish:p%40ss@127.0.0.1:{server.address[1]}/in%20coming"
    stop.set()
    thread.join()


@contextmanager
def telescope(address):
    with subprocess.Popen([sys.executable, "-m", device.__name__, address], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout.readline().decode().strip() == device.READY
            yield Steering(address, Faults(pytest.fail))
        finally:
            server.kill()


def look_once(url):
    fetched, faults = [], Faults(lambda kind: None)
    source = FtpSource(url, (), fetched.append, faults)
    source.close()
    wait_until(lambda: not source.is_alive())
    return fetched, faults.latest


def pointing(address):
    return f"tango://{address}/{device.NAME}/pointing#dbase=no"


def test_files_arrive_whole_once_and_again_when_they_change(tmp_path, ftp, monkeypatch):
    folder, url = ftp
    files = {"large [1].bin": os.urandom(PIECE_BYTES + 200_000), "empty": b"", "météo.txt": b"dry"}
    for name, content in (files | {"upload.part": b"half"}).items():
        (folder / name).write_bytes(content)
    with receiving(tmp_path / "island", spead=False, ftp=url) as receiver:
        receiver.wait_for(4)
        (folder / "météo.txt").write_bytes(b"raining")
        receiver.finish.set()
        done = receiver.done()
    *first, changed = receiver.records()
    assert {name: b"".join(each.content for each in first if each.name == name) for name in files} == files
    assert (changed.content, len(first), done.result["files"], done.result["faults"]) == (b"raining", 4, 4, {})

    (folder / "new").write_bytes(b"since the restart")
    stream, fetched = Stream(receiver.folder, 0, print, Faults(pytest.fail), None), []
    stream.close()
    monkeypatch.setenv("FTP_PASSWORD", "p@ss")
    source = FtpSource(url.replace(":p%40ss", ""), stream.files, fetched.append, Faults(pytest.fail))
    source.close()
    wait_until(lambda: not source.is_alive())
    assert [each.name for each in fetched] == ["new"]


def test_three_protocols_merge_in_order_of_time(tmp_path, ftp):
    folder, url = ftp
    address = f"127.0.0.1:{free_port()}"
    with telescope(address) as steering:
        steering.track(FIELD, dump(0))
        with receiving(tmp_path / "island", tango=[pointing(address)], ftp=url, hold=2) as receiver:
            receiver.wait_for(1, "tango")
            receiver.send(2, 1, 0)
            steering.track(FIELD, dump(1))
            steering.track(FIELD, dump(2))
            (folder / "log").write_text("calm")
            done = receiver.stop(3)
    records = receiver.records()
    assert [each.source for each in records if each.source != "ftp"] == ["tango", "spead"] * 3
    assert [each.time for each in records] == sorted(each.time for each in records)
    assert [each.time - START for each in receiver.records("tango")] == pytest.approx([0, 10, 20], abs=0.01)
    assert json.loads(records[0].text) == {"value": [FIELD.ra, FIELD.dec], "quality": "ATTR_VALID"}
    assert Counter(message.value["source"] for message in done.published["raw"]) == {"tango": 3, "spead": 3, "ftp": 1}


def test_sources_that_fail_cost_no_heaps_and_a_device_may_come_late(tmp_path, ftp, monkeypatch):
    monkeypatch.setattr("skerry_radio.receive.receiver.CONNECTING", 0)
    address = f"127.0.0.1:{free_port()}"
    with receiving(tmp_path / "island", tango=[pointing(address)], ftp=ftp[1].replace("p%40ss", "wrong")) as receiver:
        receiver.send(0, 1)
        receiver.wait_for(2)
        with telescope(address) as steering:
            steering.track(FIELD, dump(2))
            receiver.wait_for(1, "tango")
            done = receiver.stop(2)
    assert (done.result["heaps"], done.result["stateChanges"]) == (2, 1)
    assert "530" in done.result["faults"]["ftpErrors"] and "wrong" not in json.dumps(done.result)


def test_a_telescope_that_nobody_steers_ends():
    done = run(serve, ports={"tango": free_port()}, arguments={"idle": 0.2})
    assert done.result == {"ended": "idle"}


@pytest.mark.parametrize("listing", ["MLSD", "LIST"])
def test_links_and_names_in_any_encoding_arrive_from_any_server(ftp, handler, listing):
    folder, url = ftp
    if listing == "LIST":
        del handler.proto_cmds["MLSD"]
    (folder / "voilà  *?.txt").write_bytes(b"in UTF-8")
    (folder / os.fsdecode(b"caf\xe9")).write_bytes(b"in Latin-1")
    (folder / "latest").symlink_to("voilà  *?.txt")
    (folder / "up").symlink_to("..")
    fetched, faults = look_once(url)
    assert {each.name: each.content for each in fetched if completed(each)} == {
        "voilà  *?.txt": b"in UTF-8",
        "caf\\xe9": b"in Latin-1",
        "latest": b"in UTF-8",
    }
    assert not faults


@pytest.mark.parametrize("missing", [[], ["MLSD"], ["MLSD", "MDTM"]], ids=["MLSD", "MDTM", "LIST"])
def test_a_change_that_keeps_the_size_and_the_minute_is_fetched(ftp, handler, missing):
    for command in missing:
        del handler.proto_cmds[command]
    (folder, url), fetched, minute = ftp, [], time.time() // 60 * 60 - 60

    def write(path, content, second):
        (part := path.with_suffix(".part")).write_bytes(content)
        os.utime(part, (minute + second, minute + second))
        part.rename(path)

    listings = []
    handler.pre_process_command = lambda *call: (listings.append(call[2]), FTPHandler.pre_process_command(*call))
    write(folder / "wind", b"10", 1)
    source = FtpSource(url, (), fetched.append, Faults(pytest.fail))
    wait_until(lambda: fetched or ("MDTM" in missing and listings.count("LIST") > 3))
    write(folder / "wind", b"25", 2)
    source.close()
    wait_until(lambda: not source.is_alive())
    assert [each.content for each in fetched] == ([b"25"] if "MDTM" in missing else [b"10", b"25"])


@pytest.mark.parametrize("content", [b"25", b"2", b"250"])
def test_a_file_that_changes_while_it_is_fetched_is_not_called_whole(ftp, handler, content):
    (path := ftp[0] / "wind").write_bytes(b"10")
    os.utime(path, (1e9, 1e9))
    handler.ftp_RETR = lambda self, name: (path.write_bytes(content), RETR(self, name))[1]
    fetched, faults = look_once(ftp[1])
    assert not any(map(completed, fetched)) and "changed while it was fetched" in faults["ftpErrors"]


def test_a_folder_that_cannot_be_listed_is_not_taken_for_empty(ftp, handler):
    assert look_once(ftp[1]) == ([], {})
    assert "550" in look_once(ftp[1] + "/missing")[1]["ftpErrors"]
    handler.ftp_MLSD = lambda self, path: self.respond("450 Busy.") if path.endswith("coming") else MLSD(self, path)
    assert "refused to list" in look_once(ftp[1])[1]["ftpErrors"]


def test_a_busy_file_does_not_hold_up_the_rest(ftp, handler):
    for name in "ab":
        (ftp[0] / name).write_bytes(b"")
    handler.ftp_RETR = lambda self, path: self.respond("450 Busy.") if path.endswith("/a") else RETR(self, path)
    fetched, faults = look_once(ftp[1])
    assert [each.name for each in fetched] == ["b"] and "450" in faults["ftpErrors"]


@pytest.mark.parametrize(
    ("value", "stored"),
    [
        (tango.DevState.ALARM, "ALARM"),
        (np.float32([[1, np.nan], [np.inf, -np.inf]]), [[1, "NaN"], ["Infinity", "-Infinity"]]),
        (("jpeg", b"\x01\x02"), ["jpeg", [1, 2]]),
    ],
)
def test_readings_are_strict_json(value, stored):
    assert json.loads(json.dumps(state._plain(value), allow_nan=False)) == stored
