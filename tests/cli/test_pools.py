"""A pool on a laptop: warm processes, with items that are none the less apart."""

import json
import os
import signal
import textwrap
from pathlib import Path

import pytest

from tests.cli.project import delivered, is_alive
from tests.waiting import wait_until

HEADER = """
import os, signal, subprocess, time
from pathlib import Path

HERE = Path(os.environ["HERE"])

def note(name, *words):
    with (HERE / name).open("a") as file:
        print(*words, file=file)

def hold(ctx):
    note(f"held-{ctx.index}", os.getppid(), os.getpid())
    while not (HERE / "go").exists():
        time.sleep(0.01)

note("imports", os.getpid())
"""


def write(project, code, items, pool=1, **fields):
    project.write("engine.py", HEADER + textwrap.dedent(code))
    stage = {"name": "work", "python": "engine:work", "forEach": f"range({items})", "pool": pool} | fields
    return json.dumps({"stages": [stage]})


def files(status, index):
    return sorted(file.name for file in Path(status["products"]["work.data"], str(index)).iterdir())


def imports(project):
    return len((project / "imports").read_text().splitlines())


def test_items_share_their_workers_and_nothing_else(project):
    code = """
        seen = []

        def split(ctx):
            for index in range(12):
                (ctx.outputs["parts"] / str(index)).mkdir()
                (ctx.outputs["parts"] / f"{index}/text").write_text(f"part {index}")

        def work(ctx, number):
            global unclosed
            seen.append(number)
            assert (os.listdir(ctx.scratch), os.environ["SKERRY_INDEX"]) == ([], str(ctx.index))
            assert not Path("litter").exists() and len(os.listdir("in/all")) == 12
            text = ctx.inputs["part"] / "text"
            assert not (os.access(text, os.W_OK) and text.stat().st_mode & 0o222)
            (ctx.scratch / "litter").touch(), Path("litter").touch()
            print("this is", ctx.index)
            ctx.count("items")
            unclosed = open("out/copy/text", "w")
            unclosed.write((ctx.inputs["part"] / "text").read_text())
            note("workers", os.getppid())
            return seen
    """
    inputs = {"part": {"from": "split.parts", "select": "${{ index }}"}, "all": {"from": "split.parts"}}
    fields = {"with": {"number": "${{ item * 2 }}"}, "inputs": inputs, "outputs": {"copy": {"product": True}}}
    spec = json.loads(write(project, code, 12, pool=2, **fields))
    spec["stages"] += [
        {"name": "split", "python": "engine:split", "outputs": {"parts": {}}},
        {"name": "sum", "command": ["echo", "${{ toJson(stages.work.result) }}"]},
    ]
    status = project.run(json.dumps(spec), "--cpus", "2")

    assert json.loads(project.skerry("logs", "demo", "sum").stdout) == [[2 * index] for index in range(12)]
    assert [delivered(status, "work.copy", f"{index}/text") for index in range(12)] == [f"part {n}" for n in range(12)]
    assert project.skerry("logs", "demo", "work", "--index", "7").stdout == "this is 7\n"
    assert status["stages"]["work"]["counters"] == {"items": 12}
    workers = set((project / "workers").read_text().split())
    assert (len(workers), imports(project)) == (2, 3)
    wait_until(lambda: not any(map(is_alive, workers)))

    assert project.rerun()["stages"]["work"]["reused"] == 12


def test_an_item_that_fails_takes_no_other_with_it(project):
    code = """
        def work(ctx):
            note("runs", ctx.index)
            (ctx.outputs["data"] / f"attempt-{ctx.attempt}").touch()
            if ctx.attempt == 1:
                [os.abort, lambda: os._exit(3), lambda: {}["antenna"], lambda: os.killpg(0, 9), print][ctx.index]()
    """
    rules = [{"exitCodes": [134, 3, 137], "action": "restart"}, {"exceptions": ["KeyError"], "action": "restart"}]
    supervision = {"backoff": "0s", "rules": rules, "beforeRestart": ["test", "-e", "out/data/attempt-1"]}
    status = project.run(write(project, code, 5, supervision=supervision, outputs={"data": {"product": True}}))
    assert sorted((project / "runs").read_text().split()) == list("001122334")
    assert files(status, 0) == ["attempt-2"]
    assert "KeyError: 'antenna'" in project.skerry("logs", "demo", "work", "--index", "2", "--attempt", "1").stdout
    assert imports(project) == 1


