"""How each event changes the state."""

from collections import Counter
from collections.abc import Iterable, Mapping

from skerry_model import events, limits
from skerry_model.counters import counts_a_loss
from skerry_model.events import AnyEvent
from skerry_model.status import Phase
from skerry_operator.core.facts import Flight
from skerry_operator.core.names import digest
from skerry_operator.core.snapshot import restore
from skerry_operator.core.state import REMAKING, STAGING, Node, State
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


def apply(state: State, event: AnyEvent) -> Node:
    node = state.errand(event.node) if isinstance(event, events.Sent) else state.nodes[event.node]
    node.waits = None
    if isinstance(event, events.Stopping | events.Retrying) and event.message in (QUEUES_LOST, LOGIN_LOST):
        _note_rerun(state, node, event.message)
    match event:
        case events.DependencyMet():
            state.dependencies[event.block] = event.products
        case events.Opened():
            _opened(state, node, event)
        case events.Iterated():
            state.grow(node.step.children[0], (*node.place, node.iterations), node)
            node.iterations += 1
        case events.Fired():
            _begun(state, node, event.at)
            node.work, node.timeout = event.work, event.timeout
            state.busy[node.step.stage][node] = None
        case events.Sent():
            node.work, node.begun_at, node.fingerprint = event.work, event.at, {}
            node.phase, node.reason, node.message, node.verdict, node.ended_at = "Pending", "", "", None, None
            node.freed = []
            if node.step is not STAGING:
                _note_rerun(state, node, _REMADE)
            node.timeout = state.nodes[node.id.removeprefix(REMAKING)].timeout
            state.busy[node.step.stage][node] = None
        case events.Compared():
            _compared(state, node, event)
        case events.Joined():
            node.joinings += 1
            for member, queues in event.queues.items():
                state.nodes[member].queues = queues
        case events.Launched():
            _launched(state, node, event)
        case events.Started():
            assert node.flight
            node.flight.started_at = event.at
        case events.Ready():
            node.addresses = event.addresses
        case events.Finishing():
            node.finishing = True
        case events.Stopping():
            assert node.flight
            node.flight.stopping = event
            if event.rejoin:
                node.queues = {}
        case events.Exited():
            _exited(state, node, event.exit, event.at)
        case events.Resumed():
            assert node.exit
            node.reason, node.message = "Resumed", (node.stopped or node.exit).message
            node.exit, node.stopped = node.exit.model_copy(update={"cause": None}), None
        case events.Retrying():
            _retrying(state, node, event)
        case events.Halted():
            node.verdict, node.reason, node.message = event.verdict, event.reason, event.message
        case events.Ended():
            _ended(state, node, event)
        case events.Freed():
            for task in node.walk():
                if event.stage in (task.step.stage, task.id) and task.work and event.output not in task.freed:
                    task.freed = [*task.freed, event.output]
        case _:
            raise ValueError(f"{event.event} can only start a history")
    return node


def _note_rerun(state: State, node: Node, why: str) -> None:
    if why not in (reasons := state.tallies[node.step.stage].rerun):
        reasons.append(why)


def _set_phase(state: State, node: Node, phase: Phase) -> None:
    if node.is_instance:
        tally = state.tallies[node.step.stage]
        tally.count(node.phase, -1)
        tally.count(phase, 1)
    node.phase = phase


def _note_catches(state: State, ended: Node) -> None:
    if ended.parent is None:
        return
    if ended.step.caught and ended.phase == "Failed":
        state.catches.setdefault(ended.id, False)
    for link in ended.step.catches if ended.phase not in ("Skipped", "Cancelled") else ():
        if watched := state.at(link.anchor, ended.place):
            state.catches[watched.id] = True


def _begun(state: State, node: Node, at: float) -> None:
    node.begun_at = at
    if node.parent:
        node.parent.active += 1


def _opened(state: State, node: Node, event: events.Opened) -> None:
    _begun(state, node, event.at)
    _set_phase(state, node, "Running")
    node.items, node.timeout, node.max_iterations = event.items, event.timeout, event.max_iterations
    node.max_parallel, node.min_succeeded = event.max_parallel, event.min_succeeded
    if node.step.body.kind == "group":
        tally = state.tallies[node.step.stage]
        tally.started_at = tally.started_at or event.at
    for index in range(len(event.items or ())):
        state.grow(node.step.children[0], (*node.place, index), node)


