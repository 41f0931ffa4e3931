"""etcd loses its claim, a block is deleted behind the operator's back, and the namespace is deleted and restored."""

import json
import uuid

import pytest

from tests.cluster.faults.sabotage import WAIT_FOR_GO, Saboteur
from tests.cluster.harness import ON_SHARED_STORAGE, Release, block, run, shell, until

pytestmark = [pytest.mark.faults, pytest.mark.timeout(900)]

UNIQUE = "cat /proc/sys/kernel/random/uuid"  # no second run could write the same
MAKE = shell("make", f"echo made; {UNIQUE} > out/x/id", outputs={"x": {"product": True}})


@pytest.fixture(scope="module")
def release(lab):
    with Release.installed(*ON_SHARED_STORAGE, "storage.classes.own.storageClass=shared") as installed:
        yield installed


def start_observing(release, name):
    """Gives what its first attempt has stored in a `keep` output. A later attempt in the same run adds to that."""
    script = f"{UNIQUE} >> out/raw/id; echo stored; [ $WAIT = no ] || {{ {WAIT_FOR_GO}; }}; cp out/raw/id out/copy/id"
    outputs = {"raw": {"keep": True}, "copy": {"product": True}}
    observe = shell("observe", script, after=["make"], outputs=outputs, env={"WAIT": "${{ parameters.wait }}"})
    release.apply(block(name, MAKE, observe, parameters={"wait": "until told"}))
    (pod,) = release.running(name, "observe")
    until(lambda: release.status(name)["products"] and "stored" in release.skerry("logs", name, "observe").stdout)
    return release.kubectl("exec", pod["metadata"]["name"], "--", "cat", "out/raw/id").stdout


def folders(release):
    return {name.rpartition("-")[0] for name in release.inside("ls", "/buffer/blocks").split()}


def rescued(release, name):
    return release.inside("sh", "-c", f"find /buffer/imports/rescued/{name}-* -type f -exec cat {{}} +")


def seen_by_a_user(release, name):
    return (
        release.skerry("status", name, "--json").stdout,
        release.skerry("logs", name).stdout,
        release.events(name),
        release.skerry("products", name, "--json").stdout,
    )


def made_again(saved):
    """As Velero makes it: with no UID and no status."""
    kept = {key: value for key, value in saved["metadata"].items() if key in ("name", "labels", "annotations")}
    return {key: value for key, value in saved.items() if key != "status"} | {"metadata": kept}


