from tests.scheduling.world import World, nodes, stage


def test_an_idle_worker_may_stay_only_in_capacity_that_nothing_holds():
    world = World(nodes(1, 3))
    engine = world.submit("b", stage("a")).running["a"].engine
    spare = world.scheduler.has_spare
    assert spare([(engine, "node-0")] * 2)
    assert not spare([(engine, "node-0")] * 3)
    assert not spare([(engine, "gone")])
