"""Gets a fired task to the point of launch."""

from collections.abc import Iterator

from skerry_model import events, units
from skerry_model.events import Exit, Hook, Source
from skerry_operator.core.context import DecisionContext, QueueGroupInstance
from skerry_operator.core.effects import Request
from skerry_operator.core.event_effects import engine_of
from skerry_operator.core.freeing import can_run_again
from skerry_operator.core.state import REMAKING, STAGING, Instance
from skerry_operator.core.views import producers_of
from skerry_operator.core.work import remaking_work, staging_work


class _Gone(Exception):
    """An input cannot be had."""


def next_hook(task: Instance) -> Hook | None:
    return task.hooks[0] if task.hooks else None


def is_ready(context: DecisionContext, task: Instance) -> bool:
    """Whether its back-off is over and its inputs are there. Sends for those that are not."""
    if task.flight or task.exit or task.verdict:
        return False
    if next_hook(task) != "beforeRestart" and not context.is_past(task, task.not_before):
        pause = units.format_seconds(task.not_before - (task.retried_at or 0))
        task.waits = "BackOff", f"restarts after a pause of {pause}" + (task.message and f", since {task.message}")
        return False
    assert task.work
    # Every errand is sent before any is waited for, so that they run side by side.
    try:
        errands = [
            (name, each) for name, source in task.work.inputs.items() for each in _send_for(context, task, source)
        ]
    except _Gone as gone:
        context.record(events.Exited(instance=task.id, exit=Exit(cause="CannotStart", message=str(gone))))
        return False
    for name, errand in reversed(errands):
        verb = "staged" if errand.step is STAGING else "made again"
        if not errand.ended:
            context.wait(task, errand)
            task.waits = "Staging", f"waits for its input {name!r} to be {verb}"
            return False
        if errand.phase != "Succeeded":
            message = f"its input {name!r} could not be {verb}: {errand.message}"
            context.record(events.Exited(instance=task.id, exit=Exit(cause="CannotStart", message=message)))
            return False
    return True


def _send_for(context: DecisionContext, task: Instance, source: Source) -> Iterator[Instance]:
    """The errands that an input needs. Only a URL is needed to tell whether the task must run at all."""
    assert task.work
    state = context.state
    if source.url or (source.moves and task.fingerprint is not None):
        errand = state.instances.get(source.instance)
        if errand is None or errand.freed or _failed_before_retry(errand, task):
            errand = context.record(
                events.Sent(instance=source.instance, work=staging_work(state, source, task.work.engine))
            )
        yield errand
    elif state.kept and task.fingerprint is not None and not source.folder:
        for producer in producers_of(state.instances[source.instance], state.plan.stages[source.stage]):
            if source.output in producer.freed and not can_run_again(state, producer.step):
                name = f"{source.stage}.{source.output}"
                raise _Gone(f"{name} has left the buffer and cannot be made again; read its product by `url` instead")
            if source.output in producer.freed:
                errand = state.instances.get(name := REMAKING + producer.id)
                if errand is None or errand.phase == "Succeeded" or _failed_before_retry(errand, task):
                    errand = context.record(events.Sent(instance=name, work=remaking_work(producer, name)))
                yield errand


def _failed_before_retry(errand: Instance, task: Instance) -> bool:
    if errand.ended_at is None or errand.phase == "Succeeded" or task.retried_at is None:
        return False
    return errand.ended_at <= task.retried_at


def ask_for_room(context: DecisionContext, subject: Instance | QueueGroupInstance, tasks: list[Instance]) -> None:
    ticket = subject.id if isinstance(subject, Instance) else subject.ticket
    engines = {task.id: engine_of(task, next_hook(task)) for task in tasks}
    since = min(task.begun_at or 0 for task in tasks)
    context.request(subject, Request(ticket, engines, since, frozenset(task.shuns for task in tasks if task.shuns)))
    for task in tasks:
        task.waits = "Queued", ticket


def launch(context: DecisionContext, task: Instance, machines: list[str]) -> None:
    hook = next_hook(task)
    attempt = task.attempt if hook == "beforeRestart" or task.prepared else task.attempt + 1
    context.record(events.Launched(instance=task.id, attempt=attempt, hook=hook, machines=machines))
