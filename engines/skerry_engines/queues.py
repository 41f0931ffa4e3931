"""The Data Queues of one process or rank, and the rules for ending them."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from skerry_engines.errors import EngineError, unknown_name
from skerry_model.engine import EngineConfig

if TYPE_CHECKING:
    from skerry_engines.finishing import Finishing
    from skerry_engines.progress import Reporter
    from skerry_queues import Broker, Queue


def sender_of(engine: EngineConfig, queue: str) -> str:
    return f"{engine.block}/{engine.instance}" if engine.queues[queue].is_global else engine.instance


class Queues:
    """Opens each queue when it is first used, so that a stage with none pays for none."""

    def __init__(
        self,
        engine: EngineConfig,
        connect: Callable[[], Broker],
        reporter: Reporter,
        finishing: Finishing,
        rank: int = 0,
    ) -> None:
        self._engine = engine
        self._connect = connect
        self._reporter = reporter
        self._finishing = finishing
        self._rank = rank
        self._broker: Broker | None = None
        self._open: dict[str, Queue] = {}
        self._lock = threading.Lock()

    def open(self, name: str) -> Queue:
        engine = self._engine
        if name not in engine.queues:
            raise unknown_name("queue", name, engine.queues)
        with self._lock:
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
                    count=self._reporter.count_if_room,
                    finishing=self._finishing.event.is_set,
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

    def release(self) -> None:
        """Let go of the connections, ending no stream."""
        if self._broker:
            self._broker.close()
