"""The stage that receives."""

import math
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from queue import Queue
from threading import Event
from typing import TYPE_CHECKING, Any

from skerry import Context
from skerry_radio.errors import BadInput
from skerry_radio.receive.faults import Faults
from skerry_radio.receive.ftp import FtpSource
from skerry_radio.receive.heaps import Stop
from skerry_radio.receive.records import Record
from skerry_radio.receive.source import ThreadedSource
from skerry_radio.receive.spead import BATCH_HEAPS, RING_HEAPS, SpeadSource
from skerry_radio.receive.stream import Stream

if TYPE_CHECKING:
    from skerry_radio.receive.state import TangoSource

TICK = 0.02
INBOX_RECORDS = 16
CONNECTING = 5.0  # seconds that `ready` waits for the TANGO devices
# Of the 30 s that a finished block allows: the longest wait for late records, and then for the sources to end.
FINISHING_HOLD, WINDING_DOWN = 2.0, 15.0


def receive(
    ctx: Context, tango: Sequence[str] = (), ftp: str = "", queue: str = "", hold: float = 0.25, idle: float = 600
) -> dict[str, Any]:
    """Stage: SPEAD from the port `data`, the `tango` attributes and the `ftp` folder, to out/stream and `queue`."""
    if isinstance(tango, str):
        tango = [tango]
    if not all(isinstance(each, str) for each in tango):
        raise BadInput(f"`tango` must list the names of attributes, not {tango!r}")
    if not ("data" in ctx.ports or tango or ftp):
        raise BadInput("there is nothing to receive: give the stage a UDP port named `data`, or `tango`, or `ftp`")
    if not (hold >= 0 and idle > 0):
        raise BadInput(f"`hold` must be 0 or more seconds and `idle` more than 0, not {hold} and {idle}")
    finishing, faults = ctx.finishing, Faults(ctx.count)
    with ExitStack() as cleanup:
        spead = None
        if "data" in ctx.ports:  # first of all, so that heaps gather while the rest starts
            spead = cleanup.enter_context(closing(SpeadSource(ctx.host, ctx.ports["data"], faults)))
        publish = ctx.queue(queue).put if queue else None
        stream = cleanup.enter_context(closing(Stream(ctx.outputs["stream"], hold, ctx.count, faults, publish)))
        reception = Reception(stream, spead)
        cleanup.callback(reception.close_sources)
        if ftp:
            reception.sources.append(FtpSource(ftp, stream.files, reception.inbox.put, faults))
        devices = _follow(tango, reception, faults)

        deadline = time.monotonic() + CONNECTING
        while not all(each.connected.is_set() for each in devices) and time.monotonic() < deadline:
            reception.turn()
        ctx.ready()
        reception.last_arrival = time.monotonic()
        while not (ended := reception.ended(idle) or (finishing.is_set() and "finished")):
            reception.turn()
        if not reception.drain(hold, finishing):
            faults.add("unfinishedSources", f"a source was still busy {WINDING_DOWN:.0f} s after the stream's end")
    return stream.conclude(ended, reception.stop.heaps if reception.stop else None)


def _follow(attributes: Sequence[str], reception: "Reception", faults: Faults) -> list["TangoSource"]:
    if not attributes:
        return []
    from skerry_radio.receive.state import TangoSource  # PyTango takes 80 MB

    devices = [TangoSource(attribute, reception.inbox.put, faults) for attribute in attributes]
    reception.sources += devices
    return devices


class Reception:
    """Moves records from the sources into the stream. Only this thread touches the stream."""

    def __init__(self, stream: Stream, spead: SpeadSource | None) -> None:
        self.inbox: Queue[Record] = Queue(INBOX_RECORDS)
        self.sources: list[ThreadedSource] = []
        self.last_arrival = time.monotonic()
        self.stop: Stop | None = None
        self._stream = stream
        self._spead = spead

    def turn(self) -> bool:
        """One pass over the sources. Returns whether any record arrived."""
        waiting = self.inbox.qsize()
        for _ in range(waiting):
            self._stream.add(self.inbox.get())
        if self._spead:
            # Telescope state keeps changing after the visibilities stop, so it does not reset `idle`.
            if arrived := self._spead.wait(0 if waiting else TICK):
                self._take(self._spead)
        elif not (arrived := bool(waiting)):
            time.sleep(TICK)
        # While a source has a backlog, it may hold records that came in time to overtake those that wait.
        if self.inbox.empty() and not (self._spead and self._spead.wait(0)):
            self._stream.flush(time.monotonic())
        if arrived:
            self.last_arrival = time.monotonic()
        return arrived or bool(waiting)

    def ended(self, idle: float) -> str | None:
        if self.stop:
            return "stop heap"
        if time.monotonic() > self.last_arrival + idle:
            self.turn()  # a slow pass must not count as idle time
        return "idle" if time.monotonic() > self.last_arrival + idle else None

    def drain(self, hold: float, finishing: Event) -> bool:
        """Drains the sources, and returns whether they all ended."""
        began = time.monotonic()
        if self.stop and not self.sources:  # the only source has said that nothing earlier is on its way
            self._stream.flush(math.inf)
        while time.monotonic() - began < (min(hold, FINISHING_HOLD) if finishing.is_set() else hold):
            self.turn()
        self.close_sources()
        deadline = time.monotonic() + WINDING_DOWN
        while any(source.is_alive() for source in self.sources) and time.monotonic() < deadline:
            self.turn()
        # A sender may never stop, so take only as many heaps as can already be buffered.
        for _ in range(RING_HEAPS // BATCH_HEAPS + 1):
            if not self.turn():
                break
        return not any(source.is_alive() for source in self.sources)

    def close_sources(self) -> None:
        for source in self.sources:
            source.close()

    def _take(self, spead: SpeadSource) -> None:
        for taken in spead.take():
            if not isinstance(taken, Stop):
                self._stream.add(taken)
            elif self.stop is None or taken.heaps is not None:  # a bare stop heap may follow the one with the count
                self.stop = taken
