"""Decides whether to wait for the processes that a program has left running. docs/engines.md states the rule."""

import os
import signal
import time
from collections.abc import Iterable, Mapping
from itertools import pairwise

from skerry_engines.supervisor.outputs import Outputs
from skerry_engines.supervisor.process_table import HAS_PROC, Process

STALL = 30.0
"""Seconds that a writer may make no progress, and that any other process may compute without writing."""
QUIET = 10.0
"""Seconds without a sign of work, after which a process is taken for no writer."""
SERVER_QUIET = 1.0
"""The same for one that listens on a socket."""

_OWN_KILL = 0.5  # seconds in which a death by SIGTERM is put down to the program's own tidying up
_MONITOR_SHARE = 0.25  # of the time: what is busy for less only wakes now and then, as a monitor does
_BUSY_LOOKS = 3  # in a row, in which a process was running
_SIGINT, _SIGPIPE, _SIGTERM = 130, 141, 143  # as exit codes


class Leftovers:
    def __init__(self, island: str, helper: int = 0) -> None:
        """`helper` is a program that still runs, but only served the engine's first member."""
        self.fault: str | None = None
        """Why the attempt cannot succeed."""
        self.writers: dict[int, str] = {}
        """The processes that must not be killed, each with words that name it and its file."""
        self.idle_feeders: list[int] = []
        """Servers that keep a stalled writer from the end of its input, by holding its pipe open."""
        self.may_end = False
        """Whether those of the last look can be ended with nothing lost."""

        self._island, self._helper = island, helper
        self._began = self._looked = self._wrote = self._worked = time.monotonic()
        self._wakes = self._began
        self._paused: set[int] = set()
        self._computed = 0.0  # seconds since the last write
        self._last_busy: list[str] = []
        self._version: int | None = None
        self._processes: Mapping[int, Process] = {}
        self._open: dict[int, str] = {}
        self._have_written: dict[int, str] = {}
        self._must_succeed: dict[int, str] = {}
        self._runs: dict[int, int] = {}
        self._exits: dict[int, int] = {}
        self._signalled: dict[int, int] = {}

    def exited(self, pid: int, code: int) -> None:
        """Takes the exit code of an orphan, which nobody else will see."""
        asked = (_SIGINT, _SIGTERM) if time.monotonic() < self._began + _OWN_KILL else ()
        if code not in (0, self._signalled.get(pid), *asked):
            self._exits[pid] = code

    def terminated(self, pids: Iterable[int], number: int = signal.SIGTERM) -> None:
        """They were taken for no writers, and sent a signal. How they end matters only if they then write."""
        for pid in pids:
            self._signalled[pid] = 128 + number
            self._have_written.pop(pid, None)
            self._must_succeed.pop(pid, None)

    def look(self, processes: Mapping[int, Process]) -> None:
        processes = {pid: process for pid, process in processes.items() if not process.dying}
        outputs, now = Outputs(self._island), time.monotonic()
        changed = self._version not in (None, outputs.version)
        was_open, before, self._processes = self._open, self._processes, processes
        # A script may reach its pause only after the first look. Later pauses of the same one are a loop's.
        for process in processes.values() if now < self._began + QUIET else ():
            if process.parent not in self._paused and (nap := self._nap(process)):
                self._paused.add(process.parent)
                self._wakes = max(self._wakes, now + nap)
        self._open = {pid: file for pid, each in processes.items() if (file := self._file_of(each, outputs))}
        # A file that is opened and closed between two looks shows only as a change.
        unseen = changed and not (was_open or self._open)
        wrote = [pid for pid, each in processes.items() if each.bytes_written > before.get(pid, each).bytes_written]
        busy = self._busy(before, now - self._looked)
        self._judge_exits(before, was_open, unseen=unseen)

        # One that only names a file may turn out to read it.
        holding = {pid: file for pid, file in self._open.items() if changed or outputs.open_in(processes[pid])}
        for pid, file in (dict.fromkeys(wrote if unseen else (), "an output") | holding).items():
            self._have_written |= dict.fromkeys(self._with_ancestors(pid), file)
        self._have_written = {pid: file for pid, file in self._have_written.items() if pid in processes}
        files = {pid: file for pid, file in self._have_written.items() if self._quiet(processes[pid]) == QUIET}
        files |= self._open
        feeders = self._feeders(files)
        servers = [pid for pid in feeders if self._quiet(processes[pid]) < QUIET]
        files |= {pid: file for pid, file in feeders.items() if pid not in servers}
        self.writers = {pid: f"{processes[pid].name}, writing {file}" for pid, file in files.items()}
        for pid in busy if now > self._began + SERVER_QUIET else ():
            self._must_succeed |= {each: processes[each].name for each in self._with_ancestors(pid)}
        for pid, file in files.items():
            for each in self._with_ancestors(pid):
                self._must_succeed[each] = f"{processes[each].name}, writing {file}"

        if busy:
            self._worked, self._computed = now, self._computed + now - self._looked
            self._last_busy = [processes[pid].name for pid in busy]
        if changed or self._open.keys() & wrote:
            self._wrote, self._worked, self._computed = now, now, 0
        self._version, self._looked = outputs.version, now
        self.idle_feeders = servers if now > self._worked + QUIET else []
        self._decide(now)

    def not_servers(self) -> list[str]:
        return [each.name for each in self._processes.values() if self._quiet(each) == QUIET and not _is_sleep(each)]

    def is_idle_for(self, seconds: float) -> bool:
        return not self.writers and time.monotonic() > self._worked + seconds

    def are_as_they_were(self, processes: Mapping[int, Process]) -> bool:
        """Whether none has begun to write since the last look, and that missed none that was detaching itself."""
        if any(pid not in self._processes and each.parent not in processes for pid, each in processes.items()):
            return False
        outputs = Outputs(self._island)
        writes = (outputs.open_in(each) for each in processes.values() if not _is_sleep(each))
        return outputs.version == self._version and not any(writes)

    def _decide(self, now: float) -> None:
        self.may_end = False
        if self.writers:
            self._wrote, self._computed = max(self._wrote, self._worked), 0
            if now > self._worked + STALL:
                self._fail(f"{listed(self.writers.values())}, made no progress for {STALL:g} s and was killed")
        elif now > max(self._wrote + STALL, self._wakes + QUIET):
            self.may_end = self._computed < STALL * _MONITOR_SHARE or now > self._worked + QUIET / 2
            if not self.may_end and self._processes:
                names = listed(self._last_busy)
                self._fail(f"{names} was still computing after {STALL:g} s, perhaps for an output, and was killed")
        elif not any(self._runs.values()):
            quiet = max(map(self._quiet, self._processes.values()), default=0)
            self.may_end = now >= max(self._worked, self._wakes if quiet == QUIET else 0) + quiet

    def _fail(self, what: str) -> None:
        self.fault = self.fault or f"the program left processes running: {what}; wait for it or end it in the program"

    def _judge_exits(self, before: Mapping[int, Process], was_open: Mapping[int, str], *, unseen: bool) -> None:
        for pid, code in self._exits.items():
            name = self._must_succeed.get(pid)
            if name is None and unseen:
                name = f"{before[pid].name if pid in before else f'pid {pid}'}, writing an output"
            # A feeder gets SIGPIPE when the writer has read all that it wants.
            if name and (code != _SIGPIPE or pid in was_open):
                self._fail(f"{name}, failed with exit code {code}")
        self._exits.clear()

    def _file_of(self, process: Process, outputs: Outputs) -> str | None:
        """The output that it is writing, or is about to."""
        if _is_sleep(process):
            return None
        if not HAS_PROC:  # so it must be presumed
            return None if self._helper else "an output, for all that is known"
        if files := outputs.open_in(process):
            return min(files.values())
        if ("queue", "put") in pairwise(process.arguments[:4]):
            return "to a queue"
        is_tool = process.pid != self._helper and not process.is_listening and not self._children(process)
        return outputs.named_by(process) if is_tool else None

    def _busy(self, before: Mapping[int, Process], seconds: float) -> list[int]:
        """Those that compute. One that gets little CPU time on a full machine is always waiting for it."""
        self._runs = {pid: self._runs.get(pid, 0) + 1 for pid, each in self._processes.items() if each.is_running}
        return [
            pid
            for pid, each in self._processes.items()
            if self._runs.get(pid, 0) >= _BUSY_LOOKS or each.cpu - before.get(pid, each).cpu > max(seconds / 2, 0.03)
        ]

    def _feeders(self, writers: Mapping[int, str]) -> dict[int, str]:
        """Those whose output reaches a writer through pipes, each with that writer's file."""
        found = list(writers.items())
        others = {pid: each for pid, each in self._processes.items() if pid not in writers}
        for reader, file in found:
            pipes = self._processes[reader].pipes(writing=False)
            for pid in [pid for pid, each in others.items() if pipes & each.pipes(writing=True)]:
                found.append((others.pop(pid).pid, file))
        return dict(found[len(writers) :])

    def _quiet(self, process: Process) -> float:
        """How long it must be idle before it is ended."""
        if process.pid == self._helper or (_is_sleep(process) and process.parent not in self._processes):
            return 0
        if process.is_listening:
            return 0 if self._helper else SERVER_QUIET
        if children := self._children(process):  # such as a shell that waits for a server
            return max(map(self._quiet, children))
        return QUIET

    def _nap(self, process: Process) -> float:
        """The seconds for which a script has paused, if it will soon go on."""
        if _is_sleep(process) and process.parent in self._processes:
            seconds = process.arguments[-1].removesuffix("s")
            if seconds.isdecimal() and int(seconds) <= STALL:
                return int(seconds)
        return 0

    def _children(self, process: Process) -> list[Process]:
        return [each for each in self._processes.values() if each.parent == process.pid]

    def _with_ancestors(self, pid: int) -> list[int]:
        return [pid, *self._with_ancestors(self._processes[pid].parent)] if pid in self._processes else []


def listed(names: Iterable[str]) -> str:
    first = list(names)
    return "; ".join(first[:3]) + (f"; and {len(first) - 3} more" if len(first) > 3 else "")


def _is_sleep(process: Process) -> bool:
    """It writes nothing, whatever it has inherited."""
    return os.path.basename(process.arguments[0]) == "sleep"
