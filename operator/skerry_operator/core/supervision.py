"""Handles a failure: resumes, restarts or drops what failed, or halts the scopes around it."""

import math
from collections.abc import Iterator

from skerry_model import events, units
from skerry_model.events import Budget, Exit, Hook
from skerry_model.spec.models import Cause, Rule, Supervision
from skerry_model.status import Phase
from skerry_operator.core.context import DecisionContext, members_of, publishes
from skerry_operator.core.instances import Fan, Instance, Task
from skerry_operator.core.state import TRANSFER

_LONGEST_BACKOFF = 600
_OWN_BUDGETS: dict[Budget, int] = {"lost": 10, "unstarted": 2}
_FAULTS = ("Failed", "Dropped")


def supervise(context: DecisionContext, task: Task, exit: Exit) -> None:
    assert exit.cause
    rule = next((rule for rule in task.step.rules() if _matches(rule, exit)), None)
    # Skerry's own tasks are not the user's to drop or resume: that would lose a product, or an input.
    if task.step.delivers or (task.parent is None and rule and rule.action != "restart"):
        rule = None
    if rule is None and _restart_without_rule(context, task, exit):
        return
    if rule and _apply_rule(context, task, task, rule, exit):
        return
    for scope in list(escalation(task))[1:]:
        rule = next((rule for rule in scope.step.supervision.rules if _matches(rule, exit)), None)
        if rule and scope.parent and _apply_rule(context, task, scope, rule, exit):
            return
    spent = sum(map(len, task.restarts.values()))
    fail(
        context,
        task,
        exit.cause,
        f"after {spent} restart{'s' * (spent > 1)}, {exit.message}" if spent else exit.message,
    )


def fail_scope(context: DecisionContext, scope: Instance, reason: str, message: str, cause: Cause = "Error") -> None:
    """Fails a group, fan or loop for a fault of its own. There is no attempt to restart, so only `stop` answers."""
    exit = Exit(cause=cause)

    def stops(instance: Instance) -> bool:
        actions = (rule.action for rule in instance.step.body.supervision.rules if _matches(rule, exit))
        return instance.is_instance and next(actions, None) == "stop"

    dropping = next(filter(stops, escalation(scope)), None)
    fail(context, scope, reason, message, dropping=dropping, kill=cause == "Timeout")


def _matches(rule: Rule, exit: Exit) -> bool:
    return (
        (exit.cause in rule.causes if rule.causes else exit.cause not in ("Lost", "Preempted"))
        and (not rule.exit_codes or exit.code in rule.exit_codes)
        and (not rule.exceptions or any(name.rpartition(".")[2] in exit.exceptions for name in rule.exceptions))
    )


def _restart_without_rule(context: DecisionContext, task: Task, exit: Exit) -> bool:
    """What is not the program's fault is tried again with no rule, on a budget of its own."""
    if exit.cause == "Preempted":
        retry(context, task, "Preempted", exit.message)
        return True
    budget: Budget = "lost" if exit.cause == "Lost" else "unstarted"
    # A transfer may well work when it is tried again.
    transfer_failed = exit.cause == "Error" and (task.step is TRANSFER or task.step.delivers is not None)
    return (exit.cause == "Lost" or exit.passing or transfer_failed) and _restart(context, task, task, exit, budget)


def _apply_rule(context: DecisionContext, task: Task, scope: Instance, rule: Rule, exit: Exit) -> bool:
    """Carries out the rule on behalf of the scope. False if the failure escalates from there."""
    assert exit.cause
    if rule.action == "resume" and exit.cause in ("Error", "OutOfMemory", "Timeout") and not task.hooks:
        context.record(events.Resumed(instance=task.id))
        return True
    if rule.action == "stop":
        instance = scope if scope.is_instance else scope.parent
        fail(context, task, exit.cause, exit.message, dropping=instance)
        return True
    factor = rule.memory_factor if exit.cause == "OutOfMemory" else None
    return rule.action == "restart" and _restart(context, task, scope, exit, "rules", factor)


