"""The manual's Python fragments, with the names that they leave to the reader filled in."""

import socket
import threading
from contextlib import contextmanager
from types import SimpleNamespace

from skerry.flow import Stateful, source
from skerry.testing import run
from tests.manual.pages import examples


def defined(page, start, **names):
    [example] = [each for each in examples(page, "python") if start in each]
    exec(example, names)
    return SimpleNamespace(**names)


def test_the_flow(tmp_path):
    names = {"look_up": lambda n: 2 * n, "is_new": lambda n: n > 2, "name_of": lambda n: f"J{n}"}
    match = defined("flows.md", "def match", **names).match
    done = run(match, engine="stream", queues={"candidates": [1, 2, 3]}, publishes=["alerts"], journal=tmp_path)
    assert done.result == {"names": ["J4", "J6"]}
    assert [message.value for message in done.published["alerts"]] == [4, 6]


def test_the_stateful_activity():
    peak = defined("flows.md", "class Peak", Stateful=Stateful, Spectrum=list, measure=max).Peak
    assert source([[1, 3], [2], [5, 0]]).stateful(peak).collect("peaks").run() == {"peaks": [3, 5]}


def test_the_queue():
    solve = defined("queues.md", "def solve", fit=sum).solve
    done = run(solve, queues={"visibilities": [[1, 2], [3, 4]]}, publishes=["gains"])
    assert [message.value for message in done.published["gains"]] == [3, 7]


def test_the_receiver():
    finish = threading.Event()

    @contextmanager
    def listen(host, port):
        with socket.socket(type=socket.SOCK_DGRAM) as udp:
            udp.bind((host, port))
            udp.sendto(b"packet", udp.getsockname())
            yield SimpleNamespace(poll=lambda timeout: finish.set() or [udp.recv(100)])

    receive = defined("realtime.md", "def run", listen=listen).run
    done = run(receive, outputs=["raw"], publishes=["live"], ports={"data": 0}, finish=finish)
    assert (done.outputs["raw"] / "packets").read_bytes() == b"packet"
    assert [message.value for message in done.published["live"]] == [b"packet"]
