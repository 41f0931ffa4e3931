"""The Python client, on which the command line is built."""

import json
import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from skerry_client import archive, catalogue, downloading, manifests, uploading, verifying
from skerry_client.backend import CUT_OFF, POLL_SECONDS, Backend, OnStatus, OnTransfer, with_retries
from skerry_client.checks import Check
from skerry_client.logs import LogText, read_logs
from skerry_client.manifests import Parameters
from skerry_engines.scrubbing import scrub, secrets_in
from skerry_model.api import BufferUse, CatalogueEntry, InstanceInfo, LogQuery, ProductQuery, Rebuilt
from skerry_model.compiler.block import compile_block
from skerry_model.compiler.manifest import Manifest
from skerry_model.compiler.plan import Plan
from skerry_model.events import AnyEvent
from skerry_model.refusals import Refused
from skerry_model.status import BlockStatus

if TYPE_CHECKING:
    from skerry_queues import Message, Queue

Pathish = str | os.PathLike[str]


def _ignore(_: object) -> None:
    pass


class Client:
    """Runs and inspects blocks on this machine or, with `cluster`, on a kubectl context. Use it with `with`.

    A block that cannot run raises Invalid, and any other request that cannot be met raises Refused.
    """

    def __init__(
        self,
        home: Pathish | None = None,
        *,
        cpus: float | None = None,
        cluster: bool = False,
        namespace: str | None = None,
        context: str | None = None,
    ) -> None:
        """`home` is by default `$SKERRY_HOME`, or `.skerry`. A namespace or a context implies `cluster`."""
        self._home = Path(home or os.environ.get("SKERRY_HOME") or ".skerry").expanduser().absolute()
        self.on_cluster = cluster or namespace is not None or context is not None
        self._backend: Backend
        if cpus is not None and not 0.001 <= cpus < math.inf:
            raise Refused(f"the number of CPUs must be at least 0.001, and cannot be {cpus}")
        if self.on_cluster:
            from skerry_client.cluster import connect

            if cpus is not None:
                raise Refused("a number of CPUs is for a laptop; a cluster's nodes say what they have")
            self._backend = connect(context, namespace, self._home)
        else:
            from skerry_client.embedded import Embedded

            self._backend = Embedded(self._home, cpus)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._backend.close()

    def validate(self, file: Pathish, parameters: Parameters | None = None) -> list[Manifest]:
        """The file's blocks. A cluster is also asked whether it would take them."""
        blocks = manifests.read_file(Path(file), parameters)
        for manifest in blocks:
            self._backend.check(manifest)
        return blocks

    def run(
        self,
        file: Pathish,
        parameters: Parameters | None = None,
        *,
        on_status: OnStatus = _ignore,
        on_transfer: OnTransfer = _ignore,
    ) -> list[BlockStatus]:
        """Runs the file's blocks to their ends. Ctrl-C cancels them, and is raised once they have ended."""
        return self._backend.run(manifests.all_in_file(Path(file), parameters or {}), on_status, on_transfer)

    def rerun(
        self,
        block: str,
        parameters: Parameters | None = None,
        *,
        file: Pathish | None = None,
        failed: bool = False,
        from_stage: str | None = None,
        on_status: OnStatus = _ignore,
        on_transfer: OnTransfer = _ignore,
    ) -> BlockStatus:
        """Runs an ended block again, keeping what still holds. With no file, it has its last spec and parameters."""
        status = self.status(block)
        if not status.ended and status.reason != CUT_OFF:
            raise Refused(f"{block} is still running; wait for it, or cancel it")
        if file is None:
            request = manifests.as_before(block, self._backend.submitted(block), parameters or {})
        else:
            request = manifests.one_in_file(block, Path(file), parameters or {})
        request = manifests.as_rerun(request, status.run, failed=failed, from_stage=from_stage)
        latest = {each.name: each for each in self.products(block, brief=True) if each.uid == status.uid}
        verifying.report_gone(self._backend.reader, list(latest.values()))
        return self._backend.rerun(request, on_status, on_transfer)

    def cancel(self, block: str) -> BlockStatus:
        """Returns once the block has ended."""
        return self._backend.cancel(block)

    def finish(self, block: str) -> BlockStatus:
        """Ends a real-time block gracefully, and returns once what follows its running stages has ended too."""
        if self._backend.submitted(block).spec.get("type") != "realtime":
            raise Refused(f"{block} is not a real-time block, so it ends by itself; to stop it now, cancel it")
        return self._backend.finish(block)

    def delete(self, block: str) -> None:
        """Stops the block, and removes all of it but its products."""
        self._backend.delete(block)

    def blocks(self) -> list[BlockStatus]:
        return self._backend.blocks()

    def status(self, block: str) -> BlockStatus:
        return self._backend.status(block)

    def watch(self, block: str) -> Iterator[BlockStatus]:
        """Each change of the block's status, until it ends or is found cut off."""
        yield (status := self.status(block))
        while not status.ended and status.reason != CUT_OFF:
            time.sleep(POLL_SECONDS)
            if (latest := with_retries(partial(self.status, block))) != status:
                yield (status := latest)

    def plan(self, block: str) -> Plan:
        """The workflow that the block was last given."""
        return compile_block(block, self._backend.submitted(block).spec)

    def instances(self, block: str, stage: str | None = None) -> list[InstanceInfo]:
        return self._backend.reader.instances(block, stage)

    def events(self, block: str) -> Iterator[AnyEvent]:
        """What has happened in the block's present run. Credentials that its spec holds are left out."""
        start, known = 0, set[str]()
        while part := self._backend.reader.events(block, start):
            known = known if start else secrets_in(part[0].model_dump_json().encode())  # the first event has the spec
            yield from (each.model_validate(scrub(each.model_dump(mode="json"), known=known)) for each in part)
            start += len(part)

    def logs(
        self,
        block: str,
        stage: str | None = None,
        *,
        index: int | None = None,
        attempt: int | None = None,
        member: str | None = None,
        everything: bool = False,
        follow: bool = False,
    ) -> Iterator[LogText]:
        """By default, the main member's log of each instance's latest attempt."""
        query = LogQuery(stage=stage, index=index, attempt=attempt, member=member, everything=everything)
        return read_logs(self._backend.reader, block, query, follow=follow)

    def products(
        self,
        block: str | None = None,
        *,
        name: str | None = None,
        parameters: Parameters | None = None,
        since: datetime | None = None,
        before: datetime | None = None,
        input: str | None = None,
        file: str | None = None,
        delivery: str | None = None,
        brief: bool = False,
    ) -> list[CatalogueEntry]:
        """The deliveries that match all that is given, oldest first, of earlier runs and deleted blocks too.

        `name` and `file` are globs, and a time with no zone is UTC. `brief` leaves out the files and the provenance.
        """
        typed = {key: each if isinstance(each, str) else json.dumps(each) for key, each in (parameters or {}).items()}
        since, before = (at and at.replace(tzinfo=at.tzinfo or UTC) for at in (since, before))
        query = ProductQuery(
            block=block,
            name=name,
            parameters=typed,
            since=since,
            before=before,
            input=input,
            file=file,
            delivery=delivery,
            brief=brief,
        )
        return catalogue.search(self._backend, query)

    def verify(self, product: CatalogueEntry, *, on_transfer: OnTransfer = _ignore) -> verifying.Verdict:
        """Reads all of a product, and compares it with the catalogue. A rerun delivers a damaged one again."""
        return verifying.verify(self._backend.reader, catalogue.in_full(self._backend, product), on_transfer)

    def rebuild_catalogue(self, url: Pathish | None = None) -> Rebuilt:
        """Catalogues the products at or below a URL or folder. By default, those in the buffer and $SKERRY_PRODUCTS."""
        reader = self._backend.reader
        return reader.rebuild() if url is None else archive.enter_all(reader, os.fspath(url))

    def publishing(self, queue: str) -> AbstractContextManager["Queue"]:
        """A global queue to `put` on. Leaving the `with` waits until all is stored."""
        from skerry_client import queues

        return queues.publishing(self._backend.reader.broker(), queue)

    def put(self, queue: str, value: object, key: str | int | None = None) -> None:
        """Stores one message in a global queue."""
        with self.publishing(queue) as opened:
            opened.put(value, key)

    def tail(
        self,
        queue: str,
        *,
        from_start: bool = False,
        timeout: float | None = None,
        on_missed: Callable[[int], None] = _ignore,
    ) -> Iterator["Message"]:
        """The messages of a global queue or of BLOCK/QUEUE, from now until its end or `timeout` seconds of silence."""
        from skerry_client import queues

        broker, (block, _, name) = self._backend.reader.broker(), queue.rpartition("/")
        if block and self.status(block).ended:
            raise Refused(f"{block} has ended, and its own queues are gone")
        link = queues.own_link(name, self.events(block)) if block else queues.global_link(broker, queue)
        return queues.tail(broker, queue, link, from_start, timeout, on_missed)

    def delete_queue(self, queue: str) -> None:
        """Deletes a global queue and its messages, unless a block that has not ended names it."""
        from skerry_client import queues

        unfinished = {each.name: self.plan(each.name) for each in self.blocks() if not each.ended}
        queues.delete(self._backend.reader.broker(), queue, unfinished)

    def upload(
        self,
        source: Pathish,
        destination: str | None = None,
        *,
        overwrite: bool = False,
        on_transfer: OnTransfer = _ignore,
    ) -> str:
        """Sends a file or a folder to the imports, and returns the `url` by which a block can name it."""
        path = uploading.destination_of(Path(source), destination)
        uploading.upload(self._backend.reader, Path(source), path, self._home, on_transfer, overwrite=overwrite)
        return path

    def download(
        self,
        block: str,
        product: str | None = None,
        folder: Pathish = ".",
        *,
        delivery: str | None = None,
        overwrite: bool = False,
        on_transfer: OnTransfer = _ignore,
    ) -> dict[str, Path]:
        """Copies the products of the block's last run, or of one delivery, each to a subfolder of its name."""
        products = catalogue.to_download(self._backend, block, product, delivery)
        return downloading.download(self._backend.reader, products, Path(folder), on_transfer, overwrite=overwrite)

    def examine(self) -> list[Check]:
        """What `skerry doctor` shows."""
        return list(self._backend.examine())

    def buffer(self) -> BufferUse:
        """The buffer's disk usage. This visits every file, so it is slow."""
        return self._backend.reader.buffer()

    def dashboard(self, block: str, instance: str) -> str | None:
        """The URL, on loopback, of a running Dask engine that has `dashboard: true`. It lasts until `close`."""
        port = self._backend.dashboard_port(block, instance)
        return f"http://127.0.0.1:{port}/status" if port else None
