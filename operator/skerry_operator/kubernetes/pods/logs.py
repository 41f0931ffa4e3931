"""Copies pods' logs into the buffer as they are written.

For as long as a pod may add to its log, a bookmark lies beside that. So any operator can go on with the copy, or read
past its end.
"""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from functools import partial
from pathlib import Path

import aiohttp

from skerry_buffer.threads import in_thread
from skerry_operator.controller.record_store import encode
from skerry_operator.kubernetes.client import UNREACHABLE, ApiError, Kube
from skerry_operator.kubernetes.pods.log_stamps import GAP, Bookmark, Continuation
from skerry_operator.kubernetes.pods.specs import CONTAINER
from skerry_operator.launchers.launcher import LOG_TAIL, tail

MAX_FOLLOWED = 64
"""Each holds a connection, and an inotify instance on its node, which has 128 by default."""

_log = logging.getLogger(__name__)
_READING = aiohttp.ClientTimeout(connect=5, sock_read=10)  # a node that is cut off never answers
_FOLLOWING = aiohttp.ClientTimeout(connect=5, sock_read=600)
_TURN, _BUSY = 10, 64 * 1024  # a log that grows by fewer bytes in these seconds gives its slot to one that waits
_BATCHING = 0.1  # seconds; the kubelet sends each line alone, and a write for each would hold up every block
_PAUSE = 5  # seconds before a broken connection is tried again
_QUIET, _LONGEST_DRAIN = 0.5, 30  # seconds


class PodLog:
    def __init__(self, kube: Kube, pod: str, path: Path, slots: asyncio.Semaphore) -> None:
        self._kube, self._pod, self._path, self._slots = kube, pod, path, slots
        self._copying = asyncio.Lock()
        self._follower: asyncio.Task[None] | None = None
        self._copied = 0
        self._heard_at = 0.0

    def follow(self) -> None:
        self._follower = self._follower or asyncio.create_task(self._keep_following())

    async def catch_up(self) -> None:
        """Copies what there is so far, unless it is being followed."""
        if not self._copying.locked():
            await self._copy()

    async def save(self) -> bool:
        """Copies all the rest. False if the buffer refuses it."""
        await self._stop_following()
        return await self._copy()

    async def last_lines(self) -> bytes:
        """Saves the log and gives its end, even if the buffer is full."""
        unsaved = b"" if await self.save() else (await _unsaved(self._kube, self._pod, self._path))[1]
        return (await asyncio.to_thread(tail, self._path) + unsaved)[-LOG_TAIL:]

    async def close(self) -> None:
        """The pod has gone."""
        await self._stop_following()
        async with self._copying:
            with suppress(OSError):
                await in_thread(_bookmark_of(self._path).unlink)

    async def _keep_following(self) -> None:
        while True:
            async with self._slots:
                copy = asyncio.create_task(self._copy(follow=True))
                try:
                    await self._hold_slot(copy)
                finally:
                    copy.cancel()

    async def _hold_slot(self, copy: asyncio.Task[bool]) -> None:
        while not copy.done():
            before = self._copied
            await asyncio.wait([copy], timeout=_TURN)
            if not copy.done() and self._slots.locked() and self._copied < before + _BUSY:
                return
        await asyncio.sleep(_PAUSE)  # while holding the slot, which bounds the rate of calls that fail

    async def _stop_following(self) -> None:
        """Lets the follower finish first, since it may be behind in a file that only it can still read."""
        if self._follower is None:
            return
        deadline = time.monotonic() + _LONGEST_DRAIN
        while (left := min(self._heard_at + _QUIET, deadline) - time.monotonic()) > 0:
            await asyncio.sleep(left)
        if self._follower:
            self._follower.cancel()
            self._follower = None

    async def _copy(self, *, follow: bool = False) -> bool:
        """False if the buffer refuses it."""
        async with self._copying:
            try:
                bookmark, saved = await asyncio.to_thread(_progress, self._path)
                log = Continuation(bookmark or Bookmark(offset=saved), saved)
                async with aclosing(_pieces(self._kube, self._pod, log, follow=follow)) as pieces:
                    async for piece in pieces:
                        await in_thread(partial(_append, self._path, piece, log.bookmark))
                        if piece:
                            self._copied, self._heard_at = self._copied + len(piece), time.monotonic()
            except OSError as error:
                _log.warning("the log %s could not be saved: %s", self._path.name, error)
                return False
        return True


async def read_live_log(kube: Kube, pod: str, path: Path, offset: int) -> bytes | None:
    """The log from an offset at which its saved part had ended. None if more has been saved, to be read first."""
    saved, rest = await _unsaved(kube, pod, path)
    overtaken = rest.startswith(GAP) and (await asyncio.to_thread(_progress, path))[1] > saved
    return None if saved > offset or overtaken else rest[offset - saved :]


async def _unsaved(kube: Kube, pod: str, path: Path) -> tuple[int, bytes]:
    """How much of the log is saved, and what the pod has written beyond that."""
    bookmark, saved = await asyncio.to_thread(_progress, path)
    if saved and bookmark is None:
        return saved, b""
    log = Continuation(bookmark or Bookmark(offset=0), saved)
    return saved, b"".join([piece async for piece in _pieces(kube, pod, log, follow=False)])


async def _pieces(kube: Kube, pod: str, log: Continuation, *, follow: bool) -> AsyncGenerator[bytes]:
    """The first is empty, and says only that the pod has a log. None come if that cannot be read."""
    query = {"container": CONTAINER, "timestamps": "true"}
    query |= {"sinceTime": log.bookmark.stamp} if log.bookmark.stamp else {}
    query |= {"follow": "true"} if follow else {}
    timeout = _FOLLOWING if follow else _READING
    with suppress(ApiError, *UNREACHABLE):
        async with kube.open("GET", f"{kube.pods}/{pod}/log", None, timeout=timeout, **query) as response:
            yield b""
            async for chunk in response.content.iter_any():
                if piece := log.feed(chunk):
                    yield piece
                if not response.content.is_eof():
                    await asyncio.sleep(_BATCHING)


def _bookmark_of(log: Path) -> Path:
    return log.with_suffix(".bookmark")


def _progress(log: Path) -> tuple[Bookmark | None, int]:
    """The log's bookmark, and its size. They are read in the order that makes them fit while another writes."""
    if not log.exists():
        return None, 0
    try:
        bookmark = Bookmark.model_validate_json(_bookmark_of(log).read_bytes())
    except (FileNotFoundError, ValueError):  # it is not flushed, so a loss of power may empty it
        bookmark = None
    return bookmark, log.stat().st_size


def _append(log: Path, piece: bytes, bookmark: Bookmark) -> None:
    """A bookmark never points past its log's end, and a log that is not whole always has one."""
    if piece:
        with log.open("ab") as file:  # a worker's replacement adds to its log
            file.write(piece)
    log.parent.mkdir(exist_ok=True)
    draft = log.with_suffix(".draft")
    draft.write_bytes(encode(bookmark))
    draft.replace(_bookmark_of(log))
    log.touch()
