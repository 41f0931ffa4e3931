"""Supervises one MPI rank. `mpiexec` would wait for ever for a server that a rank has left, and kill its writers."""

import os
import subprocess

from skerry_engines.supervisor import notes
from skerry_engines.supervisor.launch import first_environment
from skerry_engines.supervisor.program import Program, Signals
from skerry_engines.supervisor.subreaper import adopt_orphans


def supervise_rank(command: list[str]) -> int:
    adopt_orphans()
    signals = Signals()
    # It stays in this process group, which is what the proxy signals, and keeps its connection to the proxy.
    child = subprocess.Popen(["sh", "-c", 'exec "$@"', "sh", *command], env=first_environment(), close_fds=False)
    child.returncode = Program(child.pid, os.getcwd(), notes.MAIN, signals).follow()
    return child.returncode
