"""Real-time blocks: ports, `keep`, and the ways in which they end."""

import json
import os
import signal
import socket

import pytest

from tests.cli.project import delivered, is_alive, of_stages
from tests.waiting import wait_until

STAGES = """
import os, socket, time

def receive(ctx):
    with socket.socket(type=socket.SOCK_DGRAM) as port, (ctx.outputs["raw"] / "lines").open("ab", buffering=0) as file:
        port.bind((ctx.host, ctx.ports["data"]))
        port.settimeout(0.05)
        (ctx.outputs["raw"] / "pid").write_text(str(os.getpid()))
        ctx.ready()
        while not ctx.finishing.is_set():
            try:
                line = port.recv(100)
            except TimeoutError:
                continue
            file.write(line)
            ctx.queue("live").put(line.decode())
            ctx.count("lines")
    return "closed"

def listen(ctx):
    return [message.value for message in ctx.queue("live")]

def send(ctx, address):
    host, port = address.split(":")
    socket.socket(type=socket.SOCK_DGRAM).sendto(b"from the block\\n", (host, int(port)))

def oblivious(ctx):
    with (ctx.outputs["raw"] / "lines").open("w") as file:
        file.write("buffered")
        ctx.progress(1)
        time.sleep(600)
"""

RECEIVING = """
    type: realtime
    queues: {live: {}}
    supervision: {backoff: 0s, rules: [{exitCodes: [137], action: restart}]}
    stages:
      - name: receive
        python: stages:receive
        ports: {data: {protocol: UDP}}
        publishes: [live]
        outputs: {raw: {keep: true, product: true}}
      - {name: listen, python: "stages:listen", subscribes: [live]}
      - name: count
        command: [sh, -c, 'wc -l < in/raw/lines > result.json']
        inputs: {raw: {from: receive.raw}}
"""


class Observation:
    def __init__(self, project, spec=RECEIVING):
        self.project = project
        project.write("stages.py", STAGES)
        project.block(spec)
        self.start("run", "block.yaml")

    def start(self, *command):
        self.process = self.project.start(*command, "--json")

    def stage(self):
        status = self.project.start("status", "demo", "--json").communicate()[0]  # nothing, until the block exists
        return json.loads(status)["stages"].get("receive", {}) if status else {}

    def stored(self, name):
        return next((self.project / ".skerry/buffer/blocks").glob(f"*/*/islands/receive@*/out/raw/{name}"), None)

    def send(self, line):
        """Sends until the line is stored, since a receiver that is starting again does not listen yet."""
        host, port = wait_until(lambda: self.stage().get("addresses", {}).get("data")).split(":")
        wait_until(lambda: (pid := self.stored("pid")) and is_alive(pid.read_text() or "none"))
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.sendto(f"{line}\n".encode(), (host, int(port)))
        wait_until(lambda: line in self.stored("lines").read_text())

    def finish(self):
        self.project.skerry("finish", "demo")
        return self.project.json("status", "demo")[0]


def test_finishing_publishes_what_was_received_and_runs_what_follows(project):
    observation = Observation(project)
    observation.send("one")
    observation.send("two")
    status = observation.finish()
    project.finish(observation.process)
    assert of_stages(status, "result") == {"receive": "closed", "listen": ["one\n", "two\n"], "count": 2}
    assert status["stages"]["receive"]["counters"].items() >= {"lines": 2, "live.published": 2}.items()
    assert delivered(status, "receive.raw", "lines") == "one\ntwo\n"


def test_a_killed_receiver_keeps_its_data_its_address_and_its_subscriber(project):
    observation = Observation(project)
    observation.send("one")
    address, pid = observation.stage()["addresses"], int(observation.stored("pid").read_text())
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: observation.stage()["attempts"] == 2)
    observation.send("two")
    assert observation.stage()["addresses"] == address
    status = observation.finish()
    assert of_stages(status, "attempts") == {"receive": 2, "listen": 1, "count": 1}
    assert delivered(status, "receive.raw", "lines") == "one\ntwo\n"


@pytest.mark.parametrize("how", ["cancel and rerun", "kill and run", "kill and finish"])
def test_what_was_stored_survives(project, how):
    observation = Observation(project)
    observation.send("one")
    if how == "cancel and rerun":
        project.skerry("cancel", "demo")
        observation.start("rerun", "demo")
    else:
        observation.process.kill()
        observation.process.wait()
    if how == "kill and run":
        observation.start("run", "block.yaml")
    if how != "kill and finish":
        observation.send("two")
    status = observation.finish()
    assert delivered(status, "receive.raw", "lines") == ("one\n" if how == "kill and finish" else "one\ntwo\n")


def test_deleting_a_block_rescues_what_it_kept(project):
    Observation(project).send("one")
    project.skerry("delete", "demo")
    (rescued,) = (project / ".skerry/buffer/imports/rescued").rglob("lines")
    assert rescued.read_text() == "one\n"


def test_a_stage_reads_the_address_of_one_that_is_ready(project):
    sender = "      - {name: send, python: 'stages:send', with: {address: '${{ stages.receive.addresses.data }}'}}\n"
    observation = Observation(project, RECEIVING + sender)
    wait_until(lambda: observation.stage().get("counters"))
    assert observation.finish()["stages"]["listen"]["result"] == ["from the block\n"]


def test_programs_that_know_nothing_of_finishing_are_published_too(project):
    observation = Observation(
        project,
        """
        type: realtime
        stages:
          - {name: receive, python: "stages:oblivious", outputs: {raw: {product: true}}}
          - {name: shell, command: [sh, -c, 'echo so far > out/x/file; sleep 600'], outputs: {x: {product: true}}}
        """,
    )
    wait_until(lambda: observation.stage().get("progress"))
    status = observation.finish()
    assert (delivered(status, "receive.raw", "lines"), delivered(status, "shell.x", "file")) == ("buffered", "so far\n")


def test_a_batch_block_cannot_be_finished(project):
    project.run("stages: [{name: a, command: ['true']}]")
    assert "not a real-time block" in project.skerry("finish", "demo", code=1).stderr
