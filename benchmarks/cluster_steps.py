"""No-op stages on a cluster, beside a bare script that creates the same pods, each when it sees a container end.

    python -m benchmarks.cluster_steps [--chain 20] [--fan 200]

Skerry's clock runs from creating the resource to seeing its status succeed. The script's runs from creating the
first pod to seeing the last container end, and leaves out deleting the pods and saving their logs.

A gap runs from when a watch shows a container's end until it shows the next pod. The script's gap is one pod creation.
"""

import argparse
import json
import statistics
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from kubernetes import client, config

from skerry_model.resource import GROUP, PLURAL, VERSION
from tests.cluster.harness import BUSYBOX, ENGINES, ON_SHARED_STORAGE, Release, block, until

Body = dict[str, Any]
PARALLEL = 20

_TIME_WRITES = """
import asyncio, json, os, time
from skerry_config_db import Delete, Put
from skerry_config_db.etcd import EtcdStore
async def main():
    store, seconds = EtcdStore.from_environment(os.environ), []
    for _ in range(101):
        await asyncio.sleep(0.05)
        began = time.perf_counter()
        await store.commit([Put("/skerry/benchmark", b"{}")])
        seconds.append(time.perf_counter() - began)
    await store.commit([Delete("/skerry/benchmark")])
    print(json.dumps(seconds[1:]))
asyncio.run(main())
"""


def watch(response: Any) -> Iterator[Body]:
    with closing(response):
        for line in response:
            yield json.loads(line)["object"]


def has_ended(pod: Body) -> bool:
    return any("terminated" in each["state"] for each in pod["status"].get("containerStatuses", []))


def no_op(name: str, **fields: object) -> Body:
    return {"name": name, "image": BUSYBOX, "command": ["true"], **fields}


def chain(length: int) -> list[Body]:
    return [no_op(f"s{n}", after=[f"s{n - 1}"] if n else []) for n in range(length)]


class Bench:
    def __init__(self, release: Release) -> None:
        config.load_kube_config()
        self.release, self.namespace = release, release.namespace
        self.core, self.custom = client.CoreV1Api(), client.CustomObjectsApi()
        pods = self.core.list_namespaced_pod(self.namespace, label_selector=ENGINES, watch=True, _preload_content=False)
        self.skerry(chain(1))
        self.pod = next(watch(pods))["spec"]
        self.pod.pop("affinity")

    def skerry(self, stages: list[Body]) -> float:
        name, where = f"bench-{uuid.uuid4().hex[:6]}", (GROUP, VERSION, self.namespace, PLURAL)
        seen = self.custom.list_namespaced_custom_object(*where, watch=True, _preload_content=False)
        began = time.perf_counter()
        self.custom.create_namespaced_custom_object(*where, block(name, *stages))
        status = next(each["status"] for each in watch(seen) if "endedAt" in each.get("status", {}))
        seconds = time.perf_counter() - began
        assert status["phase"] == "Succeeded", status
        self.release.kubectl("delete", "pb", name)
        return seconds

    def script(self, count: int, parallel: int) -> float:
        run = uuid.uuid4().hex[:6]
        seen = self.core.list_namespaced_pod(
            self.namespace, label_selector=f"bare={run}", watch=True, _preload_content=False
        )
        waiting, ended = list(range(count)), set()

        def create() -> None:
            metadata = {"name": f"bare-{run}-{waiting.pop()}", "labels": {"bare": run}}
            pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": self.pod}
            self.core.create_namespaced_pod(self.namespace, pod, _preload_content=False).read()

        began = time.perf_counter()
        for _ in range(min(count, parallel)):
            create()
        for pod in watch(seen):
            if has_ended(pod) and pod["metadata"]["name"] not in ended:
                ended.add(pod["metadata"]["name"])
                if waiting:
                    create()
                elif len(ended) == count:
                    break
        seconds = time.perf_counter() - began
        self.release.kubectl("delete", "pods", "-l", f"bare={run}", "--wait=false")
        until(lambda: not self.release.get("pods", "-l", f"bare={run}")["items"])
        return seconds

    def follow_gaps(self, selector: str, count: int) -> list[float]:
        """A list that gains the seconds between a pod's end and the next pod, until it has that many."""
        gaps: list[float] = []
        seen = self.core.list_namespaced_pod(
            self.namespace, label_selector=selector, watch=True, _preload_content=False
        )

        def follow() -> None:
            known, ended, last_end = set(), set(), {}
            for pod in watch(seen):
                now, name, labels = time.perf_counter(), pod["metadata"]["name"], pod["metadata"]["labels"]
                run = labels.get("bare") or labels["skerry.dev/block"]
                if name not in known and run in last_end:
                    gaps.append(now - last_end[run])
                if len(gaps) == count:
                    return
                known.add(name)
                if has_ended(pod) and name not in ended:
                    ended.add(name)
                    last_end[run] = now

        threading.Thread(target=follow, daemon=True).start()
        return gaps

    def compare(self, stages: list[Body], count: int, parallel: int, rounds: int) -> tuple[float, float]:
        """The medians of Skerry and of the script, run in turn."""
        pairs = [(self.skerry(stages), self.script(count, parallel)) for _ in range(rounds)]
        ours, floor = map(statistics.median, zip(*pairs, strict=True))
        return ours, floor


def report(title: str, ours: float, floor: float, target: float) -> None:
    print(f"{title}: Skerry {ours:.1f} s, bare script {floor:.1f} s, ratio {ours / floor:.2f} (at most {target:.2f})")


def report_gaps(ours: list[float], creations: list[float], writes: list[float]) -> None:
    for title, percentile in (("median", 50), ("95th percentile", 95)):
        gap, creation, write = (
            1000 * statistics.quantiles(each, n=100, method="inclusive")[percentile - 1]
            for each in (ours, creations, writes)
        )
        print(
            f"end to next pod, {title} of {len(ours)}: Skerry {gap:.1f} ms, etcd write {write:.1f} ms and pod creation "
            f"{creation:.1f} ms, ratio {gap / (write + creation):.2f} (at most 4 at the 95th)"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chain", type=int, default=20)
    parser.add_argument("--fan", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with Release.installed(*ON_SHARED_STORAGE) as release:
        bench = Bench(release)
        if length := options.chain:
            ours, creations = (bench.follow_gaps(each, (length - 1) * options.rounds) for each in (ENGINES, "bare"))
            report(f"chain of {length}", *bench.compare(chain(length), length, 1, options.rounds), 1.10)
            report_gaps(ours, creations, json.loads(release.inside("python", "-c", _TIME_WRITES)))
        if width := options.fan:
            fan = [no_op("s", forEach=f"range({width})", maxParallel=PARALLEL)]
            report(f"fan-out of {width}", *bench.compare(fan, width, PARALLEL, options.rounds), 1.15)


if __name__ == "__main__":
    main()
