"""The effects that follow from each event."""

from collections.abc import Iterator
from dataclasses import replace

from skerry_buffer.layout import IslandId, KeptId, OutputId, StoredId
from skerry_buffer.operations import Copy, Discard, MakeFolder, Move, Rescue
from skerry_model import events
from skerry_model.digests import digest
from skerry_model.engine import CLAIM_PREFIX, Claim, EngineConfig, EngineStatus, IslandConfig
from skerry_model.events import AnyEvent, Hook, Source
from skerry_operator.core import effects
from skerry_operator.core.effects import Effect
from skerry_operator.core.fold import apply
from skerry_operator.core.freeing import can_run_again
from skerry_operator.core.instances import Fan, Instance, Task
from skerry_operator.core.state import RECOMPUTE, State
from skerry_operator.core.views import descend, output_id, phase_of
from skerry_operator.core.work import product_id

PRODUCT_MOUNT = "destination"


def enact(state: State, event: AnyEvent) -> tuple[Instance, list[Effect]]:
    """Applies the event, and gives its effects."""
    before = state.find_task(event.instance)
    leaving = engine_name(state, before) if before and before.launch else None
    last_attempt = before.attempt if before else 0
    may_be_written = bool(before and before.may_be_written)
    instance = apply(state, event)
    if isinstance(event, events.Ended):
        return instance, list(_after_end(state, instance))
    if isinstance(event, events.Freed):
        return instance, [Discard(output_id(state, instance, event.stage, event.output))]
    if not isinstance(instance, Task):
        return instance, []
    match event:
        case events.Launched():
            fresh = event.attempt > last_attempt
            old = _leave_island(state, instance, last_attempt, may_be_written) if fresh and last_attempt else []
            return instance, [
                *old,
                launch_of(state, instance, fresh_island=fresh),
                _status_effect(instance, "Starting"),
            ]
        case events.Started():
            return instance, [_status_effect(instance, "Running")]
        case events.Stopping():
            return instance, [stop_of(state, instance)]
        case events.Compared() if not event.reused and instance.id in state.kept:
            stored = state.kept[instance.id].outputs
            return instance, [
                Move(StoredId(stored[name]), at) for name, at in _kept(state, instance).items() if name in stored
            ]
        case events.Exited() if leaving:
            lost_on = event.exit.machine if event.exit.cause == "Lost" else None
            return instance, [
                effects.Vacate(instance.id, lost_on),
                effects.Clear(leaving),
                _status_effect(instance, "Exited"),
            ]
    return instance, []


def engine_name(state: State, task: Task) -> str:
    assert task.launch
    return state.names.engine(task.id, task.attempt, task.launch.hook)


def stop_of(state: State, task: Task) -> effects.Stop:
    assert task.launch and task.launch.stopping
    return effects.Stop(engine_name(state, task), graceful=task.launch.stopping.cause == "Finished")


def _kept(state: State, task: Task) -> dict[str, KeptId]:
    return {name: KeptId(state.names, task.id, name) for name, each in task.step.program.outputs.items() if each.keep}


def _leave_island(state: State, task: Task, attempt: int, may_be_written: bool) -> list[Effect]:
    """Sets aside what must be kept, and discards the rest."""
    moves = [
        Move(IslandId(state.names, task.id, attempt, name), replace(kept, lost=may_be_written))
        for name, kept in _kept(state, task).items()
    ]
    return [*moves, Discard(IslandId(state.names, task.id, attempt))]


def engine_of(task: Task, hook: Hook | None) -> EngineConfig:
    """The task's engine as it would be launched now, but for its name and attempt."""
    assert task.work
    engine = task.work.engine
    if task.memory:
        engine = engine.model_copy(update={"demand": engine.demand.model_copy(update={"memory": task.memory})})
    if task.addresses:  # senders go on using these
        numbers = {name: int(address.rpartition(":")[2]) for name, address in task.addresses.items()}
        ports = {name: port.model_copy(update={"number": numbers[name]}) for name, port in engine.ports.items()}
        engine = engine.model_copy(update={"ports": ports})
    if hook:
        supervision = task.step.supervision
        command = supervision.before_restart if hook == "beforeRestart" else supervision.after_restart
        bare: dict[str, object] = {"python": None, "arguments": {}, "ports": {}, "queues": {}, "cache": None}
        return engine.model_copy(update={"kind": "process", "command": command, **bare})
    return engine.model_copy(update={"queues": engine.queues | task.queues}) if task.queues else engine


