"""Steps of `bash -c true` on a laptop, beside DALiuGE, Snakemake and a bare loop, each with two cores.

    python -m benchmarks.laptop_steps [--rounds 3]

With start-up apart, Skerry's clock runs from reading the manifest until all is tidied, in a process that has run a
block before. The whole command is `skerry run` in an empty folder. The peers are installed on first use.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from benchmarks.peers import CORES, Work, daliuge, snakemake
from skerry_client import Client
from skerry_model.status import BlockStatus

Runner = Callable[[Work, Path], float]
NO_OP = ["bash", "-c", "true"]


def manifest(work: Work, folder: Path) -> Path:
    stages: list[dict[str, object]] = [{"name": "step", "forEach": f"range({work.steps})", "command": NO_OP}]
    if work.chained:
        stages = [{"name": f"s{n}", "command": [*NO_OP], "after": [f"s{n - 1}"] * bool(n)} for n in range(work.steps)]
    head = {"apiVersion": "skerry.dev/v1alpha1", "kind": "ProcessingBlock", "metadata": {"name": f"of-{work.steps}"}}
    (file := folder / "block.yaml").write_text(yaml.safe_dump(head | {"spec": {"stages": stages}}))
    return file


def skerry(work: Work, folder: Path) -> float:
    with Client(folder / "home", cpus=CORES) as client:
        client.run(manifest(Work(1, chained=True), folder))
        file = manifest(work, folder)
        began = time.perf_counter()
        (status,) = client.run(file)
        seconds = time.perf_counter() - began
    assert (status.phase, status.done) == ("Succeeded", work.steps), status
    return seconds


def skerry_command(work: Work, folder: Path) -> float:
    command = [Path(sys.executable).with_name("skerry"), "run", manifest(work, folder), "--json", f"--cpus={CORES}"]
    env = os.environ | {"SKERRY_HOME": str(folder / "home")}
    began = time.perf_counter()
    done = subprocess.run(command, env=env, check=True, capture_output=True)
    seconds = time.perf_counter() - began
    assert BlockStatus.model_validate_json(done.stdout).done == work.steps
    return seconds


def bare_loop(work: Work, _: Path) -> float:
    def step(_: int) -> None:
        subprocess.run(NO_OP, check=True)

    began = time.perf_counter()
    with ThreadPoolExecutor(CORES) as threads:
        list((map if work.chained else threads.map)(step, range(work.steps)))
    return time.perf_counter() - began


def medians(work: Work, runners: list[Runner], rounds: int) -> list[float]:
    """They take turns, so that a change in the machine's load falls on all."""

    def once(runner: Runner) -> float:
        with tempfile.TemporaryDirectory(prefix="skerry-bench-") as folder:
            return runner(work, Path(folder))

    times = [[once(runner) for runner in runners] for _ in range(rounds)]
    return [statistics.median(each) for each in zip(*times, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    for work, target in [(Work(100, chained=True), 0.5), (Work(1000, chained=False), 0.2)]:
        ours, peer, floor = medians(work, [skerry, daliuge, bare_loop], rounds)
        print(
            f"{work}, start-up apart: Skerry {ours:.2f} s, DALiuGE {peer:.2f} s, ratio {ours / peer:.2f}"
            f" (target: at most {target}); bare loop {floor:.2f} s, ratio {ours / floor:.1f}",
            flush=True,
        )
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # so that neither is timed compiling its modules
    medians(Work(1, chained=True), [skerry_command, snakemake], rounds=1)
    for work in [Work(20, chained=True), Work(200, chained=False)]:
        ours, peer = medians(work, [skerry_command, snakemake], rounds)
        print(
            f"{work}, the whole command: Skerry {ours:.2f} s, Snakemake {peer:.2f} s, ratio {ours / peer:.2f}"
            " (target: at most 0.5)",
            flush=True,
        )


if __name__ == "__main__":
    main()
