"""The Processing Block Controller's shell: it feeds the core, commits what that decides, and only then acts."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any

from skerry_config_db import Lease, Put, Write, keys
from skerry_model.engine import EngineStatus, Report
from skerry_model.events import AnyEvent
from skerry_model.status import BlockStatus
from skerry_operator.attempt import Attempt
from skerry_operator.chores import catalogue_entry, do_chores, tidy_after_run
from skerry_operator.core import effects
from skerry_operator.core.decider import decide, recover
from skerry_operator.core.effects import Effect
from skerry_operator.core.observations import Awoken, EngineExited, EngineReady, EngineStarted, Observation
from skerry_operator.core.snapshot import snapshot
from skerry_operator.core.summary import summarise
from skerry_operator.dependencies import follow_dependency
from skerry_operator.journal import Journal
from skerry_operator.ledger import encode
from skerry_operator.scheduling.history import History, remember
from skerry_operator.scheduling.tenant import Tenant
from skerry_operator.site import Site, tidily

_STATUS_INTERVAL = 0.2
_WAIT_INTERVAL = 10  # seconds, after which a block that waits for room says afresh what it lacks


class BlockController:
    def __init__(
        self, site: Site, journal: Journal, commits: Sequence[Sequence[AnyEvent]], fence: Lease, history: History
    ) -> None:
        self._site, self._journal, self._fence, self._history = site, journal, fence, history
        self._turn = recover(commits, time.time())
        self.state = self._turn.state
        self.name = self.state.submission.name
        self.status: BlockStatus | None = None
        self.on_status: Callable[[BlockStatus], None] = lambda _: None
        self.busy_since: float | None = None
        """When the present round of committing and acting began, by the monotonic clock."""
        self.attempts: dict[str, Attempt] = {}

        spec = self.state.plan.spec
        self._tenant = Tenant(
            self.observe,
            spec.priority,
            spec.max_parallel,
            realtime=spec.type == "realtime",
            state=self.state,
            history=history,
        )
        self._inbox: deque[Observation] = deque()
        self._stirred = asyncio.Event()
        self._owed: list[Effect] = []
        self._group = asyncio.TaskGroup()
        self._cancellable: set[asyncio.Task[None]] = set()
        self._status_due = 0.0
        self._status_timer: asyncio.TimerHandle | None = None
        self._reported: dict[str, Attempt] = {}
        self._unended: dict[tuple[str, ...], str] = {}
        self._decide()

    def observe(self, observation: Observation) -> None:
        self._inbox.append(observation)
        self._stirred.set()

    async def run(self) -> BlockStatus:
        """Runs the block to its end. If this is cancelled or fails, engines on a cluster work on, to be adopted."""
        try:
            async with self._group:
                await self._commit([], self._turn.unfinished)  # what the last commit owed must precede the next
                for name in self.state.plan.depends_on:
                    if name not in self.state.dependencies:
                        self._spawn(follow_dependency(self._site.ledger, self.name, name, self.observe), needed=False)
                while await self._round():
                    await self._stirred.wait()
                for task in self._cancellable:
                    task.cancel()
        finally:
            self._site.scheduler.leave(self._tenant)
        await self._patiently(lambda: tidy_after_run(self._site, self.state))
        await self._publish()
        if (history := remember(self.state, self._history)) != self._history:
            await self._site.ledger.commit([Put(keys.history(self.name), encode(history))], self._fence)
        if self.state.plan.spec.queues:
            await self._drop_topics(self.state.names.queue_topics)
        with suppress(OSError):  # if the buffer is full, the history stays where it is
            await self._journal.start(None, self._fence)
        assert self.status
        return self.status

    async def _round(self) -> bool:
        self._stirred.clear()
        self.busy_since = time.monotonic()
        self._decide()
        decided, owed = self._turn.events, self._owed
        self._turn.events, self._owed = [], []
        await self._commit(decided, owed)
        for effect in owed:
            self._act(effect)
        if self.state.root.ended:
            self.busy_since = None
            return False
        if self._journal.wants_snapshot:
            await self._patiently(lambda: self._journal.start(snapshot(self.state, time.time()), self._fence))
        await self._publish_when_due()
        self.busy_since = None
        return True

    def _decide(self) -> None:
        """Takes in all that was observed. Room is granted on the way, so an end and the next launch share a commit."""
        scheduler, turn = self._site.scheduler, self._turn
        while self._inbox or turn.effects:
            while self._inbox:
                decide(turn, self._inbox.popleft(), time.time())
            asked, turn.effects = turn.effects, []
            for effect in asked:
                if isinstance(effect, effects.Admission):
                    scheduler.take(self._tenant, effect)
                else:
                    self._owed.append(effect)
            scheduler.schedule()

    async def _commit(self, decided: list[AnyEvent], owed: list[Effect]) -> None:
        ledger = self._site.ledger

        async def record() -> None:
            await self._journal.append(
                decided, [write for each in owed for write in await self._writes(each)], self._fence
            )

        async def catalogue() -> None:
            for effect in owed:
                if isinstance(effect, effects.Catalogue):
                    await ledger.commit([await catalogue_entry(ledger, self.state, effect)], self._fence)

        if decided:
            began = time.monotonic()
            await self._patiently(record)
            self._site.on_commit(self.state, decided, time.monotonic() - began)
        await self._patiently(catalogue)  # before the chores, which free what was delivered
        if chores := [effect for effect in owed if isinstance(effect, effects.Chore)]:
            await self._patiently(lambda: do_chores(self._site, chores))

    async def _writes(self, effect: Effect) -> list[Write]:
        ledger, folder = self._site.ledger, self.state.names.folder
        if isinstance(effect, effects.Announce):
            return [await ledger.put(keys.engine_status(self.name, effect.instance), effect.status, folder)]
        if isinstance(effect, effects.Launch) and not effect.adopt:
            return [
                await ledger.put(keys.engine_config(self.name, effect.engine.instance), effect.engine, folder),
                await ledger.put(keys.island_config(self.name, effect.engine.instance), effect.island, folder),
            ]
        return []

    async def _patiently(self, call: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """What has been decided cannot be dropped, so a buffer that refuses it is tried until it is mended."""
        while True:
            try:
                return await call()
            except OSError as error:
                self.busy_since = time.monotonic()
                if self.status:
                    message = f"waits for the buffer, which says: {error}"
                    await self._announce(self.status.model_copy(update={"reason": "BufferFault", "message": message}))
                await self._site.empty_trash()
                await asyncio.sleep(1)

    def _act(self, effect: Effect) -> None:
        match effect:
            case effects.Launch():
                attempt = Attempt(self._site, self.state.submission, effect, self._attempt_changed)
                self.attempts[effect.engine.name] = attempt
                self._spawn(self._see_through(attempt))
            case effects.Stop() if effect.engine in self.attempts:
                self.attempts[effect.engine].stop(patient=effect.patient)
            case effects.ClosePorts():
                self._spawn(tidily(effect.service, lambda: self._site.launcher.close_ports(effect.service)))
            case effects.Clear():
                self._spawn(tidily(effect.engine, lambda: self._site.launcher.clear(effect.engine)))
            case effects.Wake():
                asyncio.get_running_loop().call_later(effect.at - time.time(), self.observe, Awoken(effect.node))
            case effects.EndStreams():
                self._spawn(self._end_streams(effect), needed=False)
            case effects.DropTopics():
                self._spawn(self._drop_topics(effect.prefix), needed=False)

    async def _end_streams(self, effect: effects.EndStreams) -> None:
        """Subscribers would wait for ever without it, so it is tried for as long as the block runs."""
        while True:
            try:
                await self._site.topics.end(effect.link, effect.streams)
                break
            except Exception as error:
                self._unended[effect.streams] = f"cannot tell subscribers that a publisher has ended: {error}"
                self._stirred.set()
                await asyncio.sleep(1)
        if self._unended.pop(effect.streams, None):
            self._stirred.set()

    async def _drop_topics(self, prefix: str) -> None:
        await tidily(f"the topics {prefix}*", lambda: self._site.topics.drop(prefix))  # deleting the block tries again

    def _spawn(self, work: Coroutine[Any, Any, None], *, needed: bool = True) -> None:
        """Runs it beside the rounds. The block's end waits for what is needed, and cancels the rest."""
        task = self._group.create_task(work)
        if not needed:
            self._cancellable.add(task)
            task.add_done_callback(self._cancellable.discard)

    async def _see_through(self, attempt: Attempt) -> None:
        engine, listeners = attempt.launch.engine, self._site.reports.listeners
        listeners[engine.name] = lambda report: self._hear(attempt, report)
        try:
            self.observe(EngineExited(engine.instance, engine.name, await attempt.run()))
        finally:
            del self.attempts[engine.name], listeners[engine.name]
            self._reported.pop(engine.name, None)

    def _attempt_changed(self, attempt: Attempt) -> None:
        engine = attempt.launch.engine
        self.state.nodes[engine.instance].waits = attempt.waits
        if attempt.running:
            self.observe(EngineStarted(engine.instance, engine.name))
        if attempt.is_ready:
            self.observe(EngineReady(engine.instance, engine.name, attempt.addresses))
        self._stirred.set()

    def _hear(self, attempt: Attempt, report: Report) -> None:
        attempt.report = self.state.nodes[attempt.launch.engine.instance].report = report
        self._reported[attempt.launch.engine.name] = attempt
        self._attempt_changed(attempt)

    async def _publish_when_due(self) -> None:
        loop = asyncio.get_running_loop()
        if self._status_timer:
            self._status_timer.cancel()
        if loop.time() >= self._status_due:
            self._status_due = loop.time() + _STATUS_INTERVAL
            await self._publish()
            if self._tenant.waiting:
                self._status_timer = loop.call_later(_WAIT_INTERVAL, self._stirred.set)
        else:
            self._status_timer = loop.call_at(self._status_due + 0.001, self._stirred.set)

    async def _publish(self) -> None:
        status = summarise(self.state, lambda ticket: self._site.scheduler.explain(self._tenant, ticket))
        products = {name: self._site.buffer.locate(location) for name, location in status.products.items()}
        if not status.ended and (fault := next(iter(self._unended.values()), None)):
            status = status.model_copy(update={"reason": "QueueFault", "message": fault})
        writes: list[Write] = []
        for attempt in list(self._reported.values()):
            engine = attempt.launch.engine
            told = EngineStatus(phase="Running", attempt=engine.attempt, progress=attempt.report.progress)
            writes += await self._writes(effects.Announce(engine.instance, told))
        self._reported.clear()
        await self._announce(status.model_copy(update={"products": products}), writes)

    async def _announce(self, status: BlockStatus, writes: Sequence[Write] = ()) -> None:
        if status == self.status and not writes:
            return
        ledger, key, folder = self._site.ledger, keys.status(self.name), self.state.names.folder
        try:
            put = await ledger.put(key, status, folder, name="status")
        except OSError:  # too large for the database, and the buffer is full
            put = await ledger.put(key, status.model_copy(update={"stages": {}}), folder)
        await ledger.commit([put, *writes], self._fence)
        self.status = status
        self.on_status(status)
