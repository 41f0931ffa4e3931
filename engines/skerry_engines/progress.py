"""An engine's progress reports to the operator, sent from a thread so that the function never waits."""

import importlib
import math
import os
import threading
import time
from contextlib import closing, suppress
from functools import cache, partial
from pathlib import Path

from skerry_engines.counters import CounterFile, read_counters
from skerry_engines.errors import EngineError
from skerry_engines.report_connection import ReportConnection
from skerry_model.engine import Progress, Report

_INTERVAL = 0.25
_REPEAT = 5.0  # seconds; an operator that has restarted has lost the earlier reports
_REQUEST_TIMEOUT = 5.0
_LAST_FLUSH = 0.5
_FORK_TIMEOUT = 0.2  # a post that takes longer is waiting for the network


class Reporter:
    """Posts the latest report to `url`, a few times a second at most. With no URL it only keeps it."""

    def __init__(self, url: str = "", token: str = "", island: Path | None = None, *, all_ranks: bool = False) -> None:
        """The island is by default the working folder. `all_ranks` reports the other MPI ranks' counts too."""
        self._url = url
        self._token = token
        self._island = island or Path.cwd()
        self._rank = int(os.environ.get("PMI_RANK", 0))
        self._all_ranks = all_ranks
        self.posts_counts = True
        """An engine has one report, so under MPI only rank 0's counts are a reason to post."""
        self._progress: tuple[float, float | None] | None = None
        self._pid = os.getpid()
        self._files: dict[int, CounterFile] = {}
        """By process, since a fork needs its own."""
        self._ready = False
        self._closing = threading.Event()
        self._resting = threading.Event()
        self._thread = threading.Thread(target=self._run, name="skerry-progress", daemon=True)
        self._unstarted = threading.Lock()

    def progress(self, done: float, total: float | None) -> None:
        with suppress(TypeError, ValueError, OverflowError):
            if math.isfinite(done) and (total is None or math.isfinite(total)):
                self._progress = (float(done), None if total is None else float(total))
                self._start()

    def ready(self) -> None:
        self._ready = True
        self._start()

    def count(self, name: str, amount: int) -> None:
        pid = os.getpid()
        file = self._files.get(pid) or self._files.setdefault(pid, CounterFile(self._island, self._rank))
        file.add(name, int(amount))
        # A fork's report would replace that of the function's own process, which holds the fork's counts too.
        if self.posts_counts and pid == self._pid:
            self._start()

    def count_if_room(self, name: str, amount: int) -> None:
        """Running out of names is no reason to fail the stage, unless a loss would go unseen."""
        try:
            self.count(name, amount)
        except EngineError:
            if name.endswith(".dropped"):
                raise

    def latest(self) -> Report:
        progress = self._progress and Progress(done=self._progress[0], total=self._progress[1])
        counters = read_counters(self._island, None if self._all_ranks else self._rank)
        return Report(progress=progress, ready=self._ready, counters=counters)

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join(_LAST_FLUSH)

    def _start(self) -> None:
        if self._url and self._unstarted.acquire(blocking=False):
            _import_before_forks()
            if self._url.startswith("https:"):
                os.register_at_fork(before=self._await_rest)
            self._thread.start()

    def _await_rest(self) -> None:
        """A fork in the middle of a handshake would inherit OpenSSL's locks."""
        if os.getpid() == self._pid:
            self._resting.wait(_FORK_TIMEOUT)

    def _run(self) -> None:
        sent, sent_at = None, 0.0
        while True:
            last_turn = self._closing.is_set()
            if (latest := self.latest()) != sent or time.monotonic() > sent_at + _REPEAT:
                # Whatever goes wrong, the next turn tries again.
                with suppress(Exception):
                    if self._post(latest):
                        sent, sent_at = latest, time.monotonic()
            self._resting.set()
            if last_turn:
                return
            self._closing.wait(_INTERVAL)

    def _post(self, report: Report) -> bool:
        self._resting.clear()
        with closing(ReportConnection(self._url, self._token, _REQUEST_TIMEOUT)) as connection:
            return connection.post(report.model_dump_json().encode())


@cache
def _import_before_forks() -> None:
    """A fork in the middle of the thread's import would inherit its locks, and hang at an import of its own."""
    os.register_at_fork(before=partial(importlib.import_module, "http.client"))
