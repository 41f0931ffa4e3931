from collections import Counter

from skerry_operator.scheduler.machines import SHARED, Machine
from tests.scheduling.world import STOPPING, World, nodes, stage


def one_by_one(world, **cpus):
    blocks = {}
    for name, cpu in cpus.items():
        blocks[name] = world.submit(name, stage("a", 1000, cpu))
        world.run(1)
    return blocks


def stopped(blocks):
    return [name for name, block in blocks.items() if block.stopped]


def test_the_youngest_gives_way_and_finishes_later_at_no_cost():
    world = World(nodes(2, 2))
    blocks = one_by_one(world, a=1, b=1, c=1, d=1)
    live = world.submit("live", stage("a"), type="realtime")
    assert stopped(blocks) == ["d"] and "waiting for preempted batch engines to stop" in live.status.message
    world.run()
    assert live.starts["a"] == 4 + STOPPING
    assert blocks["d"].ended_at == live.ended_at + 1000 and not blocks["d"].state.instances["a"].restarts


def test_one_old_engine_goes_rather_than_two_young():
    world = World(nodes(1))
    blocks = one_by_one(world, a=2, b=1, c=1)
    world.submit("live", stage("a", cpu=2), type="realtime")
    assert stopped(blocks) == ["a"]


def test_the_resources_are_held_while_the_victims_leave():
    world = World(nodes(1))
    blocks = one_by_one(world, a=1, b=1, c=1)
    live = world.submit("live", stage("a", cpu=4), type="realtime")
    eager = world.submit("eager", stage("a"), priority=100)
    blocks["a"].end("a", "Error")
    world.run(1)
    assert not eager.launches and not blocks["a"].running
    world.run(STOPPING)
    assert live.running


def test_several_real_time_engines_preempt_at_once_and_no_more_than_they_need():
    world = World(nodes(2))
    batch = world.submit("batch", stage("a", 1000, 2, forEach="range(4)"))
    live = world.submit("live", stage("a", forEach="range(4)"), type="realtime")
    world.run(STOPPING)
    assert (len(batch.stopped), len(live.running)) == (2, 4)


def test_a_queue_group_goes_whole():
    world = World(nodes(2, 1))
    queue_group = world.submit("c", stage("a", 50, publishes=["q"]), stage("b", 50, subscribes=["q"]), queues={"q": {}})
    world.submit("live", stage("a"), type="realtime")
    assert sorted(queue_group.stopped) == ["a", "b"]
    world.run()
    assert queue_group.ended_at == STOPPING + 10 + 50


def test_nothing_is_preempted_in_vain_and_real_time_work_never():
    world = World(nodes(1))
    first = world.submit("first", stage("a", 100, 2), type="realtime")
    batch = world.submit("batch", stage("a", 500))
    second = world.submit("second", stage("a", cpu=3), type="realtime", priority=9)
    assert not (first.stopped or batch.stopped or second.running)
    assert world.submit("more", stage("a")).running


def test_quota_is_preempted_too():
    world = World([*nodes(4), Machine(SHARED, Counter(cpu=2000))])
    blocks = one_by_one(world, a=1, b=1)
    live = world.submit("live", stage("a"), type="realtime")
    world.run(STOPPING)
    assert stopped(blocks) == ["b"] and live.running


def test_a_request_that_is_withdrawn_gives_its_held_resources_back():
    world = World(nodes(1))
    batch = world.submit("batch", stage("a", 100, 4))
    live = world.submit("live", stage("a"), type="realtime")
    live.account.leave()
    world.run(STOPPING)
    assert batch.launches == ["a", "a"]
