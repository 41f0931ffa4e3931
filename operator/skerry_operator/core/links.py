"""Follows an instance's links: what its expressions can read, and whether it may run."""

import re
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal

from pydantic import JsonValue

from skerry_model.compiler.plan import Link, Step, Variable
from skerry_model.expressions.expression import ExpressionError
from skerry_model.status import LIVE
from skerry_operator.core.instances import Fan, Instance, Task
from skerry_operator.core.state import State
from skerry_operator.core.views import descend, phase_of, result_of

_HOLDS = {"Succeeded": ("Succeeded",), "Failed": ("Failed",), "Any": ("Succeeded", "Failed", "Dropped")}
_UNMET = {
    "Succeeded": "did not fail",
    "Failed": "failed",
    "Cancelled": "was cancelled",
    "Skipped": "was skipped",
    "Dropped": "was dropped",
}

LinkStatus = Literal["unmet", "pending", "held"]
_WORST_FIRST: tuple[LinkStatus, ...] = ("unmet", "pending", "held")


@dataclass(frozen=True)
class ExpressionContext:
    """What the expressions at one place can read."""

    state: State
    place: tuple[int, ...]
    lagging: Step | None = None
    """A loop whose iteration has not begun, so that its stages show the one before."""

    def anchor(self, link: Link) -> Instance | None:
        place = self.place
        lags = self.lagging in link.anchor.lineage[:-1]
        if loop := link.previous_of or (self.lagging if lags else None):
            place = (*place[: loop.depth], place[loop.depth] - 1, *place[loop.depth + 1 :])
        instance = self.state.at(link.anchor, place)
        if instance and link.previous_of:
            # As from outside the loop, nothing is seen inside what did not succeed: its outputs may be gone.
            around = takewhile(lambda scope: scope.step is not link.previous_of, instance.ancestors())
            return instance if all(scope.phase == "Succeeded" for scope in around) else None
        return instance

    def find(self, link: Link) -> Instance | None:
        anchor = self.anchor(link)
        return descend(anchor, link.target) if anchor else None

    def variable(self, step: Step, name: Variable) -> JsonValue:
        if name != "item":
            return self.place[step.depth]
        fan = self.state.at(step, self.place)
        assert isinstance(fan, Fan) and fan.items
        return fan.items[self.place[step.depth]]

    def phase(self, link: Link) -> str:
        instance = self.find(link)
        return phase_of(instance, link.target) if instance else "Pending"

    def result(self, link: Link) -> JsonValue:
        instance = self.find(link)
        return result_of(instance, link.target) if instance else None

    def addresses(self, link: Link) -> JsonValue:
        instance = self.find(link)
        return dict(instance.addresses) if isinstance(instance, Task) else None


@dataclass(frozen=True)
class LinkCheck:
    """The state of one link."""

    status: LinkStatus
    instance: Instance | None = None
    """What is awaited, or what was found."""
    subfolder: str | None = None
    """What is left of `select`, where no fan took it."""
    why: str = ""
    """Why it is unmet."""
    fault: ExpressionError | None = None
    """A `select` that leads nowhere. It fails the reader only if that is not skipped."""


@dataclass
class LinksCheck:
    """The state of all of an instance's links."""

    satisfied: bool = False
    awaited: list[Instance] = field(default_factory=list)
    unmet: str = ""
    """Why they can never be satisfied."""
    held: dict[Link, LinkCheck] = field(default_factory=dict)


def applies(link: Link, view: ExpressionContext) -> bool:
    if link.first_of:
        return view.place[link.first_of.depth] == 0
    return link.previous_of is None or view.place[link.previous_of.depth] > 0


def _check_link(link: Link, view: ExpressionContext) -> LinkCheck:
    instance = view.find(link)
    if instance is None:
        return LinkCheck("unmet", why=f"{link.target.stage} did not succeed in the iteration before")
    if link.select is None:
        return _check_target(link, instance)
    for read in link.select.links:
        seen = _check_link(read, view)
        if seen.status == "pending" or (seen.status == "unmet" and read.kind != "phase"):
            return seen
    takes_instance = instance.step.kind == "fan" and instance.begun
    if not takes_instance and (seen := _check_target(link, instance)).status != "held":
        return seen
    try:
        subfolder = link.select.evaluate(view)
    except ExpressionError as error:
        return LinkCheck("held", fault=error)
    if not takes_instance:
        return LinkCheck("held", instance, subfolder)
    if re.fullmatch(r"[0-9]{1,9}", subfolder) and int(subfolder) < len(instance.children):
        return _check_target(link, descend(instance.children[int(subfolder)], link.target))
    lack = f"{instance.id} has {len(instance.children)} instances, numbered from 0"
    if link.optional:
        return LinkCheck("unmet", why=f"{lack}, and none is {subfolder}")
    return LinkCheck("held", fault=ExpressionError(f"select: {subfolder}", lack))


def _check_target(link: Link, instance: Instance) -> LinkCheck:
    if (
        link.kind == "addresses"
        and isinstance(instance, Task)
        and instance.addresses
        and instance.phase in (*LIVE, "Succeeded")
    ):
        return LinkCheck("held")
    if not instance.ended:
        return LinkCheck("pending", instance)
    if link.kind == "addresses":
        return LinkCheck("unmet", why=f"{link.target.stage} has ended, and does not listen")
    if link.kind == "phase" or (phase := phase_of(instance, link.target)) in _HOLDS[link.outcome]:
        return LinkCheck("held", instance)
    return LinkCheck("unmet", why=f"{link.target.stage} {_UNMET[phase]}")


def check_links(instance: Instance, view: ExpressionContext) -> LinksCheck:
    """Links to one stage count as one. A phase, and under `join: all` an optional input, is only waited for."""
    step, links = instance.step, LinksCheck()
    votes: dict[Step, LinkStatus] = {}
    must_wait = False
    for link in step.links:
        if not applies(link, view):
            continue
        # Each instance of a fan waits for what it selects.
        seen = LinkCheck("held") if link.select and step.kind == "fan" else _check_link(link, view)
        votes_too = link.kind != "phase" and not (link.optional and step.join == "all")
        if seen.status == "held":
            links.held[link] = seen
        elif seen.status == "pending" and seen.instance:
            links.awaited.append(seen.instance)
            must_wait |= not votes_too or (step.items is not None and link in step.items.links)
        elif votes_too and not links.unmet:
            links.unmet = seen.why
        if votes_too:
            votes[link.target] = min(votes.get(link.target, "held"), seen.status, key=_WORST_FIRST.index)

    held, pending = (sum(vote == status for vote in votes.values()) for status in ("held", "pending"))
    if step.join == "active":
        needed, must_wait = min(1, len(votes)), must_wait or pending > 0
    else:
        needed = len(votes) if step.join == "all" else min(step.join, len(votes))
    if held + pending >= needed:
        links.unmet = ""
        links.satisfied = held >= needed and not must_wait
    return links
