"""Takes an instance from waiting for its links to being open, fired or skipped."""

import heapq
from typing import TypeVar

from skerry_model import events, limits
from skerry_model.compiler.binding import NOTHING_AROUND
from skerry_model.compiler.plan import Formula, Step
from skerry_operator.core.context import DecisionContext
from skerry_operator.core.gates import look
from skerry_operator.core.halting import fail
from skerry_operator.core.state import Instance
from skerry_operator.core.views import Viewpoint
from skerry_operator.core.work import evaluate_work

T = TypeVar("T")


def try_to_begin(context: DecisionContext, instance: Instance) -> None:
    state, step, scope = context.state, instance.step, instance.parent
    if scope is None:
        _begin_block(context, instance)
        return
    if not scope.begun:
        return
    view = Viewpoint(state, instance.place)
    gate = look(instance, view)
    if gate.unmet and scope.verdict:
        context.end(instance, "Cancelled", "Halted", gate.unmet)
    elif gate.unmet:
        context.end(instance, "Skipped", "Skipped", gate.unmet)
    elif not gate.open:
        for awaited in gate.awaited:
            context.wait(instance, awaited)
        instance.waits = "Waiting", f"waits for {', '.join(list(dict.fromkeys(each.id for each in gate.awaited))[:5])}"
    elif step.when and not step.when.evaluate(view):
        context.end(instance, "Skipped", "ConditionFalse", "its `when` is false")
    elif scope.max_parallel and scope.active >= scope.max_parallel:
        heapq.heappush(context.awaiting_slot[scope], instance.place[-1])
    elif step.kind == "task":
        work = evaluate_work(instance, gate, view)
        context.record(events.Fired(instance=instance.id, work=work, timeout=_value(step.timeout, view)))
    else:
        _open(context, instance, view)


def _value(formula: Formula[T] | None, view: Viewpoint) -> T | None:
    return formula.evaluate(view) if formula else None


def _open(context: DecisionContext, instance: Instance, view: Viewpoint) -> None:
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
    if len(context.state.instances) + context.state.shelved + more <= limits.INSTANCES:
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
        block.waits = "Waiting", f"waits for the block {', '.join(awaited)} to exist and succeed"
    else:
        context.record(events.Opened())
