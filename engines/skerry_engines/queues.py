"""The Data Queues of one process or rank, and the rules for ending them."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING

from skerry_engines.errors import EngineError, unknown_name
from skerry_model.engine import EngineConfig

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

    from skerry_engines.finishing import Finishing
    from skerry_engines.progress import Reporter
    from skerry_queues import Broker, Queue


class Onlooker:
    """Takes the queues' counts to the status, and tells them of the finish."""

    def __init__(self, reporter: Reporter, finishing: Finishing, comm: Intracomm | None = None) -> None:
        self._reporter, self._finishing = reporter, finishing
        self._comm = comm.Dup() if comm and comm.size > 1 else None
        # An engine has one report, which is rank 0's. The other ranks hand over their counts at the end.
        self._held = Counter[str]() if comm and comm.rank else None
        self._lock = threading.Lock()

    def count(self, name: str, amount: int) -> None:
        if self._held is not None:
            with self._lock:
                self._held[name] += amount
            return
        try:
            self._reporter.count(name, amount)
        except EngineError:  # the stage has run out of names: only a loss must never go unseen
            if name.endswith(".dropped"):
                raise

    def is_finishing(self) -> bool:
        return self._finishing.event.is_set()

    def add_up_ranks(self) -> None:
        if self._comm:
            barrier = self._comm.Ibarrier()
            while not barrier.Test():  # a blocking call would spin
                time.sleep(0.002)
            for counts in self._comm.gather(self._held or {}) or ():
                for name, amount in counts.items():
                    self.count(name, amount)


def sender_of(engine: EngineConfig, queue: str) -> str:
    return f"{engine.block}/{engine.instance}" if engine.queues[queue].is_global else engine.instance


class Queues:
    """Opens each queue when it is first used, so that a stage with none pays for none."""

    def __init__(self, engine: EngineConfig, connect: Callable[[], Broker], rank: int = 0) -> None:
        self._engine = engine
        self._connect = connect
        self._rank = rank
        self._broker: Broker | None = None
        self._open: dict[str, Queue] = {}
        self._onlooker: Onlooker | None = None
        self._lock = threading.Lock()

    def open(self, name: str, onlooker: Onlooker | None = None) -> Queue:
        engine = self._engine
        if name not in engine.queues:
            raise unknown_name("queue", name, engine.queues)
        with self._lock:
            self._onlooker = onlooker = onlooker or self._onlooker
            if name not in self._open:
                from skerry_queues import Queue

                if self._broker is None:
                    self._broker = self._connect()
                self._open[name] = Queue(
                    self._broker,
                    name,
                    engine.queues[name],
                    sender=sender_of(engine, name),
                    stream=engine.stream(self._rank),
                    attempt=engine.attempt,
                    rank=self._rank,
                    count=onlooker.count if onlooker else None,
                    finishing=onlooker.is_finishing if onlooker else lambda: False,
                )
            return self._open[name]

    def finish(self) -> None:
        """End every stream that this rank publishes. Only for a function that has succeeded."""
        for name, link in self._engine.queues.items():
            if link.subscribes and link.share is not None and not self.open(name).has_read:
                reader = f"Rank {self._rank}" if self._engine.kind == "mpi" else "The function"
                raise EngineError(
                    f"{reader} returned without reading the shared queue '{name}', so its share of the messages would "
                    "be lost. Every subscriber must read it, and under MPI every rank."
                )
        for name, link in self._engine.queues.items():
            if link.publishes:
                self.open(name).close()
        if self._onlooker:
            self._onlooker.add_up_ranks()

    def release(self) -> None:
        """Let go of the connections, ending no stream."""
        if self._broker:
            self._broker.close()
