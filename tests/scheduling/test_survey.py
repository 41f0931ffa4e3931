"""How Kubernetes' objects become room."""

import pytest

from skerry_operator.kubernetes.capacity_watcher import CapacityWatcher
from skerry_operator.kubernetes.pods.specs import ENGINE_LABELS, MACHINE_ANNOTATION
from tests.scheduling.world import World, stage


def node(name, **spec):
    status = {"allocatable": {"cpu": "4", "memory": "8Gi", "pods": "110"}}
    status["conditions"] = [{"type": "Ready", "status": "True"}]
    return {"metadata": {"name": name}, "spec": spec, "status": status}


def pod(cpu, namespace="theirs", **metadata):
    containers = [{"resources": {"requests": {"cpu": cpu}, "limits": {"memory": "1Gi"}}}]
    return {"metadata": {"namespace": namespace, **metadata}, "spec": {"nodeName": "north", "containers": containers}}


@pytest.fixture
def world():
    world = World([])
    world.capacity_watcher = CapacityWatcher(world.scheduler, "ours", None)
    world.capacity_watcher.saw_node("n", node("north"))
    return world


def told(world, name="b", **fields):
    world.capacity_watcher.tell()
    return world.submit(name, stage("a", **fields)).status.message


def test_another_tenants_pod_is_awaited_and_a_daemons_is_not(world):
    world.capacity_watcher.saw_pod("daemon", pod("500m", ownerReferences=[{"kind": "DaemonSet"}]))
    world.capacity_watcher.saw_pod("job", pod("2"))
    assert "it can never fit: it needs 4 CPU, of which 0.5 CPU is lacking" in told(world, cpu=4)
    block = world.submit("c", stage("a", cpu=3))
    assert block.status.message.endswith("of which 1.5 CPU is lacking")
    world.capacity_watcher.saw_pod("job", None)
    world.capacity_watcher.tell()
    world.run(0)
    assert block.running


def test_an_engines_pod_counts_only_where_the_scheduler_did_not_put_it(world):
    for uid, planned in (("placed", "north"), ("astray", "")):
        world.capacity_watcher.saw_pod(
            uid, pod("1", "ours", labels=ENGINE_LABELS, annotations={MACHINE_ANNOTATION: planned})
        )
    assert told(world, cpu=4).endswith("of which 1 CPU is lacking")


def test_a_cordoned_node_is_awaited(world):
    world.capacity_watcher.saw_node("n", node("north", unschedulable=True))
    assert "waits for room" in told(world)


def test_the_tightest_quota_binds_less_the_namespaces_other_pods(world):
    world.capacity_watcher.saw_quota("loose", {"spec": {"hard": {"cpu": "9", "limits.memory": "3Gi", "services": "1"}}})
    world.capacity_watcher.saw_quota("tight", {"spec": {"hard": {"requests.cpu": "2500m"}}})
    world.capacity_watcher.saw_quota("apart", {"spec": {"hard": {"pods": "0"}, "scopes": ["BestEffort"]}})
    world.capacity_watcher.saw_pod("notebook", pod("1", "ours"))
    assert told(world, cpu=2).endswith("2 CPU of the quota, of which 0.5 CPU is lacking")
    assert told(world, "c", resources={"memory": "3Gi"}).endswith("of which 1 GiB is lacking")


def test_a_quota_of_nothing_refuses(world):
    world.capacity_watcher.saw_quota("none", {"spec": {"hard": {"count/pods": "0"}}})
    assert "it can never fit: it needs 1 pod of the quota" in told(world)
