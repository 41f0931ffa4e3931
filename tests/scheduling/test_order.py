from skerry_operator.controller.scheduling.history import History, Past, remember
from tests.scheduling.world import GIB, World, nodes, stage


def again(machines, *stages):
    """The same block's first run and its second, each alone on the machines."""
    runs = []
    for _ in range(2):
        world = World(machines)
        runs.append(world.submit("b", *stages, history=runs[0].history() if runs else None))
        world.run()
    return runs


def known(**seconds):
    return History(stages={name: Past(seconds=each) for name, each in seconds.items()})


def test_priority_comes_before_age():
    world = World(nodes(1, 1))
    blocks = [world.submit(f"b{n}", stage("a"), priority=priority) for n, priority in enumerate([0, 0, -1, 5])]
    world.run()
    assert [block.starts["a"] for block in blocks] == [0, 20, 30, 10]


def test_two_gangs_that_fit_one_at_a_time_take_turns():
    world = World(nodes(2))
    gangs = [world.submit(name, stage("a", cpu=2, pods=3)) for name in "ab"]
    world.run()
    assert [gang.ended_at for gang in gangs] == [10, 20]


def test_a_stream_of_small_blocks_backfills_and_does_not_starve_a_gang():
    world = World(nodes(2, 2))
    world.submit("long", stage("a", 100))
    gang = world.submit("gang", stage("a", pods=4))
    small = []
    for number in range(100):
        world.run(4)
        small.append(world.submit(f"s{number}", stage("a", 10)))
    world.run()
    assert 100 <= gang.starts["a"] <= 110
    assert sum(block.starts["a"] < 100 for block in small) == 24


def test_a_stream_of_fans_does_not_hold_up_a_gang():
    world = World(nodes(2, 2))
    world.submit("long", stage("a", 100))
    gang = world.submit("gang", stage("a", pods=4))
    for number in range(50):
        world.run(4)
        world.submit(f"s{number}", stage("a", 10, forEach="range(2)"))
    assert gang.starts["a"] <= 110


def test_a_long_engine_that_is_not_in_the_way_does_not_keep_a_reservation_on_loan():
    world = World(nodes(1, 8))
    world.submit("long", stage("a", 10_000))
    world.submit("short", stage("a", 20, cpu=4))
    gang = world.submit("gang", stage("a", pods=6))
    for number in range(100):
        world.run(2)
        world.submit(f"s{number}", stage("a", 10))
    assert gang.starts["a"] <= 30


def test_with_history_only_what_ends_in_time_backfills():
    world = World(nodes(1))
    world.submit("long", stage("a", 100, cpu=2), history=known(a=100))
    gang = world.submit("gang", stage("a", pods=4), priority=1)
    slow = world.submit("slow", stage("a", 200, cpu=2), history=known(a=200))
    assert "reserved for earlier work" in slow.status.message
    quick = world.submit("quick", stage("a", 50), history=known(a=50))
    world.run()
    assert [each.starts["a"] for each in (quick, gang, slow)] == [0, 100, 110]


def test_lower_priority_work_of_unknown_length_takes_only_what_is_not_reserved():
    world = World(nodes(2))
    world.submit("first", stage("a", 100, cpu=3, pods=2))
    world.submit("big", stage("a", cpu=4), priority=1)
    assert len(world.submit("small", stage("a", 500, forEach="range(2)")).running) == 1


def test_with_no_history_the_longest_chain_goes_first():
    world = World(nodes(1, 1))
    block = world.submit("b", stage("alone"), stage("a"), stage("b", after=["a"]), stage("c", after=["b"]))
    assert block.launches == ["a"]


def test_with_history_the_critical_path_goes_first():
    first, second = again(nodes(1, 2), stage("a", 10, forEach="range(6)"), stage("b", 1, after=["a"]), stage("z", 61))
    assert (first.ended_at, second.ended_at) == (91, 61)


def test_each_wave_of_a_fan_is_finished_before_the_next_is_begun():
    inner = [stage("make", writes=GIB), stage("use", reads=["make"])]
    each = {"name": "each", "forEach": "range(20)", "stages": inner}
    for history in (None, again(nodes(1, 2), each)[0].history()):
        world = World(nodes(1, 2))
        block = world.submit("b", each, history=history)
        world.run(175)
        assert world.peak == 2 * GIB
        world.run()
        assert (world.peak, block.ended_at) == (2 * GIB, 200)


def pipeline(width):
    inner = [stage("make", writes=GIB), stage("mend", writes=GIB, reads=["make"]), stage("use", reads=["mend"])]
    return {"name": "each", "forEach": f"range({width})", "stages": inner}


def test_the_last_wave_of_a_fan_is_full():
    for run in again(nodes(1, 8), pipeline(84)):
        assert run.ended_at == 320  # 252 tasks are 32 waves, where whole instances would take 33
        assert run.world.peak <= 24 * GIB


