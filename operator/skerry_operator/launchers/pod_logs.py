"""Reads pods' logs, and saves them in the buffer before the pods go."""

import asyncio
import logging
from contextlib import suppress
from pathlib import Path

import aiohttp

from skerry_operator.cluster.kube import UNREACHABLE, ApiError, Kube
from skerry_operator.launchers.launcher import LOG_TAIL
from skerry_operator.launchers.pod_specs import CONTAINER

_log = logging.getLogger(__name__)
_TIMEOUT = aiohttp.ClientTimeout(connect=5, sock_read=10)  # a node that is cut off never answers


async def read_log(kube: Kube, pod: str) -> bytes | None:
    with suppress(ApiError, *UNREACHABLE):
        async with kube.open("GET", f"{kube.pods}/{pod}/log", timeout=_TIMEOUT, container=CONTAINER) as response:
            return await response.read()
    return None


async def save_log(kube: Kube, pod: str, path: Path) -> bytes | None:
    """Gives the log's end, even if the buffer has no room for it. None if it could not be read."""
    if (content := await read_log(kube, pod)) is None:
        return None
    # In place of a log that is gone, the kubelet sends its own complaint.
    if content.startswith(b"unable to retrieve container logs"):
        return b""

    def write() -> None:
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as file:  # a worker's replacement adds to its log
            file.write(content)

    try:
        await asyncio.to_thread(write)
    except OSError as error:
        _log.warning("the log of %s could not be saved: %s", pod, error)
    return content[-LOG_TAIL:]
