"""Whether an instance's links let it run."""

import re
from dataclasses import dataclass, field
from typing import Literal

from skerry_model.compiler.plan import Link, Step
from skerry_model.expressions.expression import ExpressionError
from skerry_model.status import LIVE
from skerry_operator.core.state import Instance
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
    instance: Instance | None = None
    """What is awaited, or what was found."""
    subfolder: str | None = None
    """What is left of `select`, where no fan took it."""
    why: str = ""
    """Why it is unmet."""
    fault: ExpressionError | None = None
    """A `select` that leads nowhere. It fails the reader only if that is not skipped."""


@dataclass
class Gate:
    open: bool = False
    awaited: list[Instance] = field(default_factory=list)
    unmet: str = ""
    """Why it can never open."""
    held: dict[Link, Sighting] = field(default_factory=dict)


def applies(link: Link, view: Viewpoint) -> bool:
    if link.first_of:
        return view.place[link.first_of.depth] == 0
    return link.previous_of is None or view.place[link.previous_of.depth] > 0


def _sight(link: Link, view: Viewpoint) -> Sighting:
    instance = view.find(link)
    if instance is None:
        return Sighting("unmet", why=f"{link.target.stage} did not succeed in the iteration before")
    if link.select is None:
        return _sight_end(link, instance)
    for read in link.select.links:
        seen = _sight(read, view)
        if seen.standing == "pending" or (seen.standing == "unmet" and read.kind != "phase"):
            return seen
    takes_instance = instance.step.kind == "fan" and instance.begun
    if not takes_instance and (seen := _sight_end(link, instance)).standing != "held":
        return seen
    try:
        subfolder = link.select.evaluate(view)
    except ExpressionError as error:
        return Sighting("held", fault=error)
    if not takes_instance:
        return Sighting("held", instance, subfolder)
    if re.fullmatch(r"[0-9]{1,9}", subfolder) and int(subfolder) < len(instance.children):
        return _sight_end(link, descend(instance.children[int(subfolder)], link.target))
    lack = f"{instance.id} has {len(instance.children)} instances, numbered from 0"
    if link.optional:
        return Sighting("unmet", why=f"{lack}, and none is {subfolder}")
    return Sighting("held", fault=ExpressionError(f"select: {subfolder}", lack))


def _sight_end(link: Link, instance: Instance) -> Sighting:
    if link.kind == "addresses" and instance.addresses and instance.phase in (*LIVE, "Succeeded"):
        return Sighting("held")
    if not instance.ended:
        return Sighting("pending", instance)
    if link.kind == "addresses":
        return Sighting("unmet", why=f"{link.target.stage} has ended, and does not listen")
    if link.kind == "phase" or (phase := phase_of(instance, link.target)) in _HOLDS[link.outcome]:
        return Sighting("held", instance)
    return Sighting("unmet", why=f"{link.target.stage} {_UNMET[phase]}")


def look(instance: Instance, view: Viewpoint) -> Gate:
    """Links to one stage count as one. A phase, and under `join: all` an optional input, is only waited for."""
    step, gate = instance.step, Gate()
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
        elif seen.standing == "pending" and seen.instance:
            gate.awaited.append(seen.instance)
            must_wait |= not votes_too or (step.items is not None and link in step.items.links)
        elif votes_too and not gate.unmet:
            gate.unmet = seen.why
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
