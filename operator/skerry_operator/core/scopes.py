"""The life of a group, a fan and a loop, once it is open."""

import heapq

from skerry_model import events, units
from skerry_operator.core.context import DecisionContext
from skerry_operator.core.firing import may_grow
from skerry_operator.core.halting import halt
from skerry_operator.core.state import Instance
from skerry_operator.core.supervision import fail_scope
from skerry_operator.core.views import Viewpoint

_BREAKER = 20  # a fan-out stops launching once this many instances were dropped and none has succeeded


def advance_scope(context: DecisionContext, scope: Instance) -> None:
    if scope.unended and scope.timeout and scope.begun_at is not None and scope not in context.overdue:
        _watch_clock(context, scope, scope.begun_at + scope.timeout)
    if scope.step.kind == "fan" and not scope.verdict:
        _watch_drops(context, scope)
        _fill_slots(context, scope)
    if scope.unended:
        return
    if scope.parent is None:
        _close_block(context, scope)
    elif scope.verdict and (scope.verdict != "Cancelled" or scope.cancelled):
        context.end(scope, scope.verdict, scope.reason, scope.message)
    elif scope.cancelled:  # it outlived a failure, but was joined by a queue to what did not
        cancelled = next(each for each in scope.children if each.phase == "Cancelled")
        context.end(scope, "Cancelled", cancelled.reason, cancelled.message)
    elif scope.step.kind == "loop":
        _go_round(context, scope)
    elif scope.step.kind == "fan" and _watch_drops(context, scope):
        return
    elif scope.step.kind == "fan" and scope.children and all(each.phase == "Skipped" for each in scope.children):
        context.end(scope, "Skipped", "Skipped", f"every instance was skipped: {scope.children[0].message}")
    else:
        context.end(scope, "Succeeded")


def _watch_clock(context: DecisionContext, scope: Instance, deadline: float) -> None:
    if not context.is_past(scope, deadline):
        return
    context.overdue.add(scope)
    message = f"it ran past its timeout of {units.format_seconds(scope.timeout or 0)}"
    if scope.verdict in (None, "Cancelled"):
        fail_scope(context, scope, "Timeout", message, "Timeout")
    else:  # it has failed already, and what was left to finish has had its time
        halt(context, scope, "Cancelled", "Timeout", f"{scope.id} ran past its timeout", kill=True)


def _watch_drops(context: DecisionContext, fan: Instance) -> bool:
    """Fails a fan that has lost too much. One with a cancelled instance is ending for another's fault."""
    if fan.cancelled:
        return False
    if fan.min_succeeded and fan.whole + fan.unended < fan.min_succeeded:
        fault = f"{fan.min_succeeded} of its {len(fan.children)} instances must succeed, and no more than "
        reason, fault = "TooFewSucceeded", f"{fault}{fan.whole + fan.unended} can"
    elif fan.short and not fan.whole and not fan.unended:
        reason, fault = "AllDropped", "every instance that ran was dropped, or had a stage dropped"
    elif fan.short >= _BREAKER and not fan.whole and fan.min_succeeded is None:
        reason, fault = (
            "AllDropped",
            f"{fan.short} instances were dropped and none has succeeded, so no more are started",
        )
    else:
        return False
    dropped = next((instance for instance in fan.walk() if instance.phase == "Dropped"), None)
    fail_scope(
        context, fan, reason, f"{fault}. The first drop was {dropped.id}: {dropped.message}" if dropped else fault
    )
    return True


def _fill_slots(context: DecisionContext, fan: Instance) -> None:
    waiting = context.awaiting_slot.get(fan, [])
    passed: set[Instance] = set()
    while waiting and len(passed) < (fan.max_parallel or 0) - fan.active:
        instance = fan.children[heapq.heappop(waiting)]
        if not instance.begun and not instance.ended:  # it may have queued twice
            passed.add(instance)
            context.consider(instance)
    if not fan.unended:
        context.awaiting_slot.pop(fan, None)


def _go_round(context: DecisionContext, loop: Instance) -> None:
    step, done = loop.step, loop.iterations
    if step.test and step.tests_before:
        finished = not step.test.evaluate(Viewpoint(context.state, (*loop.place, done), lagging=step))
    else:
        finished = bool(step.test and done and step.test.evaluate(Viewpoint(context.state, (*loop.place, done - 1))))
    at_limit = done >= (loop.max_iterations or 0)
    if finished or context.state.root.finishing or (at_limit and not step.test):
        context.end(loop, "Succeeded")
    elif at_limit and not step.fails_on_limit:
        context.end(loop, "Succeeded", "MaxIterations", f"it stopped after {done} iterations, with its test unmet")
    elif loop.verdict:
        context.end(loop, loop.verdict, loop.reason, loop.message)
    elif at_limit:
        fault = f"its test is still unmet after {done} iterations; raise maxIterations, or set `onLimit: succeed`"
        fail_scope(context, loop, "MaxIterations", fault)
    elif may_grow(context, loop, 1):
        context.record(events.Iterated(instance=loop.id))


def _close_block(context: DecisionContext, block: Instance) -> None:
    state = context.state
    for errand in state.errands:
        halt(context, errand, "Cancelled", "Cancelled", "no stage needs it any more", kill=True)
    if not all(errand.ended for errand in state.errands):
        return
    # A failure inside a group that did not succeed was answered with that group.
    failed = (state.instances[name] for name, ran in state.catches.items() if not ran)
    counted = (
        instance for instance in failed if all(each.phase in ("Succeeded", "Running") for each in instance.ancestors())
    )
    if block.verdict:
        context.end(block, block.verdict, block.reason, block.message)
    elif uncaught := next(counted, None):
        message = f"stage {uncaught.id} failed, and the stage that would catch that did not run: {uncaught.message}"
        context.end(block, "Failed", uncaught.reason, message)
    else:
        context.end(block, "Succeeded")
