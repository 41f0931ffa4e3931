"""Real-time and global queues in blocks, and `skerry queue`."""

import json
import subprocess

import numpy as np
import pyarrow as pa
import pytest

from skerry import Client
from skerry_model.compiler.block import compile_block
from skerry_model.problems import Invalid
from tests.cli.project import of_stages
from tests.waiting import wait_until

STAGES = """
import os, time
from pathlib import Path

def count(ctx, to):
    for number in range(to):
        ctx.queue("live").put(number)

def stumble(ctx):
    for message in ctx.queue("live"):
        if (ctx.attempt, message.value) == (1, 3):
            raise ConnectionError
        print(message.value, file=open(ctx.outputs["seen"] / "lines", "a"))
    return (ctx.outputs["seen"] / "lines").read_text().split()

def doze(ctx):
    while not Path(os.environ["HERE"], "wake").exists():
        time.sleep(0.02)
    return len(list(ctx.queue("live")))

def echo(ctx):
    heard = []
    for message in ctx.queue("orders"):
        heard.append([message.sender, message.value])
        ctx.queue("live").put(message.value)
        ctx.queue("quality").put(message.value, key=message.key)
    return heard
"""


@pytest.fixture(autouse=True)
def stages(project):
    project.write("stages.py", STAGES)


def put(project, content, *arguments, code=0):
    process = project.start("queue", "put", *arguments, stdin=subprocess.PIPE, text=False)
    _, stderr = process.communicate(content, timeout=120)
    assert process.returncode == code, stderr
    return stderr.decode()


def tail(project, *arguments):
    return [json.loads(line) for line in project.skerry("queue", "tail", *arguments).stdout.splitlines()]


def test_a_restarted_subscriber_goes_on(project):
    status = project.run("""
        type: realtime
        queues: {live: {}}
        supervision: {backoff: 0s, rules: [{action: restart}]}
        stages:
          - {name: count, python: "stages:count", with: {to: 6}, publishes: [live]}
          - {name: stumble, python: "stages:stumble", subscribes: [live], outputs: {seen: {keep: true}}}
    """)
    assert status["stages"]["stumble"]["result"] == list("012345")
    assert of_stages(status, "attempts") == {"count": 1, "stumble": 2}
    assert status["stages"]["count"]["counters"] == {"live.published": 6, "live.publishedBytes": 78}


def test_the_counts_of_all_ranks_are_added_up(project):
    status = project.run("""
        queues: {live: {}}
        stages: [{name: count, python: "stages:count", with: {to: 3}, publishes: [live], engine: {kind: mpi, ranks: 2}}]
    """)
    assert status["stages"]["count"]["counters"]["live.published"] == 6


def test_a_stalled_subscriber_holds_no_one_up_and_its_loss_is_in_the_status(project):
    project.block("""
        type: realtime
        queues: {live: {overflow: drop, maxLag: 1ms}}
        stages:
          - {name: count, python: "stages:count", with: {to: 1000}, publishes: [live]}
          - {name: doze, python: "stages:doze", subscribes: [live]}
          - {name: wake, command: [sh, -c, 'touch "$HERE/wake"'], after: [count]}
    """)
    (status,) = project.json("run", "block.yaml")
    assert status["stages"]["count"]["counters"]["live.published"] == 1000
    assert (status["stages"]["doze"]["result"], status["stages"]["doze"]["counters"]) == (0, {"live.dropped": 1000})


def test_global_queues_join_a_block_to_the_outside_and_outlive_it(project):
    project.block("""
        type: realtime
        queues: {orders: {global: true}, quality: {global: true, overflow: drop, maxLag: 1h}, live: {}}
        stages: [{name: echo, python: "stages:echo", subscribes: [orders], publishes: [quality, live]}]
    """)
    assert "queue orders" in project.skerry("graph", "block.yaml").stdout
    with Client(project / ".skerry") as client:
        client.put("orders", "before the run")
        running = project.start("run", "block.yaml", "--json")
        wait_until(lambda: any(each.stages.get("echo") and each.stages["echo"].attempts for each in client.blocks()))
        put(project, b'\xef\xbb\xbf{"gain": 1.5}\r\n\r\n"two"', "orders", "--key", "7")
        assert tail(project, "demo/live", "--from-start", "--count", "2") == [{"gain": 1.5}, "two"]
        client.finish("demo")
        status = json.loads(project.finish(running).stdout)
        assert status["stages"]["echo"]["result"] == [["outside", {"gain": 1.5}], ["outside", "two"]]
        client.delete("demo")
    first, _ = tail(project, "quality", "--from-start", "--timeout", "0", "--full")
    assert first.pop("stream").startswith("echo/")
    assert first == {"value": {"gain": 1.5}, "key": 7, "sender": "demo/echo", "attempt": 1, "sequence": 0}
    assert {each.name for each in (project / ".skerry/queues").iterdir()} == {
        "skerry.global.orders",
        "skerry.global.quality",
    }


