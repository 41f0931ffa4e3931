"""The controllers, embedded: SQLite for the Configuration Database, files for queues, and processes for pods."""

import asyncio
import fcntl
import os
import re
import secrets
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

from skerry_buffer import PRODUCTS, Buffer
from skerry_config_db import Delete, Held, Lease, Put, Unavailable, keys
from skerry_config_db.embedded import EmbeddedStore
from skerry_engines.encryption import Cipher
from skerry_model.events import Submission
from skerry_model.problems import Invalid, Problem
from skerry_model.spec.models import without_controls
from skerry_model.status import BlockStatus
from skerry_operator.controller.block import BlockController
from skerry_operator.controller.processing import ProcessingController
from skerry_operator.controller.record_store import RecordStore
from skerry_operator.controller.topics import Topics
from skerry_operator.core.observations import Cancel, Finish
from skerry_operator.launchers.launcher import storage_for
from skerry_operator.launchers.processes import LOOPBACK, ProcessLauncher, check_host
from skerry_operator.launchers.reports import LoopbackReports
from skerry_operator.launchers.supervisors import can_mount
from skerry_operator.scheduler.live import BufferGauge, alarm
from skerry_operator.scheduler.machines import Machine
from skerry_operator.scheduler.policy import Policy
from skerry_operator.scheduler.scheduler import Scheduler

_CANCEL = b'{"format":1,"cancel":true}'
_FINISH = b'{"format":1,"finish":true}'


class AlreadyRunning(Exception):
    """Another process runs the block."""


@dataclass(frozen=True)
class Order:
    """A block to run. If its spec has `rerun`, it keeps what it can of the block's last run."""

    name: str
    spec: dict[str, Any]
    folder: str
    paths: Mapping[str, str] = field(default_factory=dict)


