import random
from collections import Counter
from dataclasses import replace

import pytest

from skerry_model.storage import StorageKind, StorageOptions
from tests.scheduling.world import GIB, World, nodes, stage

_STORAGE = StorageOptions(classes={"disk": StorageKind(node_local=True)})
_ON_DISK = {"writes": 1, "outputs": {"data": {"storage": "disk", "size": "1Gi"}}}


def test_a_gang_is_spread():
    assert sorted(World(nodes(3)).submit("b", stage("a", pods=4)).machines["a"]) == ["node-0"] * 2 + [
        "node-1",
        "node-2",
    ]


def test_a_gang_is_packed_while_other_work_waits():
    world = World(nodes(4))
    world.submit("first", stage("a", cpu=4, pods=4))
    halves, wholes = (
        world.submit("h", stage("a", cpu=2, pods=4), priority=1),
        world.submit("w", stage("a", cpu=4, pods=2)),
    )
    world.run()
    assert halves.starts == wholes.starts == {"a": 10}


def test_a_consumer_goes_beside_its_largest_input():
    world = World(nodes(8, 1))
    makers = stage("small", writes=1), stage("large", writes=GIB), stage("middling", writes=1000)
    block = world.submit("b", *makers, stage("use", reads=["small", "large", "middling"]))
    world.run()
    assert block.machines["use"] == block.machines["large"] and world.moved == 1001


def test_producers_for_one_consumer_share_a_node_and_the_load_is_even():
    world = World(nodes(6))
    inner = [stage("a", writes=GIB), stage("b", writes=GIB), stage("c", reads=["a", "b"])]
    block = world.submit("b", {"name": "each", "forEach": "range(12)", "stages": inner})
    world.run()
    assert (world.moved, block.ended_at) == (0, 20)


def test_fans_that_select_from_each_other_are_cut_together():
    world = World(nodes(6))
    own = [{"from": f"{name}.data", "select": "${{ index }}"} for name in "ab"]
    fans = [stage("a", writes=GIB), stage("b", writes=GIB), stage("c", reads=own)]
    world.submit("b", *(each | {"forEach": "range(12)"} for each in fans))
    world.run()
    assert world.moved == 0


def test_a_fan_does_not_crowd_round_its_input():
    world = World(nodes(4))
    block = world.submit("b", stage("split", writes=GIB), stage("a", cpu=0, reads=["split"], forEach="range(16)"))
    world.run(10)
    assert max(Counter(each.machines[0] for each in block.running.values()).values()) <= 5


def test_a_consumer_waits_for_the_node_that_holds_its_input():
    world = World(nodes(2, 2))
    block = world.submit("b", stage("a", **_ON_DISK), stage("use", cpu=2, reads=["a"]), storage=_STORAGE)
    world.submit("other", stage("a", 100, pods=2))
    world.submit("another", stage("a", 5))
    world.run(10)
    assert block.status.message.endswith("needs 2 CPU, 1 free on node-0, which has its input")
    world.run()
    assert block.machines["use"] == ["node-0"]


def test_a_gang_that_writes_to_one_nodes_disk_stays_on_one_node():
    block = World(nodes(3)).submit("b", stage("a", pods=3, **_ON_DISK), storage=_STORAGE)
    assert block.machines == {"a": ["node-0"] * 3}


_ATTACHED = StorageOptions(classes={"disk": StorageKind()})


def most_nodes_at_once(block, readers, seconds=10):
    """Over the times at which one of these started."""
    spans = [(block.starts[name], block.machines[name]) for name in readers]
    return max(len({each for at, on in spans if at <= now < at + seconds for each in on}) for now, _ in spans)


@pytest.mark.parametrize("seed", range(20))
def test_a_read_write_once_claim_is_never_in_use_on_two_nodes(seed):
    chance, world = random.Random(seed), World(nodes(3))
    reads = {f"r{n}": chance.sample("abc", chance.randint(1, 2)) for n in range(10)}
    writers = [stage(name, chance.randint(1, 20), pods=chance.randint(1, 2), **_ON_DISK) for name in "abc"]
    readers = [stage(name, reads=each, pods=chance.randint(1, 3)) for name, each in reads.items()]
    block = world.submit("b", *writers, *readers, storage=_ATTACHED, **chance.choice([{}, {"maxParallel": 3}]))
    world.run()
    assert block.ended_at
    for writer in "abc":
        assert most_nodes_at_once(block, [writer, *(name for name in reads if writer in reads[name])], 1) == 1
        assert most_nodes_at_once(block, [name for name in reads if writer in reads[name]] or [writer]) == 1


def test_read_write_once_claims_from_several_nodes_are_gathered():
    world = World(nodes(3, 1))
    block = world.submit("b", stage("a", forEach="range(3)", **_ON_DISK), stage("use", reads=["a"]), storage=_ATTACHED)
    world.run()
    assert block.ended_at == 20


def test_readers_that_need_different_nodes_take_turns_at_a_read_write_once_claim():
    world = World([replace(each, labels={"name": each.name}) for each in nodes(2)])
    readers = [stage(f"r{n}", reads=["a"], pod={"nodeSelector": {"name": f"node-{n}"}}) for n in range(2)]
    block = world.submit("b", stage("a", **_ON_DISK), *readers, storage=_ATTACHED)
    world.run(15)
    assert "whose claim is ReadWriteOnce" in block.status.model_dump_json()
    world.run()
    assert block.ended_at == 30


def test_readers_of_a_read_write_once_claim_leave_a_cordoned_node_together():
    world = World(machines := nodes(2, 2))
    readers = stage("use", reads=["a"], forEach="range(4)")
    block = world.submit("b", stage("a", **_ON_DISK), readers, storage=_ATTACHED)
    world.run(15)
    world.scheduler.update([replace(each, ready=False) for each in machines if [each.name] == block.machines["a"]])
    world.run()
    assert (block.ended_at, most_nodes_at_once(block, [f"use.{n}" for n in range(4)])) == (30, 1)
    assert block.machines["use.3"] != block.machines["a"]


def test_real_time_readers_of_a_read_write_once_claim_take_turns_on_its_node():
    world = World(nodes(1, 2))
    readers = stage("use", 100, cpu=2, reads=["a"], forEach="range(2)")
    block = world.submit("b", stage("a", **_ON_DISK), readers, storage=_ATTACHED, type="realtime")
    world.run()
    assert block.ended_at == 210
