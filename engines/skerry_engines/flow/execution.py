"""One attempt at a flow: make its activities, restore them, and watch their threads until all end or one fails."""

import math
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import Any

from skerry_engines.errors import EngineError
from skerry_engines.flow.activity import Activity, ActivitySpec, Binding, Setting
from skerry_engines.flow.channels import Channel, Stopped
from skerry_engines.flow.guard import no_writing_to
from skerry_engines.flow.journal import Journal
from skerry_engines.flow.recovery import Replay, recover
from skerry_engines.flow.sources import SourceActivity, SourceChanged, Subscribing
from skerry_engines.flow.spool import Spool
from skerry_engines.flow.steps import Collect

_LOOK = 0.1
"""Seconds between looks for a deadlock or a finish. An end or a failure is seen at once."""
_GRACE = 1.0
"""Seconds that a call gets to return when its flow has failed, or a source when it has been told to end."""
_LAST_FIRINGS = 10.0


@dataclass(frozen=True)
class Persistence:
    replay: Replay | None
    lag: float


class Execution:
    def __init__(
        self, sinks: Sequence[ActivitySpec], buffer: int, persistence: Persistence | None, setting: Setting
    ) -> None:
        self._names = _named(_in_order(sinks))
        self._buffer, self._persistence, self._setting = buffer, persistence, setting
        self._activities: list[Activity] = []
        self._running: set[Activity] = set()
        self._failure: BaseException | None = None
        self._news = threading.Event()
        self._give_up_at = math.inf
        self._sleeps: int | None = None

    def run(self) -> dict[str, list[Any]]:
        with ExitStack() as cleanup:
            journal = self._journal()
            if journal:
                cleanup.callback(journal.close)
            self._wire(journal, cleanup)
            if journal and self._persistence:
                shape = [
                    [name, spec.kind, *map(self._names.__getitem__, spec.inputs)] for spec, name in self._names.items()
                ]
                recover(journal, self._activities, shape, self._persistence.replay, self._setting)
                journal.start()
            self._perform()
            if journal:
                journal.finish(_LAST_FIRINGS if self._failure else None, void=isinstance(self._failure, SourceChanged))
            if self._failure:
                raise self._failure
        return {each.binding.name: each.messages for each in self._activities if isinstance(each, Collect)}

    def _journal(self) -> Journal | None:
        if self._persistence is None:
            return None
        if self._setting.address is None:
            raise EngineError(
                "A persistent flow needs a journal: give its stage `engine: {kind: stream}`, or run(journal=FOLDER)."
            )
        return Journal(self._setting.address, self._persistence.lag, partial(self._fail, "The flow's journal"))

    def _wire(self, journal: Journal | None, cleanup: ExitStack) -> None:
        made: dict[ActivitySpec, Activity] = {}
        for number, (spec, name) in enumerate(self._names.items()):
            fail = partial(self._fail, f"Activity '{name}'")
            made[spec] = activity = spec.make(Binding(name, number, spec.supervision, self._setting, journal, fail))
            for sender in map(made.__getitem__, spec.inputs):
                backlog = cleanup.enter_context(closing(Spool(self._setting.scratch)))
                channel = Channel(self._buffer, sender.waker, activity.waker, backlog)
                sender.outputs.append(channel)
                activity.inputs.append(channel)
        self._activities = list(made.values())

    def _perform(self) -> None:
        self._running = set(self._activities)
        threads = [
            threading.Thread(target=self._act, args=[each], name=each.binding.name, daemon=True)
            for each in self._activities
        ]
        try:
            for thread in threads:
                thread.start()
            while not self._watch():
                pass
        except BaseException as error:
            self._failure = self._failure or error
        for activity in self._activities:
            activity.stop()
        deadline = time.monotonic() + _GRACE
        for activity, thread in zip(self._activities, threads, strict=True):
            if thread.is_alive() and not isinstance(activity, SourceActivity):
                thread.join(max(deadline - time.monotonic(), 0))

    def _act(self, activity: Activity) -> None:
        try:
            with no_writing_to(activity.forbidden):
                activity.run()
        except BaseException as error:
            if not (isinstance(activity, SourceActivity) and activity.is_given_up):
                activity.binding.fail(error)
        self._running.discard(activity)
        self._news.set()

    def _fail(self, who: str, error: BaseException) -> None:
        if self._failure is None and not isinstance(error, Stopped):
            error.add_note(f"{who} failed, and the flow with it.")
            self._failure = error
            self._news.set()

    def _watch(self) -> bool:
        """Wait a little, and return whether the flow has ended."""
        try:
            self._news.wait(_LOOK)
            self._news.clear()
            running = [
                each for each in self._running.copy() if not (isinstance(each, SourceActivity) and each.is_given_up)
            ]
            if self._failure or not running:
                return True
            self._refuse_deadlock(running)
            if self._setting.is_finishing():
                self._end_sources(queues_too=False)  # those end when their publishers do
            for each in running if time.monotonic() > self._give_up_at else ():
                if isinstance(each, SourceActivity) and each.is_asked_to_end:
                    each.give_up()
        except SystemExit as request:
            # This is how a real-time function is told to return. What the flow holds must first reach its sinks.
            if request.code or not self._setting.realtime:
                raise
            self._end_sources(queues_too=True)
        return False

    def _end_sources(self, *, queues_too: bool) -> None:
        for each in self._activities:
            if (
                isinstance(each, SourceActivity)
                and not each.is_asked_to_end
                and (queues_too or not isinstance(each, Subscribing))
            ):
                each.is_asked_to_end = True
                self._give_up_at = time.monotonic() + _GRACE

    def _refuse_deadlock(self, running: Sequence[Activity]) -> None:
        """One look is not enough, since activities go on while it passes from one to the next."""
        sleeps = sum(each.waker.sleeps for each in running) if all(each.is_waiting() for each in running) else None
        full = [each.binding.name for each in self._activities if any(channel.blocked for channel in each.inputs)]
        if full and sleeps is not None and sleeps == self._sleeps:
            raise EngineError(
                f"The flow is stuck: the buffer before '{full[-1]}' is full, while it waits on another input that the "
                "same messages feed. Keep the branches in step, or add capacity with `buffered`."
            )
        self._sleeps = sleeps


def _in_order(sinks: Sequence[ActivitySpec]) -> list[ActivitySpec]:
    """Every spec that leads to a sink, each after those that it reads."""
    ordered: dict[ActivitySpec, None] = {}
    stack = list(reversed(sinks))
    while stack:
        if unseen := [spec for spec in stack[-1].inputs if spec not in ordered]:
            stack.extend(reversed(unseen))
        else:
            ordered[stack.pop()] = None
    return list(ordered)


def _named(specs: Sequence[ActivitySpec]) -> dict[ActivitySpec, str]:
    names: dict[ActivitySpec, str] = {}
    wished, taken = {spec.name for spec in specs}, set[str]()
    for spec in specs:
        name, repeat = spec.name, 1
        while name in taken or (repeat > 1 and name in wished):
            repeat += 1
            name = f"{spec.name}-{repeat}"
        names[spec] = name
        taken.add(name)
    return names
