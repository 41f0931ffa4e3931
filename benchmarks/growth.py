"""What commands cost at ten times the usual size. A ratio of 10 or less means that cost grows no faster than the job.

The cost is the CPU time of the command and its children, less that of the same command on a job of size 1.
A round sets one large job between ten usual ones, so that both sizes take equally long and meet the same noise.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

SKERRY = Path(sys.executable).with_name("skerry")
Job = Callable[[Path, int], float]


def skerry(folder: Path, *arguments: str, stdin: bytes = b"") -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    environment = os.environ | {"SKERRY_HOME": str(folder / "home")}
    quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run([SKERRY, *arguments], cwd=folder, env=environment, input=stdin, check=True, **quiet)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def write_block(folder: Path, *stages: dict[str, Any]) -> str:
    head = {"apiVersion": "skerry.dev/v1alpha1", "kind": "ProcessingBlock", "metadata": {"name": "job"}}
    (folder / "block.yaml").write_text(json.dumps(head | {"spec": {"stages": stages}}))
    return "block.yaml"


def chain(folder: Path, size: int) -> str:
    """Each stage reads the output and the result of the one before."""
    stages: list[dict[str, Any]] = [{"name": f"s{n}", "command": ["true"], "outputs": {"o": {}}} for n in range(size)]
    for n, stage in enumerate(stages[1:]):
        stage |= {"inputs": {"i": {"from": f"s{n}.o"}}, "env": {"R": f"${{{{ stages.s{n}.result }}}}"}}
    return write_block(folder, *stages)


def fan(folder: Path, size: int) -> float:
    """Each instance reads its own element of another fan's results."""
    first = {"name": "a", "forEach": f"range({size})", "command": ["sh", "-c", "echo 1 > result.json"]}
    second = {"name": "b", "forEach": f"range({size})", "command": ["echo", "${{ stages.a.result[index] }}"]}
    return skerry(folder, "run", write_block(folder, first, second))


def loop(folder: Path, size: int) -> float:
    group = {"name": "g", "loop": {"maxIterations": size}, "stages": [{"name": "a", "command": ["true"]}]}
    return skerry(folder, "run", write_block(folder, group))


def product(folder: Path, size: int) -> float:
    command = ["sh", "-c", f"cd out/o && seq {size} | xargs touch"]
    stage = {"name": "a", "command": command, "outputs": {"o": {"product": True}}}
    return skerry(folder, "run", write_block(folder, stage)) + skerry(folder, "download", "job")


def logs(folder: Path, size: int) -> float:
    skerry(folder, "run", write_block(folder, {"name": "a", "command": ["seq", str(size)]}))
    return skerry(folder, "logs", "job")


def messages(folder: Path, size: int) -> float:
    put = skerry(folder, "queue", "put", "q", stdin=b'{"antenna": 7}\n' * size)
    return put + skerry(folder, "queue", "tail", "q", "--from-start", "--count", str(size))


JOBS: dict[str, tuple[int, Job]] = {
    "validate: stages": (200, lambda folder, size: skerry(folder, "validate", chain(folder, size))),
    "graph: stages": (200, lambda folder, size: skerry(folder, "graph", chain(folder, size), "--format", "svg")),
    "run: stages": (200, lambda folder, size: skerry(folder, "run", chain(folder, size))),
    "run: instances": (500, fan),
    "run: iterations": (200, loop),
    "deliver and download: files": (500, product),
    "logs: lines": (300_000, logs),
    "queue put and tail: messages": (10_000, messages),
}


def cost(job: Job, size: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return job(Path(folder), size)


def one_round(job: Job, size: int) -> tuple[float, float]:
    """The cost at the usual size, and how many times that the tenfold size takes."""
    small = [(cost(job, 1), cost(job, size)) for _ in range(5)]
    tenfold = cost(job, 10 * size)
    small += [(cost(job, 1), cost(job, size)) for _ in range(5)]
    start, usual = map(statistics.mean, zip(*small, strict=True))
    return usual - start, (tenfold - start) / (usual - start)


def main() -> None:
    for title, (size, job) in JOBS.items():
        if all(word in title for word in sys.argv[1:]):
            seconds, ratios = zip(*(one_round(job, size) for _ in range(3)), strict=True)
            low, middle, high = sorted(ratios)
            usual = f"{size:,} take {statistics.median(seconds):.2f} s"
            print(f"{title}: {usual}, ratio {middle:.1f} (from {low:.1f} to {high:.1f})", flush=True)


if __name__ == "__main__":
    main()
