"""The commands that only look."""

import os
import pty
import re
from contextlib import closing, suppress

import pytest

from tests.cli.project import Project

HOSTILE = "[bold red]x[/] \x1b]0;title\x07\x1b[2J"
SPEC = """
    parameters: {words: ""}
    stages:
    - {name: greet, command: [printf, 'hello\\nno line break']}
    - {name: shard, forEach: range(3), command: [sh, -c, 'echo shard $SKERRY_INDEX']}
    - {name: rude, after: [greet, shard], command: [sh, -c, 'echo "$1"; exit 1', sh, "${{ parameters.words }}"]}
"""


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    with closing(Project(tmp_path_factory.mktemp("ran"))) as project:
        project.run(SPEC, "-p", f"words={HOSTILE}", code=1)
        yield project


def on_terminal(project, *arguments, **env):
    ours, theirs = pty.openpty()
    env = project.env | {"TERM": "xterm", "COLUMNS": "120", "LINES": "40"} | env
    process = project.start(*arguments, stdout=theirs, stderr=theirs, env=env)
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # how a terminal ends
        while chunk := os.read(ours, 65536):
            shown += chunk
    os.close(ours)
    process.wait()
    return shown.decode()


def test_list_and_status(ran):
    assert re.search(r"^demo +Failed +5/5 +1 .* stage rude failed: exit code 1$", ran.skerry("list").stdout, re.M)
    assert re.search(r"^shard +Succeeded +3/3 +3 ", ran.skerry("status", "demo").stdout, re.M)
    assert re.search(
        r"^rude +Failed +1 +laptop .* Error: exit code 1$", ran.skerry("status", "demo", "rude").stdout, re.M
    )


def test_events(ran):
    events = ran.json("events", "demo")
    assert [event["event"] for event in events if event["node"] == "rude"][-3:] == ["Started", "Exited", "Ended"]
    assert len(ran.skerry("events", "demo").stdout.splitlines()) == len(events) + 1


def test_logs_name_their_instances_and_keep_escapes_out(ran):
    assert ran.skerry("logs", "demo").stdout.splitlines() == [
        "greet | hello",
        "greet | no line break",
        *(f"shard.{index} | shard {index}" for index in range(3)),
        r"rude | [bold red]x[/] \x1b]0;title\x07\x1b[2J",
    ]
    assert ran.skerry("logs", "demo", "rude", "--raw").stdout == f"{HOSTILE}\n"


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["status", "deom"], 1, "there is no block 'deom'; did you mean 'demo'?"),
        (["logs", "demo", "shrad"], 1, "there is no stage 'shrad'; did you mean 'shard'?"),
        (["rerun", "demo", "--from", "gret"], 2, "did you mean 'greet'?"),
        (["rerun", "demo", "-p", "word=x"], 2, "did you mean 'words'?"),
        (["validate", "absent.yaml"], 2, "absent.yaml: cannot read it: No such file or directory"),
        (["validate", "block.yaml", "-p", "words"], 2, "'words' is not NAME=VALUE"),
        (["list", "--cluster"], 1, "cannot use the kubectl context"),
    ],
)
def test_a_mistake_is_explained(ran, arguments, code, said):
    answer = ran.skerry(*arguments, code=code)
    assert said in answer.stderr
    assert answer.stdout == ""


def test_a_terminal_gets_a_table_in_which_text_stays_text(project):
    project.block('stages: [{name: odd, command: ["[bold red]x[/] \\e]0;title\\a"]}]')
    coloured = on_terminal(project, "run", "block.yaml")
    assert "\x1b[1;31mFailed" in coloured
    plain = on_terminal(project, "status", "demo", NO_COLOR="1")
    assert "\x1b" not in plain
    for shown in (coloured, plain):
        assert "ATTEMPTS" in shown
        assert r"cannot run [bold red]x[/] \x1b]0;title\x07" in shown
        assert "\x1b]" not in shown


def test_logs_and_status_follow_a_run(project):
    project.block("""
        stages:
        - name: talk
          command: [sh, -c, 'echo early | tee $HERE/up; until test -e $HERE/go; do sleep 0.02; done; echo late']
    """)
    running = project.start("run", "block.yaml")
    project.sign("up")
    logs, watch = project.start("logs", "demo", "talk", "-f"), project.start("status", "demo", "--watch")
    assert logs.stdout.readline() == "early\n"
    assert watch.stdout.readline() == "demo/talk: Running\n"
    project.write("go")
    project.finish(running)
    assert project.finish(logs).stdout == "late\n"
    assert "demo: Succeeded" in project.finish(watch).stdout


def test_looking_makes_no_home(project):
    project.block(SPEC)
    assert project.skerry("validate", "block.yaml").stdout == "demo is valid, with 3 stages\n"
    assert "<-- control from shard" in project.skerry("graph", "block.yaml").stdout
    assert project.json("list") == []
    project.skerry("delete", "demo", code=1)
    assert not (project / ".skerry").exists()
