"""Blocks that compete. They do so for a made-up resource, so that whatever else runs on the nodes plays no part."""

import itertools
import json
import time
import uuid
from datetime import datetime

import pytest

from tests.cluster.faults.webhook import admission_webhook
from tests.cluster.harness import BUSYBOX, ON_SHARED_STORAGE, Release, block, run, shell, until

WIDGET = f"example.com/widget-{uuid.uuid4().hex[:6]}"
NODES = ("node-1", "node-2")
DEADLINE = 15


def offer(node, count):
    places = [f"/status/{part}/{WIDGET.replace('/', '~1')}" for part in ("capacity", "allocatable")]
    patch = [
        {"op": "add", "path": path, "value": str(count)} if count else {"op": "remove", "path": path} for path in places
    ]
    run("kubectl", "patch", "node", node, "--subresource=status", "--type=json", "-p", json.dumps(patch))


@pytest.fixture(scope="module")
def release(lab):
    """On two nodes with two widgets each."""
    for node in NODES:
        offer(node, 2)
    try:
        with Release.installed(*ON_SHARED_STORAGE) as release:
            yield release
    finally:
        for node in NODES:
            offer(node, 0)


def single(name, script, widgets=1, **fields):
    return shell(name, script, resources={"cpu": "10m", WIDGET: widgets}, **fields)


def gang(name, pods, seconds=1, widgets=1):
    engine, resources = {"kind": "mpi", "ranks": pods}, {"cpu": "10m", WIDGET: widgets}
    return block(name, {"name": "a", "command": ["sleep", str(seconds)], "engine": engine, "resources": resources})


def says(release, name, words):
    until(lambda: words in release.status(name).get("message", ""), 30, lambda: release.status(name))


def moment(release, name, event):
    at = next(each["at"] for each in release.events(name) if each["event"] == event)
    return datetime.fromisoformat(at).timestamp() if isinstance(at, str) else at


def test_two_gangs_that_fit_one_at_a_time_both_finish_where_they_were_placed(release, tmp_path):
    with release.watching_pods(tmp_path / "pods") as pods:
        release.apply(gang("first", 3), gang("second", 3))
        assert [release.finish(name)["stages"]["a"]["attempts"] for name in ("first", "second")] == [1, 1]
    spans = sorted([moment(release, name, event) for event in ("Launched", "Exited")] for name in ("first", "second"))
    assert spans[0][1] <= spans[1][0]
    placed = [(pod["metadata"]["annotations"]["skerry.dev/node"], pod["spec"]["nodeName"]) for pod in pods().values()]
    assert len(placed) == 6 and set(placed) == {(node, node) for node in NODES}

    assert "/skerry/history/first" in until(lambda: release.stored("/skerry/history/first"))
    release.kubectl("delete", "pb", "first")
    until(lambda: not [key for key in release.stored() if "first" in key])


def test_a_real_time_block_displaces_batch_work_which_finishes_later(release):
    script = 'echo begun >> out/x/f; [ "$SKERRY_ATTEMPT" = 2 ] || sleep 600; echo ended >> out/x/f'
    work = single("a", script, 2, outputs={"x": {"product": True}}, supervision={"maxRestarts": 0})
    release.apply(block("old", single("a", "sleep 600", 2)))
    [old] = release.running("old", "a")
    release.apply(block("young", work))
    release.running("young", "a")
    release.run(block("live", single("a", "true", 2), type="realtime"), timeout=60)
    status = release.finish("young")
    assert status["stages"]["a"]["attempts"] == 2 and release.read(status, "a.x", "f") == "begun\nended\n"
    assert [pod["metadata"]["uid"] for pod in release.running("old", "a")] == [old["metadata"]["uid"]]
    release.kubectl("delete", "pb", "old")


def test_a_stream_of_small_blocks_does_not_starve_a_big_one(release):
    names = (f"small-{number}" for number in itertools.count())

    def keep_streaming():
        statuses = {each["metadata"]["name"]: each.get("status", {}) for each in release.get("pb")["items"]}
        unended = sum(name.startswith("small") and each.get("phase") != "Succeeded" for name, each in statuses.items())
        if unended < 6:  # more than fit, so that the nodes never fall idle by chance
            release.apply(*(block(next(names), single("a", f"sleep {2 + n % 3}")) for n in range(6 - unended)))
        return statuses.get("big", {}).get("phase") == "Succeeded"

    keep_streaming()
    release.running(None, "a", 3)
    release.apply(gang("big", 4))
    until(keep_streaming, 90, lambda: release.status("big"))
    release.kubectl("delete", "pb", "--all")


