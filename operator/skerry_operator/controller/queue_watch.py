"""Notices when Kafka has lost a block's topics or its login. To an engine that looks like silence, or its own fault."""

import asyncio
from collections.abc import Callable

from skerry_model.engine import QueueLink
from skerry_operator.controller.topics import Topics
from skerry_operator.core.instances import Task
from skerry_operator.core.observations import Observation
from skerry_operator.core.state import State


class QueueWatch:
    def __init__(
        self,
        topics: Topics,
        timeout: float,
        state: State,
        observe: Callable[[Observation], None],
        show: Callable[[str | None], None],
    ) -> None:
        """`show` is called with the error while Kafka is unreachable, and with None once it is back."""
        self._topics, self._timeout = topics, timeout
        self._state, self._observe, self._show = state, observe, show
        self._lock = asyncio.Lock()
        self._answered = asyncio.Event()
        """Unset from when a loss is seen until the response to it is committed."""
        self._answered.set()
        self._checks, self._had_answer = 0, False
        self._check_is_due = bool(self._users())
        if self._check_is_due:
            links = [
                link
                for instance in state.instances.values()
                if isinstance(instance, Task)
                for link in instance.queues.values()
            ]
            topics.inherit(state.submission, links)

    async def run(self) -> None:
        while interval := self._topics.inspection_interval:
            if self._check_is_due or self._users():
                self._check_is_due = not await self._check()
            else:
                self._show(None)
            await asyncio.sleep(1 if self._check_is_due else interval)

    async def explain_failure(self, task: Task) -> None:
        """If a loss in Kafka may be why the task's engine failed, that is reported to the core first."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + self._timeout
        while self._topics.inspection_interval and _uses_kafka(task) and loop.time() < deadline:
            if task.launch is None or task.launch.stopping or await self._check():
                return
            await asyncio.sleep(1)

    def renew(self) -> None:
        self._topics.renew(self._state.submission)
        self._answered.set()

    def _users(self) -> list[Task]:
        return [task for tasks in self._state.busy.values() for task in tasks if task.attempt and _uses_kafka(task)]

    async def _check(self) -> bool:
        """False if Kafka gave no answer. Concurrent callers share one check, which begins after they call."""
        asked_after = self._checks
        async with self._lock:
            if self._checks > asked_after + 1:
                return self._had_answer
            try:
                await self._answered.wait()
                links = [link for task in self._users() for link in _links_in_use(task)]
                loss = await self._topics.inspect(self._state.submission, links)
            except Exception as error:
                self._show(f"waits for Kafka: {error}")
                self._had_answer = False
            else:
                self._show(None)
                self._had_answer = True
                if loss:
                    self._answered.clear()
                    self._observe(loss)
            self._checks += 1
            return self._had_answer


def _uses_kafka(task: Task) -> bool:
    return bool(task.step.queue_group or (task.work and task.work.engine.needs_queues))


def _links_in_use(task: Task) -> list[QueueLink]:
    """A global queue is made anew for each launch, so it may well be missing until the engine has started."""
    assert task.work
    launch, links = task.launch, list(task.queues.values())
    if launch and launch.started_at is not None and not launch.stopping and not launch.hook:
        since_start = {"since": launch.started_at}  # an earlier loss was handled by an earlier restart
        for link in task.work.engine.queues.values():
            links.append(link if link.replays_global else link.model_copy(update=since_start))
    return links
