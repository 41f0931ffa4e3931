"""How the operator's cost grows: for each instance, for each block, and for a recovery.

    python -m benchmarks.scale [instances] [blocks] [loop-recovery] [fan-recovery] [--no-idle]

The operator, the API server and etcd are real, and run on loopback. The 500 nodes are simulated: no container starts.
"""

import argparse
import asyncio
import json
import secrets
import statistics
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import aiohttp
import psutil

from benchmarks.scale_cluster import HOST, api_server, operator, until
from benchmarks.scale_history import record_history
from benchmarks.scale_nodes import Nodes, simulated_nodes
from skerry_buffer import Buffer
from skerry_config_db import keys
from skerry_config_db.etcd import EtcdStore
from skerry_engines.encryption import Cipher
from skerry_model.events import Submission
from skerry_model.spec.models import API_VERSION, KIND
from skerry_operator.controller.record_store import RecordStore
from skerry_operator.kubernetes.client import Body, Kube
from skerry_operator.kubernetes.informer import Informer
from tests.services.etcd import EtcdServer
from tests.services.ports import free_port

MB = 1e6
LIVE = 100  # engines that run during a recovery
TAKEOVERS = 3
IDLE_SECONDS = 30


def stage(name: str, **fields: object) -> Body:
    return {"name": name, "command": ["true"], "resources": {"cpu": 1}, **fields}


def cpu_seconds(process: psutil.Process) -> float:
    return float(sum(process.cpu_times()[:2]))


@dataclass
class Cost:
    cpu: float
    memory: float
    """The peak growth of the operator's resident memory, in bytes."""
    seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.cpu:.2f} s of CPU and {self.memory / MB:.1f} MB"


