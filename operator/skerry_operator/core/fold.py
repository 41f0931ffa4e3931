"""How each event changes the state."""

from collections import Counter
from collections.abc import Iterable, Mapping

from skerry_model import events, limits
from skerry_model.counters import counts_a_loss
from skerry_model.events import AnyEvent
from skerry_model.status import Phase
from skerry_operator.core.facts import ActiveLaunch
from skerry_operator.core.names import digest
from skerry_operator.core.snapshot import restore
from skerry_operator.core.state import REMAKING, STAGING, Instance, State
from skerry_operator.core.work import product_location

_EXAMPLES = 5  # of a stage's drops, and of its reasons to run again
_REMADE = "its output was freed, and is needed"
QUEUES_LOST = "Kafka lost its data"
LOGIN_LOST = "its login to Kafka, or Kafka's address, changed"


def begin(event: AnyEvent) -> State:
    if isinstance(event, events.Restored):
        return restore(event)
    if not isinstance(event, events.Begun):
        raise ValueError(f"a history cannot start with {event.event}")
    state = State(event.submission)
    state.kept = dict(event.kept)
    return state


def replay(history: Iterable[AnyEvent]) -> State:
    remaining = iter(history)
    state = begin(next(remaining))
    for event in remaining:
        apply(state, event)
    return state


def apply(state: State, event: AnyEvent) -> Instance:
    instance = state.errand(event.instance) if isinstance(event, events.Sent) else state.instances[event.instance]
    instance.waits = None
    if isinstance(event, events.Stopping | events.Retrying) and event.message in (QUEUES_LOST, LOGIN_LOST):
        _note_rerun(state, instance, event.message)
    match event:
        case events.DependencyMet():
            state.dependencies[event.block] = event.products
        case events.Opened():
            _opened(state, instance, event)
        case events.Iterated():
            state.grow(instance.step.children[0], (*instance.place, instance.iterations), instance)
            instance.iterations += 1
        case events.Fired():
            _begun(state, instance, event.at)
            instance.work, instance.timeout = event.work, event.timeout
            state.busy[instance.step.stage][instance] = None
        case events.Sent():
            instance.work, instance.begun_at, instance.fingerprint = event.work, event.at, {}
            instance.phase, instance.reason, instance.message, instance.verdict, instance.ended_at = (
                "Pending",
                "",
                "",
                None,
                None,
            )
            instance.freed = []
            if instance.step is not STAGING:
                _note_rerun(state, instance, _REMADE)
            instance.timeout = state.instances[instance.id.removeprefix(REMAKING)].timeout
            state.busy[instance.step.stage][instance] = None
        case events.Compared():
            _compared(state, instance, event)
        case events.Joined():
            instance.joinings += 1
            for member, queues in event.queues.items():
                state.instances[member].queues = queues
        case events.Launched():
            _launched(state, instance, event)
        case events.Started():
            assert instance.flight
            instance.flight.started_at = event.at
        case events.Ready():
            instance.addresses = event.addresses
        case events.Finishing():
            instance.finishing = True
        case events.Stopping():
            assert instance.flight
            instance.flight.stopping = event
            if event.rejoin:
                instance.queues = {}
        case events.Exited():
            _exited(state, instance, event.exit, event.at)
        case events.Resumed():
            assert instance.exit
            instance.reason, instance.message = "Resumed", (instance.stopped or instance.exit).message
            instance.exit, instance.stopped = instance.exit.model_copy(update={"cause": None}), None
        case events.Retrying():
            _retrying(state, instance, event)
        case events.Halted():
            instance.verdict, instance.reason, instance.message = event.verdict, event.reason, event.message
        case events.Ended():
            _ended(state, instance, event)
        case events.Freed():
            for task in instance.walk():
                if event.stage in (task.step.stage, task.id) and task.work and event.output not in task.freed:
                    task.freed = [*task.freed, event.output]
        case _:
            raise ValueError(f"{event.event} can only start a history")
    return instance


def _note_rerun(state: State, instance: Instance, why: str) -> None:
    if why not in (reasons := state.tallies[instance.step.stage].rerun):
        reasons.append(why)


def _set_phase(state: State, instance: Instance, phase: Phase) -> None:
    if instance.is_instance:
        tally = state.tallies[instance.step.stage]
        tally.count(instance.phase, -1)
        tally.count(phase, 1)
    instance.phase = phase


def _note_catches(state: State, ended: Instance) -> None:
    if ended.parent is None:
        return
    if ended.step.caught and ended.phase == "Failed":
        state.catches.setdefault(ended.id, False)
    for link in ended.step.catches if ended.phase not in ("Skipped", "Cancelled") else ():
        if watched := state.at(link.anchor, ended.place):
            state.catches[watched.id] = True


def _begun(state: State, instance: Instance, at: float) -> None:
    instance.begun_at = at
    if instance.parent:
        instance.parent.active += 1


def _opened(state: State, instance: Instance, event: events.Opened) -> None:
    _begun(state, instance, event.at)
    _set_phase(state, instance, "Running")
    instance.items, instance.timeout, instance.max_iterations = event.items, event.timeout, event.max_iterations
    instance.max_parallel, instance.min_succeeded = event.max_parallel, event.min_succeeded
    if instance.step.body.kind == "group":
        tally = state.tallies[instance.step.stage]
        tally.started_at = tally.started_at or event.at
    for index in range(len(event.items or ())):
        state.grow(instance.step.children[0], (*instance.place, index), instance)