def test_an_item_runs_out_of_time_alone_even_if_it_will_not_stop(project):
    code = """
        def work(ctx):
            if ctx.index == 0:
                signal.signal(signal.SIGTERM, lambda *_: print("not yet"))
                hold(ctx)
    """
    spec = write(project, code, 3, timeout="${{ index == 0 ? '2s' : '1m' }}", minSucceeded=2)
    (reason,) = project.run(spec)["stages"]["work"]["dropped"].values()
    assert "past its timeout" in reason


def test_no_process_outlives_its_item(project):
    code = """
        def work(ctx):
            if ctx.index:
                return [Path("/proc", pid).exists() for pid in (HERE / "left").read_text().split()]
            for apart in (False, True):
                note("left", subprocess.Popen(["sleep", "600"], start_new_session=apart).pid)
    """
    assert project.run(write(project, code, 2))["stages"]["work"]["result"] == [None, [False, False]]


def test_what_an_item_leaves_to_its_exit_is_written(project):
    code = """
        import atexit, ctypes, threading

        class Collector(list):
            def __del__(self):
                for text in self:
                    Path("out/data/text").write_text(text)

        collector, c = Collector(), ctypes.CDLL(None)
        c.fopen.restype = ctypes.c_void_p

        def work(ctx):
            write = lambda: Path("out/data/text").write_text("whole")
            [
                lambda: atexit.register(write),
                lambda: collector.append("whole"),
                lambda: c.fputs(b"whole", ctypes.c_void_p(c.fopen(b"out/data/text", b"w"))),
                lambda: setattr(time, "kept", open("out/data/text", "w")) or time.kept.write("whole"),
                lambda: threading.Thread(target=lambda: (threading.main_thread().join(), write())).start(),
            ][ctx.index]()
    """
    status = project.run(write(project, code, 5, outputs={"data": {"product": True}}))
    assert [delivered(status, "work.data", f"{index}/text") for index in range(5)] == ["whole"] * 5
    assert imports(project) == 1


def test_a_worker_is_killed(project):
    project.block(write(project, "def work(ctx): ctx.progress(3, 10), hold(ctx)", 3))
    running = project.start("run", "block.yaml", "--json")
    worker, item = project.sign("held-0").split()
    wait_until(lambda: project.json("status", "demo")[0]["stages"].get("work", {}).get("progress"))
    os.kill(int(worker), signal.SIGKILL)
    wait_until(lambda: not is_alive(item))
    project.write("go")
    assert json.loads(project.finish(running).stdout)["stages"]["work"]["attempts"] == 4


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_is_cut_short_leaves_nothing_running_and_repeats_no_success(project, number):
    code = """
        def work(ctx):
            note("runs", ctx.index)
            if ctx.index == 1:
                (ctx.outputs["data"] / f"attempt-{len(os.listdir(ctx.outputs['data'])) + 1}").touch()
                hold(ctx)
    """
    project.block(write(project, code, 3, outputs={"data": {"keep": True, "product": True}}))
    running = project.start("run", "block.yaml", "--json")
    pids = project.sign("held-1").split()
    running.send_signal(number)
    running.wait()
    wait_until(lambda: not any(map(is_alive, pids)))

    project.write("go")
    status = project.rerun() if number == signal.SIGINT else project.json("run", "block.yaml")[0]
    assert (project / "runs").read_text().split() == list("0112")
    assert files(status, 1) == ["attempt-1", "attempt-2"]


