"""Run a stage's function in a test: on temporary folders and queues, under the real runtime's rules."""

from __future__ import annotations

import atexit
import json
import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, chdir
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

from skerry_engines.context import Context
from skerry_engines.errors import EngineError
from skerry_engines.finishing import FinishSignal
from skerry_engines.flow.journal import Address
from skerry_engines.kinds.mpi import LOOPBACK_ONLY
from skerry_engines.progress import Reporter
from skerry_engines.runtime.function import load_function, run_function
from skerry_engines.runtime.queues import Queues
from skerry_model.engine import PRIVATE_FOLDER, RESULT_FILE, EngineConfig, EngineKind, Port, QueueLink, Share
from skerry_queues import Broker, MemoryBroker, Message, Queue
from skerry_queues.files import FileBroker

if TYPE_CHECKING:
    from distributed import Client
    from mpi4py.MPI import Intracomm

__all__ = ["EngineError", "Keyed", "Run", "run"]

_TEST = "test"


@dataclass(frozen=True)
class Keyed:
    """A value for the function to read that comes with a key."""

    value: Any
    key: str | int | None


@dataclass(frozen=True)
class Run:
    """The result, outputs and messages of a function that was run."""

    result: Any
    """Its result as later stages see it, which is plain JSON."""
    outputs: dict[str, Path]
    published: dict[str, list[Message]]
    """What it put on each queue, in order."""
    progress: list[tuple[float, float | None]]
    """Each call of `ctx.progress`."""
    counters: dict[str, int]


class _Recorder(Reporter):
    def __init__(self, island: Path) -> None:
        super().__init__(island=island)
        self.calls: list[tuple[float, float | None]] = []

    def progress(self, done: float, total: float | None) -> None:
        self.calls.append((done, total))


def run(
    function: Callable[..., object] | str,
    *,
    inputs: Mapping[str, str | os.PathLike[str]] | None = None,
    outputs: Sequence[str] = (),
    queues: Mapping[str, Iterable[object]] | None = None,
    publishes: Sequence[str] = (),
    shared: Sequence[str] = (),
    arguments: Mapping[str, Any] | None = None,
    engine: EngineKind = "process",
    workers: int = 1,
    index: int | None = None,
    attempt: int = 1,
    ports: Mapping[str, int] | None = None,
    finish: Event | None = None,
    journal: Path | None = None,
    run: int = 1,
    island: Path | None = None,
) -> Run:
    """Call a function, or `module:function`, as a stage would. Whatever would fail the stage is raised.

    Args:
        inputs: the file or folder behind each input. The function gets a read-only copy.
        queues: for each queue it subscribes to, the values that it reads before the queue ends.
        publishes: the queues it publishes.
        shared: those of `queues` that have shared delivery, and so must be read.
        arguments: the stage's `with`, which must be JSON values.
        engine: "dask" gives `ctx.dask` a cluster of `workers` in this process, and "mpi" gives `ctx.comm` one rank.
            "stream" runs the flow that the function returns.
        ports: the number of each port, for `ctx.ports`.
        finish: stands for `ctx.finishing`. Set it from another thread to finish a real-time function.
        journal: a folder for a persistent flow's journal. A later call with it and the same `run` is a restart.
        run: the number of the block's run, for a replay.
        island: an empty folder to work in. The default is a temporary one that lasts until this process ends.
    """
    inputs, queues = inputs or {}, queues or {}
    if unread := set(shared) - set(queues):
        raise ValueError(f"`shared` names queues that `queues` does not: {', '.join(sorted(unread))}")
    config = EngineConfig(
        name=_TEST,
        block=_TEST,
        stage="stage",
        instance="stage",
        attempt=attempt,
        run=run,
        realtime=finish is not None,
        index=index,
        kind=engine,
        arguments=dict(arguments or {}),
        inputs=list(inputs),
        outputs=list(outputs),
        ports={name: Port(number=number) for name, number in (ports or {}).items()},
        queues={name: _link(name, name in publishes, name in queues, name in shared) for name in (*queues, *publishes)},
    )
    island = (island or _temporary_folder()).absolute()
    _create_island(island, inputs, outputs)
    broker = _fill_queues(island, config, queues)
    address = None
    if engine == "stream":
        address = Address.in_folder(journal, run) if journal else Address(MemoryBroker(), "run-", run, attempt=1)
    reporter, finishing = _Recorder(island), FinishSignal()
    finishing.event = finish or finishing.event
    links = Queues(config, lambda: broker, reporter, finishing, owns_process=False)

    with ExitStack() as cleanup:
        cleanup.callback(links.release)
        ctx = Context(
            config,
            island,
            queue=links.open,
            reporter=reporter,
            finishing=finishing,
            dask=cleanup.enter_context(_dask_client(workers)) if engine == "dask" else None,
            comm=_single_rank() if engine == "mpi" else None,
        )
        function = load_function(function) if isinstance(function, str) else function
        with chdir(island), patch.dict(os.environ, _environment(config)):
            run_function(function, ctx, config, links, island, finishing=finishing, journal=address)

    result = island / RESULT_FILE
    return Run(
        result=json.loads(result.read_bytes()) if result.exists() else None,
        outputs=ctx.outputs,
        published={name: _published(broker, config, name) for name in publishes},
        progress=reporter.calls,
        counters=reporter.latest().counters,
    )