class Bench:
    def __init__(self, folder: Path, kube: Kube, nodes: Nodes, etcd: EtcdServer) -> None:
        self.folder, self.kube, self.nodes, self.etcd = folder, kube, nodes, etcd
        self.store = EtcdStore.from_environment(etcd.environment)
        self.phases: dict[str, str | None] = {}
        self.largest_resource = 0

    def on_change(self, uid: str, block: Body | None) -> None:
        if block is None:
            del self.phases[uid]
            return
        self.phases[uid] = block.get("status", {}).get("phase")
        assert self.phases[uid] != "Failed", block["status"]
        self.largest_resource = max(self.largest_resource, len(json.dumps(block, separators=(",", ":"))))

    @asynccontextmanager
    async def operator(self, **settings: object) -> AsyncIterator[psutil.Process]:
        port = free_port()
        with operator(self.folder, self.etcd, port, **settings) as process:
            self.alive = process
            await self.until(lambda: any(each.laddr == (HOST, port) for each in process.net_connections()))
            yield process
            process.terminate()  # which gives up the lease at once
            process.wait()
        assert "lease is lost" not in (self.folder / "operator.log").read_text(), "the machine is too busy to measure"

    async def until(self, condition: Callable[[], object], pause: float = 0.1) -> None:
        async def holds() -> object:
            assert self.alive.poll() is None, (self.folder / "operator.log").read_text()[-3000:]
            return condition()

        await until(holds, pause)

    async def submit(self, name: str, *stages: Body) -> Body:
        block = {"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": name}, "spec": {"stages": stages}}
        return await self.kube.call("POST", self.kube.blocks, block)

    async def succeeded(self, blocks: int) -> None:
        await self.until(lambda: list(self.phases.values()).count("Succeeded") == blocks and not self.nodes.pods)

    async def one_block(self, instances: int) -> None:
        await self.submit("wide", stage("make", forEach=f"range({instances})", outputs={"data": {}}))
        await self.succeeded(2)

    async def many_blocks(self, blocks: int) -> None:
        """No first stage ends until that of every block is running."""
        stages = stage("make", outputs={"data": {}}), stage("use", inputs={"data": {"from": "make.data"}})
        self.nodes.holding = True
        await asyncio.gather(*(self.submit(f"block-{number}", *stages) for number in range(blocks)))
        await self.until(lambda: len(self.nodes.held) == blocks)
        await self.nodes.release()
        await self.succeeded(1 + blocks)

    async def cost(self, work: Callable[[int], Awaitable[None]], size: int, *, then_idle: bool = False) -> Cost:
        """The total cost of the work to a new operator that has run one small block."""
        empty = await self.etcd_size()
        async with self.operator() as process:
            await self.submit("first", stage("make", forEach="range(20)", outputs={"data": {}}))
            await self.succeeded(1)
            cpu, began, sizes = cpu_seconds(process), time.monotonic(), [process.memory_info().rss]
            working = asyncio.ensure_future(work(size))
            while not (await asyncio.wait([working], timeout=0.1))[0]:
                sizes.append(process.memory_info().rss)
            working.result()
            cost = Cost(cpu_seconds(process) - cpu, max(sizes) - sizes[0], time.monotonic() - began)
            print(f"  {size:,}: {cost}")
            if then_idle:
                await idle(process, f"with the {size:,} blocks that it ran on record")
        full = await self.etcd_size()
        await self.expire()
        print(f"    etcd: {empty} before, {full} at the end, {await self.etcd_size()} after expiry")
        return cost

    async def expire(self) -> None:
        """Ends with a compaction, which the operator would make within ten minutes."""
        async with self.operator(expiry='{"succeeded": "1s"}'):
            await self.until(lambda: not self.phases)
        await self.store.compact()

    async def etcd_size(self) -> str:
        await asyncio.sleep(0.5)  # etcd counts a write once its batch has reached the file
        async with aiohttp.ClientSession() as session, session.post(f"{self.etcd.url}/v3/maintenance/status") as answer:
            status = await answer.json()
        return f"{int(status['dbSizeInUse']) / MB:.2f} MB in a file of {int(status['dbSize']) / MB:.1f}"

    async def loop_recovery(self, events: int) -> Cost:
        """A loop that has recorded so many events, beside a small fan-out. Its history is long, and its state small."""
        loop = {"name": "cycle", "loop": {"maxIterations": 100_000}, "stages": [stage("step")]}
        return await self.recovery([loop, stage("live", forEach=f"range({LIVE})")], events=events)

    async def fan_recovery(self, instances: int) -> Cost:
        """A fan-out of which so many instances have finished. Its state grows with its width."""
        fan = stage("step", forEach=f"range({instances + LIVE + 1 + TAKEOVERS})", maxParallel=LIVE + 1)
        return await self.recovery([fan], instances=instances)

    async def recovery(self, stages: list[Body], **history: int) -> Cost:
        name = f"old-{secrets.token_hex(4)}"  # the last block may not be fully removed yet
        block = await self.submit(name, *stages)
        submission = Submission(name=name, uid=block["metadata"]["uid"], run=1, spec=block["spec"], products=name)
        lease = await self.store.acquire(keys.LEADER, "benchmark", wait=True)
        buffer = Buffer(self.folder / "buffer", mounted=True)
        await record_history(RecordStore(self.store, buffer, Cipher(lambda: "")), lease, submission, "step", **history)
        await lease.release()
        self.nodes.holding = True
        async with self.operator():
            await self.until(lambda: len(self.nodes.held) == LIVE + 1)
        takeovers = [await self.takeover() for _ in range(TAKEOVERS)]
        cost = Cost(*map(statistics.median, zip(*takeovers, strict=True)))
        print(f"  {history}: {cost}")
        async with self.operator():
            await self.kube.call("DELETE", f"{self.kube.blocks}/{name}")
            await self.until(lambda: not self.phases and not self.nodes.pods)
        await self.nodes.release()
        return cost

    async def takeover(self) -> tuple[float, float, float]:
        """From a standby getting the lease until it has launched the successor of an engine that ended meanwhile."""
        step = next(name for name in self.nodes.held if "-step-" in name)
        self.nodes.held.remove(step)
        await self.nodes.end(step)
        lease = await self.store.acquire(keys.LEADER, "benchmark", wait=True)
        async with self.operator() as process:
            cpu, memory, began = cpu_seconds(process), process.memory_info().rss, time.monotonic()
            await lease.release()
            await self.until(lambda: len(self.nodes.held) == LIVE + 1, 0.005)
            return cpu_seconds(process) - cpu, process.memory_info().rss - memory, time.monotonic() - began


