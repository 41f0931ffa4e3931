"""The radio examples, from end to end with `skerry run`."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from astropy.io import fits

from tests.examples import checks
from tests.radio.observations import frequency_table, random_window, table, write_uvfits

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(tmp_path):
    """Runs an example, and gives a folder of links to its products, and its status."""

    def run(example, **parameters):
        command = [Path(sys.executable).with_name("skerry"), "run", EXAMPLES / f"{example}.yaml", "--json"]
        command += [word for name, value in parameters.items() for word in ("-p", f"{name}={value}")]
        environment = os.environ | {"SKERRY_HOME": str(tmp_path / "home")}
        done = subprocess.run(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True)
        status = json.loads(done.stdout)
        assert done.returncode == (0 if status["phase"] == "Succeeded" else 1)
        products = tmp_path / "products"
        products.mkdir(exist_ok=True)
        for name, folder in status["products"].items():
            (products / name).symlink_to(folder)
        return products, status

    return run


@pytest.fixture
def wsclean():
    if not shutil.which("wsclean"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("wsclean is not installed.")


def test_dirty_image_of_a_simulation(run):
    checks.dirty_image(*run("dirty-image"))


@pytest.mark.parametrize("name", checks.OBSERVATIONS)
def test_dirty_image_of_a_real_observation(run, test_data, name):
    real = checks.OBSERVATIONS[name]
    products, status = run("dirty-image", observation=test_data / real.file, size=256, cell=real.cell)
    checks.dirty_image(products, status, test_data / real.reference)


def test_a_flagged_observation_fails_with_its_cause_and_delivers_nothing(run, tmp_path):
    window = random_window()
    observation = write_uvfits(tmp_path / "my données [1].uvfits", [replace(window, weight=-window.weight)])
    _, status = run("dirty-image", observation=observation)
    assert status["phase"] == "Failed" and "are flagged" in status["message"] and not status["products"]


@pytest.mark.parametrize(
    ("example", "image"), [("dirty-image", "image.dirty/dirty.fits"), ("imaging", "restore.image/restored.fits")]
)
def test_unapplied_calibration_is_refused_and_the_refusal_names_the_way_round(run, tmp_path, example, image):
    windows = [random_window()]
    observation = write_uvfits(
        tmp_path / "x", windows, tables=[frequency_table(windows), table("AIPS SN", REAL1=[2.0])]
    )
    _, status = run(example, observation=observation)
    assert status["phase"] == "Failed" and "-p ignore_unapplied=true" in status["message"]
    products, _ = run(example, observation=observation, size=32, ignore_unapplied="true")
    assert "AIPS SN version 1" in str(fits.getheader(products / image)["HISTORY"])


def test_calibrate(run):
    checks.calibrate(*run("calibrate", seed=7), seed=7)


def test_imaging_of_a_simulation(run):
    checks.imaging(*run("imaging"))


@pytest.mark.parametrize("name", checks.CLEANED)
def test_imaging_of_a_real_observation(run, test_data, name):
    real = checks.OBSERVATIONS[name]
    checks.imaging(*run("imaging", observation=test_data / real.file, size=256, cell=real.cell), name, test_data)


def test_legacy_wsclean(run, wsclean):
    checks.legacy_wsclean(*run("legacy-wsclean"))