def launch_of(state: State, task: Task, *, fresh_island: bool = False, adopt: bool = False) -> effects.Launch:
    assert task.work and task.launch
    inputs, hook = task.work.inputs, task.launch.hook
    engine = engine_of(task, hook).model_copy(update={"name": engine_name(state, task), "attempt": task.attempt})
    outputs, kept = task.step.program.outputs, _kept(state, task)
    island_id = IslandId(state.names, task.id, task.attempt)
    island = IslandConfig(
        path=island_id.path,
        inputs={name: _folder_behind(state, each) for name, each in inputs.items()},
        claims={name: _claim(state, task, name, size) for name, size in task.work.claims.items()},
        claimed=[name for name, each in inputs.items() if state.storage_of(each.stage, each.output)],
        selects={name: each.select for name, each in inputs.items() if each.select is not None},
        optional=[name for name, each in inputs.items() if each.optional],
        outputs=engine.outputs,
        kept={name: each.path for name, each in kept.items()},
        copies={name: each.copy_of for name, each in outputs.items() if each.copy_of},
        allow_empty=[name for name, each in outputs.items() if each.allow_empty or hook],
        irreplaceable=[name for name, each in inputs.items() if _is_irreplaceable(state, each)],
        item=_items_of(task) if kept else "",
        work=digest(task.fingerprint) if kept else "",
        rescued=state.names.rescued if kept else "",
        seal=island_id.seal if engine.outputs and not hook else None,
    )
    if task.step.delivers and (product := product_id(state, task.step.delivers)).is_in_buffer:
        island = island.model_copy(update={"writable": {PRODUCT_MOUNT: product.path}})
        engine = engine.model_copy(update={"arguments": engine.arguments | {"destination": PRODUCT_MOUNT}})
    return effects.Launch(engine, island, island_id.logs(hook), task.launch.machines, fresh_island, adopt)


def _is_irreplaceable(state: State, source: Source) -> bool:
    step = state.plan.stages.get(source.stage)
    return step is not None and not can_run_again(state, step.body)


def _items_of(task: Task) -> str:
    items = [
        scope.items[task.place[scope.step.depth]]
        for scope in task.ancestors()
        if isinstance(scope, Fan) and scope.items
    ]
    return digest(items)


def _folder_behind(state: State, source: Source) -> str:
    return source.folder or output_id(state, state.instances[source.instance], source.stage, source.output).path


def _claim(state: State, task: Task, output: str, size: int) -> Claim:
    name = CLAIM_PREFIX + digest([state.names.uid, state.names.run, task.id, task.attempt, output], 24)
    return Claim(name=name, storage=task.step.program.outputs[output].storage or "", size=size)


def _status_effect(task: Task, phase: str) -> effects.PublishStatus:
    reason, message = "", ""
    if phase == "Exited" and task.exit:
        reason, message = (
            (task.stopped.cause if task.stopped else task.exit.cause) or "",
            task.exit.message,
        )
    if phase == "Exited":
        phase = "Failed" if reason else "Succeeded"
    status = EngineStatus.model_validate(
        {"phase": phase, "attempt": task.attempt, "reason": reason, "message": message}
    )
    return effects.PublishStatus(task.id, status)


def _after_end(state: State, instance: Instance) -> Iterator[Effect]:
    if instance.phase == "Succeeded":
        if isinstance(instance, Task):
            yield from _publish(state, instance)
        elif isinstance(instance, Fan):
            yield from _settle_gather(state, instance)
        elif instance.step.kind == "loop" and instance.children:
            for task, output in instance.step.outputs():
                last = output_id(state, instance.children[-1], task.stage, output, before_end_of=instance)
                yield Move(last, output_id(state, instance, task.stage, output))
    elif instance.step.delivers and instance.attempt and product_id(state, instance.step.delivers).is_in_buffer:
        yield Discard(product_id(state, instance.step.delivers))  # half a product; the whole is still in the buffer
    if isinstance(instance, Task) and instance.attempt:
        yield from _leave_island(state, instance, instance.attempt, instance.may_be_written)
        yield from [effects.ClosePorts(state.names.service(instance.id))] if instance.step.program.ports else ()


def published_output(state: State, task: Task, output: str) -> OutputId:
    task = state.task(task.id.removeprefix(RECOMPUTE))
    return output_id(state, task, task.step.stage if task.parent else task.id, output)


def _publish(state: State, task: Task) -> Iterator[Effect]:
    assert task.work
    for output in (each for each in task.work.engine.outputs if each not in task.freed):
        written = IslandId(state.names, task.id, task.attempt, output)
        published = published_output(state, task, output)
        if task.reason == "Finished":
            yield from _salvage(state, task, output, written, published)
        else:
            yield Move(StoredId(state.kept[task.id].outputs[output]) if task.reused else written, published)
    if task.step.delivers and not task.reused:
        yield effects.Catalogue(product_id(state, task.step.delivers))


def _salvage(state: State, task: Task, output: str, written: IslandId, published: OutputId) -> Iterator[Effect]:
    """A task may be finished at any point between attempts. The first of these places that exists has its data."""
    if aside := _kept(state, task).get(output):
        yield Copy(replace(aside, lost=True), published)
        yield Move(aside, published)
    if not task.may_be_written:
        yield Move(written, published)
    elif aside:
        yield Copy(written, published)
    yield MakeFolder(published)
    if aside:
        yield from (Discard(replace(aside, lost=True)), Discard(aside), Discard(written))


def _settle_gather(state: State, fan: Fan) -> Iterator[Effect]:
    """A gather exists even if it is empty, and holds nothing of an instance that did not come through."""
    for task, output in fan.step.outputs():
        target = task.outermost
        if phase_of(fan, target) != "Succeeded":
            continue
        yield MakeFolder(output_id(state, fan, task.stage, output))
        for instance in fan.children if fan.step is not target else ():
            if instance.begun and phase_of(descend(instance, target), target) not in ("Succeeded", "Skipped"):
                output_of_instance = output_id(state, instance, task.stage, output)
                if task.program.outputs[output].keep:
                    yield Rescue(output_of_instance)
                yield Discard(output_of_instance)