def test_max_parallel_sets_the_size_of_a_wave():
    world = World(nodes(1, 64))
    world.submit("other", stage("a", 10_000, cpu=60))
    world.submit("b", pipeline(40), maxParallel=2)
    world.run()
    assert world.peak <= 6 * GIB


def test_fans_that_select_from_each_other_free_their_data_as_they_go():
    own = {"from": "make.data", "select": "${{ index }}"}
    world = World(nodes(1, 2))
    fans = stage("make", writes=GIB, forEach="range(20)"), stage("use", reads=[own], forEach="range(20)")
    block = world.submit("b", *fans)
    world.run()
    assert max(block.starts[f"use.{n}"] - block.starts[f"make.{n}"] for n in range(20)) == 10


def test_gangs_gather_side_by_side():
    world = World(nodes(6, 2), duration=lambda engine: engine.arguments["seconds"] + len(small.launches) / 10)
    small = world.add("small", stage("a", 50, forEach="range(100)"))
    world.run(0)
    gangs = [world.submit(f"g{pods}", stage("a", 100, cpu=2, pods=pods), priority=1) for pods in (2, 4)]
    world.run()
    assert all(gang.starts["a"] < 52 for gang in gangs)


def test_of_gangs_with_equal_paths_the_wider_goes_first():
    world = World(nodes(4))
    world.submit("first", stage("a", cpu=4, pods=4))
    narrow, wide = (world.submit(f"g{pods}", stage("a", 100, cpu=4, pods=pods)) for pods in (2, 4))
    world.run()
    assert (wide.starts["a"], narrow.starts["a"]) == (10, 110)


def test_a_gang_that_is_to_follow_another_keeps_no_node_idle():
    world = World(nodes(3))
    world.submit("first", stage("a", 100, cpu=4, pods=2), history=known(a=100))
    second = world.submit("second", stage("a", cpu=4, pods=2), priority=1)
    long = world.submit("long", stage("a", 500, cpu=4), history=known(a=500))
    world.run()
    assert (long.starts["a"], second.starts["a"]) == (0, 100)


def test_a_reservation_is_lent_once_an_engine_in_the_way_has_run_far_over():
    world = World(nodes(2))
    world.submit("endless", stage("a", 10_000, cpu=4), history=known(a=10))
    gang = world.submit("gang", stage("a", cpu=4, pods=2), history=known(a=100))
    world.run(1)
    small = world.submit("small", stage("a", 100), history=known(a=100))
    assert not small.running
    world.run()
    assert small.starts["a"] < 150 and gang.starts["a"] == 10_000


def test_work_that_outlasts_every_guess_does_not_starve_a_gang():
    world = World(nodes(4, 2))
    for number in range(8):
        world.submit(f"e{number}", stage("a", 1000))
        world.run(100)
    gang = world.submit("gang", stage("a", cpu=2, pods=2))
    for number in range(40):
        world.run(100)
        world.submit(f"s{number}", stage("a", 1000))
    assert gang.starts["a"] <= 2700  # the last that was there before it ends at 1700, and a borrower takes 1000


def test_with_no_history_a_long_chain_passes_a_slightly_older_task():
    world = World(nodes(1, 1))
    world.submit("first", stage("a"))
    older = world.submit("older", stage("a"))
    world.run(5)
    chain = world.submit("chain", stage("a"), stage("b", after=["a"]))
    world.run()
    assert (chain.starts["a"], older.starts["a"]) == (10, 20)


_EARLY_MODEL = stage("model", 10, writes=GIB), stage("a", 100), stage("b", 100, after=["a"])
_READER = stage("use", reads=["model"], after=["b"])


def test_a_producer_of_large_data_starts_late_and_delays_nothing():
    first, second = again(nodes(1), *_EARLY_MODEL, _READER)
    assert (first.starts["model"], second.starts["model"]) == (0, 185)
    assert first.ended_at == second.ended_at == 210


def test_a_late_producer_follows_what_really_happens():
    world = World(nodes(1), duration=lambda engine: 10)
    history = again(nodes(1), *_EARLY_MODEL, _READER)[0].history()
    block = world.submit("b", *_EARLY_MODEL, _READER, stage("apart"), history=history)
    assert "starts later" in block.status.stages["model"].message
    world.run()
    assert block.starts["model"] == 20


def test_small_data_is_not_delayed():
    assert again(nodes(1), stage("model", writes=1000), *_EARLY_MODEL[1:], _READER)[1].starts["model"] == 0


def test_history_keeps_what_did_not_run_and_drops_what_is_gone():
    world = World(nodes(1))
    block = world.submit("b", stage("a", 7, writes=5, forEach="range(3)"), stage("b", when=False))
    world.run()
    stages = remember(block.state, known(a=1, b=2, gone=3)).stages
    assert stages == {"a": Past(seconds=7, sizes={"data": 5}, width=3), "b": Past(seconds=2)}
