"""What each kind of activity gives, in a flow that is not persistent."""

import itertools
import os
import threading
from concurrent.futures.process import BrokenProcessPool

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skerry import testing
from skerry.flow import Supervision, Workers, merge, n_out_of, source, synchronize
from tests.flow import activities
from tests.waiting import wait_until


def messages(stream):
    return stream.collect().run()["collect"]


@settings(max_examples=30)
@given(st.lists(st.integers()), st.integers(1, 5), st.integers(1, 4), st.sampled_from([None, 1, 3]))
def test_a_chain_equals_its_comprehension(numbers, size, buffer, workers):
    odd = source(iter(numbers)).map(lambda n: n * 3, workers=workers).filter(lambda n: n % 2)
    groups = odd.group(size)
    result = (
        (groups.collect("groups") | groups.split().split(lambda n: [n, -n]).collect("pairs")).buffered(buffer).run()
    )
    expected = [n * 3 for n in numbers if n % 2]
    assert result["groups"] == [expected[at : at + size] for at in range(0, len(expected), size)]
    assert result["pairs"] == [each for n in expected for each in (n, -n)]


def test_a_subflow_can_be_used_twice():
    def doubled(stream):
        return stream.map(lambda n: 2 * n)

    flow = source([1, 2]).broadcast(lambda s: s.via(doubled).collect(), lambda s: s.via(doubled).via(doubled).collect())
    assert flow.run() == flow.run() == {"collect": [2, 4], "collect-2": [4, 8]}


def test_merge_keeps_each_order():
    merged = messages(merge(source(range(1000)), source(range(-1, -500, -1)), source([])))
    assert [n for n in merged if n >= 0] == list(range(1000))
    assert [n for n in merged if n < 0] == list(range(-1, -500, -1))


def test_synchronize_counts_what_found_no_partner():
    def function(ctx):
        return synchronize(source("ab"), source(range(50)), source("xyz")).collect().buffered(1)

    done = testing.run(function, engine="stream")
    assert done.result == {"collect": [["a", 0, "x"], ["b", 1, "y"]]}
    assert done.counters == {"unmatched": 49}


def test_n_out_of_does_not_wait_for_the_slowest():
    fired, last = [], threading.Event()

    def slow():
        assert last.wait(30)
        yield from ["c0", "c1", "c2"]

    def note(pair):
        fired.append(sorted(pair))
        if len(fired) == 2:
            last.set()

    n_out_of(2, source(["a0", "a1", "a2"]), source(slow()), source(["b0", "b1"])).sink(note).run()
    assert fired == [["a0", "b0"], ["a1", "b1"], ["a2", "c2"]]


def test_a_slow_sink_holds_the_source_back():
    given, leads = [], []

    def look(number):
        wait_until(lambda: len(given) >= min(number + 8, 100), seconds=30)
        leads.append(len(given) - number)

    source(given.append(n) or n for n in range(100)).map(abs).sink(look).buffered(4).run()
    assert max(leads) <= 2 * 4 + 3


def test_a_message_does_not_wait_for_the_next():
    answered = threading.Semaphore(0)

    def questions():
        for number in range(20):
            yield number
            assert answered.acquire(timeout=30)

    source(questions()).map(abs, workers=2).filter(lambda _: True).sink(lambda _: answered.release()).run()


def test_branches_that_cannot_stay_in_step_are_named():
    numbers = source(range(100))
    flow = synchronize(numbers, numbers.group(50)).collect()
    with pytest.raises(testing.EngineError, match="buffer before 'synchronize' is full"):
        flow.buffered(4).run()
    assert len(flow.buffered(100).run()["collect"]) == 2


def test_pulling_workers_pass_a_slow_one():
    others = threading.Semaphore(0)

    def work(number):
        if number:
            others.release()
        else:
            assert all(others.acquire(timeout=30) for _ in range(9))
        return number

    assert messages(source(range(10)).map(work, workers=2)) == list(range(10))


