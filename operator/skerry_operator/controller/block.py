"""The Processing Block Controller's shell: it feeds the core, commits what that decides, and only then acts."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from skerry_buffer.integrity import Published
from skerry_buffer.operations import FileOperation
from skerry_buffer.storage import Storage
from skerry_config_db import Lease, Put, keys
from skerry_model.engine import Report
from skerry_model.events import AnyEvent, Ended
from skerry_model.record import Stored
from skerry_model.status import BlockStatus
from skerry_operator.controller import catalogue
from skerry_operator.controller.attempt import Attempt
from skerry_operator.controller.dependencies import follow_dependency
from skerry_operator.controller.durability import OutputFlusher
from skerry_operator.controller.journal import Journal
from skerry_operator.controller.queue_watch import QueueWatch
from skerry_operator.controller.record_store import RecordStore, encode
from skerry_operator.controller.scheduling.account import Account
from skerry_operator.controller.scheduling.history import History, remember
from skerry_operator.controller.status_publisher import StatusPublisher
from skerry_operator.controller.topics import Topics
from skerry_operator.core import effects
from skerry_operator.core.decider import decide, recover
from skerry_operator.core.effects import Effect
from skerry_operator.core.observations import (
    Cancel,
    EngineExited,
    EngineReady,
    EngineStarted,
    Observation,
    OutputDamaged,
    TimerFired,
)
from skerry_operator.core.outputs import behind
from skerry_operator.core.snapshot import snapshot
from skerry_operator.core.state import RECOMPUTE, State
from skerry_operator.launchers.launcher import Launcher, best_effort
from skerry_operator.launchers.pools import Pools
from skerry_operator.launchers.reports import Reports
from skerry_operator.scheduler.scheduler import Scheduler

_START_BATCHING = 0.02  # seconds for which a start waits to share a commit, perhaps with its own end
_DROP_TIMEOUT = 10  # seconds for which a run's end waits for its topics to go

OnCommit = Callable[[State, Sequence[AnyEvent], float], None]
"""Called with what was committed, and how many seconds that took."""


class BlockController:
    def __init__(
        self,
        record_store: RecordStore,
        storage: Storage,
        launcher: Launcher,
        topics: Topics,
        scheduler: Scheduler,
        reports: Reports,
        start_deadline: float,
        on_commit: OnCommit,
        journal: Journal,
        commits: Sequence[Sequence[AnyEvent]],
        fence: Lease,
        history: History,
    ) -> None:
        self._record_store, self._storage, self._launcher, self._topics = record_store, storage, launcher, topics
        self._scheduler, self._reports, self._on_commit = scheduler, reports, on_commit
        self._journal, self._fence, self._history = journal, fence, history
        self._context = recover(commits, time.time())
        self.state = self._context.state
        self.name = self.state.submission.name
        self.busy_since: float | None = None
        """When the present round of committing and acting began, by the monotonic clock."""
        self.attempts: dict[str, Attempt] = {}

        spec = self.state.plan.spec
        self._account = Account(
            scheduler,
            self.observe,
            spec.priority,
            spec.max_parallel,
            realtime=spec.type == "realtime",
            state=self.state,
            history=history,
        )
        self._inbox: deque[tuple[Observation, float]] = deque()
        self._wakeup = asyncio.Event()
        self._pending_effects: list[Effect] = []
        self._group = asyncio.TaskGroup()
        self._cancellable: set[asyncio.Task[None]] = set()
        self._next_round: asyncio.TimerHandle | None = None
        self.status_publisher = StatusPublisher(
            record_store, storage, scheduler, self._context, self._account, fence, self._wakeup.set
        )
        self._pools = Pools(launcher, storage, scheduler, reports, self.state, self._spawn, self._wakeup.set)
        self._new_attempt = partial(
            Attempt, record_store, storage, launcher, self._pools, topics, reports, start_deadline
        )
        self._flusher = OutputFlusher(storage, self.state)
        self._queue_watch = QueueWatch(
            topics, start_deadline, self.state, self.observe, partial(self._show_queue_fault, QueueWatch)
        )
        self._decide()

    def observe(self, observation: Observation) -> None:
        self._inbox.append((observation, time.time()))
        self._wakeup.set()
        if isinstance(observation, Cancel):
            self._flusher.stop()

    async def run(self) -> BlockStatus:
        """Runs the block to its end. If this is cancelled or fails, engines on a cluster work on, to be adopted."""
        try:
            async with self._group:
                await self._commit([], self._context.unfinished)  # finish the last commit before the next
                self._flusher.add(self.state.instances.values())
                flushing = self._group.create_task(self._flusher.run())
                for name in self.state.awaited_blocks:
                    self._spawn(follow_dependency(self._record_store, self.name, name, self.observe), needed=False)
                self._spawn(self._queue_watch.run(), needed=False)
                while await self._round():
                    await self._wakeup.wait()
                for task in self._cancellable:
                    task.cancel()
                self._flusher.close()
                if (await asyncio.wait([flushing], timeout=1))[1]:
                    await self.status_publisher.show_wait("Flushing", "flushes and hashes the outputs that it leaves")
        finally:
            self.status_publisher.close()
            self._account.leave()
        self._queue_watch.renew()
        succeeded = self.state.root.phase == "Succeeded"
        await self._with_retries(
            lambda: self._storage.clean_up_run(self.state.names, self.state.plan, succeeded=succeeded)
        )
        await self.status_publisher.publish()
        if (history := remember(self.state, self._history)) != self._history:
            await self._record_store.commit([Put(keys.history(self.name), encode(history))], self._fence)
        if self.state.plan.spec.queues:
            with suppress(TimeoutError):  # the removal goes on
                await asyncio.wait_for(self._drop_topics(self.state.names.queue_topics), _DROP_TIMEOUT)
        with suppress(OSError):  # if the buffer is full, the history stays where it is
            await self._journal.start(None, self._fence)
        await self._with_retries(self._record_store.store.flush)
        assert self.status_publisher.status
        return self.status_publisher.status

    async def _round(self) -> bool:
        self._wakeup.clear()
        if self._next_round:
            self._next_round.cancel()
            self._next_round = None
        self.busy_since = time.monotonic()
        self._decide()
        decided, pending = self._context.events, self._pending_effects
        self._context.events, self._pending_effects = [], []
        await self._commit(decided, pending)
        self._pools.review(pending)
        for effect in pending:
            self._act(effect)
        if self.state.root.ended:
            self.busy_since = None
            return False
        if self._journal.wants_snapshot:
            await self._with_retries(lambda: self._journal.start(snapshot(self.state, time.time()), self._fence))
        await self.status_publisher.after_round()
        self.busy_since = None
        return True

    def _decide(self) -> None:
        """Handles all observations, and schedules as it goes, so an exit and the next launch share a commit."""
        scheduler, context = self._scheduler, self._context
        while self._inbox or context.effects:
            while self._inbox:
                decide(context, *self._inbox.popleft())
            asked, context.effects = context.effects, []
            for effect in asked:
                if isinstance(effect, effects.Admission):
                    self._account.take(effect)
                else:
                    self._pending_effects.append(effect)
            scheduler.schedule()

    async def _commit(self, decided: list[AnyEvent], pending: list[Effect]) -> None:
        if decided:
            began = time.monotonic()
            await self._with_retries(lambda: self._record(decided, pending))
            if self.state.has_keep:  # a power cut must not leave such data where the record does not know of it
                await self._with_retries(self._record_store.store.flush)
            self._on_commit(self.state, decided, time.monotonic() - began)
        for effect in pending:
            if isinstance(effect, effects.Catalogue):  # before the file operations, which free what was delivered
                await self._with_retries(
                    partial(catalogue.enter, self._record_store, self.state.names, effect.product, self._fence)
                )
        if operations := [effect for effect in pending if isinstance(effect, FileOperation)]:
            await self._with_retries(lambda: self._storage.apply(operations, durably=self.state.has_keep))
        ended = (event.instance.removeprefix(RECOMPUTE) for event in decided if isinstance(event, Ended))
        self._flusher.add(self.state.instances[name] for name in ended)

    async def _record(self, decided: list[AnyEvent], pending: list[Effect]) -> None:
        records: dict[str, Stored] = {}
        for effect in pending:
            if isinstance(effect, effects.PublishStatus):
                records[keys.engine_status(self.name, effect.instance)] = effect.status
            elif isinstance(effect, effects.Launch) and not effect.adopt:
                records[keys.engine_config(self.name, effect.engine.instance)] = effect.engine
                island = effect.island.model_copy(update={"boot": self._storage.boot})
                records[keys.island_config(self.name, effect.engine.instance)] = island
        record_store, folder = self._record_store, self.state.names.folder
        writes = [await record_store.put(key, record, folder) for key, record in records.items()]
        await self._journal.append(decided, writes, self._fence)

    async def _with_retries(self, call: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """What has been decided cannot be dropped, so a buffer that refuses it is retried until it accepts."""

        async def show(error: Exception) -> None:
            self.busy_since = time.monotonic()
            await self.status_publisher.show_wait("BufferFault", f"waits for the buffer, which says: {error}")
            await self._storage.empty_trash()

        await _retry(call, OSError, show)

    def _act(self, effect: Effect) -> None:
        match effect:
            case effects.Launch():
                attempt = self._new_attempt(self.state.submission, effect, self._attempt_changed)
                attempt.inputs_to_check = self._inputs_to_check(effect)
                self.attempts[effect.engine.name] = attempt
                self._spawn(self._run_attempt(attempt))
            case effects.Stop() if effect.engine in self.attempts:
                self.attempts[effect.engine].stop(graceful=effect.graceful)
            case effects.ClosePorts():
                self._spawn(best_effort(effect.service, lambda: self._launcher.close_ports(effect.service)))
            case effects.Clear():
                self._spawn(best_effort(effect.engine, lambda: self._launcher.clear(effect.engine)))
            case effects.Wake():
                asyncio.get_running_loop().call_later(
                    effect.at - time.time(), self.observe, TimerFired(effect.instance)
                )
            case effects.EndStreams():
                self._spawn(self._end_streams(effect), needed=False)
            case effects.DropTopics():
                self._spawn(self._drop_topics(effect.prefix), needed=False)
            case effects.RenewLogin():
                self._queue_watch.renew()

    def _inputs_to_check(self, launch: effects.Launch) -> dict[str, list[Published]]:
        """A product is checked before it leaves. So is what a stage has read, if no mount kept it from writing."""
        task = self.state.instances[launch.engine.instance]
        if task.work and task.work.inputs and (task.step.delivers or not self._storage.protects_inputs):
            return {name: list(behind(self.state, source)) for name, source in task.work.inputs.items()}
        return {}

    async def _end_streams(self, effect: effects.EndStreams) -> None:
        """Subscribers would wait for ever without it, so it is tried for as long as the block runs."""

        async def show(error: Exception) -> None:
            self._show_queue_fault(effect.streams, f"cannot tell subscribers that a publisher has ended: {error}")

        await _retry(lambda: self._topics.end(effect.link, effect.streams), Exception, show)
        self._show_queue_fault(effect.streams, None)

    def _show_queue_fault(self, source: object, fault: str | None) -> None:
        faults = self.status_publisher.queue_faults
        if faults.pop(source, None) != fault:
            self._wakeup.set()
        if fault:
            faults[source] = fault

    async def _drop_topics(self, prefix: str) -> None:
        """If this fails, deleting the block tries again."""
        await best_effort(f"the topics {prefix}*", lambda: self._topics.drop(prefix))

    def _spawn(self, work: Coroutine[Any, Any, None], *, needed: bool = True) -> None:
        """Runs it in the background. The block's end waits for what is needed, and cancels the rest."""
        task = self._group.create_task(work)
        if not needed:
            self._cancellable.add(task)
            task.add_done_callback(self._cancellable.discard)

    async def _run_attempt(self, attempt: Attempt) -> None:
        engine, listeners = attempt.launch.engine, self._reports.listeners
        listeners[engine.name] = lambda report: self._on_report(attempt, report)
        try:
            exit = await attempt.run()
            if exit.cause not in (None, "CannotStart"):
                await self._queue_watch.explain_failure(self.state.task(engine.instance))
            self.observe(EngineExited(engine.instance, engine.name, exit))
            if attempt.damage:
                self.observe(OutputDamaged(f"stage {engine.instance} failed: {attempt.damage}"))
        finally:
            del self.attempts[engine.name], listeners[engine.name]
            self.status_publisher.reports.pop(engine.name, None)

    def _attempt_changed(self, attempt: Attempt) -> None:
        engine = attempt.launch.engine
        self._context.live.waits[engine.instance] = attempt.waits
        if attempt.running:
            self._inbox.append((EngineStarted(engine.instance, engine.name), time.time()))
        if attempt.is_ready:
            self.observe(EngineReady(engine.instance, engine.name, attempt.addresses))
        elif self._next_round is None:
            self._next_round = asyncio.get_running_loop().call_later(_START_BATCHING, self._wakeup.set)

    def _on_report(self, attempt: Attempt, report: Report) -> None:
        engine = attempt.launch.engine
        attempt.report = self._context.live.reports[engine.instance] = report
        self.status_publisher.reports[engine.name] = engine, report
        self._attempt_changed(attempt)


async def _retry(
    call: Callable[[], Awaitable[None]], errors: type[Exception], show: Callable[[Exception], Awaitable[None]]
) -> None:
    """Tries every second until it succeeds. tenacity is loaded only after a failure, which keeps start-up fast."""

    async def once() -> None:
        try:
            await call()
        except errors as error:
            await show(error)
            raise

    try:
        await once()
    except errors:
        from tenacity import AsyncRetrying, retry_if_exception_type, wait_fixed

        await asyncio.sleep(1)
        await AsyncRetrying(retry=retry_if_exception_type(errors), wait=wait_fixed(1))(once)
