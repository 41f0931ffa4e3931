"""Publishes a block's status: soon after a change, but never so often that it holds up the block."""

import asyncio
import time
from collections.abc import Callable, Sequence

from skerry_buffer.storage import Storage
from skerry_config_db import Lease, Write, keys
from skerry_model.engine import EngineConfig, EngineStatus, Report
from skerry_model.status import BlockStatus
from skerry_operator.controller.record_store import RecordStore
from skerry_operator.controller.scheduling.account import Account
from skerry_operator.core.context import DecisionContext
from skerry_operator.core.summary import summarise
from skerry_operator.scheduler.scheduler import Scheduler

_AFTER_LAUNCHES = 0.02  # seconds from a change, in which the launches that came with it go first
_INTERVAL = 0.2
_PAUSE_FOR_COST = 40  # times as long as a summary took, which grows with the number of stages
_WAIT_INTERVAL = 10  # after which a block that waits for resources updates its message


class StatusPublisher:
    def __init__(
        self,
        record_store: RecordStore,
        storage: Storage,
        scheduler: Scheduler,
        context: DecisionContext,
        account: Account,
        fence: Lease,
        notify: Callable[[], None],
    ) -> None:
        """`notify` asks for another round. Status is published between rounds, when all of the state is committed."""
        self._record_store, self._storage, self._scheduler = record_store, storage, scheduler
        self._account, self._fence, self._notify = account, fence, notify
        self._state, self._live = context.state, context.live
        self.status: BlockStatus | None = None
        self.on_status: Callable[[BlockStatus], None] = lambda _: None
        self.queue_faults: dict[object, str] = {}
        self.reports: dict[str, tuple[EngineConfig, Report]] = {}
        """What running engines have reported since the last status, by their names."""
        self._is_due = True
        self._earliest = self._last_cost = 0.0
        self._timer: asyncio.TimerHandle | None = None

    async def after_round(self) -> None:
        now = asyncio.get_running_loop().time()
        if not self._is_due:
            self._schedule_by(max(self._earliest, now + _AFTER_LAUNCHES))
            return
        self._is_due = False
        await self.publish()
        if self._account.waiting:
            self._schedule_by(now + _WAIT_INTERVAL)

    async def publish(self) -> None:
        names, began = self._state.names, time.thread_time()
        status = summarise(self._state, self._account.explain, self._live)
        cost = time.thread_time() - began
        pause = max(_INTERVAL, _PAUSE_FOR_COST * min(cost, self._last_cost))  # garbage collection may have slowed one
        self._earliest, self._last_cost = asyncio.get_running_loop().time() + pause, cost

        more: dict[str, object] = {"products": {name: self._storage.locate(at) for name, at in status.products.items()}}
        if not status.ended and (fault := next(iter(self.queue_faults.values()), None)):
            more |= {"reason": "QueueFault", "message": fault}
        if status.ended:
            more["notes"] = status.notes + await self._storage.rescue_notes(names)
        reports, self.reports = self.reports, {}
        writes: list[Write] = []
        for engine, report in reports.values():
            running = EngineStatus(phase="Running", attempt=engine.attempt, progress=report.progress)
            writes.append(
                await self._record_store.put(keys.engine_status(names.block, engine.instance), running, names.folder)
            )
        await self._write(status.model_copy(update=more), writes)

    async def show_wait(self, reason: str, message: str) -> None:
        """Shows that the controller itself is waiting, which the state does not record."""
        if self.status:
            await self._write(self.status.model_copy(update={"reason": reason, "message": message}))

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _schedule_by(self, when: float) -> None:
        if self._timer is None or when < self._timer.when():
            self.close()
            self._timer = asyncio.get_running_loop().call_at(when, self._on_timer)

    def _on_timer(self) -> None:
        self._timer, self._is_due = None, True
        self._notify()

    async def _write(self, status: BlockStatus, writes: Sequence[Write] = ()) -> None:
        if status == self.status and not writes:
            return
        record_store, key, folder = self._record_store, keys.status(status.name), self._state.names.folder
        try:
            put = await record_store.put(key, status, folder, name="status")
        except OSError:  # too large for the database, and the buffer is full
            put = await record_store.put(key, status.model_copy(update={"stages": {}}), folder)
        await record_store.commit([put, *writes], self._fence)
        self.status = status
        self.on_status(status)
