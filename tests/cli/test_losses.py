"""What a block that succeeded lacks, in the plain output of the commands."""

import io

import pytest

from skerry_console.output import Output
from skerry_console.progress import Progress
from skerry_model import limits
from skerry_model.counters import counts_a_loss
from skerry_model.status import BlockStatus, StageStatus
from skerry_operator.core.fold import add_up

ENGINE = """
import os

def send(ctx):
    for n in range(10):
        ctx.queue("live").put(n)
        ctx.queue("previews").put(n)

def take_three(ctx):
    for _ in range(3):
        ctx.queue("live").get()

def look(ctx):
    list(ctx.queue("previews"))

def listen(ctx):
    if ctx.attempt == 1:
        ctx.count("lostPackets", 7)
        os.kill(os.getpid(), 9)
"""


def test_run_status_and_list_tell_what_a_real_time_block_lost(project):
    project.write("engine.py", ENGINE)
    project.block("""
        type: realtime
        queues: {live: {}, previews: {overflow: drop, maxLag: 0.001ms}}
        stages:
          - {name: send, python: "engine:send", publishes: [live, previews]}
          - {name: take, python: "engine:take_three", subscribes: [live]}
          - {name: look, python: "engine:look", subscribes: [previews]}
          - name: listen
            python: engine:listen
            ports: {data: {}}
            supervision: {backoff: 0s, rules: [{action: restart}]}
    """)
    for text in project.skerry("run", "block.yaml", "--cpus", "8").stderr, project.skerry("status", "demo").stdout:
        assert text.partition("demo: Succeeded")[2].splitlines()[1:] == [
            "  take: 7 messages of live never read",
            "  look: dropped 10 messages of previews",
            "  listen: lostPackets: 7",
            "  listen: interrupted 1 time, so live data may be missing",
        ]
    assert "never read; and 3 more" in project.skerry("list").stdout


def test_resumed_and_dropped_instances_show_also_when_a_rerun_keeps_them(project):
    project.write("engine.py", "def count(ctx): ctx.count('rows_dropped', 2); ctx.count('rows', 5)")
    project.block("""
        stages:
          - {name: alone, command: ["false"], supervision: {rules: [{action: resume}]}}
          - name: many
            forEach: range(3)
            command: [test, "${{ index }}", "=", "0"]
            supervision: {rules: [{action: resume}]}
          - name: some
            forEach: range(2)
            command: [test, "${{ index }}", "=", "0"]
            supervision: {rules: [{action: stop}]}
          - {name: count, python: "engine:count"}
    """)
    told = {"  many: 2 instances resumed after failing", "  dropped some.1: exit code 1", "  count: rows_dropped: 2"}
    run = project.skerry("run", "block.yaml").stderr
    assert told | {"  alone: resumed after exit code 1"} <= set(run.splitlines()) and "rows: 5" in run
    assert project.skerry("status", "demo", "many").stdout.count("resumed after exit code 1") == 2
    rerun = project.skerry("rerun", "demo").stderr
    assert told | {"  alone: 1 instance resumed after failing"} <= set(rerun.splitlines())


@pytest.mark.parametrize("is_terminal", [False, True])
@pytest.mark.parametrize(
    ("stage", "line"),
    [
        ({"counters": {"q.dropped": 1, "q.received": 5}}, "dropped 1 message of q"),
        ({"phase": "Failed", "message": "exit code 3"}, "Failed, exit code 3"),
        ({"phase": "Skipped", "reason": "Finished", "message": "too late"}, "Skipped, too late"),
        ({"reason": "Finished", "message": "finished, and then: killed"}, "Succeeded, finished, and then: killed"),
        ({"reason": "Finished", "message": "finished", "counters": {"lostHeaps": 0}}, None),
    ],
)
def test_the_last_lines_are_the_same_on_a_terminal(is_terminal, stage, line):
    output = Output(stream := io.StringIO())
    output.is_terminal = is_terminal
    stages = {"a": StageStatus(**{"phase": "Succeeded"} | stage)}
    Progress(output).conclude([BlockStatus(name="demo", phase="Succeeded", stages=stages)])
    assert stream.getvalue().endswith(f"demo: Succeeded\n  a: {line}\n" if line else "demo: Succeeded\n")


def test_a_loss_is_known_by_its_words_and_is_never_crowded_out():
    assert all(map(counts_a_loss, ["lostHeaps", "lost packets", "ftpErrors", "UDP_DROPPED", "q.dropped"]))
    assert not any(map(counts_a_loss, ["lost.published", "cacheMisses", "loss", "restarts"]))
    assert add_up([{f"n{n}": 1 for n in range(limits.COUNTERS)}, {"q.dropped": 4}])["q.dropped"] == 4
