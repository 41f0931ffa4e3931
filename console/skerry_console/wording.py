"""Formats statuses, instances and events as text and table rows."""

import time
from collections.abc import Iterator

from skerry_console.losses import losses, other_counters
from skerry_console.output import Row
from skerry_model import events
from skerry_model.api import InstanceInfo
from skerry_model.events import AnyEvent
from skerry_model.status import LIVE, BlockStatus, StageStatus
from skerry_model.units import format_seconds

STAGE_HEADER = ("STAGE", "PHASE", "DONE", "ATTEMPTS", "TIME", "DETAIL")
BLOCK_HEADER = ("BLOCK", "PHASE", "DONE", "RUN", "STARTED", "TIME", "DETAIL")
INSTANCE_HEADER = ("INSTANCE", "PHASE", "ATTEMPT", "MACHINE", "TIME", "DETAIL")


def first_line(message: str) -> str:
    return message.partition("\n")[0]


def moment(at: float | None) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at)) if at else ""


def duration(start: float | None, end: float | None) -> str:
    return format_seconds(round(max(0, (end or time.time()) - start), 1)) if start else ""


def headline(status: BlockStatus) -> str:
    run = f" (run {status.run})" if status.run > 1 else ""
    took = duration(status.started_at, status.ended_at)
    how = f" {'in' if status.phase == 'Succeeded' else 'after'} {took}" if status.ended and took else ""
    count = f", {status.done}/{status.total} done" if status.total and not status.ended else ""
    return f"{status.name}{run}: {status.phase}{how}{count}"


def verdict(status: BlockStatus) -> Iterator[str]:
    """The block's reason, any missing data, and where its products are."""
    yield headline(status) + (f": {status.message}" if status.message else "")
    yield from (f"  {line}" for line in shortfalls(status))
    yield from (f"  product {name}: {location}" for name, location in status.products.items())


def shortfalls(status: BlockStatus) -> Iterator[str]:
    """The failures and losses that the block's phase does not show."""
    for name, stage in status.stages.items():
        yield from (f"dropped {instance}: {first_line(why)}" for instance, why in stage.dropped.items())
        if (more := stage.instances.get("Dropped", 0) - len(stage.dropped)) > 0:
            yield f"dropped {more} more of {name}"
        if stage.reason == "Resumed":
            yield f"{name}: resumed after {first_line(stage.message)}"
        elif status.phase == "Succeeded" and _ended_badly(stage):
            yield f"{name}: {stage.phase}" + (f", {first_line(stage.message)}" if stage.message else "")
        elif status.phase == "Succeeded" and (failed := stage.instances.get("Failed")):
            yield f"{name}: {failed} failed"
        yield from (f"{name}: {loss}" for loss in losses(stage))


def _ended_badly(stage: StageStatus) -> bool:
    """False if `when` skipped it, or if it stopped cleanly on a finish (its message then has one clause)."""
    if stage.phase == "Skipped":
        return stage.reason in ("Finished", "QueueBroken")
    return stage.phase in ("Failed", "Cancelled") or (stage.reason == "Finished" and ", " in stage.message)


def done(stage: StageStatus) -> str:
    total = sum(stage.instances.values())
    waiting = sum(stage.instances.get(phase, 0) for phase in (*LIVE, "Cancelled"))
    return f"{total - waiting}/{total}" if total > 1 else ""


def reuse(stage: StageStatus) -> Iterator[str]:
    if stage.reused:
        yield f"{stage.reused} kept from an earlier run" if done(stage) else "kept from an earlier run"
    if stage.rerun:
        yield f"runs again, since {', or '.join(stage.rerun)}"


