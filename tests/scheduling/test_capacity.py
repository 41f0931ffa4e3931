from collections import Counter
from dataclasses import replace

from skerry_operator.scheduler.machines import SHARED, Machine
from skerry_operator.scheduler.policy import Policy
from tests.scheduling.world import GIB, World, nodes, stage

GPU = "example.com/gpu"


def test_an_extended_resource_is_counted_where_it_is():
    world = World([*nodes(2), replace(nodes(1, **{GPU: 2})[0], name="gpus")])
    block = world.submit("b", stage("a", resources={GPU: 1}, forEach="range(3)"))
    assert block.machines == {"a.0": ["gpus"], "a.1": ["gpus"]}
    other = world.submit("c", stage("a", resources={GPU: 2}))
    assert other.status.message == f"a: waiting for resources: needs 2 {GPU}, 0 free"


def test_a_gang_says_how_far_it_gets():
    world = World(nodes(2))
    world.submit("first", stage("a", cpu=3))
    gang = world.submit("gang", stage("a", cpu=2, pods=3))
    assert gang.status.message.endswith("2 of its 3 pods fit, and the next needs 2 CPU, 1 free")


def test_what_can_never_fit_fails_at_once():
    world = World(nodes(2))
    assert "it can never fit: 2 of its 3 pods fit" in world.submit("a", stage("a", cpu=3, pods=3)).status.message
    assert f"needs 1 {GPU}, 0 available at most" in world.submit("b", stage("a", resources={GPU: 1})).status.message
    assert "no node matches" in world.submit("c", stage("a", pod={"nodeSelector": {"pool": "x"}})).status.message


def test_a_queue_group_that_fits_only_when_packed_is_not_refused():
    members = (
        stage("a", cpu=3, pods=2, publishes=["q"]),
        stage("b", cpu=1, resources={"memory": "20Gi"}, subscribes=["q"]),
    )
    big = Machine("big", Counter(cpu=6000, memory=GIB, pods=9))
    small = Machine("small", Counter(cpu=3000, memory=32 * GIB, pods=9))
    assert World([big, small]).submit("b", *members, queues={"q": {}}).machines == {"a": ["big"] * 2, "b": ["small"]}


def test_selectors_and_taints_are_obeyed():
    plain, tainted = nodes(2)
    tainted = replace(tainted, labels={"pool": "x"}, taints=({"key": "kept", "effect": "NoSchedule"},))
    world = World([plain, tainted])
    assert len(world.submit("a", stage("a", forEach="range(8)")).running) == 4
    pod = {"nodeSelector": {"pool": "x"}, "tolerations": [{"key": "kept", "operator": "Exists"}]}
    assert world.submit("b", stage("a", pod=pod)).machines == {"a": ["node-1"]}


def test_capacity_that_another_tenant_holds_is_awaited_and_holds_up_nothing_else():
    [node] = nodes(1)
    world = World([replace(node, foreign=Counter(cpu=2000))])
    big = world.submit("big", stage("a", cpu=3))
    assert world.submit("small", stage("a", 100), priority=-1).running and not big.running
    world.scheduler.update([node])
    world.run(0)
    assert big.running


def test_a_quota_binds_all_nodes_and_counts_what_already_runs():
    world = World(nodes(4))
    world.submit("first", stage("a", cpu=2))
    world.scheduler.update([Machine(SHARED, Counter(cpu=3000))])
    second = world.submit("second", stage("a", cpu=2))
    assert second.status.message.endswith("needs 2 CPU of the quota, 1 free")
    assert "raise the quota" in world.submit("third", stage("a", pods=4)).status.message
    world.run()
    assert second.starts == {"a": 10}


def sized(name, size, writes=0, **fields):
    return stage(name, writes=writes, outputs={"data": {"size": size}}, **fields)


def test_buffer_space_is_reserved_once_for_an_engine():
    world = World(nodes(4), buffer=10 * GIB)
    assert world.submit("gang", sized("a", "6Gi", pods=3)).running
    second = world.submit("second", sized("a", "6Gi"))
    assert second.status.message.endswith("needs 6 GiB of buffer space, 4 GiB free")
    assert "enlarge the buffer" in world.submit("third", sized("a", "11Gi")).status.message
    world.run(20)
    assert second.starts == {"a": 10}


def test_space_that_is_freed_outside_the_scheduler_is_noticed():
    world = World(nodes(1), Policy(laptop=True), buffer=10 * GIB)
    world.stored = 8 * GIB
    block = world.submit("b", sized("a", "3Gi"))
    world.run(60)
    assert not block.running
    world.stored = 0
    world.run(1)
    assert block.running


def test_a_request_whose_node_has_left_holds_up_nothing_and_fails_in_time():
    world = World([*nodes(1), replace(nodes(1, 8)[0], name="large")], Policy(timeout=300))
    world.submit("first", stage("a", 1000, cpu=8))
    stranded = world.submit("stranded", stage("a", cpu=6))
    world.scheduler.update([], ["large"])
    assert world.submit("small", stage("a", cpu=4), priority=-1).running
    assert "waiting up to 5m for a node to come back" in stranded.status.message
    world.run(301)
    assert stranded.status.phase == "Failed" and "it can never fit" in stranded.status.message


def test_a_node_that_is_replaced_in_time_fails_nothing():
    world = World(nodes(1))
    world.scheduler.update([], ["node-0"])
    block = world.submit("b", stage("a"))
    world.run(100)
    world.scheduler.update([replace(nodes(1)[0], name="new")])
    world.run()
    assert (block.ended_at, block.machines) == (110, {"a": ["new"]})


def test_with_an_autoscaler_what_fits_no_node_is_launched_and_the_rest_queues():
    world = World(nodes(1), Policy(autoscaler=True))
    assert world.submit("large", stage("a", cpu=8, pods=2)).machines == {"a": ["", ""]}
    assert len(world.submit("many", stage("a", forEach="range(9)")).running) == 4


def test_with_kueue_only_max_parallel_and_the_buffer_are_counted():
    world = World(nodes(1), Policy(kueue=True), buffer=10 * GIB)
    block = world.submit("a", stage("a", cpu=64, forEach="range(9)"), maxParallel=3)
    assert list(block.machines.values()) == [[""]] * 3
    assert len(world.submit("b", sized("a", "4Gi", forEach="range(3)")).running) == 2


def test_on_a_laptop_a_real_time_engine_that_states_no_cpu_holds_none():
    world = World(nodes(1, 2), Policy(laptop=True))
    receivers = world.submit("receive", stage("a", cpu=0, forEach="range(3)"), type="realtime")
    batch = world.submit("send", stage("a", cpu=0, forEach="range(3)"))
    assert (len(receivers.running), len(batch.running)) == (3, 2)


def test_a_small_task_behind_many_kinds_that_do_not_fit_is_still_found():
    world = World([replace(nodes(1)[0], foreign=Counter(cpu=2000))])
    for number in range(40):
        world.submit(f"b{number}", stage("a", cpu=f"{3000 + number}m"))
    small = world.submit("small", stage("a"))
    world.run(1)
    assert small.running