async def idle(process: psutil.Process, state: str) -> None:
    await asyncio.sleep(25)  # by when it has closed spare connections, and given memory back
    cpu = cpu_seconds(process)
    await asyncio.sleep(IDLE_SECONDS)
    share, memory = (cpu_seconds(process) - cpu) / IDLE_SECONDS, process.memory_info().rss
    print(f"idle, {state}: {share:.2%} of a core and {memory / MB:.0f} MB (target: under 1 % and 200 MB)")


def report_growth(unit: str, costs: dict[int, Cost]) -> None:
    """Memory is compared by what each further unit adds, since an average would only spread the fixed part."""
    small, _, large = costs
    before, after = (costs[size].cpu / size * 1e3 for size in (small, large))
    print(f"CPU for each {unit}: {after:.1f} ms at {large:,}, {before:.1f} at {small:,}, ratio {after / before:.2f}")
    before, after = ((costs[b].memory - costs[a].memory) / (b - a) / 1e3 for a, b in pairwise(costs))
    ratio = f"ratio {after / before:.2f}" if min(before, after) > 0 else "too noisy to compare"
    print(f"memory for each further {unit}: {after:.1f} kB in the upper range, {before:.1f} in the lower, {ratio}")
    print("(targets: at most 1.2)")


def report_recovery(title: str, small: Cost, large: Cost) -> None:
    ratios = f"{large.seconds / small.seconds:.2f} in time, {large.cpu / small.cpu:.2f} in CPU"
    print(f"recovery of a {title}: ratios {ratios} (target: at most 2)")


async def measure(bench: Bench, options: argparse.Namespace) -> None:
    if "instances" in options.rows:
        report_growth("instance", {size: await bench.cost(bench.one_block, size) for size in options.instances})
    if "blocks" in options.rows:
        costs = {size: await bench.cost(bench.many_blocks, size, then_idle=options.idle) for size in options.blocks}
        report_growth("block", costs)
    if "loop-recovery" in options.rows:
        report_recovery("loop", *[await bench.loop_recovery(size) for size in options.events])
    if "fan-recovery" in options.rows:
        report_recovery("fan-out", *[await bench.fan_recovery(size) for size in options.widths])
    print(f"the largest resource: {bench.largest_resource / 1024:.1f} KiB (target: under 64)")


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=["instances", "blocks", "loop-recovery", "fan-recovery"])
    parser.add_argument("--instances", type=int, nargs=3, default=[1_000, 4_000, 10_000], help="in one block")
    parser.add_argument("--blocks", type=int, nargs=3, default=[100, 400, 1_000], help="running at once")
    parser.add_argument("--events", type=int, nargs=2, default=[10_000, 100_000], help="of the loop")
    parser.add_argument("--widths", type=int, nargs=2, default=[1_000, 10_000], help="of the recovered fan-out")
    parser.add_argument("--no-idle", dest="idle", action="store_false", help="skip the idle minute after the blocks")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="skerry-scale-") as path, EtcdServer(Path(path) / "config-db") as etcd:
        folder = Path(path)
        (folder / "buffer").mkdir()
        async with api_server(folder) as kube, simulated_nodes(kube, folder) as nodes, asyncio.TaskGroup() as group:
            bench = Bench(folder, kube, nodes, etcd)
            await (blocks := Informer(kube, kube.blocks, bench.on_change)).load()
            following = group.create_task(blocks.follow())
            await measure(bench, options)
            following.cancel()
            await bench.store.close()


if __name__ == "__main__":
    asyncio.run(main())
