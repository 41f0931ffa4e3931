"""The cluster back end: controls blocks through their resources, and queries the operator for details."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from skerry_client.backend import POLL_SECONDS, OnStatus, OnTransfer, Request, Submitted, Unreachable, with_retries
from skerry_client.checks import Check
from skerry_client.cluster.checks import examine_cluster
from skerry_client.cluster.connection import Body, Connection
from skerry_client.cluster.forwarding import Forwards
from skerry_client.cluster.inputs import Inputs
from skerry_client.cluster.operator_api import OperatorApi
from skerry_client.cluster.resources import Resources, paths_of
from skerry_model.compiler.block import compile_block
from skerry_model.compiler.manifest import Manifest
from skerry_model.problems import Invalid
from skerry_model.refusals import NotFound, Refused
from skerry_model.spec.models import CONTROLS
from skerry_model.status import BlockStatus

_REJECTED_REASONS = ("Invalid", "HistoryLost")
_OUTAGE_REASONS = ("ControllerFault", "ServiceDown")
_CANCEL_SECONDS = _REMOVAL_SECONDS = 300


class Cluster:
    def __init__(self, connection: Connection, home: Path, context: str | None) -> None:
        self._forwards = Forwards(context, connection.namespace)
        self._connection, self._home = connection, home
        self._resources = Resources(connection)

    @cached_property
    def reader(self) -> OperatorApi:
        return OperatorApi.find(self._connection)

    def close(self) -> None:
        self._forwards.close()
        self._connection.close()

    def examine(self) -> Iterator[Check]:
        return examine_cluster(self._connection)

    def dashboard_port(self, block: str, instance: str) -> int | None:
        found = self.reader.dashboard(block, instance)
        return self._forwards.port_of(found.pod, found.port) if found else None

    def check(self, manifest: Manifest) -> None:
        _ = self.reader  # with no operator in the namespace, the block would be taken and never run
        self._resources.dry_run(manifest)

    def blocks(self) -> list[BlockStatus]:
        resources = self._resources.all()
        reported = {status.name: status for status in self.reader.blocks()}
        return [_merge_status(each, reported.get(each["metadata"]["name"])) for each in resources]

    def status(self, block: str) -> BlockStatus:
        return self._status(self._resources.get(block))

    def submitted(self, block: str) -> Submitted:
        resource = self._resources.get(block)
        return Submitted(resource["spec"], None, paths_of(resource))

    def run(self, requests: Sequence[Request], on_status: OnStatus, on_transfer: OnTransfer) -> list[BlockStatus]:
        # Run every check before any block is replaced.
        manifests = {request.manifest.name: request.manifest for request in requests}
        for manifest in manifests.values():
            self.check(manifest)
            self._running(manifest)
        inputs = {request.manifest.name: Inputs(request, self._home, on_transfer) for request in requests}
        for each in inputs.values():
            each.send(self.reader)
        existing = {name: self._resources.find(name) for name in manifests}
        followed = {name: found for name in manifests if (found := self._running(manifests[name], inputs[name].paths))}

        # Delete all old blocks first, so that no new block's dependency is satisfied by an old run.
        for name, resource in existing.items():
            if resource and name not in followed:
                self._resources.delete(resource)
        try:
            for name in [name for name in manifests if name not in followed]:
                followed[name] = self._resources.create(manifests[name], inputs[name].paths)
            return self._follow([followed[name] for name in manifests], on_status)
        except KeyboardInterrupt:
            self._cancel(list(manifests), on_status)
            raise

    def rerun(self, request: Request, on_status: OnStatus, on_transfer: OnTransfer) -> BlockStatus:
        name, spec = request.manifest.name, request.manifest.spec
        resource = self._resources.get(name)
        inputs = Inputs(request, self._home, on_transfer)
        inputs.send(self.reader)
        try:
            return self._follow([self._resources.replace_spec(resource, spec, inputs.paths)], on_status)[0]
        except KeyboardInterrupt:
            self._cancel([name], on_status)
            raise

    def cancel(self, block: str) -> BlockStatus:
        resource = self._resources.cancel(self._resources.get(block))
        return self._follow([resource], lambda _: None, _CANCEL_SECONDS)[0]

    def finish(self, block: str) -> BlockStatus:
        return self._follow([self._resources.finish(self._resources.get(block))], lambda _: None)[0]

    def delete(self, block: str) -> None:
        """Returns once the operator has removed its data."""
        resource = self._resources.get(block)
        uid, deadline = _merge_status(resource, None).uid, time.monotonic() + _REMOVAL_SECONDS
        self._resources.delete(resource)
        with suppress(NotFound):
            while with_retries(lambda: self.reader.status(block)).uid == uid:
                if time.monotonic() > deadline:
                    raise Refused(f"{block} is deleted, but the operator has not yet removed its data; is it running?")
                time.sleep(POLL_SECONDS)

    def _cancel(self, names: list[str], on_status: OnStatus) -> None:
        found = with_retries(
            lambda: [self._resources.cancel(each) for each in map(self._resources.find, names) if each]
        )
        self._follow(found, on_status, _CANCEL_SECONDS)

    def _status(self, resource: Body) -> BlockStatus:
        try:
            return _merge_status(resource, self.reader.status(resource["metadata"]["name"]))
        except NotFound:
            return _merge_status(resource, None)

    def _running(self, manifest: Manifest, paths: dict[str, str] | None = None) -> Body | None:
        """The block's resource, if it is running. Refuses if that is with another spec, or with other files."""
        resource = self._resources.find(manifest.name)
        if resource is None or "deletionTimestamp" in resource["metadata"] or self._status(resource).ended:
            return None
        if not _has_spec(resource, manifest):
            raise Refused(f"{manifest.name} is already running with another spec; wait for it, or cancel it")
        if paths is not None and paths != paths_of(resource):
            raise Refused(f"{manifest.name} is already running on other input files; wait for it, or cancel it")
        return resource

    def _follow(self, resources: list[Body], on_status: OnStatus, timeout: float | None = None) -> list[BlockStatus]:
        """Polls until the blocks end. An outage does not stop it, since the blocks keep running."""
        statuses = [_merge_status(each, None) for each in resources]
        since, first = time.monotonic(), True
        while True:
            for number, last in enumerate(statuses):
                if first or not last.ended:
                    statuses[number] = self._next(last, resources[number]["metadata"]["uid"])
                    if first or statuses[number] != last:
                        on_status(statuses[number])
            if (live := next((status for status in statuses if not status.ended), None)) is None:
                return statuses
            if timeout and time.monotonic() - since > timeout:
                raise Refused(f"{live.name} has been told to stop, and has not yet: {live.message or live.phase}")
            first = False
            time.sleep(POLL_SECONDS)

    def _next(self, last: BlockStatus, resource_uid: str) -> BlockStatus:
        try:
            resource = self._resources.find(last.name)
            if resource and resource["metadata"]["uid"] == resource_uid:
                return self._status(resource)
        except Unreachable as outage:
            return last.model_copy(update={"reason": "Unreachable", "message": str(outage)})
        return last.model_copy(update={"phase": "Cancelled", "reason": "Deleted", "message": "it was deleted"})


