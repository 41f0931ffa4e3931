"""A block's pools: which warm worker runs which item, and how long a worker stays.

Items are ordinary attempts, and a worker lives on the resources that the scheduler granted to its item. Between two
items it may stay only on resources that nothing else was granted.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, partial

from skerry_buffer.storage import Storage
from skerry_operator.core import effects
from skerry_operator.core.instances import Fan
from skerry_operator.core.state import State
from skerry_operator.launchers.launcher import Job, Launcher, MemberExit, MemberHandle
from skerry_operator.launchers.pool_worker import NEVER_HANDED_OVER, Spawn, Worker
from skerry_operator.launchers.reports import Reports
from skerry_operator.scheduler.scheduler import Scheduler

_LONGEST_IDLE = 60  # seconds
_IDLE_REVIEW = 0.5  # seconds, in which another block may have been granted an idle worker's resources


class Pools:
    def __init__(
        self,
        launcher: Launcher,
        storage: Storage,
        scheduler: Scheduler,
        reports: Reports,
        state: State,
        spawn: Spawn,
        notify: Callable[[], None],
    ) -> None:
        """`spawn` runs what the block's end must wait for, and `notify` asks for another round."""
        self._storage, self._scheduler, self._state, self._notify = storage, scheduler, state, notify
        self._new_worker = partial(Worker, launcher, storage, reports, spawn)
        self._busy: dict[str, Worker] = {}  # by the name of its item's engine
        self._idle: dict[Worker, float] = {}  # and since when
        self._timer: asyncio.TimerHandle | None = None

    def review(self, committed: Sequence[effects.Effect]) -> None:
        """Must see each round's effects once they are committed, and before they are carried out."""
        for effect in committed:
            if isinstance(effect, effects.Clear) and effect.engine in self._busy:
                self._idle[self._busy.pop(effect.engine)] = time.monotonic()
        for effect in committed:
            if isinstance(effect, effects.Launch) and effect.engine.pooled and (worker := self._worker_for(effect)):
                self._busy[effect.engine.name] = worker
        if self._idle:
            self._retire_idle()
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(_IDLE_REVIEW, self._notify) if self._idle else None

    async def run(self, job: Job, handle: MemberHandle) -> MemberExit:
        worker = self._busy.get(job.engine.name)
        return await worker.run(job, handle) if worker else NEVER_HANDED_OVER

    def _worker_for(self, launch: effects.Launch) -> Worker | None:
        engine, [machine] = launch.engine, launch.machines
        if launch.adopt:
            name = self._before_restart.get(engine.name)
        elif warm := next((each for each in self._idle if each.is_ready and each.suits(engine, machine)), None):
            del self._idle[warm]
            return warm
        else:
            name = f"{engine.name}-pool"
        return self._new_worker(self._storage.worker_folder(self._state.names, name), engine, machine) if name else None

    @cached_property
    def _before_restart(self) -> dict[str, str]:
        """A worker that had no item then is not adopted. The launcher deletes its pod."""
        return self._storage.workers_by_item(self._state.names)

    def _retire_idle(self) -> None:
        counts = Counter(worker.pool.name for worker in self._busy.values())
        staying: list[Worker] = []
        for worker, since in self._idle.items():
            fan = self._state.instances[worker.pool.name]
            wanted = counts[fan.id] < min(fan.unended, fan.max_parallel or 0) if isinstance(fan, Fan) else False
            if wanted and worker.is_ready and time.monotonic() < since + _LONGEST_IDLE:
                counts[fan.id] += 1
                staying.append(worker)
        while staying and not self._scheduler.has_spare((each.engine, each.machine) for each in staying):
            del staying[0]
        for worker in self._idle.keys() - staying:
            del self._idle[worker]
            worker.retire()
