"""Reads pods' logs, and saves them in the buffer before the pods go."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

import aiohttp

from skerry_operator.cluster.kube import UNREACHABLE, ApiError, Kube
from skerry_operator.launchers.launcher import LOG_TAIL
from skerry_operator.launchers.pod_specs import CONTAINER

_log = logging.getLogger(__name__)
_TIMEOUT = aiohttp.ClientTimeout(connect=5, sock_read=10)  # a node that is cut off never answers
_PIECE = 1024 * 1024


async def read_log(kube: Kube, pod: str) -> bytes | None:
    with suppress(ApiError, *UNREACHABLE):
        return b"".join([piece async for piece in _pieces(kube, pod)])
    return None


async def save_log(kube: Kube, pod: str, path: Path) -> bytes | None:
    """Gives the log's end, even if the buffer has no room for it. None if it could not be read."""
    tail, writable = None, True
    with suppress(ApiError, *UNREACHABLE):
        async for piece in _pieces(kube, pod):
            # In place of a log that is gone, the kubelet sends its own complaint.
            if tail is None and piece.startswith(b"unable to retrieve container logs"):
                piece = b""
            else:
                writable = writable and await asyncio.to_thread(_append, path, piece)
            tail = ((tail or b"") + piece)[-LOG_TAIL:]
    return tail


async def _pieces(kube: Kube, pod: str) -> AsyncIterator[bytes]:
    """At least one, even of an empty log."""
    async with kube.open("GET", f"{kube.pods}/{pod}/log", timeout=_TIMEOUT, container=CONTAINER) as response:
        try:
            while True:
                yield await response.content.readexactly(_PIECE)
        except asyncio.IncompleteReadError as end:
            yield end.partial


def _append(path: Path, content: bytes) -> bool:
    try:
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as file:  # a worker's replacement adds to its log
            file.write(content)
    except OSError as error:
        _log.warning("the log %s could not be saved: %s", path.name, error)
        return False
    return True
