"""Receiving SPEAD to an island, beside bare spead2 writing the same bytes.

    python -m benchmarks.receive
    python -m benchmarks.receive --heaps 1000 --rounds 1    # a quick look

Another process sends 1 MiB heaps over loopback as fast as it can. Each receiver's figure is the
visibility data that it wrote, over the time from the first heap sent to the last written. The sides take turns.
"""

import argparse
import multiprocessing
import os
import socket
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, redirect_stdout
from pathlib import Path

import numpy as np
import spead2.recv

from skerry.testing import run
from skerry_radio.receive.heaps import data_heap, stop_heap
from skerry_radio.receive.receiver import receive
from skerry_radio.receive.records import Origin
from skerry_radio.receive.sender import Sender
from skerry_radio.receive.spead import open_stream
from skerry_radio.simulate import FIELD
from skerry_radio.visibilities import Visibilities
from tests.services.ports import free_port

TARGET = 0.8
ROWS, CHANNELS = 168, 256
ORIGIN = Origin(telescope="benchmark", field=FIELD, antennas=["a", "b"], start=5e9)
PART = Visibilities(
    window=0,
    channels=np.arange(CHANNELS),
    frequencies=1e9 + 1e5 * np.arange(CHANNELS),
    time=np.full(ROWS, 5e9),
    antenna1=np.zeros(ROWS, np.int32),
    antenna2=np.ones(ROWS, np.int32),
    uvw=np.ones((ROWS, 3)),
    data=np.random.default_rng(0).random((ROWS, CHANNELS, 4), np.float32).view(np.complex64),
    weight=np.ones((ROWS, CHANNELS, 2), np.float32),
)


def send(port: int, heaps: int, packet: int, file: Path) -> None:
    """Starts when the receiver has made its file, and leaves the time of that beside it."""
    prepared = [data_heap(ORIGIN, number, PART) for number in range(heaps)]
    while not file.exists():
        time.sleep(0.01)
    with closing(Sender(f"127.0.0.1:{port}", 1e6, packet)) as sender:
        started = time.time()
        for heap in prepared:
            sender.send(heap)
        file.with_name("started").write_text(str(started))
        sender.repeat(stop_heap(heaps), 600)  # until it is ended


def skerry(port: int, island: Path) -> int:
    return int(run(receive, outputs=["stream"], ports={"data": port}, island=island).result["heaps"])


def bare(port: int, island: Path) -> int:
    """The same socket, ring and memory pool. Each heap goes unread to a file, in one write, as Skerry's do."""
    stream, heaps = open_stream("127.0.0.1", port), 0
    (island / "out/stream").mkdir(parents=True)
    with (island / "out/stream/0.arrows").open("wb") as file:
        for heap in stream:
            if heap.is_end_of_stream():
                break
            if isinstance(heap, spead2.recv.Heap):
                heaps += 1
                os.writev(file.fileno(), heap.get_items())  # type: ignore[arg-type]
        os.fsync(file.fileno())
    stream.stop()
    return heaps


def measure(receiver: Callable[[int, Path], int], heaps: int, packet: int) -> tuple[float, int]:
    """Gbit/s written, and heaps lost."""
    port = free_port(socket.SOCK_DGRAM)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "out/stream/0.arrows")
        sender = multiprocessing.get_context("spawn").Process(
            target=send, args=(port, heaps, packet, file), daemon=True
        )
        sender.start()
        with redirect_stdout(None):  # the receiver's warnings of loss
            stored = receiver(port, Path(folder))
        sender.terminate()
        sender.join()
        seconds = file.stat().st_mtime - float(file.with_name("started").read_text())
    return stored * (PART.data.nbytes + PART.weight.nbytes) * 8e-9 / seconds, heaps - stored


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--heaps", type=int, default=2000)
    parser.add_argument("--packet", type=int, default=8972, help="bytes")
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    ratios = []
    for number in range(options.rounds):
        rates = {}
        for receiver in (skerry, bare) if number % 2 else (bare, skerry):
            rates[receiver], lost = measure(receiver, options.heaps, options.packet)
            print(f"{receiver.__name__} {rates[receiver]:.2f} Gbit/s, {lost} heaps lost", end=";  ")
        ratios.append(rates[skerry] / rates[bare])
        print(f"ratio {ratios[-1]:.2f}", flush=True)
    print(f"median ratio {statistics.median(ratios):.2f} (target: at least {TARGET})")


if __name__ == "__main__":
    main()
