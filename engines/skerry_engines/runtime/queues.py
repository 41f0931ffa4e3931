"""The Data Queues of one process or rank, and the rules for ending them."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from skerry_engines.errors import EngineError, unknown_name
from skerry_engines.runtime.forks import ForkWaiter, Inherited, SharedState, import_for_forks
from skerry_model.engine import EngineConfig

if TYPE_CHECKING:
    from skerry_engines.finishing import FinishSignal
    from skerry_engines.progress import Reporter
    from skerry_queues import Broker, Queue


def sender_of(engine: EngineConfig, queue: str) -> str:
    return f"{engine.block}/{engine.instance}" if engine.queues[queue].is_global else engine.instance


@dataclass
class _Connections:
    """Those of one process. A fork can use neither its parent's connections nor its locks."""

    broker: Broker | None = None
    queues: dict[str, Queue] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)


class Queues(Inherited):
    """Opens each queue when it is first used, so that a stage with none pays for none."""

    def __init__(
        self,
        engine: EngineConfig,
        connect: Callable[[], Broker],
        reporter: Reporter,
        finishing: FinishSignal,
        rank: int = 0,
        *,
        owns_process: bool = True,
    ) -> None:
        """`owns_process` says that the process exits after the function, and has no children but the function's."""
        self._engine = engine
        self._connect = connect
        self._reporter = reporter
        self._finishing = finishing
        self._rank = rank
        self._pid = os.getpid()
        self._connections: dict[int, _Connections] = {}
        super().__init__(SharedState(engine.queues))
        if engine.queues:
            self.fail_stage_if_sent()
        publishes = any(link.publishes for link in engine.queues.values())
        self._forks = ForkWaiter() if publishes and owns_process else None
        if publishes:
            self._connections[self._pid] = _Connections(connect())
            import_for_forks()

    def open(self, name: str) -> Queue:
        if name not in self._engine.queues:
            raise unknown_name("queue", name, self._engine.queues)
        pid = os.getpid()
        own = self._connections.get(pid) or self._connections.setdefault(pid, _Connections())
        with own.lock:
            if name not in own.queues:
                own.broker = own.broker or self._connect()
                own.queues[name] = self._new_queue(own.broker, name, is_in_fork=pid != self._pid)
            return own.queues[name]

    def _new_queue(self, broker: Broker, name: str, *, is_in_fork: bool) -> Queue:
        from skerry_engines.runtime.stage_queue import StageQueue

        engine, link = self._engine, self._engine.queues[name]
        return StageQueue(
            broker,
            name,
            link.model_copy(update={"subscribes": False, "max_lag": None}) if is_in_fork else link,
            sender=sender_of(engine, name),
            stream=engine.stream(self._rank),
            attempt=engine.attempt,
            rank=self._rank,
            count=self._reporter.count_if_room,
            finishing=self._finishing.event.is_set,
            state=self._state,
            reopen=self.open,
            is_in_fork=is_in_fork,
        )

    def finish(self) -> None:
        """End every stream that this rank publishes. Only for a function that has succeeded."""
        if self._forks:
            self._forks.wait()
        if fault := self._state.fault():
            raise EngineError(fault)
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
        if (own := self._connections.get(os.getpid())) and own.broker:
            own.broker.close()
