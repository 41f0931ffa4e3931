"""Supervises one MPI rank. `mpiexec` would wait for ever for a server that a rank has left, and kill its writers."""

import os
import subprocess
import time

from skerry_engines.supervisor import notes, rank_notes
from skerry_engines.supervisor.follow import follow
from skerry_engines.supervisor.launch import first_environment
from skerry_engines.supervisor.pmi_relay import PmiRelay
from skerry_engines.supervisor.program import Program, Signals
from skerry_engines.supervisor.subreaper import adopt_orphans

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.005, 0.5  # seconds between looks at the other ranks


class _Rank(Program):
    def __init__(self, pid: int, number: int, signals: Signals) -> None:
        super().__init__(pid, os.getcwd(), notes.MAIN, signals)
        self.number = number

    def reap(self) -> bool:
        """Judges the exit code before the rank's other processes are waited for."""
        was_running, left = self.code is None, super().reap()
        is_clean_exit = was_running and self.code == 0 and not (self.stopped or self.finishing)
        if is_clean_exit and self.number in rank_notes.read(rank_notes.IN_FUNCTION):
            self.code = rank_notes.fail(self.number, 1, "exited with code 0 before its function had returned")
        return left


def supervise_rank(command: list[str], *, under_mpiexec: bool) -> int:
    adopt_orphans()
    signals, env = Signals(), first_environment()
    number, relay = int(env["PMI_RANK"]), None
    if under_mpiexec and "PMI_FD" in env:
        relay = PmiRelay(int(env["PMI_FD"]), lambda: rank_notes.write(rank_notes.INITIALIZED, number))
        env["PMI_FD"] = str(relay.for_rank)
    # It stays in this process group, which is what the proxy signals, and keeps its connection to the proxy.
    child = subprocess.Popen(["sh", "-c", 'exec "$@"', "sh", *command], env=env, close_fds=False)
    rank = _Rank(child.pid, number, signals)
    child.returncode = code = follow(rank)
    if code or relay is None:
        return code
    rank_notes.write(rank_notes.ENDED, number)
    return 0 if relay.finalized or rank.finishing else _await_others(rank, int(env["PMI_SIZE"]), relay)


def _await_others(rank: _Rank, size: int, relay: PmiRelay) -> int:
    """`mpiexec` would let them wait for this one for ever. A laptop's launcher keeps the same rules."""
    began = time.monotonic()
    while len(rank_notes.read(rank_notes.ENDED)) < size:
        waited = time.monotonic() - began
        if not relay.initialized and rank_notes.read(rank_notes.INITIALIZED):
            return rank_notes.fail(rank.number, 1, rank_notes.NO_INIT)
        if relay.initialized and waited > rank_notes.UNFINALIZED_GRACE:
            return rank_notes.fail(rank.number, 1, rank_notes.NO_FINALIZE)
        if rank.signals.wait(min(_LONGEST_PAUSE, _SHORTEST_PAUSE + waited / 10)):
            break
    return 0