def _time_left(stage: StageStatus) -> int | None:
    """Estimated from the rate so far, and rounded so that a new line is not printed every second."""
    if stage.phase != "Running" or stage.started_at is None:
        return None
    waiting = sum(stage.instances.get(phase, 0) for phase in ("Pending", "Running"))
    ran = sum(stage.instances.values()) - waiting - stage.reused - stage.instances.get("Skipped", 0)
    if not ran and waiting == 1 and stage.progress and stage.progress.total:
        made, to_make = stage.progress.done, stage.progress.total - stage.progress.done
    else:
        made, to_make = ran, waiting
    left = (time.time() - stage.started_at) * to_make / made if made > 0 else 0
    return int(float(f"{left:.1g}")) if 5 <= left < 10**8 else None


def _detail(stage: StageStatus) -> str:
    parts = [f"{stage.instances[phase]} {phase.lower()}" for phase in ("Failed", "Dropped") if phase in stage.instances]
    parts = [*(parts if done(stage) else []), *losses(stage)]
    if progress := stage.progress:
        parts.append(f"{progress.done / progress.total:.0%}" if progress.total else f"{progress.done:g} done")
    if left := _time_left(stage):
        parts.append(f"about {format_seconds(left)} left")
    parts += [f"{name} at {address}" for name, address in stage.addresses.items()]
    if stage.reason == "Resumed":
        parts.append(f"resumed after {first_line(stage.message)}")
    elif stage.message and stage.reason != "Reused":
        parts.append(first_line(stage.message))
    return "; ".join([*parts, *reuse(stage), *other_counters(stage)])


def stage_rows(status: BlockStatus) -> list[Row]:
    def depth(stage: StageStatus) -> int:
        return 1 + depth(status.stages[stage.group]) if stage.group else 0

    return [
        (
            "  " * depth(stage) + name,
            stage.phase,
            done(stage),
            str(stage.attempts or ""),
            duration(stage.started_at, stage.ended_at),
            _detail(stage),
        )
        for name, stage in status.stages.items()
    ]


def block_row(status: BlockStatus) -> Row:
    times = moment(status.started_at), duration(status.started_at, status.ended_at)
    return (
        status.name,
        status.phase,
        f"{status.done}/{status.total}",
        str(status.run),
        *times,
        first_line(status.message) or _in_brief(list(shortfalls(status))),
    )


def _in_brief(lines: list[str]) -> str:
    return f"{lines[0]}; and {len(lines) - 1} more" if len(lines) > 1 else "".join(lines)


def instance_rows(instance: InstanceInfo) -> Iterator[Row]:
    """A row for each launch, or one for the instance if it had none."""
    if not instance.launches:
        yield instance.id, instance.phase, "", "", "", first_line(instance.message)
    for launch in instance.launches:
        last = launch is instance.launches[-1]
        detail = f"{launch.cause}: {first_line(launch.message)}" if launch.cause else ""
        yield (
            instance.id,
            instance.phase if last else "Failed" if launch.cause else "Succeeded",
            f"{launch.attempt} {launch.hook or ''}",
            ", ".join(dict.fromkeys(launch.machines)),
            duration(launch.started_at, launch.ended_at),
            f"resumed after {first_line(instance.message)}" if last and instance.reason == "Resumed" else detail,
        )


def event_row(event: AnyEvent) -> Row:
    at = f"{moment(event.at)}.{int(event.at % 1 * 1000):03}"
    return at, event.instance or "(block)", event.event, first_line(_event_detail(event))


def _event_detail(event: AnyEvent) -> str:
    match event:
        case events.Begun():
            return f"run {event.submission.run}"
        case events.DependencyMet():
            return event.block
        case events.Opened() if event.items is not None:
            return f"{len(event.items)} items"
        case events.Compared():
            return "kept from an earlier run" if event.reused else event.why
        case events.Launched():
            hook = f"the {event.hook} hook of " if event.hook else ""
            return f"{hook}attempt {event.attempt} on {', '.join(dict.fromkeys(event.machines))}"
        case events.Exited():
            return f"{event.exit.cause}: {event.exit.message}" if event.exit.cause else "exit code 0"
        case events.Stopping() | events.Retrying() | events.Halted():
            return event.message
        case events.Ended():
            return event.phase + (f": {event.message}" if event.message else "")
    return ""
