"""A stage's queues as its command sees them, through one short-lived process after another."""

import fcntl
import json
import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal

from skerry_engines.errors import EngineError, unknown_name
from skerry_engines.progress import Reporter
from skerry_engines.queues import sender_of
from skerry_model.engine import CONFIG_FILE, FINISH_FILE, PRIVATE_FOLDER, EngineConfig, Report
from skerry_queues import Queue, connect

_COUNTS_FILE = f"{PRIVATE_FOLDER}/counts.json"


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
    engine = EngineConfig.model_validate_json((island / CONFIG_FILE).read_bytes())
    if name not in engine.queues:
        raise unknown_name("queue", name, engine.queues)
    if not getattr(engine.queues[name], role):
        raise EngineError(f"add the queue {name!r} to this stage's `{role}`")
    link = engine.queues[name].model_copy(update={"publishes": False, "subscribes": False} | {role: True})
    rank = int(os.environ.get("PMI_RANK", 0)) if engine.kind == "mpi" else 0
    with closing(_SharedReporter(island, engine)) as reporter, closing(connect(os.environ)) as broker:
        queue = Queue(
            broker,
            name,
            link,
            sender=sender_of(engine, name),
            stream=engine.stream(rank),
            attempt=engine.attempt,
            rank=rank,
            count=reporter.count,
            finishing=(island / FINISH_FILE).exists,
            in_turns=True,
        )
        with closing(queue):
            yield queue


class _SharedReporter(Reporter):
    """Reports the sum over all the attempt's processes, which they keep in the island."""

    def __init__(self, island: Path, engine: EngineConfig) -> None:
        # Beside a function, this would replace the runtime's report.
        url = os.environ.get("SKERRY_REPORT_URL", "") if engine.command else ""
        super().__init__(url, os.environ.get("SKERRY_REPORT_TOKEN", ""))
        self._path = island / _COUNTS_FILE
        self._added = Counter[str]()

    def latest(self) -> Report:
        own = Counter(super().latest().counters)
        with self._path.open("a+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            total = Counter[str](json.loads(file.read() or "{}"))
            if own != self._added:
                total += own - self._added
                file.truncate(0)
                file.write(json.dumps(total))
                self._added = own
        return Report(counters=total)

    def close(self) -> None:
        super().close()
        for name, amount in super().latest().counters.items():
            if name.endswith(".dropped"):
                print(f"skerry: {name}: {amount}", file=sys.stderr)
