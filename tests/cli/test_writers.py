"""What a program or a function leaves running is waited for if it writes to an output, and else ended."""

import json
import sys
import textwrap

import pytest

from tests.cli.project import delivered
from tests.waiting import wait_until

OUTPUT = {"outputs": {"x": {"product": True}}}
DROP = {"rules": [{"action": "stop"}]}

SCRIPTS = {
    "mapped": """
        import ctypes, mmap, os, time
        libc, file = ctypes.CDLL(None), os.open("out/x/f", os.O_RDWR | os.O_CREAT)
        os.ftruncate(file, 5)
        libc.mmap.restype = ctypes.c_void_p
        memory = libc.mmap(None, 5, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED, file, ctypes.c_long(0))
        os.close(file)
        listening = serve()
        time.sleep(2)
        ctypes.memmove(memory, b"whole", 5)
    """,
    "saves": """
        import signal, sys, time
        def save(*_):
            with open("out/x/f", "w") as file:
                time.sleep(2.5)
                file.write("whole")
            sys.exit()
        signal.signal(signal.SIGTERM, save)
        listening = serve()
        time.sleep(600)
    """,
    "deaf": """
        import signal, time
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        open("out/x/f", "w").write("whole")
        listening = serve()
        time.sleep(600)
    """,
}
SERVE = """
import socket
def serve():
    server = socket.create_server(("127.0.0.1", 0))
    open("scratch/ready", "w").close()
    return server
"""

FUNCTIONS = """
import logging, multiprocessing, os, shutil, subprocess, threading, time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

def write(path="out/x/f", pause=0.5, error=None):
    with open(path, "w", buffering=1) as file:
        time.sleep(pause)
        if error:
            raise error
        file.write("whole")

def thread(ctx): threading.Thread(target=write).start()
def daemon(ctx): threading.Thread(target=write, daemon=True).start()
def executor(ctx): ThreadPoolExecutor(1).submit(write)
def processes(ctx): ProcessPoolExecutor(1).submit(write)
def child(ctx): multiprocessing.Process(target=write).start()
def command(ctx): subprocess.Popen("sleep 0.5; printf whole > out/x/f", shell=True)

def workers(ctx):
    global pool
    pool = multiprocessing.Pool(2)
    pool.apply_async(write)

def harmless(ctx):
    global manager
    manager = multiprocessing.Manager()
    logging.basicConfig(filename="out/x/log")
    threading.Thread(target=lambda: time.sleep(600), daemon=True).start()
    write(pause=0)

def thread_fails(ctx): threading.Thread(target=write, kwargs={"error": OSError("disk trouble")}).start()
def joined_thread_fails(ctx):
    (saver := threading.Thread(target=write, kwargs={"error": OSError("disk trouble")})).start()
    saver.join()

def task_fails(ctx): ThreadPoolExecutor(1).submit(write, error=OSError("disk trouble"))
def child_fails(ctx): multiprocessing.Process(target=write, kwargs={"error": OSError()}, name="saver").start()

def daemon_at_exit(ctx):
    import atexit
    start, began = threading.Event(), Path("out/x/f")
    threading.Thread(target=lambda: (start.wait(), write(pause=600)), name="saver", daemon=True).start()
    atexit.register(lambda: (start.set(), any(iter(began.exists, True))))

def until_told(ctx):
    def wait():
        while not Path(os.environ["HERE"], "go").exists():
            time.sleep(0.01)
    threading.Thread(target=wait, name="saver").start()

def tasks(ctx):
    def task():
        time.left_open = open("out/x/left", "w")
        time.left_open.write("whole")
        file = open("out/x/thread", "w")
        threading.Thread(target=lambda: (time.sleep(4), file.write("whole"), file.close())).start()
        subprocess.Popen("(sleep 4; printf whole) > out/x/f", shell=True)
    ctx.dask.submit(task).result()
    from distributed import fire_and_forget
    fire_and_forget([ctx.dask.submit(write, f"out/x/{name}") for name in ("first", "second")])
"""