def test_a_gang_that_can_never_fit_fails_at_once(release):
    status = release.run(gang("vast", 5), "Failed", timeout=10)
    assert f"it can never fit: 4 of its 5 pods fit, and the next needs 1 {WIDGET}" in status["message"]
    assert status["stages"]["a"]["attempts"] == 0


def test_another_tenants_pod_is_waited_for(release):
    confined = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}, "runAsUser": 1000}
    confined |= {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    container = {"name": "a", "image": BUSYBOX, "command": ["sleep", "600"], "securityContext": confined}
    spec = {"nodeName": "node-2", "containers": [container | {"resources": {"limits": {WIDGET: 1}}}]}
    release.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "theirs"}, "spec": spec})
    release.apply(block("patient", single("a", "true", 2, pod={"nodeSelector": {"kubernetes.io/hostname": "node-2"}})))
    says(release, "patient", f"needs 2 {WIDGET}, 1 free")
    assert not release.pods("patient")
    release.kubectl("delete", "pod", "theirs", "--grace-period=1")
    release.finish("patient", timeout=30)


def test_the_namespaces_quota_is_kept_to(release):
    hard = {f"requests.{WIDGET}": 1}
    release.apply({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "few"}, "spec": {"hard": hard}})
    until(lambda: release.get("quota", "few")["status"].get("used"))
    assert "raise the quota" in release.run(gang("over", 2), "Failed", timeout=10)["message"]
    release.apply(block("holder", single("a", "sleep 600")))
    release.running("holder", "a")
    release.apply(block("within", single("a", "true")))
    says(release, "within", f"needs 1 {WIDGET} of the quota")
    release.kubectl("delete", "quota", "few")
    release.finish("within", timeout=30)
    release.kubectl("delete", "pb", "holder")


def test_a_pod_that_its_node_will_not_take_goes_to_another(release):
    rule = [{"op": "add", "path": "/spec/nodeSelector", "value": {"kubernetes.io/hostname": "node-2"}}]
    with admission_webhook(release, {"allowed": True}, rule):
        assert release.run(gang("moved", 2), timeout=60)["stages"]["a"]["attempts"] == 1


def test_with_an_autoscaler_an_engine_waits_as_a_pending_pod(release):
    release.helm("upgrade", *ON_SHARED_STORAGE, "scheduling.autoscaler=true")
    release.apply(block("grows", single("a", "true", 3)))
    says(release, "grows", f"Insufficient {WIDGET}")
    offer("node-2", 3)
    assert release.finish("grows", timeout=60)["stages"]["a"]["attempts"] == 1


def test_with_kueue_a_gated_gang_shows_its_wait_and_has_no_deadline(release):
    """A webhook sets the gate that Kueue's would, and the test lifts it."""
    release.helm("upgrade", *ON_SHARED_STORAGE, "scheduling.kueue.queue=science", f"engines.startDeadline={DEADLINE}")
    gate = [{"op": "add", "path": "/spec/schedulingGates", "value": [{"name": "kueue.x-k8s.io/admission"}]}]
    with admission_webhook(release, {"allowed": True}, gate):
        release.apply(gang("gated", 2), block("beyond", single("a", "true", 99)))
        for name in ("gated", "beyond"):
            says(release, name, "waits in Kueue's queue science")
        pods = until(lambda: len(found := release.pods("gated")) == 2 and found)
    for metadata in (pod["metadata"] for pod in pods):
        assert metadata["labels"]["kueue.x-k8s.io/queue-name"] == "science"
        assert metadata["labels"]["kueue.x-k8s.io/pod-group-name"] == metadata["labels"]["skerry.dev/engine"]
        assert metadata["annotations"]["kueue.x-k8s.io/pod-group-total-count"] == "2"
    time.sleep(DEADLINE + 3)  # it is the passing of the deadline that is tested
    for pod in pods:
        lift = [{"op": "remove", "path": "/spec/schedulingGates"}]
        release.kubectl("patch", "pod", pod["metadata"]["name"], "--type=json", "-p", json.dumps(lift))
    release.finish("gated", timeout=60)
    assert [each["event"] for each in release.events("gated")].count("Launched") == 1
    release.kubectl("delete", "pb", "beyond")
