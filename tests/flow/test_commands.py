"""Flows under the real `skerry` command."""

import random
from pathlib import Path

from tests.cli.project import delivered
from tests.cluster.harness import EXAMPLES


def check_example(folder):
    """Each source of each field that exists has its picture, and the spectral index that the service gave it."""
    names = [f"F{field}-S{number}" for field in range(5) for number in range(3)]
    assert {path.name for path in folder.iterdir()} == {f"{name}.{end}" for name in names for end in ("pgm", "txt")}
    for name in names:
        sky = random.Random(name)
        _flux, index = sky.uniform(0.1, 2), sky.uniform(-1, 0)
        assert (folder / f"{name}.txt").read_text() == f"spectral index {index:.3f}\n"
        assert (folder / f"{name}.pgm").read_bytes().startswith(b"P5 16 16 255\n")


def test_the_example_and_its_replay_with_the_service_down(project):
    (first,) = project.json("run", str(EXAMPLES / "flaky-service.yaml"))
    check_example(Path(first["products"]["look-up.sources"]))
    counters = first["stages"]["look-up"]["counters"]
    assert counters["dropped"] == 1
    assert counters["restarts"] > 0

    (second,) = project.json("rerun", "flaky-service", "-p", "replay=1/fit:0", "-p", "failures=1")
    check_example(Path(second["products"]["look-up.sources"]))
    assert second["stages"]["look-up"]["counters"].keys() == {"restored"}


QUEUE_GROUP = """
    queues: {numbers: {partitions: 3}, squares: {}}
    stages:
    - {name: count, python: "engines:count", publishes: [numbers]}
    - name: square
      engine: {kind: stream}
      python: engines:square
      subscribes: [numbers]
      publishes: [squares]
      supervision: {backoff: 0s, rules: [{action: restart}]}
    - {name: add, python: "engines:add", subscribes: [squares]}
"""
QUEUE_GROUP_ENGINES = """
    import itertools, os, signal
    from skerry.flow import source

    def count(ctx):
        for number in range(50):
            ctx.queue("numbers").put(number)

    def square(ctx):
        calls = itertools.count()
        def work(number):
            if next(calls) == 30:  # so no attempt can do it all
                os.kill(os.getpid(), signal.SIGKILL)
            return number * number
        return source(ctx.queue("numbers")).map(work).publish(ctx.queue("squares")).persistent(lag=0)

    def add(ctx):
        return sorted(message.value for message in ctx.queue("squares"))
"""


def test_a_flow_between_queues_goes_on_when_all_restart_on_fresh_topics(project):
    project.write("engines.py", QUEUE_GROUP_ENGINES)
    stages = project.run(QUEUE_GROUP, "--cpus", "4")["stages"]
    assert stages["square"]["attempts"] == 2
    assert stages["add"]["result"] == [number * number for number in range(50)]


LIVE = """
    type: realtime
    stages:
    - {name: tick, engine: {kind: stream}, python: "engines:tick", outputs: {ticks: {product: true}}}
"""
LIVE_ENGINES = """
    import os, pathlib, threading
    from skerry.flow import source

    def tick(ctx):
        def ticks(start):
            yield from range(start, 5)
            pathlib.Path(os.environ["HERE"], "ticked").write_text("\\n")
            threading.Event().wait()
        return source(ticks).group(9).map(str).sink((ctx.outputs["ticks"] / "all").write_text).persistent()
"""


def test_finish_drains_a_flow_whose_source_is_waiting(project):
    project.write("engines.py", LIVE_ENGINES)
    project.block(LIVE)
    running = project.start("run", "block.yaml")
    project.sign("ticked")
    project.skerry("finish", "demo")
    project.finish(running)
    assert delivered(project.json("status", "demo")[0], "tick.ticks", "all") == "[0, 1, 2, 3, 4]"