def run(project, stages, **spec):
    status = project.run(json.dumps({"stages": stages, **spec}), "--cpus", "8")
    return status, status["stages"]


def test_a_server_is_waited_for_only_while_it_writes(project):
    stages = [{"name": "piped", "command": ["bash", "-c", "echo whole | tee >(sleep 1; sort -o out/x/f)"], **OUTPUT}]
    for name, script in SCRIPTS.items():
        file = project.write(f"{name}.py", SERVE + textwrap.dedent(script))
        start = '"$0" "$1" & until [ -e scratch/ready ]; do sleep 0.01; done'
        stages.append({"name": name, "command": ["sh", "-c", start, sys.executable, str(file)], **OUTPUT})
    status, _ = run(project, stages)
    assert [delivered(status, f"{stage['name']}.x", "f").strip() for stage in stages] == ["whole"] * 4


@pytest.mark.parametrize("fields", [{}, {"forEach": [0], "pool": 1}], ids=["alone", "pool"])
def test_what_a_function_leaves_running_finishes_or_fails_the_stage(project, fields):
    project.write("steps.py", FUNCTIONS)
    whole = ["thread", "daemon", "executor", "processes", "child", "command", "workers", "harmless"]
    faults = {
        "thread_fails": "OSError: disk trouble",
        "joined_thread_fails": "OSError: disk trouble",
        "task_fails": "OSError: disk trouble",
        "child_fails": "process saver outlived the function, and exited 1",
        "daemon_at_exit": "daemon thread saver, writing out/x/f, was cut off",
    }
    stages = [{"name": name, "python": f"steps:{name}", **OUTPUT, **fields} for name in whole]
    stages += [{"name": name.replace("_", "-"), "python": f"steps:{name}", **OUTPUT} for name in faults if not fields]
    status, ended = run(project, stages, supervision=DROP)
    assert {name: ended[name]["phase"] for name in whole} == dict.fromkeys(whole, "Succeeded"), ended
    assert {delivered(status, f"{name}.x", "0/f" if fields else "f") for name in whole} == {"whole"}
    for name, message in faults.items() if not fields else ():
        assert ended[name.replace("_", "-")]["phase"] == "Dropped"
        assert message in ended[name.replace("_", "-")]["message"]


def test_the_status_names_what_is_waited_for(project):
    project.write("steps.py", FUNCTIONS)
    script = "until [ -e $HERE/go ]; do sleep 0.1; done > out/x/f &"
    stages = [
        {"name": "command", "command": ["sh", "-c", script], **OUTPUT},
        {"name": "function", "python": "steps:until_told"},
        {"name": "item", "python": "steps:until_told", "forEach": [0], "pool": 1},
    ]
    project.block(json.dumps({"stages": stages}))
    running = project.start("run", "block.yaml", "--cpus", "4")

    def waiting():
        stages = json.loads(project.start("status", "demo", "--json").communicate()[0] or "{}").get("stages", {})
        found = [stages.get(name, {}) for name in ("command", "function", "item")]
        return all(each.get("reason", "").startswith("WaitingFor") for each in found) and found

    command, function, item = wait_until(waiting)
    assert (command["phase"], command["reason"]) == ("Running", "WaitingForWriters")
    assert "`sh -c until" in command["message"] and "writing out/x/f" in command["message"]
    assert function["message"] == item["message"] == "the function has returned; waiting for thread saver"
    project.write("go")
    project.finish(running)