def _compared(state: State, instance: Instance, event: events.Compared) -> None:
    instance.fingerprint, instance.reused = event.fingerprint, event.reused
    tally = state.tallies[instance.step.stage]
    if event.reused:
        kept = state.kept[instance.id]
        instance.fingerprint, instance.identity, instance.result = kept.fingerprint, kept.identity, kept.result
        instance.sources, instance.sizes, instance.machine, instance.image = (
            kept.sources,
            kept.sizes,
            kept.machine,
            kept.image,
        )
        instance.addresses, instance.seal = kept.addresses, kept.seal
        instance.freed = [output for output in instance.step.program.outputs if output not in kept.outputs]
        instance.resumed, instance.losses = kept.resumed, kept.losses
        tally.counters = add_up([tally.counters, kept.losses])
        tally.reused += 1
    elif event.why and event.why not in tally.rerun and len(tally.rerun) < _EXAMPLES:
        tally.rerun.append(event.why)


def _launched(state: State, instance: Instance, event: events.Launched) -> None:
    instance.haunted &= event.attempt == instance.attempt
    instance.attempt, instance.prepared = event.attempt, False
    instance.flight = ActiveLaunch(event.hook, event.machines)
    instance.reason, instance.message, instance.report = "", "", None
    _set_phase(state, instance, "Running")
    tally = state.tallies[instance.step.stage]
    tally.attempts += event.hook is None
    tally.started_at = tally.started_at or event.at


def _exited(state: State, instance: Instance, exit: events.Exit, at: float) -> None:
    flight, instance.flight = instance.flight, None
    instance.ran_for = at - flight.started_at if flight and flight.started_at is not None else None
    instance.exit, instance.stopped = exit, flight.stopping if flight else None
    if exit.cause == "Lost":
        instance.shuns, instance.haunted = exit.machine, True
    tally = state.tallies[instance.step.stage]
    tally.counters, instance.report = add_up([tally.counters, exit.counters]), None
    if losses := {name: amount for name, amount in exit.counters.items() if counts_a_loss(name)}:
        instance.losses = add_up([instance.losses, losses])
    if flight and flight.hook and exit.cause is None and flight.stopping is None:
        instance.exit, instance.hooks, instance.prepared = None, instance.hooks[1:], flight.hook == "afterRestart"
    if flight and not flight.hook and exit.cause == "CannotStart":
        tally.attempts -= 1


def add_up(counters: Iterable[Mapping[str, int]]) -> dict[str, int]:
    total = Counter[str]()
    for each in counters:
        total.update(each)
    if len(total) <= limits.COUNTERS:
        return dict(total)
    return dict(sorted(total.items(), key=lambda each: not counts_a_loss(each[0]))[: limits.COUNTERS])


def _retrying(state: State, instance: Instance, event: events.Retrying) -> None:
    instance.exit, instance.stopped = None, None
    instance.to_prepare |= "afterRestart" in event.hooks
    instance.prepared &= not event.hooks
    instance.retried_at, instance.not_before, instance.hooks = event.at, event.not_before, event.hooks
    instance.reason, instance.message, instance.memory = event.reason, event.message, event.memory or instance.memory
    if event.rejoin:
        instance.queues = {}
    if event.budget:
        payer = instance if event.payer is None else state.instances[event.payer]
        payer.restarts.setdefault(event.budget, []).append(event.at)
    _set_phase(state, instance, "Pending")


def _ended(state: State, instance: Instance, event: events.Ended) -> None:
    if (
        event.phase == "Succeeded" and not instance.exit and not instance.reused and instance.work
    ):  # finished between attempts
        instance.identity = digest([instance.fingerprint, state.submission.run])
    if event.phase == "Succeeded" and instance.exit:
        instance.result, instance.sources = instance.exit.result, instance.exit.sources
        instance.identity = digest([instance.fingerprint, instance.sources])
        made = state.instances[instance.id.removeprefix(REMAKING)]
        made.sizes, made.machine, made.image, made.freed = (
            instance.exit.sizes,
            instance.exit.machine,
            instance.exit.image,
            [],
        )
        made.seal = instance.exit.seal
        if instance.step.delivers:
            instance.result = product_location(state, instance.step.delivers)
    _set_phase(state, instance, event.phase)
    instance.reason, instance.message, instance.ended_at = event.reason, event.message, event.at
    instance.exit, instance.stopped, instance.report = None, None, None
    state.busy[instance.step.stage].pop(instance, None)
    _note_catches(state, instance)

    tally = state.tallies[instance.step.stage]
    tally.ended_at = event.at
    instance.resumed |= event.reason == "Resumed"
    tally.resumed += instance.resumed
    if event.phase == "Failed":
        tally.failure = tally.failure or (event.reason, event.message)
    if event.phase == "Dropped" and len(tally.dropped) < _EXAMPLES:
        tally.dropped[instance.id] = event.message
    if parent := instance.parent:
        short = event.phase == "Dropped" or instance.flawed
        parent.unended -= 1
        parent.active -= instance.begun
        parent.whole += event.phase == "Succeeded" and not short
        parent.short += short
        parent.cancelled += event.phase == "Cancelled"
        # A fan that ends well has answered for its drops.
        parent.flawed |= short and parent.step.kind != "fan"
