"""How each event changes the state."""

from collections import Counter
from collections.abc import Iterable, Mapping

from skerry_model import events, limits
from skerry_model.counters import counts_a_loss
from skerry_model.digests import digest
from skerry_model.events import AnyEvent
from skerry_model.status import Phase
from skerry_operator.core.instances import ActiveLaunch, Fan, Group, Instance, Loop, Scope, Task
from skerry_operator.core.snapshot import restore
from skerry_operator.core.state import RECOMPUTE, TRANSFER, State
from skerry_operator.core.work import product_id

_EXAMPLES = 5  # of a stage's drops, and of its reasons to run again
_REMADE = "its output was freed, and is needed"


def begin(event: AnyEvent) -> State:
    if isinstance(event, events.Restored):
        return restore(event)
    if not isinstance(event, events.Begun):
        raise ValueError(f"a history cannot start with {event.event}")
    state = State(event.submission)
    state.kept = dict(event.kept)
    return state


def replay(history: Iterable[AnyEvent]) -> State:
    remaining = iter(history)
    state = begin(next(remaining))
    for event in remaining:
        apply(state, event)
    return state


def apply(state: State, event: AnyEvent) -> Instance:
    if isinstance(event, events.InputTaskAdded) and event.instance not in state.instances:
        state.add_input_task(event.instance)
    instance = state.instances[event.instance]
    match event:
        case events.Halted():
            instance.final_phase, instance.reason, instance.message = event.final_phase, event.reason, event.message
        case events.Ended():
            _ended(state, instance, event)
        case events.Freed():
            for task in instance.tasks():
                if event.stage in (task.step.stage, task.id) and task.work and event.output not in task.freed:
                    task.freed = [*task.freed, event.output]
        case _ if isinstance(instance, Task):
            _apply_to_task(state, instance, event)
        case _ if isinstance(instance, Scope):
            _apply_to_scope(state, instance, event)
    return instance


def _apply_to_scope(state: State, scope: Scope, event: AnyEvent) -> None:
    match event:
        case events.DependencyMet():
            state.dependencies[event.block] = event.products
        case events.Opened():
            _opened(state, scope, event)
        case events.Iterated() if isinstance(scope, Loop):
            state.grow(scope.step.children[0], (*scope.place, scope.iterations), scope)
            scope.iterations += 1
        case events.Joined() if isinstance(scope, Group):
            scope.joinings += 1
            for member, queues in event.queues.items():
                state.task(member).queues = queues
        case events.Finishing():
            state.root.finishing = True
        case _:
            raise ValueError(f"{event.event} cannot happen to {scope}")


def _apply_to_task(state: State, task: Task, event: AnyEvent) -> None:
    if isinstance(event, events.Stopping | events.Retrying) and event.queue_loss:
        _note_rerun(state, task, event.message)
    match event:
        case events.Fired():
            _begun(state, task, event.at)
            task.work, task.timeout = event.work, event.timeout
            state.busy[task.step.stage][task] = None
        case events.InputTaskAdded():
            task.work, task.begun_at, task.fingerprint = event.work, event.at, {}
            task.phase, task.reason, task.message = "Pending", "", ""
            task.final_phase, task.ended_at, task.freed = None, None, []
            if task.step is not TRANSFER:
                _note_rerun(state, task, _REMADE)
            task.timeout = state.instances[task.id.removeprefix(RECOMPUTE)].timeout
            state.busy[task.step.stage][task] = None
        case events.Compared():
            _compared(state, task, event)
        case events.Launched():
            _launched(state, task, event)
        case events.Started() if task.launch:
            task.launch.started_at = event.at
        case events.Ready():
            task.addresses = event.addresses
        case events.Stopping() if task.launch:
            task.launch.stopping = event
            if event.rejoin:
                task.queues = {}
        case events.Exited():
            _exited(state, task, event.exit, event.at)
        case events.Resumed() if task.exit:
            task.reason, task.message = "Resumed", (task.stopped or task.exit).message
            task.exit, task.stopped = task.exit.model_copy(update={"cause": None}), None
        case events.Retrying():
            _retrying(state, task, event)
        case _:
            raise ValueError(f"{event.event} cannot happen to {task}")


def _note_rerun(state: State, instance: Instance, why: str) -> None:
    if why not in (reasons := state.stage_totals[instance.step.stage].rerun):
        reasons.append(why)


def _set_phase(state: State, instance: Instance, phase: Phase) -> None:
    if instance.is_instance:
        totals = state.stage_totals[instance.step.stage]
        totals.count(instance.phase, -1)
        totals.count(phase, 1)
    instance.phase = phase


def _note_catches(state: State, ended: Instance) -> None:
    if ended.parent is None:
        return
    if ended.step.caught and ended.phase == "Failed":
        state.catches.setdefault(ended.id, False)
    for link in ended.step.catches if ended.phase not in ("Skipped", "Cancelled") else ():
        if watched := state.at(link.anchor, ended.place):
            state.catches[watched.id] = True


def _begun(state: State, instance: Instance, at: float) -> None:
    instance.begun_at = at
    if isinstance(instance.parent, Fan):
        instance.parent.active += 1


def _opened(state: State, instance: Scope, event: events.Opened) -> None:
    _begun(state, instance, event.at)
    _set_phase(state, instance, "Running")
    instance.timeout = event.timeout
    if isinstance(instance, Fan):
        instance.items, instance.max_parallel = event.items, event.max_parallel
        instance.min_succeeded = event.min_succeeded
    elif isinstance(instance, Loop):
        instance.max_iterations = event.max_iterations
    if instance.step.body.kind == "group":
        totals = state.stage_totals[instance.step.stage]
        totals.started_at = totals.started_at or event.at
    for index in range(len(event.items or ())):
        state.grow(instance.step.children[0], (*instance.place, index), instance)


