"""How urgent a request is, given the horizon: how long the work in sight will keep the machines busy."""

from skerry_operator.scheduler.waiting import Entry

_SLIP = 1.6
"""A path is critical once this many times its length reach the horizon, since its tasks will wait, and run over."""

# What each is worth, in horizons
_CRITICAL = 0.6
_SCOUT = 3.0
_WHOLE_CLUSTER = 4.0
"""Gangs go widest first, by their share of this. Each then leaves a hole that the next fits, and small work can fill
in round them. If they are left to the last, nothing can."""


def urgency(entry: Entry, horizon: float, *, held_back: bool) -> float:
    """In seconds of path. The horizon says nothing of a block that is `held_back` by its own maxParallel."""
    if entry.scout:
        return entry.paths.whole + _SCOUT * horizon
    critical = _SLIP * entry.paths.last >= horizon and not held_back
    seconds = entry.paths.whole + _CRITICAL * horizon if critical else entry.paths.early
    return seconds + _WHOLE_CLUSTER * horizon * entry.gang_share
