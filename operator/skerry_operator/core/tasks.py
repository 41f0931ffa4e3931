"""The life of a task, from its firing to its end."""

from skerry_model import events, units
from skerry_model.events import Exit
from skerry_operator.core.context import Turn
from skerry_operator.core.facts import Flight
from skerry_operator.core.finishing import ends_with_finish
from skerry_operator.core.queue_groups import ending_note
from skerry_operator.core.readiness import ask_for_room, is_ready
from skerry_operator.core.reuse import compare
from skerry_operator.core.state import Node
from skerry_operator.core.supervision import retry, supervise


def advance_task(turn: Turn, task: Node) -> None:
    circle = task.step.circle
    if task.flight:
        _watch_clock(turn, task, task.flight)
    elif ends_with_finish(turn, task):
        return
    elif task.exit:
        _answer_exit(turn, task, task.exit)
    elif task.verdict:
        turn.end(task, task.verdict, task.reason, task.message)
    elif circle and not task.queues and not task.hooks:
        turn.consider(turn.meeting(circle, task))
    elif is_ready(turn, task):
        if task.fingerprint is None:
            compare(turn, [task])
        else:
            ask_for_room(turn, task, [task])


def _watch_clock(turn: Turn, task: Node, flight: Flight) -> None:
    if flight.stopping or task.timeout is None or flight.started_at is None:
        return
    if turn.is_past(task, flight.started_at + task.timeout):
        message = f"it ran past its timeout of {units.format_seconds(task.timeout)}"
        turn.record(events.Stopping(node=task.id, cause="Timeout", message=message))


def _answer_exit(turn: Turn, task: Node, exit: Exit) -> None:
    """An attempt that was stopped has not succeeded, whatever its exit code."""
    stopped = task.stopped
    if task.verdict and (exit.cause == "Lost" or (stopped and stopped.cause != "Timeout")):
        turn.end(task, task.verdict, task.reason, task.message)
    elif stopped and stopped.cause == "Restarted":
        retry(turn, task, "Restarted", stopped.message, stopped.not_before)
    elif stopped and exit.cause != "Lost":
        _, newline, last_lines = exit.message.partition("\n")
        changes: dict[str, object] = {
            "cause": stopped.cause,
            "code": None,
            "exceptions": [],
            "message": stopped.message + newline + last_lines,
        }
        supervise(turn, task, exit.model_copy(update=changes))
    elif exit.cause:
        hook = f"its {task.hooks[0]} hook failed: " if task.hooks else ""
        supervise(turn, task, exit.model_copy(update={"message": hook + exit.message}))
    elif task.step.circle is None or turn.state.realtime:
        turn.end(task, "Succeeded", *ending_note(task))