def _compared(state: State, task: Task, event: events.Compared) -> None:
    task.fingerprint, task.reused = event.fingerprint, event.reused
    totals = state.stage_totals[task.step.stage]
    if event.reused:
        kept = state.kept[task.id]
        task.fingerprint, task.identity, task.result = kept.fingerprint, kept.identity, kept.result
        task.sources, task.sizes, task.machine, task.image = (
            kept.sources,
            kept.sizes,
            kept.machine,
            kept.image,
        )
        task.addresses, task.seal = kept.addresses, kept.seal
        task.freed = [output for output in task.step.program.outputs if output not in kept.outputs]
        task.resumed, task.losses = kept.resumed, kept.losses
        totals.counters = add_up([totals.counters, kept.losses])
        totals.reused += 1
    elif event.why and event.why not in totals.rerun and len(totals.rerun) < _EXAMPLES:
        totals.rerun.append(event.why)


def _launched(state: State, task: Task, event: events.Launched) -> None:
    task.may_be_written &= event.attempt == task.attempt
    task.attempt, task.prepared = event.attempt, False
    task.launch = ActiveLaunch(event.hook, event.machines)
    task.reason, task.message = "", ""
    _set_phase(state, task, "Running")
    totals = state.stage_totals[task.step.stage]
    totals.attempts += event.hook is None
    totals.started_at = totals.started_at or event.at


def _exited(state: State, task: Task, exit: events.Exit, at: float) -> None:
    launch, task.launch = task.launch, None
    task.ran_for = at - launch.started_at if launch and launch.started_at is not None else None
    task.exit, task.stopped = exit, launch.stopping if launch else None
    if exit.cause == "Lost":
        task.lost_on, task.may_be_written = exit.machine, True
    totals = state.stage_totals[task.step.stage]
    totals.counters = add_up([totals.counters, exit.counters])
    if losses := {name: amount for name, amount in exit.counters.items() if counts_a_loss(name)}:
        task.losses = add_up([task.losses, losses])
    if launch and launch.hook and exit.cause is None and launch.stopping is None:
        task.exit, task.hooks, task.prepared = None, task.hooks[1:], launch.hook == "afterRestart"
    if launch and not launch.hook and exit.cause == "CannotStart":
        totals.attempts -= 1


def add_up(counters: Iterable[Mapping[str, int]]) -> dict[str, int]:
    total = Counter[str]()
    for each in counters:
        total.update(each)
    if len(total) <= limits.COUNTERS:
        return dict(total)
    return dict(sorted(total.items(), key=lambda each: not counts_a_loss(each[0]))[: limits.COUNTERS])


def _retrying(state: State, task: Task, event: events.Retrying) -> None:
    task.exit, task.stopped = None, None
    task.to_prepare |= "afterRestart" in event.hooks
    task.prepared &= not event.hooks
    task.retried_at, task.not_before, task.hooks = event.at, event.not_before, event.hooks
    task.reason, task.message, task.memory = event.reason, event.message, event.memory or task.memory
    if event.rejoin:
        task.queues = {}
    if event.budget:
        payer = task if event.payer is None else state.instances[event.payer]
        payer.restarts.setdefault(event.budget, []).append(event.at)
    _set_phase(state, task, "Pending")


def _ended(state: State, instance: Instance, event: events.Ended) -> None:
    if isinstance(instance, Task):
        _task_ended(state, instance, event)
    _set_phase(state, instance, event.phase)
    instance.reason, instance.message, instance.ended_at = event.reason, event.message, event.at
    _note_catches(state, instance)

    totals = state.stage_totals[instance.step.stage]
    totals.ended_at = event.at
    if event.phase == "Failed":
        totals.failure = totals.failure or (event.reason, event.message)
    if event.phase == "Dropped" and len(totals.dropped) < _EXAMPLES:
        totals.dropped[instance.id] = event.message
    if parent := instance.parent:
        has_drops = event.phase == "Dropped" or (isinstance(instance, Scope) and instance.has_drops)
        parent.unended -= 1
        parent.cancelled += event.phase == "Cancelled"
        if isinstance(parent, Fan):
            parent.active -= instance.begun
            parent.complete += event.phase == "Succeeded" and not has_drops
            parent.incomplete += has_drops
        else:
            parent.has_drops |= has_drops


def _task_ended(state: State, task: Task, event: events.Ended) -> None:
    if event.phase == "Succeeded" and not task.exit and not task.reused and task.work:  # finished between attempts
        task.identity = digest([task.fingerprint, state.submission.run])
    if event.phase == "Succeeded" and task.exit:
        task.result, task.sources = task.exit.result, task.exit.sources
        task.identity = digest([task.fingerprint, task.sources])
        made = state.task(task.id.removeprefix(RECOMPUTE))
        made.sizes, made.machine, made.image, made.freed = (
            task.exit.sizes,
            task.exit.machine,
            task.exit.image,
            [],
        )
        made.seal = task.exit.seal
        if task.step.delivers:
            task.result = product_id(state, task.step.delivers).location
    task.exit, task.stopped = None, None
    task.resumed |= event.reason == "Resumed"
    state.stage_totals[task.step.stage].resumed += task.resumed
    state.busy[task.step.stage].pop(task, None)