def test_the_writers_of_every_member_are_waited_for(project):
    project.write("steps.py", FUNCTIONS)
    ranks = "(sleep $((PMI_RANK + 1)); printf whole) > out/x/$PMI_RANK & sleep 600 &"
    broken = "[ $PMI_RANK = 0 ] || (sleep 1; exit 3) > out/x/f 2>&1 &"
    mpi = {"engine": {"kind": "mpi", "ranks": 2, "ranksPerPod": 1}, **OUTPUT}
    stages = [
        {"name": "dask", "python": "steps:tasks", "engine": {"kind": "dask", "workers": 1}, **OUTPUT},
        {"name": "mpi", "command": ["sh", "-c", ranks], **mpi},
        {"name": "broken", "command": ["sh", "-c", broken], **mpi},
    ]
    status, ended = run(project, stages, supervision=DROP)
    files = [("dask.x", "f"), ("dask.x", "thread"), ("dask.x", "left"), ("mpi.x", "0"), ("mpi.x", "1")]
    files += [("dask.x", "first"), ("dask.x", "second")]
    assert [delivered(status, *each) for each in files] == ["whole"] * 7
    assert "writing out/x/f, failed with exit code 3" in ended["broken"]["message"]


def test_a_finish_lets_a_filter_read_to_the_end_of_its_input(project):
    script = "(echo whole; echo > $HERE/began; sleep 600) | (cat > scratch/f; sleep 1; cat scratch/f) > out/x/f"
    stage = {"name": "record", "command": ["sh", "-c", script], **OUTPUT}
    project.block(json.dumps({"type": "realtime", "stages": [stage]}))
    running = project.start("run", "block.yaml", "--json")
    project.sign("began")
    project.skerry("finish", "demo")
    assert delivered(json.loads(project.finish(running).stdout), "record.x", "f") == "whole\n"


def test_an_idle_job_that_is_ended_before_it_has_written_fails_the_stage(project):
    status = project.run(
        "stages: [{name: a, command: [sh, -c, '(sleep 600; echo > out/x/f) &'], outputs: {x: {}}}]", code=1
    )
    assert "out/x is empty, and the idle process `sh -c" in status["message"]


@pytest.mark.parametrize(("keep", "code"), [("false", 1), ("true", 0)])
def test_a_crash_during_a_finish_publishes_only_what_is_kept(project, keep, code):
    project.block(f"""
        type: realtime
        stages:
        - name: a
          command: [sh, -c, 'trap "exit 3" TERM; echo half | tee out/x/f > $HERE/held; sleep 600 & wait']
          outputs: {{x: {{keep: {keep}, product: true}}}}
    """)
    running = project.start("run", "block.yaml", "--json")
    project.sign("held")
    project.skerry("finish", "demo", code=code)
    status = json.loads(project.finish(running, code).stdout)
    assert "and then: exit code 3" in status["stages"]["a"]["message"]
    assert list(status["products"]) == ["a.x"] * (1 - code)


def test_a_finish_spares_a_stage_that_reads_what_was_received(project):
    project.block("""
        type: realtime
        stages:
        - {name: record, command: [touch, out/raw/f], outputs: {raw: {keep: true}}}
        - name: read
          command: [sh, -c, 'echo > $HERE/held; until test -e $HERE/go; do sleep 0.02; done; echo 7 > result.json']
          inputs: {raw: {from: record.raw}}
    """)
    running = project.start("run", "block.yaml", "--json")
    project.sign("held")
    project.start("finish", "demo")
    wait_until(lambda: project.json("status", "demo")[0]["reason"] == "Finishing")
    project.write("go")
    assert json.loads(project.finish(running).stdout)["stages"]["read"]["result"] == 7


def test_a_finish_rescues_a_recording_that_had_not_left_scratch(project):
    project.block("""
        type: realtime
        stages:
        - name: record
          command: [sh, -c, 'echo sky | tee scratch/r > $HERE/held; sleep 600; mv scratch/r out/raw']
          outputs: {raw: {keep: true, product: true}}
    """)
    running = project.start("run", "block.yaml")
    project.sign("held")
    project.skerry("finish", "demo", code=1)
    assert "it left scratch/r, now in imports/rescued/" in project.finish(running, 1).stderr
    assert [path.read_text() for path in (project / ".skerry/buffer/imports").rglob("r")] == ["sky\n"]
