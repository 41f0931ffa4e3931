"""An optional hint: cuts a block's graph into parts of even load with little data between them, one to a machine."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from itertools import product
from typing import Any

from skerry_model.compiler.plan import Link, Step
from skerry_operator.controller.scheduling.estimates import Estimates, data_links, fans_of, indices_of
from skerry_operator.core.state import Instance
from skerry_operator.scheduler.occupancy import Occupancy

_LARGEST = 20_000  # instances; cutting more would hold up the controllers
_CUTS = 4  # of one block, as the widths of its fans become known
_DEGREE = 64  # a scatter or gather wider than this crosses between machines however it is cut
_SCALE = 1000  # the partitioner takes whole weights
_IMBALANCE = 0.1

Vertex = tuple[Step, tuple[int, ...]]
"""A task at the indices of its fans. All iterations of a loop are one vertex, and so keep to one machine."""


class Partition:
    def __init__(self, estimates: Estimates, occupancy: Occupancy) -> None:
        self._estimates, self._occupancy = estimates, occupancy
        self._links = list(data_links(estimates.state.plan.root))
        self._tasks = dict.fromkeys(step for reader, link in self._links for step in (link.target.body, reader))
        self._widths: dict[Step, int] = {}
        self._cuts = 0
        self._parts: dict[Vertex, int] = {}
        self._homes: dict[int, str] = {}

    def home(self, task: Instance) -> str | None:
        """The machine on which the last task of its part was placed."""
        if task.step not in self._tasks:
            return None
        vertex = task.step, indices_of(task)
        seen = {fan.step: len(fan.children) for fan in task.ancestors() if fan.step.kind == "fan"}
        if vertex not in self._parts and self._cuts < _CUTS:
            self._widths |= {fan: max(width, self._widths.get(fan, 0)) for fan, width in seen.items()}
            self._cuts += 1
            self._parts, self._homes = self._cut(), {}
        return self._homes.get(self._parts.get(vertex, -1))

    def placed(self, task: Instance, machine: str) -> None:
        if (part := self._parts.get((task.step, indices_of(task)))) is not None:
            self._homes[part] = machine

    def _width(self, fan: Step) -> int:
        """A fan that has not opened is taken to be as wide as it last was, or as the widest so far."""
        return self._widths.get(fan) or self._estimates.past(fan).width or max(self._widths.values(), default=1)

    def _cut(self) -> dict[Vertex, int]:
        widths = {task: [self._width(fan) for fan in fans_of(task)] for task in self._tasks}
        if sum(map(math.prod, widths.values())) > _LARGEST:
            return {}
        vertices = [(task, indices) for task in self._tasks for indices in product(*map(range, widths[task]))]
        numbers = {vertex: number for number, vertex in enumerate(vertices)}
        edges: defaultdict[tuple[int, int], float] = defaultdict(float)
        for reader, link in self._links:
            for a, b, size in self._flows(reader, link, widths):
                if (one := numbers[a]) != (other := numbers[b]):
                    edges[min(one, other), max(one, other)] += size
        nodes, cores = self._occupancy.node_count, self._occupancy.total["cpu"] // 1000
        count = min(nodes, math.ceil(self._breadth(widths) / max(1, cores // nodes)))
        loads = [self._estimates.duration(task) * self._cores(task) for task, _ in vertices]
        return dict(zip(vertices, _divide(min(count, len(vertices)), loads, edges), strict=True))

    def _flows(self, reader: Step, link: Link, widths: dict[Step, list[int]]) -> Iterator[tuple[Vertex, Vertex, float]]:
        """The bytes from each instance to each. A `select` is taken to pick the reader's own index."""
        producer = link.target.body
        shared = sum(one is other for one, other in zip(fans_of(reader), fans_of(producer), strict=False))
        own, theirs = widths[reader][shared:], widths[producer][shared:]
        size: float = self._estimates.past(producer).sizes.get(link.output) or 1
        paired = bool(link.select and own and theirs)
        if paired:
            own, theirs = own[1:], theirs[1:]
        elif link.select:
            size /= math.prod(own + theirs)
        if math.prod(own + theirs) > _DEGREE:
            return
        for indices in product(*map(range, widths[reader])):
            start = indices[:shared] + ((indices[shared] % widths[producer][shared],) if paired else ())
            for rest in product(*map(range, theirs)):
                yield (reader, indices), (producer, start + rest), size

    def _cores(self, task: Step) -> float:
        """What one instance keeps busy. One that states no CPU, or has not begun, is taken to use a core."""
        instance = next(iter(self._estimates.state.busy.get(task.stage, ())), None)
        return (instance.work.engine.demand.millicpus / 1000 if instance and instance.work else 0) or 1

    def _breadth(self, widths: dict[Step, list[int]]) -> float:
        """The most cores that the block could use at once: those of its broadest layer."""
        layers: dict[Step, int] = {}
        for reader, link in sorted(self._links, key=lambda pair: -self._estimates.path_of(pair[0])):
            if link.previous_of is None:
                layers[reader] = max(layers.get(reader, 0), layers.get(link.target.body, 0) + 1)
        cores = Counter[int]()
        for task in self._tasks:
            cores[layers.get(task, 0)] += math.ceil(math.prod(widths[task]) * self._cores(task))
        return max(cores.values())


def _divide(count: int, loads: list[float], edges: dict[tuple[int, int], float]) -> list[int]:
    if count < 2:
        return [0] * len(loads)
    import mtkahypar  # a laptop has one machine, and no need of it

    def whole(weights: Collection[float]) -> list[int]:
        most = max(weights, default=1)
        return [math.ceil(_SCALE * weight / most) for weight in weights]

    context = _partitioner().context_from_preset(mtkahypar.PresetType.LARGE_K)
    context.set_partitioning_parameters(count, _IMBALANCE, mtkahypar.Objective.CUT)
    context.logging = False
    mtkahypar.set_seed(0)
    graph = _partitioner().create_graph(
        context, len(loads), len(edges), list(edges), whole(loads), whole(edges.values())
    )
    return list(graph.partition(context).get_partition())


@cache
def _partitioner() -> Any:
    import mtkahypar

    return mtkahypar.initialize(1, False)  # one thread, and no warnings on standard output
