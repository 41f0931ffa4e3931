"""One warm pod or process of a pool, and the items that it runs, one after another."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from skerry_buffer.storage import Storage
from skerry_buffer.threads import in_thread
from skerry_buffer.worker_folder import WorkerFolder
from skerry_engines.kinds.member import MAIN
from skerry_engines.kinds.process import pool_worker
from skerry_model import units
from skerry_model.engine import EngineConfig, IslandConfig
from skerry_model.handover import Order, Receipt
from skerry_operator.launchers.launcher import (
    STOP_GRACE,
    Job,
    Launcher,
    MemberExit,
    MemberHandle,
    best_effort,
    exited,
    out_of_memory,
    tail,
)
from skerry_operator.launchers.member_notes import explained, read_wait
from skerry_operator.launchers.reports import Reports

Spawn = Callable[[Coroutine[Any, Any, None]], None]

NEVER_HANDED_OVER = MemberExit("Lost", message="the operator stopped before its pool had taken it")

_OF_ONE_ATTEMPT = ("SKERRY_ATTEMPT", "SKERRY_INDEX", "SKERRY_REPORT_URL", "SKERRY_REPORT_TOKEN")
_POLL_INTERVAL = 1  # seconds, in case the worker's notification was missed
_CLEANUP_GRACE = 2  # seconds past its item's grace, in which a worker ends by itself


class Worker:
    def __init__(
        self,
        launcher: Launcher,
        storage: Storage,
        reports: Reports,
        spawn: Spawn,
        folder: WorkerFolder,
        engine: EngineConfig,
        machine: str,
    ) -> None:
        """It takes its shape from the engine of its first item, and starts when that is run."""
        assert engine.pool
        self.pool, self.machine = engine.pool, machine
        self.engine = engine.model_copy(update={"name": folder.name})
        self._launcher, self._storage, self._reports, self._spawn = launcher, storage, reports, spawn
        self._folder = folder
        self._handle = MemberHandle(pool_worker(engine, launcher.python, STOP_GRACE), machine, False, self._notify)
        self._item: MemberHandle | None = None
        self._running: asyncio.Task[MemberExit] | None = None
        self._retired = asyncio.Event()
        self._healthy = False

    @property
    def is_ready(self) -> bool:
        """Whether it can take another item."""
        return self._healthy and self._handle.grace is None and not (self._running and self._running.done())

    def suits(self, engine: EngineConfig, machine: str) -> bool:
        # An item that ran out of memory may have been given more than the others.
        return (engine.pool, engine.demand.memory, machine) == (self.pool, self.engine.demand.memory, self.machine)

    def retire(self) -> None:
        """The end of its last item must be committed."""
        self._retired.set()

    async def run(self, job: Job, handle: MemberHandle) -> MemberExit:
        """As a launcher does. To stop the item is to stop the worker."""
        self._item, self._healthy = handle, False
        folder, engine = self._folder, job.engine.name
        if handle.adopt:
            await self._start(job, adopt=True)
            if not await asyncio.to_thread(folder.was_handed_over, engine):
                return NEVER_HANDED_OVER
        else:
            try:
                if not await self._hand_over(job, handle):
                    return await asyncio.to_thread(self._worker_exit)
            except OSError as error:
                await in_thread(partial(folder.take_back, engine, job.island.path))
                return MemberExit("CannotStart", message=f"its island could not be moved to its pool's worker: {error}")
        await self._until(
            handle, lambda: folder.receipt(engine) is not None, folder.real_path(f"{folder.path}/{engine}")
        )
        return await in_thread(partial(self._collect_item, job))

    async def _hand_over(self, job: Job, handle: MemberHandle) -> bool:
        inputs = {mount.name.removeprefix("in/"): mount for mount in job.mounts}
        if self._running is None:
            shared = {name: mount for name, mount in inputs.items() if name in self.pool.shared}
            await in_thread(partial(self._folder.make, shared))
            await self._start(job, adopt=False)
            if not await self._until(handle, self._folder.is_warm):
                return False
        order = Order(env={name: job.env[name] for name in _OF_ONE_ATTEMPT})
        await in_thread(
            partial(self._folder.hand_over, job.engine.name, job.island.path, inputs, job.logs.path(MAIN), order)
        )
        return True

    async def _start(self, job: Job, *, adopt: bool) -> None:
        env = {name: value for name, value in job.env.items() if name not in _OF_ONE_ATTEMPT}
        own = replace(
            job,
            engine=self.engine,
            island=IslandConfig(path=self._folder.path, kept=job.island.kept),
            mounts=[self._folder.inputs],
            logs=replace(job.logs, name=self.engine.name),
            env=env | await self._reports.environment(self.engine.name),
        )
        self._handle.adopt = adopt
        self._spawn(self._run_worker(own))

    async def _run_worker(self, job: Job) -> None:
        name, launcher, listeners = self.engine.name, self._launcher, self._reports.listeners
        listeners[name] = lambda _: self._notify()
        try:
            async with asyncio.TaskGroup() as group:
                self._running = group.create_task(launcher.run(job, self._handle))
                self._running.add_done_callback(lambda _: self._notify())
                await self._retired.wait()
                self._running.cancel()  # it holds nothing, so nobody need see it end
        finally:
            del listeners[name]
        await best_effort(name, partial(launcher.clear, name))
        await in_thread(self._folder.discard)
        self._storage.empty_trash()

    async def _until(self, handle: MemberHandle, check: Callable[[], bool], island: Path | None = None) -> bool:
        """Waits until the worker runs and the check passes. False if the worker ends first."""
        waits = None
        while not (self._running and self._running.done()):
            handle.wakeup.clear()
            handle.report(running=self._handle.running, waits=self._handle.waits or waits)
            if handle.grace is not None:
                self._handle.stop(handle.grace + _CLEANUP_GRACE)
            elif self._handle.running and await asyncio.to_thread(check):
                return True
            if not handle.wakeup.is_set():
                await handle.wait_for_wakeup(_POLL_INTERVAL)
            if island and not handle.wakeup.is_set():
                waits = await asyncio.to_thread(read_wait, island, MAIN)
        return False

    def _notify(self) -> None:
        if self._item:
            self._item.wakeup.set()

    def _collect_item(self, job: Job) -> MemberExit:
        """An item that completed keeps its result, whatever has happened to the worker since."""
        # A power cut may have ended it, which its receipt can survive without its outputs.
        cut_off = self._handle.adopt and not self._launcher.survives_restart
        receipt = None if cut_off else self._folder.receipt(job.engine.name)
        self._folder.take_back(job.engine.name, job.island.path)
        ended = self._exit_from(receipt) if receipt else self._worker_exit()
        ended = explained(ended, self._folder.real_path(job.island.path), MAIN)
        self._healthy = receipt is not None and ended.cause != "OutOfMemory"  # its container is marked for good
        return replace(ended, last_lines=tail(self._folder.real_path(job.logs.path(MAIN)))) if ended.cause else ended

    def _exit_from(self, receipt: Receipt) -> MemberExit:
        ended, memory = exited(receipt.code), self.engine.demand.memory
        if receipt.out_of_memory and self._launcher.limits_memory:
            ended = out_of_memory(receipt.code, units.format_bytes(memory) if memory else None)
        return replace(ended, machine=self._handle.node, image=self._handle.image)

    def _worker_exit(self) -> MemberExit:
        """What the worker's end means for its item."""
        assert self._running
        ended = self._running.result()
        if ended.cause not in (None, "Error") or self._handle.grace is not None:
            return ended
        if self._folder.is_warm():  # the item's own faults end only its own process
            return MemberExit("Lost", message=f"its pool's worker ended with {ended.message}")
        return replace(ended, cause="Error", message=f"{ended.message} from its pool's worker, as that was starting")
