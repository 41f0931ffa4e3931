"""What an island costs: its speed beside the bare volume's, and passing 2 GB to the next stage beside 2 kB.

    python -m benchmarks.islands [--rounds 5]

It runs on the cluster if SKERRY_TEST_CONTEXT is set, and otherwise on this machine, in the temporary folder's volume.
The same program, `island_probe.py`, does the work and keeps the time on both sides of each comparison.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any, Protocol

from skerry_client import Client
from tests.cluster.harness import ON_SHARED_STORAGE, Release, block

Body = dict[str, Any]

PROBE = ["python", "-c", Path(__file__).with_name("island_probe.py").read_text()]
LARGE, SMALL = 2_000_000_000, 2_000


class Platform(Protocol):
    def run(self, manifest: Body) -> Body:
        """The status of the block, which is then deleted."""

    def directly(self, *arguments: str) -> Any:
        """What the probe finds in a plain folder of the buffer's volume."""


class OnLaptop:
    def __init__(self, client: Client, folder: Path) -> None:
        self._client, self._folder = client, folder

    def run(self, manifest: Body) -> Body:
        (file := self._folder / "block.json").write_text(json.dumps(manifest))
        (status,) = self._client.run(file)
        self._client.delete(status.name)
        return status.model_dump()

    def directly(self, *arguments: str) -> Any:
        command = [sys.executable, *PROBE[1:], *arguments]
        return json.loads(subprocess.run(command, cwd=self._folder, check=True, stdout=subprocess.PIPE).stdout)


class OnCluster:
    def __init__(self, release: Release) -> None:
        """Starts a pod that mounts the whole of the buffer's claim, as the operator's user."""
        self._release = release
        operator = release.operators()[0]["spec"]
        (container,) = (each for each in operator["containers"] if each["name"] == "operator")
        (claim,) = (each for each in operator["volumes"] if "persistentVolumeClaim" in each)
        bare = {key: container[key] for key in ("name", "image", "securityContext")}
        bare |= {"command": ["sleep", "infinity"], "workingDir": "/volume"}
        bare["volumeMounts"] = [{"name": claim["name"], "mountPath": "/volume"}]
        spec = {"containers": [bare], "volumes": [claim], "securityContext": operator["securityContext"]}
        spec["terminationGracePeriodSeconds"] = 0
        release.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "bare"}, "spec": spec})
        release.kubectl("wait", "pod/bare", "--for=condition=Ready", "--timeout=120s")

    def run(self, manifest: Body) -> Body:
        name = manifest["metadata"]["name"]
        self._release.run(manifest)
        status: Body = json.loads(self._release.skerry("status", name, "--json").stdout)
        self._release.kubectl("delete", "pb", name)
        return status

    def directly(self, *arguments: str) -> Any:
        return json.loads(self._release.kubectl("exec", "bare", "--", *PROBE, *arguments).stdout)


@contextmanager
def chosen_platform() -> Iterator[Platform]:
    if os.environ.get("SKERRY_TEST_CONTEXT"):
        with Release.installed(*ON_SHARED_STORAGE) as release:
            yield OnCluster(release)
    else:
        with tempfile.TemporaryDirectory(prefix="skerry-bench-") as folder, Client(Path(folder, "home")) as client:
            yield OnLaptop(client, Path(folder))


def in_islands(platform: Platform, first: list[str], second: list[str]) -> tuple[Any, Any]:
    """What the probe finds in one stage's output, and then in the next stage's input."""
    stages = [
        {"name": "first", "command": [*PROBE, "out/data", *first], "outputs": {"data": {}}},
        {"name": "second", "command": [*PROBE, "in/data", *second], "inputs": {"data": {"from": "first.data"}}},
    ]
    status = platform.run(block(f"bench-{uuid.uuid4().hex[:6]}", *stages))
    assert status["phase"] == "Succeeded", status["message"]
    return status["stages"]["first"]["result"], status["stages"]["second"]["result"]


def compare_speeds(platform: Platform, rounds: int) -> None:
    ours: tuple[list[float], list[float]] = [], []
    floor: tuple[list[float], list[float]] = [], []
    for _ in range(rounds):
        for rates, found in zip(ours, in_islands(platform, ["write"], ["read"]), strict=True):
            rates += found
        for rates, verb in zip(floor, ("write", "read"), strict=True):
            rates += platform.directly("direct", verb)
        platform.directly("direct", "clear")
    for what, island, volume in zip(("writing", "reading"), map(median, ours), map(median, floor), strict=True):
        print(
            f"{what}: in an island {island:.0f} MB/s, directly {volume:.0f} MB/s, ratio {island / volume:.2f}"
            " (target: at least 0.95)",
            flush=True,
        )


def compare_handover(platform: Platform, rounds: int) -> None:
    def handover(size: int) -> float:
        # Both write the large file, so that they leave the machine, and the kubelet's polling, in the same state.
        left, arrived = in_islands(platform, ["leave", str(LARGE), str(size)], ["arrive", str(size)])
        return float(arrived - left)

    large, small = map(median, zip(*[(handover(LARGE), handover(SMALL)) for _ in range(rounds)], strict=True))
    print(
        f"passing an output on: 2 GB {large * 1000:.0f} ms, 2 kB {small * 1000:.0f} ms, ratio {large / small:.2f}"
        " (target: at most 1.1)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    with chosen_platform() as platform:
        compare_speeds(platform, rounds)
        compare_handover(platform, rounds)


if __name__ == "__main__":
    main()
