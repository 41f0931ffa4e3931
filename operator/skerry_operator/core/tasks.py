"""The life of a task, from its firing to its end."""

from skerry_model import events, units
from skerry_model.events import Exit
from skerry_operator.core.context import DecisionContext
from skerry_operator.core.facts import ActiveLaunch
from skerry_operator.core.finishing import ends_with_finish
from skerry_operator.core.queue_groups import ending_note
from skerry_operator.core.readiness import ask_for_room, is_ready
from skerry_operator.core.reuse import compare
from skerry_operator.core.state import Instance
from skerry_operator.core.supervision import retry, supervise


def advance_task(context: DecisionContext, task: Instance) -> None:
    queue_group = task.step.queue_group
    if task.flight:
        _watch_clock(context, task, task.flight)
    elif ends_with_finish(context, task):
        return
    elif task.exit:
        _answer_exit(context, task, task.exit)
    elif task.verdict:
        context.end(task, task.verdict, task.reason, task.message)
    elif queue_group and not task.queues and not task.hooks:
        context.consider(context.queue_group_at(queue_group, task))
    elif is_ready(context, task):
        if task.fingerprint is None:
            compare(context, [task])
        else:
            ask_for_room(context, task, [task])


def _watch_clock(context: DecisionContext, task: Instance, flight: ActiveLaunch) -> None:
    if flight.stopping or task.timeout is None or flight.started_at is None:
        return
    if context.is_past(task, flight.started_at + task.timeout):
        message = f"it ran past its timeout of {units.format_seconds(task.timeout)}"
        context.record(events.Stopping(instance=task.id, cause="Timeout", message=message))


def _answer_exit(context: DecisionContext, task: Instance, exit: Exit) -> None:
    """An attempt that was stopped has not succeeded, whatever its exit code."""
    stopped = task.stopped
    if task.verdict and (exit.cause == "Lost" or (stopped and stopped.cause != "Timeout")):
        context.end(task, task.verdict, task.reason, task.message)
    elif stopped and stopped.cause == "Restarted":
        retry(context, task, "Restarted", stopped.message, stopped.not_before)
    elif stopped and exit.cause != "Lost":
        _, newline, last_lines = exit.message.partition("\n")
        changes: dict[str, object] = {
            "cause": stopped.cause,
            "code": None,
            "exceptions": [],
            "message": stopped.message + newline + last_lines,
        }
        supervise(context, task, exit.model_copy(update=changes))
    elif exit.cause:
        hook = f"its {task.hooks[0]} hook failed: " if task.hooks else ""
        supervise(context, task, exit.model_copy(update={"message": hook + exit.message}))
    elif task.step.queue_group is None or context.state.realtime:
        context.end(task, "Succeeded", *ending_note(task))
