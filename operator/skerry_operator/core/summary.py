"""A block's status, from its state. It costs the same however many instances there are."""

from collections.abc import Callable
from itertools import islice

from skerry_model.compiler.plan import Step
from skerry_model.engine import Progress, Report
from skerry_model.status import LIVE, BlockStatus, Phase, StageStatus
from skerry_operator.core.fold import add_up
from skerry_operator.core.instances import Instance, Task
from skerry_operator.core.live_status import LiveStatus
from skerry_operator.core.names import instance_id
from skerry_operator.core.state import TRANSFER, State
from skerry_operator.core.views import descend, phase_of, result_of

_SAMPLE = 50  # of a stage's busy instances, searched for a wait or for progress

Explain = Callable[[str], str]
"""Says what the request with this ticket lacks."""
_AFTER_AN_ATTEMPT: tuple[Phase, ...] = ("Running", "Succeeded", "Failed", "Cancelled", "Dropped")


def summarise(
    state: State, explain: Explain = lambda _: "waiting for resources", live: LiveStatus | None = None
) -> BlockStatus:
    live = live or LiveStatus()
    block, submission = state.root, state.submission
    stages = {name: _stage(state, step, explain, live) for name, step in state.plan.stages.items()}
    counts = [stages[name].instances for name, step in state.plan.stages.items() if step.body.kind == "task"]
    reason, message = _wait(block, explain, live) or (block.reason, block.message)
    if not block.ended and not reason and block.finishing:
        reason, message = "Finishing", "it was asked to finish"
    if not block.ended and not reason:
        reason, message = _common_wait(state, explain, live)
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
            if isinstance(instance, Task) and instance.step.delivers and instance.result
        },
        waits_for=[] if block.ended else state.awaited_blocks,
        started_at=block.begun_at,
        ended_at=block.ended_at,
    )


def _wait(instance: Instance, explain: Explain, live: LiveStatus) -> tuple[str, str] | None:
    wait = live.waits.get(instance.id)
    return ("Queued", explain(wait[1])) if wait and wait[0] == "Queued" else wait


def _common_wait(state: State, explain: Explain, live: LiveStatus) -> tuple[str, str]:
    """If nothing is running, why not."""
    busy = [task for tasks in state.busy.values() for task in islice(tasks, _SAMPLE)]
    if not busy or any(task.launch and not live.waits.get(task.id) for task in busy):
        return "", ""
    task = min(busy, key=lambda task: (live.waits.get(task.id) is None, task.launch is None, task.step is not TRANSFER))
    reason, message = _wait(task, explain, live) or ("", "")
    return reason, message and f"{task.id}: {message}"


def _stage(state: State, step: Step, explain: Explain, live: LiveStatus) -> StageStatus:
    totals = state.stage_totals[step.stage]
    anchor = state.at(step.anchor_in(state.plan.root), ())
    assert anchor
    instance = descend(anchor, step)
    phase: Phase = phase_of(instance, step)
    reason, message = (
        (instance.reason, instance.message) if instance.step.stage == step.stage or phase != "Succeeded" else ("", "")
    )
    if instance.step.stage != step.stage and instance.phase != "Succeeded" and instance.begun:
        phase, (reason, message) = _seen_inside(state, step, instance), totals.failure or ("", "")

    busy = list(islice(state.busy[step.stage], _SAMPLE))
    reports = [live.reports[task.id] for task in busy if task.id in live.reports]
    if phase in LIVE:
        shown = min(busy, key=lambda task: task.launch is None) if busy else instance
        reason, message = _wait(shown, explain, live) or (reason, message)
        if phase == "Pending" and not reason and not instance.begun and instance.parent:
            reason, message = "Waiting", f"waits for {instance.parent.id or 'the block'} to start"
    return StageStatus(
        phase=phase,
        reason=reason,
        message=message,
        attempts=totals.attempts,
        result=result_of(instance, step) if phase == "Succeeded" else None,
        group=(step.parent.stage or None) if step.parent else None,
        instances={phase: number for phase, number in totals.phases.items() if number},
        reused=totals.reused,
        rerun=totals.rerun,
        dropped=totals.dropped,
        resumed=totals.resumed,
        interruptions=interruptions(state, step),
        unread=unread(state, step),
        progress=_progress(reports),
        counters=add_up([totals.counters, *(report.counters for report in reports)]),
        addresses={instance_id(name, task.place): at for task in busy for name, at in task.addresses.items()},
        started_at=totals.started_at,
        ended_at=None if phase in LIVE else totals.ended_at,
    )


def _seen_inside(state: State, step: Step, scope: Instance) -> Phase:
    """The phase of a stage inside a fan or loop that has not succeeded, from those of its instances."""
    totals = state.stage_totals[step.stage]
    phases = {phase for phase, number in totals.phases.items() if number}
    if not scope.ended:
        return "Running" if phases - {"Pending"} else "Pending"
    worst_first: tuple[Phase, ...] = ("Failed", "Cancelled", "Succeeded", "Dropped")
    return "Failed" if totals.failure else next((phase for phase in worst_first if phase in phases), "Skipped")


def _progress(received: list[Report]) -> Progress | None:
    reports = [each.progress for each in received if each.progress]
    if not reports:
        return None
    totals = [each.total for each in reports if each.total is not None]
    return Progress(done=sum(each.done for each in reports), total=sum(totals) if len(totals) == len(reports) else None)


def interruptions(state: State, step: Step) -> int:
    """How often a real-time stage was restarted, and so may have missed data. A batch stage replays instead."""
    program, totals = step.body.program, state.stage_totals[step.stage]
    if not (state.realtime and (program.ports or program.publishes or program.subscribes)):
        return 0
    last_attempts = sum(totals.phases.get(phase, 0) for phase in _AFTER_AN_ATTEMPT) - totals.reused
    return max(totals.attempts - last_attempts, 0)


def unread(state: State, step: Step) -> dict[str, int]:
    """Others publish to a global queue too, so its messages cannot be added up."""
    if not (state.realtime and state.root.ended):
        return {}
    own = (name for name in step.body.program.subscribes if not state.plan.spec.queues[name].global_)
    return {name: amount for name in own if (amount := _unread(state, step, name)) > 0}


def _unread(state: State, step: Step, queue: str) -> int:
    def total(what: str, stages: list[str]) -> int:
        return sum(state.stage_totals[stage].counters.get(f"{queue}.{what}", 0) for stage in stages)

    published, totals = total("published", list(state.plan.stages)), state.stage_totals[step.stage]
    if state.plan.spec.queues[queue].delivery == "shared":
        readers = [name for name, each in state.plan.stages.items() if queue in each.body.program.subscribes]
        due = published if step.stage == readers[0] else 0  # it cannot be told whose share is short
    else:
        readers = [step.stage]
        due = published * (totals.attempts - interruptions(state, step))
    return due - total("received", readers) - total("dropped", readers)
