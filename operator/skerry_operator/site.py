"""Where the controllers run. A laptop and a cluster differ only in what is put together here."""

import asyncio
from dataclasses import dataclass, field

from skerry_buffer import Buffer
from skerry_operator.launchers.launcher import Launcher
from skerry_operator.ledger import Ledger
from skerry_operator.reports import Reports
from skerry_operator.scheduling.scheduler import Scheduler
from skerry_operator.topics import Topics


@dataclass
class Site:
    ledger: Ledger
    launcher: Launcher
    topics: Topics
    scheduler: Scheduler
    reports: Reports
    start_deadline: float = 300
    _emptying: asyncio.Task[None] | None = field(default=None, init=False)
    _has_trash: bool = field(default=False, init=False)

    @property
    def buffer(self) -> Buffer:
        return self.ledger.buffer

    def empty_trash(self) -> asyncio.Task[None]:
        """Frees discarded data in the background. The task ends once all that was discarded so far is gone."""
        self._has_trash = True
        if self._emptying is None or self._emptying.done():
            self._emptying = asyncio.create_task(self._keep_emptying())
        return self._emptying

    async def _keep_emptying(self) -> None:
        while self._has_trash:
            self._has_trash = False
            await asyncio.to_thread(self.buffer.empty_trash)
