"""Claims for single outputs, tiers, node-local scratch, freeing and expiry."""

import pytest

from tests.cluster.harness import BUSYBOX, ON_SHARED_STORAGE, Release, block, shell, until

_VALUES = (
    "storage.classes.fast.storageClass=standard",
    "storage.classes.fast.nodeLocal=true",
    "storage.classes.bulk.storageClass=shared",
    "storage.classes.bulk.accessMode=ReadWriteMany",
    "storage.classes.bulk.tier=cold",
    "storage.products.cold.enabled=true",
    "storage.products.cold.storageClass=shared",
    "expiry.succeeded=20s",
)


@pytest.fixture(scope="module")
def tiered(lab):
    with Release.installed(*ON_SHARED_STORAGE, *_VALUES) as release:
        yield release


def claims_of(pod):
    return [
        each["persistentVolumeClaim"]["claimName"] for each in pod["spec"]["volumes"] if "persistentVolumeClaim" in each
    ]


def own_claims(release):
    return [each for each in release.get("pvc")["items"] if each["metadata"]["name"].startswith("skerry-out-")]


def test_an_output_gets_a_claim_of_its_own_and_its_reader_runs_beside_it(tiered, tmp_path):
    write = shell("write", "echo 7 > out/x/file", outputs={"x": {"storage": "fast", "size": "3Mi"}})
    script = "! touch in/x/new; cat in/x/file > result.json; until [ -e scratch/go ]; do sleep 0.1; done"
    with tiered.watching_pods(tmp_path / "pods") as pods:
        tiered.apply(block("claimed", write, shell("read", script, inputs={"x": {"from": "write.x"}})))
        (reader,) = tiered.running("claimed", "read")
        (claim,) = own_claims(tiered)
        assert (claim["spec"]["storageClassName"], claim["spec"]["resources"]["requests"]["storage"]) == (
            "standard",
            "3145728",
        )
        assert not tiered.inside("find", "/buffer/blocks", "-name", "file")
        tiered.kubectl("exec", reader["metadata"]["name"], "--", "touch", "scratch/go")
        assert tiered.finish("claimed")["stages"]["read"]["result"] == 7
    assert len({pod["spec"]["nodeName"] for pod in pods().values()}) == 1
    until(lambda: not own_claims(tiered))


def test_cold_data_is_moved_by_engines(tiered, tmp_path):
    cold = {"x": {"storage": "bulk", "size": "1Mi", "product": True}}
    write = shell("write", "echo $SKERRY_INDEX > out/x/file", forEach="range(2)", outputs=cold)
    read = {"name": "read", "image": BUSYBOX, "inputs": {"x": {"from": "write.x"}}, "outputs": {"z": {"product": True}}}
    read["command"] = ["sh", "-c", 'cat "$@" > out/z/all', "sh", {"glob": "in/x/*/file"}]
    later = shell("later", "wc -l < in/z/all > result.json", inputs={"z": {"from": "tiers/read.z"}})
    with tiered.watching_pods(tmp_path / "pods") as pods:
        tiered.apply(block("tiers", write, read), block("later", later))
        status = tiered.finish("tiers")
        assert tiered.finish("later")["stages"]["later"]["result"] == 2
    assert (tiered.read(status, "read.z", "all"), tiered.read(status, "write.x", "1/file")) == ("0\n1\n", "1\n")

    by_instance = {pod["metadata"]["annotations"]["skerry.dev/instance"]: claims_of(pod) for pod in pods().values()}
    assert by_instance["read"] == by_instance["later"] == ["skerry-buffer"]
    assert by_instance["deliver~read.z"] == ["skerry-buffer", "skerry-cold"]
    movers = sorted((claims for name, claims in by_instance.items() if name.startswith("fetch~")), key=len)
    assert [len(claims) for claims in movers] == [2, 3] and movers[0][1] == "skerry-cold"
    until(lambda: not own_claims(tiered))


def test_storage_that_the_chart_does_not_name_is_refused(tiered):
    status = tiered.run(block("unnamed", shell("a", "true", outputs={"x": {"storage": "fats", "size": 1}})), "Failed")
    assert status["message"].endswith(
        "outputs.x.storage: the chart's storage.classes has no 'fats'; did you mean 'fast'?"
    )


def test_scratch_can_be_local_and_a_finished_block_expires_but_not_its_product(tiered):
    script = "grep ' /island/scratch ' /proc/self/mountinfo > out/x/mount"
    status = tiered.run(block("brief", shell("a", script, pod={"scratch": "local"}, outputs={"x": {"product": True}})))
    until(lambda: "brief" not in tiered.kubectl("get", "pb").stdout)
    assert [key.split("/")[2] for key in tiered.stored() if "/brief/" in key] == ["catalogue"]
    assert "empty-dir" in tiered.read(status, "a.x", "mount")
