"""The manual's commands and Python examples, run as they are printed. tests/cluster runs those that need a cluster."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.cli.project import Project
from tests.examples.checks import OBSERVATIONS
from tests.manual.pages import PAGES, ROOT, commands, examples
from tests.services.s3 import S3Server

ON_A_CLUSTER = ("tutorial.md", "installing.md", "configuration-database.md", "backups.md")
ELSEWHERE = re.compile(
    r"--cluster|^(docker|helm|kubectl) "  # tests/cluster/test_manual.py
    r"|^make |^tests/lab/"  # .ci/run
    r"|^pip install "  # test_installing.py
    r"|^skerry ui"  # tests/web/test_command.py, since it never ends
)
HERE = {name: [line for line in commands(name) if not ELSEWHERE.search(line)] for name in PAGES}


@pytest.fixture
def reader(tmp_path):
    """Someone with the examples at hand, and Skerry on the path."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    with closing(Project(tmp_path)) as project:
        project.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{project.env['PATH']}"
        yield project


def run(reader, *command):
    done = subprocess.run(command, cwd=reader.folder, env=reader.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize("name", [name for name in PAGES if HERE[name] and name not in ON_A_CLUSTER])
def test_a_page_from_top_to_bottom(name, reader, request):
    script = "\n".join(HERE[name])
    for observation in re.findall(r"observation=(\S+)", script):
        shutil.copyfile(request.getfixturevalue("test_data") / OBSERVATIONS["vlba"].file, reader / observation)
    if "s3://" in script:
        script = re.sub(r"export AWS_.*", "", script)
        reader.env |= request.getfixturevalue("s3").environment
    assert run(reader, "sh", "-ec", script)
    for example in examples(name, "python"):
        if "import Client" in example:
            assert run(reader, sys.executable, "-c", example)


@pytest.fixture
def s3(tmp_path):
    with S3Server(tmp_path / "s3") as server:
        yield server