def create(release, *objects):
    release.kubectl("create", "-f", "-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))


def delete_all(release):
    release.kubectl("delete", "pb", "--all")
    until(lambda: not folders(release) and not release.stored("/skerry/blocks/"), what=lambda: folders(release))


def test_etcd_loses_its_claim(release, tmp_path):
    release.apply(block("done", MAKE), block("broken", shell("a", "echo why; exit 3")), block("unwanted", MAKE))
    first = start_observing(release, "cut-off")
    done, _, _ = release.finish("done"), release.finish("broken", "Failed"), release.finish("unwanted")
    before = {name: seen_by_a_user(release, name) for name in ("done", "broken")}
    catalogue = release.skerry("products", "--json").stdout

    release.kubectl("scale", "statefulset/skerry-etcd", "--replicas=0")
    release.kubectl("delete", "pvc", "data-skerry-etcd-0")
    release.kubectl("delete", "pb", "unwanted")
    release.kubectl("scale", "statefulset/skerry-etcd", "--replicas=1")

    lost = release.finish("cut-off", "Failed")
    assert lost["reason"] == "HistoryLost" and "rerun the block" in lost["message"]
    assert not release.pods()
    until(lambda: folders(release) == {"done", "broken", "cut-off"} and len(release.stored("/skerry/blocks/")) == 6)
    assert {name: seen_by_a_user(release, name) for name in before} == before
    assert release.status("done") == done
    assert release.skerry("products", "--json").stdout == catalogue
    release.skerry("download", "done", "-o", tmp_path)
    assert (tmp_path / "make.x/id").read_text() == release.read(done, "make.x", "id")
    assert json.loads(release.skerry("rerun", "done", "--json").stdout)["stages"]["make"]["reused"] == 1

    release.skerry("rerun", "cut-off", "-p", "wait=no")
    assert release.read(release.finish("cut-off"), "observe.copy", "id").startswith(first)
    delete_all(release)
    assert first in rescued(release, "cut-off")


def test_what_is_deleted_while_the_operator_is_down_goes_when_it_is_back(release, lab):
    release.apply(block("replaced", MAKE), block("copied", MAKE), block("remade", MAKE), block("edited", MAKE))
    first = start_observing(release, "dropped")
    old = {name: release.finish(name) for name in ("replaced", "copied", "remade", "edited")}

    copy = made_again(release.get("pb", "copied"))
    release.kubectl("delete", "pb", "copied")
    create(release, copy)
    assert release.finish("copied")["products"] != old["copied"]["products"]

    remade = made_again(release.get("pb", "remade"))
    edited = made_again(release.get("pb", "edited"))
    edited["spec"]["parameters"] = {"added": 1}
    with Saboteur(release, lab).operator_down():
        release.kubectl("delete", "pb", "replaced", "dropped", "remade", "edited", "--timeout=30s")
        create(release, block("replaced", MAKE), remade, edited)
    assert release.finish("edited")["products"] != old["edited"]["products"]
    replaced = release.finish("replaced")
    assert replaced["products"] != old["replaced"]["products"]
    assert release.finish("remade")["products"] == old["remade"]["products"]
    until(lambda: len(release.inside("ls", "/buffer/blocks").split()) == 4, what=lambda: folders(release))
    assert rescued(release, "dropped") == first
    delete_all(release)

    read = shell(
        "read", "cp in/x/id out/x", inputs={"x": {"from": "replaced/make.x"}}, outputs={"x": {"product": True}}
    )
    assert release.read(release.run(block("late", read)), "read.x", "id") == release.read(replaced, "make.x", "id")
    delete_all(release)


def test_a_namespace_is_deleted_restored_and_deleted_with_no_operator(release, lab):
    own = shell("first", f"{UNIQUE} > out/x/id", outputs={"x": {"storage": "own", "size": "1Mi"}})
    second = shell("second", "test -z $FAIL; cat in/x/id", inputs={"x": {"from": "first.x"}})
    claimed = block("claimed", own, second | {"env": {"FAIL": "${{ parameters.fail }}"}}, parameters={"fail": "yes"})
    release.apply(claimed, *(block(name, MAKE) for name in ("ended", "from-git", "edited", "other")))
    first = start_observing(release, "going")
    old = {name: release.finish(name) for name in ("ended", "from-git", "edited", "other")}
    release.finish("claimed", "Failed")
    before, made = seen_by_a_user(release, "ended"), release.status("going")["products"]["make.x"]

    chart = run("helm", "get", "manifest", "skerry", "--namespace", release.namespace).stdout
    blocks = {each["metadata"]["name"]: made_again(each) for each in release.get("pb")["items"]}
    stored = [each for each in release.get("pvc,secrets")["items"] if "ownerReferences" not in each["metadata"]]
    volumes = [each["spec"]["volumeName"] for each in stored if each["kind"] == "PersistentVolumeClaim"]

    def patch_volumes(**spec):
        run("kubectl", "patch", "pv", *volumes, "--type=merge", "-p", json.dumps({"spec": spec}))

    patch_volumes(persistentVolumeReclaimPolicy="Retain")
    try:
        run("kubectl", "delete", "namespace", release.namespace, "--timeout=240s")
        patch_volumes(claimRef={"uid": None, "resourceVersion": None})
        run("kubectl", "create", "namespace", release.namespace)
        for each in stored:  # a claim that says it is bound, and is not, counts as lost
            each["metadata"].get("annotations", {}).pop("pv.kubernetes.io/bind-completed", None)
        create(release, *map(made_again, stored))
        release.kubectl("apply", "-f", "-", input=chart)

        def log():
            return release.kubectl("logs", "deployment/skerry-operator", "-c", "operator", check=False).stdout

        until(lambda: log().count("kept until its resource is restored") >= len(blocks), 240, log)
        assert folders(release) == blocks.keys()
        blocks["from-git"] = block("from-git", MAKE)
        blocks["other"] = block("other", MAKE, parameters={"night": uuid.uuid4().hex})
        blocks["edited"]["spec"]["priority"] = 1
        create(release, *blocks.values())

        for name in ("ended", "from-git", "edited"):
            assert release.finish(name)["products"] == old[name]["products"]
        assert seen_by_a_user(release, "ended") == before
        assert "spec.priority changed after this run began" in release.status("edited")["notes"][0]
        assert release.finish("other")["products"] != old["other"]["products"]
        assert release.inside("ls", "/buffer/blocks").count("other-") == 2
        going = release.finish("going")
        assert going["products"]["make.x"] == made and going["stages"]["make"]["attempts"] == 1
        assert release.read(going, "observe.copy", "id").startswith(first)
        release.skerry("rerun", "claimed", "-p", "fail=")
        delete_all(release)

        release.run(block("ended", MAKE))
        start_observing(release, "going")
        release.kubectl("scale", "deployment/skerry-operator", "--replicas=0")
        until(lambda: "skerry-operator" not in release.kubectl("get", "pods").stdout)
        run("kubectl", "delete", "namespace", release.namespace, "--timeout=240s")
    finally:
        patch_volumes(persistentVolumeReclaimPolicy="Delete")
        release.kubectl("delete", "-f", "-", "--ignore-not-found", "--wait=false", input=chart, check=False)
        run("kubectl", "create", "namespace", release.namespace, check=False)  # for the fixture to delete
