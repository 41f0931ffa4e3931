"""Takes a node from waiting for its links to being open, fired or skipped."""

import heapq
from typing import TypeVar

from skerry_model import events, limits
from skerry_model.compiler.binding import NOTHING_AROUND
from skerry_model.compiler.plan import Formula, Step
from skerry_operator.core.context import Turn
from skerry_operator.core.gates import look
from skerry_operator.core.halting import fail
from skerry_operator.core.state import Node
from skerry_operator.core.views import Viewpoint
from skerry_operator.core.work import evaluate_work

T = TypeVar("T")


def try_to_begin(turn: Turn, node: Node) -> None:
    state, step, scope = turn.state, node.step, node.parent
    if scope is None:
        _begin_block(turn, node)
        return
    if not scope.begun:
        return
    view = Viewpoint(state, node.place)
    gate = look(node, view)
    if gate.unmet and scope.verdict:
        turn.end(node, "Cancelled", "Halted", gate.unmet)
    elif gate.unmet:
        turn.end(node, "Skipped", "Skipped", gate.unmet)
    elif not gate.open:
        for awaited in gate.awaited:
            turn.wait(node, awaited)
        node.waits = "Waiting", f"waits for {', '.join(list(dict.fromkeys(each.id for each in gate.awaited))[:5])}"
    elif step.when and not step.when.evaluate(view):
        turn.end(node, "Skipped", "ConditionFalse", "its `when` is false")
    elif scope.max_parallel and scope.active >= scope.max_parallel:
        heapq.heappush(turn.turnstiles[scope], node.place[-1])
    elif step.kind == "task":
        work = evaluate_work(node, gate, view)
        turn.record(events.Fired(node=node.id, work=work, timeout=_value(step.timeout, view)))
    else:
        _open(turn, node, view)


def _value(formula: Formula[T] | None, view: Viewpoint) -> T | None:
    return formula.evaluate(view) if formula else None


def _open(turn: Turn, node: Node, view: Viewpoint) -> None:
    step = node.step
    items = _value(step.items, view)
    if items and not may_grow(turn, node, len(items)):
        return
    opened = events.Opened(
        node=node.id,
        items=items,
        max_parallel=_value(step.max_parallel, view),
        min_succeeded=_value(step.min_succeeded, view),
        max_iterations=_value(step.max_iterations, view),
        timeout=_value(step.timeout, view),
    )
    turn.record(opened)


def may_grow(turn: Turn, scope: Node, passes: int) -> bool:
    """Fails a fan or loop that would take the block past its limit."""
    more = passes * _foreseen(scope.step.children[0])
    if len(turn.state.nodes) + turn.state.shelved + more <= limits.INSTANCES:
        return True
    fault = f"{more:,} more instances would take the block past its limit of {limits.INSTANCES:,}"
    fail(turn, scope, "TooManyInstances", fault)
    return False


def _foreseen(step: Step) -> int:
    """How many nodes one of this step will have, with the fans inside it whose lists are constant."""
    inner, items = sum(map(_foreseen, step.children)), step.items
    if items and not (items.links or items.steps or any(each.when for each in step.lineage)):
        inner *= len(items.evaluate(NOTHING_AROUND))
    return 1 + inner


def _begin_block(turn: Turn, block: Node) -> None:
    if awaited := turn.state.awaited_blocks:
        block.waits = "Waiting", f"waits for the block {', '.join(awaited)} to exist and succeed"
    else:
        turn.record(events.Opened())
