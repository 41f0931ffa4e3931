"""A stage's queues for a `command`, which uses them through short-lived `skerry queue` processes."""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal

from skerry_engines.config import read_config
from skerry_engines.errors import EngineError, unknown_name
from skerry_engines.progress import Reporter
from skerry_engines.runtime.queues import sender_of
from skerry_model.engine import CONFIG_FILE, FINISH_FILE, EngineConfig
from skerry_queues import Queue, connect
from skerry_queues.counts import Count


def enclosing_island() -> Path | None:
    """The island of the engine in which this process runs, if it does."""
    if not (os.environ.get("SKERRY_QUEUES") or os.environ.get("SKERRY_STAGE")):
        return None
    island = next((each for each in (Path.cwd(), *Path.cwd().parents) if (each / CONFIG_FILE).exists()), None)
    if island is None and os.environ.get("SKERRY_STAGE"):
        raise EngineError("a stage's queues are found through its island: run this in the working folder, or below it")
    return island


@contextmanager
def own_queue(island: Path, name: str, role: Literal["publishes", "subscribes"]) -> Iterator[Queue]:
    engine = read_config(island)
    if name not in engine.queues:
        raise unknown_name("queue", name, engine.queues)
    if not getattr(engine.queues[name], role):
        raise EngineError(f"add the queue {name!r} to this stage's `{role}`")
    link = engine.queues[name].model_copy(update={"publishes": False, "subscribes": False} | {role: True})
    rank = int(os.environ.get("PMI_RANK", 0)) if engine.kind == "mpi" else 0
    with _counting(island, engine) as count, closing(connect(os.environ)) as broker:
        queue = Queue(
            broker,
            name,
            link,
            sender=sender_of(engine, name),
            stream=engine.stream(rank),
            attempt=engine.attempt,
            rank=rank,
            count=count,
            finishing=(island / FINISH_FILE).exists,
            in_turns=True,
        )
        with closing(queue):
            yield queue


@contextmanager
def _counting(island: Path, engine: EngineConfig) -> Iterator[Count]:
    """Adds to the attempt's counters, and notes this process's drops in the log."""
    # Beside a function, a report from here would replace the runtime's.
    url = os.environ.get("SKERRY_REPORT_URL", "") if engine.command else ""
    reporter = Reporter(url, os.environ.get("SKERRY_REPORT_TOKEN", ""), island, all_ranks=True)
    dropped = Counter[str]()

    def count(name: str, amount: int) -> None:
        reporter.count(name, amount)
        if name.endswith(".dropped"):
            dropped[name] += amount

    try:
        yield count
    finally:
        reporter.close()
        for name, amount in dropped.items():
            print(f"skerry: {name}: {amount}", file=sys.stderr)