class Laptop:
    """The blocks and data of one `$SKERRY_HOME`. Use it with `async with`."""

    def __init__(self, home: Path, cpus: float | None = None) -> None:
        home = home.resolve()
        buffer = Buffer(home / "buffer", mounted=False, can_mount=can_mount)
        queues = {"SKERRY_QUEUES": str(home / "queues")}
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        machine = Machine("laptop", Counter(cpu=round((cpus or _usable_cpus()) * 1000), memory=memory))
        self._host = os.environ.get("SKERRY_LISTEN") or LOOPBACK
        self._launcher = ProcessLauncher(buffer, queues, self._host)
        self._reports = LoopbackReports()
        self._controllers: list[BlockController] = []
        self._cancelled = False
        self.record_store = RecordStore(
            EmbeddedStore(home), buffer, Cipher(cache(partial(_own_key, home / "encryption.key")))
        )
        scheduler = Scheduler([machine], Policy(laptop=True), alarm=alarm, gauge=BufferGauge(buffer.root))
        self._products = PRODUCTS
        if products := os.environ.get("SKERRY_PRODUCTS", "").rstrip("/"):
            self._products = products if "://" in products else Path(products).resolve().as_uri()
        storage, topics = storage_for(buffer, self._launcher), Topics(queues)
        self.processing = ProcessingController(
            self.record_store, storage, self._launcher, topics, scheduler, self._reports, products=self._products
        )

    async def __aenter__(self) -> "Laptop":
        return self

    async def __aexit__(self, *_: object) -> None:
        self._launcher.close()
        await self._reports.close()
        await self.record_store.store.close()

    async def run(self, orders: Sequence[Order], on_status: Callable[[BlockStatus], None]) -> list[BlockStatus]:
        """Runs the blocks to their ends. One whose last run was interrupted is resumed. Raises AlreadyRunning."""
        if re.search(r"://[^/]*:[^/]*@|\?", self._products):
            fault = "it would show in every status, so give its password or token in the environment instead"
            raise Invalid([Problem((), fault, "SKERRY_PRODUCTS")])
        try:
            check_host(self._host)
        except ValueError as error:
            raise Invalid([Problem((), str(error), "SKERRY_LISTEN")]) from None
        async with AsyncExitStack() as held:
            leases = [await held.enter_async_context(self._lease(order.name)) for order in orders]
            # All begin before any runs, so that none takes another's last run for the one that it waits for.
            submissions = [await self._submit(order, lease) for order, lease in zip(orders, leases, strict=True)]
            async with asyncio.TaskGroup() as group:
                runs = [
                    group.create_task(self._run_to_end(*each, on_status))
                    for each in zip(submissions, leases, strict=True)
                ]
        with suppress(Unavailable):  # then the next run does it
            await self.record_store.store.compact()
        return [run.result() for run in runs]

    def interrupt(self) -> None:
        """Cancels what this process runs, as Ctrl-C does."""
        self._cancelled = True
        for controller in self._controllers:
            controller.observe(Cancel())

    async def cancel(self, name: str) -> None:
        """Returns once the block has ended, whichever process runs it, if any does."""
        async with self._taken_over(name):
            pass

    async def finish(self, name: str) -> None:
        """As `cancel`, but gracefully, for a real-time block."""
        async with self._taken_over(name, _FINISH):
            pass

    async def delete(self, name: str) -> None:
        async with self._taken_over(name) as lease:
            await self.processing.delete(name, lease)

    async def is_cut_off(self, status: BlockStatus) -> bool:
        """Whether the block has not ended, and no process runs it."""
        if status.ended or await self.record_store.store.holder(status.name):
            return False
        # It may have ended, and released its lease, since the status was read.
        return await self.record_store.get(keys.status(status.name), BlockStatus) == status

    async def _submit(self, order: Order, lease: Lease) -> Submission:
        local = {"folder": order.folder, "paths": dict(order.paths)}
        spec, last = order.spec, await self.processing.submission(order.name)
        status = await self.record_store.get(keys.status(order.name), BlockStatus)
        await self.record_store.commit([Delete(keys.request(order.name))], lease)
        cut_off = last and status and not status.ended
        if last and cut_off and "rerun" not in spec:
            same = without_controls(last.spec) == spec
            if (
                same
                and (last.folder, last.paths) == (order.folder, order.paths)
                and await self.processing.can_resume(last)
            ):
                return last
            spec = spec | {"rerun": {"run": last.run + 1}}  # so as to keep only what still holds
        if last:
            await self._end(last, lease)
        if last and (spec.get("rerun") or {}).get("run", 0) > last.run:
            return await self.processing.begin(order.name, last.uid, spec, lease, **local)
        await self.processing.delete(order.name, lease, keep_history=True)
        return await self.processing.begin(order.name, str(uuid.uuid4()), spec, lease, **local)

    async def _run_to_end(
        self, submission: Submission, lease: Lease, on_status: Callable[[BlockStatus], None]
    ) -> BlockStatus:
        controller = await self.processing.controller_for(submission, lease)
        assert controller
        controller.status_publisher.on_status = on_status
        self._controllers.append(controller)
        if controller.state.plan.spec.finish:
            controller.observe(Finish())
        if self._cancelled or controller.state.plan.spec.cancel:
            controller.observe(Cancel())

        async def follow_requests() -> None:
            async for write in self.record_store.store.watch(keys.request(submission.name)):
                if isinstance(write, Put):
                    controller.observe(Finish() if write.value == _FINISH else Cancel())

        following = asyncio.create_task(follow_requests())
        try:
            return await controller.run()
        finally:
            following.cancel()
            self._controllers.remove(controller)
            await lease.release()  # whoever cancels this block need not wait for the others of its file

    async def _end(self, submission: Submission, lease: Lease, request: bytes = _CANCEL) -> None:
        """Ends a run that was interrupted."""
        if controller := await self.processing.controller_for(submission, lease):
            controller.observe(Finish() if request == _FINISH else Cancel("it was cut off"))
            await controller.run()

    @asynccontextmanager
    async def _lease(self, name: str, *, wait: bool = False) -> AsyncIterator[Lease]:
        try:
            lease = await self.record_store.store.acquire(name, f"process {os.getpid()}", wait=wait)
        except Held as held:
            raise AlreadyRunning(f"{name} is already being run by {held.holder}; wait for it, or cancel it") from None
        try:
            yield lease
        finally:
            await lease.release()

    @asynccontextmanager
    async def _taken_over(self, name: str, request: bytes = _CANCEL) -> AsyncIterator[Lease]:
        await self.record_store.store.commit([Put(keys.request(name), request)])
        async with self._lease(name, wait=True) as lease:
            await self.record_store.commit([Delete(keys.request(name))], lease)
            if last := await self.processing.submission(name):
                await self._end(last, lease, request)
            yield lease


def _own_key(path: Path) -> str:
    """Made by whichever process first needs it. Only its owner can read it."""
    with open(path, "a+", opener=partial(os.open, mode=0o600)) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        if not (key := file.read().strip()):
            print(key := secrets.token_hex(32), file=file, flush=True)
            os.fsync(file.fileno())
        return key


def _usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
