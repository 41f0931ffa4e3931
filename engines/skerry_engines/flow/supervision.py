"""How one activity handles its function's exceptions."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from skerry_engines.errors import EngineError
from skerry_engines.flow.channels import Stopped

log = logging.getLogger("skerry.flow")

Action = Literal["resume", "restart", "stop", "escalate"]


@dataclass(frozen=True)
class Breaker:
    """After `failures` calls in a row have failed, none is made for `pause` seconds. Then one is tried alone."""

    failures: int = 5
    pause: float = 10.0

    def __post_init__(self) -> None:
        if self.failures < 1 or not self.pause >= 0:
            raise ValueError("a breaker needs `failures` of 1 or more, and a `pause` of 0 or more")


@dataclass(frozen=True)
class Supervision:
    """The rule for an exception's nearest class decides. With none, it escalates. Times are in seconds."""

    rules: Mapping[type[Exception], Action] = field(default_factory=dict)
    max_restarts: int = 3
    """In any span of `within`, over all the activity's workers. One more escalates."""
    within: float = 600.0
    backoff: float = 1.0
    """Doubles with each restart for one message."""
    breaker: Breaker | None = None

    def __post_init__(self) -> None:
        for kind, action in self.rules.items():
            if not (isinstance(kind, type) and issubclass(kind, Exception)):
                raise TypeError(f"a rule is for a class of exception, not {kind!r}")
            if action not in get_args(Action):
                raise ValueError(f"an action is one of {', '.join(get_args(Action))}, not {action!r}")
        if not (self.max_restarts >= 0 and self.within > 0 and self.backoff >= 0):
            raise ValueError("`max_restarts` and `backoff` cannot be negative, and `within` must be above 0")

    def action_for(self, error: Exception) -> Action:
        if isinstance(error, EngineError):  # a broken rule of the runtime, which no other message would keep
            return "escalate"
        return next((self.rules[kind] for kind in type(error).__mro__ if kind in self.rules), "escalate")


class Supervisor:
    """One activity's budget and breaker, which its workers share."""

    def __init__(self, name: str, supervision: Supervision, count: Callable[[str, int], None]) -> None:
        self._name, self._supervision, self._count = name, supervision, count
        self._restarts: deque[float] = deque()
        self._failures = 0
        self._open_until: float | None = None
        self._on_trial = self._stopped = False
        self._changed = threading.Condition()

    def call(self, work: Callable[[list[Any]], object], renew: Callable[[], None] = lambda: None) -> list[Any]:
        """What `work` adds to the list that it is given. `renew` replaces the worker."""
        # Pauses level off where they alone would outlast the window, so that the budget can run out.
        pause, longest = self._supervision.backoff, self._supervision.within / (self._supervision.max_restarts + 1)
        while True:
            is_trial = self._open_until is not None and self._admit()
            made: list[Any] = []
            try:
                work(made)
            except Exception as error:
                action = self._answer(error, is_trial)
                if action == "escalate":
                    raise
            else:
                if self._failures:
                    self._succeed(is_trial)
                return made
            if action == "resume":
                return made
            renew()
            if action == "stop":
                return []
            with self._changed:
                if self._changed.wait_for(lambda: self._stopped, min(pause, longest)):
                    raise Stopped
            pause *= 2

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()

    def _admit(self) -> bool:
        """Wait while the breaker is open. True for the one call that is to try whether it may close."""
        with self._changed:
            while self._open_until is not None:
                if self._stopped:
                    raise Stopped
                left = self._open_until - time.monotonic()
                if left <= 0 and not self._on_trial:
                    self._on_trial = True
                    return True
                self._changed.wait(left if left > 0 else None)
            return False

    def _succeed(self, is_trial: bool) -> None:
        with self._changed:
            if is_trial or self._open_until is None:
                self._failures, self._open_until, self._on_trial = 0, None, False
                self._changed.notify_all()

    def _answer(self, error: Exception, is_trial: bool) -> Action:
        supervision, now = self._supervision, time.monotonic()
        action = supervision.action_for(error)
        with self._changed:
            if self._stopped:
                raise Stopped
            if action == "restart":
                while self._restarts and self._restarts[0] <= now - supervision.within:
                    self._restarts.popleft()
                if len(self._restarts) >= supervision.max_restarts:
                    error.add_note(
                        f"The budget of {supervision.max_restarts} restarts in {supervision.within:g} s is spent."
                    )
                    return "escalate"
                self._restarts.append(now)
            if action == "escalate":
                return action
            log.warning("Activity '%s' answers %r with %s.", self._name, error, action)
            self._count({"resume": "resumed", "restart": "restarts", "stop": "dropped"}[action], 1)

            self._failures += 1
            breaker = supervision.breaker
            if breaker and (is_trial or (self._open_until is None and self._failures >= breaker.failures)):
                log.warning("The breaker of activity '%s' is open for %g s.", self._name, breaker.pause)
                self._count("trips", 1)
                self._open_until, self._on_trial = now + breaker.pause, False
                self._changed.notify_all()
        return action
