"""The way into the core: observations in, events and effects out."""

from collections.abc import Sequence

from skerry_buffer.operations import FileOperation
from skerry_model import events
from skerry_model.events import AnyEvent, Exit
from skerry_model.expressions.expression import ExpressionError
from skerry_operator.core import effects, observations
from skerry_operator.core.context import DecisionContext, QueueGroupInstance
from skerry_operator.core.event_effects import enact, engine_name, engine_of, launch_of, stop_of
from skerry_operator.core.fold import replay
from skerry_operator.core.instances import Instance, Scope, Task
from skerry_operator.core.observations import Observation
from skerry_operator.core.queue_groups import advance_queue_group, join
from skerry_operator.core.queue_loss import handle_queue_loss
from skerry_operator.core.scopes import advance_scope, try_to_begin
from skerry_operator.core.supervision import fail, halt
from skerry_operator.core.tasks import advance_task, finish, launch_task

_REPEATED = FileOperation | effects.Catalogue | effects.Clear | effects.ClosePorts


def recover(commits: Sequence[Sequence[AnyEvent]], now: float) -> DecisionContext:
    """Folds a block's commits, and takes up where they end. The first holds just a beginning or a snapshot."""
    last = commits[-1] if len(commits) > 1 else []
    state = replay(event for commit in commits[:-1] or commits for event in commit)
    context = DecisionContext(state)
    for event in last:
        context.unfinished += [each for each in enact(state, event)[1] if isinstance(each, _REPEATED)]
    context.effects += context.unfinished
    for instance in list(state.instances.values()):
        if isinstance(instance, Task) and instance.launch:
            context.effects.append(effects.Occupy(engine_of(instance, instance.launch.hook), instance.launch.machines))
            context.effects.append(launch_of(state, instance, adopt=True))
            context.effects += [stop_of(state, instance)] if instance.launch.stopping else []
        if not instance.ended:
            context.freeing.note(instance)
            context.consider(instance)
            if instance.step.queue_group:
                context.consider(context.queue_group_at(instance.step.queue_group, instance))
    for input_task in state.input_tasks:
        context.freeing.note(input_task)
    context.now = now
    _run_agenda(context)
    return context


def decide(context: DecisionContext, observation: Observation, now: float) -> None:
    """Adds to the context's events and effects all that follows from the observation."""
    context.now = max(now, context.now)
    _observe(context, observation)
    _run_agenda(context)


def _run_agenda(context: DecisionContext) -> None:
    while context.agenda:
        subject, _ = context.agenda.popitem(last=False)
        if isinstance(subject, QueueGroupInstance):
            advance_queue_group(context, subject)
        elif not subject.ended:
            try:
                _advance(context, subject)
            except ExpressionError as error:
                fail(context, subject, "BadExpression", str(error))
    for freed in context.freeing.due():
        context.record(freed)


def _advance(context: DecisionContext, instance: Instance) -> None:
    if isinstance(instance, Task):
        advance_task(context, instance)
    elif not instance.begun:
        try_to_begin(context, instance)
    elif isinstance(instance, Scope):
        advance_scope(context, instance)


def _observe(context: DecisionContext, seen: Observation) -> None:
    state = context.state
    match seen:
        case observations.TimerFired():
            context.timer_fired(seen.instance)
        case observations.Admitted():
            _admit(context, seen)
        case observations.Refused() if seen.ticket in context.requests:
            for name in context.requests.pop(seen.ticket)[1].engines:
                context.record(events.Exited(instance=name, exit=Exit(cause="CannotStart", message=seen.message)))
        case observations.Preempted():
            instance = state.find_task(seen.instance)
            if instance and instance.launch and not instance.launch.stopping:
                context.record(events.Stopping(instance=instance.id, cause="Preempted", message=seen.message))
        case observations.EngineStarted() | observations.EngineReady() | observations.EngineExited():
            instance = state.find_task(seen.instance)
            if instance is None or instance.launch is None or engine_name(state, instance) != seen.engine:
                return
            if isinstance(seen, observations.EngineExited):
                context.record(events.Exited(instance=instance.id, exit=seen.exit))
            elif isinstance(seen, observations.EngineStarted) and instance.launch.started_at is None:
                context.record(events.Started(instance=instance.id))
            elif isinstance(seen, observations.EngineReady) and instance.addresses != seen.addresses:
                context.record(events.Ready(instance=instance.id, addresses=seen.addresses))
        case observations.DependencyEnded() if seen.block in state.awaited_blocks and not state.root.ended:
            if seen.phase == "Succeeded":
                context.record(events.DependencyMet(block=seen.block, products=seen.products))
            else:
                halt(context, state.root, "Failed", "DependencyFailed", seen.message)
        case observations.Finish() if state.realtime and not state.root.ended and not state.root.finishing:
            finish(context)
        case observations.OutputDamaged():
            halt(context, state.root, "Failed", "OutputDamaged", seen.message, kill=True)
        case observations.QueuesLost():
            handle_queue_loss(context, seen)
        case observations.Cancel():
            halt(context, state.root, "Cancelled", "Cancelled", seen.message, kill=True)


def _admit(context: DecisionContext, grant: observations.Admitted) -> None:
    subject, request = context.requests.get(grant.ticket, (None, None))
    if request is None or request.engines.keys() != grant.machines.keys():  # withdrawn since
        launched = {
            name for name in grant.machines if name in context.state.instances and context.state.instances[name].launch
        }
        context.effects += [effects.Vacate(name) for name in grant.machines if name not in launched]
        return
    context.withdraw(grant.ticket)  # it may have been asked for again since this grant, and must not be granted twice
    tasks = [context.state.task(name) for name in grant.machines]
    if isinstance(subject, QueueGroupInstance):
        join(context, subject, tasks)
    for task in tasks:
        launch_task(context, task, grant.machines[task.id])
