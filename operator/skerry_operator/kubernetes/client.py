"""Calls to the Kubernetes API, in plain JSON. They back off while it is down."""

import asyncio
import json
import logging
import os
import random
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path
from typing import Any

import aiohttp
from kubernetes.aio import client
from kubernetes.aio.config.incluster_config import SERVICE_TOKEN_FILENAME, InClusterConfigLoader
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, wait_exponential

from skerry_config_db import Fenced, Lease
from skerry_model.resource import GROUP, PLURAL, VERSION

Body = dict[str, Any]
UNREACHABLE = (aiohttp.ClientError, OSError, TimeoutError)

_log = logging.getLogger(__name__)
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=5, sock_read=20)
_PAGE = 500
# Log requests have their own limit, since a node that is cut off is slow to fail.
_CALLS_AT_ONCE, _LOGS_AT_ONCE = 32, 48
_THROTTLED = 10  # seconds for which 429 responses do not count as an outage
_EXPONENTIAL = wait_exponential(0.1, max=3)
_TOO_LARGE = ("request is too large", "larger than max")


class ApiError(Exception):
    def __init__(self, status: int, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        # etcd's refusal of a large object comes as a 500, although retrying cannot help.
        self.status = 413 if status == 500 and any(each in message for each in _TOO_LARGE) else status
        self.retry_after = retry_after


def service_account() -> client.Configuration:
    """The pod's in-cluster configuration. Its token is read again each minute, since the kubelet replaces it."""
    folder = Path(os.environ.get("SKERRY_SERVICE_ACCOUNT") or Path(SERVICE_TOKEN_FILENAME).parent)
    configuration = client.Configuration()
    InClusterConfigLoader(str(folder / "token"), str(folder / "ca.crt")).load_and_set(configuration)
    return configuration


class Kube:
    def __init__(self, namespace: str, configuration: client.Configuration | None = None) -> None:
        configuration = configuration or service_account()
        configuration.connection_pool_maxsize = 0  # no limit but ours, or watches and followed logs would block calls
        self._client = client.ApiClient(configuration)
        self._calls, self._logs = asyncio.Semaphore(_CALLS_AT_ONCE), asyncio.Semaphore(_LOGS_AT_ONCE)
        self.namespace = namespace
        self.core = f"/api/v1/namespaces/{namespace}"
        self.pods = f"{self.core}/pods"
        self.blocks = f"/apis/{GROUP}/{VERSION}/namespaces/{namespace}/{PLURAL}"
        self.outage: str | None = None
        self.lease: Lease | None = None
        """Kubernetes has no fencing, so the lease is checked just before each change."""

    @asynccontextmanager
    async def open(
        self, method: str, path: str, body: object = None, *, timeout: aiohttp.ClientTimeout = _TIMEOUT, **query: object
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """One try. A list as the body is a JSON patch."""
        headers = {"Content-Type": "application/json-patch+json" if isinstance(body, list) else "application/json"}
        limit = self._logs if path.endswith("/log") else self._calls
        async with nullcontext() if "watch" in query or "follow" in query else limit:
            if method != "GET" and self.lease and not self.lease.held:
                raise Fenced("the lease is lost")
            method, url, headers, _, _ = await self._client.param_serialize(
                method, path, query_params=list(query.items()), header_params=headers, auth_settings=["BearerToken"]
            )
            answer = await self._client.call_api(method, url, headers, body, _request_timeout=timeout)
            async with answer.response as response:
                if response.status >= 400:
                    raise await _api_error(response)
                yield response

    async def call(self, method: str, path: str, body: object = None, **query: Any) -> Body:
        """Retries until the API server gives a final answer. The call must be safe to repeat."""

        async def attempt() -> Body:
            try:
                async with self.open(method, path, body, **query) as response:
                    found: Body = await response.json()
            except ApiError as error:
                if not _is_transient(error):
                    self.outage = None
                raise
            self.outage = None
            return found

        def record_outage(state: RetryCallState) -> None:
            error = _error_of(state)
            throttled = isinstance(error, ApiError) and error.status == 429
            # An outage is written into every block's status, which would add to a short overload.
            if not throttled or (state.seconds_since_start or 0) > _THROTTLED:
                before, self.outage = self.outage, f"waits for the Kubernetes API: {str(error) or repr(error)}"
                if self.outage != before:
                    _log.warning("%s %s: %s", method, path, self.outage)

        return await AsyncRetrying(
            retry=retry_if_exception(_is_transient),
            wait=lambda state: retry_delay(_EXPONENTIAL(state), _error_of(state)),
            before_sleep=record_outage,
        )(attempt)

    async def find(self, method: str, path: str, body: object = None) -> Body | None:
        """As `call`, but None if the object does not exist."""
        try:
            return await self.call(method, path, body)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    async def ensure(self, path: str, body: Body) -> None:
        """Makes the object, unless an earlier try, attempt or member has."""
        try:
            await self.call("POST", path, body)
        except ApiError as error:
            if error.status != 409 or "already exists" not in str(error):  # a race for the quota is a 409 too
                raise

    async def pages(self, path: str, **query: object) -> AsyncIterator[Body]:
        """A list whose continue token expires starts again. The pages of one list share a `resourceVersion`."""
        token: Body = {}
        while True:
            try:
                page = await self.call("GET", path, limit=_PAGE, **query, **token)
            except ApiError as error:
                if error.status != 410 or not token:
                    raise
                token = {}
                continue
            yield page
            if not page["metadata"].get("continue"):
                return
            token = {"continue": page["metadata"]["continue"]}

    async def list(self, path: str, **query: object) -> list[Body]:
        version: str | None = None
        items: list[Body] = []
        async for page in self.pages(path, **query):
            if page["metadata"]["resourceVersion"] != version:
                version, items = page["metadata"]["resourceVersion"], []
            items += map(trimmed, page["items"])
        return items

    async def close(self) -> None:
        await self._client.close()


async def _api_error(response: aiohttp.ClientResponse) -> ApiError:
    text, wait = await response.text(), response.headers.get("Retry-After", "")
    message = json.loads(text).get("message", text) if response.content_type == "application/json" else text
    return ApiError(response.status, message, int(wait) if wait.isdecimal() else 0)


def retry_delay(seconds: float, error: BaseException | None) -> float:
    """The server's Retry-After, plus up to `seconds` with jitter, so that calls which failed together spread out."""
    return (error.retry_after if isinstance(error, ApiError) else 0) + seconds * random.uniform(0.5, 1)


def _error_of(state: RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _is_transient(error: BaseException) -> bool:
    if not isinstance(error, ApiError):
        return isinstance(error, UNREACHABLE)
    # An API server that has just started refuses our own account until it has read the roles.
    unread_roles = error.status == 403 and 'User "system:serviceaccount:' in str(error)
    return error.status >= 500 or error.status in (401, 408, 429) or unread_roles


def trimmed(body: Body) -> Body:
    """Removes `managedFields`, which would be half of the object in memory."""
    body["metadata"].pop("managedFields", None)
    return body


def is_newer(body: Body, known: Body | None) -> bool:
    """A list and a watch may overtake each other."""
    return known is None or int(body["metadata"]["resourceVersion"]) > int(known["metadata"]["resourceVersion"])
