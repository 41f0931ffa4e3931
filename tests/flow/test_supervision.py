import itertools
import threading
import time
from contextlib import ExitStack

import pytest

from skerry import testing
from skerry.flow import Breaker, Stateful, Supervision, source


def run(stream):
    done = testing.run(lambda ctx: stream.collect(), engine="stream")
    return done.result["collect"], done.counters


def failing(*errors):
    """Raises these, one for each call, and then gives back its message. None is a call that succeeds."""
    errors = iter(errors)

    def call(message):
        if error := next(errors, None):
            raise error
        return message

    return call


@pytest.mark.parametrize("workers", [None, 1])
def test_the_nearest_class_decides(workers):
    rules = Supervision({OSError: "stop", ConnectionError: "restart", KeyError: "resume"}, backoff=0)
    call = failing(ConnectionResetError, None, FileNotFoundError, KeyError)
    stream = source("abcd").map(call, workers=workers, supervision=rules)
    assert run(stream) == (["a", "d"], {"restarts": 1, "dropped": 1, "resumed": 1})


@pytest.mark.parametrize(("action", "kept"), [("resume", [1, 2, 3]), ("stop", [1, 2]), ("restart", [1, 2, 3, 4])])
def test_what_becomes_of_half_a_firing(action, kept):
    call = failing(OSError)

    class Counter(Stateful):
        count = 0

        def decide(self, message):
            yield 1
            yield call(1)

        def apply(self, event):
            self.count += event
            return [self.count]

    assert run(source("ab").stateful(Counter, supervision=Supervision({OSError: action}, backoff=0)))[0] == kept


@pytest.mark.parametrize("workers", [None, 3])
def test_an_escalation_ends_the_whole_flow(workers):
    closed, resources = threading.Event(), ExitStack()
    resources.callback(closed.set)
    rules = Supervision({OSError: "restart"}, max_restarts=2, backoff=0)
    call = failing(*[OSError] * 3)
    endless = source(itertools.count()).sink(abs)
    with pytest.raises(OSError, match=r"(?s)budget of 2 restarts.*Activity 'call' failed"):
        (source([1]).map(call, workers=workers, supervision=rules).collect() | endless).closing(resources).run()
    assert closed.is_set()


def test_restarts_leave_the_window():
    call = failing(OSError, None, OSError)
    rules = Supervision({OSError: "restart"}, max_restarts=1, within=0.01, backoff=0)
    assert run(source("ab").map(lambda m: (call(m), time.sleep(0.02))[0], supervision=rules))[0] == ["a", "b"]


def test_an_open_breaker_lets_one_call_through_after_each_pause():
    calls, all_in = [], threading.Barrier(3)

    def call(message):
        calls.append(time.monotonic())
        if len(calls) <= 3:
            all_in.wait(30)
        elif len(calls) > 5:
            return message
        raise OSError

    rules = Supervision({OSError: "restart"}, max_restarts=9, backoff=0, breaker=Breaker(failures=1, pause=0.2))
    assert run(source(range(9)).map(call, workers=3, supervision=rules)) == (
        list(range(9)),
        {"restarts": 5, "trips": 3},
    )
    assert all(later - earlier >= 0.2 for earlier, later in itertools.pairwise(calls[2:6]))


def test_a_source_restarts_where_it_was():
    call = failing(None, None, OSError)
    rules = Supervision({OSError: "restart"}, backoff=0)
    assert run(source(lambda start: map(call, range(start, 5)), supervision=rules)) == (list(range(5)), {"restarts": 1})
