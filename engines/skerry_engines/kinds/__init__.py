"""The kinds of engine, as both launchers see them.

An engine's members start together, in any order, with the island as their working folder. The first one's exit code
is the engine's outcome. When it ends, the others are stopped, after a success once they finish writing.
"""

from collections.abc import Sequence
from typing import Protocol

from skerry_engines.kinds import cache, dask, mpi, process
from skerry_engines.kinds.member import Member, program
from skerry_model.engine import EngineConfig, EngineKind

__all__ = ["Member", "member_count", "members", "private_files"]


class _Kind(Protocol):
    def members(self, engine: EngineConfig, *, python: str, local: bool) -> list[Member]: ...
    def member_count(self, engine: EngineConfig) -> int: ...
    def private_files(self) -> dict[str, bytes]: ...


_KINDS: dict[EngineKind, _Kind] = {"process": process, "dask": dask, "mpi": mpi, "stream": process}


def members(engine: EngineConfig, *, python: str, local: bool, supervisor: Sequence[str] = ()) -> list[Member]:
    """What to start. `python` is the interpreter to name, and `local` says that all members share one host.

    With the command of a `supervisor`, each MPI rank runs under one.
    """
    if engine.kind == "mpi" and supervisor:
        role = "--rank" if local else "--mpiexec-rank"
        engine = engine.model_copy(update={"command": [*supervisor, role, *program(engine, python)]})
    own = _KINDS[engine.kind].members(engine, python=python, local=local)
    return cache.beside(own, engine) if engine.cache else own


def member_count(engine: EngineConfig) -> int:
    """How many members there are, each of which asks for `engine.demand`."""
    return _KINDS[engine.kind].member_count(engine) + bool(engine.cache)


def private_files(engine: EngineConfig) -> dict[str, bytes]:
    """Files to write to the island's private folder before the launch, by name. Each call creates credentials."""
    return _KINDS[engine.kind].private_files() | (cache.private_files() if engine.cache else {})
