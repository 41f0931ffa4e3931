"""What a block's status shows that no event records. It is kept apart from the state, and is lost in a restart."""

from dataclasses import dataclass, field

from skerry_model import events
from skerry_model.engine import Report


@dataclass
class LiveStatus:
    waits: dict[str, tuple[str, str] | None] = field(default_factory=dict)
    """The reason and message of each instance that waits, by its ID."""
    reports: dict[str, Report] = field(default_factory=dict)
    """The latest progress and counters of each running task, by its ID."""

    def expire(self, event: events.AnyEvent) -> None:
        """Forgets what the event makes out of date."""
        self.waits.pop(event.instance, None)
        if isinstance(event, events.Launched | events.Exited | events.Ended):
            self.reports.pop(event.instance, None)
