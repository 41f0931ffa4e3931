"""What one instance sees of another: its phase, its result, its outputs and its identity."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from pydantic import JsonValue

from skerry_buffer.layout import OutputId
from skerry_model.compiler.plan import Step
from skerry_model.digests import digest
from skerry_model.status import Phase
from skerry_operator.core.instances import Instance, Task
from skerry_operator.core.state import State

T = TypeVar("T")


def descend(instance: Instance, target: Step) -> Instance:
    """Follows what has succeeded down to the target, as far as the first fan. A loop shows its last iteration."""
    while (
        instance.phase == "Succeeded"
        and instance.step.stage != target.stage
        and instance.step.kind != "fan"
        and instance.children
    ):
        if instance.step.kind == "loop":
            instance = instance.children[-1]
        else:
            instance = next(child for child in instance.children if child.step in target.lineage)
    return instance


def producers_of(instance: Instance, target: Step) -> Iterator[Task]:
    """The tasks whose outputs make up what is seen of the target at this instance."""
    if instance.phase == "Succeeded" and isinstance(instance, Task):
        yield instance
    elif instance.phase == "Succeeded" and instance.step.kind == "fan":
        for child in instance.children:
            yield from producers_of(descend(child, target), target)


def _gathered(what: str, fan: Instance, target: Step, compute: Callable[[list[Instance]], T]) -> T:
    """Computes something of an ended fan's instances, once."""
    fan.cache = fan.cache or {}
    if (what, target.stage) not in fan.cache:
        fan.cache[what, target.stage] = compute([descend(child, target) for child in fan.children])
    found: T = fan.cache[what, target.stage]
    return found


def phase_of(instance: Instance, target: Step) -> Phase:
    """The target's phase, given the instance at which `descend` stopped."""
    if instance.phase != "Succeeded" or instance.step.stage == target.stage:
        return instance.phase
    if instance.step.kind == "loop":  # it ran no iteration
        return "Skipped"

    def overall(instances: list[Instance]) -> Phase:
        phases = {phase_of(each, target) for each in instances} or {"Succeeded"}
        return next(phase for phase in _BEST_FIRST if phase in phases)

    return _gathered("phase", instance, target, overall)


_BEST_FIRST: tuple[Phase, ...] = ("Succeeded", "Failed", "Dropped", "Cancelled", "Skipped")


def result_of(instance: Instance, target: Step) -> JsonValue:
    if instance.step.kind == "fan" and phase_of(instance, target) == "Succeeded":
        return _gathered("result", instance, target, lambda instances: [result_of(each, target) for each in instances])
    return instance.result if isinstance(instance, Task) else None


def identity_of(instance: Instance, target: Step) -> str:
    if isinstance(instance, Task):
        return instance.identity or instance.phase
    if instance.phase != "Succeeded":
        return instance.phase
    if instance.step.kind == "fan":
        return _gathered(
            "identity", instance, target, lambda instances: digest([identity_of(i, target) for i in instances])
        )
    inside = instance.children[-1:] if instance.step.kind == "loop" else instance.children
    return digest([identity_of(each, each.step) for each in inside])


def output_id(
    state: State, instance: Instance, stage: str, output: str, *, before_end_of: Instance | None = None
) -> OutputId:
    """The output of a stage at or below the instance, as seen from that instance."""
    indices: list[int] = []
    loop_depth = None
    for child, scope in zip([instance, *instance.ancestors()], instance.ancestors(), strict=False):
        moved = scope.phase == "Succeeded" and scope is not before_end_of
        if scope.step.kind == "loop" and not (moved and child.place[-1] == scope.iterations - 1):
            indices, loop_depth = [*child.place, *indices], scope.step.depth
            break
        if scope.step.kind == "fan":
            indices.insert(0, child.place[-1])
    return OutputId(state.names, stage, output, tuple(indices), loop_depth)
