"""Restarts after a failure, and replays, on a journal in a folder."""

import itertools
import threading
from collections import Counter

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from skerry import testing
from skerry.flow import SourceChanged, merge, n_out_of, source, synchronize
from skerry_engines.flow.entries import EntryKind, content_of
from skerry_engines.flow.framing import Framer, entries_before
from skerry_engines.flow.journal import Address, Journal
from skerry_engines.flow.spool import Spool
from skerry_queues import MemoryBroker, MessagesLost
from tests.engines.island import Island
from tests.flow.activities import RunningTotal


class Crash(Exception):
    pass


class Work:
    """Notes each call that returns, and raises in place of the one for the fatal message, once."""

    def __init__(self, fatal=None):
        self.done, self.fatal = [], fatal

    def __call__(self, message):
        if message == self.fatal:
            self.fatal = None
            raise Crash
        self.done.append(message)
        return message


@pytest.fixture
def stage(tmp_path):
    return lambda function, **options: testing.run(function, engine="stream", journal=tmp_path / "journal", **options)


def test_a_restart_fills_fresh_outputs_and_topics_without_repeating_work(stage):
    work, mailed = Work(fatal=60), []

    def function(ctx):
        def write(total):
            with (ctx.outputs["totals"] / "lines").open("a") as file:
                print(total, file=file)

        totals = source(ctx.queue("in")).stateful(lambda: RunningTotal(work))
        sinks = totals.sink(write) | totals.sink(mailed.append, once=True) | totals.publish(ctx.queue("out"))
        return sinks.buffered(2).persistent()

    options = {"outputs": ["totals"], "queues": {"in": range(100)}, "publishes": ["out"]}
    with pytest.raises(Crash):
        stage(function, **options)
    done = stage(function, **options)
    totals = [*itertools.accumulate(range(100)), -4950]
    assert list(map(int, (done.outputs["totals"] / "lines").read_text().split())) == totals
    assert [message.value for message in done.published["out"]] == mailed == totals
    assert work.done == list(range(100))


def test_results_that_came_before_their_turn_are_not_made_again(tmp_path):
    calls, others = Counter(), threading.Semaphore(0)

    def work(number):
        calls[number] += 1
        if number == 0 and calls[0] == 1:
            assert all(others.acquire(timeout=30) for _ in range(9))
            raise Crash
        others.release()
        return np.full(300_000, number)

    flow = source(range(10)).map(work, workers=2).collect().persistent()
    with pytest.raises(Crash):
        flow.run(journal=tmp_path)
    assert [array.mean() for array in flow.run(journal=tmp_path)["collect"]] == list(range(10))
    assert [calls[number] for number in range(9)] == [2, *[1] * 8]


@pytest.mark.parametrize("second", [[0, 7, 2, 3], [0], []])
@pytest.mark.parametrize("kind", ["queue", "list"])
def test_a_source_that_changed_never_mixes_with_restored_state(stage, kind, second):
    work = Work(fatal=2)

    def attempt(numbers):
        def function(ctx):
            return source(ctx.queue("in") if kind == "queue" else numbers).map(work).collect().persistent()

        return stage(function, queues={"in": numbers}).result["collect"]

    with pytest.raises(Crash):
        attempt([0, 1, 2, 3])
    with pytest.raises(SourceChanged):
        attempt(second)
    assert attempt(second) == second


def test_a_function_source_is_asked_only_for_the_rest(tmp_path):
    work = Work(fatal=5)
    flow = source(lambda start: map(work, range(start, 9))).collect().persistent()
    with pytest.raises(Crash):
        flow.run(journal=tmp_path)
    assert flow.run(journal=tmp_path)["collect"] == work.done == list(range(9))


def test_neither_a_new_run_nor_another_flow_takes_the_state(tmp_path):
    def result(function, run, size=1):
        return source([1, 2]).map(function).group(size).collect().persistent().run(journal=tmp_path, run=run)["collect"]

    assert result(lambda n: n, run=1) == [[1], [2]]
    assert result(lambda n: -n, run=2) == [[-1], [-2]]
    assert result(lambda n: 5 * n, run=2, size=2) == [[5, 10]]


NAMES = ["source", "slow", "odd", "group", "total", "merge", "synchronize", "n_out_of"]


