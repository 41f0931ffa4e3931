import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler

import pytest

from skerry_engines.runtime.source_files import EDITED
from skerry_model.engine import QueueLink, Share
from skerry_queues import FileBroker, Queue
from tests.engines.web import serving


def test_the_function_sees_its_island_and_its_result_is_kept(island):
    (island.path / "in/vis").mkdir()
    (island.path / "json.py").write_text("raise SystemExit('the island shadowed a module')")
    source = """
        import skerry

        def main(ctx, band):
            return [ctx.inputs, ctx.outputs, ctx.scratch, ctx.block, ctx.stage, ctx.attempt, ctx.index, band]
    """
    assert island.run(source, inputs=["vis", "absent"], outputs=["gains"], arguments={"band": 3}, index=7) == 0

    folders = [{"vis": f"{island.path}/in/vis"}, {"gains": f"{island.path}/out/gains"}, f"{island.path}/scratch"]
    assert island.result == [*folders, "survey", "solve", 1, 7, 3]
    stage = island.code / "stage.py"
    assert island.outcome.exit_code == 0
    assert island.outcome.sources == {str(stage): hashlib.sha256(stage.read_bytes()).hexdigest()}
    assert island.log() == ""


def test_source_edited_in_mid_run_is_not_taken_for_what_ran(island):
    assert island.run("def main(ctx): open(__file__, 'a').write('# edited')") == 0
    assert list(island.outcome.sources.values()) == [EDITED]


def test_returning_none_leaves_the_functions_own_result(island):
    assert island.run("def main(ctx): open('result.json', 'w').write('[1]')") == 0
    assert island.result == [1]


@pytest.mark.parametrize("prefix", ["", "async "])
def test_an_exception_is_reported_with_only_the_users_frames(island, prefix):
    source = f"""
        class BadInput(ValueError): ...

        {prefix}def main(ctx):
            print("before")
            raise BadInput("two\\nlines")
    """
    assert island.run(source) == 1
    assert island.outcome.exceptions == ["BadInput", "ValueError", "Exception", "BaseException"]
    assert island.outcome.message == "BadInput: two lines"
    assert island.log().startswith("before\nTraceback")
    assert [line.split('"')[1] for line in island.log().splitlines() if "File" in line] == [f"{island.code}/stage.py"]


@pytest.mark.parametrize(("argument", "code"), [("75", 75), ("0", 0), ("", 0), ("'no data'", 1), ("256", 1)])
def test_sys_exit_keeps_its_code(island, argument, code):
    assert island.run(f"import sys\ndef main(ctx): sys.exit({argument})") == code
    assert island.outcome.exit_code == code


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"python": "stagee:main"}, "Did you mean 'stage'?"),
        ({"python": "skerry_engines.stagin:fetch"}, "Did you mean 'staging'?"),
        ({"python": "stage:mian"}, "no function 'mian'. Did you mean 'main'?"),
        ({"python": "stage:SIZE"}, "not a function"),
        ({"arguments": {"bands": 1}}, "Did you mean 'band'?"),
        ({}, "missing a required argument: 'band'"),
    ],
)
def test_a_function_that_does_not_fit_gives_one_clear_line(island, fields, message):
    assert island.run("SIZE = 1\ndef main(ctx, band): ...", **fields) == 1
    assert message in island.outcome.message
    assert island.log() == f"{island.outcome.message}\n"


@pytest.mark.parametrize(("source", "exception"), [("import absent", "ModuleNotFoundError"), ("def (", "SyntaxError")])
def test_a_module_that_fails_to_load_shows_where(island, source, exception):
    assert island.run(source) == 1
    assert island.outcome.exceptions[0] == exception
    assert island.log().count("File") == island.log().count('stage.py", line 1') == 1


def test_after_a_failure_a_leftover_thread_does_not_hang_it_and_exit_handlers_run(island):
    source = """
        import atexit, threading

        def main(ctx):
            threading.Thread(target=threading.Event().wait, name="stray").start()
            log = open("scratch/log", "w")
            log.write("kept")
            atexit.register(log.close)
            raise SystemExit(3)
    """
    assert island.run(source) == 3
    assert island.log().endswith("skerry: not waiting for threads that outlived the function: stray\n")
    assert (island.path / "scratch/log").read_text() == "kept"


def test_a_queue_ends_only_after_the_thread_that_puts_on_it(island, topic):
    link = QueueLink(topic="gains", partitions=1, streams=1, publishes=True)
    queue = topic(link)
    source = """
        import threading

        def main(ctx):
            threading.Thread(target=lambda: (threading.main_thread().join(), ctx.queue("gains").put(1.5))).start()
    """
    assert island.run(source, queues={"gains": link}) == 0
    assert [message.value for message in queue] == [1.5]


