"""A run's events, folded as the controller folds them, with the launches that its state forgets."""

from collections import defaultdict

from skerry_model import events
from skerry_model.api import InstanceInfo, Launch
from skerry_model.compiler.plan import Step
from skerry_model.events import AnyEvent
from skerry_model.refusals import NotFound, unknown
from skerry_operator.core.fold import apply, begin
from skerry_operator.core.instances import Instance, Task


class History:
    def __init__(self, first: AnyEvent) -> None:
        self.state = begin(first)
        self.events = [first]
        self.launches: defaultdict[str, list[Launch]] = defaultdict(list)
        self._reruns: dict[str, str] = {}

    def add(self, event: AnyEvent) -> None:
        self.events.append(event)
        instance = apply(self.state, event)
        match event:
            case events.Compared():
                self._reruns[instance.id] = event.why
            case events.Launched():
                launch = Launch(attempt=event.attempt, hook=event.hook, machines=event.machines, launched_at=event.at)
                self.launches[instance.id].append(launch)
            case events.Started():
                self._amend(instance, started_at=event.at)
            case events.Exited() if isinstance(instance, Task):
                # A stop is the cause of whatever the program then did.
                cause = instance.stopped.cause if instance.stopped else event.exit.cause
                message = instance.stopped.message if instance.stopped else event.exit.message
                self._amend(instance, ended_at=event.at, cause=cause, code=event.exit.code, message=message)

    def _amend(self, instance: Instance, **fields: object) -> None:
        launches = self.launches[instance.id]
        if launches and launches[-1].ended_at is None:  # a task whose input cannot be staged exits with no launch
            launches[-1] = launches[-1].model_copy(update=fields)

    def tasks(self, name: str | None = None, index: int | None = None) -> list[Instance]:
        """The tasks of the block, or of one stage, group or instance, in the order of the spec."""
        state = self.state
        if name is None:
            if index is not None:
                raise NotFound("an index needs the name of a stage")
            return [instance for instance in [*state.input_tasks, *state.root.walk()] if instance.step.kind == "task"]
        if step := state.plan.stages.get(name):
            instances = [instance for instance in state.root.walk() if step in instance.step.lineage]
        elif name and name in state.instances:
            step, instances = state.instances[name].step, list(state.instances[name].walk())
        else:
            raise unknown("stage", name, state.plan.stages)
        tasks = [instance for instance in instances if instance.step.kind == "task"]
        return tasks if index is None else self._at_index(step, tasks, index)

    def _at_index(self, step: Step, tasks: list[Instance], index: int) -> list[Instance]:
        fan = next((each for each in reversed(step.lineage) if each.kind == "fan"), None)
        if fan is None:
            raise NotFound(f"{step.stage} is in no forEach, so it has no index")
        found = [task for task in tasks if task.place[fan.depth] == index]
        if not found and self.is_over(step.stage):
            last = max((task.place[fan.depth] for task in tasks), default=None)
            known = "it has no instances" if last is None else f"its last is {last}"
            raise NotFound(f"{step.stage} has no index {index}; {known}")
        return found

    def is_over(self, name: str | None) -> bool:
        """Whether the block, stage or instance has ended, and will get no more instances."""
        state = self.state
        if step := state.plan.stages.get(name or ""):
            name = step.anchor_in(state.plan.root).stage
        return state.root.ended or state.instances[name or ""].ended

    def instance(self, task: Instance) -> InstanceInfo:
        return InstanceInfo(
            id=task.id,
            stage=task.step.stage,
            place=list(task.place),
            hidden=task.step.stage not in self.state.plan.stages,
            phase=task.phase,
            reason=task.reason,
            message=task.message,
            fired_at=task.begun_at,
            ended_at=task.ended_at,
            kept_from=self.state.kept[task.id].run if task.reused else None,
            rerun=self._reruns.get(task.id, ""),
            launches=self.launches[task.id],
        )
