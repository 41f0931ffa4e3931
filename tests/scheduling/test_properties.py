"""Whatever comes, no node or quota is overbooked, no gang starves, every block ends, and nothing stays allocated."""

import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skerry_operator.controller.scheduling.history import History, Past
from skerry_operator.scheduler.machines import SHARED, Machine
from tests.scheduling.world import GIB, World, nodes, stage

_STAGE = st.fixed_dictionaries(
    {"seconds": st.integers(1, 60), "cpu": st.integers(1, 3), "pods": st.integers(1, 3), "writes": st.just(GIB)},
    optional={"forEach": st.sampled_from(["range(2)", "range(5)"]), "resources": st.just({"memory": "9Gi"})},
)
_SPEC = st.fixed_dictionaries(
    {"type": st.sampled_from(["batch", "batch", "realtime"]), "priority": st.integers(0, 1)},
    optional={"maxParallel": st.integers(1, 3)},
)
_BLOCK = st.tuples(st.lists(st.tuples(_STAGE, st.booleans()), min_size=1, max_size=4), _SPEC, st.integers(0, 30))


def used(blocks):
    amounts = Counter()
    for launch in (each for block in blocks for each in block.running.values()):
        for machine in launch.machines:
            amounts[machine] += launch.engine.demand.millicpus
    return amounts


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(_BLOCK, min_size=2, max_size=6), st.sampled_from([9000, 12_000]), st.randoms(use_true_random=False))
def test_any_mix_of_blocks(drawn, quota, chance):
    histories = {}
    for _ in range(2):
        world, blocks = World([*nodes(3), Machine(SHARED, Counter(cpu=quota))]), []

        def duration(engine, blocks=blocks):  # asked at each launch
            assert max(used(blocks).values(), default=0) <= 4000 and used(blocks).total() <= quota
            return engine.arguments["seconds"]

        world.duration = duration
        for number, (stages, spec, pause) in enumerate(drawn):
            made = [
                stage(f"s{n}", reads=[f"s{each}" for each in range(n)] * joins, **fields)
                for n, (fields, joins) in enumerate(stages)
            ]
            blocks.append(world.add(f"b{number}", *made, history=histories.get(number), **spec))
            world.run(pause)
            if blocks[0].running and chance.random() < 0.5:
                blocks[0].end(next(iter(blocks[0].running)), "Lost")
        world.run()
        assert all(block.status.phase == "Succeeded" for block in blocks)
        assert not any(block.stopped for block in blocks if block.account.realtime)
        assert len(world.submit("all", stage("a", pods=quota // 1000)).running) == 1
        histories = {number: block.history() for number, block in enumerate(blocks)}


@pytest.mark.parametrize("seed", range(20))
def test_no_gang_starves_in_a_stream_of_smaller_work(seed):
    """More work arrives than the nodes can do, with histories that are missing, right or wrong."""
    chance, world, longest = random.Random(seed), World(nodes(3)), 40

    def submit_small(name):
        seconds = chance.uniform(longest / 2, longest)
        expected = chance.choice([None, seconds, chance.uniform(1, longest)])
        history = History(stages={"a": Past(seconds=expected)}) if expected else None
        work = stage("a", seconds, chance.randint(1, 2), pods=chance.choice([1, 1, 2]))
        world.submit(name, work, history=history, priority=chance.choice([0, 0, -1]))
        world.run(chance.uniform(1, 5))

    for number in range(6):
        submit_small(f"before{number}")
    gang = world.submit("gang", stage("a", cpu=chance.randint(3, 4), pods=chance.randint(2, 3)))
    # What is ahead of it takes two rounds at most. Then come one of borrowers, and one to spare for their choice.
    deadline = world.now + 4 * longest
    while not gang.starts:
        assert world.now < deadline, gang.status.message
        submit_small(f"after{world.now:.3f}".replace(".", "-"))
