"""What the client needs of a laptop or a cluster."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from skerry_client.checks import Check
from skerry_model.api import (
    BufferUse,
    CatalogueEntry,
    Finding,
    InstanceInfo,
    Listing,
    Log,
    LogQuery,
    Logs,
    ProductQuery,
    Rebuilt,
    Receipt,
    Upload,
)
from skerry_model.compiler.manifest import Manifest
from skerry_model.events import AnyEvent
from skerry_model.product import ProductFile
from skerry_model.refusals import Refused
from skerry_model.status import BlockStatus

if TYPE_CHECKING:
    from skerry_queues import Broker

CHUNK = 16 * 1024 * 1024
"""How much of a file one call moves."""
POLL_SECONDS = 0.2
_PAUSES = (0.5, 1, 2, 4, 8, 8)  # seconds between tries; together, longer than a standby takes to lead

T = TypeVar("T")


class Unreachable(Refused):
    """The cluster or its operator does not answer. That may pass."""


def persistently(call: Callable[[], T]) -> T:
    """Rides out a short break in the connection."""
    for pause in _PAUSES:
        try:
            return call()
        except Unreachable:
            time.sleep(pause)
    return call()


@dataclass(frozen=True)
class Transfer:
    """How far one piece of moving data has come, in bytes."""

    what: str
    done: int
    total: int


OnStatus = Callable[[BlockStatus], None]
OnTransfer = Callable[[Transfer], None]


@dataclass(frozen=True)
class Submitted:
    """What a block's last run was given."""

    spec: dict[str, Any]
    folder: Path | None
    paths: dict[str, str]


@dataclass(frozen=True)
class Request:
    """A block to run, and where its local paths lead."""

    manifest: Manifest
    folder: Path | None
    """Where relative paths are found. None if that is no longer known."""
    typed: dict[str, str] = field(default_factory=dict)
    """Where those lead that were given as parameters."""
    earlier: dict[str, str] = field(default_factory=dict)
    """The paths that a rerun takes over."""


class Reader(Protocol):
    """The detail, and the way of data in and out. The operator's Inspector says what each call means."""

    def instances(self, block: str, stage: str | None) -> list[InstanceInfo]: ...
    def events(self, block: str, start: int) -> list[AnyEvent]: ...
    def logs(self, block: str, query: LogQuery) -> Logs: ...
    def buffer(self) -> BufferUse: ...
    def read_log(self, log: Log, offset: int) -> bytes: ...
    def products(self, query: ProductQuery) -> list[CatalogueEntry]: ...
    def measure(self, location: str, paths: list[str]) -> list[ProductFile | None]: ...
    def note(self, finding: Finding) -> None: ...
    def register(self, record: bytes, location: str) -> Rebuilt: ...
    def rebuild(self) -> Rebuilt: ...
    def listing(self, path: str) -> Listing: ...
    def read_file(self, path: str, offset: int, length: int) -> bytes: ...
    def begin_upload(self, upload: Upload) -> Receipt: ...
    def write_upload(self, id: str, number: int, size: int, offset: int, content: bytes) -> None: ...
    def finish_upload(self, id: str) -> None: ...
    def broker(self) -> "Broker": ...


class Backend(Protocol):
    @property
    def reader(self) -> Reader: ...

    def check(self, manifest: Manifest) -> None:
        """Raises Refused if the block would not be taken."""

    def run(self, requests: Sequence[Request], on_status: OnStatus, on_transfer: OnTransfer) -> list[BlockStatus]:
        """Returns at the blocks' ends. A KeyboardInterrupt cancels them, and is raised once they have ended."""

    def rerun(self, request: Request, on_status: OnStatus, on_transfer: OnTransfer) -> BlockStatus:
        """Like `run`, for a spec that has `rerun`."""

    def blocks(self) -> list[BlockStatus]: ...
    def status(self, block: str) -> BlockStatus: ...
    def submitted(self, block: str) -> Submitted: ...
    def cancel(self, block: str) -> BlockStatus: ...
    def finish(self, block: str) -> BlockStatus: ...
    def delete(self, block: str) -> None: ...
    def examine(self) -> Iterator[Check]: ...
    def dashboard_port(self, block: str, instance: str) -> int | None: ...
    def close(self) -> None: ...