def _restart(
    context: DecisionContext,
    task: Task,
    payer: Instance,
    exit: Exit,
    budget: Budget,
    memory_factor: float | None = None,
) -> bool:
    assert task.work and exit.cause
    settings = payer.step.supervision
    # A start takes its whole deadline to fail, so within a window its budget might never be spent.
    window = math.inf if budget == "unstarted" else units.seconds(settings.within)
    recent = sum(context.now - at < window for at in payer.restarts.get(budget, ()))
    if task.final_phase or recent >= _OWN_BUDGETS.get(budget, settings.max_restarts):
        return False
    backoff = _backoff(settings, recent)
    if budget != "rules":  # the first loss is retried at once
        backoff = min(backoff, 30) if recent else 0
    memory = math.ceil((task.memory or task.work.engine.demand.memory) * memory_factor) if memory_factor else None
    decided = events.Retrying(
        instance=task.id,
        not_before=context.now + backoff,
        reason=exit.cause,
        message=exit.message,
        budget=budget,
        payer=payer.id,
        memory=memory,
        hooks=_hooks_due(task, ran=exit.cause != "CannotStart"),
    )
    _retry(context, task, decided, whole_queue_group=exit.passing)
    if exit.cause != "CannotStart":
        _restart_together(context, task)
    return True


def _backoff(settings: Supervision, restarts: int) -> float:
    first, window, budget = units.seconds(settings.backoff), units.seconds(settings.within), settings.max_restarts
    longest: float = _LONGEST_BACKOFF
    if budget and first * (2 ** min(budget, 30) - 1) >= window:
        # Doubling all the way would push restarts out of the window, and a hopeless task would restart for ever.
        longest = min(longest, window / budget / 2)
    return max(first, min(first * 2.0 ** min(restarts, 30), longest))


def _hooks_due(task: Task, *, ran: bool) -> list[Hook]:
    """Each hook is tried once in an island. What never ran adds none, but loses none that is still owed."""
    supervision, due = task.step.supervision, list[Hook]()
    if supervision.before_restart and ran and "beforeRestart" not in task.hooks:
        due.append("beforeRestart")
    if supervision.after_restart and (ran or task.to_prepare):
        due.append("afterRestart")
    return due


def retry(context: DecisionContext, task: Task, reason: str, message: str, not_before: float = 0) -> None:
    """Starts the task again, at no cost to any budget."""
    hooks = _hooks_due(task, ran=False)
    decided = events.Retrying(instance=task.id, not_before=not_before, reason=reason, message=message, hooks=hooks)
    _retry(context, task, decided, whole_queue_group=False)


def _retry(context: DecisionContext, task: Task, decided: events.Retrying, *, whole_queue_group: bool) -> None:
    """A publisher would repeat its messages, so its queue group starts afresh. So does one that did not start whole."""
    joined: list[Task] = []
    if task.step.queue_group and task.queues and not context.state.realtime:
        live = [each for each in members_of(context.queue_group_at(task.step.queue_group, task))[0] if not each.ended]
        if publishes(task) or (whole_queue_group and any(map(publishes, live))):
            joined = [each for each in live if each.queues]
    context.record(decided.model_copy(update={"rejoin": bool(joined)}))
    for other in joined:
        if other is not task:
            rejoin(context, other, f"it is joined by a queue to {task.id}, which restarts")


def rejoin(context: DecisionContext, task: Task, message: str, *, queue_loss: bool = False) -> None:
    """Has the task give up its topics, and start again on fresh ones at no cost to any budget."""
    if task.launch:
        not_before = task.launch.stopping.not_before if task.launch.stopping else 0
        stop = events.Stopping(instance=task.id, cause="Restarted", message=message, not_before=not_before)
        context.record(stop.model_copy(update={"rejoin": True, "queue_loss": queue_loss}))
    else:
        again = events.Retrying(instance=task.id, not_before=task.not_before, reason="Restarted", message=message)
        hooks = _hooks_due(task, ran=False) if task.exit else task.hooks
        context.record(again.model_copy(update={"rejoin": True, "queue_loss": queue_loss, "hooks": hooks}))