def _merge_status(resource: Body, reported: BlockStatus | None) -> BlockStatus:
    """Merges the resource's status with the operator's, which may still be of an earlier run or an earlier block."""
    metadata, stored = resource["metadata"], resource.get("status") or {}
    # A block that was restored from a backup keeps the UID of its first resource, which its status gives.
    initial = BlockStatus(name=metadata["name"], uid=stored.get("uid") or metadata["uid"], phase="Pending")
    explanation = {key: stored[key] for key in ("reason", "message") if key in stored}
    if explanation.get("reason") in _REJECTED_REASONS and stored.get("observedGeneration") == metadata["generation"]:
        return initial.model_copy(update=explanation | {"phase": "Failed", "run": stored.get("run", 0)})
    if (
        reported is None
        or reported.uid != initial.uid
        or reported.run < (resource["spec"].get("rerun") or {}).get("run", 1)
    ):
        reported = initial.model_copy(update={"reason": "Waiting", "message": "waits for the operator to take it up"})
    in_outage = not reported.ended and explanation.get("reason") in _OUTAGE_REASONS
    notes = list(dict.fromkeys(reported.notes + stored.get("notes", [])))  # the resource adds those on the installation
    return reported.model_copy(update={"notes": notes} | (explanation if in_outage else {}))


def _has_spec(resource: Body, manifest: Manifest) -> bool:
    with suppress(Invalid):
        specs = compile_block(manifest.name, resource["spec"]).spec, manifest.plan.spec
        theirs, ours = (spec.model_dump(exclude=set(CONTROLS)) for spec in specs)
        return theirs == ours
    return False
