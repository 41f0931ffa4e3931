"""Shows a block's status in its resource, and its changes of phase as Kubernetes Events."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress

from skerry_config_db import Fenced
from skerry_engines.scrubbing import scrub
from skerry_model.resource import resource_status, timestamp
from skerry_model.spec.models import API_VERSION, KIND
from skerry_model.status import BlockStatus
from skerry_operator.kubernetes.client import ApiError, Body, Kube

_log = logging.getLogger(__name__)
_INTERVAL, _LONGEST_INTERVAL = 0.5, 10  # seconds between two writes of one status
_RATE = 25  # writes a second, which the blocks that keep changing share
_TOO_LARGE = "the resource is too large to hold the whole status; `skerry status --cluster` has it"


class ResourceStatusWriter:
    """Writes are coalesced: only the latest status is written, and at most twice a second until the block ends."""

    def __init__(
        self, kube: Kube, resource: Body, notes: list[str], outage: Callable[[], str | None], writers: set[object]
    ) -> None:
        """`writers` is shared by all blocks, and holds the tasks that are writing or have just written."""
        self._kube, self._notes, self._outage, self._writers = kube, notes, outage, writers
        self._name, self.uid = resource["metadata"]["name"], resource["metadata"]["uid"]
        self._written: Body = resource.get("status", {})
        self._status: BlockStatus | None = None
        self._generation = 0
        self._ended = asyncio.Event()
        self._writer: asyncio.Task[None] | None = None
        self._too_large = False
        self.warnings: list[str] = []
        """Notes on the resource itself, of which the block's controller knows nothing."""
        self.behind = False
        """Whether the last write was refused, or reported an outage that may have ended since."""

    def show(self, status: BlockStatus | None = None, generation: int | None = None) -> None:
        self._status, self._generation = status or self._status, generation or self._generation
        if status and status.ended:
            self._ended.set()
        if self._status and (self._writer is None or self._writer.done()):
            self._writer = asyncio.create_task(self._write())
            self._writers.add(self._writer)
            self._writer.add_done_callback(self._writers.discard)

    def _wanted(self) -> Body:
        assert self._status
        status = self._status.model_copy(update={"notes": self.warnings + self._status.notes + self._notes})
        if not status.ended and (outage := self._outage()):
            status = status.model_copy(update={"reason": "ServiceDown", "message": outage})
        if self._too_large:
            status = status.model_copy(update={"stages": {}, "products": {}, "notes": self.warnings})
        wanted = resource_status(status, self._generation, self._written, time.time())
        for stage in wanted["stages"].values():
            stage.update(scrub({"result": stage["result"]}) if "result" in stage else {})
        return wanted | {"truncated": _TOO_LARGE} if self._too_large else wanted

    async def _write(self) -> None:
        while (wanted := self._wanted()) != self._written:
            self._ended.clear()
            patch = [
                {"op": "test", "path": "/metadata/uid", "value": self.uid},
                {"op": "add", "path": "/status", "value": wanted},
            ]
            try:
                await self._kube.call("PATCH", f"{self._kube.blocks}/{self._name}/status", patch)
            except Fenced:  # the next leader writes it
                return
            except ApiError as error:
                if error.status == 413 and not self._too_large:
                    self._too_large = True
                    continue
                _log.log(logging.DEBUG if error.status == 404 else logging.WARNING, "%s: %s", self._name, error)
                self.behind = True
                return
            before, self._written, self.behind = self._written, wanted, wanted.get("reason") == "ServiceDown"
            if before.get("phase") != wanted["phase"]:
                with suppress(ApiError, Fenced):  # a quota may refuse Events, and later statuses must still be written
                    await self._kube.call("POST", f"{self._kube.core}/events", self._event(wanted))
            with suppress(TimeoutError):
                async with asyncio.timeout(min(_LONGEST_INTERVAL, max(_INTERVAL, len(self._writers) / _RATE))):
                    await self._ended.wait()

    def _event(self, status: Body) -> Body:
        block = {"apiVersion": API_VERSION, "kind": KIND, "namespace": self._kube.namespace}
        return {
            "metadata": {"generateName": "skerry-"},
            "involvedObject": block | {"name": self._name, "uid": self.uid},
            "type": "Warning" if status["phase"] == "Failed" else "Normal",
            "reason": status["phase"],
            "message": (status.get("message") or f"run {status['run']}: {status['progress']} done")[:1000],
            "source": {"component": "skerry"},
            "firstTimestamp": timestamp(time.time()),
            "lastTimestamp": timestamp(time.time()),
        }
