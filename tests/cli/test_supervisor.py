"""On a laptop, no process outlives its attempt, whatever ends that."""

import json
import os
import signal

import pytest

from tests.cli.project import is_alive
from tests.waiting import wait_until

# Each notes its pid. They lie in a session of their own, behind a double fork, in a group of their own, and deaf.
SCATTER = """
stay='echo $$ >> $HERE/pids; exec sleep 600'
setsid sh -c "$stay" &
(setsid nohup sh -c "$stay" &)
timeout 600 sh -c "$stay" &
sh -c "trap '' TERM HUP; $stay" &
until [ "$(cat $HERE/pids | wc -l)" = 4 ]; do sleep 0.01; done 2>/dev/null
echo $PPID > $HERE/supervisor
"""


def spec(then, **fields):
    return json.dumps({"stages": [{"name": "scatter", "command": ["sh", "-c", SCATTER + then], **fields}]})


def survivors(project):
    pids = (project / "pids").read_text().split()
    assert len(pids) == 4
    return list(filter(is_alive, [*pids, project.sign("supervisor").strip()]))


@pytest.mark.parametrize(("then", "fields", "code"), [("", {}, 0), ("exit 3", {}, 1), ("wait", {"timeout": "2s"}, 1)])
def test_nothing_is_left_when_an_attempt_ends(project, then, fields, code):
    project.run(spec(then, **fields), code=code)
    assert survivors(project) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_when_the_run_is_cancelled_or_killed(project, number):
    project.block(spec("wait"))
    running = project.start("run", "block.yaml", start_new_session=True)
    project.sign("supervisor")
    os.killpg(running.pid, number)
    running.communicate()  # the supervisor holds its standard error
    wait_until(lambda: not survivors(project))


def test_an_attempt_whose_supervisor_is_killed_is_lost_and_runs_again(project):
    script = "[ $SKERRY_ATTEMPT = 2 ] || { echo $PPID $$ > $HERE/pids; exec sleep 600; }"
    project.block(json.dumps({"stages": [{"name": "work", "command": ["sh", "-c", script]}]}))
    running = project.start("run", "block.yaml", "--json")
    supervisor, program = project.sign("pids").split()
    wait_until(lambda: project.json("status", "demo")[0]["stages"]["work"]["phase"] == "Running")
    os.kill(int(supervisor), signal.SIGKILL)
    assert json.loads(project.finish(running).stdout)["stages"]["work"]["attempts"] == 2
    assert not is_alive(program)
