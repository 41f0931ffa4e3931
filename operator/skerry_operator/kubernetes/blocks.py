"""Reconciles each block with its resource, through which it is submitted, cancelled, rerun and deleted.

Blocks have no finalizer, which would hold up the deletion of a namespace whose operator has gone with it. So a block
is cleaned up after its resource has gone, and only if that is known to have been deleted. See `_was_deleted`.
"""

import asyncio
import json
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from skerry_config_db import Fenced, Lease, keys
from skerry_model.compiler.block import check_block
from skerry_model.events import Submission
from skerry_model.problems import Invalid, Problem
from skerry_model.resource import OLD_FINALIZER, PATHS_ANNOTATION, UID_ANNOTATION
from skerry_model.status import BlockStatus
from skerry_operator.api.queries.products import Products
from skerry_operator.controller.block import BlockController
from skerry_operator.controller.processing import ProcessingController, changed_fields
from skerry_operator.controller.recovery import has_ended, recover_run, runs_named, runs_outside
from skerry_operator.core.names import RunNames
from skerry_operator.core.observations import Cancel, Finish
from skerry_operator.kubernetes.client import ApiError, Body, Kube, is_newer
from skerry_operator.kubernetes.memory import release_memory
from skerry_operator.kubernetes.namespace import buffer_claim_uid, is_terminating
from skerry_operator.kubernetes.resource_status import ResourceStatusWriter
from skerry_operator.kubernetes.restoring import (
    discard_outputs_without_claims,
    represents,
    run_asked_for,
    stop_engines,
    uids_of,
    uses_queues_or_claims,
)

_log = logging.getLogger(__name__)
_FAULT_BACKOFF = 5  # seconds
_RESYNC_RATE = 10  # blocks a second, so the resync interval grows with the number of blocks
_IDLE_DELAY = 20  # seconds after a run's end, by when spare connections have closed
_NOT_RESTORED = "it was restored in mid-run, and its queues or claims may not have been; rerun it"


@dataclass(eq=False)
class _Block:
    name: str
    resource: Body | None = None
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    status_writer: ResourceStatusWriter | None = None
    controller: BlockController | None = None
    running: asyncio.Task[BlockStatus] | None = None
    faulted: bool = False
    deleted: set[str] = field(default_factory=set)
    """The UIDs of the resources that this process has seen deleted."""
    reconciled: tuple[object, ...] | None = None
    """The last intent that was reconciled."""


