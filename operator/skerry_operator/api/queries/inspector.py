"""Answers questions about blocks. It never changes one, so any replica and any process may ask."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable
from contextlib import closing
from functools import partial

from skerry_buffer.islands import Island
from skerry_buffer.layout import IslandId
from skerry_buffer.reading import Files, read_part
from skerry_buffer.uploads import Uploads
from skerry_buffer.usage import buffer_use
from skerry_config_db import Unavailable, keys
from skerry_model.api import LOG_PART, BufferUse, Dashboard, Health, InstanceInfo, Log, LogQuery, Logs
from skerry_model.engine import DASHBOARD_FILE, IslandConfig
from skerry_model.events import AnyEvent, Submission
from skerry_model.refusals import NotFound, unknown
from skerry_model.spec.models import OBJECT_NAME_PATTERN
from skerry_model.status import BlockStatus
from skerry_operator.api.queries.history import History
from skerry_operator.api.queries.logs import find_logs
from skerry_operator.api.queries.products import Products
from skerry_operator.controller.journal import Journal, Position
from skerry_operator.controller.record_store import RecordStore
from skerry_operator.controller.topic_ids import TopicIds
from skerry_operator.core.names import RunNames

LiveLog = Callable[[str, str, str, int], Awaitable[bytes | None]]
"""Reads a log from its pod, given the engine, member, path and offset. None if that part has now been saved."""

EVENTS_PART = 5_000
_TIMEOUT = 5  # seconds
_CACHED = 4  # histories
_STRIDE = 200  # events folded before the controllers, which share the loop, can run


class Inspector:
    def __init__(self, record_store: RecordStore, live_log: LiveLog | None = None) -> None:
        self._record_store, self._live_log = record_store, live_log
        self._histories: dict[RunNames, tuple[History, Position, int]] = {}
        """Each with the commit that it needs next, and the revision of its last."""
        self._folding = asyncio.Lock()
        self.topic_ids = partial(TopicIds, record_store.buffer)
        self.files = Files(record_store.buffer)
        self.products = Products(record_store)
        self.uploads = Uploads(record_store.buffer)

    async def blocks(self) -> list[BlockStatus]:
        found = [await self._record_store.get(keys.status(name), BlockStatus) for name in await self._names()]
        return [status for status in found if status]

    async def status(self, block: str) -> BlockStatus:
        if _is_name(block) and (status := await self._record_store.get(keys.status(block), BlockStatus)):
            return status
        raise unknown("block", block, await self._names())

    async def submission(self, block: str) -> Submission:
        if _is_name(block) and (submission := await self._record_store.get(keys.spec(block), Submission)):
            return submission
        raise NotFound(f"{block} never began: {(await self.status(block)).message}")

    async def instances(self, block: str, stage: str | None = None) -> list[InstanceInfo]:
        history = await self._history(block)
        return [history.instance(task) for task in history.tasks(stage)]

    async def events(self, block: str, start: int = 0) -> list[AnyEvent]:
        """At most EVENTS_PART of the present run's events, from the one with this number."""
        return (await self._history(block)).events[start : start + EVENTS_PART]

    async def logs(self, block: str, query: LogQuery) -> Logs:
        return find_logs(self._record_store.buffer, await self._history(block), query)

    async def read_log(self, log: Log, offset: int = 0) -> bytes:
        """At most LOG_PART bytes. A member that never started has an empty log."""
        names = RunNames(log.block, log.uid, log.run)
        path = IslandId(names, log.instance, log.attempt).logs(log.hook).path(log.member)
        engine = names.engine(log.instance, log.attempt, log.hook)
        while True:
            try:
                saved = await asyncio.to_thread(read_part, self._record_store.buffer, path, offset, LOG_PART)
            except NotFound:
                saved = b""
            if len(saved) == LOG_PART or self._live_log is None:
                return saved
            if (rest := await self._live_log(engine, log.member, path, offset + len(saved))) is not None:
                return (saved + rest)[:LOG_PART]

    async def buffer(self) -> BufferUse:
        folders = {each.name: RunNames(each.name, each.uid, each.run).block_folder for each in await self.blocks()}
        return await asyncio.to_thread(buffer_use, self._record_store.buffer, folders)

    async def dashboard(self, block: str, instance: str) -> Dashboard | None:
        state = (await self._history(block)).state
        if (task := state.instances.get(instance)) is None or task.launch is None:
            return None
        island = Island(self._record_store.buffer, IslandConfig(path=IslandId(state.names, task.id, task.attempt).path))
        port = await asyncio.to_thread(island.read_file, DASHBOARD_FILE, 5)
        return (
            Dashboard(pod=state.names.engine(task.id, task.attempt, None), port=int(port)) if port.isdigit() else None
        )

    async def health(self) -> Health:
        from skerry_queues import BrokerUnavailable, QueueError, connect

        leader = database_fault = queues_fault = None
        try:
            leader = await asyncio.wait_for(self._record_store.store.holder(keys.LEADER), _TIMEOUT)
        except (TimeoutError, Unavailable) as error:
            database_fault = str(error) or self._record_store.store.outage or "it does not answer"
        try:
            with closing(connect(os.environ)) as broker:
                await asyncio.to_thread(broker.topics)
        except (BrokerUnavailable, QueueError, ValueError) as error:
            queues_fault = str(error)
        total, free = self._record_store.buffer.disk_space()
        faults = {"database_fault": database_fault, "queues_fault": queues_fault}
        return Health(leader=leader and leader.split()[0], total=total, free=free, **faults)

    async def _names(self) -> list[str]:
        entries = await self._record_store.store.list(keys.BLOCKS, keys_only=True)
        return [name for entry in entries if entry.key == keys.status(name := entry.key.split("/")[-2])]

    async def _history(self, block: str) -> History:
        async with self._folding:
            while True:
                submission = await self.submission(block)
                try:
                    history = await self._catch_up(submission)
                except Exception:
                    if await self.submission(block) == submission:
                        raise
                else:
                    if await self.submission(block) == submission:
                        return history
                # The block was deleted or rerun meanwhile, so what was read may be of two runs.

    async def _catch_up(self, submission: Submission) -> History:
        names = RunNames.of(submission)
        commits = await self._record_store.store.list(keys.events(submission.name), keys_only=True)
        revision = commits[-1].revision
        history, position, folded_at = self._histories.pop(names, (None, (0, 0), 0))
        if revision != folded_at:
            async for commit, following in Journal(self._record_store, submission).history(position):
                for event in commit:
                    if history is None:
                        history = History(event)
                    else:
                        history.add(event)
                    if len(history.events) % _STRIDE == 0:
                        await asyncio.sleep(0)
                position = following
        assert history
        recent = dict(list(self._histories.items())[1 - _CACHED :])
        self._histories = recent | {names: (history, position, revision)}
        return history


def _is_name(text: str) -> bool:
    return re.fullmatch(OBJECT_NAME_PATTERN, text) is not None