def test_a_standard_module_comes_before_a_file_on_pythonpath(island):
    for name in ("types", "inspect", "random", "runpy"):
        (island.code / f"{name}.py").write_text("raise SystemExit('imported')")
    assert island.run(python="random:main") == 1
    assert "Your module 'random' cannot be imported, since Python's standard library" in island.outcome.message


@pytest.mark.parametrize("answers", [True, False])
def test_progress_is_coalesced_and_never_holds_up_the_engine(island, answers):
    reports, finished = [], threading.Event()

    class Operator(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reports.append((self.headers["X-Skerry-Token"], body))
            (island.path / "scratch/heard").touch()
            if answers:
                self.send_response(204)
                self.end_headers()
            else:
                finished.wait()

    source = """
        import time

        def main(ctx):
            while not (ctx.scratch / "heard").exists():
                ctx.progress(0)
                time.sleep(0.01)
            for done in range(10_001):
                ctx.progress(done, 10_000)
            ctx.progress(float("nan")), ctx.progress("half")
    """
    with serving(Operator) as address:
        island.env |= {"SKERRY_REPORT_URL": f"http://{address}/progress", "SKERRY_REPORT_TOKEN": "t"}
        island.env["http_proxy"] = "unusable://"
        code = island.run(source)
        finished.set()
    assert code == 0
    assert reports[0] == ("t", {"progress": {"done": 0, "total": None}, "ready": False, "counters": {}})
    assert len(reports) < 20
    if answers:
        assert reports[-1][1]["progress"] == {"done": 10_000, "total": 10_000}


@pytest.fixture
def topic(island, tmp_path):
    """Makes the topic `gains`, and gives the test's own end of it."""
    broker = FileBroker(tmp_path / "queues")
    island.env["SKERRY_QUEUES"] = str(tmp_path / "queues")

    def make(link):
        broker.create(link.topic, link.partitions)
        mine = link.model_copy(update={"publishes": link.subscribes, "subscribes": link.publishes, "share": None})
        return Queue(broker, "gains", mine, sender="test", stream="test", attempt=1)

    yield make
    broker.close()


def test_each_rank_ends_its_stream_even_if_it_never_touched_the_queue(island, topic):
    link = QueueLink(topic="gains", partitions=1, streams=2, publishes=True)
    queue = topic(link)
    source = "def main(ctx): ctx.comm.rank and ctx.queue('gains').put(1.5)"
    assert island.run(source, kind="mpi", ranks=2, queues={"gains": link}) == 0
    assert [(message.sender, message.value) for message in queue] == [("solve", 1.5)]


@pytest.mark.parametrize("ending", ["raise OSError", "return float('nan')"])
def test_a_failure_leaves_the_stream_open(island, topic, ending):
    link = QueueLink(topic="gains", partitions=1, streams=1, publishes=True)
    queue = topic(link)
    assert island.run(f"def main(ctx): ctx.queue('gains'); {ending}", queues={"gains": link}) == 1
    with pytest.raises(TimeoutError):
        queue.get(timeout=0.05)


def test_a_rank_that_never_reads_its_share_fails(island, topic):
    link = QueueLink(topic="gains", partitions=2, streams=1, subscribes=True, share=Share(first=0, readers=2))
    topic(link).close()
    source = "def main(ctx): ctx.comm.rank or list(ctx.queue('gains'))"
    assert island.run(source, kind="mpi", ranks=2, queues={"gains": link}) == 1
    assert "Rank 1 returned without reading the shared queue 'gains'" in island.outcome.message


@pytest.mark.parametrize("kind", ["process", "dask"])
def test_a_fork_that_comes_back_from_the_function_leaves_no_result_or_outcome(island, kind):
    source = """
        import os, sys

        def main(ctx):
            codes = []
            for leave in lambda: "fork", sys.exit, lambda: sys.exit(3), lambda: 1 / 0:
                if not (child := os.fork()):
                    return leave()
                codes.append(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
            assert not os.path.exists("result.json") and not os.path.exists(".skerry/outcome.json")
            return ctx.dask.submit(list, codes).result() if "DASK_SCHEDULER_ADDRESS" in os.environ else codes
    """
    assert island.run(source, kind=kind) == 0
    assert island.result == [0, 0, 3, 1]


def test_a_fork_made_by_the_import_does_not_call_the_function(island):
    source = """
        import os

        if child := os.fork():
            os.waitpid(child, 0)

        def main(ctx):
            print("called")
    """
    assert island.run(source) == 0
    assert island.log() == "called\n"
