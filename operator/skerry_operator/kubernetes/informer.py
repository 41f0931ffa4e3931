"""Follows a collection by one list and then a watch, which costs nothing while nothing changes."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator, Callable

import aiohttp

from skerry_operator.kubernetes.client import UNREACHABLE, ApiError, Body, Kube, retry_delay

_log = logging.getLogger(__name__)
_WATCH_SECONDS = 45  # seconds, after which the server ends a watch; one that lasts longer is dead
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=5, sock_read=_WATCH_SECONDS + 10)


class Informer:
    def __init__(self, kube: Kube, path: str, on_change: Callable[[str, Body | None], None], **query: object) -> None:
        """`on_change` is called with an object's UID and its body, or None once it has been deleted."""
        self._kube, self._path, self._on_change, self._query = kube, path, on_change, query
        self._known: set[str] = set()
        self._version = ""

    async def load(self) -> None:
        found: set[str] = set()
        async for page in self._kube.pages(self._path, **self._query):
            if page["metadata"]["resourceVersion"] != self._version:
                self._version, found = page["metadata"]["resourceVersion"], set()
            for body in page["items"]:
                found.add(body["metadata"]["uid"])
                self._notify(body["metadata"]["uid"], body)
        for uid in self._known - found:
            self._notify(uid, None)

    async def follow(self) -> None:
        """Watches from the version that `load` reached, until cancelled."""
        stale = False
        while True:
            began = time.monotonic()
            try:
                if stale:
                    await self.load()
                    stale = False
                async for event in self._events():
                    body = event["object"]
                    if event["type"] == "ERROR":
                        wait = body.get("details", {}).get("retryAfterSeconds", 0)
                        raise ApiError(body["code"], body.get("message", ""), wait)
                    self._version = body["metadata"]["resourceVersion"]
                    if event["type"] != "BOOKMARK":
                        self._notify(body["metadata"]["uid"], body)
                    if event["type"] == "DELETED":
                        self._notify(body["metadata"]["uid"], None)
                await asyncio.sleep(began + 1 - time.monotonic())  # in case a proxy ends each watch at once
            except (ApiError, *UNREACHABLE) as error:
                _log.info("the watch of %s starts again: %r", self._path, error)
                # The version may be too old, or too new after a restore. A list would only add to an overload.
                stale |= isinstance(error, ApiError) and error.status != 429
                await asyncio.sleep(retry_delay(1, error))

    async def _events(self) -> AsyncIterator[Body]:
        query = self._query | {"resourceVersion": self._version, "timeoutSeconds": _WATCH_SECONDS}
        async with self._kube.open(
            "GET", self._path, timeout=_TIMEOUT, watch="true", allowWatchBookmarks="true", **query
        ) as response:
            rest = b""
            async for chunk in response.content.iter_any():  # an object may be longer than aiohttp's longest line
                *lines, rest = (rest + chunk).split(b"\n")
                for line in lines:
                    yield json.loads(line)

    def _notify(self, uid: str, body: Body | None) -> None:
        (self._known.add if body else self._known.discard)(uid)
        self._on_change(uid, body)
