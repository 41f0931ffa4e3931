"""How a group, a fan or a loop starts its children and ends."""

import heapq
from typing import TypeVar

from skerry_model import events, limits, units
from skerry_model.compiler.binding import NOTHING_AROUND
from skerry_model.compiler.plan import Formula, Step
from skerry_operator.core.context import DecisionContext
from skerry_operator.core.instances import Fan, Instance, Loop, Scope, Task
from skerry_operator.core.links import ExpressionContext, check_links
from skerry_operator.core.supervision import fail, fail_scope, halt
from skerry_operator.core.work import evaluate_work

T = TypeVar("T")
_BREAKER = 20  # a fan-out stops launching once this many instances were dropped and none has succeeded


def try_to_begin(context: DecisionContext, instance: Instance) -> None:
    """Starts an instance of any kind if its scope, links and `when` allow it, or skips it if they never will."""
    state, step, scope = context.state, instance.step, instance.parent
    if scope is None:
        _begin_block(context, instance)
        return
    if not scope.begun:
        return
    view = ExpressionContext(state, instance.place)
    links = check_links(instance, view)
    if links.unmet and scope.final_phase:
        context.end(instance, "Cancelled", "Halted", links.unmet)
    elif links.unmet:
        context.end(instance, "Skipped", "Skipped", links.unmet)
    elif not links.satisfied:
        for awaited in links.awaited:
            context.wait(instance, awaited)
        context.live.waits[instance.id] = (
            "Waiting",
            f"waits for {', '.join(list(dict.fromkeys(each.id for each in links.awaited))[:5])}",
        )
    elif step.when and not step.when.evaluate(view):
        context.end(instance, "Skipped", "ConditionFalse", "its `when` is false")
    elif isinstance(scope, Fan) and scope.max_parallel and scope.active >= scope.max_parallel:
        heapq.heappush(context.awaiting_slot[scope], instance.place[-1])
    elif isinstance(instance, Task):
        work = evaluate_work(instance, links, view)
        context.record(events.Fired(instance=instance.id, work=work, timeout=_value(step.timeout, view)))
    else:
        _open(context, instance, view)


def _value(formula: Formula[T] | None, view: ExpressionContext) -> T | None:
    return formula.evaluate(view) if formula else None


def _open(context: DecisionContext, instance: Instance, view: ExpressionContext) -> None:
    step = instance.step
    items = _value(step.items, view)
    if items and not may_grow(context, instance, len(items)):
        return
    opened = events.Opened(
        instance=instance.id,
        items=items,
        max_parallel=_value(step.max_parallel, view),
        min_succeeded=_value(step.min_succeeded, view),
        max_iterations=_value(step.max_iterations, view),
        timeout=_value(step.timeout, view),
    )
    context.record(opened)


def may_grow(context: DecisionContext, scope: Instance, passes: int) -> bool:
    """Fails a fan or loop that would take the block past its limit."""
    more = passes * _foreseen(scope.step.children[0])
    if len(context.state.instances) + context.state.archived + more <= limits.INSTANCES:
        return True
    fault = f"{more:,} more instances would take the block past its limit of {limits.INSTANCES:,}"
    fail(context, scope, "TooManyInstances", fault)
    return False


def _foreseen(step: Step) -> int:
    """How many instances one of this step will have, with the fans inside it whose lists are constant."""
    inner, items = sum(map(_foreseen, step.children)), step.items
    if items and not (items.links or items.steps or any(each.when for each in step.lineage)):
        inner *= len(items.evaluate(NOTHING_AROUND))
    return 1 + inner


def _begin_block(context: DecisionContext, block: Instance) -> None:
    if awaited := context.state.awaited_blocks:
        context.live.waits[block.id] = "Waiting", f"waits for the block {', '.join(awaited)} to exist and succeed"
    else:
        context.record(events.Opened())


def advance_scope(context: DecisionContext, scope: Scope) -> None:
    if scope.unended and scope.timeout and scope.begun_at is not None and scope not in context.overdue:
        _check_timeout(context, scope, scope.begun_at + scope.timeout)
    if isinstance(scope, Fan) and not scope.final_phase:
        _check_drops(context, scope)
        _fill_slots(context, scope)
    if scope.unended:
        return
    if scope.parent is None:
        _close_block(context, scope)
    elif scope.final_phase and (scope.final_phase != "Cancelled" or scope.cancelled):
        context.end(scope, scope.final_phase, scope.reason, scope.message)
    elif scope.cancelled:  # it outlived a failure, but was joined by a queue to what did not
        cancelled = next(each for each in scope.children if each.phase == "Cancelled")
        context.end(scope, "Cancelled", cancelled.reason, cancelled.message)
    elif isinstance(scope, Loop):
        _iterate(context, scope)
    elif isinstance(scope, Fan) and _check_drops(context, scope):
        return
    elif isinstance(scope, Fan) and scope.children and all(each.phase == "Skipped" for each in scope.children):
        context.end(scope, "Skipped", "Skipped", f"every instance was skipped: {scope.children[0].message}")
    else:
        context.end(scope, "Succeeded")


