"""Describes data that a stage lost or skipped, which its phase does not show."""

from collections.abc import Iterator

from skerry_model.counters import counts_a_loss
from skerry_model.status import LIVE, StageStatus

_TRAFFIC = (".published", ".publishedBytes", ".received", ".receivedBytes")


def losses(stage: StageStatus) -> Iterator[str]:
    """The losses that the stage's phase and message do not mention."""
    if stage.resumed and stage.reason != "Resumed":
        yield f"{_some(stage.resumed, 'instance')} resumed after failing"
    for name, amount in stage.counters.items():
        if amount and counts_a_loss(name):
            queue, _, what = name.rpartition(".")
            is_queue = queue and what == "dropped"
            yield f"dropped {_some(amount, 'message')} of {queue}" if is_queue else f"{name}: {amount}"
    for queue, amount in stage.unread.items():
        yield f"{_some(amount, 'message')} of {queue} never read"
    if stage.interruptions:
        yield f"interrupted {_some(stage.interruptions, 'time')}, so live data may be missing"


def other_counters(stage: StageStatus) -> Iterator[str]:
    """The user's own counters, once the stage has ended. Only the user knows which of them mean a loss."""
    for name, amount in stage.counters.items():
        if stage.phase not in LIVE and not counts_a_loss(name) and not name.endswith(_TRAFFIC):
            yield f"{name}: {amount}"


def _some(amount: int, noun: str) -> str:
    return f"{amount} {noun}{'s' * (amount != 1)}"
