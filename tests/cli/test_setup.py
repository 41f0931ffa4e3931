"""Starting a project, and checking a laptop."""

import json
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import jsonschema
import pytest
import yaml

from skerry import Client
from skerry_console.wording import stage_rows
from skerry_model.spec.crd import json_schema
from skerry_model.status import BlockStatus, StageStatus
from tests.cli.project import delivered
from tests.waiting import wait_until


@pytest.mark.parametrize(("folder", "name"), [("My Spectra", "my-spectra"), ("no", "block-no"), ("2027", "block-2027")])
def test_a_new_project_passes_its_test_and_runs(project, folder, name):
    project.skerry("init", folder)
    if name == "my-spectra":
        subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=project / folder, check=True)
    (status,) = project.json("run", f"{folder}/block.yaml")
    assert (status["name"], delivered(status, "average.spectrum", "spectrum.txt")) == (name, "1\n3\n8\n1\n")


def test_init_overwrites_nothing(project):
    project.write("here/engine.py", "mine")
    assert "already has engine.py" in project.skerry("init", "here", code=1).stderr
    assert [path.read_text() for path in (project / "here").iterdir()] == ["mine"]


def test_the_doctor_checks_the_home_and_makes_none(project):
    assert "fault" not in project.skerry("doctor").stdout
    assert not (project / ".skerry").exists()
    project.env["SKERRY_HOME"] = str(project.write("a-file"))
    assert "cannot be written" in project.skerry("doctor", code=1).stdout


def test_the_schema_takes_every_example_and_refuses_a_typo():
    validator = jsonschema.Draft202012Validator(json.loads(json.dumps(json_schema())))
    examples = (Path(__file__).parents[2] / "examples").glob("*.yaml")
    blocks = [block for file in examples for block in yaml.safe_load_all(file.read_text())]
    assert len(blocks) >= 5 and not [error.message for block in blocks for error in validator.iter_errors(block)]
    blocks[0]["spec"]["stages"][0]["imgae"] = "x"
    assert "'imgae' was unexpected" in next(validator.iter_errors(blocks[0])).message


def test_time_left_is_at_the_pace_so_far(monkeypatch):
    monkeypatch.setattr("time.time", lambda: 1100)
    fan = StageStatus(phase="Running", started_at=1000, instances={"Succeeded": 10, "Running": 2, "Pending": 28})
    one = StageStatus(phase="Running", started_at=1000, instances={"Running": 1}, progress={"done": 5, "total": 6})
    rows = stage_rows(BlockStatus(name="a", phase="Running", stages={"fan": fan, "one": one}))
    assert [row[-1] for row in rows] == ["about 5m left", "83%; about 20s left"]


def test_a_dask_dashboard_is_served_while_its_engine_runs(project):
    project.block("stages: [{name: a, command: [sleep, 600], engine: {kind: dask, dashboard: true}}]")
    project.start("run", "block.yaml")
    wait_until(lambda: list((project / ".skerry").glob("buffer/blocks/*/1/islands/*/.skerry/dask-ready")))
    with Client(project / ".skerry") as client:
        assert b"Dask" in build_opener(ProxyHandler({})).open(client.dashboard("demo", "a"), timeout=60).read()
        assert client.buffer().blocks["demo"] > 0
        client.cancel("demo")
        assert client.dashboard("demo", "a") is None


def test_a_password_in_the_place_of_products_is_refused(project):
    project.env["SKERRY_PRODUCTS"] = "ftp://ada:hunter2@127.0.0.1/products"
    project.block("stages: [{name: a, command: ['true']}]")
    said = project.skerry("run", "block.yaml", code=2).stderr
    assert "SKERRY_PRODUCTS" in said and "hunter2" not in said
