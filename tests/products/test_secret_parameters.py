"""A secret parameter reaches the program, and Skerry neither stores nor shows it, wherever an expression puts it."""

import hashlib
import subprocess
from pathlib import Path

import pytest

from skerry_model.engine import CONFIG_FILE
from tests.cli.project import Project, delivered

SPEC = """
parameters: {api_token: hunter2-a, db_password: 918273645, creds: {user: ann, password: hunter2-b}, pin: hunter2-c}
stages:
  - name: use
    command:
      - sh
      - -c
      - 'echo "$* $T $P" | sha256sum > out/x/sum; cp .skerry/*.json "$HERE"; test -e "$HERE/go"'
      - sh
      - "--pw=${{ parameters.db_password }}"
      - "-p${{ parameters.creds.password }}"
    env: {T: "${{ parameters.api_token }}", P: "${{ parameters.pin }}", U: "ftp://ann:${{ parameters.pin }}@archive"}
    outputs: {x: {product: true}}
"""
SECRETS = ("hunter2", "918273645")


@pytest.fixture
def project(tmp_path):
    yield (project := Project(tmp_path))
    project.close()


def files_with_a_secret(project):
    search = ["grep", "-rlaE", "|".join(SECRETS), project / ".skerry"]
    return subprocess.run(search, capture_output=True, text=True).stdout.splitlines()


def test_no_record_and_no_product_holds_a_secret_parameter(project):
    project.run(SPEC, code=1)
    project.write("go")
    digest = hashlib.sha256(b"--pw=918273645 -phunter2-b hunter2-a hunter2-c\n").hexdigest()
    assert delivered(project.rerun(), "use.x", "sum").split()[0] == digest
    assert files_with_a_secret(project) == []
    (entry,) = project.json("products")
    assert entry["parameters"]["creds"] == {"user": "ann", "password": "…"}
    shown = [entry, project.json("events", "demo"), (project / Path(CONFIG_FILE).name).read_text()]
    assert not any(secret in str(shown) for secret in SECRETS)


def test_a_function_gets_a_secret_under_a_plain_name(project):
    project.write("steps.py", "def measure(ctx, flag): return len(flag)")
    spec = """
    parameters: {token: hunter2}
    stages: [{name: a, python: "steps:measure", with: {flag: "-p${{ parameters.token }}"}}]
    """
    assert project.run(spec)["stages"]["a"]["result"] == len("-phunter2")
    assert files_with_a_secret(project) == []
