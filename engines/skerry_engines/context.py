"""What a stage's function is given."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from skerry_engines.cache import connect_cache
from skerry_engines.errors import EngineError, unknown_name

if TYPE_CHECKING:
    from threading import Event

    from distributed import Client
    from mpi4py.MPI import Intracomm
    from redis import Redis

    from skerry_engines.finishing import FinishSignal
    from skerry_engines.progress import Reporter
    from skerry_model.engine import EngineConfig
    from skerry_queues import Queue


class Folders(dict[str, Path]):
    """A stage's inputs or outputs. The error for an unknown name lists the known ones."""

    def __init__(self, what: str, folders: Iterable[Path]) -> None:
        super().__init__((folder.name, folder) for folder in folders)
        self._what = what

    def __missing__(self, name: str) -> Path:
        raise unknown_name(self._what, name, self)


class Context:
    """A function's view of its Data Island, its Data Queues and its engine. In a test, `skerry.testing` makes one."""

    inputs: dict[str, Path]
    """The read-only folder of each input. An optional input that is absent is left out."""
    outputs: dict[str, Path]
    """The folder of each output, published only if the attempt succeeds."""
    scratch: Path
    """A folder that is gone when the attempt ends."""
    block: str
    stage: str
    attempt: int
    """Counts from 1."""
    index: int | None
    """This instance's place in a `forEach`."""
    host: str
    """The address on which to listen."""
    ports: dict[str, int]
    """The number of each of the stage's ports."""

    def __init__(
        self,
        engine: EngineConfig,
        island: Path,
        *,
        queue: Callable[[str], Queue],
        reporter: Reporter,
        finishing: FinishSignal,
        dask: Client | None = None,
        comm: Intracomm | None = None,
    ) -> None:
        self.inputs = Folders("input", filter(Path.exists, (island / "in" / name for name in engine.inputs)))
        self.outputs = Folders("output", (island / "out" / name for name in engine.outputs))
        self.scratch = island / "scratch"
        self.block = engine.block
        self.stage = engine.stage
        self.attempt = engine.attempt
        self.index = engine.index
        self.host = os.environ.get("SKERRY_HOST", "127.0.0.1")
        self.ports = {name: port.number for name, port in engine.ports.items()}
        self._queue = queue
        self._reporter = reporter
        self._finishing = finishing
        self._dask = dask
        self._comm = comm

    def queue(self, name: str) -> Queue:
        """A queue that the stage publishes or subscribes to. The same name always gives the same object."""
        return self._queue(name)

    @cached_property
    def cache(self) -> Redis:
        """A client of this engine's cache, which has been filled."""
        return connect_cache()

    @property
    def dask(self) -> Client:
        """The client of this engine's Dask cluster, all of whose workers have joined."""
        if self._dask is None:
            raise EngineError("ctx.dask needs a Dask engine: give the stage `engine: {kind: dask, workers: N}`.")
        return self._dask

    @property
    def comm(self) -> Intracomm:
        """The communicator of all this engine's MPI ranks."""
        if self._comm is None:
            raise EngineError("ctx.comm needs an MPI engine: give the stage `engine: {kind: mpi, ranks: N}`.")
        return self._comm

    def progress(self, done: float, total: float | None = None) -> None:
        """Report the stage's progress. This never waits and never fails, so call it as often as you like."""
        self._reporter.progress(done, total)

    def count(self, name: str, amount: int = 1) -> None:
        """Add to a counter, such as of lost packets. The status shows its sum over the stage's attempts and ranks."""
        self._reporter.count(name, amount)

    def ready(self) -> None:
        """Report that the stage listens on its ports. Their addresses then appear in the status."""
        self._reporter.ready()

    @property
    def finishing(self) -> Event:
        """Set when a real-time block is finished. A function that asks for this must then return, within 30 s."""
        self._finishing.is_watched = True
        return self._finishing.event
