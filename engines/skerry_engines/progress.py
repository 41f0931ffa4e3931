"""What a running engine tells the operator, sent from a thread so that the function never waits for it."""

import math
import threading
import time
from collections import Counter
from contextlib import suppress

from skerry_engines.errors import EngineError
from skerry_model import limits
from skerry_model.engine import Progress, Report

_INTERVAL = 0.25
_REPEAT = 5.0  # an operator that has restarted knows nothing of what its predecessor was told
_REQUEST_TIMEOUT = 5.0
_LAST_FLUSH = 0.5
_LONGEST_NAME = 100


class Reporter:
    """Posts the latest report to `url`, a few times a second at most. With no URL it only keeps it."""

    def __init__(self, url: str = "", token: str = "") -> None:
        self._url = url
        self._token = token
        self.posts_counts = True
        """An engine has one report, so under MPI only rank 0's counts are a reason to post."""
        self._progress: tuple[float, float | None] | None = None
        self._counters = Counter[str]()
        self._ready = False
        self._lock = threading.Lock()
        self._closing = threading.Event()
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
        with self._lock:
            if name not in self._counters and (len(self._counters) >= limits.COUNTERS or len(name) > _LONGEST_NAME):
                raise EngineError(f"A stage can count under {limits.COUNTERS} names, of {_LONGEST_NAME} characters.")
            self._counters[name] += int(amount)
        if self.posts_counts:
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
        with self._lock:
            return Report(progress=progress, ready=self._ready, counters=dict(self._counters))

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join(_LAST_FLUSH)

    def _start(self) -> None:
        if self._url and self._unstarted.acquire(blocking=False):
            self._thread.start()

    def _run(self) -> None:
        sent, sent_at = None, 0.0
        while True:
            last_turn = self._closing.is_set()
            if (latest := self.latest()) != sent or time.monotonic() > sent_at + _REPEAT:
                # Whatever goes wrong, the next turn tries again.
                with suppress(Exception):
                    self._post(latest)
                    sent, sent_at = latest, time.monotonic()
            if last_turn:
                return
            self._closing.wait(_INTERVAL)

    def _post(self, report: Report) -> None:
        from urllib.request import ProxyHandler, Request, build_opener

        headers = {"Content-Type": "application/json", "X-Skerry-Token": self._token}
        request = Request(self._url, report.model_dump_json().encode(), headers)
        build_opener(ProxyHandler({})).open(request, timeout=_REQUEST_TIMEOUT).close()
