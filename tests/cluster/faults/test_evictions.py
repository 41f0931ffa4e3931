"""Every kind of engine is evicted, with the operator up and down. No block has a rule that would restart it."""

from contextlib import nullcontext

import pytest

from tests.cluster.faults.sabotage import DISK_CLASS, Saboteur, evict
from tests.cluster.faults.workloads import PROGRAMS, workload
from tests.cluster.harness import ON_SHARED_STORAGE, Release, block, run, shell, until

pytestmark = [pytest.mark.faults, pytest.mark.timeout(900)]

# By the block's name: its kind, and the stage and member to evict.
_VICTIMS = {
    "command": ("command", "last", "main"),
    "python": ("python", "last", "main"),
    "pool": ("pool", "item", "main"),
    "scheduler": ("dask", "last", "main"),
    "worker": ("dask", "last", "worker-0"),
    "mpiexec": ("mpi", "last", "main"),
    "rank": ("mpi", "last", "ranks-1"),
    "publisher": ("queues", "send", "main"),
    "subscriber": ("queues", "last", "main"),
}


@pytest.fixture(scope="module")
def release(lab):
    with Release.installed(*ON_SHARED_STORAGE, *DISK_CLASS) as release:
        release.skerry("upload", PROGRAMS)
        yield release


def start(release, kinds):
    """Gives the workloads by name, once each is halfway."""
    works = {name: workload(kind, name, hold=True) for name, kind in kinds.items()}
    release.apply(*(work.manifest for work in works.values()))

    def are_halfway():
        found = release.inside("find", "/buffer/blocks", "-name", "halfway", check=False)
        return all(f"/blocks/{name}-" in found for name in works)

    until(are_halfway, 400, lambda: release.kubectl("get", "pb,pods").stdout)
    return works


def pod_of(release, name, stage, member):
    pods = release.running(name, stage)
    return next(pod["metadata"]["name"] for pod in pods if pod["metadata"]["labels"]["skerry.dev/member"] == member)


def await_failure(release, pod):
    until(lambda: release.get("pod", pod)["status"]["phase"] == "Failed")


def assert_whole(release, works):
    for name, work in works.items():
        assert release.read(release.finish(name, timeout=400), "last.x", "rows") == work.rows, name
        reasons = {event["reason"] for event in release.events(name) if event["event"] == "Retrying"}
        assert reasons - {"Restarted"} == {"Lost"}, name
    release.kubectl("delete", "pb", *works)


@pytest.mark.parametrize("operator", ["up", "down"])
def test_an_evicted_engine_restarts_and_its_product_is_whole(release, lab, operator):
    works = start(release, {f"{operator}-{name}": kind for name, (kind, _, _) in _VICTIMS.items()})
    pods = {name: pod_of(release, f"{operator}-{name}", *place) for name, (_, *place) in _VICTIMS.items()}
    held = [
        pod_of(release, f"{operator}-worker", "last", "main"),
        pod_of(release, f"{operator}-subscriber", "send", "main"),
    ]
    with Saboteur(release, lab).operator_down() if operator == "down" else nullcontext():
        for pod in pods.values():
            evict(release, pod)
        if operator == "down":
            release.kubectl("wait", "--for=delete", "--timeout=120s", *(f"pod/{pod}" for pod in pods.values()))
        for pod in held:
            release.kubectl("exec", pod, "--", "touch", "/island/scratch/go")
    assert_whole(release, works)


def test_what_the_operator_finds_after_a_drain_or_a_shutdown_is_a_loss(release, lab):
    works = start(release, {"drained": "mpi", "signalled": "python"})
    main, rank = (pod_of(release, "drained", "last", member) for member in ("main", "ranks-1"))
    signalled = pod_of(release, "signalled", "last", "main")
    with Saboteur(release, lab).operator_down():
        release.kubectl("exec", signalled, "--", "sh", "-c", "kill 1", check=False)  # its pod shows no eviction
        evict(release, rank)
        await_failure(release, main)  # by itself, with an exit code on record
        await_failure(release, signalled)
        evict(release, main)
        release.kubectl("wait", "--for=delete", "--timeout=120s", f"pod/{main}", f"pod/{rank}")
    assert_whole(release, works)


def test_a_finish_outlasts_the_operator(release, lab):
    script = "trap 'until [ -e scratch/go ]; do sleep 0.1; done; echo whole > out/x/f; exit' TERM; touch scratch/began"
    listen = shell("a", f"{script}; while :; do sleep 0.1; done", ports={"data": {}}, outputs={"x": {"product": True}})
    release.apply(block("finished", listen, type="realtime"))
    pod = pod_of(release, "finished", "a", "main")
    until(lambda: "began" in release.kubectl("exec", pod, "--", "ls", "scratch").stdout)
    release.kubectl("patch", "pb", "finished", "--type=merge", "-p", '{"spec": {"finish": true}}')
    until(lambda: "deletionTimestamp" in release.get("pod", pod)["metadata"])
    with Saboteur(release, lab).operator_down():
        release.kubectl("exec", pod, "--", "touch", "scratch/go")
        until(lambda: not release.pods("finished"))
    assert release.read(release.finish("finished"), "a.x", "f") == "whole\n"


def test_a_new_operator_lets_a_terminating_pod_store_its_last_keep_data(release, lab):
    # The pod outlasts the operator's start, and writes once the new operator has seen it terminating.
    flush = "until [ -e scratch/go ]; do sleep 0.1; done; sleep 2; echo last > out/raw/tail; exit"
    script = f"[ $SKERRY_ATTEMPT = 1 ] || exit 0; trap '{flush}' TERM; touch scratch/began; while :; do sleep 0.1; done"
    release.apply(block("flushing", shell("a", script, outputs={"raw": {"keep": True, "product": True}})))
    pod = pod_of(release, "flushing", "a", "main")
    until(lambda: "began" in release.kubectl("exec", pod, "--", "ls", "scratch").stdout)
    with Saboteur(release, lab).operator_down():
        release.kubectl("delete", "pod", pod, "--grace-period=300", "--wait=false")
    release.run(block("after-recovery", shell("a", "true")))
    release.kubectl("exec", pod, "--", "touch", "scratch/go")
    assert release.read(release.finish("flushing"), "a.raw", "tail") == "last\n"


def test_a_drain_needs_no_force(release):
    release.apply(block("drainable", shell("a", "sleep 600")))
    (pod,) = release.running("drainable", "a")
    options = "--dry-run=server", "--delete-emptydir-data", "--pod-selector=skerry.dev/block=drainable"
    assert f"evicting pod {release.namespace}/" in run("kubectl", "drain", pod["spec"]["nodeName"], *options).stdout
    release.kubectl("delete", "pb", "drainable")


def test_shared_memory_is_as_large_as_the_stages_memory(release):
    script = "dd if=/dev/zero of=/dev/shm/f bs=1M count=200; wc -c < /dev/shm/f > result.json"
    status = release.run(block("shm", shell("a", script, resources={"memory": "256Mi"})))
    assert status["stages"]["a"]["result"] == 200 << 20


def test_the_readers_of_a_read_write_once_claim_share_a_node(release):
    work = workload("claim", "claim")
    assert release.read(release.run(work.manifest), "last.x", "rows") == work.rows
    exits = [event for event in release.events("claim") if event["event"] == "Exited"]
    machines = [event["exit"]["machine"] for event in exits if event["node"].startswith("read.")]
    assert (len(machines), len(set(machines))) == (3, 1)
