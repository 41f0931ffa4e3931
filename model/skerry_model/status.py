"""What users are told about a block."""

from typing import Literal

from pydantic import JsonValue

from skerry_model.engine import Progress
from skerry_model.record import Record, Stored

Phase = Literal["Pending", "Running", "Succeeded", "Failed", "Cancelled", "Skipped", "Dropped"]
LIVE: tuple[Phase, ...] = ("Pending", "Running")


class StageStatus(Record):
    phase: Phase
    reason: str = ""
    message: str = ""
    attempts: int = 0
    """The programs started for it in this run, over all its instances."""
    result: JsonValue = None
    group: str | None = None
    """The group that holds it."""
    instances: dict[Phase, int] = {}
    """How many of its instances are in each phase."""
    reused: int = 0
    """How many instances were kept from an earlier run."""
    rerun: list[str] = []
    """Why the others run again."""
    dropped: dict[str, str] = {}
    """The first few instances that were dropped, and why."""
    resumed: int = 0
    """How many instances failed, and count as successes under the action `resume`."""
    interruptions: int = 0
    """In a real-time block, how often a stage with ports or queues was restarted, and so may have missed data."""
    unread: dict[str, int] = {}
    """Once a real-time block has ended, how many messages of each queue the stage neither received nor dropped."""
    progress: Progress | None = None
    counters: dict[str, int] = {}
    """What its programs have counted, such as lost packets, over all their attempts."""
    addresses: dict[str, str] = {}
    """`HOST:PORT` for each of its ports. Under a `forEach` or loop, the names are `PORT.INDEX`."""
    started_at: float | None = None
    ended_at: float | None = None


class BlockStatus(Stored):
    name: str
    phase: Phase
    reason: str = ""
    message: str = ""
    uid: str = ""
    run: int = 0
    """From 1. It is 0 for a block that has not begun."""
    done: int = 0
    total: int = 0
    """Instances of programs, as far as they are known yet."""
    stages: dict[str, StageStatus] = {}
    products: dict[str, str] = {}
    waits_for: list[str] = []
    """The blocks that it depends on, and that have not ended."""
    notes: list[str] = []
    started_at: float | None = None
    ended_at: float | None = None

    @property
    def ended(self) -> bool:
        return self.phase not in LIVE
