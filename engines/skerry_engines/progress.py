"""Progress reports, sent from a thread so that the function never waits for the operator."""

import math
import threading
from contextlib import suppress

from skerry_model.engine import Progress

_INTERVAL = 0.25
_REQUEST_TIMEOUT = 5.0
_LAST_FLUSH = 0.5


class Reporter:
    """Posts the latest progress to `url`, a few times a second at most. With no URL it does nothing."""

    def __init__(self, url: str, token: str) -> None:
        self._url = url
        self._token = token
        self._latest: tuple[float, float | None] | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="skerry-progress", daemon=True)
        self._unstarted = threading.Lock()

    def report(self, done: float, total: float | None) -> None:
        with suppress(TypeError, ValueError, OverflowError):
            if self._url and math.isfinite(done) and (total is None or math.isfinite(total)):
                self._latest = (float(done), None if total is None else float(total))
                if self._unstarted.acquire(blocking=False):
                    self._thread.start()

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join(_LAST_FLUSH)

    def _run(self) -> None:
        sent = None
        while True:
            last_turn = self._closing.is_set()
            if (latest := self._latest) and latest != sent:
                # Whatever goes wrong, the next turn tries again.
                with suppress(Exception):
                    self._post(Progress(done=latest[0], total=latest[1]))
                    sent = latest
            if last_turn:
                return
            self._closing.wait(_INTERVAL)

    def _post(self, progress: Progress) -> None:
        from urllib.request import ProxyHandler, Request, build_opener

        headers = {"Content-Type": "application/json", "X-Skerry-Token": self._token}
        request = Request(self._url, progress.model_dump_json().encode(), headers)
        build_opener(ProxyHandler({})).open(request, timeout=_REQUEST_TIMEOUT).close()
