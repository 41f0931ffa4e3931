"""Restores a flow from a journal: its own run's, or a chosen part of an earlier run's."""

import logging
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from skerry_engines.errors import EngineError
from skerry_engines.flow.activity import Activity, Setting
from skerry_engines.flow.entries import EARLY, END, EntryKind, Firing, content_of, unpack
from skerry_engines.flow.journal import Journal, Shape
from skerry_engines.flow.spool import Spool
from skerry_engines.flow.steps import Sink
from skerry_engines.flow.workers import ParallelMap
from skerry_model.problems import suggest

log = logging.getLogger("skerry.flow")


@dataclass(frozen=True)
class Replay:
    """Take over what a run did, but only so many firings of the named activities."""

    run: int
    until: Mapping[str, int]

    @classmethod
    def parse(cls, text: str) -> "Replay":
        if not (match := re.fullmatch(r"\s*(\d+)(?:/([^:,]+:\d+(?:,[^:,]+:\d+)*))?\s*", text)):
            raise ValueError(
                f"a replay is RUN or RUN/ACTIVITY:COUNT[,ACTIVITY:COUNT], such as 1/score:100, not {text!r}"
            )
        points = (point.split(":") for point in match[2].split(",")) if match[2] else ()
        return cls(int(match[1]), {name.strip(): int(count) for name, count in points})


def recover(
    journal: Journal, activities: Sequence[Activity], shape: Shape, replay: Replay | None, setting: Setting
) -> None:
    with closing(Spool(setting.scratch)) as entries:
        recorded = journal.open(entries)
        if recorded == shape:
            restoration = _Restoration([each if each.is_restored(same_run=True) else None for each in activities], {})
            while entries:
                restoration.take(content_of(entries.get()))
        else:
            _refuse_to_repeat(journal, activities, setting)
            if recorded:
                log.warning("The flow's activities have changed since the last attempt, so its work is not taken over.")
            entries.clear()
            journal.write(EntryKind.BEGIN, shape)
            if replay:
                restoration = _replaying(journal, activities, shape, replay, entries)
                while entries:
                    firings = [firing for firing in content_of(entries.get()) if firing[1] != EARLY]
                    journal.write(EntryKind.FIRINGS, restoration.take(firings))
            journal.write(EntryKind.READY, None)

    if restored := [f"{each.binding.name}:{each.restored}" for each in activities if each.restored]:
        run = replay.run if replay and recorded != shape else journal.address.run
        log.warning("The flow goes on from run %d's journal, at %s.", run, ",".join(restored))
        setting.count("restored", sum(each.restored for each in activities))


def _refuse_to_repeat(journal: Journal, activities: Sequence[Activity], setting: Setting) -> None:
    """A real-time flow must go on receiving, and a batch flow publishes only where messages may repeat."""
    once = [each.binding.name for each in activities if type(each) is Sink and each.journal]
    if once and not setting.realtime and journal.address.is_lost():
        raise EngineError(
            f"Kafka lost this flow's journal, so sink '{once[0]}' would get messages again, although it says "
            "once=True. Undo what it has written, and rerun the block."
        )


def _replaying(
    journal: Journal, activities: Sequence[Activity], shape: Shape, replay: Replay, entries: Spool
) -> "_Restoration":
    names = [name for name, *_ in shape]
    for name in replay.until.keys() - names:
        hint = suggest(name, names, as_sentence=True)
        raise EngineError(f"The flow has no activity '{name}'. It has: {', '.join(names)}.{hint}")
    runs = journal.address.earlier_runs()
    if replay.run not in runs or not (recorded := journal.read_run(replay.run, entries)):
        others = ", ".join(str(run) for run in runs if run != replay.run)
        raise EngineError(
            f"Run {replay.run} left no journal to replay. This is run {journal.address.run}, "
            + (f"and these earlier runs have one: {others}." if others else "and no other earlier run has one.")
        )
    successors = [activities[shape.index(each)] if each in shape else None for each in recorded]
    restorable = [each if each and each.is_restored(same_run=False) else None for each in successors]
    return _Restoration(restorable, replay.until)


class _Restoration:
    """An activity is cut off at its limit, or where it took a message that is gone. It does the rest anew."""

    def __init__(self, successors: list[Activity | None], until: Mapping[str, int]) -> None:
        self._successors = successors
        self._until = until

    def take(self, firings: Sequence[Firing]) -> list[Firing]:
        """Apply the firings that stand, and give them under their activities' present numbers."""
        taken: list[Firing] = []
        for number, port, sent, events in firings:
            if (activity := self._successors[number]) is None:
                continue
            if port == EARLY:
                assert isinstance(activity, ParallelMap)
                activity.recovered[unpack(events[0])] = sent
                continue
            if not self._stands(activity, port):
                self._successors[number] = None
                continue
            for channel in activity.outputs:
                for message in sent:
                    channel.backlog.put(message)
            if port == END:
                activity.close()
            else:
                activity.restore(port, activity.inputs[port].backlog.get() if activity.inputs else None, sent, events)
                activity.restored += 1
            taken.append((activity.binding.number, port, sent, events))
        return taken

    def _stands(self, activity: Activity, port: int) -> bool:
        if activity.restored >= self._until.get(activity.binding.name, math.inf):
            return False
        if port == END:
            return all(channel.has_ended() for channel in activity.inputs)
        return not activity.inputs or (bool(activity.inputs[port].backlog) and activity.wants(port))
