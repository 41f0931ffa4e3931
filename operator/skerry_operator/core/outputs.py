"""Which sealed outputs a run holds, and which stand behind an input."""

from collections.abc import Iterable, Iterator

from skerry_buffer.integrity import Published
from skerry_model.events import Source
from skerry_operator.core.event_effects import published_output
from skerry_operator.core.instances import Instance, Task
from skerry_operator.core.state import State
from skerry_operator.core.views import descend, producers_of


def held_by(state: State, tasks: Iterable[Instance]) -> Iterator[Published]:
    """Those of the tasks' outputs that are sealed and should be in the buffer."""
    for task in tasks:
        if not (isinstance(task, Task) and task.work and task.seal):
            continue
        for output in task.work.engine.outputs:
            if task.phase == "Succeeded" and output not in task.freed and not _left_out_of_gather(task):
                yield Published(task.id, task.seal, output, published_output(state, task, output).path)


def all_held(state: State) -> list[Published]:
    return list(held_by(state, [*state.root.walk(), *state.input_tasks]))


def behind(state: State, source: Source) -> Iterator[Published]:
    if source.folder:
        return
    instance = state.instances[source.instance]
    if source.is_staged:
        producers: Iterable[Instance] = [instance]
    else:
        target = state.plan.stages[source.stage]
        if instance.step.kind == "fan" and (source.select or "").isdecimal():
            chosen = instance.children[int(source.select or 0) :][:1]
            producers = (each for child in chosen for each in producers_of(descend(child, target), target))
        else:
            producers = producers_of(instance, target)
    yield from (each for each in held_by(state, producers) if each.output == source.output)


def _left_out_of_gather(task: Task) -> bool:
    """Whether a scope around it failed or was dropped, in a `forEach` that has gone on without it."""
    cut_short = False
    for scope in task.ancestors():
        if cut_short and scope.step.kind == "fan" and scope.phase == "Succeeded":
            return True
        cut_short |= scope.ended and scope.phase != "Succeeded"
    return False
