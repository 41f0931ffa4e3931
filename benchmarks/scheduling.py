"""The real core and scheduler over 500 simulated nodes, beside a greedy scheduler and a bound that none can beat.

    python -m benchmarks.scheduling [WORKLOAD...] [--seeds 0 1]

Time is simulated, so the figures do not depend on this machine, but for the cost of an admission at the end.
"""

import argparse
import itertools
import random
import time
from collections import defaultdict, deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.scheduling_workloads import WORKLOADS, Stages
from skerry_engines.kinds import member_count
from skerry_model.engine import Demand, EngineConfig
from skerry_operator.controller.scheduling.account import Account
from skerry_operator.controller.scheduling.history import History
from skerry_operator.core import effects
from skerry_operator.core.observations import Admitted, Observation
from skerry_operator.scheduler.scheduler import Scheduler
from tests.scheduling.world import World, nodes

NODES, CPUS = 500, 4
TARGET = 1.15
JITTER = 0.2  # each instance's time differs by up to this much from its stage's, and from run to run


class Greedy:
    """Starts the oldest request that fits, each pod on the node with most CPU free."""

    def __init__(self) -> None:
        self._free = np.full(NODES, CPUS * 1000)
        self._waiting: defaultdict[tuple[int, int], deque[tuple[int, Account, str]]] = defaultdict(deque)
        self._held: dict[tuple[Account, str], tuple[int, list[int]]] = {}
        self._arrivals = itertools.count()

    def take(self, account: Account, effect: effects.Admission) -> None:
        if isinstance(effect, effects.Request):
            engine = effect.engines[effect.ticket]
            need = engine.demand.millicpus, member_count(engine)
            self._waiting[need].append((next(self._arrivals), account, effect.ticket))
        elif isinstance(effect, effects.Vacate):
            cpu, places = self._held.pop((account, effect.instance))
            np.add.at(self._free, places, cpu)

    def schedule(self) -> None:
        while fitting := [
            (queue[0][0], cpu, pods)
            for (cpu, pods), queue in self._waiting.items()
            if queue and (self._free // cpu).sum() >= pods
        ]:
            _, cpu, pods = min(fitting)
            _, account, name = self._waiting[cpu, pods].popleft()
            places = []
            for _ in range(pods):
                places.append(int(self._free.argmax()))
                self._free[places[-1]] -= cpu
            self._held[account, name] = cpu, places
            account.observe(Admitted(name, {name: [f"node-{place}" for place in places]}))


@dataclass
class Outcome:
    seconds: float
    path: float
    work: float
    moved: float
    peak: float
    histories: list[History]


def play(blocks: list[Stages], run: str, scheduler: Any = None, histories: list[History] | None = None) -> Outcome:
    """Submits all the blocks at once."""
    work = []

    def duration(engine: EngineConfig) -> float:
        jitter = random.Random(f"{run} {engine.block} {engine.instance}").uniform(1 - JITTER, 1 + JITTER)
        seconds = float(str(engine.arguments["seconds"])) * jitter
        work.append(seconds * engine.demand.millicpus / 1000 * member_count(engine))
        return seconds

    world = World(nodes(NODES, CPUS), scheduler=scheduler, duration=duration)
    added = [world.add(f"b{n}", *stages, history=histories and histories[n]) for n, stages in enumerate(blocks)]
    world.run()
    seconds = max(block.ended_at for block in added)
    path = max(max(block.paths.values()) for block in added)
    return Outcome(seconds, path, sum(work), world.moved, world.peak, [block.history() for block in added])


def compare(name: str, seed: int) -> None:
    blocks = WORKLOADS[name](random.Random(seed))
    greedy, first = play(blocks, f"{seed}", Greedy()), play(blocks, f"{seed}")
    path, spread = greedy.path, greedy.work / (NODES * CPUS)
    again = play(blocks, f"{seed}", histories=play(blocks, f"{seed} earlier", Greedy()).histories)
    print(f"{name}, seed {seed}: critical path {path:.0f} s, work over capacity {spread:.0f} s, target {TARGET}")
    for label, outcome in (("greedy", greedy), ("no history", first), ("with history", again)):
        ratio, moved, peak = (
            outcome.seconds / max(path, spread),
            outcome.moved / greedy.moved,
            outcome.peak / greedy.peak,
        )
        misses = [
            what for what, met in (("time", ratio <= TARGET), ("moved", moved < 1), ("held", peak < 1)) if not met
        ]
        verdict = "" if outcome is greedy else f"MISSED: {', '.join(misses)}" if misses else "met"
        print(
            f"  {label:13} {outcome.seconds:4.0f} s, {ratio:.3f} of the bound"
            f"   moved {outcome.moved / 2**40:5.1f} TiB ({moved:.2f})"
            f"   held at peak {outcome.peak / 2**40:5.1f} TiB ({peak:.2f})   {verdict}",
            flush=True,
        )


def admission_cost(blocks: int, machines: int, tasks: int = 20_000) -> float:
    """The scheduler's own CPU seconds for each task, with every node full and a long queue."""
    scheduler, started = Scheduler(nodes(machines, CPUS), alarm=lambda *_: None), deque[tuple[Account, str]]()

    def account() -> Account:
        def observe(seen: Observation) -> None:
            assert isinstance(seen, Admitted)
            started.append((made, seen.ticket))

        made = Account(observe)
        return made

    tenants, requests = [account() for _ in range(blocks)], []
    for number in range(tasks):
        demand = Demand(millicpus=1000, memory=2**28 * (1 + number % blocks % 4))
        engine = EngineConfig(name="", block="b", stage="a", instance=f"a.{number}", attempt=0, demand=demand)
        requests.append((tenants[number % blocks], effects.Request(engine.instance, {engine.instance: engine}, 0)))
    began = time.process_time()
    for asker, request in requests:
        scheduler.take(asker, request)
        scheduler.schedule()
    while started:
        holder, name = started.popleft()
        scheduler.take(holder, effects.Vacate(name))
        scheduler.schedule()
    return (time.process_time() - began) / tasks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), metavar="WORKLOAD")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    arguments = parser.parse_args()
    for name, seed in itertools.product(arguments.workloads, arguments.seeds):
        compare(name, seed)
    small, large = admission_cost(10, 5), admission_cost(1000, NODES)
    print(f"an admission: {small * 1e6:.0f} µs with 10 blocks on 5 nodes, and {large / small:.2f} times that", end=" ")
    print(f"with 1,000 blocks on {NODES}")


if __name__ == "__main__":
    main()
