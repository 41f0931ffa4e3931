"""Bringing part of a block to an end, and handing a failure up to whatever answers for it."""

from collections.abc import Iterator

from skerry_model import events
from skerry_model.status import Phase
from skerry_operator.core.context import Turn
from skerry_operator.core.state import Node

_FAULTS = ("Failed", "Dropped")


def halt(turn: Turn, node: Node, verdict: Phase, reason: str, message: str, *, kill: bool = False) -> None:
    """The node starts nothing new. What it runs may finish, unless it is killed."""
    if node.ended:
        return
    if not node.begun or (node.step.kind == "task" and not node.flight and not _awaits_answer(node, verdict, kill)):
        turn.end(node, verdict, reason, message)
        return
    swept = node.verdict is not None
    # A fault outweighs being swept up in another's, but a block that its user cancelled stays so.
    if node.verdict is None or (verdict in _FAULTS and node.verdict not in _FAULTS and node.parent):
        turn.record(events.Halted(node=node.id, verdict=verdict, reason=reason, message=message))
    if kill and node.flight and not (node.flight.stopping and node.flight.stopping.cause == "Cancelled"):
        turn.record(events.Stopping(node=node.id, cause="Cancelled", message=message))
    if verdict in _FAULTS:
        owner = node.id or "the block"
        reason, message = (
            "Halted",
            f"{owner} {'failed' if verdict == 'Failed' else 'was dropped'} before this could end",
        )
    for child in node.children if kill or not swept else ():
        if kill or not _outlives_failure(child):
            halt(turn, child, "Cancelled", reason, message, kill=kill)


def _awaits_answer(task: Node, verdict: Phase, kill: bool) -> bool:
    """A task that has exited keeps what it earned, if it is only swept up in another's failure."""
    return task.exit is not None and verdict == "Cancelled" and not kill


def _outlives_failure(node: Node) -> bool:
    """A fan's instances share its links, but they do not outlive the fan's own failure."""
    step = node.step
    return step.delivers is not None or (step.is_outermost and any(link.outcome == "Any" for link in step.links))


def escalation(node: Node) -> Iterator[Node]:
    """The node, then each scope that its failure reaches, up to one that is caught, dropped or dispensable."""
    for scope in [node, *node.ancestors()]:
        yield scope
        if scope.step.caught or scope.verdict == "Dropped" or _is_dispensable(scope):
            return


def _is_dispensable(node: Node) -> bool:
    return node.parent is not None and node.parent.min_succeeded is not None


def fail(
    turn: Turn, node: Node, reason: str, message: str, *, dropping: Node | None = None, kill: bool = False
) -> None:
    """Fails the node and the scopes around it, as far as the one to be dropped or to the end of the escalation."""
    path = list(escalation(node))
    if dropping:
        path = path[: path.index(dropping) + 1]
    dropped = dropping is not None or _is_dispensable(path[-1])
    told = f"{_title(node)} failed: {message}"
    for scope in path:
        verdict: Phase = "Dropped" if dropped and scope is path[-1] else "Failed"
        halt(turn, scope, verdict, reason, message if scope is node else told, kill=kill and scope is node)
    if dropped:  # nothing that it still runs will be used
        halt(turn, path[-1], "Dropped", reason, told, kill=True)


def _title(node: Node) -> str:
    return f"the delivery of {node.step.delivers}" if node.step.delivers else f"stage {node.id}"
