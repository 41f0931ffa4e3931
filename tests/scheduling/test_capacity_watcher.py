"""How Kubernetes' objects become capacity."""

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
    world.capacity_watcher.on_node("n", node("north"))
    return world


def message_of(world, name="b", **fields):
    world.capacity_watcher.update_scheduler()
    return world.submit(name, stage("a", **fields)).status.message


def test_another_tenants_pod_is_awaited_and_a_daemons_is_not(world):
    world.capacity_watcher.on_pod("daemon", pod("500m", ownerReferences=[{"kind": "DaemonSet"}]))
    world.capacity_watcher.on_pod("job", pod("2"))
    assert "it can never fit: needs 4 CPU, 3.5 available at most" in message_of(world, cpu=4)
    block = world.submit("c", stage("a", cpu=3))
    assert block.status.message.endswith("needs 3 CPU, 1.5 free")
    world.capacity_watcher.on_pod("job", None)
    world.capacity_watcher.update_scheduler()
    world.run(0)
    assert block.running


def test_an_engines_pod_counts_only_where_the_scheduler_did_not_put_it(world):
    for uid, planned in (("placed", "north"), ("misplaced", "")):
        world.capacity_watcher.on_pod(
            uid, pod("1", "ours", labels=ENGINE_LABELS, annotations={MACHINE_ANNOTATION: planned})
        )
    assert message_of(world, cpu=4).endswith("needs 4 CPU, 3 free")


def test_a_cordoned_node_is_awaited(world):
    world.capacity_watcher.on_node("n", node("north", unschedulable=True))
    assert "waiting for resources" in message_of(world)


def test_the_tightest_quota_binds_less_the_namespaces_other_pods(world):
    world.capacity_watcher.on_quota("loose", {"spec": {"hard": {"cpu": "9", "limits.memory": "3Gi", "services": "1"}}})
    world.capacity_watcher.on_quota("tight", {"spec": {"hard": {"requests.cpu": "2500m"}}})
    world.capacity_watcher.on_quota("apart", {"spec": {"hard": {"pods": "0"}, "scopes": ["BestEffort"]}})
    world.capacity_watcher.on_pod("notebook", pod("1", "ours"))
    assert message_of(world, cpu=2).endswith("2 CPU of the quota, 1.5 free")
    assert message_of(world, "c", resources={"memory": "3Gi"}).endswith("3 GiB of memory of the quota, 2 GiB free")


def test_a_quota_of_nothing_refuses(world):
    world.capacity_watcher.on_quota("none", {"spec": {"hard": {"count/pods": "0"}}})
    assert "it can never fit: needs 1 pod of the quota" in message_of(world)
