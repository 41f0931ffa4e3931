"""Steps of `bash -c true` on a laptop, beside DALiuGE, Snakemake and a bare loop, each with two cores.

    python -m benchmarks.laptop_steps [daliuge] [snakemake] [--rounds 3] [--shrink 1]

Against DALiuGE, start-up is left out: both sides run in a process that has run a workflow before.
Against Snakemake, the whole command is timed in an empty folder. Start-up is the time for a workflow of one step, and
the cost of a step is what each further one adds. The peers are installed on first use.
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
    """The runners alternate, so that a change in the machine's load affects all of them."""

    def once(runner: Runner) -> float:
        with tempfile.TemporaryDirectory(prefix="skerry-bench-") as folder:
            return runner(work, Path(folder))

    times = [[once(runner) for runner in runners] for _ in range(rounds)]
    return [statistics.median(each) for each in zip(*times, strict=True)]


def report(title: str, ours: float, peer_name: str, peer: float, target: float) -> None:
    times = f"Skerry {ours * 1e3:,.1f} ms, {peer_name} {peer * 1e3:,.1f} ms"
    ratio = f"ratio {ours / peer:.3f}" if min(ours, peer) > 0 else "too noisy to compare"
    print(f"{title}: {times}, {ratio} (target: at most {target})", flush=True)


def against_daliuge(rounds: int, shrink: int) -> None:
    for work, target in [(Work(100 // shrink, chained=True), 0.5), (Work(1000 // shrink, chained=False), 0.2)]:
        ours, peer, floor = medians(work, [skerry, daliuge, bare_loop], rounds)
        report(f"{work}, without start-up", ours, "DALiuGE", peer, target)
        print(f"  a bare loop takes {floor:.2f} s")


def against_snakemake(rounds: int, shrink: int) -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # so that neither is timed compiling its modules
    runners: list[Runner] = [skerry_command, snakemake]
    medians(Work(1, chained=True), runners, rounds=1)
    our_start, peer_start = medians(Work(1, chained=True), runners, rounds)
    report("start-up", our_start, "Snakemake", peer_start, 0.5)
    for work in [Work(100 // shrink, chained=True), Work(200 // shrink, chained=False)]:
        ours, peer = medians(work, runners, rounds)
        further = work.steps - 1
        report(f"each step of a {work}", (ours - our_start) / further, "Snakemake", (peer - peer_start) / further, 0.5)


def main() -> None:
    comparisons = {"daliuge": against_daliuge, "snakemake": against_snakemake}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", nargs="*", default=list(comparisons))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--shrink", type=int, default=1, help="divides every size")
    options = parser.parse_args()
    for peer in options.peers:
        comparisons[peer](options.rounds, options.shrink)


if __name__ == "__main__":
    main()
