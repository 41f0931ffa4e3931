"""The operator's HTTP API, through the API server's proxy for services."""

import base64
import functools
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import TypeAdapter

from skerry_client.backend import Unreachable
from skerry_client.cluster.connection import (
    USER,
    VIEWER,
    Connection,
    Forbidden,
    Query,
    explanation,
    is_temporary,
    lacks_right,
    segment,
)
from skerry_client.cluster.relayed import RelayedBroker
from skerry_model.api import (
    TOKEN_HEADER,
    BufferUse,
    CatalogueEntry,
    Dashboard,
    Finding,
    Health,
    InstanceInfo,
    Listing,
    Log,
    LogQuery,
    Logs,
    ProductFiles,
    ProductQuery,
    Rebuilt,
    Receipt,
    Upload,
)
from skerry_model.events import AnyEvent
from skerry_model.product import ProductFile
from skerry_model.refusals import NotFound, Refused
from skerry_model.status import BlockStatus

T = TypeVar("T")

SERVICE = "https:skerry-api:https"
"""The scheme, the name and the port. A role must name them in just this way."""
USER_SECRET, VIEWER_SECRET = "skerry-api", "skerry-api-viewer"

_CHECKSUM_SECONDS = 6 * 3600  # the operator says nothing while it reads a large file


class OperatorApi:
    def __init__(self, connection: Connection, root: str, token: str) -> None:
        self._connection, self._root, self._token = connection, root, token

    @classmethod
    def find(cls, connection: Connection) -> "OperatorApi":
        """With the token that can write if the user may read that, and otherwise with the viewers'."""
        namespace = connection.namespace
        try:
            try:
                secret = connection.call("GET", connection.path("/api/v1", "secrets", USER_SECRET))
            except Forbidden:
                secret = connection.call("GET", connection.path("/api/v1", "secrets", VIEWER_SECRET))
        except NotFound:
            hint = "install its Helm chart there, or give --namespace"
            raise Refused(f"Skerry is not installed in the namespace {namespace!r}; {hint}") from None
        if "ca.crt" not in secret["data"]:
            raise Refused(f"the release in the namespace {namespace!r} is older than this client; upgrade its chart")
        root = connection.path("/api/v1", "services", SERVICE, "proxy")
        return cls(connection, root, base64.b64decode(secret["data"]["token"]).decode())

    def blocks(self) -> list[BlockStatus]:
        return _read(list[BlockStatus], self._send("GET", "blocks"))

    def status(self, block: str) -> BlockStatus:
        return _read(BlockStatus, self._send("GET", f"blocks/{segment(block)}"))

    def instances(self, block: str, stage: str | None) -> list[InstanceInfo]:
        return _read(list[InstanceInfo], self._send("GET", f"blocks/{segment(block)}/instances", {"stage": stage}))

    def events(self, block: str, start: int) -> list[AnyEvent]:
        return _read(list[AnyEvent], self._send("GET", f"blocks/{segment(block)}/events", {"start": start}))

    def logs(self, block: str, query: LogQuery) -> Logs:
        return _read(Logs, self._send("GET", f"blocks/{segment(block)}/logs", query.model_dump()))

    def buffer(self) -> BufferUse:
        return _read(BufferUse, self._send("GET", "buffer"))

    def health(self) -> Health:
        return _read(Health, self._send("GET", "health"))

    def dashboard(self, block: str, instance: str) -> Dashboard | None:
        found = self._send("GET", f"blocks/{segment(block)}/dashboard", {"instance": instance})
        return None if found == b"null" else _read(Dashboard, found)

    def read_log(self, log: Log, offset: int) -> bytes:
        return self._send("GET", "log", log.model_dump() | {"offset": offset})

    def products(self, query: ProductQuery) -> list[CatalogueEntry]:
        fields = query.model_dump(mode="json", exclude={"parameters"})
        fields |= {f"parameter.{name}": value for name, value in query.parameters.items()}
        return _read(list[CatalogueEntry], self._send("GET", "products", fields))

    def measure(self, location: str, paths: list[str]) -> list[ProductFile | None]:
        asked = ProductFiles(location=location, paths=paths).model_dump_json().encode()
        found = self._send("POST", "products/checksums", body=asked, timeout=_CHECKSUM_SECONDS)
        return _read(list[ProductFile | None], found)

    def note(self, finding: Finding) -> None:
        with suppress(Forbidden):  # a viewer may verify a product, but not change what a rerun will do
            self._send("POST", "products/findings", body=finding.model_dump_json().encode())

    def register(self, record: bytes, location: str) -> Rebuilt:
        return _read(Rebuilt, self._send("PUT", "products", {"location": location}, record))

    def rebuild(self) -> Rebuilt:
        return _read(Rebuilt, self._send("POST", "products/rebuild", timeout=_CHECKSUM_SECONDS))

    def listing(self, path: str) -> Listing:
        return _read(Listing, self._send("GET", "listing", {"path": path}))

    def read_file(self, path: str, offset: int, length: int) -> bytes:
        return self._send("GET", "file", {"path": path}, headers={"Range": f"bytes={offset}-{offset + length - 1}"})

    def begin_upload(self, upload: Upload) -> Receipt:
        record = upload.model_dump_json().encode()
        return _read(Receipt, self._send("POST", "uploads", body=record, timeout=_CHECKSUM_SECONDS))

    def write_upload(self, id: str, number: int, size: int, offset: int, content: bytes) -> None:
        self._send("PUT", f"uploads/{id}", {"file": number, "size": size, "offset": offset}, content)

    def finish_upload(self, id: str) -> None:
        self._send("POST", f"uploads/{id}/finish", timeout=_CHECKSUM_SECONDS)

    def broker(self) -> RelayedBroker:
        return RelayedBroker(self._send)

    def _send(
        self,
        method: str,
        route: str,
        query: Query | None = None,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = 60,
    ) -> bytes:
        headers = {TOKEN_HEADER: self._token, "Content-Type": "application/octet-stream", **(headers or {})}
        response = self._connection.send(method, f"{self._root}/v1/{route}", query, body, headers, timeout)
        if response.status < 300:
            return response.data
        if response.status == 416:  # the file ends before the range
            return b""
        if is_temporary(response):
            where = f"see `kubectl get pods --namespace {self._connection.namespace}`"
            raise Unreachable(f"the operator does not answer ({explanation(response)}); {where}")
        if lacks_right(response):
            raise Forbidden(VIEWER if method == "GET" else USER, self._connection.namespace, explanation(response))
        if not response.data.startswith(b'{"error"'):
            raise Refused(f"the cluster says: {explanation(response)}")
        if response.status == 403:
            raise Forbidden(USER, self._connection.namespace, "a viewer can change nothing")
        raise (NotFound if response.status == 404 else Refused)(explanation(response))


@functools.cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _read(kind: type[T], content: bytes) -> T:
    value: T = _adapter(kind).validate_json(content)  # type: ignore[arg-type]
    return value
