"""Queues and counters in the processes that a function starts, under the real runtime, on files and on Kafka."""

import multiprocessing
import signal
import textwrap
from contextlib import closing

import pytest

from skerry import testing
from skerry_engines.counters import read_counters
from skerry_queues import connect
from tests.engines.island import Island
from tests.queues.support import Topic

TOP = """
import concurrent.futures, contextlib, multiprocessing, os, sys, threading
fork = multiprocessing.get_context("fork")

def work(part, queue=None):
    for n in range(20):
        (queue or CTX.queue("q")).put([part, n], key=part)
    CTX.count("parts")

def forked(call, leave=os._exit):
    if not (pid := os.fork()):
        with contextlib.suppress(Exception):
            call()
        leave(0)
    return pid

def main(ctx):
    global CTX
    CTX = ctx
"""


class Stage:
    def __init__(self, island, broker):
        self.island, self.topic = island, Topic(broker, partitions=2)

    def run(self, body, **terms):
        link = self.topic.link.model_copy(update={"publishes": True} | terms)
        return self.island.run(TOP + textwrap.indent(textwrap.dedent(body), "    "), queues={"q": link})


@pytest.fixture
def stage(request, tmp_path):
    on_kafka = getattr(request, "param", "") == "kafka"
    environ = request.getfixturevalue("kafka").environment if on_kafka else {"SKERRY_QUEUES": str(tmp_path / "q")}
    with closing(connect(environ)) as broker, Island(tmp_path / "island", tmp_path / "code") as island:
        island.env |= environ
        yield Stage(island, broker)


EVERY_WAY = """
    os.waitpid(forked(lambda: work(0)), 0)  # before the queue is opened
    queue = ctx.queue("q")
    work(1)
    os.waitpid(forked(lambda: work(2, queue), sys.exit), 0)
    os.waitpid(forked(lambda: (work(3), queue.close())), 0)
    with fork.Pool(2) as pool:
        pool.map(work, [4, 5])
    work(6)
    # Nothing waits for these, and a manager never ends by itself.
    ctx.manager = fork.Manager()
    ctx.executor = concurrent.futures.ProcessPoolExecutor(1, fork)
    ctx.executor.submit(work, 7)
    fork.Process(target=work, args=(8, queue)).start()
    forked(lambda: forked(lambda: work(9)))
"""


@pytest.mark.parametrize(
    ("stage", "terms"), [("files", {}), ("files", {"max_lag": 600}), ("kafka", {})], indirect=["stage"]
)
def test_all_that_forks_put_arrives_in_order(stage, terms):
    assert stage.run(EVERY_WAY, **terms) == 0
    arrived = stage.topic.values()
    assert sorted(arrived, key=lambda value: value[0]) == [[part, n] for part in range(10) for n in range(20)]
    assert stage.island.outcome.counters.items() >= {"parts": 10, "q.published": 200}.items()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("os.waitpid(forked(lambda: ctx.queue('q').put(object())), 0)", "A forked process could not put on queue 'q'"),
        ("ctx.queue('q').close(); os.waitpid(forked(lambda: work(0)), 0)", "has been closed"),
        ("ctx.queue('q').close(); (t := threading.Thread(target=work, args=[0])).start(); t.join()", "has been closed"),
        ("(p := fork.Process(target=lambda: (work(0), 1 / 0))).start(); p.join(); del p", "exited 1, so"),
        ("(p := fork.Process(target=lambda: os.kill(os.getpid(), 9))).start(); p.join()", "exited -9, so"),
        ("os.waitpid(forked(lambda: ctx.queue('q').get(0)), 0)", "cannot be read in a forked process"),
        ("q = ctx.queue('q'); q.latest(); os.waitpid(forked(lambda: list(q)), 0)", "cannot be read in a forked"),
        ("with fork.Pool(1) as pool: pool.apply_async(print, [ctx]).wait()", "cannot be sent to another process"),
        ("concurrent.futures.ProcessPoolExecutor(1).submit(work, 0, ctx.queue('q')).exception()", "cannot be sent"),
        ("multiprocessing.get_context('spawn').Process(target=print, args=[ctx]).start()", "cannot be sent"),
        (
            "from skerry_engines.runtime import forks; forks.GRACE = 0.1; forked(threading.Event().wait)",
            "A forked process is still running",
        ),
    ],
)
def test_a_fault_that_the_function_ignores_fails_the_stage(stage, body, message):
    assert stage.run(body, subscribes=True) == 1
    assert message in stage.island.outcome.message


@pytest.mark.parametrize("stage", ["files", "kafka"], indirect=True)
def test_a_first_put_imports_nothing_on_which_a_fork_from_another_thread_could_hang(stage):
    assert stage.run("before = set(sys.modules); work(0); return sorted(set(sys.modules) - before)") == 0
    assert stage.island.result == []


def test_counts_outlast_a_kill(stage):
    body = "ctx.count('lost', 3); os.waitpid(forked(lambda: ctx.count('lost', 4)), 0); os.kill(os.getpid(), 9)"
    assert stage.run(body) == -signal.SIGKILL
    assert read_counters(stage.island.path) == {"lost": 7}


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_the_testing_kit_sees_what_a_fork_puts():
    def function(ctx):
        child = multiprocessing.get_context("fork").Process(target=ctx.queue("q").put, args=["from the fork"])
        child.start()
        child.join()

    assert [message.value for message in testing.run(function, publishes=["q"]).published["q"]] == ["from the fork"]


def test_a_dask_task_cannot_take_a_queue_to_a_worker_but_can_use_it_on_a_thread():
    import dask.bag

    def function(ctx):
        queue = ctx.queue("q")
        with pytest.raises(TypeError) as refusal:
            ctx.dask.submit(queue.put, 0)
        assert "cannot be sent to another process" in str(refusal.getrepr())
        dask.bag.from_sequence([1, 2]).map(lambda n: queue.put(n)).compute(scheduler="threads")

    assert {each.value for each in testing.run(function, publishes=["q"], engine="dask").published["q"]} == {1, 2}
