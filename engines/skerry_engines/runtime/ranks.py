"""A function's part in an MPI engine: joining the other ranks, and noticing one that has left too soon."""

from __future__ import annotations

import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable
from functools import partial, wraps
from io import TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from skerry_engines.errors import EngineError
from skerry_engines.supervisor import rank_notes

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

T = TypeVar("T")

_LOOK_EVERY = 1.0  # seconds
_COLLECTIVES = (
    *("barrier", "bcast", "gather", "scatter", "allgather", "alltoall", "reduce", "allreduce", "scan", "exscan"),
    *("Barrier", "Bcast", "Gather", "Scatter", "Allgather", "Alltoall", "Reduce", "Allreduce", "Scan", "Exscan"),
    *("Gatherv", "Scatterv", "Allgatherv", "Alltoallv", "Alltoallw", "Reduce_scatter", "Reduce_scatter_block"),
    *("Dup", "Clone", "Split", "Split_type", "Create_cart"),
)


class Rank:
    def __init__(self, island: Path, number: int, fail: Callable[[EngineError, int], object]) -> None:
        """`fail` gets an error and the rank to blame, from any thread, and must end the process."""
        self._island, self._number, self._fail = str(island), number, fail
        rank_notes.write(rank_notes.IN_FUNCTION, number, island=self._island)
        from mpi4py import MPI

        # Unbuffered, `print` writes a line in pieces, and those of different ranks would mix in their one log.
        cast(TextIOWrapper, sys.stdout).reconfigure(line_buffering=True, write_through=False)
        # The runtime's own messages must never be matched with the function's.
        self._own = MPI.COMM_WORLD.Dup()
        MPI.COMM_WORLD.allreduce(0)  # the first such call holds the GIL while it waits, which would stop `_watch`
        self._calls, self._waits_in = 0, ""
        self._returned = threading.Event()
        self.comm = self._counting(MPI.COMM_WORLD)
        vars(MPI)["COMM_WORLD"] = self.comm  # or ranks that reach it by different names would count differently
        # MPI_Finalize frees this attribute before it waits for the other ranks.
        self._key = MPI.Comm.Create_keyval(delete_fn=self._refuse_finalize)
        MPI.COMM_SELF.Set_attr(self._key, os.getpid())
        threading.Thread(target=self._watch, name="skerry-ranks", daemon=True).start()

    def gather(self, value: T) -> list[T]:
        """Wait until every rank has returned. Rank 0 then gets the others' values."""
        from mpi4py import MPI

        self._returned.set()
        MPI.COMM_SELF.Delete_attr(self._key)
        rank_notes.write(rank_notes.COLLECTIVES, self._number, self._calls, self._island)
        barrier = self._own.Ibarrier()
        while not barrier.Test():  # a blocking call would spin, and take a core from those still at work
            time.sleep(0.002)
        values = self._own.gather(value) or []
        rank_notes.remove(rank_notes.IN_FUNCTION, self._number, self._island)
        return values[1:]

    def _refuse_finalize(self, _comm: object, _key: int, pid: int) -> None:
        if os.getpid() == pid and not self._returned.is_set():
            error = EngineError("The function called MPI.Finalize. Leave that to Skerry, which needs MPI afterwards.")
            self._fail(error, self._number)

    def _counting(self, world: Intracomm) -> Intracomm:
        """The same communicator. Every rank must make the same collective calls on it, in the same order."""

        def counted(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
            @wraps(method)
            def call(comm: Intracomm, /, *args: Any, **kwargs: Any) -> Any:
                if comm is not self.comm:  # one that was made from it
                    return method(comm, *args, **kwargs)
                self._calls += 1
                self._waits_in = name
                try:
                    return method(comm, *args, **kwargs)
                finally:
                    self._waits_in = ""

            return call

        base = type(world)
        methods = {name: counted(name, getattr(base, name)) for name in _COLLECTIVES}
        methods["__reduce__"] = lambda comm: "COMM_WORLD" if comm is self.comm else base.__reduce__(comm)
        counting = type(base.__name__, (base,), {"__module__": base.__module__, "__slots__": (), **methods})
        return cast("Intracomm", counting(world))

    def _watch(self) -> None:
        """A rank may return long before the others, but not before a collective call in which one waits."""
        before = None
        while not self._returned.wait(_LOOK_EVERY):
            calls, name = now = self._calls, self._waits_in
            if name and now == before:
                for rank, made in sorted(rank_notes.read(rank_notes.COLLECTIVES, self._island).items()):
                    if made < calls:
                        message = f"The function ended without the `{name}` in which rank {self._number} waits for it."
                        self._fail(EngineError(message), rank)
            before = now


class SkipFinalize:
    """Ends a fork as it is freed. mpi4py would next call MPI_Finalize, over the connections of the rank itself."""

    def __init__(self, code: int) -> None:
        self._exit = partial(ctypes.PyDLL(None).exit, code)
        vars(sys)["_skerry_skip_finalize"] = self  # the last module to be cleared, so the fork's files close first

    def __del__(self) -> None:
        self._exit()