class Blocks:
    def __init__(self, kube: Kube, processing: ProcessingController, lease: Lease, notes: list[str]) -> None:
        self._kube, self._processing, self._lease, self._notes = kube, processing, lease, notes
        self._record_store, self._storage = processing.record_store, processing.storage
        self._scheduler = processing.scheduler
        self._blocks: dict[str, _Block] = {}
        self._group = asyncio.TaskGroup()
        self._listed = 0.0
        self._idle_timer: asyncio.TimerHandle | None = None
        self._writers: set[object] = set()
        self._shown_outage: str | None = None
        self._claim_uid = ""
        self.recovered = asyncio.Event()

    async def run(self) -> None:
        """Resumes every recorded run, and then reconciles until this operator loses the lease."""
        async with self._group:
            self._scheduler.paused = True
            self._record_store.is_behind = self._is_behind
            await self._load()
            for block in self._blocks.values():
                self._group.create_task(self._serve(block))
            self._scheduler.paused = False
            self._scheduler.schedule()
            self.recovered.set()
            await asyncio.Future()

    async def _load(self) -> None:
        record_store = self._record_store
        self._claim_uid = await buffer_claim_uid(self._kube)
        for resource in await self._kube.list(self._kube.blocks):
            self._blocks[resource["metadata"]["name"]] = _Block(resource["metadata"]["name"], resource)
        entries = await record_store.store.list(keys.BLOCKS, keys_only=True)
        folders: set[str] = set()

        async def resume(block: _Block) -> None:
            if last := await self._processing.submission(block.name):
                folders.add(RunNames.of(last).block_folder)
                if _intent(block.resource)[0] == last.resource_uid:  # any other's pods would have no owner
                    await self._start_controller(block)

        for name in (entry.key.removeprefix(keys.BLOCKS).partition("/")[0] for entry in entries):
            self._blocks.setdefault(name, _Block(name))
        for block in self._blocks.values():
            await self._guarded(block, resume)
        unrecorded = await asyncio.to_thread(runs_outside, record_store, folders)
        for run in unrecorded:
            self._blocks.setdefault(run.name, _Block(run.name))
        # The products of deleted blocks too. With no resource, this may be a backup that is being unpacked.
        lost = any(self._blocks[run.name].resource for run in unrecorded)
        if lost and not entries and not await record_store.store.list(keys.CATALOGUE, keys_only=True):
            await Products(record_store).rebuild()

    def on_event(self, resource: Body, gone: bool) -> None:
        name = resource["metadata"]["name"]
        if name not in self._blocks:
            self._blocks[name] = _Block(name)
            self._group.create_task(self._serve(self._blocks[name]))
        block = self._blocks[name]
        before, known = _intent(block.resource), block.resource
        if gone and block.resource and block.resource["metadata"]["uid"] == resource["metadata"]["uid"]:
            block.resource = None
        elif not gone and is_newer(resource, block.resource):
            block.resource = resource
        if known and _intent(block.resource)[0] != known["metadata"]["uid"]:
            block.deleted.add(known["metadata"]["uid"])
        if _intent(block.resource) != before:
            block.changed.set()

    async def resync(self) -> None:
        """Catches what the watch has missed, and writes the statuses that are behind."""
        for block in self._blocks.values():
            if block.status_writer and block.status_writer.behind:
                block.status_writer.show()
        if time.monotonic() < self._listed + len(self._blocks) / _RESYNC_RATE:
            return
        self._listed = time.monotonic()
        known = {name: block.resource for name, block in self._blocks.items() if block.resource}
        for resource in await self._kube.list(self._kube.blocks):
            known.pop(resource["metadata"]["name"], None)
            self.on_event(resource, gone=False)
        for resource in known.values():
            self.on_event(resource, gone=True)

    def show_outages(self) -> None:
        before, self._shown_outage = self._shown_outage, self._outage()
        for block in self._blocks.values() if before or self._shown_outage else ():
            if block.controller and block.status_writer:
                block.status_writer.show()

    @property
    def controllers(self) -> list[BlockController]:
        return [block.controller for block in self._blocks.values() if block.controller]

    @property
    def faulted(self) -> bool:
        """Whether some block's state is not known, so that pods that seem orphaned may belong to it."""
        return any(block.faulted for block in self._blocks.values())

    async def _serve(self, block: _Block) -> None:
        while True:
            block.changed.clear()
            if not await self._guarded(block, self._reconcile):
                await asyncio.sleep(_FAULT_BACKOFF)
                continue
            if not block.changed.is_set():
                block.reconciled = _intent(block.resource)
                if block.resource is None and block.running is None:
                    del self._blocks[block.name]
                    return
            await block.changed.wait()

    async def _is_behind(self, name: str) -> bool:
        now = await self._kube.find("GET", f"{self._kube.blocks}/{name}")
        return _intent(now) != (self._blocks[name].reconciled if name in self._blocks else _intent(None))

    async def _guarded(self, block: _Block, step: Callable[[_Block], Awaitable[None]]) -> bool:
        """A fault in one block's controller holds up that block alone, which is then recovered from its events."""
        try:
            await step(block)
            block.faulted = False
        except* Fenced:
            raise
        except* Exception as faults:
            _log.exception("%s: its controller failed, and starts again", block.name)
            block.faulted = True
            if block.status_writer:
                message = f"its controller failed, and is trying again: {faults.exceptions[0]!r:.500}"
                status = BlockStatus(name=block.name, phase="Running", reason="ControllerFault", message=message)
                block.status_writer.show(status)
        return not block.faulted

    async def _reconcile(self, block: _Block) -> None:
        if block.running and block.running.done():
            finished, block.running, block.controller = block.running, None, None
            finished.result()
        seen = block.resource
        resource = None if seen is None or "deletionTimestamp" in seen["metadata"] else seen
        if seen and not resource:
            block.deleted.add(seen["metadata"]["uid"])
        last = await self._records_of(block, resource)
        if seen is None or not await self._mark(block, seen, last) or resource is None:
            return

        metadata = resource["metadata"]
        if block.status_writer is None or block.status_writer.uid != metadata["uid"]:
            block.status_writer = ResourceStatusWriter(self._kube, resource, self._notes, self._outage, self._writers)
        spec = resource.get("spec") or {}
        wants_run = last is None or run_asked_for(spec) > last.run
        changed = changed_fields(last, spec) if last and not wants_run else []
        block.status_writer.warnings = [_edit_warning(changed)] if changed else []
        await self._start_controller(block)
        if wants_run and block.running is None:
            if refusal := await self._begin(block, resource, last):
                block.status_writer.show(refusal, metadata["generation"])
                return
            await self._start_controller(block)
            wants_run = False
        if block.controller:
            block.controller.status_publisher.on_status = block.status_writer.show
            if spec.get("finish"):
                block.controller.observe(Finish())
            if spec.get("cancel"):
                block.controller.observe(Cancel())
        stored = await self._record_store.get(keys.status(block.name), BlockStatus)
        status = (block.controller and block.controller.status_publisher.status) or stored
        block.status_writer.show(status, None if wants_run else metadata["generation"])

    async def _records_of(self, block: _Block, resource: Body | None) -> Submission | None:
        """The last run of the resource's block. Any other block of that name is first deleted or forgotten."""
        while last := await self._processing.submission(block.name) or await self._recover(block, resource):
            if resource and self._belongs_to(resource, last, block):
                return await self._bind(block, resource, last)
            if self._was_deleted(last, block):
                if not resource and await is_terminating(self._kube):  # its volumes may be kept, for a restore
                    return None
                if not resource:  # a resource may still belong to a later block that only the buffer records
                    block.deleted.add(last.resource_uid)
                await self._end(block, "it was deleted")
                block.status_writer = None
                await self._processing.delete(block.name, self._lease)
            elif resource:
                _log.warning("%s: an earlier block's folder stays until this one is deleted", block.name)
                await self._processing.forget(block.name, self._lease)
            else:
                _log.warning("%s: its records are kept until its resource is restored", block.name)
                return None
        for uid in block.deleted | (uids_of(resource) if resource else set()):
            await self._clear_unrecorded(RunNames(block.name, uid, 0))
        if not resource or block.deleted:
            await self._processing.forget(block.name, self._lease)  # the status of a block that was refused
        block.deleted.intersection_update([_intent(block.resource)[0]])
        return None

    def _belongs_to(self, resource: Body, run: Submission, block: _Block) -> bool:
        if run.resource_uid == resource["metadata"]["uid"]:
            return True
        # What follows a deleted block is new, even if it is a copy, and even if the removal was cut off.
        whole = self._storage.has_block(RunNames.of(run))
        return whole and not block.deleted and represents(resource, run, self._claim_uid)

    def _was_deleted(self, run: Submission, block: _Block) -> bool:
        """A block of its name was seen to be deleted, or its resource disappeared while the buffer's claim stayed."""
        return bool(block.deleted) or run.claim_uid == self._claim_uid

    async def _recover(self, block: _Block, resource: Body | None) -> Submission | None:
        """Takes from the buffer a run that the database lacks, if it is the resource's or is to be removed."""
        runs = await asyncio.to_thread(runs_named, self._record_store, block.name)
        own = [run for run in runs if resource and self._belongs_to(resource, run, block)]
        own.sort(key=lambda run: not (resource and run.uid in uids_of(resource)))
        deleted = [run for run in runs if run not in own and self._was_deleted(run, block)]
        if not (run := next(iter(deleted + own), None)):
            return None
        _log.warning("%s: the Configuration Database lacks run %d, which is taken from the buffer", run.name, run.run)
        await stop_engines(self._kube, run)
        await recover_run(self._record_store, self._storage, run, self._lease)
        return run

    async def _clear_unrecorded(self, names: RunNames) -> None:
        """For a folder with no history, which an earlier release left if etcd was lost in mid-run."""
        if self._storage.has_block(names):
            await self._storage.delete_block(names, plan=None)

    async def _bind(self, block: _Block, resource: Body, last: Submission) -> Submission:
        """Records that the resource belongs to this block. That comes last, so that all before it can be repeated."""
        uid = resource["metadata"]["uid"]
        if last.resource_uid != uid:
            _log.info("%s: its resource was restored, and takes up its records", block.name)
            await stop_engines(self._kube, last)
            last = await self._latest_run(last)
            if uses_queues_or_claims(last):
                await self._end(block, _NOT_RESTORED)
            await discard_outputs_without_claims(self._kube, self._storage, last)
        elif last.claim_uid == self._claim_uid:
            return last
        restored_as = None if uid == last.uid else uid
        return await self._processing.amend(last, self._lease, restored_as=restored_as, claim_uid=self._claim_uid)

    async def _latest_run(self, last: Submission) -> Submission:
        """Claims are saved one by one, so the buffer may know of an end or a rerun that the database does not."""
        for run in await asyncio.to_thread(runs_named, self._record_store, last.name):
            if run.uid == last.uid and run.run >= last.run:
                status = await self._record_store.get(keys.status(last.name), BlockStatus)
                if run.run > last.run or (not (status and status.ended) and await has_ended(self._record_store, run)):
                    await recover_run(self._record_store, self._storage, run, self._lease)
                    return run
        return last

    async def _begin(self, block: _Block, resource: Body, last: Submission | None) -> BlockStatus | None:
        """Begins a run, or gives the status that says why not."""
        metadata, spec, shown = resource["metadata"], resource.get("spec") or {}, resource.get("status") or {}
        uid, restored_as = (last.uid, last.restored_as) if last else (metadata["uid"], None)
        refusal = BlockStatus(name=block.name, uid=uid, run=last.run if last else 0, phase="Failed")
        if last is None and shown.get("uid") and shown.get("run", 0) >= run_asked_for(spec):
            message = "the Configuration Database has lost this block; restore it from a backup, or rerun the block"
            return refusal.model_copy(update={"run": shown["run"], "reason": "HistoryLost", "message": message})
        try:
            paths = _paths(metadata)
            check_block(block.name, spec)  # kubectl has not, as the client would
            local = {"paths": paths, "restored_as": restored_as, "claim_uid": self._claim_uid}
            await self._processing.begin(block.name, uid, spec, self._lease, **local)
        except Invalid as invalid:
            refusal = refusal.model_copy(update={"reason": "Invalid", "message": str(invalid)})
            if last is None:
                await self._processing.refuse(refusal, self._lease)
            return refusal
        return None

    async def _start_controller(self, block: _Block) -> None:
        if block.running is None and (last := await self._processing.submission(block.name)):
            block.controller = await self._processing.controller_for(last, self._lease)
            if block.controller:
                block.running = asyncio.create_task(block.controller.run())
                block.running.add_done_callback(lambda _: self._stopped(block))

    def _stopped(self, block: _Block) -> None:
        block.changed.set()
        if self._idle_timer:
            self._idle_timer.cancel()
        self._idle_timer = asyncio.get_running_loop().call_later(_IDLE_DELAY, self._if_idle)

    def _if_idle(self) -> None:
        if not self.controllers:
            release_memory()

    async def _end(self, block: _Block, why: str) -> None:
        await self._start_controller(block)
        if block.controller and block.running:
            block.controller.observe(Cancel(why))
            await block.running
        block.running, block.controller = None, None

    async def _mark(self, block: _Block, resource: Body, last: Submission | None) -> bool:
        """Names the block in its resource. False if the resource has changed, and will be reconciled again."""
        metadata = resource["metadata"]
        annotations, finalizers = metadata.get("annotations", {}), metadata.get("finalizers", [])
        uid = last.uid if last else metadata["uid"]
        if annotations.get(UID_ANNOTATION) == uid and OLD_FINALIZER not in finalizers:
            # A watch or a list that lags may show a block that has since been deleted, which must not run again.
            return last is not None or not await self._has_changed(block, resource)
        patch = [
            {"op": "test", "path": "/metadata/resourceVersion", "value": metadata["resourceVersion"]},
            {"op": "add", "path": "/metadata/annotations", "value": annotations | {UID_ANNOTATION: uid}},
            {"op": "add", "path": "/metadata/finalizers", "value": [f for f in finalizers if f != OLD_FINALIZER]},
        ]
        try:
            await self._kube.call("PATCH", f"{self._kube.blocks}/{block.name}", patch)
        except ApiError as error:
            if error.status not in (404, 409, 422) or not await self._has_changed(block, resource):
                raise
            return False
        return True

    async def _has_changed(self, block: _Block, resource: Body) -> bool:
        """Asks the API server. If it has, the block is reconciled again."""
        now = await self._kube.find("GET", f"{self._kube.blocks}/{block.name}")
        if now and not is_newer(now, resource):
            return False
        self.on_event(now or resource, gone=now is None)
        block.changed.set()
        return True

    def _outage(self) -> str | None:
        return self._record_store.store.outage or self._kube.outage


def _edit_warning(fields: list[str]) -> str:
    edited = ", ".join(f"spec.{name}" for name in fields)
    return f"{edited} changed after this run began, and the run does not use the change; rerun the block to apply it"


def _intent(resource: Body | None) -> tuple[object, ...]:
    """What a user can change. Our own writes to the status are no reason to reconcile."""
    metadata = resource["metadata"] if resource else {}
    return metadata.get("uid"), metadata.get("generation"), metadata.get("deletionTimestamp")


def _paths(metadata: Body) -> dict[str, str]:
    try:
        paths = json.loads(metadata.get("annotations", {}).get(PATHS_ANNOTATION, "{}"))
        return {str(url): str(path) for url, path in paths.items()}
    except (ValueError, AttributeError):
        raise Invalid([Problem(("metadata", "annotations", PATHS_ANNOTATION), "it must be a JSON map")]) from None
