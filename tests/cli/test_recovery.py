"""Whatever happens to `skerry run`, nothing is left running and nothing is done twice."""

import json
import signal

import pytest

from tests.cli.project import delivered, is_alive, of_stages
from tests.waiting import wait_until

HELD = """
    stages:
    - {name: first, command: [sh, -c, 'echo once >> $HERE/firsts; echo whole > out/data/text'], outputs: {data: {}}}
    - name: held
      command:
      - sh
      - -c
      - |
        test -e $HERE/go && exec cp in/data/text out/data/
        echo half > out/data/half; echo holding; sleep 600 & echo $$ $! > $HERE/pids; wait
      inputs: {data: {from: first.data}}
      outputs: {data: {product: true}}
"""


def start_held(project):
    project.block(HELD)
    running = project.start("run", "block.yaml", "--json")
    return running, project.sign("pids").split()


def test_a_killed_run_leaves_no_orphan_and_goes_on(project):
    running, pids = start_held(project)
    for command in (("run", "block.yaml"), ("rerun", "demo")):
        refusal = project.skerry(*command, code=1).stderr
        assert (f"process {running.pid}" if command[0] == "run" else "still running") in refusal

    running.kill()
    wait_until(lambda: not any(map(is_alive, pids)))
    assert project.json("status", "demo")[0]["reason"] == "CutOff"
    assert project.skerry("logs", "demo", "held", "-f").stdout == "holding\n"

    project.write("go")
    (status,) = project.json("run", "block.yaml")
    assert (status["run"], of_stages(status, "attempts")) == (1, {"first": 1, "held": 2})
    assert (project / "firsts").read_text() == "once\n"
    assert delivered(status, "held.data", "text") == "whole\n"
    assert [file["path"] for file in project.json("products")[0]["files"]] == ["text"]


@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "cancel", "delete"])
def test_a_run_is_cancelled_cleanly(project, how):
    running, pids = start_held(project)
    if how.startswith("SIG"):
        running.send_signal(getattr(signal, how))
    else:
        project.skerry(how, "demo")
    status = json.loads(project.finish(running, 130).stdout)
    assert (status["phase"], of_stages(status, "phase")) == ("Cancelled", {"first": "Succeeded", "held": "Cancelled"})
    assert status["products"] == {}
    wait_until(lambda: not any(map(is_alive, pids)))
    assert any((project / ".skerry/buffer/blocks").iterdir()) == (how != "delete")


def test_cancelling_one_block_of_a_file_leaves_the_others(project):
    held = """
        stages:
        - {name: held, command: [sh, -c, 'echo > $HERE/$SKERRY_BLOCK; until test -e $HERE/go; do sleep 0.02; done']}
    """
    project.block(one=held, two=held)
    running = project.start("run", "block.yaml", "--json", "--cpus", "4")
    project.sign("one")
    project.skerry("cancel", "one")
    project.write("go")
    phases = [json.loads(line)["phase"] for line in project.finish(running, 130).stdout.splitlines()]
    assert phases == ["Cancelled", "Succeeded"]


def test_supervision_rules_and_hooks(project):
    project.write(
        "engines.py", "class BadInput(ValueError): ...\ndef read(ctx, bad):\n    if bad: raise BadInput('no')\n"
    )
    status = project.run("""
        supervision: {backoff: 0s}
        stages:
        - name: flaky
          command: [sh, -c, 'echo try $SKERRY_ATTEMPT; touch out/data/mess; test -e out/data/ready || exit 75']
          outputs: {data: {}}
          supervision:
            rules: [{exitCodes: [75], action: restart}]
            beforeRestart: [ls, out/data]
            afterRestart: [sh, -c, 'touch out/data/ready; ls out/data']
        - name: sloppy
          command: [sh, -c, 'echo kept > out/data/text; exit 3']
          outputs: {data: {product: true}}
          supervision: {rules: [{exitCodes: [3], action: resume}]}
        - name: picky
          forEach: range(2)
          python: engines:read
          with: {bad: "${{ index }}"}
          supervision: {rules: [{exceptions: [BadInput], action: stop}]}
        - name: hopeless
          command: ['false']
          supervision: {maxRestarts: 2, rules: [{causes: [Error], action: restart}]}
        - {name: rescue, command: ['true'], after: [{stage: hopeless, outcome: Failed}]}
    """)
    assert of_stages(status, "attempts") == {"flaky": 2, "sloppy": 1, "picky": 2, "hopeless": 3, "rescue": 1}
    assert delivered(status, "sloppy.data", "text") == "kept\n"
    assert list(status["stages"]["picky"]["dropped"]) == ["picky.1"]
    assert project.skerry("logs", "demo", "flaky", "--all").stdout.splitlines() == [
        "flaky attempt 1 | try 1",
        "flaky attempt 1 beforeRestart | mess",
        "flaky attempt 2 afterRestart | ready",
        "flaky attempt 2 | try 2",
    ]
    assert project.skerry("logs", "demo", "flaky", "--attempt", "1").stdout == "try 1\n"
