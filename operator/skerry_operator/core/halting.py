"""Bringing part of a block to an end, and handing a failure up to whatever answers for it."""

from collections.abc import Iterator

from skerry_model import events
from skerry_model.status import Phase
from skerry_operator.core.context import DecisionContext
from skerry_operator.core.state import Instance

_FAULTS = ("Failed", "Dropped")


def halt(
    context: DecisionContext, instance: Instance, verdict: Phase, reason: str, message: str, *, kill: bool = False
) -> None:
    """The instance starts nothing new. What it runs may finish, unless it is killed."""
    if instance.ended:
        return
    if not instance.begun or (
        instance.step.kind == "task" and not instance.flight and not _awaits_answer(instance, verdict, kill)
    ):
        context.end(instance, verdict, reason, message)
        return
    swept = instance.verdict is not None
    # A fault outweighs being swept up in another's, but a block that its user cancelled stays so.
    if instance.verdict is None or (verdict in _FAULTS and instance.verdict not in _FAULTS and instance.parent):
        context.record(events.Halted(instance=instance.id, verdict=verdict, reason=reason, message=message))
    if kill and instance.flight and not (instance.flight.stopping and instance.flight.stopping.cause == "Cancelled"):
        context.record(events.Stopping(instance=instance.id, cause="Cancelled", message=message))
    if verdict in _FAULTS:
        owner = instance.id or "the block"
        reason, message = (
            "Halted",
            f"{owner} {'failed' if verdict == 'Failed' else 'was dropped'} before this could end",
        )
    for child in instance.children if kill or not swept else ():
        if kill or not _outlives_failure(child):
            halt(context, child, "Cancelled", reason, message, kill=kill)


def _awaits_answer(task: Instance, verdict: Phase, kill: bool) -> bool:
    """A task that has exited keeps what it earned, if it is only swept up in another's failure."""
    return task.exit is not None and verdict == "Cancelled" and not kill


def _outlives_failure(instance: Instance) -> bool:
    """A fan's instances share its links, but they do not outlive the fan's own failure."""
    step = instance.step
    return step.delivers is not None or (step.is_outermost and any(link.outcome == "Any" for link in step.links))


def escalation(instance: Instance) -> Iterator[Instance]:
    """The instance, then each scope that its failure reaches, up to one that is caught, dropped or dispensable."""
    for scope in [instance, *instance.ancestors()]:
        yield scope
        if scope.step.caught or scope.verdict == "Dropped" or _is_dispensable(scope):
            return


def _is_dispensable(instance: Instance) -> bool:
    return instance.parent is not None and instance.parent.min_succeeded is not None


def fail(
    context: DecisionContext,
    instance: Instance,
    reason: str,
    message: str,
    *,
    dropping: Instance | None = None,
    kill: bool = False,
) -> None:
    """Fails the instance and the scopes around it, as far as the one to be dropped or to the end of the escalation."""
    path = list(escalation(instance))
    if dropping:
        path = path[: path.index(dropping) + 1]
    dropped = dropping is not None or _is_dispensable(path[-1])
    told = f"{_title(instance)} failed: {message}"
    for scope in path:
        verdict: Phase = "Dropped" if dropped and scope is path[-1] else "Failed"
        halt(context, scope, verdict, reason, message if scope is instance else told, kill=kill and scope is instance)
    if dropped:  # nothing that it still runs will be used
        halt(context, path[-1], "Dropped", reason, told, kill=True)


def _title(instance: Instance) -> str:
    return f"the delivery of {instance.step.delivers}" if instance.step.delivers else f"stage {instance.id}"
