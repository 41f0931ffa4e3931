"""A receiver at work in a thread of the test, and heaps to send it."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np

from skerry.testing import run
from skerry_radio.receive.heaps import data_heap, stop_heap
from skerry_radio.receive.receiver import receive
from skerry_radio.receive.recording import read_records
from skerry_radio.receive.records import Origin, Record
from skerry_radio.receive.sender import Sender
from tests.radio.observations import FIELD, random_window
from tests.services.ports import free_port
from tests.waiting import wait_until

START = 5e9
ORIGIN = Origin(telescope="test", field=FIELD, antennas=list("abcd"), start=START)


def dump(number, rows=6):
    """Heap `number` of an observation with one every 10 s."""
    part = random_window(rows=rows, seed=number)
    places = {name: getattr(part, name).astype(np.int32) for name in ("channels", "antenna1", "antenna2")}
    return replace(part, time=np.full(rows, START + 10 * number), **places)


def heap_record(number):
    return Record("spead", START + 10 * number, ORIGIN.model_dump_json(), sequence=number, visibilities=dump(number))


def same(one, other):
    return all(np.array_equal(value, getattr(other, name)) for name, value in vars(one).items())


class Receiving:
    def __init__(self, island, port, sender, finish, future):
        self.folder, self.port, self.sender, self.finish = island / "out/stream", port, sender, finish
        self._future = future

    def records(self, source=None):
        return [each for each in read_records(self.folder) if source in (None, each.source)]

    def wait_for(self, count, source=None):
        wait_until(lambda: len(self.records(source)) >= count)

    def send(self, *numbers, origin=ORIGIN):
        for number in numbers:
            self.sender.send(data_heap(origin, number, dump(number)))

    def stop(self, heaps):
        self.sender.send(stop_heap(heaps))
        return self.done()

    def done(self):
        return self._future.result(timeout=60)


@contextmanager
def receiving(island, spead=True, **arguments):
    port, finish = free_port(socket.SOCK_DGRAM), threading.Event()
    options = {"outputs": ["stream"], "publishes": ["raw"], "ports": {"data": port} if spead else {}}
    with ThreadPoolExecutor(1) as pool, closing(Sender(f"127.0.0.1:{port}", 100)) as sender:
        arguments = {"queue": "raw", "hold": 0.02} | arguments
        future = pool.submit(run, receive, arguments=arguments, finish=finish, island=island, **options)
        try:
            wait_until(lambda: future.done() or (island / "out/stream/0.arrows").exists())  # it listens before that
            yield Receiving(island, port, sender, finish, future)
        finally:
            finish.set()