def _temporary_folder() -> Path:
    folder = TemporaryDirectory(prefix="skerry-test-")
    atexit.register(folder.cleanup)
    return Path(folder.name)


def _create_island(island: Path, inputs: Mapping[str, str | os.PathLike[str]], outputs: Sequence[str]) -> None:
    for folder in ("in", "out", "scratch", PRIVATE_FOLDER, *(f"out/{name}" for name in outputs)):
        (island / folder).mkdir(parents=True)
    for name, source in inputs.items():
        copy = island / "in" / name
        if Path(source).is_dir():
            shutil.copytree(source, copy)
        else:
            copy.mkdir()
            shutil.copy(source, copy)
        for path in (copy, *copy.rglob("*")):
            path.chmod(path.stat().st_mode & ~0o222)


def _environment(config: EngineConfig) -> dict[str, str]:
    named = {"BLOCK": config.block, "STAGE": config.stage, "ATTEMPT": config.attempt, "INDEX": config.index}
    return {f"SKERRY_{name}": str(value) for name, value in named.items() if value is not None}


def _link(name: str, publishes: bool, subscribes: bool, shared: bool) -> QueueLink:
    # The test is the publisher of what the function reads, and the function may be another.
    return QueueLink(
        topic=name,
        partitions=1,
        streams=publishes + subscribes,
        publishes=publishes,
        subscribes=subscribes,
        share=Share(first=0, readers=1) if shared else None,
    )


def _other_end(broker: Broker, link: QueueLink, *, publishes: bool) -> Queue:
    link = link.model_copy(update={"publishes": publishes, "subscribes": not publishes, "share": None})
    return Queue(broker, link.topic, link, sender=_TEST, stream=_TEST, attempt=1, rank=0)


def _fill_queues(island: Path, config: EngineConfig, queues: Mapping[str, Iterable[object]]) -> Broker:
    broker = FileBroker(island / PRIVATE_FOLDER / "queues")  # in memory, a fork's messages would be lost
    for link in config.queues.values():
        broker.create(link.topic, link.partitions)
    for name, values in queues.items():
        queue = _other_end(broker, config.queues[name], publishes=True)
        for value in values:
            keyed = value if isinstance(value, Keyed) else Keyed(value, None)
            queue.put(keyed.value, key=keyed.key)
        queue.close()
        queue.release()
    return broker


def _published(broker: Broker, config: EngineConfig, name: str) -> list[Message]:
    queue = _other_end(broker, config.queues[name], publishes=False)
    messages = [message for message in queue if message.sender != _TEST]
    queue.release()
    return messages


def _dask_client(workers: int) -> Client:
    from distributed import Client

    return Client(
        n_workers=workers,
        threads_per_worker=1,
        processes=False,
        host="127.0.0.1",
        protocol="tls",
        security=True,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # it serves HTTP even with no dashboard
    )


def _single_rank() -> Intracomm:
    # MPI starts as it is imported, and a lone rank needs no network.
    with patch.dict(os.environ, LOOPBACK_ONLY, UCX_TLS="self"):
        from mpi4py import MPI

    return MPI.COMM_SELF
