"""A block's status, from its state. It costs the same however many instances there are."""

from collections.abc import Callable
from itertools import islice

from skerry_model.compiler.plan import Step
from skerry_model.engine import Progress
from skerry_model.status import LIVE, BlockStatus, Phase, StageStatus
from skerry_operator.core.fold import add_up
from skerry_operator.core.names import instance_id
from skerry_operator.core.realtime_losses import interruptions, unread
from skerry_operator.core.state import STAGING, Instance, State
from skerry_operator.core.views import descend, phase_of, result_of

_SAMPLE = 50  # of a stage's busy instances, searched for a wait or for progress

Explain = Callable[[str], str]
"""Says what the request with this ticket lacks."""


def summarise(state: State, explain: Explain = lambda _: "waits for room") -> BlockStatus:
    block, submission = state.root, state.submission
    stages = {name: _stage(state, step, explain) for name, step in state.plan.stages.items()}
    counts = [stages[name].instances for name, step in state.plan.stages.items() if step.body.kind == "task"]
    reason, message = _wait(block, explain) or (block.reason, block.message)
    if not block.ended and not reason and block.finishing:
        reason, message = "Finishing", "it was asked to finish"
    if not block.ended and not reason:
        reason, message = _common_wait(state, explain)
    return BlockStatus(
        name=submission.name,
        uid=submission.uid,
        run=submission.run,
        phase=block.phase,
        reason=reason,
        message=message,
        done=sum(number for each in counts for phase, number in each.items() if phase not in (*LIVE, "Cancelled")),
        total=sum(number for each in counts for number in each.values()),
        stages=stages,
        products={
            instance.step.delivers: str(instance.result)
            for instance in block.children
            if instance.step.delivers and instance.result
        },
        waits_for=[] if block.ended else state.awaited_blocks,
        started_at=block.begun_at,
        ended_at=block.ended_at,
    )


def _wait(instance: Instance, explain: Explain) -> tuple[str, str] | None:
    if instance.waits and instance.waits[0] == "Queued":
        return "Queued", explain(instance.waits[1])
    return instance.waits


def _common_wait(state: State, explain: Explain) -> tuple[str, str]:
    """If nothing is running, why not."""
    busy = [task for tasks in state.busy.values() for task in islice(tasks, _SAMPLE)]
    if not busy or any(task.flight and not task.waits for task in busy):
        return "", ""
    task = min(busy, key=lambda task: (task.waits is None, task.flight is None, task.step is not STAGING))
    reason, message = _wait(task, explain) or ("", "")
    return reason, message and f"{task.id}: {message}"


def _stage(state: State, step: Step, explain: Explain) -> StageStatus:
    tally = state.tallies[step.stage]
    anchor = state.at(step.anchor_in(state.plan.root), ())
    assert anchor
    instance = descend(anchor, step)
    phase: Phase = phase_of(instance, step)
    reason, message = (
        (instance.reason, instance.message) if instance.step.stage == step.stage or phase != "Succeeded" else ("", "")
    )
    if instance.step.stage != step.stage and instance.phase != "Succeeded" and instance.begun:
        phase, (reason, message) = _seen_inside(state, step, instance), tally.failure or ("", "")

    busy = list(islice(state.busy[step.stage], _SAMPLE))
    if phase in LIVE:
        waits = [_wait(task, explain) for task in sorted(busy, key=lambda task: task.flight is None)[:1] or [instance]]
        reason, message = waits[0] or (reason, message)
        if phase == "Pending" and not reason and not instance.begun and instance.parent:
            reason, message = "Waiting", f"waits for {instance.parent.id or 'the block'} to start"
    return StageStatus(
        phase=phase,
        reason=reason,
        message=message,
        attempts=tally.attempts,
        result=result_of(instance, step) if phase == "Succeeded" else None,
        group=(step.parent.stage or None) if step.parent else None,
        instances={phase: number for phase, number in tally.phases.items() if number},
        reused=tally.reused,
        rerun=tally.rerun,
        dropped=tally.dropped,
        resumed=tally.resumed,
        interruptions=interruptions(state, step),
        unread=unread(state, step),
        progress=_progress(busy),
        counters=add_up([tally.counters, *(task.report.counters for task in busy if task.report)]),
        addresses={instance_id(name, task.place): at for task in busy for name, at in task.addresses.items()},
        started_at=tally.started_at,
        ended_at=None if phase in LIVE else tally.ended_at,
    )


def _seen_inside(state: State, step: Step, scope: Instance) -> Phase:
    """The phase of a stage inside a fan or loop that has not succeeded, from those of its instances."""
    tally = state.tallies[step.stage]
    phases = {phase for phase, number in tally.phases.items() if number}
    if not scope.ended:
        return "Running" if phases - {"Pending"} else "Pending"
    worst_first: tuple[Phase, ...] = ("Failed", "Cancelled", "Succeeded", "Dropped")
    return "Failed" if tally.failure else next((phase for phase in worst_first if phase in phases), "Skipped")


def _progress(tasks: list[Instance]) -> Progress | None:
    reports = [task.report.progress for task in tasks if task.report and task.report.progress]
    if not reports:
        return None
    totals = [each.total for each in reports if each.total is not None]
    return Progress(done=sum(each.done for each in reports), total=sum(totals) if len(totals) == len(reports) else None)
