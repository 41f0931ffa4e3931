"""A block's timeline: a row for each instance, or for a large fan-out only the notable ones."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from skerry_model.api import InstanceInfo
from skerry_model.record import Record
from skerry_model.status import LIVE

_ROWS_OF_A_STAGE = 8

Kind = Literal["waiting", "starting", "running", "succeeded", "failed", "stopped"]


class Span(Record):
    kind: Kind
    start: float
    end: float


class Row(Record):
    label: str
    instance: str | None
    """None for the row that summarises a stage's other instances."""
    spans: list[Span]


def timeline(instances: Sequence[InstanceInfo], now: float | None = None) -> list[Row]:
    now = now or time.time()
    stages: defaultdict[str, list[Row]] = defaultdict(list)
    for each in instances:
        if spans := list(_spans(each, now)):
            stages[each.stage or each.id].append(Row(label=each.id, instance=each.id, spans=spans))
    in_order = sorted(stages.items(), key=lambda stage: min(row.spans[0].start for row in stage[1]))
    return [row for stage, rows in in_order for row in _folded(stage, rows)]


def _spans(instance: InstanceInfo, now: float) -> Iterator[Span]:
    since, last = instance.fired_at, instance.ended_at or now
    for launch in instance.launches:
        if since is not None and since < launch.launched_at:
            yield Span(kind="waiting", start=since, end=launch.launched_at)
        since = launch.ended_at or last
        yield Span(kind="starting", start=launch.launched_at, end=launch.started_at or since)
        if launch.ended_at is None and instance.phase in LIVE:
            if launch.started_at:
                yield Span(kind="running", start=launch.started_at, end=now)
            return
        stopped = instance.phase == "Cancelled" and launch is instance.launches[-1]
        kind: Kind = "stopped" if stopped else "failed" if launch.cause else "succeeded"
        yield Span(kind=kind, start=launch.started_at or since, end=since)
    if since is not None and instance.phase in LIVE:
        yield Span(kind="waiting", start=since, end=now)


def _folded(stage: str, rows: list[Row]) -> list[Row]:
    def prominence(row: Row) -> tuple[bool, float]:
        worked = sum(span.end - span.start for span in row.spans if span.kind != "waiting")
        return any(span.kind == "failed" for span in row.spans), worked

    if len(rows) <= _ROWS_OF_A_STAGE:
        return rows
    ranked = sorted(rows, key=prominence, reverse=True)
    shown, rest = ranked[: _ROWS_OF_A_STAGE - 1], ranked[_ROWS_OF_A_STAGE - 1 :]
    spans = _merged([span for row in rest for span in row.spans])
    return [*shown, Row(label=f"{len(rest):,} more of {stage}", instance=None, spans=spans)]


def _merged(spans: list[Span]) -> list[Span]:
    """Merges spans of one kind that overlap or nearly touch. Waiting spans come first, so they are drawn beneath."""
    gap = (max(span.end for span in spans) - min(span.start for span in spans)) / 500
    order = ("waiting", "starting", "stopped", "succeeded", "running", "failed")
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: (order.index(span.kind), span.start)):
        if merged and merged[-1].kind == span.kind and span.start <= merged[-1].end + gap:
            merged[-1] = Span(kind=span.kind, start=merged[-1].start, end=max(span.end, merged[-1].end))
        else:
            merged.append(span)
    return merged
