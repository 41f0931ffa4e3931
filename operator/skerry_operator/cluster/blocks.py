"""Keeps each block in step with its resource: submit, cancel, rerun and delete all come that way."""

import asyncio
import json
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from skerry_config_db import Fenced, Lease, keys
from skerry_model.compiler import check_block
from skerry_model.events import Submission
from skerry_model.problems import Invalid, Problem
from skerry_model.resource import FINALIZER, PATHS_ANNOTATION
from skerry_model.status import BlockStatus
from skerry_operator.block import BlockController
from skerry_operator.cluster.kube import ApiError, Body, Kube, is_newer
from skerry_operator.cluster.memory import give_back_memory
from skerry_operator.cluster.reflection import Reflection
from skerry_operator.core.observations import Cancel, Finish
from skerry_operator.processing import ProcessingController

_log = logging.getLogger(__name__)
_AFTER_A_FAULT = 5  # seconds
_LISTED_A_SECOND = 10  # blocks, so that those kept on record cost the same however many they are
_SETTLED = 20  # seconds after a run's end, by when spare connections have closed


@dataclass(eq=False)
class _Block:
    name: str
    resource: Body | None = None
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    reflection: Reflection | None = None
    controller: BlockController | None = None
    running: asyncio.Task[BlockStatus] | None = None
    troubled: bool = False


