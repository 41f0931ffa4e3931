"""The real core and scheduler on simulated nodes, beside a greedy scheduler.

    python -m benchmarks.scheduling [WORKLOAD...] [--seeds 0 1] [--traces FOLDER]

FOLDER, or SKERRY_TRACES, holds recorded workflows in WfFormat. Time is simulated, so only the cost of an admission
depends on this machine.
"""

import argparse
import itertools
import os
import random
import time
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks.scheduling_workloads import WORKLOADS, Stages, recorded
from skerry_engines.kinds import member_count
from skerry_model.engine import Demand, EngineConfig
from skerry_operator.controller.scheduling.account import Account
from skerry_operator.controller.scheduling.history import History
from skerry_operator.core import effects
from skerry_operator.core.observations import Admitted, Observation
from skerry_operator.scheduler.scheduler import Scheduler
from tests.scheduling.world import World, nodes

NODES, CPUS = 500, 4
TRACE_NODES = 1, 2, 4
JITTER = 0.2  # each instance's time differs by up to this much from its stage's, and from run to run


class Greedy:
    """Starts the oldest request that fits, each pod on the node with most CPU free."""

    def __init__(self, machines: int) -> None:
        self.free = np.full(machines, CPUS * 1000)
        self.waiting: defaultdict[tuple[int, int], deque[tuple[int, GreedyAccount, str]]] = defaultdict(deque)
        self.arrivals = itertools.count()

    def schedule(self) -> None:
        while fitting := [
            (queue[0][0], cpu, pods)
            for (cpu, pods), queue in self.waiting.items()
            if queue and (self.free // cpu).sum() >= pods
        ]:
            _, cpu, pods = min(fitting)
            _, account, name = self.waiting[cpu, pods].popleft()
            places = []
            for _ in range(pods):
                places.append(int(self.free.argmax()))
                self.free[places[-1]] -= cpu
            account.held[name] = cpu, places
            account.observe(Admitted(name, {name: [f"node-{place}" for place in places]}))


class GreedyAccount:
    def __init__(self, greedy: Greedy, observe: Callable[[Observation], None], *_: object, **_hints: object) -> None:
        self._greedy, self.observe = greedy, observe
        self.held: dict[str, tuple[int, list[int]]] = {}

    def take(self, effect: effects.Admission) -> None:
        if isinstance(effect, effects.Request):
            engine = effect.engines[effect.ticket]
            need = engine.demand.millicpus, member_count(engine)
            self._greedy.waiting[need].append((next(self._greedy.arrivals), self, effect.ticket))
        elif isinstance(effect, effects.Vacate):
            cpu, places = self.held.pop(effect.instance)
            np.add.at(self._greedy.free, places, cpu)


@dataclass
class Outcome:
    seconds: float
    moved: float
    peak: float
    histories: list[History]


def play(
    blocks: list[Stages], machines: int, run: str, *, greedy: bool = False, histories: list[History] | None = None
) -> Outcome:
    """Submits all the blocks at once."""

    def duration(engine: EngineConfig) -> float:
        jitter = random.Random(f"{run} {engine.block} {engine.instance}").uniform(1 - JITTER, 1 + JITTER)
        return float(str(engine.arguments["seconds"])) * jitter

    instead = {"scheduler": Greedy(machines), "account_type": GreedyAccount} if greedy else {}
    world = World(nodes(machines, CPUS), duration=duration, **instead)
    added = [world.add(f"b{n}", *stages, history=histories and histories[n]) for n, stages in enumerate(blocks)]
    world.run()
    return Outcome(max(block.ended_at for block in added), world.moved, world.peak, [each.history() for each in added])


def compare(label: str, blocks: list[Stages], machines: int, seed: int, *, data: bool) -> list[float]:
    """Prints and returns the time as a share of the greedy scheduler's, with no history and with it."""
    greedy, earlier = (play(blocks, machines, run, greedy=True) for run in (f"{seed}", f"{seed} earlier"))
    line, ratios = f"{label:32} seed {seed}  greedy {greedy.seconds:6.0f} s", []
    for name, histories in (("no history", None), ("with history", earlier.histories)):
        outcome = play(blocks, machines, f"{seed}", histories=histories)
        ratios.append(outcome.seconds / greedy.seconds)
        line += f"   {name}: time {ratios[-1]:.3f}"
        line += f", moved {outcome.moved / greedy.moved:.2f}, peak {outcome.peak / greedy.peak:.2f}" if data else ""
    print(line, flush=True)
    return ratios


def admission_cost(blocks: int, machines: int, tasks: int = 20_000) -> float:
    """The scheduler's own CPU seconds for each task, with every node full and a long queue."""
    scheduler, started = Scheduler(nodes(machines, CPUS), alarm=lambda *_: None), deque[tuple[Account, str]]()

    def account() -> Account:
        def observe(seen: Observation) -> None:
            assert isinstance(seen, Admitted)
            started.append((made, seen.ticket))

        made = Account(scheduler, observe)
        return made

    tenants, requests = [account() for _ in range(blocks)], []
    for number in range(tasks):
        demand = Demand(millicpus=1000, memory=2**28 * (1 + number % blocks % 4))
        engine = EngineConfig(name="", block="b", stage="a", instance=f"a.{number}", attempt=0, demand=demand)
        requests.append((tenants[number % blocks], effects.Request(engine.instance, {engine.instance: engine}, 0)))
    began = time.process_time()
    for asker, request in requests:
        asker.take(request)
        scheduler.schedule()
    while started:
        holder, name = started.popleft()
        holder.take(effects.Vacate(name))
        scheduler.schedule()
    return (time.process_time() - began) / tasks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", choices=[*WORKLOADS, "traces", "cost"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--traces", type=Path, default=os.environ.get("SKERRY_TRACES"), metavar="FOLDER")
    arguments, ratios = parser.parse_args(), []
    chosen = arguments.workloads or [*WORKLOADS, "cost", *["traces"] * bool(arguments.traces)]
    for name, seed in itertools.product(filter(WORKLOADS.__contains__, chosen), arguments.seeds):
        ratios.append(compare(name, WORKLOADS[name](random.Random(seed)), NODES, seed, data=True))
    if "traces" in chosen:
        if not (paths := sorted(arguments.traces.glob("*.json")) if arguments.traces else []):
            parser.error("give a folder of WfFormat files, with --traces or SKERRY_TRACES")
        for path, machines, seed in itertools.product(paths, TRACE_NODES, arguments.seeds):
            label = f"{path.stem.partition('-')[0]} on {machines * CPUS} CPUs"
            ratios.append(compare(label, [recorded(path)], machines, seed, data=False))
    if ratios:
        first, again = (geometric_mean(each) for each in zip(*ratios, strict=True))
        print(f"time over greedy's, geometric mean: {first:.3f} with no history, {again:.3f} with history")
    if "cost" in chosen:
        small, large = admission_cost(10, 5), admission_cost(1000, NODES)
        print(f"an admission: {small * 1e6:.0f} µs with 10 blocks on 5 nodes, {large * 1e6:.0f} with 1,000 on {NODES}")


if __name__ == "__main__":
    main()
