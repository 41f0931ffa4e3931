"""No-op stages on a cluster, beside a bare script that creates the same pods, each when it sees a container end.

    python -m benchmarks.cluster_steps [--chain 10] [--fan 200]

Skerry's clock runs from creating the resource to seeing its status succeed. The script's runs from creating the
first pod to seeing the last container end, and leaves out deleting the pods and saving their logs.
"""

import argparse
import json
import statistics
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


def watch(response: Any) -> Iterator[Body]:
    with closing(response):
        for line in response:
            yield json.loads(line)["object"]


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
            states = [each["state"] for each in pod["status"].get("containerStatuses", [])]
            if any("terminated" in state for state in states) and pod["metadata"]["name"] not in ended:
                ended.add(pod["metadata"]["name"])
                if waiting:
                    create()
                elif len(ended) == count:
                    break
        seconds = time.perf_counter() - began
        self.release.kubectl("delete", "pods", "-l", f"bare={run}", "--wait=false")
        until(lambda: not self.release.get("pods", "-l", f"bare={run}")["items"])
        return seconds

    def compare(self, stages: list[Body], count: int, parallel: int, rounds: int) -> tuple[float, float]:
        """The medians of Skerry and of the script, run in turn."""
        pairs = [(self.skerry(stages), self.script(count, parallel)) for _ in range(rounds)]
        ours, floor = map(statistics.median, zip(*pairs, strict=True))
        return ours, floor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chain", type=int, nargs="*", default=[10, 20])
    parser.add_argument("--fan", type=int, nargs="*", default=[200])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with Release.installed(*ON_SHARED_STORAGE) as release:
        bench = Bench(release)
        works = [(f"chain of {n}", chain(n), n, 1) for n in options.chain]
        works += [
            (f"fan-out of {n}", [no_op("s", forEach=f"range({n})", maxParallel=PARALLEL)], n, PARALLEL)
            for n in options.fan
        ]
        for title, *work in works:
            ours, floor = bench.compare(*work, options.rounds)
            print(f"{title}: Skerry {ours:.1f} s, bare script {floor:.1f} s, ratio {ours / floor:.2f}", flush=True)


if __name__ == "__main__":
    main()