@settings(max_examples=25)
@example({"source": 3})
@example({"total": 1})
@given(st.dictionaries(st.sampled_from(NAMES), st.integers(0, 32), max_size=3))
def test_a_replay_to_any_point_gives_the_same_result(tmp_path_factory, until):
    def run(number, replay):
        numbers = source(range(30)).map(abs, workers=2, name="slow")
        totals = numbers.filter(lambda n: n % 2, name="odd").group(4).map(sum).stateful(RunningTotal, name="total")
        flow = synchronize(numbers, totals).collect("pairs") | merge(numbers, totals).collect("merged")
        flow |= n_out_of(1, numbers, numbers).collect("quickest")
        result = flow.persistent(replay).run(journal=folder, run=number)
        return result | {"merged": sorted(result["merged"])}

    folder = tmp_path_factory.mktemp("journal")
    replay = "1/" + ",".join(f"{name}:{count}" for name, count in until.items()) if until else 1
    assert run(1, None) == run(2, replay) == run(2, replay) == run(3, 2)


def test_a_replay_keeps_what_lies_before_its_point_and_survives_a_restart(tmp_path):
    fetch, score = Work(), Work()

    def run(factor, number, replay=""):
        scores = source(range(6)).map(fetch, name="fetch").map(lambda n: factor * score(n), name="score")
        return scores.stateful(RunningTotal).collect().persistent(replay).run(journal=tmp_path, run=number)["collect"]

    assert run(1, 1) == [0, 1, 3, 6, 10, 15, -15]
    score.fatal = 5
    with pytest.raises(Crash):
        run(10, 2, "1/score:3")
    assert run(10, 2, "1/score:3") == [0, 1, 3, 33, 73, 123, -123]
    assert (fetch.done, score.done) == (list(range(6)), [*range(6), 3, 4, 5])
    with pytest.raises(testing.EngineError, match="Did you mean 'score'"):
        run(1, 3, "1/scores:0")
    with pytest.raises(testing.EngineError, match=r"Run 7 left no journal.*have one: 1, 2"):
        run(1, 3, "7")


@pytest.mark.parametrize("workers", [None, 1])
def test_work_that_a_restart_would_lose_is_refused(stage, workers):
    def function(ctx):
        saved = source("a").map(lambda name: (ctx.outputs["files"] / name).write_text(name), workers=workers)
        return saved.collect().persistent()

    with pytest.raises(testing.EngineError, match="only a sink may write"):
        stage(function, outputs=["files"])


def test_live_data_is_never_skipped(stage):
    with pytest.raises(testing.EngineError, match="number of messages so far"):
        stage(lambda ctx: source(iter("ab")).collect().persistent(), finish=threading.Event())


def test_an_attempt_that_was_replaced_writes_in_vain():
    broker, entries = MemoryBroker(), Spool(None)
    lost, successor, last = (Journal(Address(broker, "run-", 1, attempt), 0, print) for attempt in (1, 2, 3))
    lost.open(entries)
    for kind, content in (EntryKind.BEGIN, [["shape"]]), (EntryKind.READY, None), (EntryKind.FIRINGS, "in time"):
        lost.write(kind, content)
    successor.open(Spool(None))
    lost.write(EntryKind.FIRINGS, "too late")
    successor.write(EntryKind.FIRINGS, "new")
    assert last.open(entries) == [["shape"]]
    assert [content_of(entries.get()) for _ in range(len(entries))] == ["in time", "new"]


def test_a_repeated_frame_and_half_an_entry_are_passed_over_but_a_gap_is_not():
    first, second, large = Framer(b"1" * 16, 1), Framer(b"2" * 16, 2), bytes(1_500_000)
    head, tail, cut_off, _ = *first.frames(large), *first.frames(large)
    frames = [head, head, tail, head, cut_off, *second.frames(b"next")]
    assert list(entries_before(b"3" * 16, iter(frames))) == [large, b"next"]
    with pytest.raises(MessagesLost):
        list(entries_before(b"3" * 16, iter([head, cut_off])))


def test_a_sink_must_say_what_becomes_of_a_kept_output(tmp_path):
    with Island(tmp_path / "island", tmp_path / "code") as island:
        island.env["SKERRY_QUEUES"] = str(tmp_path / "queues")
        code = "from skerry.flow import source\nmain = lambda ctx: source([1]).sink(print).persistent()"
        island.lay(code, kind="stream", journal="journal-", outputs=["kept"])
        (island.path / "out/kept/from-before").touch()
        island.start()
        assert island.wait() == 1
        assert "Give sink 'print' once=True" in island.outcome.message
