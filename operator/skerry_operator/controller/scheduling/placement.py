"""Where a task must run, and where it had better."""

from collections import Counter, defaultdict

from skerry_operator.controller.scheduling.estimates import Estimates
from skerry_operator.controller.scheduling.graph import indices_of
from skerry_operator.controller.scheduling.partition import Partition
from skerry_operator.core.state import Instance
from skerry_operator.scheduler.fleet import Fleet


class Placement:
    def __init__(self, estimates: Estimates) -> None:
        self._state = estimates.state
        self._partition = Partition(estimates)
        self._producers: dict[str, list[str]] = {}
        self._warm: defaultdict[str, list[str]] = defaultdict(list)
        """For each pool, the machines that its items have left, where a worker may be waiting."""

    def tied_to(self, task: Instance) -> set[str]:
        """The machines that alone can read one of its inputs."""
        sources = task.work.inputs.values() if task.work else ()
        return {machine for source in sources if (machine := self._state.holder_of(source))}

    def writes_locally(self, task: Instance) -> bool:
        """Whether it has an output that only one machine at a time can mount."""
        kinds = (self._state.storage_of(task.step.stage, output) for output in task.step.program.outputs)
        return any(kind and (kind.node_local or kind.access_mode == "ReadWriteOnce") for kind in kinds)

    def prefers(self, task: Instance, fleet: Fleet) -> list[str]:
        """Where a worker of its pool waits, or else where its inputs were made and then the home of its part."""
        if len(fleet) < 2 or task.parent is None:
            return []
        if warm := self._warm_for(task):
            return warm[::-1]
        if task.id not in self._producers:
            self._producers[task.id] = self._find_producers(task)
        home = self._partition.home(task, fleet)
        return self._producers[task.id] + ([home] if home else [])

    def placed(self, task: Instance, machine: str) -> None:
        self._producers.pop(task.id, None)
        self._partition.placed(task, machine)
        if warm := self._warm_for(task):
            warm.remove(machine if machine in warm else warm[0])

    def vacated(self, task: Instance, machine: str) -> None:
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
        return [machine for machine, _ in made.most_common(4)]
