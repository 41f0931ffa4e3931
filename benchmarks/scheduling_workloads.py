"""Seeded sets of blocks that ask for more than the 2,000 cores of the simulated cluster, and recorded workflows."""

import json
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tests.scheduling.world import GIB, stage

Stages = list[dict[str, Any]]


def _each(name: str, width: int, *stages: dict[str, Any]) -> dict[str, Any]:
    return {"name": name, "forEach": f"range({width})", "stages": list(stages)}


def _share(of: str) -> dict[str, str]:
    return {"from": f"{of}.data", "select": "${{ index }}"}


def scatter_gather(draw: random.Random) -> list[Stages]:
    """An observation is split, each share is flagged, calibrated and imaged, and the images are joined.

    A large sky model, quick to make, is needed only for that last step.
    """
    blocks = []
    for _ in range(24):
        width, scale = draw.randint(50, 200), draw.uniform(0.5, 1.5)
        share = _each(
            "share",
            width,
            stage("flag", 60 * scale, 2, writes=4 * GIB, reads=[_share("split")]),
            stage("calibrate", 120 * scale, 2, writes=4 * GIB, reads=["flag"]),
            stage("image", 90 * scale, 2, writes=GIB // 16, reads=["calibrate"]),
        )
        split, model = stage("split", 20, writes=width * GIB), stage("model", 15, writes=100 * GIB)
        blocks.append([split, model, share, stage("join", 30, 2, writes=GIB, reads=["image", "model"])])
    return blocks


def loop(draw: random.Random) -> list[Stages]:
    """Major cycles of differing number: each band is predicted and gridded, and then one stage cleans."""
    blocks = []
    for _ in range(20):
        width, scale = draw.randint(40, 120), draw.uniform(0.5, 1.5)
        last_model = {"from": "clean.data", "previous": True}
        band = _each(
            "band",
            width,
            stage("predict", 40 * scale, 2, writes=2 * GIB, reads=[_share("split"), last_model]),
            stage("grid", 60 * scale, 2, writes=GIB // 8, reads=["predict"]),
        )
        clean = stage("clean", 20 * scale, 2, writes=GIB // 8, reads=["grid"])
        cycle = {"name": "cycle", "loop": {"maxIterations": draw.randint(2, 6)}, "stages": [band, clean]}
        blocks.append([stage("split", 20, writes=width * GIB), cycle])
    return blocks


def mixed_gang(draw: random.Random) -> list[Stages]:
    """Blocks of small tasks, among blocks whose MPI gangs take up to 128 whole nodes."""
    blocks = []
    for _ in range(16):
        scale = draw.uniform(0.5, 1.5)
        search = _each(
            "beam",
            draw.randint(100, 300),
            stage("dedisperse", 80 * scale, writes=2 * GIB),
            stage("search", 100 * scale, writes=GIB // 64, reads=["dedisperse"]),
        )
        blocks.append([search, stage("sift", 20, writes=GIB // 64, reads=["search"])])
    for _ in range(24):
        pods, cpu = draw.choice([8, 16, 32, 64, 128]), draw.choice([2, 4])
        solve = stage("solve", draw.uniform(100, 300), cpu, pods=pods, writes=20 * GIB, reads=["prepare"])
        apply = stage("apply", draw.uniform(50, 150), cpu, pods=pods, writes=GIB, reads=["solve"])
        blocks.append([stage("prepare", 30, writes=20 * GIB), solve, apply])
    draw.shuffle(blocks)
    return blocks


def recorded(path: Path) -> Stages:
    """A WfFormat file as one block. Each task is a stage of one CPU, which reads its parents' outputs."""
    workflow = json.loads(path.read_text())["workflow"]
    tasks = workflow["specification"]["tasks"]
    names = {task["id"]: f"t{number}" for number, task in enumerate(tasks)}
    seconds = {task["id"]: task["runtimeInSeconds"] for task in workflow["execution"]["tasks"]}
    sizes = {file["id"]: file["sizeInBytes"] for file in workflow["specification"]["files"]}
    return [
        stage(
            names[task["id"]],
            seconds[task["id"]],
            writes=sum(sizes[name] for name in task["outputFiles"]),
            reads=[names[parent] for parent in task["parents"]],
        )
        for task in tasks
    ]


WORKLOADS: dict[str, Callable[[random.Random], list[Stages]]] = {
    "scatter-gather": scatter_gather,
    "loop": loop,
    "mixed-gang": mixed_gang,
}