def test_a_worker_stays_warm_while_its_next_item_waits(project):
    code = """
        def work(ctx):
            (HERE / f"done-{ctx.index}").touch()
    """
    before = "test $SKERRY_INDEX = 0 || until test -e $HERE/done-0; do sleep 0.01; done"
    spec = json.loads(write(project, code, 2, inputs={"x": {"from": "before.x", "select": "${{ index }}"}}))
    spec["stages"] += [
        {"name": "before", "forEach": "range(2)", "command": ["sh", "-c", f"{before}; sleep 0.5"], "outputs": {"x": {}}}
    ]
    project.run(json.dumps(spec), "--cpus", "3")
    assert imports(project) == 1


@pytest.mark.parametrize("busy", [False, True])
def test_a_worker_goes_when_its_room_is_given_to_other_work(project, busy):
    """An idle one gives way to anything, and a busy one to real-time work."""
    code = f"""
        def work(ctx):
            if not (HERE / "worker").exists():
                note("worker", os.getppid())
                {"hold(ctx)" if busy else "pass"}
    """
    most = {"memory": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") * 3 // 4}
    spec = json.loads(write(project, code, 2, resources=most, inputs={"x": {"from": "a.x", "select": "${{ index }}"}}))

    def waiting(name, condition, then="true", **fields):
        return {"name": name, "command": ["sh", "-c", f"until {condition}; do sleep 0.02; done; {then}"], **fields}

    spec["stages"] += [waiting("a", "test $SKERRY_INDEX = 0 -o -e $HERE/go", forEach="range(2)", outputs={"x": {}})]
    other = [
        waiting("first", "test -s $HERE/worker"),
        waiting("then", "! kill -0 $(cat $HERE/worker)", "touch $HERE/go", resources=most, after=["first"]),
    ]
    project.block(pooled=json.dumps(spec), other=json.dumps({"type": "realtime" if busy else "batch", "stages": other}))
    statuses = {status["name"]: status for status in project.json("run", "block.yaml", "--cpus", "8")}
    assert (statuses["pooled"]["stages"]["work"]["attempts"], imports(project)) == (2 + busy, 2)


@pytest.mark.parametrize(
    ("top", "draw", "why"),
    [
        ("import numpy.random", "numpy.random.random()", None),
        ("import numpy; rng = numpy.random.default_rng()", "rng.random()", "share the Generator engine.rng"),
        ("noise = open('/dev/urandom', 'rb'); noise.peek()", "noise.read(8).hex()", "leaves a file or connection open"),
        ("index = os.environ['SKERRY_INDEX']", "index", "failed in the worker"),
        (
            "import concurrent.futures as f; threads = f.ThreadPoolExecutor(1); threads.submit(int).result()",
            "threads.submit(os.getpid).result(60)",
            "starts a thread",
        ),
    ],
)
def test_items_do_not_share_what_an_import_leaves_behind(project, top, draw, why):
    status = project.run(write(project, f"{top}\ndef work(ctx): return {draw}", 2))
    first, second = status["stages"]["work"]["result"]
    assert first != second
    assert why in project.skerry("logs", "demo", "work", "--index", "1").stdout if why else imports(project) == 1


@pytest.mark.parametrize("module", ["random", "numpy.random"])
def test_a_seed_at_the_top_of_the_module_holds_for_each_item(project, module):
    code = f"import {module} as chance\nchance.seed(1)\ndef work(ctx): return round(chance.random(), 3)"
    expected = {"random": 0.134, "numpy.random": 0.417}[module]
    assert project.run(write(project, code, 2))["stages"]["work"]["result"] == [expected] * 2


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import no_such_library", "ModuleNotFoundError: No module named 'no_such_library'"),
        ("os._exit(0)", "exit code 0 from its pool's worker, as that was starting"),
        ("print('giving up'); os.abort()", "as that was starting\n  giving up"),
    ],
)
def test_a_module_that_cannot_be_imported_fails_the_stage(project, code, message):
    project.block(write(project, code, 2))
    status = json.loads(project.start("run", "block.yaml", "--json").communicate()[0])
    assert status["reason"] == "Error" and message in status["message"]
