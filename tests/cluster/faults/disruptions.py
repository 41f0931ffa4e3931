"""Routine operations on a cluster, drawn from a seed. Each bears the outage that another may be causing."""

import random
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from tests.cluster.faults.sabotage import Saboteur, evict
from tests.cluster.harness import ENGINES, run
from tests.waiting import wait_until

FAULTS = ("drain", "operator", "etcd", "kafka", "api")
"""There is also `evict`: a drain of the release's own pods alone, with no cordon."""
NODES = ("node-1", "node-2")
CALL_FAILED = (AssertionError, subprocess.TimeoutExpired)
"""How the harness says so."""
_PATIENCE = 300  # seconds
_BUSY = 3  # kinds of block with an engine at work
_OWN_PODS, _COMPONENT = "app.kubernetes.io/name=skerry", "app.kubernetes.io/component"


def persistently(call, seconds=_PATIENCE):
    """Repeats a call to the cluster until it works."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return call()
        except CALL_FAILED:
            if time.monotonic() > deadline:
                raise
        time.sleep(1)


def drain_and_uncordon(node):
    def drain():
        options = "--ignore-daemonsets", "--delete-emptydir-data", "--timeout=120s"
        done = run("kubectl", "drain", node, *options, check=False, timeout=150)
        if "use --force" in done.stderr:
            raise RuntimeError(done.stderr)  # which no second try would mend
        assert done.returncode == 0, done.stderr

    try:
        persistently(drain)
    finally:
        persistently(lambda: run("kubectl", "uncordon", node, timeout=30))


def shuffled_rounds(chance, items):
    """Each item once, again and again, so that even a short run has them all."""
    while True:
        yield from chance.sample(items, len(items))


class Disruptions:
    def __init__(self, release, lab, report, seed, kinds, engines_at_work):
        assert set(kinds) <= {*FAULTS, "evict"}, f"the faults are {', '.join(FAULTS)} and evict"
        self.counts = Counter()
        self.at_work = []
        """What `engines_at_work` gave as each fault began."""
        self._engines_at_work = engines_at_work
        self._release, self._lab, self._report = release, lab, report
        self._chance = random.Random(f"faults {seed}")
        self._kinds = shuffled_rounds(self._chance, list(kinds))

    def run(self, stop):
        """Until the event is set. It leaves the release healed."""
        chance = self._chance
        with ThreadPoolExecutor() as pool:
            while not stop.wait(chance.uniform(10, 30)):
                kinds = dict.fromkeys(next(self._kinds) for _ in range(chance.choice((1, 2))))
                # All is drawn here, so that timing cannot change what a seed gives.
                plans = [(kind, chance.uniform(0, 5), chance.random(), chance.random() < 0.5) for kind in kinds]
                self._wait_for_work(stop)
                if stop.is_set():
                    return
                self.counts["rounds with two"] += len(plans) > 1
                list(pool.map(lambda plan: self._cause(*plan), plans))
                with self._report.checking("the release did not heal"):
                    wait_until(self._is_healed, _PATIENCE, lambda: self._report.ask("get", "pods", "-o", "wide"), 2)

    def _wait_for_work(self, stop):
        """After a minute the faults come all the same: a block that hangs is reported by its own deadline."""
        deadline = time.monotonic() + 60
        while len(self._engines_at_work()) < _BUSY and time.monotonic() < deadline and not stop.is_set():
            stop.wait(0.5)

    def _node_of_an_engine(self, pick):
        """After a drain most engines are on one node, so a node drawn blindly would often have none."""
        running = [pod["spec"]["nodeName"] for pod in self._pods(ENGINES) if pod["status"]["phase"] == "Running"]
        nodes = sorted(running) or NODES
        return nodes[int(pick * len(nodes))]

    def _cause(self, kind, delay, pick, abruptly):
        time.sleep(delay)  # the random moment
        self._report.collect_log()  # which goes with the operator's pod
        node = self._node_of_an_engine(pick) if kind in ("drain", "evict") else None
        how = f" {node}" if node else " (killed)" if abruptly or kind == "api" else ""
        self.at_work.append(engines := self._engines_at_work())
        self._report.note(f"fault: {kind}{how}; at work: {' '.join(sorted(engines.elements())) or 'none'}")
        with self._report.checking(f"the fault {kind} could not be caused"):
            if kind == "drain":
                drain_and_uncordon(node)
            elif kind == "evict":
                self._evict(node)
            elif kind == "api":
                self._lab("restart-api")
            else:
                self._restart(kind, abruptly)
            self.counts[kind] += 1

    def _evict(self, node):
        for pod in self._pods(_OWN_PODS):
            if pod["spec"].get("nodeName") == node:
                evict(self._release, pod["metadata"]["name"], check=False)  # it may have ended since

    def _restart(self, component, abruptly):
        for pod in self._pods(f"{_COMPONENT}={component}"):
            if abruptly:
                with suppress(*CALL_FAILED, KeyError):  # a drain has got there first
                    Saboteur(self._release, self._lab).signal(pod, "SIGKILL")
            delete = "delete", "pod", pod["metadata"]["name"], "--ignore-not-found", "--wait=false"
            persistently(lambda delete=delete: self._release.kubectl(*delete, timeout=30))

    def _pods(self, selector):
        return persistently(lambda: self._report.get("pods", "-l", selector))

    def _is_healed(self):
        ready = {
            pod["metadata"]["labels"].get(_COMPONENT)
            for pod in self._pods(_OWN_PODS)
            for condition in pod["status"].get("conditions", [])
            if (condition["type"], condition["status"]) == ("Ready", "True")
            and "deletionTimestamp" not in pod["metadata"]
        }
        return ready >= {"operator", "etcd", "kafka"}
