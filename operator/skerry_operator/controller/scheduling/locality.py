"""The machines that a task prefers: a waiting pool worker's, its inputs', and that of its part of the graph."""

from collections import Counter, defaultdict

from skerry_operator.controller.scheduling.estimates import Estimates, indices_of
from skerry_operator.controller.scheduling.partition import Partition
from skerry_operator.core.state import Instance
from skerry_operator.scheduler.occupancy import Occupancy


class Locality:
    def __init__(self, estimates: Estimates, occupancy: Occupancy) -> None:
        self._state, self._occupancy, self._partition = estimates.state, occupancy, Partition(estimates, occupancy)
        self._producers: dict[str, list[str]] = {}
        self._warm: defaultdict[str, list[str]] = defaultdict(list)
        """For each pool, the machines on which its items have ended, where a worker may be waiting."""

    def prefers(self, task: Instance | None) -> list[str]:
        if self._occupancy.node_count < 2 or task is None or task.parent is None:
            return []
        if warm := self._warm_for(task):
            return warm[::-1]
        if task.id not in self._producers:
            self._producers[task.id] = self._find_producers(task)
        return list(dict.fromkeys(filter(None, [*self._producers[task.id], self._partition.home(task)])))

    def placed(self, task: Instance, machine: str) -> None:
        self._producers.pop(task.id, None)
        self._partition.placed(task, machine)
        if warm := self._warm_for(task):
            warm.remove(machine if machine in warm else warm[0])

    def ended(self, task: Instance, machine: str) -> None:
        self._warm_for(task).append(machine)

    def _warm_for(self, task: Instance) -> list[str]:
        pool = task.work.engine.pool if task.work else None
        return self._warm[pool.name] if pool else []

    def _find_producers(self, task: Instance) -> list[str]:
        made, indices = Counter[str](), indices_of(task)
        for source in task.work.inputs.values() if task.work else ():
            origin = self._state.instances.get(source.instance)
            # What a whole fan reads must not draw all of it to one machine: the partition divides that.
            if origin and indices_of(origin)[: len(indices)] == indices:
                for instance in origin.walk():
                    if instance.machine and instance.step.stage == source.stage:
                        made[instance.machine] += instance.sizes.get(source.output, 0) + 1
        return [machine for machine, _ in made.most_common()]
