"""The shipped examples, on a cluster."""

import json

import pytest

from tests.cluster.harness import EXAMPLES
from tests.examples import checks


def apply_and_wait(release, example, folder):
    release.kubectl("apply", "-f", EXAMPLES / f"{example}.yaml")
    release.kubectl("wait", f"pb/{example}", "--for=condition=Succeeded", "--timeout=240s", check=False)
    return collect(release, example, folder)


def collect(release, name, folder):
    status = json.loads(release.skerry("status", name, "--json").stdout)
    assert status["phase"] == "Succeeded", status
    release.skerry("download", name, "-o", folder)
    return status


@pytest.fixture(params=["default", "shared"])
def release(request):
    return request.getfixturevalue(request.param)


def test_hello(release, tmp_path):
    apply_and_wait(release, "hello", tmp_path)
    assert (tmp_path / "gather.chorus/chorus.txt").read_text() == "".join(
        f"voice {n}: HELLO, WORLD!\n" for n in range(3)
    )
    header, row = (line.split() for line in release.kubectl("get", "pb", "hello").stdout.splitlines())
    assert {"PHASE", "PROGRESS", "AGE"} <= set(header)
    assert row[:3] == ["hello", "Succeeded", "5/5"]


def nodes_of(pods, stage):
    return {pod["spec"]["nodeName"] for pod in pods.values() if pod["metadata"]["labels"]["skerry.dev/stage"] == stage}


@pytest.mark.parametrize(
    ("example", "gang", "check"),
    [("dirty-image", "grid", checks.dirty_image), ("calibrate", "solve", checks.calibrate)],
)
def test_gangs(release, example, gang, check, tmp_path, request):
    with release.watching_pods(tmp_path / "pods") as pods:
        status = apply_and_wait(release, example, tmp_path)
    check(tmp_path, status)
    if request.node.callspec.params["release"] == "shared":
        workers = {
            uid: pod for uid, pod in pods().items() if example == "calibrate" or "-worker-" in pod["metadata"]["name"]
        }
        assert nodes_of(workers, gang) == {"node-1", "node-2"}
    else:
        assert len(nodes_of(pods(), gang)) == 1
        assert "ReadWriteOnce" in release.status(example)["notes"][0]


def run_on(release, example, observation, folder):
    parameters = ["-p", f"observation={observation[0]}", "-p", "size=256", "-p", f"cell={observation[1]}"]
    release.skerry("run", EXAMPLES / f"{example}.yaml", *parameters)
    return collect(release, example, folder)


@pytest.mark.parametrize("name", checks.OBSERVATIONS)
def test_dirty_image_of_a_real_observation(default, test_data, name, tmp_path):
    real = checks.OBSERVATIONS[name]
    status = run_on(default, "dirty-image", (test_data / real.file, real.cell), tmp_path)
    checks.dirty_image(tmp_path, status, test_data / real.reference)


@pytest.mark.parametrize("name", checks.CLEANED)
def test_imaging_of_a_real_observation(shared, test_data, name, tmp_path):
    real = checks.OBSERVATIONS[name]
    status = run_on(shared, "imaging", (test_data / real.file, real.cell), tmp_path)
    checks.imaging(tmp_path, status, name, test_data)


def test_legacy_wsclean(shared, tmp_path):
    checks.legacy_wsclean(tmp_path, apply_and_wait(shared, "legacy-wsclean", tmp_path))
