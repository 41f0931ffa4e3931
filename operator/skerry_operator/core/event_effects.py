"""The effects that follow from each event."""

from collections.abc import Iterator

from skerry_model import events
from skerry_model.engine import CLAIM_PREFIX, HAUNTED, Claim, EngineConfig, EngineStatus, IslandConfig
from skerry_model.events import AnyEvent, Hook, Source
from skerry_operator.core import effects
from skerry_operator.core.effects import Effect
from skerry_operator.core.fold import apply
from skerry_operator.core.freeing import can_run_again
from skerry_operator.core.names import digest
from skerry_operator.core.state import REMAKING, Node, State
from skerry_operator.core.views import descend, folder_of, phase_of
from skerry_operator.core.work import product_folder

PRODUCT_MOUNT = "destination"


def enact(state: State, event: AnyEvent) -> tuple[Node, list[Effect]]:
    """Applies the event, and gives its effects."""
    before = state.nodes.get(event.node)
    leaving = engine_name(state, before) if before and before.flight else None
    last_attempt = before.attempt if before else 0
    haunted = bool(before and before.haunted)
    node = apply(state, event)
    match event:
        case events.Launched():
            fresh = event.attempt > last_attempt
            old = _leave_island(state, node, last_attempt, haunted) if fresh and last_attempt else []
            return node, [*old, launch_of(state, node, fresh_island=fresh), _announce(node, "Starting")]
        case events.Started():
            return node, [_announce(node, "Running")]
        case events.Stopping():
            return node, [stop_of(state, node)]
        case events.Compared() if not event.reused and node.id in state.kept:
            stored = state.kept[node.id].outputs
            return node, [effects.Move(stored[name], at) for name, at in _kept(state, node).items() if name in stored]
        case events.Exited() if leaving:
            lost_on = event.exit.machine if event.exit.cause == "Lost" else None
            return node, [effects.Vacate(node.id, lost_on), effects.Clear(leaving), _announce(node, "Exited")]
        case events.Ended():
            return node, list(_after_end(state, node))
        case events.Freed():
            return node, [effects.Discard(folder_of(state, node, event.stage, event.output))]
    return node, []


def engine_name(state: State, node: Node) -> str:
    assert node.flight
    return state.names.engine(node.id, node.attempt, node.flight.hook)


def stop_of(state: State, node: Node) -> effects.Stop:
    assert node.flight and node.flight.stopping
    return effects.Stop(engine_name(state, node), patient=node.flight.stopping.cause == "Finished")


def _kept(state: State, task: Node) -> dict[str, str]:
    return {name: state.names.kept(task.id, name) for name, each in task.step.program.outputs.items() if each.keep}


def _leave_island(state: State, task: Node, attempt: int, haunted: bool) -> list[Effect]:
    """Sets aside what must be kept, and discards the rest."""
    island, suffix = state.names.island(task.id, attempt), HAUNTED if haunted else ""
    moves = [effects.Move(f"{island}/out/{name}", folder + suffix) for name, folder in _kept(state, task).items()]
    return [*moves, effects.Discard(island)]


def engine_of(node: Node, hook: Hook | None) -> EngineConfig:
    """The task's engine as it would be launched now, but for its name and attempt."""
    assert node.work
    engine = node.work.engine
    if node.memory:
        engine = engine.model_copy(update={"demand": engine.demand.model_copy(update={"memory": node.memory})})
    if node.addresses:  # senders go on using these
        numbers = {name: int(address.rpartition(":")[2]) for name, address in node.addresses.items()}
        ports = {name: port.model_copy(update={"number": numbers[name]}) for name, port in engine.ports.items()}
        engine = engine.model_copy(update={"ports": ports})
    if hook:
        supervision = node.step.supervision
        command = supervision.before_restart if hook == "beforeRestart" else supervision.after_restart
        bare: dict[str, object] = {"python": None, "arguments": {}, "ports": {}, "queues": {}, "cache": None}
        return engine.model_copy(update={"kind": "process", "command": command, **bare})
    return engine.model_copy(update={"queues": engine.queues | node.queues}) if node.queues else engine


def launch_of(state: State, node: Node, *, fresh_island: bool = False, adopt: bool = False) -> effects.Launch:
    assert node.work and node.flight
    inputs, hook = node.work.inputs, node.flight.hook
    engine = engine_of(node, hook).model_copy(update={"name": engine_name(state, node), "attempt": node.attempt})
    outputs, kept = node.step.program.outputs, _kept(state, node)
    island = IslandConfig(
        path=state.names.island(node.id, node.attempt),
        inputs={name: _folder_behind(state, each) for name, each in inputs.items()},
        claims={name: _claim(state, node, name, size) for name, size in node.work.claims.items()},
        claimed=[name for name, each in inputs.items() if state.storage_of(each.stage, each.output)],
        selects={name: each.select for name, each in inputs.items() if each.select is not None},
        optional=[name for name, each in inputs.items() if each.optional],
        outputs=engine.outputs,
        kept=kept,
        copies={name: each.copy_of for name, each in outputs.items() if each.copy_of},
        allow_empty=[name for name, each in outputs.items() if each.allow_empty or hook],
        irreplaceable=[name for name, each in inputs.items() if _is_irreplaceable(state, each)],
        item=_items_of(node) if kept else "",
        work=digest(node.fingerprint) if kept else "",
        rescued=state.names.rescued if kept else "",
        seal=state.names.seal(node.id, node.attempt) if engine.outputs and not hook else None,
    )
    if node.step.delivers and "://" not in (folder := product_folder(state, node.step.delivers)):
        island = island.model_copy(update={"writable": {PRODUCT_MOUNT: folder}})
        engine = engine.model_copy(update={"arguments": engine.arguments | {"destination": PRODUCT_MOUNT}})
    logs = state.names.logs(node.id, node.attempt, hook)
    return effects.Launch(engine, island, logs, node.flight.machines, fresh_island, adopt)