def _check_timeout(context: DecisionContext, scope: Scope, deadline: float) -> None:
    if not context.is_past(scope, deadline):
        return
    context.overdue.add(scope)
    message = f"it ran past its timeout of {units.format_seconds(scope.timeout or 0)}"
    if scope.final_phase in (None, "Cancelled"):
        fail_scope(context, scope, "Timeout", message, "Timeout")
    else:  # it has failed already, and what was left to finish has had its time
        halt(context, scope, "Cancelled", "Timeout", f"{scope.id} ran past its timeout", kill=True)


def _check_drops(context: DecisionContext, fan: Fan) -> bool:
    """Fails a fan that has lost too much. One with a cancelled instance is ending for another's fault."""
    if fan.cancelled:
        return False
    if fan.min_succeeded and fan.complete + fan.unended < fan.min_succeeded:
        fault = f"{fan.min_succeeded} of its {len(fan.children)} instances must succeed, and no more than "
        reason, fault = "TooFewSucceeded", f"{fault}{fan.complete + fan.unended} can"
    elif fan.incomplete and not fan.complete and not fan.unended:
        reason, fault = "AllDropped", "every instance that ran was dropped, or had a stage dropped"
    elif fan.incomplete >= _BREAKER and not fan.complete and fan.min_succeeded is None:
        reason, fault = (
            "AllDropped",
            f"{fan.incomplete} instances were dropped and none has succeeded, so no more are started",
        )
    else:
        return False
    dropped = next((instance for instance in fan.walk() if instance.phase == "Dropped"), None)
    fail_scope(
        context, fan, reason, f"{fault}. The first drop was {dropped.id}: {dropped.message}" if dropped else fault
    )
    return True


def _fill_slots(context: DecisionContext, fan: Fan) -> None:
    waiting = context.awaiting_slot.get(fan, [])
    passed: set[Instance] = set()
    while waiting and len(passed) < (fan.max_parallel or 0) - fan.active:
        instance = fan.children[heapq.heappop(waiting)]
        if not instance.begun and not instance.ended:  # it may have queued twice
            passed.add(instance)
            context.consider(instance)
    if not fan.unended:
        context.awaiting_slot.pop(fan, None)


def _iterate(context: DecisionContext, loop: Loop) -> None:
    step, done = loop.step, loop.iterations
    if step.test and step.tests_before:
        finished = not step.test.evaluate(ExpressionContext(context.state, (*loop.place, done), lagging=step))
    else:
        finished = bool(
            step.test and done and step.test.evaluate(ExpressionContext(context.state, (*loop.place, done - 1)))
        )
    at_limit = done >= (loop.max_iterations or 0)
    if finished or context.state.root.finishing or (at_limit and not step.test):
        context.end(loop, "Succeeded")
    elif at_limit and not step.fails_on_limit:
        context.end(loop, "Succeeded", "MaxIterations", f"it stopped after {done} iterations, with its test unmet")
    elif loop.final_phase:
        context.end(loop, loop.final_phase, loop.reason, loop.message)
    elif at_limit:
        fault = f"its test is still unmet after {done} iterations; raise maxIterations, or set `onLimit: succeed`"
        fail_scope(context, loop, "MaxIterations", fault)
    elif may_grow(context, loop, 1):
        context.record(events.Iterated(instance=loop.id))


def _close_block(context: DecisionContext, block: Instance) -> None:
    state = context.state
    for input_task in state.input_tasks:
        halt(context, input_task, "Cancelled", "Cancelled", "no stage needs it any more", kill=True)
    if not all(input_task.ended for input_task in state.input_tasks):
        return
    # A failure inside a group that did not succeed was answered with that group.
    failed = (state.instances[name] for name, ran in state.catches.items() if not ran)
    counted = (
        instance for instance in failed if all(each.phase in ("Succeeded", "Running") for each in instance.ancestors())
    )
    if block.final_phase:
        context.end(block, block.final_phase, block.reason, block.message)
    elif uncaught := next(counted, None):
        message = f"stage {uncaught.id} failed, and the stage that would catch that did not run: {uncaught.message}"
        context.end(block, "Failed", uncaught.reason, message)
    else:
        context.end(block, "Succeeded")
