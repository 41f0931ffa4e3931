"""Calls to the Kubernetes API, in plain JSON. They back off while it is down."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
from kubernetes.aio import client, config

from skerry_config_db import Fenced, Lease
from skerry_model.resource import GROUP, PLURAL, VERSION

Body = dict[str, Any]
UNREACHABLE = (aiohttp.ClientError, OSError, TimeoutError)

_log = logging.getLogger(__name__)
_TIMEOUT = aiohttp.ClientTimeout(connect=5, sock_read=20)
_PAGE = 500


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Kube:
    def __init__(self, namespace: str) -> None:
        config.load_incluster_config()
        self._client = client.ApiClient()
        self.namespace = namespace
        self.core = f"/api/v1/namespaces/{namespace}"
        self.pods = f"{self.core}/pods"
        self.blocks = f"/apis/{GROUP}/{VERSION}/namespaces/{namespace}/{PLURAL}"
        self.outage: str | None = None
        self.lease: Lease | None = None
        """Kubernetes has no fence, so the lease is checked just before each change."""

    @asynccontextmanager
    async def open(
        self, method: str, path: str, body: object = None, *, timeout: aiohttp.ClientTimeout = _TIMEOUT, **query: object
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """One try. A list as the body is a JSON patch."""
        if method != "GET" and self.lease and not self.lease.held:
            raise Fenced("the lease is lost")
        headers = {"Content-Type": "application/json-patch+json" if isinstance(body, list) else "application/json"}
        method, url, headers, _, _ = await self._client.param_serialize(
            method, path, query_params=list(query.items()), header_params=headers, auth_settings=["BearerToken"]
        )
        answer = await self._client.call_api(method, url, headers, body, _request_timeout=timeout)
        async with answer.response as response:
            if response.status >= 400:
                text = await response.text()
                is_status = response.content_type == "application/json"
                raise ApiError(response.status, json.loads(text).get("message", text) if is_status else text)
            yield response

    async def call(self, method: str, path: str, body: object = None, **query: Any) -> Body:
        """Tries until the API server gives an answer that waiting would not change. The call must be safe to repeat."""
        pause = 0.1
        while True:
            try:
                async with self.open(method, path, body, **query) as response:
                    found: Body = await response.json()
                self.outage = None
                return found
            except (ApiError, *UNREACHABLE) as error:
                if isinstance(error, ApiError) and not _may_pass(error):
                    self.outage = None
                    raise
                self.outage = f"waits for the Kubernetes API: {error or type(error).__name__}"
                _log.warning("%s %s: %s", method, path, self.outage)
            await asyncio.sleep(pause)
            pause = min(2 * pause, 3)

    async def find(self, method: str, path: str, body: object = None) -> Body | None:
        """As `call`, but None if the object does not exist."""
        try:
            return await self.call(method, path, body)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    async def pages(self, path: str, **query: object) -> AsyncIterator[Body]:
        while True:
            yield (page := await self.call("GET", path, limit=_PAGE, **query))
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    async def list(self, path: str, **query: object) -> list[Body]:
        return [item async for page in self.pages(path, **query) for item in page["items"]]

    async def close(self) -> None:
        await self._client.close()


def _may_pass(error: ApiError) -> bool:
    # An API server that has just started refuses our own account until it has read the roles.
    unread_roles = error.status == 403 and 'User "system:serviceaccount:' in str(error)
    return error.status >= 500 or error.status in (401, 408, 429) or unread_roles


def is_newer(body: Body, known: Body | None) -> bool:
    """A list and a watch may overtake each other."""
    return known is None or int(body["metadata"]["resourceVersion"]) > int(known["metadata"]["resourceVersion"])