def _is_irreplaceable(state: State, source: Source) -> bool:
    step = state.plan.stages.get(source.stage)
    return step is not None and not can_run_again(state, step.body)


def _items_of(task: Node) -> str:
    items = [scope.items[task.place[scope.step.depth]] for scope in task.ancestors() if scope.items]
    return digest(items)


def _folder_behind(state: State, source: Source) -> str:
    return source.folder or folder_of(state, state.nodes[source.node], source.stage, source.output)


def _claim(state: State, node: Node, output: str, size: int) -> Claim:
    name = CLAIM_PREFIX + digest([state.names.uid, state.names.run, node.id, node.attempt, output], 24)
    return Claim(name=name, storage=node.step.program.outputs[output].storage or "", size=size)


def _announce(node: Node, phase: str) -> effects.Announce:
    reason, message = "", ""
    if phase == "Exited" and node.exit:
        reason, message = (node.stopped.cause if node.stopped else node.exit.cause) or "", node.exit.message
    if phase == "Exited":
        phase = "Failed" if reason else "Succeeded"
    status = EngineStatus.model_validate(
        {"phase": phase, "attempt": node.attempt, "reason": reason, "message": message}
    )
    return effects.Announce(node.id, status)


def _after_end(state: State, node: Node) -> Iterator[Effect]:
    if node.phase == "Succeeded":
        if node.step.kind == "task":
            yield from _publish(state, node)
        elif node.step.kind == "fan":
            yield from _settle_gather(state, node)
        elif node.step.kind == "loop" and node.children:
            for task, output in node.step.outputs():
                last = folder_of(state, node.children[-1], task.stage, output, before_end_of=node)
                yield effects.Move(last, folder_of(state, node, task.stage, output))
    elif node.step.delivers and "://" not in (folder := product_folder(state, node.step.delivers)) and node.attempt:
        yield effects.Discard(folder)  # half a product; the whole is still in the buffer
    if node.attempt:
        yield from _leave_island(state, node, node.attempt, node.haunted)
        yield from [effects.ClosePorts(state.names.service(node.id))] if node.step.program.ports else ()


def published_folder(state: State, task: Node, output: str) -> str:
    task = state.nodes[task.id.removeprefix(REMAKING)]
    return folder_of(state, task, task.step.stage if task.parent else task.id, output)


def _publish(state: State, node: Node) -> Iterator[Effect]:
    assert node.work
    for output in (each for each in node.work.engine.outputs if each not in node.freed):
        written = f"{state.names.island(node.id, node.attempt)}/out/{output}"
        published = published_folder(state, node, output)
        if node.reason == "Finished":
            yield from _salvage(state, node, output, written, published)
        else:
            yield effects.Move(state.kept[node.id].outputs[output] if node.reused else written, published)
    if node.step.delivers and not node.reused:
        yield effects.Catalogue(node.step.delivers, product_folder(state, node.step.delivers))


def _salvage(state: State, task: Node, output: str, written: str, published: str) -> Iterator[Effect]:
    """A task may be finished at any point between attempts. The first of these places that exists has its data."""
    if aside := _kept(state, task).get(output):
        yield effects.Copy(aside + HAUNTED, published)
        yield effects.Move(aside, published)
    if not task.haunted:
        yield effects.Move(written, published)
    elif aside:
        yield effects.Copy(written, published)
    yield effects.MakeFolder(published)
    yield from (effects.Discard(each) for each in ([aside + HAUNTED, aside, written] if aside else ()))


def _settle_gather(state: State, fan: Node) -> Iterator[Effect]:
    """A gather exists even if it is empty, and holds nothing of an instance that did not come through."""
    for task, output in fan.step.outputs():
        target = task.outermost
        if phase_of(fan, target) != "Succeeded":
            continue
        yield effects.MakeFolder(folder_of(state, fan, task.stage, output))
        for instance in fan.children if fan.step is not target else ():
            if instance.begun and phase_of(descend(instance, target), target) not in ("Succeeded", "Skipped"):
                folder = folder_of(state, instance, task.stage, output)
                if task.program.outputs[output].keep:
                    yield effects.Rescue(folder, state.names.rescued_as(folder))
                yield effects.Discard(folder)