class Blocks:
    def __init__(self, kube: Kube, processing: ProcessingController, lease: Lease, notes: list[str]) -> None:
        self._kube, self._processing, self._lease, self._notes = kube, processing, lease, notes
        self._site = processing.site
        self._blocks: dict[str, _Block] = {}
        self._group = asyncio.TaskGroup()
        self._listed = 0.0
        self._settling: asyncio.TimerHandle | None = None
        self._writers: set[object] = set()
        self._shown_outage: str | None = None
        self.recovered = asyncio.Event()

    async def run(self) -> None:
        """Takes up every run that is on record, and then serves until this operator may no longer lead."""
        async with self._group:
            self._site.scheduler.paused = True
            for entry in await self._site.ledger.store.list(keys.BLOCKS, keys_only=True):
                name = entry.key.removeprefix(keys.BLOCKS).partition("/")[0]
                if name not in self._blocks:
                    self._blocks[name] = _Block(name)
                    await self._guarded(self._blocks[name], self._take_up)
            for resource in await self._kube.list(self._kube.blocks):
                name = resource["metadata"]["name"]
                self._blocks.setdefault(name, _Block(name)).resource = resource
            for block in self._blocks.values():
                self._group.create_task(self._serve(block))
            self._site.scheduler.paused = False
            self._site.scheduler.schedule()
            self.recovered.set()
            await asyncio.Future()

    def saw(self, resource: Body, gone: bool) -> None:
        name = resource["metadata"]["name"]
        if name not in self._blocks:
            self._blocks[name] = _Block(name)
            self._group.create_task(self._serve(self._blocks[name]))
        block = self._blocks[name]
        before = _intent(block.resource)
        if gone and block.resource and block.resource["metadata"]["uid"] == resource["metadata"]["uid"]:
            block.resource = None
        elif not gone and is_newer(resource, block.resource):
            block.resource = resource
        if _intent(block.resource) != before:
            block.changed.set()

    async def resync(self) -> None:
        """Catches what the watch has missed, and writes the statuses that are behind."""
        for block in self._blocks.values():
            if block.reflection and block.reflection.behind:
                block.reflection.show()
        if time.monotonic() < self._listed + len(self._blocks) / _LISTED_A_SECOND:
            return
        self._listed = time.monotonic()
        known = {name: block.resource for name, block in self._blocks.items() if block.resource}
        for resource in await self._kube.list(self._kube.blocks):
            known.pop(resource["metadata"]["name"], None)
            self.saw(resource, gone=False)
        for resource in known.values():
            self.saw(resource, gone=True)

    def show_outages(self) -> None:
        before, self._shown_outage = self._shown_outage, self._outage()
        for block in self._blocks.values() if before or self._shown_outage else ():
            if block.controller and block.reflection:
                block.reflection.show()

    @property
    def controllers(self) -> list[BlockController]:
        return [block.controller for block in self._blocks.values() if block.controller]

    @property
    def troubled(self) -> bool:
        """Whether some block's state is not known, so that pods that seem to be strays may be its."""
        return any(block.troubled for block in self._blocks.values())

    async def _serve(self, block: _Block) -> None:
        while True:
            block.changed.clear()
            if not await self._guarded(block, self._reconcile):
                await asyncio.sleep(_AFTER_A_FAULT)
            elif block.resource is None and not block.changed.is_set():
                del self._blocks[block.name]
                return
            else:
                await block.changed.wait()

    async def _guarded(self, block: _Block, step: Callable[[_Block], Awaitable[None]]) -> bool:
        """A fault in one block's controller holds up that block alone, which is then recovered from its events."""
        try:
            await step(block)
            block.troubled = False
        except* Fenced:
            raise
        except* Exception as faults:
            _log.exception("%s: its controller failed, and starts again", block.name)
            block.troubled = True
            if block.reflection:
                message = f"its controller failed, and is trying again: {faults.exceptions[0]!r:.500}"
                status = BlockStatus(name=block.name, phase="Running", reason="ControllerFault", message=message)
                block.reflection.show(status)
        return not block.troubled

    async def _reconcile(self, block: _Block) -> None:
        if block.running and block.running.done():
            finished, block.running, block.controller = block.running, None, None
            finished.result()
        last, resource = await self._processing.submission(block.name), block.resource
        metadata = resource["metadata"] if resource else {}
        leaving = resource is None or "deletionTimestamp" in metadata
        if leaving or (last and last.resource_uid != metadata["uid"]):
            await self._remove(block)
            last = None
        if resource is None or not await self._set_finalizer(block, resource, wanted=not leaving) or leaving:
            return
        # A watch or a list that lags may show a block that has since been deleted, which must not run again.
        if last is None and FINALIZER in metadata.get("finalizers", []) and await self._has_changed(block, resource):
            return

        if block.reflection is None or block.reflection.uid != metadata["uid"]:
            block.reflection = Reflection(self._kube, resource, self._notes, self._outage, self._writers)
        spec = resource.get("spec") or {}
        wants_run = last is None or _run_asked_for(spec) > last.run
        await self._take_up(block)
        if wants_run and block.running is None:
            if refusal := await self._begin(block, resource, last):
                block.reflection.show(refusal, metadata["generation"])
                return
            await self._take_up(block)
            wants_run = False
        if block.controller:
            block.controller.announcer.on_status = block.reflection.show
            if spec.get("finish"):
                block.controller.observe(Finish())
            if spec.get("cancel"):
                block.controller.observe(Cancel())
        stored = await self._site.ledger.get(keys.status(block.name), BlockStatus)
        status = (block.controller and block.controller.announcer.status) or stored
        block.reflection.show(status, None if wants_run else metadata["generation"])

    async def _begin(self, block: _Block, resource: Body, last: Submission | None) -> BlockStatus | None:
        """Begins a run, or gives the status that says why not."""
        metadata, spec, shown = resource["metadata"], resource.get("spec") or {}, resource.get("status") or {}
        uid, restored_as = (last.uid, last.restored_as) if last else (metadata["uid"], None)
        refusal = BlockStatus(name=block.name, uid=uid, run=last.run if last else 0, phase="Failed")
        if last is None and shown.get("uid") and shown.get("run", 0) >= _run_asked_for(spec):
            message = "the Configuration Database has lost this block; restore it from a backup, or rerun the block"
            return refusal.model_copy(update={"run": shown["run"], "reason": "HistoryLost", "message": message})
        try:
            paths = _paths(metadata)
            check_block(block.name, spec)  # kubectl has not, as the client would
            await self._processing.begin(block.name, uid, spec, self._lease, paths=paths, restored_as=restored_as)
        except Invalid as invalid:
            refusal = refusal.model_copy(update={"reason": "Invalid", "message": str(invalid)})
            if last is None:
                await self._processing.refuse(refusal, self._lease)
            return refusal
        return None

    async def _take_up(self, block: _Block) -> None:
        if block.running is None and (last := await self._processing.submission(block.name)):
            block.controller = await self._processing.take_up(last, self._lease)
            if block.controller:
                block.running = asyncio.create_task(block.controller.run())
                block.running.add_done_callback(lambda _: self._stopped(block))

    def _stopped(self, block: _Block) -> None:
        block.changed.set()
        if self._settling:
            self._settling.cancel()
        self._settling = asyncio.get_running_loop().call_later(_SETTLED, self._if_idle)

    def _if_idle(self) -> None:
        if not self.controllers:
            give_back_memory()

    async def _remove(self, block: _Block) -> None:
        await self._take_up(block)
        if block.controller and block.running:
            block.controller.observe(Cancel("it was deleted"))
            await block.running
        block.running, block.controller, block.reflection = None, None, None
        await self._processing.delete(block.name, self._lease)

    async def _set_finalizer(self, block: _Block, resource: Body, *, wanted: bool) -> bool:
        """False if the resource has changed since it was seen. It is then looked at again."""
        metadata, path = resource["metadata"], f"{self._kube.blocks}/{block.name}"
        if (FINALIZER in metadata.get("finalizers", [])) == wanted:
            return True
        try:
            await self._kube.call("PATCH", path, finalizer_patch(metadata, wanted=wanted))
        except ApiError as error:
            if error.status not in (404, 409, 422):
                raise
            if not await self._has_changed(block, resource):
                raise
            return False
        return True

    async def _has_changed(self, block: _Block, resource: Body) -> bool:
        """Asks the API server. If it has, the block is looked at again."""
        now = await self._kube.find("GET", f"{self._kube.blocks}/{block.name}")
        if now and not is_newer(now, resource):
            return False
        self.saw(now or resource, gone=now is None)
        block.changed.set()
        return True

    def _outage(self) -> str | None:
        return self._site.ledger.store.outage or self._kube.outage


def finalizer_patch(metadata: Body, *, wanted: bool) -> list[Body]:
    others = [name for name in metadata.get("finalizers", []) if name != FINALIZER]
    return [
        {"op": "test", "path": "/metadata/resourceVersion", "value": metadata["resourceVersion"]},
        {"op": "add", "path": "/metadata/finalizers", "value": others + [FINALIZER] * wanted},
    ]


def _intent(resource: Body | None) -> tuple[object, ...]:
    """What a user can change. Our own writes to the status are no reason to look again."""
    metadata = resource["metadata"] if resource else {}
    return metadata.get("uid"), metadata.get("generation"), metadata.get("deletionTimestamp")


def _run_asked_for(spec: Body) -> int:
    run: int = (spec.get("rerun") or {}).get("run", 1)
    return run


def _paths(metadata: Body) -> dict[str, str]:
    try:
        paths = json.loads(metadata.get("annotations", {}).get(PATHS_ANNOTATION, "{}"))
        return {str(url): str(path) for url, path in paths.items()}
    except (ValueError, AttributeError):
        raise Invalid([Problem(("metadata", "annotations", PATHS_ANNOTATION), "it must be a JSON map")]) from None
