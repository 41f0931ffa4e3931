"""Which of an earlier run's successes a rerun keeps, and why any other runs again."""

from collections.abc import Iterator

from skerry_model import events
from skerry_model.compiler.plan import Plan, Step
from skerry_model.digests import digest
from skerry_model.events import Kept
from skerry_operator.core.context import DecisionContext
from skerry_operator.core.event_effects import published_output
from skerry_operator.core.instances import Task
from skerry_operator.core.state import State
from skerry_operator.core.views import identity_of

_CHANGES = {
    "program": "its program changed",
    "arguments": "its arguments changed",
    "environment": "its environment changed",
    "image": "its image changed",
    "files": "an input file changed",
    "inputs": "an input was made anew",
    "circle": "a stage joined to it by a queue changed",
    "upstream": "a stage before it ran again",
}
_WHEN_FAILED_ONLY = ("files", "inputs", "upstream")
_OTHERWISE = tuple(part for part in _CHANGES if part != "upstream")


def compare(context: DecisionContext, tasks: list[Task]) -> None:
    """Compares tasks with what earlier runs kept. The members of a queue group are all kept, or none is."""
    state = context.state
    prints = {task: _fingerprint(state, task) for task in tasks}
    as_one = tasks[0].step.queue_group and not state.realtime  # what was received cannot be had again
    if as_one:
        together = digest({task.id: [prints[task].get(part) for part in _OTHERWISE] for task in tasks})
        for fingerprint in prints.values():
            fingerprint["circle"] = together
    whys = {task: _why_again(state, task, prints[task]) for task in tasks}
    again = next((task for task in tasks if whys[task] and as_one), None)
    for task in tasks:
        why = whys[task] or (f"it is joined by a queue to {again.id}, which runs again" if again else "")
        kept = state.kept.get(task.id)
        if why and kept:  # it may come out differently, so what reads it must not take it for the same
            prints[task]["run"] = str(state.submission.run)
        shown = why if state.plan.spec.rerun and state.submission.run > 1 else ""
        context.record(events.Compared(instance=task.id, fingerprint=prints[task], reused=not why, why=shown))
        if not why:
            assert kept
            context.end(task, "Succeeded", "Reused", f"it was kept from run {kept.run}")


def _fingerprint(state: State, task: Task) -> dict[str, str]:
    assert task.work
    engine, program = task.work.engine, task.step.program
    files, inputs = {}, {}
    for name, source in task.work.inputs.items():
        origin = source.moves or source
        if source.url or origin.folder:
            files[name] = [origin.folder or state.task(source.instance).result, source.select]
        else:
            identity = identity_of(state.instances[origin.instance], state.plan.stages[origin.stage])
            inputs[name] = [identity, origin.output, source.select]
    if task.step.delivers:
        return {"inputs": digest(inputs)}
    shape = [engine.kind, engine.workers, engine.ranks, engine.python, sorted(engine.outputs)]
    shape += [engine.cache.inputs] if engine.cache else []
    copies = {name: output.copy_of for name, output in program.outputs.items()}
    command = [each if isinstance(each, str) else [each.glob] for each in engine.command or ()]
    return {
        "program": digest([shape, copies, command[:1], program.publishes, program.subscribes]),
        "arguments": digest([command[1:], engine.arguments]),
        "environment": digest([engine.env, engine.pod.get("secrets")]),
        "image": digest(engine.image),
        "files": digest(files),
        "inputs": digest(inputs),
        "upstream": task.work.upstream,
    }


def _why_again(state: State, task: Task, fingerprint: dict[str, str]) -> str:
    kept, rerun = state.kept.get(task.id), state.plan.spec.rerun
    if kept is None or rerun is None:
        return "it has not succeeded before"
    if stale := kept.stale or kept.owed:
        return stale
    # What was freed is made again only when it is read. A queue group's member cannot run alone, so that is too late.
    if task.step.queue_group and not state.realtime and not kept.outputs.keys() >= task.step.program.outputs.keys():
        return "its output was freed"
    parts = _WHEN_FAILED_ONLY if rerun.failed and not kept.unchecked else _OTHERWISE
    return next((_CHANGES[part] for part in parts if kept.fingerprint.get(part) != fingerprint.get(part)), "")


def kept_after(state: State) -> dict[str, Kept]:
    """What a run leaves for the next: its successes, and those of earlier runs that it did not replace."""
    rerun = state.plan.spec.rerun
    compared_all = rerun is not None and not rerun.failed
    kept = {
        name: each.model_copy(update={"owed": each.stale or each.owed, "unchecked": each.unchecked or compared_all})
        for name, each in state.kept.items()
    }
    for task in state.root.tasks():
        if task.work and task.fingerprint and task.phase == "Succeeded":
            kept[task.id] = Kept(
                run=state.kept[task.id].run if task.reused else state.submission.run,
                stage=task.step.stage,
                fingerprint=task.fingerprint,
                identity=task.identity,
                result=task.result,
                sources=task.sources,
                outputs={output: published_output(state, task, output).path for output in task.work.engine.outputs},
                seal=task.seal,
                sizes=task.sizes,
                machine=task.machine,
                image=task.image,
                addresses=task.addresses,
                resumed=task.resumed,
                losses=task.losses,
            )
    return kept


def followers(plan: Plan, stage: str) -> set[str]:
    """The stage, and all that wait for it or are joined to it."""
    reached = set(plan.stages[stage].walk())
    while fresh := {step for step in plan.root.walk() if step not in reached and reached & set(_leaders(step))}:
        reached |= {inner for step in fresh for inner in step.walk()}
    return {step.stage for step in reached}


def _leaders(step: Step) -> Iterator[Step]:
    for link in step.links:
        yield from link.target.walk()
    yield from step.queue_group.members if step.queue_group else ()
