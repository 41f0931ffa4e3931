from collections import Counter

from skerry_model.storage import Storage, StorageKind
from tests.scheduling.world import GIB, World, nodes, stage

_STORAGE = Storage(classes={"disk": StorageKind(node_local=True)})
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
    assert block.status.message.endswith("of which 1 CPU is lacking, beside its input on node-0")
    world.run()
    assert block.machines["use"] == ["node-0"]


def test_a_gang_that_writes_to_one_nodes_disk_stays_on_one_node():
    block = World(nodes(3)).submit("b", stage("a", pods=3, **_ON_DISK), storage=_STORAGE)
    assert block.machines == {"a": ["node-0"] * 3}
