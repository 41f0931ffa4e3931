"""Each thing that can keep an engine from running shows its cause."""

import time
from pathlib import Path

import pytest

from tests.cluster.faults.webhook import admission_webhook
from tests.cluster.harness import BUSYBOX, ON_SHARED_STORAGE, Release, block, run, shell, until

pytestmark = [pytest.mark.faults, pytest.mark.timeout(600)]

_GLUTTON = "dd if=/dev/zero of=/dev/null bs=48M count=1"


@pytest.mark.parametrize(
    ("name", "script"), [("oom", f"exec {_GLUTTON}"), ("oom-child", f"{_GLUTTON} || true; sleep 1")]
)
def test_running_out_of_memory(shared, name, script):
    status = shared.run(block(name, shell("a", script, resources={"memory": "32Mi"})), "Failed")
    assert status["reason"] == "OutOfMemory" and "resources.memory" in status["message"]


def test_more_memory_comes_after_running_out_of_it(shared):
    supervision = {"backoff": "0s", "rules": [{"causes": ["OutOfMemory"], "action": "restart", "memoryFactor": 3}]}
    stage = shell("a", f"exec {_GLUTTON}", resources={"memory": "32Mi"}, supervision=supervision)
    assert shared.run(block("grown", stage))["stages"]["a"]["attempts"] == 2


@pytest.mark.parametrize(("name", "secret"), [("as-env", "absent"), ("as-files", {"name": "absent", "path": "/keys"})])
def test_a_missing_secret(shared, name, secret):
    status = shared.run(block(f"secret-{name}", shell("a", "true", pod={"secrets": [secret]})), "Failed", timeout=60)
    assert status["reason"] == "CannotStart" and 'secret "absent" not found' in status["message"]


def test_a_pull_error_that_has_passed_does_not_count_against_the_next_fault(lab):
    """The image comes late, and then so does a Secret. Only together do the two waits exceed the deadline."""
    with Release.installed(*ON_SHARED_STORAGE, "engines.cannotStartDeadline=60") as release:
        image = f"localhost/{release.namespace}:late"
        release.apply(block("late", shell("a", "echo $N > result.json", image=image, pod={"secrets": ["late"]})))
        (pod,) = until(lambda: [each for each in release.pods("late") if each["spec"].get("nodeName")])
        images = "node", pod["spec"]["nodeName"].removeprefix("node-"), "ctr", "-n", "k8s.io", "images"

        def endure(*reasons):
            until(lambda: release.status("late").get("reason") in reasons, what=lambda: release.status("late"))
            time.sleep(33)  # over half of the deadline
            assert release.status("late").get("reason") in reasons, release.status("late")

        endure("ErrImagePull", "ImagePullBackOff")
        lab(*images, "tag", BUSYBOX, image)
        try:
            endure("CreateContainerConfigError")
            release.kubectl("create", "secret", "generic", "late", "--from-literal=N=7")
            stage = release.finish("late")["stages"]["a"]
        finally:
            lab(*images, "remove", image)
        assert (stage["attempts"], stage["result"]) == (1, 7)


def test_an_unschedulable_pod(shared):
    selector = [{"op": "add", "path": "/spec/nodeSelector", "value": {"pool": "absent"}}]
    with admission_webhook(shared, {"allowed": True}, selector):
        shared.apply(block("unschedulable", shell("a", "true")))
        until(lambda: shared.status("unschedulable").get("reason") == "Unschedulable", seconds=20)
        assert "didn't match Pod's node affinity/selector" in shared.status("unschedulable")["message"]
    # At its deadline it gives its room back and queues again, and this time nothing stands in its way.
    assert shared.finish("unschedulable")["stages"]["a"]["attempts"] == 1


def test_a_refused_pod(shared):
    with admission_webhook(shared, {"allowed": False, "status": {"message": "images must be signed"}}):
        status = shared.run(block("refused", shell("a", "true")), "Failed", timeout=20)
    assert status["reason"] == "CannotStart" and "images must be signed" in status["message"]


def test_an_injected_sidecar_does_not_keep_a_stage_open(shared, tmp_path):
    confined = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    sidecar = {"name": "a-proxy", "image": BUSYBOX, "command": ["sleep", "600"], "securityContext": confined}
    inject = [{"op": "add", "path": "/spec/containers/0", "value": sidecar}]
    with admission_webhook(shared, {"allowed": True}, inject), shared.watching_pods(tmp_path / "pods") as pods:
        shared.run(block("sidecar", shell("a", "echo mine"), shell("b", "true", after=["a"])), timeout=30)
    assert [len(pod["spec"]["containers"]) for pod in pods().values()] == [2, 2]
    assert shared.skerry("logs", "sidecar", "a").stdout == "mine\n"
    assert not shared.pods("sidecar")


def test_a_full_buffer_fails_clearly_and_a_rerun_works(lab):
    folders = []

    def small_claim(release):
        wanted = {
            "storageClassName": "shared",
            "accessModes": ["ReadWriteMany"],
            "resources": {"requests": {"storage": "1Gi"}},
        }
        release.apply(
            {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "small"}, "spec": wanted}
        )
        volume = until(lambda: release.get("pvc", "small")["spec"].get("volumeName"))
        folders.append(Path(release.get("pv", volume)["spec"]["hostPath"]["path"]))
        run("mount", "-t", "tmpfs", "-o", "size=30m,mode=777", "tmpfs", folders[0])

    with Release.installed(*ON_SHARED_STORAGE, "buffer.existingClaim=small", first=small_claim) as release:
        small = shell("small", "echo 1 > out/x/file", outputs={"x": {}})
        large = shell(
            "large",
            "head -c 50000000 /dev/zero > out/y/file || true",
            inputs={"x": {"from": "small.x"}},
            outputs={"y": {"product": True}},
        )
        assert "the buffer is full" in release.run(block("full", small, large), "Failed")["message"]
        run("mount", "-o", "remount,size=200m", folders[0])
        release.skerry("rerun", "full", "--failed")
        status = release.finish("full")
        assert [status["stages"][name]["attempts"] for name in ("small", "large")] == [0, 1]
        assert release.inside("stat", "-c", "%s", f"{status['products']['large.y']}/file") == "50000000\n"
    run("umount", "--lazy", folders[0])
