"""realtime.yaml, and the receiver under the real controller."""

import json
import os
import signal
import time
from contextlib import closing
from pathlib import Path

from skerry_radio.receive.heaps import data_heap, stop_heap
from skerry_radio.receive.recording import read_records
from skerry_radio.receive.sender import Sender
from tests.examples import checks
from tests.receive.streams import ORIGIN, dump
from tests.waiting import wait_until

EXAMPLE = str(Path(__file__).parents[2] / "examples/realtime.yaml")


def collect(project, process, code=0):
    """A folder of links to the products of both blocks, and their statuses."""
    statuses = [json.loads(line) for line in project.finish(process, code).stdout.splitlines()]
    (products := project / "products").mkdir()
    for status in statuses:
        for name, folder in status["products"].items():
            (products / name).symlink_to(folder)
    return products, *statuses


def receiver(project, block):
    printed = project.start("status", block, "--json").communicate()[0]
    return json.loads(printed or "{}").get("stages", {}).get("receive", {"counters": {}, "addresses": {}})


def kill_receiver(project):
    """The one process that holds this project's stream open."""
    (stream,) = (project / ".skerry/buffer/blocks").glob("*/*/islands/receive@*/out/stream/0.arrows")
    (pid,) = {int(process.name) for process in Path("/proc").glob("[0-9]*") if _holds(process, stream.resolve())}
    os.kill(pid, signal.SIGKILL)


def _holds(process, file):
    try:
        return any(link.readlink() == file for link in (process / "fd").iterdir())
    except OSError:
        return False


def test_a_simulation(project):
    products, status, image = collect(project, project.start("run", EXAMPLE, "--json"))
    checks.realtime(products, status)
    checks.dirty_image(products, image)


def test_a_real_observation(project, test_data):
    real = checks.OBSERVATIONS["vlba"]
    parameters = ["-p", f"observation={test_data / real.file}", "-p", "size=256", "-p", f"cell={real.cell}"]
    products, status, image = collect(project, project.start("run", EXAMPLE, "--json", *parameters))
    checks.realtime(products, status)
    checks.dirty_image(products, image, test_data / real.reference)


def test_a_receiver_killed_in_mid_observation(project):
    process = project.start("run", EXAMPLE, "--json", "-p", "rate=1.5")
    stored = wait_until(lambda: receiver(project, "realtime")["counters"].get("heaps"))
    kill_receiver(project)
    wait_until(lambda: receiver(project, "realtime")["counters"].get("lostHeaps"))
    project.skerry("finish", "realtime")
    checks.realtime_after_a_kill(*collect(project, process), stored)


def test_a_stalled_subscriber_costs_reception_nothing(project):
    project.write("stages.py", "def stall(ctx):\n    ctx.queue('raw').get()\n    ctx.finishing.wait()\n")
    project.block("""
        type: realtime
        queues: {raw: {overflow: drop}}
        stages:
          - name: receive
            python: skerry_radio.receive.receiver:receive
            with: {queue: raw, hold: 0}
            ports: {data: {protocol: UDP}}
            publishes: [raw]
            outputs: {stream: {keep: true, product: true}}
          - {name: stall, python: "stages:stall", subscribes: [raw]}
    """)
    process = project.start("run", "block.yaml", "--json")
    address = wait_until(lambda: receiver(project, "demo")["addresses"].get("data"))
    (file,) = (project / ".skerry/buffer/blocks").glob("*/*/islands/receive@*/out/stream/0.arrows")
    # 40 MB, more than a publisher may have on its way. One heap at a time, so that the kernel drops none.
    heaps, part = 400, dump(0, rows=1000)
    with closing(Sender(address, 10_000, 8972)) as sender:
        for number in range(heaps):
            size = file.stat().st_size
            sender.send(data_heap(ORIGIN, number, part))
            while file.stat().st_size == size:
                assert process.poll() is None
                time.sleep(0.001)
        sender.send(stop_heap(heaps))
    wait_until(lambda: receiver(project, "demo").get("phase") == "Succeeded")
    assert project.json("status", "demo")[0]["stages"]["stall"]["phase"] == "Running"
    project.skerry("finish", "demo")
    products, status = collect(project, process)
    assert [each.sequence for each in read_records(products / "receive.stream")] == list(range(heaps))
    assert status["stages"]["receive"]["result"]["lostHeaps"] == 0
