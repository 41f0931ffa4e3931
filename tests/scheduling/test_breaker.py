import pytest

from skerry_operator.scheduler.breaker import FIRST_PAUSE, LOSSES, TRIAL, WINDOW
from tests.scheduling.world import World, nodes, stage


def lose(world, block, machine):
    block.end(next(name for name, each in block.running.items() if each.machines == [machine]), "Lost")
    world.run(0)


def on(block, machine):
    return sum(each.machines == [machine] for each in block.running.values())


@pytest.fixture
def tripped():
    """node-0 has just lost all that it ran, and much is waiting."""
    world = World(nodes(2, LOSSES))
    block = world.submit("b", stage("a", 10_000, forEach="range(20)"))
    for name in [name for name, each in block.running.items() if each.machines == ["node-0"]]:
        block.end(name, "Lost")
    world.run(0)
    return world, block


def test_a_restart_after_a_loss_prefers_another_node():
    world = World(nodes(2))
    world.submit("other", stage("a", cpu=2))
    block = world.submit("b", stage("a"))
    lose(world, block, "node-1")
    assert on(block, "node-0") == 1


def test_a_node_that_keeps_losing_is_avoided_and_then_probed_with_one_engine(tripped):
    world, block = tripped
    world.run(FIRST_PAUSE - 1)
    assert on(block, "node-0") == 0
    assert "keep losing attempts" in world.submit("c", stage("a"), priority=-1).status.message
    world.run(1)
    assert on(block, "node-0") == 1
    world.run(TRIAL)
    assert on(block, "node-0") == LOSSES


def test_a_probe_that_ends_clears_the_node(tripped):
    world, block = tripped
    world.run(FIRST_PAUSE)
    block.end(block.launches[-1])
    world.run(0)
    assert on(block, "node-0") == LOSSES


def test_a_lost_probe_doubles_the_pause(tripped):
    world, block = tripped
    world.run(FIRST_PAUSE)
    lose(world, block, "node-0")
    world.run(2 * FIRST_PAUSE - 1)
    assert on(block, "node-0") == 0
    world.run(1)
    assert on(block, "node-0") == 1


def test_losses_far_apart_trip_nothing():
    world = World(nodes(2, 1))
    block = world.submit("b", stage("a", 10_000, forEach="range(9)"))
    for _ in range(2 * LOSSES):
        lose(world, block, "node-0")
        assert on(block, "node-0") == 1
        world.run(WINDOW)


def test_what_cannot_do_without_an_avoided_node_gets_it():
    world = World(nodes(1, LOSSES))
    block = world.submit("b", stage("a", forEach=f"range({LOSSES})"))
    for name in list(block.running):
        block.end(name, "Lost")
    world.run(0)
    assert on(block, "node-0") == LOSSES
