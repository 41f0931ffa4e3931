"""What a queue's spec means for the engines that use it."""

from typing import Any

from skerry_model import units
from skerry_model.compiler.plan import Program
from skerry_model.engine import RETENTION, QueueLink
from skerry_model.spec.models import Queue
from skerry_operator.core.state import State

_MAX_LAG = "10s"


def realtime_terms(state: State, queue: Queue) -> dict[str, Any]:
    """The fields of a link that let real-time stages go on, and lose messages."""
    if not state.realtime:
        return {}
    return {
        "realtime": True,
        "retention": RETENTION if queue.retention is None else units.whole(queue.retention),
        "max_lag": units.seconds(queue.max_lag or _MAX_LAG) if queue.overflow == "drop" else None,
    }


def global_links(state: State, program: Program) -> dict[str, QueueLink]:
    """They are part of a task's work, since they join it to no other."""
    links = {}
    for name in (*program.publishes, *program.subscribes):
        if (queue := state.plan.spec.queues[name]).global_:
            own = {
                "publishes": name in program.publishes,
                "subscribes": name in program.subscribes,
                "since": None if queue.from_start else state.root.begun_at,
                "bookmarks": f"{state.names.queue_topics}{state.names.run}-{name}",
            }
            links[name] = QueueLink.to_global(name).model_copy(update=own | realtime_terms(state, queue))
    return links
