"""Where the controllers run. A laptop and a cluster differ only in what is put together here."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from skerry_buffer import PRODUCTS, Buffer
from skerry_buffer.claims import claims_under
from skerry_buffer.files import holds_files, remove_tree
from skerry_config_db import Fenced
from skerry_model.events import AnyEvent
from skerry_model.storage import Storage
from skerry_operator.controller.record_store import RecordStore
from skerry_operator.controller.reports import Reports
from skerry_operator.controller.topics import Topics
from skerry_operator.core.state import State
from skerry_operator.launchers.launcher import Launcher
from skerry_operator.launchers.threads import in_thread
from skerry_operator.scheduler.scheduler import Scheduler

T = TypeVar("T")

_log = logging.getLogger(__name__)
_SOON, _KUBELET_LAG = 0.1, 30  # seconds


async def best_effort(what: str, work: Callable[[], Awaitable[None]]) -> None:
    """Removes something that no result depends on, so a refusal stops no block."""
    try:
        await work()
    except Fenced:
        raise
    except Exception as error:
        _log.warning("%s could not be removed: %s", what, error)


@dataclass
class Site:
    record_store: RecordStore
    launcher: Launcher
    topics: Topics
    scheduler: Scheduler
    reports: Reports
    start_deadline: float = 300
    storage: Storage | None = None
    """What the cluster offers. None on a laptop."""
    products: str = PRODUCTS
    """The folder of the buffer, or the URL, under which products go."""
    on_commit: Callable[[State, Sequence[AnyEvent], float], None] = lambda *_: None
    """Called with what was committed, and how many seconds that took."""
    _emptying: asyncio.Task[None] | None = field(default=None, init=False)
    _emptying_soon: asyncio.TimerHandle | None = field(default=None, init=False)
    _has_trash: bool = field(default=False, init=False)

    @property
    def buffer(self) -> Buffer:
        return self.record_store.buffer

    async def in_buffer(self, work: Callable[[], T], *, is_brief: Callable[[], bool]) -> T:
        """On a laptop, brief work is faster inline than in a thread. A cluster's storage may stall."""
        return work() if not self.buffer.mounted and is_brief() else await in_thread(work)

    def remove_empty_folder_later(self, path: str) -> None:
        """The kubelet makes the folders that a pod mounts, even if that pod was deleted a moment ago."""

        def remove() -> None:
            if not holds_files(self.buffer.root / path):
                remove_tree(self.buffer.root / path)

        loop = asyncio.get_running_loop()
        loop.call_later(_KUBELET_LAG, loop.run_in_executor, None, remove)

    def empty_trash_soon(self) -> None:
        """Lets the next launches go first, and one pass serve many short steps."""
        self._emptying_soon = self._emptying_soon or asyncio.get_running_loop().call_later(_SOON, self.empty_trash)

    def empty_trash(self) -> asyncio.Future[None]:
        """Frees discarded data in the background. The future is done once all that was discarded so far is gone."""
        if self._emptying_soon:
            self._emptying_soon.cancel()
            self._emptying_soon = None
        self._has_trash = True
        if self._emptying is None or self._emptying.done():
            self._emptying = asyncio.create_task(self._keep_emptying())
        return asyncio.shield(self._emptying)  # all blocks share it, so none may cancel it

    async def _keep_emptying(self) -> None:
        while self._has_trash:
            self._has_trash = False
            await best_effort("discarded data", self._empty_once)

    async def _empty_once(self) -> None:
        await self.launcher.release(await asyncio.to_thread(self._empty_but_for_claims))

    def _empty_but_for_claims(self) -> list[str]:
        """A claim that a crash leaves behind here still goes with its block, which owns it."""
        trash = self.buffer.trash()
        may_hold = trash if self.storage and self.storage.classes else []
        claims = [claim for folder in may_hold for _, claim in claims_under(self.buffer, folder)]
        self.buffer.empty_trash(trash)
        return claims