def _restart_together(context: DecisionContext, task: Task) -> None:
    """Under `allForOne`, what runs beside the task restarts with it."""
    scopes = [scope for scope in task.ancestors() if scope.step.supervision.strategy == "allForOne"]
    if task.step.supervision.strategy == "allForOne" and task.parent:
        scopes.insert(0, task.parent)
    for other in scopes[0].tasks() if scopes else ():
        if other.launch and not other.launch.stopping and not other.final_phase and not other.step.delivers:
            message = f"{task.id} restarts, and the strategy is allForOne"
            context.record(
                events.Stopping(instance=other.id, cause="Restarted", message=message, not_before=task.not_before)
            )


def halt(
    context: DecisionContext, instance: Instance, final_phase: Phase, reason: str, message: str, *, kill: bool = False
) -> None:
    """The instance starts nothing new. What it runs may finish, unless it is killed."""
    if instance.ended:
        return
    if not instance.begun or (
        instance.step.kind == "task" and not instance.launch and not _keeps_its_exit(instance, final_phase, kill)
    ):
        context.end(instance, final_phase, reason, message)
        return
    was_halted = instance.final_phase is not None
    # Its own failure replaces a cancellation for another's, but a block that its user cancelled stays cancelled.
    if instance.final_phase is None or (
        final_phase in _FAULTS and instance.final_phase not in _FAULTS and instance.parent
    ):
        context.record(events.Halted(instance=instance.id, final_phase=final_phase, reason=reason, message=message))
    if kill and instance.launch and not (instance.launch.stopping and instance.launch.stopping.cause == "Cancelled"):
        context.record(events.Stopping(instance=instance.id, cause="Cancelled", message=message))
    if final_phase in _FAULTS:
        owner = instance.id or "the block"
        reason, message = (
            "Halted",
            f"{owner} {'failed' if final_phase == 'Failed' else 'was dropped'} before this could end",
        )
    for child in instance.children if kill or not was_halted else ():
        if kill or not _outlives_failure(child):
            halt(context, child, "Cancelled", reason, message, kill=kill)


def _keeps_its_exit(task: Instance, final_phase: Phase, kill: bool) -> bool:
    """A task that has exited keeps its own outcome, if it is only halted for another's failure."""
    return isinstance(task, Task) and task.exit is not None and final_phase == "Cancelled" and not kill


def _outlives_failure(instance: Instance) -> bool:
    """A fan's instances share its links, but they do not outlive the fan's own failure."""
    step = instance.step
    return step.delivers is not None or (step.is_outermost and any(link.outcome == "Any" for link in step.links))


def escalation(instance: Instance) -> Iterator[Instance]:
    """The instance, then each scope that its failure reaches, up to one that is caught, dropped or dispensable."""
    for scope in [instance, *instance.ancestors()]:
        yield scope
        if scope.step.caught or scope.final_phase == "Dropped" or _is_dispensable(scope):
            return


def _is_dispensable(instance: Instance) -> bool:
    return isinstance(instance.parent, Fan) and instance.parent.min_succeeded is not None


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
    outer_message = f"{_title(instance)} failed: {message}"
    for scope in path:
        final_phase: Phase = "Dropped" if dropped and scope is path[-1] else "Failed"
        halt(
            context,
            scope,
            final_phase,
            reason,
            message if scope is instance else outer_message,
            kill=kill and scope is instance,
        )
    if dropped:  # nothing that it still runs will be used
        halt(context, path[-1], "Dropped", reason, outer_message, kill=True)


def _title(instance: Instance) -> str:
    return f"the delivery of {instance.step.delivers}" if instance.step.delivers else f"stage {instance.id}"