@pytest.mark.parametrize(("key", "share"), [(None, lambda n: n % 3), (lambda n: n // 10, lambda n: n // 10)])
def test_pushing_chooses_the_worker(key, share):
    workers = Workers(3, dispatch="push", key=key)
    done = messages(source(range(30)).map(lambda n: (share(n), threading.current_thread()), workers=workers))
    assert len(set(done)) == len({thread for _, thread in done}) == 3


def test_processes_do_the_work_and_a_dead_one_is_replaced(tmp_path):
    spread = source(range(6)).map(activities.with_pid, workers=Workers(2, "processes", "push"))
    again = Supervision({BrokenProcessPool: "restart"}, backoff=0)
    dying = source([tmp_path / "died"]).map(activities.die_once, workers=Workers(1, "processes"), supervision=again)
    result = (spread.collect("spread") | dying.collect("dying")).run()
    numbers, pids = zip(*result["spread"], strict=True)
    assert numbers == tuple(range(6))
    assert len(set(pids) - {os.getpid()}) == 2
    assert result["dying"] == ["survived"]


@pytest.mark.parametrize(("action", "processes"), [("resume", 1), ("stop", 2)])
def test_stop_replaces_a_process_and_resume_keeps_it(action, processes):
    options = {"workers": Workers(1, "processes"), "supervision": Supervision({ValueError: action})}
    assert len(set(messages(source([1, -1, 2]).map(activities.pid_unless_negative, **options)))) == processes


def test_dask_does_the_work():
    def where(message):
        from distributed import get_worker

        return 6 // message, get_worker().address

    def function(ctx):
        drop = Supervision({ZeroDivisionError: "stop"})
        pushed = source([1, 2, 0, 3]).map(where, workers=Workers(2, ctx.dask, "push"), supervision=drop)
        pulled = source([(abs, -1)]).map(len, workers=Workers(2, ctx.dask))
        return pushed.collect("pushed") | pulled.collect("pulled")

    done = testing.run(function, engine="dask", workers=2)
    results, addresses = zip(*done.result["pushed"], strict=True)
    assert results == (6, 3, 2)
    assert addresses[0] != addresses[1] == addresses[2]
    assert done.result["pulled"] == [2]


def test_queues_are_sources_and_sinks():
    def function(ctx):
        keyed = source(ctx.queue("in"), pick=lambda message: (message.key, message.value))
        return keyed.publish(ctx.queue("out"), key=lambda pair: pair[0], close=True)

    done = testing.run(function, engine="stream", queues={"in": [testing.Keyed(5, "k")]}, publishes=["out"])
    assert [(message.key, message.value) for message in done.published["out"]] == [("k", ("k", 5))]


def test_finishing_ends_the_sources_and_drains_the_rest():
    finish, never, given = threading.Event(), threading.Event(), []

    def silent(start):
        never.wait()
        yield

    def endless(start):
        for number in itertools.count(start):
            given.append(number)
            yield number
            finish.set()
            never.wait(0.001)

    def function(ctx):
        return merge(source(silent), source(endless)).group(10**6).map(len).collect().persistent()

    assert testing.run(function, engine="stream", finish=finish).result == {"collect": [len(given)]}
    never.set()


@pytest.mark.parametrize(
    ("function", "complaint"),
    [
        (lambda ctx: None, "must return a Flow"),
        (lambda ctx: source([1]), "End it with .sink"),
        (lambda ctx: source([1]).broadcast(lambda stream: stream), "end in a sink"),
        (lambda ctx: merge([source([1])]), "one to an argument"),
        (lambda ctx: n_out_of(2, source([1])), "from 1 to 1"),
        (lambda ctx: source([1]).map(lambda n: n, workers=Workers(1, "processes")).collect(), "top of a module"),
        (lambda ctx: source([1], supervision=Supervision()), "only restart or escalate"),
        (lambda ctx: Supervision({OSError: "retry"}), "not 'retry'"),
        (lambda ctx: source([1]).collect().persistent("latest"), "such as 1/score:100"),
        (lambda ctx: source([object()]).collect().persistent(), "value of type object"),
    ],
)
def test_mistakes_are_named(function, complaint):
    with pytest.raises((testing.EngineError, TypeError, ValueError), match=complaint):
        testing.run(function, engine="stream")


@pytest.mark.parametrize("workers", [None, 2])
def test_a_branch_that_changes_a_message_does_not_change_the_others(workers):
    rows = source(range(3)).map(lambda n: {"seen": [n]}, workers=workers)
    flow = rows.sink(lambda row: row["seen"].clear()) | rows.collect("rows") | rows.sink(dict.clear)
    assert flow.run() == {"rows": [{"seen": [n]} for n in range(3)]}
