"""Starts every rank with a socket pair to the PMI server, and ends them all when one fails."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue

from skerry_engines.local_mpi.pmi import PmiServer
from skerry_engines.supervisor.launch import first_environment
from skerry_engines.supervisor.rank_notes import NO_FINALIZE, NO_INIT, UNFINALIZED_GRACE, fail


class Ranks:
    def __init__(self, count: int, per_pod: int) -> None:
        self._count, self._per_pod = count, per_pod
        self._environment = first_environment() if sys.platform == "linux" else dict(os.environ)
        self._server = PmiServer(count, per_pod, lambda rank, code: self._ended.put((rank, code)))
        self._running: dict[int, subprocess.Popen[bytes]] = {}
        self._ended: SimpleQueue[tuple[int, int]] = SimpleQueue()

    def run(self, command: list[str]) -> int:
        """Gives the exit code of the first rank to fail, or 0."""
        try:
            for rank in range(self._count):
                self._start(rank, command)
            # The program decides what comes of SIGTERM.
            signal.signal(signal.SIGTERM, lambda number, _: self._signal(number))
            return self._wait()
        finally:
            self._signal(signal.SIGKILL)

    def _start(self, rank: int, command: list[str]) -> None:
        ours, theirs = socket.socketpair()
        place = rank % self._per_pod
        numbers = {
            "PMI_FD": theirs.fileno(),
            "PMI_RANK": rank,
            "PMI_SIZE": self._count,
            "MPI_LOCALRANKID": place,
            "MPI_LOCALNRANKS": min(self._per_pod, self._count - (rank - place)),
        }
        with theirs:
            process = self._running[rank] = subprocess.Popen(
                ["sh", "-c", 'exec "$@"', "sh", *command],
                env=self._environment | {name: str(value) for name, value in numbers.items()},
                pass_fds=[theirs.fileno()],
                process_group=0,
            )
        threading.Thread(target=self._server.serve, args=(rank, ours), daemon=True).start()
        threading.Thread(target=lambda: self._ended.put((rank, process.wait())), daemon=True).start()

    def _wait(self) -> int:
        unfinalized, deadline = 0, None
        outside: list[int] = []  # ended with no MPI_Init, which is fine unless another calls it
        while self._running:
            if outside and self._server.initialized:
                return fail(outside[0], 1, NO_INIT)
            if deadline and time.monotonic() > deadline:
                return fail(unfinalized, 1, NO_FINALIZE)
            try:
                rank, code = self._ended.get(timeout=1)
            except Empty:
                continue
            if code:
                code = code if code > 0 else 128 - code
                return fail(rank, code, f"ended with exit code {code}")
            del self._running[rank]
            if rank not in self._server.initialized:
                outside.append(rank)
            elif rank in self._server.unfinalized and deadline is None:
                unfinalized, deadline = rank, time.monotonic() + UNFINALIZED_GRACE
        return 0

    def _signal(self, number: int) -> None:
        for process in self._running.values():
            with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a zombie
                os.killpg(process.pid, number)


def main() -> None:
    """The arguments are RANKS RANKS_PER_POD PROGRAM..."""
    sys.exit(Ranks(int(sys.argv[1]), int(sys.argv[2])).run(sys.argv[3:]))