def _compared(state: State, node: Node, event: events.Compared) -> None:
    node.fingerprint, node.reused = event.fingerprint, event.reused
    tally = state.tallies[node.step.stage]
    if event.reused:
        kept = state.kept[node.id]
        node.fingerprint, node.identity, node.result = kept.fingerprint, kept.identity, kept.result
        node.sources, node.sizes, node.machine, node.image = kept.sources, kept.sizes, kept.machine, kept.image
        node.addresses, node.seal = kept.addresses, kept.seal
        node.freed = [output for output in node.step.program.outputs if output not in kept.outputs]
        node.resumed, node.losses = kept.resumed, kept.losses
        tally.counters = add_up([tally.counters, kept.losses])
        tally.reused += 1
    elif event.why and event.why not in tally.rerun and len(tally.rerun) < _EXAMPLES:
        tally.rerun.append(event.why)


def _launched(state: State, node: Node, event: events.Launched) -> None:
    node.haunted &= event.attempt == node.attempt
    node.attempt, node.prepared = event.attempt, False
    node.flight = Flight(event.hook, event.machines)
    node.reason, node.message, node.report = "", "", None
    _set_phase(state, node, "Running")
    tally = state.tallies[node.step.stage]
    tally.attempts += event.hook is None
    tally.started_at = tally.started_at or event.at


def _exited(state: State, node: Node, exit: events.Exit, at: float) -> None:
    flight, node.flight = node.flight, None
    node.ran_for = at - flight.started_at if flight and flight.started_at is not None else None
    node.exit, node.stopped = exit, flight.stopping if flight else None
    if exit.cause == "Lost":
        node.shuns, node.haunted = exit.machine, True
    tally = state.tallies[node.step.stage]
    tally.counters, node.report = add_up([tally.counters, exit.counters]), None
    if losses := {name: amount for name, amount in exit.counters.items() if counts_a_loss(name)}:
        node.losses = add_up([node.losses, losses])
    if flight and flight.hook and exit.cause is None and flight.stopping is None:
        node.exit, node.hooks, node.prepared = None, node.hooks[1:], flight.hook == "afterRestart"
    if flight and not flight.hook and exit.cause == "CannotStart":
        tally.attempts -= 1


def add_up(counters: Iterable[Mapping[str, int]]) -> dict[str, int]:
    total = Counter[str]()
    for each in counters:
        total.update(each)
    if len(total) <= limits.COUNTERS:
        return dict(total)
    return dict(sorted(total.items(), key=lambda each: not counts_a_loss(each[0]))[: limits.COUNTERS])


def _retrying(state: State, node: Node, event: events.Retrying) -> None:
    node.exit, node.stopped = None, None
    node.to_prepare |= "afterRestart" in event.hooks
    node.prepared &= not event.hooks
    node.retried_at, node.not_before, node.hooks = event.at, event.not_before, event.hooks
    node.reason, node.message, node.memory = event.reason, event.message, event.memory or node.memory
    if event.rejoin:
        node.queues = {}
    if event.budget:
        payer = node if event.payer is None else state.nodes[event.payer]
        payer.restarts.setdefault(event.budget, []).append(event.at)
    _set_phase(state, node, "Pending")


def _ended(state: State, node: Node, event: events.Ended) -> None:
    if event.phase == "Succeeded" and not node.exit and not node.reused and node.work:  # finished between attempts
        node.identity = digest([node.fingerprint, state.submission.run])
    if event.phase == "Succeeded" and node.exit:
        node.result, node.sources = node.exit.result, node.exit.sources
        node.identity = digest([node.fingerprint, node.sources])
        made = state.nodes[node.id.removeprefix(REMAKING)]
        made.sizes, made.machine, made.image, made.freed = node.exit.sizes, node.exit.machine, node.exit.image, []
        made.seal = node.exit.seal
        if node.step.delivers:
            node.result = product_location(state, node.step.delivers)
    _set_phase(state, node, event.phase)
    node.reason, node.message, node.ended_at = event.reason, event.message, event.at
    node.exit, node.stopped, node.report = None, None, None
    state.busy[node.step.stage].pop(node, None)
    _note_catches(state, node)

    tally = state.tallies[node.step.stage]
    tally.ended_at = event.at
    node.resumed |= event.reason == "Resumed"
    tally.resumed += node.resumed
    if event.phase == "Failed":
        tally.failure = tally.failure or (event.reason, event.message)
    if event.phase == "Dropped" and len(tally.dropped) < _EXAMPLES:
        tally.dropped[node.id] = event.message
    if parent := node.parent:
        short = event.phase == "Dropped" or node.flawed
        parent.unended -= 1
        parent.active -= node.begun
        parent.whole += event.phase == "Succeeded" and not short
        parent.short += short
        parent.cancelled += event.phase == "Cancelled"
        # A fan that ends well has answered for its drops.
        parent.flawed |= short and parent.step.kind != "fan"
