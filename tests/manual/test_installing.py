"""Skerry works outside its checkout, with nothing but what its package declares."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.examples import checks
from tests.manual.pages import ROOT, commands

UV = Path(sys.executable).with_name("uv")


def run(*command, **options):
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "SKERRY_HOME")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(source):
    run(UV, "build", "--wheel", "--python", sys.executable, cwd=source)
    [built] = source.glob("dist/skerry-*.whl")
    return built.as_uri()


def git_url(source):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run(*git, *arguments, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.timeout(900)
@pytest.mark.parametrize("origin", [wheel, git_url])
def test_it_installs_and_runs_the_imaging_example(origin, tmp_path):
    source, home = tmp_path / "source", tmp_path / "my pipelines"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.whl", "tests"))
    [extras] = [line.removeprefix("pip install '.")[:-1] for line in commands("README.md") if line.startswith("pip ")]
    # The locked versions, so that a new release of some library cannot fail this test.
    locked = run(UV, "export", "--frozen", "--all-extras", "--no-hashes", "--no-emit-project", cwd=source)
    (tmp_path / "locked.txt").write_text(locked)
    run(UV, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    wanted = f"skerry{extras} @ {origin(source)}"
    run(UV, "pip", "install", "--python", "env", "--constraint", "locked.txt", wanted, cwd=tmp_path)
    home.mkdir()
    shutil.copy(source / "examples/imaging.yaml", home)
    shutil.rmtree(source)

    skerry = tmp_path / "env/bin/skerry"
    status = json.loads(run(skerry, "run", "imaging.yaml", "--json", cwd=home))
    run(skerry, "download", "imaging", "-o", "products", cwd=home)
    checks.imaging(home / "products", status)
    run(skerry, "init", "starter", cwd=home)
    assert json.loads(run(skerry, "run", "starter/block.yaml", "--json", cwd=home))["phase"] == "Succeeded"
    assert list(tmp_path.glob("env/lib/*/site-packages/skerry_console/web/pages/vendor/yaml/dist/errors.js"))
