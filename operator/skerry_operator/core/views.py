"""What one node sees of another: its phase, its result, its outputs' folders and its identity."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import TypeVar

from pydantic import JsonValue

from skerry_model.compiler.plan import Link, Step, Variable
from skerry_model.status import Phase
from skerry_operator.core.names import digest, file_name
from skerry_operator.core.state import Node, State

T = TypeVar("T")


def descend(node: Node, target: Step) -> Node:
    """Follows what has succeeded down to the target, as far as the first fan. A loop shows its last iteration."""
    while node.phase == "Succeeded" and node.step.stage != target.stage and node.step.kind != "fan" and node.children:
        if node.step.kind == "loop":
            node = node.children[-1]
        else:
            node = next(child for child in node.children if child.step in target.lineage)
    return node


def producers_of(node: Node, target: Step) -> Iterator[Node]:
    """The tasks whose outputs make up what is seen of the target at this node."""
    if node.phase == "Succeeded" and node.step.kind == "task":
        yield node
    elif node.phase == "Succeeded" and node.step.kind == "fan":
        for instance in node.children:
            yield from producers_of(descend(instance, target), target)


def _gathered(what: str, fan: Node, target: Step, compute: Callable[[list[Node]], T]) -> T:
    """Computes something of an ended fan's instances, once."""
    fan.memo = fan.memo or {}
    if (what, target.stage) not in fan.memo:
        fan.memo[what, target.stage] = compute([descend(child, target) for child in fan.children])
    found: T = fan.memo[what, target.stage]
    return found


def phase_of(node: Node, target: Step) -> Phase:
    """The target's phase, given the node at which `descend` stopped."""
    if node.phase != "Succeeded" or node.step.stage == target.stage:
        return node.phase
    if node.step.kind == "loop":  # it ran no iteration
        return "Skipped"

    def overall(instances: list[Node]) -> Phase:
        phases = {phase_of(each, target) for each in instances} or {"Succeeded"}
        return next(phase for phase in _BEST_FIRST if phase in phases)

    return _gathered("phase", node, target, overall)


_BEST_FIRST: tuple[Phase, ...] = ("Succeeded", "Failed", "Dropped", "Cancelled", "Skipped")


def result_of(node: Node, target: Step) -> JsonValue:
    if node.step.kind == "fan" and phase_of(node, target) == "Succeeded":
        return _gathered("result", node, target, lambda instances: [result_of(each, target) for each in instances])
    return node.result


def identity_of(node: Node, target: Step) -> str:
    if node.phase != "Succeeded" or node.step.kind == "task":
        return node.identity or node.phase
    if node.step.kind == "fan":
        return _gathered(
            "identity", node, target, lambda instances: digest([identity_of(i, target) for i in instances])
        )
    inside = node.children[-1:] if node.step.kind == "loop" else node.children
    return digest([identity_of(each, each.step) for each in inside])


def folder_of(state: State, node: Node, stage: str, output: str, *, before_end_of: Node | None = None) -> str:
    """Where the node keeps that output of a stage at or below it.

    A fan's instances are subfolders of its own folder, so a gather is one mount. Iterations lie apart, in a folder
    for their loop, until the loop's end moves the last into its place.
    """
    indices: list[int] = []
    apart = ""
    for child, scope in zip([node, *node.ancestors()], node.ancestors(), strict=False):
        moved = scope.phase == "Succeeded" and scope is not before_end_of
        if scope.step.kind == "loop" and not (moved and child.place[-1] == scope.iterations - 1):
            indices, apart = [*child.place, *indices], f"@{scope.step.depth}"
            break
        if scope.step.kind == "fan":
            indices.insert(0, child.place[-1])
    return "/".join([f"{state.names.folder}/data/{file_name(f'{stage}.{output}')}{apart}", *map(str, indices)])


@dataclass(frozen=True)
class Viewpoint:
    """The surroundings of the formulas at one place."""

    state: State
    place: tuple[int, ...]
    lagging: Step | None = None
    """A loop whose iteration has not begun, so that its stages show the one before."""

    def anchor(self, link: Link) -> Node | None:
        place = self.place
        lags = self.lagging in link.anchor.lineage[:-1]
        if loop := link.previous_of or (self.lagging if lags else None):
            place = (*place[: loop.depth], place[loop.depth] - 1, *place[loop.depth + 1 :])
        node = self.state.at(link.anchor, place)
        if node and link.previous_of:
            # As from outside the loop, nothing is seen inside what did not succeed: its outputs may be gone.
            around = takewhile(lambda scope: scope.step is not link.previous_of, node.ancestors())
            return node if all(scope.phase == "Succeeded" for scope in around) else None
        return node

    def find(self, link: Link) -> Node | None:
        anchor = self.anchor(link)
        return descend(anchor, link.target) if anchor else None

    def variable(self, step: Step, name: Variable) -> JsonValue:
        if name != "item":
            return self.place[step.depth]
        fan = self.state.at(step, self.place)
        assert fan and fan.items
        return fan.items[self.place[step.depth]]

    def phase(self, link: Link) -> str:
        node = self.find(link)
        return phase_of(node, link.target) if node else "Pending"

    def result(self, link: Link) -> JsonValue:
        node = self.find(link)
        return result_of(node, link.target) if node else None

    def addresses(self, link: Link) -> JsonValue:
        node = self.find(link)
        return dict(node.addresses) if node else None
