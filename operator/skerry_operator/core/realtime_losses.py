"""What a real-time stage has missed without counting it. A batch stage replays, and so misses nothing."""

from skerry_model.compiler.plan import Step
from skerry_model.status import Phase
from skerry_operator.core.state import State

_AFTER_AN_ATTEMPT: tuple[Phase, ...] = ("Running", "Succeeded", "Failed", "Cancelled", "Dropped")


def interruptions(state: State, step: Step) -> int:
    """Its attempts that were not the last of their instance."""
    program, tally = step.body.program, state.tallies[step.stage]
    if not (state.realtime and (program.ports or program.publishes or program.subscribes)):
        return 0
    last_attempts = sum(tally.phases.get(phase, 0) for phase in _AFTER_AN_ATTEMPT) - tally.reused
    return max(tally.attempts - last_attempts, 0)


def unread(state: State, step: Step) -> dict[str, int]:
    """Others publish to a global queue too, so its messages cannot be added up."""
    if not (state.realtime and state.root.ended):
        return {}
    own = (name for name in step.body.program.subscribes if not state.plan.spec.queues[name].global_)
    return {name: amount for name in own if (amount := _unread(state, step, name)) > 0}


def _unread(state: State, step: Step, queue: str) -> int:
    def total(what: str, stages: list[str]) -> int:
        return sum(state.tallies[stage].counters.get(f"{queue}.{what}", 0) for stage in stages)

    published, tally = total("published", list(state.plan.stages)), state.tallies[step.stage]
    if state.plan.spec.queues[queue].delivery == "shared":
        readers = [name for name, each in state.plan.stages.items() if queue in each.body.program.subscribes]
        due = published if step.stage == readers[0] else 0  # it cannot be told whose share is short
    else:
        readers = [step.stage]
        due = published * (tally.attempts - interruptions(state, step))
    return due - total("received", readers) - total("dropped", readers)
