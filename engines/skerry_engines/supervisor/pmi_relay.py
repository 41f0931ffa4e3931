"""Relays between a rank and its proxy, to learn whether it has called MPI_Init and MPI_Finalize."""

import os
import socket
import threading
from collections.abc import Callable
from contextlib import suppress


class PmiRelay:
    def __init__(self, proxy: int, on_init: Callable[[], None]) -> None:
        self.initialized = self.finalized = False
        self._on_init = on_init
        os.set_inheritable(proxy, False)
        ours, self.for_rank = (end.detach() for end in socket.socketpair())
        os.set_inheritable(self.for_rank, True)
        for ends in (ours, proxy), (proxy, ours):
            threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source: int, target: int) -> None:
        with suppress(OSError):
            while data := os.read(source, 65536):  # a request comes whole, and the next only after its answer
                if b"cmd=init" in data:
                    self.initialized, self.finalized = True, False
                    self._on_init()
                self.finalized |= b"cmd=finalize" in data
                while data:
                    data = data[os.write(target, data) :]
