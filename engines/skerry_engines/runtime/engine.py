"""Runs a Python stage's function in its island, as a single process, a Dask client or one MPI rank."""

from __future__ import annotations

import atexit
import gc
import os
import sys
import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from skerry_engines.config import read_config
from skerry_engines.context import Context
from skerry_engines.errors import EngineError
from skerry_engines.finishing import FinishSignal
from skerry_engines.progress import Reporter
from skerry_engines.runtime.background import Background
from skerry_engines.runtime.forks import leave_if_forked
from skerry_engines.runtime.function import load_function, run_function
from skerry_engines.runtime.outcome import exit_code, failure, log_failure, write_outcome
from skerry_engines.runtime.queues import Queues
from skerry_engines.runtime.source_files import loaded_sources
from skerry_model.engine import JOURNAL_ID_VARIABLE, EngineConfig, Outcome

if TYPE_CHECKING:
    from distributed import Client

    from skerry_engines.flow.journal import Address
    from skerry_engines.runtime.ranks import Rank
    from skerry_queues import Broker


def run_engine(imported: float | None = None) -> int:
    """Run the engine whose island is the working folder, leave its outcome there, and return its exit code.

    If its function has already been imported, `imported` is a time before that.
    """
    island = Path.cwd()
    started = imported or time.time()
    pid, rank = os.getpid(), None
    reporter = Reporter(os.environ.get("SKERRY_REPORT_URL", ""), os.environ.get("SKERRY_REPORT_TOKEN", ""))
    with ExitStack() as cleanup:
        cleanup.callback(reporter.close)
        try:
            engine = read_config(island)
            if engine.kind == "mpi":
                rank = int(os.environ["PMI_RANK"])
                reporter.posts_counts = rank == 0
            own_rank = None if rank is None else _join_ranks(island, rank, started, reporter)
            sources = _run(engine, island, started, reporter, cleanup, own_rank)
            if not rank:
                write_outcome(island, Outcome(exit_code=0, sources=sources, counters=reporter.latest().counters))
            return 0
        except BaseException as error:
            if os.getpid() != pid:
                cleanup.pop_all()  # the connections are its parent's
                _end_fork(error, under_mpi=rank is not None)
            return _fail(island, started, reporter, error, rank)


def _fail(island: Path, started: float, reporter: Reporter, error: BaseException, rank: int | None) -> int:
    """Leave the outcome, and return the exit code. An MPI rank ends here."""
    outcome = failure(error, loaded_sources(started), rank)
    outcome = outcome.model_copy(update={"counters": reporter.latest().counters})
    first = True
    # The log may be on the same full disk as the island, and the exit code must get out regardless.
    with suppress(OSError):
        first = write_outcome(island, outcome)
    with suppress(OSError, ValueError):
        log_failure(error, rank)
    if rank is not None:
        _end_gang(outcome.exit_code, first=first)
    return outcome.exit_code


def _end_fork(error: BaseException, *, under_mpi: bool) -> NoReturn:
    """Exit as it would from a script. Its exit code is for its parent to judge."""
    code = 0 if isinstance(error, SystemExit) and error.code in (None, 0) else exit_code(error)
    if code:
        with suppress(OSError, ValueError):
            log_failure(error, None)
    if under_mpi:
        from skerry_engines.runtime.ranks import SkipFinalize

        SkipFinalize(code)
    gc.unfreeze()  # in a pool's item
    sys.exit(code)


def _run(
    engine: EngineConfig, island: Path, started: float, reporter: Reporter, cleanup: ExitStack, own_rank: Rank | None
) -> dict[str, str]:
    """Call the function, and return the sources that the whole engine loaded."""
    if engine.python is None:
        raise EngineError(f"Stage '{engine.stage}' names no Python function.")
    pid = os.getpid()
    comm = own_rank.comm if own_rank else None
    rank = comm.rank if comm else 0
    background = Background(island, engine.python)
    last_check = partial(_check_at_exit, background, island, pid)
    atexit.register(last_check)  # before any that the function registers, and so run after them
    function = load_function(engine.python)
    leave_if_forked(pid)
    dask = cleanup.enter_context(_join_dask()) if engine.kind == "dask" else None

    def wait() -> None:
        if dask and dask.status == "running":
            _wait_for_forgotten_tasks(dask)
        background.wait()

    finishing = FinishSignal()
    if engine.realtime:
        finishing.listen(engine, island)
    queues = Queues(engine, _connect_queues, reporter, finishing, rank)
    ctx = Context(engine, island, queue=queues.open, reporter=reporter, finishing=finishing, dask=dask, comm=comm)
    try:
        run_function(
            function,
            ctx,
            engine,
            queues,
            island,
            finishing=finishing,
            journal=_journal(engine),
            rank=rank,
            wait=wait,
        )
    except BaseException:
        atexit.unregister(last_check)
        raise
    finally:
        queues.release()  # which counts what is dropped unsent, in time for the outcome

    sources = loaded_sources(started)
    if own_rank:
        others = _gather(own_rank, sources, reporter)
    elif dask and dask.status == "running":
        others = list(dask.run(loaded_sources, started, on_error="ignore").values())
    else:
        others = []
    return {path: digest for found in (*others, sources) for path, digest in found.items()}


def _check_at_exit(background: Background, island: Path, pid: int) -> None:
    try:
        if os.getpid() == pid:  # and not a child that was forked
            background.check()
    except EngineError as error:
        with suppress(OSError, ValueError):
            write_outcome(island, failure(error, {}, None))
            log_failure(error, None)
        os._exit(1)


def _connect_queues() -> Broker:
    from skerry_queues import connect

    return connect(os.environ)


def _journal(engine: EngineConfig) -> Address | None:
    if engine.journal is None:
        return None
    from skerry_engines.flow.journal import Address

    return Address(_connect_queues(), engine.journal, engine.run, engine.attempt, os.environ.get(JOURNAL_ID_VARIABLE))


def _join_dask() -> Client:
    from distributed import Client

    # As the default client it also serves dask.compute, which would otherwise run everything in this process.
    return Client(os.environ["DASK_SCHEDULER_ADDRESS"])


def _wait_for_forgotten_tasks(client: Client) -> None:
    """Those given to `fire_and_forget`, which are meant to run though nobody holds their futures."""

    def are_done(dask_scheduler: Any, last: str) -> bool:
        return last in dask_scheduler.tasks and not dask_scheduler.clients["fire-and-forget"].wants_what

    # Once the scheduler knows this task, it knows all that this client sent before.
    last = client.submit(int, pure=False)
    while not client.run_on_scheduler(are_done, last=last.key):
        time.sleep(0.02)


def _join_ranks(island: Path, rank: int, started: float, reporter: Reporter) -> Rank:
    from skerry_engines.runtime.ranks import Rank

    return Rank(island, rank, partial(_fail, island, started, reporter))


def _gather(rank: Rank, sources: dict[str, str], reporter: Reporter) -> list[dict[str, str]]:
    """Wait until every rank has returned. Rank 0 then adds the others' counts to its own, and gets their sources."""
    others = rank.gather((sources, reporter.latest().counters))
    for _, counters in others:
        for name, amount in counters.items():
            reporter.count_if_room(name, amount)
    return [found for found, _ in others]


def _end_gang(code: int, *, first: bool) -> NoReturn:
    """End this rank at once, which ends the others. An ordinary exit would wait for them in MPI_Finalize."""
    if not first:
        time.sleep(10)  # The first rank to fail is about to end this one, and its exit code is the one to keep.
    with suppress(OSError, ValueError):
        sys.stdout.flush()
    os._exit(code)
