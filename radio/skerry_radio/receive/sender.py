"""Playing an observation over SPEAD, in place of a telescope."""

import socket
import time
from contextlib import closing
from itertools import count
from typing import Any

import spead2
import spead2.send

from skerry import Context
from skerry_radio.errors import BadInput
from skerry_radio.formats import given, open_observation
from skerry_radio.receive.dumps import dumps
from skerry_radio.receive.faults import Faults
from skerry_radio.receive.heaps import data_heap, start_heap, stop_heap
from skerry_radio.receive.records import Origin
from skerry_radio.receive.steering import Steering

REPEAT = 0.1  # seconds between start heaps, and between stop heaps
SOCKET_SECONDS = 1.0
PACKET = 1372  # bytes, which an overlay network carries whole


def play(
    ctx: Context,
    address: str,
    rate: float = 100,
    telescope: str = "",
    field: str = "",
    column: str = "DATA",
    packet: int = PACKET,
    lead: float = 1,
    linger: float = 2,
    ignore_unapplied: bool = False,
) -> dict[str, Any]:
    """Stage: in/observation, or else in/simulation, to `address` at `rate` Mbit/s, steering the `telescope` device."""
    finishing, sent = ctx.finishing, 0
    with closing(Sender(address, rate, packet)) as sender:
        steering = Steering(telescope, Faults(ctx.count)) if telescope else None
        opened = time.monotonic()
        try:
            reader = open_observation(given(ctx), ctx.scratch, str(field), column, ignore_unapplied)
            parts = dumps(reader, ctx.scratch)
        except BadInput:
            _end(sender, steering, 0, linger)  # a retry would fail too, so do not keep the receiver waiting for one
            raise
        # A cluster's route to the receiver may come a moment after its address.
        sender.repeat(start_heap(), opened + lead - time.monotonic())
        origin = None
        for part in parts:
            if finishing.is_set():
                break
            origin = origin or Origin(
                telescope=reader.telescope,
                field=reader.field,
                antennas=reader.antennas,
                start=part.time[0],
                notes=list(reader.notes),
            )
            if steering:
                steering.track(reader.field, part)
            sender.send(data_heap(origin, sent, part))
            sent += 1
            ctx.count("heaps")
        _end(sender, steering, sent, linger)
    return {"heaps": sent}


def _end(sender: "Sender", steering: Steering | None, heaps: int, linger: float) -> None:
    sender.repeat(stop_heap(heaps), linger)
    if steering:
        steering.stow()


def _route(host: str, port: int) -> tuple[str, tuple[str, int]]:
    """The local address that leads there, and the endpoint. A socket left unbound would receive on every interface."""
    family, kind, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, kind) as probe:
        probe.connect(address)  # which sends nothing
        return probe.getsockname()[0], (str(address[0]), port)


class Sender:
    def __init__(self, address: str, rate: float, packet: int = PACKET) -> None:
        host, _, port = address.rpartition(":")
        if not (host and port.isdecimal() and 0 < int(port) < 65536):
            raise BadInput(f"`address` must be HOST:PORT, not {address!r}")
        if not (isinstance(rate, int | float) and rate > 0):
            raise BadInput(f"`rate` must be a positive number of Mbit/s, not {rate!r}")
        if not 256 <= packet <= 9200:
            raise BadInput(f"`packet` must be from 256 to 9200 bytes, not {packet}")
        self._endpoint = (host.strip("[]"), int(port))
        per_second = rate * 1e6 / 8
        burst = int(min(per_second / 100, 1 << 16))
        self._config = spead2.send.StreamConfig(max_packet_size=packet, rate=per_second, burst_size=burst)
        self._pool = spead2.ThreadPool()
        self._numbers = count(1)
        self._stream: spead2.send.UdpStream | None = None
        self._renew_at = 0.0

    def send(self, heap: spead2.send.Heap) -> None:
        # Address translation can hold a socket's packets to a pod that has gone. A new socket finds its successor.
        if self._stream is None or time.monotonic() > self._renew_at:
            source, target = _route(*self._endpoint)
            self._stream = spead2.send.UdpStream(
                self._pool, [target], self._config, buffer_size=0, interface_address=source
            )
            self._renew_at = time.monotonic() + SOCKET_SECONDS
        self._stream.send_heap(heap, next(self._numbers))

    def repeat(self, heap: spead2.send.Heap, seconds: float) -> None:
        """Sends it once, then repeats it for that long, in case the receiver is not listening yet."""
        deadline = time.monotonic() + seconds
        self.send(heap)
        while time.monotonic() < deadline:
            time.sleep(REPEAT)
            self.send(heap)

    def close(self) -> None:
        self._stream = None  # one that is alive when Python exits hangs the process
