"""The files in an island that record how far each MPI rank has got, and which one failed."""

import json
import os
from contextlib import suppress

from skerry_engines.supervisor.notes import FOLDER, remove_file

IN_FUNCTION = "in-function"
"""From the runtime, until every rank has returned. A command has none, and neither has an older image's function."""
COLLECTIVES = "collectives"
"""From the runtime, once the function has returned: how many collective calls it made."""
INITIALIZED = "initialized"
"""From a rank's supervisor: it has called MPI_Init."""
ENDED = "ended"
"""From a rank's supervisor: it has exited with code 0."""

UNFINALIZED_GRACE = 10
"""Seconds for the others to end, once a rank has left MPI without finalizing."""
NO_INIT = "ended without calling MPI_Init, in which the others wait for it"
NO_FINALIZE = "ended without calling MPI_Finalize, while others still ran"


def write(kind: str, rank: int, value: int = 0, island: str = ".") -> None:
    """The name holds all, so that one listing reads every rank's, past what a network file system has cached."""
    with suppress(OSError):
        os.close(os.open(f"{island}/{FOLDER}/mpi-{kind}.{rank}.{value}", os.O_CREAT | os.O_WRONLY, 0o666))


def remove(kind: str, rank: int, island: str = ".") -> None:
    remove_file(f"{island}/{FOLDER}/mpi-{kind}.{rank}.0")


def read(kind: str, island: str = ".") -> dict[int, int]:
    """The value of each rank that has such a note."""
    try:
        names = [name.split(".") for name in os.listdir(f"{island}/{FOLDER}")]
    except OSError:
        return {}
    return {int(name[1]): int(name[2]) for name in names if name[0] == f"mpi-{kind}"}


def fail(rank: int, code: int, how: str) -> int:
    """Leaves the outcome, unless a function or another rank has, and gives the code."""
    message = f"rank {rank} {how}"
    with suppress(OSError), open(f"{FOLDER}/outcome.json", "x") as file:
        json.dump({"format": 1, "exitCode": code, "rank": rank, "message": message}, file)
    with suppress(OSError):
        os.write(2, f"skerry: {message}\n".encode())
    return code
