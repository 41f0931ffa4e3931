"""The way into the core: observations in, events and effects out."""

from collections.abc import Sequence

from skerry_model import events
from skerry_model.events import AnyEvent, Exit
from skerry_model.expressions.expression import ExpressionError
from skerry_operator.core import effects, observations
from skerry_operator.core.context import Meeting, Turn
from skerry_operator.core.event_effects import enact, engine_name, engine_of, launch_of, stop_of
from skerry_operator.core.finishing import finish
from skerry_operator.core.firing import try_to_begin
from skerry_operator.core.fold import replay
from skerry_operator.core.halting import fail, halt
from skerry_operator.core.observations import Observation
from skerry_operator.core.queue_groups import advance_circle, join
from skerry_operator.core.queue_loss import answer_queue_loss
from skerry_operator.core.readiness import launch
from skerry_operator.core.scopes import advance_scope
from skerry_operator.core.state import Node
from skerry_operator.core.tasks import advance_task

_REPEATED = effects.Chore | effects.Catalogue | effects.Clear | effects.ClosePorts


def recover(commits: Sequence[Sequence[AnyEvent]], now: float) -> Turn:
    """Folds a block's commits, and takes up where they end. The first holds just a beginning or a snapshot."""
    last = commits[-1] if len(commits) > 1 else []
    state = replay(event for commit in commits[:-1] or commits for event in commit)
    turn = Turn(state)
    for event in last:
        turn.unfinished += [each for each in enact(state, event)[1] if isinstance(each, _REPEATED)]
    turn.effects += turn.unfinished
    for node in list(state.nodes.values()):
        if node.flight:
            turn.effects.append(effects.Occupy(engine_of(node, node.flight.hook), node.flight.machines))
            turn.effects.append(launch_of(state, node, adopt=True))
            turn.effects += [stop_of(state, node)] if node.flight.stopping else []
        if not node.ended:
            turn.freeing.note(node)
            turn.consider(node)
            if node.step.circle:
                turn.consider(turn.meeting(node.step.circle, node))
    for errand in state.errands:
        turn.freeing.note(errand)
    turn.now = now
    _settle(turn)
    return turn


def decide(turn: Turn, observation: Observation, now: float) -> None:
    """Adds to the turn's events and effects all that follows from the observation."""
    turn.now = max(now, turn.now)
    _observe(turn, observation)
    _settle(turn)


def _settle(turn: Turn) -> None:
    while turn.agenda:
        subject, _ = turn.agenda.popitem(last=False)
        if isinstance(subject, Meeting):
            advance_circle(turn, subject)
        elif not subject.ended:
            try:
                _advance(turn, subject)
            except ExpressionError as error:
                fail(turn, subject, "BadExpression", str(error))
    for freed in turn.freeing.due():
        turn.record(freed)


def _advance(turn: Turn, node: Node) -> None:
    if not node.begun:
        try_to_begin(turn, node)
    elif node.step.kind == "task":
        advance_task(turn, node)
    else:
        advance_scope(turn, node)


def _observe(turn: Turn, seen: Observation) -> None:
    state = turn.state
    match seen:
        case observations.Awoken():
            turn.awaken(seen.node)
        case observations.Admitted():
            _admit(turn, seen)
        case observations.Refused() if seen.ticket in turn.requests:
            for name in turn.requests.pop(seen.ticket)[1].engines:
                turn.record(events.Exited(node=name, exit=Exit(cause="CannotStart", message=seen.message)))
        case observations.Preempted():
            node = state.nodes.get(seen.node)
            if node and node.flight and not node.flight.stopping:
                turn.record(events.Stopping(node=node.id, cause="Preempted", message=seen.message))
        case observations.EngineStarted() | observations.EngineReady() | observations.EngineExited():
            node = state.nodes.get(seen.node)
            if node is None or node.flight is None or engine_name(state, node) != seen.engine:
                return
            if isinstance(seen, observations.EngineExited):
                turn.record(events.Exited(node=node.id, exit=seen.exit))
            elif isinstance(seen, observations.EngineStarted) and node.flight.started_at is None:
                turn.record(events.Started(node=node.id))
            elif isinstance(seen, observations.EngineReady) and node.addresses != seen.addresses:
                turn.record(events.Ready(node=node.id, addresses=seen.addresses))
        case observations.DependencyEnded() if seen.block in state.awaited_blocks and not state.root.ended:
            if seen.phase == "Succeeded":
                turn.record(events.DependencyMet(block=seen.block, products=seen.products))
            else:
                halt(turn, state.root, "Failed", "DependencyFailed", seen.message)
        case observations.Finish() if state.realtime and not state.root.ended and not state.root.finishing:
            finish(turn)
        case observations.OutputDamaged():
            halt(turn, state.root, "Failed", "OutputDamaged", seen.message, kill=True)
        case observations.QueuesLost():
            answer_queue_loss(turn, seen)
        case observations.Cancel():
            halt(turn, state.root, "Cancelled", "Cancelled", seen.message, kill=True)


def _admit(turn: Turn, grant: observations.Admitted) -> None:
    subject, request = turn.requests.get(grant.ticket, (None, None))
    if request is None or request.engines.keys() != grant.machines.keys():  # withdrawn since
        flying = {name for name in grant.machines if name in turn.state.nodes and turn.state.nodes[name].flight}
        turn.effects += [effects.Vacate(name) for name in grant.machines if name not in flying]
        return
    turn.withdraw(grant.ticket)  # it may have been asked for again since this grant, and must not get room twice
    tasks = [turn.state.nodes[name] for name in grant.machines]
    if isinstance(subject, Meeting):
        join(turn, subject, tasks)
    for task in tasks:
        launch(turn, task, grant.machines[task.id])
