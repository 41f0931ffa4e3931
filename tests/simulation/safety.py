"""What must hold whatever happens. More is checked where engines start and finish."""

from collections import Counter
from dataclasses import fields

from skerry_engines.kinds import member_count
from skerry_model import events
from skerry_operator.core.fold import apply, begin, replay
from skerry_operator.core.instances import Task
from skerry_operator.core.snapshot import snapshot
from skerry_operator.core.summary import summarise
from skerry_operator.core.tasks import LIFECYCLE
from skerry_operator.scheduler.policy import CLUSTER_MILLICPUS
from tests.simulation.storage import read


def history(world):
    return [event for commit in read(world.journal.history) for event in commit]


def check_round(world):
    state, live = world.state, world.engines.live.values()
    used = Counter()
    for engine in live:
        assert len(engine.launch.machines) == member_count(engine.config), "an engine was admitted in part"
        for machine in engine.launch.machines:
            used[machine] += engine.config.demand.millicpus or CLUSTER_MILLICPUS
    assert all(used[each.name] <= each.capacity["cpu"] for each in world.machines), "capacity is exceeded"
    launched = {instance.id for instance in state.instances.values() if instance.launch}
    assert set(world.account.holdings) == launched, "capacity is held by what does not run, or the reverse"
    instances = [engine.config.instance for engine in live]
    assert len(set(instances)) == len(instances), "two attempts at one task run at once"
    assert len(instances) <= (state.plan.spec.max_parallel or len(instances)), "the block's maxParallel is exceeded"
    for fan in list(state.instances.values()):
        if fan.max_parallel:
            running = [each for each in fan.children if any(instance.id in instances for instance in each.walk())]
            assert len(running) <= fan.max_parallel, f"the maxParallel of {fan.id} is exceeded"


def facts(state):
    """All that a state holds, both as a snapshot has it and as what is derived from that."""
    state.unarchive()
    saved = snapshot(state, 0).state | {"tallies": None}
    state.unarchive()
    stage_totals = {stage: totals for stage, totals in state.stage_totals.items() if totals.phases}
    busy = {stage: {task.id for task in tasks} for stage, tasks in state.busy.items() if tasks}
    tree = {instance.id: [child.id for child in instance.children] for instance in state.instances.values()}
    instances = {
        instance.id: [getattr(instance, each.name) for each in fields(instance)]
        for instance in state.instances.values()
    }
    return instances, tree, stage_totals, busy, saved, state.archived


def check_snapshot(world):
    restored = replay(read(world.journal.epoch)[0])
    assert facts(restored) == facts(replay(history(world))) == facts(world.state), "a restored state differs"
    world.state.archive()


def replay_checking_transitions(past):
    state = begin(past[0])
    for event in past[1:]:
        task = state.find_task(event.instance)
        before = task.state if task else "Waiting"
        if isinstance(task := apply(state, event), Task):
            assert task.state in (before, *LIFECYCLE[before].to), f"{event.event} led from {before} to {task.state}"
    return state


def check_end(world):
    state, engines = world.state, world.engines
    state.unarchive()
    assert all(instance.ended for instance in state.instances.values()), "the block ended before all of it had"
    assert not engines.live, "an engine outlives its block"
    for neighbour in world.neighbours:
        neighbour.leave()
    assert not world.account.waiting and not any(world.scheduler.occupancy.used.values()), "capacity has leaked"
    assert engines.all.keys() <= world.cleared, "an engine was never cleared away"
    assert not world.folders.get(f"{state.names.folder}/islands"), "an island was left behind"
    assert "lost attempt" not in str(world.folders.tree), "a lost attempt was published"
    assert world.catalogue <= set(summarise(state).products), "the catalogue lists what was not delivered"

    past, finished = history(world), set()
    assert facts(replay_checking_transitions(past)) == facts(state), "replay gives another state"
    for event in (each for each in past if not isinstance(each, events.Freed)):
        if isinstance(event, events.InputTaskAdded):  # what it had made was freed
            finished.discard(event.instance)
        assert event.instance not in finished, f"{event.instance} had finished before it was {event.event}"
        if isinstance(event, events.Ended) and (event.phase == "Succeeded" or "~" not in event.instance):
            finished.add(event.instance)

    winners = {
        instance: winner(world, instance)
        for instance in state.instances.values()
        if instance.phase == "Succeeded" and instance.attempt
    }
    for instance, engine in winners.items():
        earned = engine and (instance.reason == "Resumed" or not (engine.exit.cause or engine.stopped))
        assert earned, f"{instance.id} did not earn success"
        assert not instance.step.delivers or instance.step.delivers in world.catalogue, (
            "a product is not in the catalogue"
        )
        if instance.step.program.subscribes and instance.reason != "Resumed":
            home = instance.place[: instance.step.queue_group.home.depth]
            for other in winners:
                if other.step.program.publishes and other.place[: len(home)] == home and other.reason != "Resumed":
                    assert (other.id, other.attempt) in engine.heard, f"{instance.id} missed a message of {other.id}"


def winner(world, task):
    """The engine of the task's last attempt."""
    return world.engines.all.get(world.state.names.engine(task.id, task.attempt, None))
