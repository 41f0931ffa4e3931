"""The laptop as a back end."""

import asyncio
import os
import queue
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from skerry_buffer.buffer import IMPORTS
from skerry_buffer.imports import redirected
from skerry_client.backend import POLL_SECONDS, OnStatus, OnTransfer, Request, Submitted
from skerry_client.checks import Check, examine_laptop
from skerry_client.embedded_reader import EmbeddedReader
from skerry_client.home import Home, result_of
from skerry_model.compiler.binding import NOTHING_AROUND
from skerry_model.compiler.manifest import Manifest
from skerry_model.compiler.plan import Formula, Plan
from skerry_model.status import BlockStatus
from skerry_operator.api.queries.inspector import Inspector
from skerry_operator.launchers.supervisors import can_mount
from skerry_operator.local.laptop import Laptop, Order


class Embedded:
    def __init__(self, home: Path, cpus: float | None) -> None:
        self._home, self._cpus = Home(home), cpus
        self.reader = EmbeddedReader(self._home)

    def close(self) -> None:
        self._home.close()

    def check(self, manifest: Manifest) -> None:
        """A laptop accepts every valid block."""

    def run(self, requests: Sequence[Request], on_status: OnStatus, on_transfer: OnTransfer) -> list[BlockStatus]:
        orders = [self._order(request) for request in requests]
        notes = {request.manifest.name: _notes_on_unused(request.manifest.plan) for request in requests}
        statuses: queue.SimpleQueue[BlockStatus | None] = queue.SimpleQueue()
        cancelled = asyncio.Event()
        tasks: list[asyncio.Task[object]] = []

        def with_notes(status: BlockStatus) -> BlockStatus:
            return status.model_copy(update={"notes": status.notes + notes[status.name]})

        async def run_blocks() -> list[BlockStatus]:
            tasks.extend(filter(None, [asyncio.current_task()]))
            async with Laptop(self._home.path, self._cpus) as laptop:
                waiting = asyncio.create_task(cancelled.wait())
                waiting.add_done_callback(lambda _: laptop.interrupt())
                try:
                    return await laptop.run(orders, statuses.put)
                finally:
                    waiting.cancel()

        def report_until_done() -> list[BlockStatus]:
            while not running.done():
                with suppress(queue.Empty):
                    if status := statuses.get(timeout=POLL_SECONDS):
                        on_status(with_notes(status))
            ended = [with_notes(status) for status in result_of(running)]
            for status in ended:
                on_status(status)
            return ended

        running = self._home.start(run_blocks())
        try:
            running.add_done_callback(lambda _: statuses.put(None))
            return report_until_done()
        except KeyboardInterrupt:
            self._home.loop.call_soon_threadsafe(cancelled.set)
            report_until_done()
            raise
        finally:
            if not running.done():  # the caller's own code failed: leave the blocks cut off, to be resumed
                self._home.run(_abandon(tasks))

    def rerun(self, request: Request, on_status: OnStatus, on_transfer: OnTransfer) -> BlockStatus:
        return self.run([request], on_status, on_transfer)[0]

    def blocks(self) -> list[BlockStatus]:
        home = self._home
        return [home.mark_if_cut_off(status) for status in home.run(home.inspector.blocks())] if home.exists else []

    def status(self, block: str) -> BlockStatus:
        return self._home.status(block)

    def submitted(self, block: str) -> Submitted:
        last = self._home.query(Inspector.submission, block)
        return Submitted(last.spec, Path(last.folder) if last.folder else None, last.paths)

    def cancel(self, block: str) -> BlockStatus:
        return self._end(block, Laptop.cancel)

    def finish(self, block: str) -> BlockStatus:
        return self._end(block, Laptop.finish)

    def delete(self, block: str) -> None:
        self.status(block)  # raises if there is no such block
        self._home.run(self._home.laptop.delete(block))

    def examine(self) -> Iterator[Check]:
        return examine_laptop(self._home.path, can_mount)

    def dashboard_port(self, block: str, instance: str) -> int | None:
        found = self._home.query(Inspector.dashboard, block, instance)
        return found.port if found else None

    def _end(self, block: str, how: Callable[[Laptop, str], Coroutine[Any, Any, None]]) -> BlockStatus:
        if not self.status(block).ended:
            self._home.run(how(self._home.laptop, block))
        return self.status(block)

    def _order(self, request: Request) -> Order:
        """A path that was given as a parameter and does not exist is looked for among the imports."""
        paths = dict(request.typed)
        for text, path in paths.items():
            imported = self._home.path / "buffer" / IMPORTS / text
            if path == text:  # not from a parameter, so it resolves as in the last run
                paths[text] = redirected(text, request.earlier)
            elif not os.path.lexists(path) and os.path.lexists(imported):
                paths[text] = str(imported)
        paths |= {text: path for text, path in request.earlier.items() if text not in paths}
        return Order(request.manifest.name, request.manifest.spec, str(request.folder), paths)


async def _abandon(tasks: list[asyncio.Task[object]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)


def _notes_on_unused(plan: Plan) -> list[str]:
    def is_named(image: Formula[str] | None) -> bool:
        return image is not None and bool(image.links or image.steps or image.evaluate(NOTHING_AROUND))

    programs = [step.program for step in plan.root.walk()]
    named = {
        "images": any(is_named(each.image) for each in programs),
        "pod settings": any(each.pod for each in programs),
    }
    what = " and ".join(name for name in named if named[name])
    return [f"it names {what}, which a laptop does not use: its programs run on this machine"] if what else []
