"""Gets a fired task to the point of launch."""

from skerry_model import events, units
from skerry_model.events import Exit, Hook
from skerry_operator.core.consequences import engine_of
from skerry_operator.core.effects import Request
from skerry_operator.core.state import Node
from skerry_operator.core.turn import Meeting, Turn
from skerry_operator.core.work import staging_work


def next_hook(task: Node) -> Hook | None:
    return task.hooks[0] if task.hooks else None


def is_ready(turn: Turn, task: Node) -> bool:
    """Whether its back-off is over and its inputs are there. Sends for those that are not."""
    if task.flight or task.exit or task.verdict:
        return False
    if next_hook(task) != "beforeRestart" and not turn.is_past(task, task.not_before):
        pause = units.format_seconds(task.not_before - (task.retried_at or 0))
        task.waits = "BackOff", f"restarts after a pause of {pause}, since {task.message}"
        return False
    return _are_staged(turn, task)


def _are_staged(turn: Turn, task: Node) -> bool:
    assert task.work
    staged = True
    for name, source in task.work.inputs.items():
        if source.url is None:
            continue
        errand = turn.state.nodes.get(source.node)
        if errand is None or _failed_before_retry(errand, task):
            errand = turn.record(events.Sent(node=source.node, work=staging_work(turn.state, source, task.work.engine)))
        if not errand.ended:
            turn.wait(task, errand)
            task.waits, staged = ("Staging", f"waits for its input {name!r} to be staged"), False
        elif errand.phase != "Succeeded":
            message = f"its input {name!r} could not be staged: {errand.message}"
            turn.record(events.Exited(node=task.id, exit=Exit(cause="CannotStart", message=message)))
            return False
    return staged


def _failed_before_retry(errand: Node, task: Node) -> bool:
    if errand.ended_at is None or errand.phase == "Succeeded" or task.retried_at is None:
        return False
    return errand.ended_at <= task.retried_at


def ask_for_room(turn: Turn, subject: Node | Meeting, tasks: list[Node]) -> None:
    ticket = subject.id if isinstance(subject, Node) else subject.ticket
    engines = {task.id: engine_of(task, next_hook(task)) for task in tasks}
    since = min(task.begun_at or 0 for task in tasks)
    turn.request(subject, Request(ticket, engines, since, frozenset(task.shuns for task in tasks if task.shuns)))
    for task in tasks:
        task.waits = "Queued", ticket


def launch(turn: Turn, task: Node, machines: list[str]) -> None:
    hook = next_hook(task)
    attempt = task.attempt if hook == "beforeRestart" or task.prepared else task.attempt + 1
    turn.record(events.Launched(node=task.id, attempt=attempt, hook=hook, machines=machines))
