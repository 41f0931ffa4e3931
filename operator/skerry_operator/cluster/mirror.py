"""Follows a collection by one list and then a watch, which costs nothing while nothing changes."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Callable

import aiohttp

from skerry_operator.cluster.kube import UNREACHABLE, ApiError, Body, Kube

_log = logging.getLogger(__name__)
_RENEWAL = 45  # seconds, after which the server ends a watch; one that outlasts this has gone silent
_TIMEOUT = aiohttp.ClientTimeout(connect=5, sock_read=_RENEWAL + 10)


class Mirror:
    def __init__(self, kube: Kube, path: str, saw: Callable[[str, Body | None], None], **query: object) -> None:
        """`saw` takes an object's UID, and the object or, once it has gone, None."""
        self._kube, self._path, self._saw, self._query = kube, path, saw, query
        self._known: set[str] = set()
        self._version = ""

    async def load(self) -> None:
        found: set[str] = set()
        async for page in self._kube.pages(self._path, **self._query):
            self._version = page["metadata"]["resourceVersion"]
            for body in page["items"]:
                found.add(body["metadata"]["uid"])
                self._pass_on(body["metadata"]["uid"], body)
        for uid in self._known - found:
            self._pass_on(uid, None)

    async def follow(self) -> None:
        """Goes on from where `load` ended, for ever."""
        stale = False
        while True:
            try:
                if stale:
                    await self.load()
                    stale = False
                async for event in self._events():
                    body = event["object"]
                    if event["type"] == "ERROR":
                        raise ApiError(410, body.get("message", ""))
                    self._version = body["metadata"]["resourceVersion"]
                    if event["type"] != "BOOKMARK":
                        self._pass_on(body["metadata"]["uid"], None if event["type"] == "DELETED" else body)
            except (ApiError, *UNREACHABLE) as error:
                _log.info("the watch of %s starts again: %r", self._path, error)
                stale |= isinstance(error, ApiError)
                await asyncio.sleep(1)

    async def _events(self) -> AsyncIterator[Body]:
        query = self._query | {"resourceVersion": self._version, "timeoutSeconds": _RENEWAL}
        async with self._kube.open(
            "GET", self._path, timeout=_TIMEOUT, watch="true", allowWatchBookmarks="true", **query
        ) as response:
            rest = b""
            async for chunk in response.content.iter_any():  # an object may be longer than aiohttp's longest line
                *lines, rest = (rest + chunk).split(b"\n")
                for line in lines:
                    yield json.loads(line)

    def _pass_on(self, uid: str, body: Body | None) -> None:
        (self._known.add if body else self._known.discard)(uid)
        self._saw(uid, body)
