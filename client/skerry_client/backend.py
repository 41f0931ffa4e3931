"""The interface that the laptop and cluster back ends implement."""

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
CUT_OFF = "CutOff"
"""The reason shown for an unfinished block on a laptop whose process has gone."""

T = TypeVar("T")


class Unreachable(Refused):
    """The cluster or its operator does not respond. A retry may succeed."""


def with_retries(call: Callable[[], T]) -> T:
    """Retries while the cluster is unreachable. The waits add up to 23.5 s, which covers a leader failover."""
    # Imported here, since it would add 50 ms to the start of every command.
    from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

    return Retrying(
        retry=retry_if_exception_type(Unreachable),
        wait=wait_exponential(multiplier=0.5, max=8),
        stop=stop_after_attempt(7),
        reraise=True,
    )(call)


@dataclass(frozen=True)
class Transfer:
    """The progress of an upload, a download or a verification, in bytes."""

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
    """A block to run, and its resolved local paths."""

    manifest: Manifest
    folder: Path | None
    """Where relative paths are found. None if that is no longer known."""
    typed: dict[str, str] = field(default_factory=dict)
    """The resolved paths that were given as parameters."""
    earlier: dict[str, str] = field(default_factory=dict)
    """The paths that a rerun inherits."""


class Reader(Protocol):
    """Queries and data transfers. The operator's Inspector documents each call."""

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
        """Raises Refused if the block would be rejected."""

    def run(self, requests: Sequence[Request], on_status: OnStatus, on_transfer: OnTransfer) -> list[BlockStatus]:
        """Returns when the blocks end. A KeyboardInterrupt cancels them, and is raised once they have ended."""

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
