"""What programs give Skerry can be far larger than its memory."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.cli.project import capped


@pytest.fixture
def skerry(project):
    return lambda *arguments, **options: capped(*arguments, cwd=project.folder, env=project.env, **options)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("truncate -s 4G result.json", "64 KiB"),
        ("yes [ | head -n 30000 | tr -d '\\n' > result.json", "nested over 50 deep"),
    ],
    ids=["size", "depth"],
)
def test_a_result_past_its_limit_fails_its_stage(project, skerry, script, message):
    project.block(f"stages: [{json.dumps({'name': 'a', 'command': ['sh', '-c', script]})}]")
    done = skerry("run", "block.yaml", "--json")
    assert done.returncode == 1
    assert message in json.loads(done.stdout)["stages"]["a"]["message"]


@pytest.mark.parametrize("raw", [[], ["--raw"]], ids=["lines", "raw"])
def test_an_endless_message_is_refused(skerry, raw):
    with Path("/dev/zero").open("rb") as endless:
        done = skerry("queue", "put", "q", *raw, stdin=endless)
    assert done.returncode == 1
    assert "MiB" in done.stderr and "Traceback" not in done.stderr


def test_too_many_instances_fail_the_block_before_they_are_made(project, skerry):
    project.block("stages: [{name: g, forEach: range(6), stages: [{name: a, forEach: range(100000), command: [x]}]}]")
    done = skerry("run", "block.yaml", "--json")
    assert done.returncode in (1, 2)
    assert "500,000" in done.stderr


def test_a_million_carriage_returns_are_one_line_break(project, skerry):
    project.write("log", "before" + "\r" * 1_000_000 + "after\r\n")
    project.run("stages: [{name: a, command: [sh, -c, 'cat $HERE/log']}]")
    assert skerry("logs", "demo", "a").stdout == "before\nafter\n"


def test_a_log_larger_than_memory_with_no_line_break_is_read_whole(project, skerry):
    size = 1200 * 1024**2
    project.block(f"stages: [{{name: a, command: [truncate, -s, '{size}', /dev/stdout]}}]")
    assert skerry("run", "block.yaml").returncode == 0
    with subprocess.Popen(["wc", "-c"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as count:
        assert skerry("logs", "demo", "a", "--raw", stdout=count.stdin).returncode == 0
        assert int(count.communicate()[0]) == size
