"""Checks that the settings of each queue fit one another, and the block."""

from collections.abc import Iterator

from pydantic.alias_generators import to_camel

from skerry_model import units
from skerry_model.compiler.plan import Step
from skerry_model.problems import Problem
from skerry_model.spec.models import BlockSpec, Queue

_LEAST_RETENTION = 1024 * 1024
_MOST_RETENTION = 1024**5


def check_queues(root: Step, spec: BlockSpec) -> Iterator[Problem]:
    published = {name for task in root.walk() for name in task.program.publishes}
    for name, queue in spec.queues.items():
        for field, fault in _faults(queue, realtime=spec.type == "realtime", published=name in published):
            yield Problem(("spec", "queues", name, to_camel(field)), fault)


def _faults(queue: Queue, *, realtime: bool, published: bool) -> Iterator[tuple[str, str]]:
    if queue.overflow == "drop" and not realtime:
        yield "overflow", "only a real-time block may drop messages; a batch block's result would depend on its speed"
    if queue.max_lag is not None and (queue.overflow != "drop" or not units.seconds(queue.max_lag)):
        yield "max_lag", "maxLag needs `overflow: drop`, and a time above zero"
    if queue.global_:
        for field, default in {"partitions": None, "delivery": "broadcast", "retention": None}.items():
            if getattr(queue, field) != default:
                yield field, f"every global queue is a broadcast with one partition that keeps 1Gi; remove `{field}`"
        if published and not realtime and not queue.may_repeat:
            fault = "a batch stage that is restarted or run again repeats its messages, and a global queue's readers"
            yield "global", f"{fault} cannot be restarted with it; if they can bear that, add `mayRepeat: true`"
        return
    for field in ("from_start", "may_repeat"):
        if getattr(queue, field):
            yield field, f"{to_camel(field)} needs `global: true`"
    if queue.retention is not None and not realtime:
        yield "retention", "retention is for real-time blocks; a batch block's queues keep everything until it ends"
    elif queue.retention is not None and not _LEAST_RETENTION <= units.whole(queue.retention) <= _MOST_RETENTION:
        yield "retention", "retention is a size from 1Mi to 1Pi"