def test_commands_publish_and_subscribe(project):
    status = project.run("""
        queues: {live: {}}
        stages:
          - name: source
            command: [sh, -ec, 'seq 1 2 | skerry queue put live; cd scratch; seq 3 4 | skerry queue put live']
            publishes: [live]
          - name: sink
            command:
              - sh
              - -ec
              - echo "[$(skerry queue tail live --count 1), \\"$(skerry queue tail live | xargs)\\"]" > result.json
            subscribes: [live]
    """)
    assert status["stages"]["sink"]["result"] == [1, "2 3 4"]


def test_any_value_can_be_shown_and_bad_input_loses_nothing(project):
    assert "line 2 is not JSON" in put(project, b"1\n{oops\n3\n", "q", code=1)
    put(project, b"\xff\x00", "q", "--raw")
    with Client(project / ".skerry") as client:
        later = client.tail("q", timeout=0)
        client.put("q", {(1, 2): np.array([1j, np.nan]), "table": pa.table({"x": [1]})})
        assert len(list(later)) == 1
    shown = {"[1, 2]": [[0, 1], ["NaN", 0]], "table": [{"x": 1}]}
    assert tail(project, "q", "--from-start", "--count", "3") == [1, "/wA=", shown]
    raw = project.start("queue", "tail", "q", "--from-start", "--count", "2", "--raw", text=False)
    assert raw.communicate(timeout=120)[0] == b"1\n\xff\x00"
    assert "a queue's name is" in put(project, b"1", "no.good", code=1)


@pytest.mark.parametrize(
    ("kind", "queue", "fault"),
    [
        ("batch", {"overflow": "drop"}, "only a real-time block may drop"),
        ("batch", {"global": True}, "repeats its messages"),
        ("batch", {"retention": "1Gi"}, "retention is for real-time blocks"),
        ("realtime", {"retention": 10}, "from 1Mi"),
        ("realtime", {"retention": "lots"}, "not a quantity"),
        ("realtime", {"maxLag": "1s"}, "maxLag needs `overflow: drop`"),
        ("realtime", {"global": True, "delivery": "shared"}, "remove `delivery`"),
        ("realtime", {"fromStart": True}, "fromStart needs `global: true`"),
    ],
)
def test_settings_that_do_not_fit_are_refused(kind, queue, fault):
    stage = {"name": "a", "command": ["true"], "publishes": ["q"]}
    with pytest.raises(Invalid, match=fault):
        compile_block("demo", {"type": kind, "queues": {"q": queue}, "stages": [stage]})


def test_a_global_queue_lets_its_subscriber_follow_its_publisher(project):
    status = project.run("""
        queues: {live: {global: true, mayRepeat: true}}
        stages:
          - {name: count, python: "stages:count", with: {to: 1}, publishes: [live]}
          - name: read
            command: [sh, -c, 'skerry queue tail live --count 1 > result.json']
            subscribes: [live]
            after: [count]
    """)
    assert status["stages"]["read"]["result"] == 0


def test_a_global_queue_can_be_deleted_once_no_block_needs_it(project):
    put(project, b"1\n", "orders")
    project.block("""
        queues: {orders: {global: true}}
        stages:
          - {name: wait, command: [sh, -c, 'echo > "$HERE/started"; exec sleep 600'], subscribes: [orders]}
    """)
    running = project.start("run", "block.yaml")
    project.sign("started")
    assert "demo names the queue orders" in project.skerry("queue", "delete", "orders", code=1).stderr
    project.skerry("cancel", "demo")
    running.communicate(timeout=120)
    project.skerry("queue", "delete", "orders")
    assert "no global queue 'orders'" in project.skerry("queue", "delete", "orders", code=1).stderr
