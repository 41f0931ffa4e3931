"""Which logs a run has."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, cast

from skerry_buffer import Buffer
from skerry_buffer.layout import file_name
from skerry_buffer.reading import log_names
from skerry_engines.kinds import members
from skerry_engines.kinds.member import MAIN
from skerry_model.api import Log, LogQuery, Logs
from skerry_model.events import Hook
from skerry_model.refusals import NotFound, unknown
from skerry_operator.api.queries.history import History
from skerry_operator.core.instances import Instance

_MAIN_LOG = re.compile(rf"(.+)@(\d+)(?:-(\w+))?\.{MAIN}\.log")
_ORDER = {"afterRestart": 0, None: 1, "beforeRestart": 2}  # within an attempt


class _Launch(NamedTuple):
    run: int
    attempt: int
    hook: Hook | None
    growing: bool = False


def find_logs(buffer: Buffer, history: History, query: LogQuery) -> Logs:
    names, tasks = history.state.names, history.tasks(query.stage, query.index)

    @functools.cache
    def earlier(run: int) -> dict[str, list[_Launch]]:
        """The launches of an earlier run, by the logs that they left."""
        found = defaultdict(list)
        for match in filter(None, map(_MAIN_LOG.fullmatch, log_names(buffer, replace(names, run=run)))):
            found[match[1]].append(_Launch(run, int(match[2]), cast(Hook | None, match[3])))
        return {name: sorted(each, key=lambda one: (one.attempt, _ORDER[one.hook])) for name, each in found.items()}

    def launches(task: Instance) -> list[_Launch]:
        if task.reused:
            return earlier(history.state.kept[task.id].run).get(file_name(task.id), [])
        return [_Launch(names.run, one.attempt, one.hook, one.ended_at is None) for one in history.launches[task.id]]

    logs: dict[Log, bool] = {}
    all_members: set[str] = set()
    for task in tasks:
        for run, attempt, hook, growing in _chosen(launches(task), query):
            for member in [MAIN] if hook else _members(buffer, task):
                all_members.add(member)
                if member == (query.member or MAIN) or (query.everything and not query.member):
                    where = {"block": names.block, "uid": names.uid, "run": run, "instance": task.id}
                    logs[Log(**where, attempt=attempt, hook=hook, member=member)] = growing

    ended = history.is_over(query.stage)
    if query.member and all_members and not logs:
        raise unknown("member", query.member, all_members)
    if query.attempt is not None and ended and not logs:
        last = max((launch.attempt for task in tasks for launch in launches(task)), default=0)
        raise NotFound(f"there is no attempt {query.attempt}; {f'the last is {last}' if last else 'none was made'}")
    return Logs(
        complete=[log for log, growing in logs.items() if not growing],
        growing=[log for log, growing in logs.items() if growing],
        ended=ended,
    )


def _chosen(launches: list[_Launch], query: LogQuery) -> list[_Launch]:
    if query.attempt is None:
        return launches if query.everything else launches[-1:]
    return [each for each in launches if each.attempt == query.attempt and (query.everything or not each.hook)]


def _members(buffer: Buffer, task: Instance) -> Iterator[str]:
    assert task.work
    shape = task.work.engine.model_copy(update={"command": None})  # the command may still hold globs
    return (member.name for member in members(shape, python="python", local=not buffer.mounted))
