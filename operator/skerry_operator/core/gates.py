"""Whether a node's links let it run."""

from dataclasses import dataclass, field
from typing import Literal

from skerry_model.expression import ExpressionError
from skerry_model.plan import Link, Step
from skerry_operator.core.state import Node
from skerry_operator.core.views import Viewpoint, descend, phase_of

_HOLDS = {"Succeeded": ("Succeeded",), "Failed": ("Failed",), "Any": ("Succeeded", "Failed", "Dropped")}
_UNMET = {
    "Succeeded": "did not fail",
    "Failed": "failed",
    "Cancelled": "was cancelled",
    "Skipped": "was skipped",
    "Dropped": "was dropped",
}

Standing = Literal["unmet", "pending", "held"]
_WORST_FIRST: tuple[Standing, ...] = ("unmet", "pending", "held")


@dataclass(frozen=True)
class Sighting:
    standing: Standing
    node: Node | None = None
    """What is awaited, or what was found."""
    subfolder: str | None = None
    """What is left of `select`, where no fan took it."""


@dataclass
class Gate:
    open: bool = False
    awaited: list[Node] = field(default_factory=list)
    unmet: str = ""
    """Why it can never open."""
    held: dict[Link, Sighting] = field(default_factory=dict)


def applies(link: Link, view: Viewpoint) -> bool:
    if link.first_of:
        return view.place[link.first_of.depth] == 0
    return link.previous_of is None or view.place[link.previous_of.depth] > 0


def _sight(link: Link, view: Viewpoint) -> Sighting:
    node = view.find(link)
    if node is None:  # the iteration before had no such instance
        return Sighting("unmet")
    subfolder = None
    if link.select:
        for read in link.select.links:
            if applies(read, view) and (seen := _sight(read, view)).standing != "held":
                return seen
        subfolder = link.select.evaluate(view)
        if node.step.kind == "fan" and not node.begun and not node.ended:
            return Sighting("pending", node)
        if node.step.kind == "fan" and node.items is not None:
            if not subfolder.isdecimal() or int(subfolder) >= len(node.children):
                if link.optional:
                    return Sighting("unmet", node)
                fault = f"{node.id} has {len(node.children)} instances, numbered from 0"
                raise ExpressionError(f"select: {subfolder}", fault)
            node, subfolder = descend(node.children[int(subfolder)], link.target), None
    if not node.ended:
        return Sighting("pending", node)
    holds = link.kind == "phase" or phase_of(node, link.target) in _HOLDS[link.outcome]
    return Sighting("held" if holds else "unmet", node, subfolder)


def look(node: Node, view: Viewpoint) -> Gate:
    """Links to one stage count as one. A phase, and under `join: all` an optional input, is only waited for."""
    step, gate = node.step, Gate()
    votes: dict[Step, Standing] = {}
    must_wait = False
    for link in step.links:
        if not applies(link, view):
            continue
        # Each instance of a fan waits for what it selects.
        seen = Sighting("held") if link.select and step.kind == "fan" else _sight(link, view)
        votes_too = link.kind != "phase" and not (link.optional and step.join == "all")
        if seen.standing == "held":
            gate.held[link] = seen
        elif seen.standing == "pending" and seen.node:
            gate.awaited.append(seen.node)
            must_wait |= not votes_too or (step.items is not None and link in step.items.links)
        elif votes_too and not gate.unmet:
            became = _UNMET[phase_of(seen.node, link.target)] if seen.node else "did not run in the iteration before"
            gate.unmet = f"{link.target.stage} {became}"
        if votes_too:
            votes[link.target] = min(votes.get(link.target, "held"), seen.standing, key=_WORST_FIRST.index)

    held, pending = (sum(vote == standing for vote in votes.values()) for standing in ("held", "pending"))
    if step.join == "active":
        needed, must_wait = min(1, len(votes)), must_wait or pending > 0
    else:
        needed = len(votes) if step.join == "all" else min(step.join, len(votes))
    if held + pending >= needed:
        gate.unmet = ""
        gate.open = held >= needed and not must_wait
    return gate
