"""The laptop as a back end. Its controllers get a thread of their own, so the caller may have a loop or be slow."""

import asyncio
import os
import queue
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from skerry_buffer import BufferFault
from skerry_buffer.buffer import IMPORTS
from skerry_client.backend import POLL_SECONDS, OnStatus, OnTransfer, Reader, Request, Submitted
from skerry_client.checks import Check, examine_laptop
from skerry_client.manifests import follow
from skerry_config_db import Unavailable
from skerry_model.binding import NOTHING_AROUND
from skerry_model.events import AnyEvent
from skerry_model.manifest import Manifest
from skerry_model.plan import Formula, Plan
from skerry_model.product import ProductFile
from skerry_model.status import BlockStatus
from skerry_operator.inspection import Inspector, NotFound, Refused
from skerry_operator.inspection.records import (
    BufferUse,
    CatalogueEntry,
    Finding,
    Instance,
    Log,
    LogQuery,
    Logs,
    ProductQuery,
    Rebuilt,
    Receipt,
    Upload,
)
from skerry_operator.laptop import AlreadyRunning, Laptop, Order

if TYPE_CHECKING:
    from skerry_queues import Broker

T = TypeVar("T")

CUT_OFF = "CutOff"


class Embedded:
    def __init__(self, home: Path, cpus: float | None) -> None:
        self._home, self._cpus = home.absolute(), cpus
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="skerry", daemon=True)
        self._thread.start()
        self._resources = AsyncExitStack()
        self._opened: tuple[Laptop, Inspector] | None = None

    @property
    def reader(self) -> Reader:
        return self

    def close(self) -> None:
        if not self._loop.is_closed():
            self._wait(self._start(self._resources.aclose()))
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def broker(self) -> "Broker":
        from skerry_queues import connect

        return connect({"SKERRY_QUEUES": str(self._home / "queues")})

    def check(self, manifest: Manifest) -> None:
        """A laptop takes every valid block."""

    def run(self, requests: Sequence[Request], on_status: OnStatus, on_transfer: OnTransfer) -> list[BlockStatus]:
        orders = [self._order(request) for request in requests]
        notes = {request.manifest.name: _unused(request.manifest.plan) for request in requests}
        statuses: queue.SimpleQueue[BlockStatus | None] = queue.SimpleQueue()
        cancelled = asyncio.Event()
        tasks: list[asyncio.Task[object]] = []

        def noted(status: BlockStatus) -> BlockStatus:
            return status.model_copy(update={"notes": status.notes + notes[status.name]})

        async def see_out() -> list[BlockStatus]:
            tasks.extend(filter(None, [asyncio.current_task()]))
            async with Laptop(self._home, self._cpus) as laptop:
                waiting = asyncio.create_task(cancelled.wait())
                waiting.add_done_callback(lambda _: laptop.interrupt())
                try:
                    return await laptop.run(orders, statuses.put)
                finally:
                    waiting.cancel()

        def relay() -> list[BlockStatus]:
            while not running.done():
                with suppress(queue.Empty):
                    if status := statuses.get(timeout=POLL_SECONDS):
                        on_status(noted(status))
            ended = [noted(status) for status in self._wait(running)]
            for status in ended:
                on_status(status)
            return ended

        running = self._start(see_out())
        try:
            running.add_done_callback(lambda _: statuses.put(None))
            return relay()
        except KeyboardInterrupt:
            self._loop.call_soon_threadsafe(cancelled.set)
            relay()
            raise
        finally:
            if not running.done():  # the caller's own code failed: leave the blocks cut off, to be taken up again
                self._wait(self._start(_abandon(tasks)))

    def rerun(self, request: Request, on_status: OnStatus, on_transfer: OnTransfer) -> BlockStatus:
        return self.run([request], on_status, on_transfer)[0]

    def blocks(self) -> list[BlockStatus]:
        return [self._seen(status) for status in self._ask(Inspector.blocks)] if self._exists else []

    def status(self, block: str) -> BlockStatus:
        return self._seen(self._ask(lambda inspector: inspector.status(block), block))

    def submitted(self, block: str) -> Submitted:
        last = self._ask(lambda inspector: inspector.submission(block), block)
        return Submitted(last.spec, Path(last.folder) if last.folder else None, last.paths)

    def cancel(self, block: str) -> BlockStatus:
        if not self.status(block).ended:
            self._wait(self._start(self._open()[0].cancel(block)))
        return self.status(block)

    def finish(self, block: str) -> BlockStatus:
        if not self.status(block).ended:
            self._wait(self._start(self._open()[0].finish(block)))
        return self.status(block)

    def delete(self, block: str) -> None:
        self.status(block)
        self._wait(self._start(self._open()[0].delete(block)))

    def examine(self) -> Iterator[Check]:
        return examine_laptop(self._home)

    def dashboard_port(self, block: str, instance: str) -> int | None:
        found = self._ask(lambda inspector: inspector.dashboard(block, instance), block)
        return found.port if found else None

    def buffer(self) -> BufferUse:
        self._open()
        return self._ask(lambda inspector: inspector.buffer())

    def instances(self, block: str, stage: str | None) -> list[Instance]:
        return self._ask(lambda inspector: inspector.instances(block, stage), block)

    def events(self, block: str, start: int) -> list[AnyEvent]:
        return self._ask(lambda inspector: inspector.events(block, start), block)

    def logs(self, block: str, query: LogQuery) -> Logs:
        cut_off = self.status(block).reason == CUT_OFF
        logs = self._ask(lambda inspector: inspector.logs(block, query))
        return logs.model_copy(update={"ended": True}) if cut_off else logs

    def read_log(self, log: Log, offset: int) -> bytes:
        return self._ask(lambda inspector: inspector.read_log(log, offset))

    def products(self, query: ProductQuery) -> list[CatalogueEntry]:
        return self._ask(lambda inspector: inspector.products.search(query)) if self._exists else []

    def measure(self, location: str, paths: list[str]) -> list[ProductFile | None]:
        return self._open()[1].products.measure(location, paths)

    def note(self, finding: Finding) -> None:
        self._open()[1].products.note(finding)

    def register(self, record: bytes, location: str) -> Rebuilt:
        return self._wait(self._start(self._open()[1].products.register(record, location)))

    def rebuild(self) -> Rebuilt:
        return self._ask(lambda inspector: inspector.products.rebuild()) if self._exists else Rebuilt()

    def read_file(self, path: str, offset: int, length: int) -> bytes:
        return self._open()[1].files.read(path, offset, length)

    def begin_upload(self, upload: Upload) -> Receipt:
        return self._open()[1].uploads.begin(upload)

    def write_upload(self, id: str, number: int, size: int, offset: int, content: bytes) -> None:
        self._open()[1].uploads.write(id, number, size, offset, content)

    def finish_upload(self, id: str) -> None:
        self._open()[1].uploads.finish(id)

    @property
    def _exists(self) -> bool:
        return (self._home / "buffer").is_dir()

    def _open(self) -> tuple[Laptop, Inspector]:
        """Makes the home, if there is none."""
        if self._opened is None:
            laptop = self._wait(self._start(self._enter()))
            self._opened = laptop, Inspector(laptop.ledger)
        return self._opened

    async def _enter(self) -> Laptop:
        return await self._resources.enter_async_context(Laptop(self._home))

    def _ask(self, question: Callable[[Inspector], Awaitable[T]], about: str | None = None) -> T:
        if not self._exists:
            hint = f"none has been run in {self._home}, so set SKERRY_HOME or give --cluster"
            raise NotFound(f"there is no block {about!r}; {hint}")
        inspector = self._open()[1]

        async def answer() -> T:
            return await question(inspector)

        return self._wait(self._start(answer()))

    def _start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    @staticmethod
    def _wait(future: Future[T]) -> T:
        try:
            return future.result()
        except* (AlreadyRunning, BufferFault, Unavailable) as faults:
            fault: BaseException = faults
            while isinstance(fault, BaseExceptionGroup):
                fault = fault.exceptions[0]
        raise Refused(str(fault)) from fault

    def _seen(self, status: BlockStatus) -> BlockStatus:
        if status.ended or not self._wait(self._start(self._open()[0].is_cut_off(status))):
            return status
        message = "it was cut off, and no process runs it; the same `skerry run` goes on from there"
        return status.model_copy(update={"reason": CUT_OFF, "message": message})

    def _order(self, request: Request) -> Order:
        paths = dict(request.typed)
        for text, path in paths.items():
            imported = self._home / "buffer" / IMPORTS / text
            if path == text:  # it is no parameter's, and leads where it did
                paths[text] = follow(text, request.earlier)
            elif not os.path.lexists(path) and os.path.lexists(imported):
                paths[text] = str(imported)
        paths |= {text: path for text, path in request.earlier.items() if text not in paths}
        return Order(request.manifest.name, request.manifest.spec, str(request.folder), paths)


async def _abandon(tasks: list[asyncio.Task[object]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)


def _unused(plan: Plan) -> list[str]:
    def is_named(image: Formula[str] | None) -> bool:
        return image is not None and bool(image.links or image.steps or image.evaluate(NOTHING_AROUND))

    programs = [step.program for step in plan.root.walk()]
    named = {
        "images": any(is_named(each.image) for each in programs),
        "pod settings": any(each.pod for each in programs),
    }
    what = " and ".join(name for name in named if named[name])
    return [f"it names {what}, which a laptop does not use: its programs run on this machine"] if what else []
