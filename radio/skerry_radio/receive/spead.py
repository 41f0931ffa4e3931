"""Listening for SPEAD on a UDP port."""

import logging
import select
import socket

import spead2
import spead2.recv

from skerry_radio.receive.faults import Faults
from skerry_radio.receive.heaps import Decoder, Stop
from skerry_radio.receive.records import Record

RING_HEAPS = 256
BATCH_HEAPS = 16
SOCKET_BYTES = 64 << 20  # the kernel grants up to net.core.rmem_max

# spead2 says this for every heap of an overrun, which would drown the log. SpeadSource counts them.
logging.getLogger("spead2").addFilter(lambda line: not line.getMessage().startswith("worker thread blocked"))


def open_stream(host: str, port: int) -> spead2.recv.Stream:
    """spead2's own thread empties the socket into a ring of heaps, whatever Python is doing."""
    pool = spead2.MemoryPool(256 << 10, 2 << 20, RING_HEAPS + 64, 0)  # fresh pages cost more than the copy into them
    pool.warn_on_empty = False
    config = spead2.recv.StreamConfig(
        max_heaps=8, stop_on_stop_item=False, allow_out_of_order=True, memory_allocator=pool
    )
    ring = spead2.recv.RingStreamConfig(heaps=RING_HEAPS, contiguous_only=False)
    stream = spead2.recv.Stream(spead2.ThreadPool(), config, ring)
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, SOCKET_BYTES)
        listener.bind((host, port))
        stream.add_udp_reader(listener)
    return stream


class SpeadSource:
    def __init__(self, host: str, port: int, faults: Faults) -> None:
        self._stream = open_stream(host, port)
        self._decoder = Decoder()
        self._faults = faults

    def wait(self, seconds: float) -> bool:
        """Whether a heap is there to take."""
        return bool(select.select([self._stream.fd], [], [], seconds)[0])

    def take(self) -> list[Record | Stop]:
        """What some of the waiting heaps hold. Several at a time, since storing one leaves the CPU's caches cold."""
        if (waiting := self._stream.ringbuffer.size()) == RING_HEAPS:
            self._faults.add("overruns", "heaps come faster than they can be stored, so packets may be lost")
        heaps = [self._stream.get() for _ in range(min(waiting, BATCH_HEAPS))]
        return [taken for heap in heaps for taken in self._decode(heap)]

    def _decode(self, heap: spead2.recv.Heap | spead2.recv.IncompleteHeap) -> list[Record | Stop]:
        if isinstance(heap, spead2.recv.IncompleteHeap):
            self._faults.add("incompleteHeaps", "some of a heap's packets never came")
        else:
            try:
                return self._decoder.decode(heap)
            except Exception as error:  # no heap may end the reception
                self._faults.add("unreadableHeaps", str(error))
        return [Stop(None)] if heap.is_end_of_stream() else []

    def close(self) -> None:
        self._stream.stop()
