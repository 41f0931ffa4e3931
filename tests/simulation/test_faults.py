"""Whatever dies, the block stays safe and reaches the undisturbed result."""

from collections import Counter

import pytest

from skerry_operator.core.summary import summarise
from tests.simulation import trials
from tests.simulation.agreement import check_agreement
from tests.simulation.simulator import Simulator, Weather

TASK = {"python": "programs:run", "with": {}, "outputs": {"o": {}}}
CYCLE = [
    TASK | {"name": "grid", "forEach": [0, 1], "inputs": {"before": {"from": "clean.o", "previous": True}}},
    TASK | {"name": "clean", "inputs": {"all": {"from": "grid.o"}}, "outputs": {"o": {"product": True}}},
]
PIPELINE = {
    "parameters": {},
    "templates": {},
    "queues": {"q": {}},
    "stages": [
        TASK | {"name": "talk", "publishes": ["q"], "inputs": {"file": {"url": "a"}}},
        TASK | {"name": "hear", "subscribes": ["q"]},
        {"name": "cycle", "after": [{"stage": "hear", "outcome": "Succeeded"}], "stages": CYCLE}
        | {"loop": {"maxIterations": 2}},
    ],
}


def outcome(world):
    status = summarise(world.state)
    results = {name: (each.phase, each.result) for name, each in status.stages.items()}
    return status.phase, results, world.folders.get("products")


def test_a_crash_at_every_step_changes_nothing():
    undisturbed = Simulator(PIPELINE, 0, Weather()).run()
    assert undisturbed.opportunities > 50
    for step in range(1, undisturbed.opportunities + 1):
        with trials.naming(f"crash at step {step}", PIPELINE):
            world = Simulator(PIPELINE, 0, Weather(crash_at=step)).run()
            check_agreement(world)
            assert outcome(world) == outcome(undisturbed)


def test_faults_that_can_be_recovered_from_change_nothing():
    happened = sum((trials.stormy(seed).happened for seed in range(40)), Counter())
    crashes = [f"crash {at}" for at in ("before commit", "after commit", "in file operations", "before acting")]
    others = ["lost", "preempted", "hangs", "out of memory", "snapshot", "archiving", "write lands but times out"]
    assert set(happened) >= {*crashes, *others}


def test_faults_past_any_budget_leave_the_block_safe_and_ended():
    assert {trials.wild(seed).state.root.phase for seed in range(60)} == {"Succeeded", "Failed", "Cancelled"}


def test_reruns_reach_the_result_of_a_new_run():
    tasks = [
        instance for seed in range(30) for instance in trials.rerun(seed).state.root.tasks() if instance.fingerprint
    ]
    assert {task.reused for task in tasks} == {True, False}


def test_a_seed_always_gives_the_same_history():
    first, second = (trials.wild(7).journal.history for _ in range(2))
    assert first == second


def test_a_failure_names_its_seed(monkeypatch):
    monkeypatch.setattr(Simulator, "take_over", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError, match="seed 5; repeat it with"):
        trials.stormy(5)
