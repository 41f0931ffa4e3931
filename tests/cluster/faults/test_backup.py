"""A release is saved while it works, is lost, and is restored into a new install, as docs/backups.md says."""

import json
import os
import re

import pytest

from tests.cluster.faults.sabotage import WAIT_FOR_GO
from tests.cluster.harness import ON_SHARED_STORAGE, ROOT, Release, block, python, run, shell, until

pytestmark = [pytest.mark.faults, pytest.mark.timeout(900)]

SAVE, RESTORE = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/backups.md").read_text(), re.S)

# No second run could write the same.
_FIRST = shell(
    "first", "cat /proc/sys/kernel/random/uuid | tee out/x/id > out/y/id", outputs={"x": {}, "y": {"product": True}}
)


def reading(name, script):
    stage = shell("second", script, inputs={"x": {"from": "first.x"}}, env={"FAIL": "${{ parameters.fail }}"})
    return block(name, _FIRST, stage | {"outputs": {"z": {"product": True, "keep": True}}}, parameters={"fail": "yes"})


def follow(recipe, release, folder, **options):
    return run(
        "sh", "-ec", recipe, cwd=folder, timeout=120, env=os.environ | {"NAMESPACE": release.namespace}, **options
    )


def catalogue(release):
    return [json.loads(line) for line in release.skerry("products", "--json").stdout.splitlines()]


def test_a_restored_release_has_its_blocks_and_products_and_repeats_no_finished_stage(lab, tmp_path):
    store = f"echo $SKERRY_ATTEMPT >> out/z/attempts; touch scratch/begun; {WAIT_FOR_GO}; cp in/x/id out/z"
    with Release.installed(*ON_SHARED_STORAGE) as old:
        old.apply(
            block("done", _FIRST),
            block("deleted", _FIRST),
            reading("failed", 'test -z "$FAIL"; cp in/x/id out/z'),
            reading("running", store),
            block("streaming", python("send", "publish_forever", publishes=["q"]), queues={"q": {}}),
        )
        done, failed, _ = old.finish("done"), old.finish("failed", "Failed"), old.finish("deleted")
        old.kubectl("delete", "pb", "deleted")
        until(lambda: old.inside("find", "/buffer/blocks", "-name", "begun") and old.status("running").get("products"))
        old.running("streaming", "send")
        products, events = catalogue(old), old.events("done")

        assert "4 block(s) and a catalogue of 4 product(s)" in follow(SAVE, old, tmp_path).stderr
        assert "restore into a new install" in follow(RESTORE, old, tmp_path, check=False).stderr
        old.kubectl("exec", old.running("running", "second")[0]["metadata"]["name"], "--", "touch", "scratch/go")
        assert old.finish("running")["stages"]["second"]["attempts"] == 1, "a backup disturbs no engine"

    with Release.installed(*ON_SHARED_STORAGE) as new, new.watching_pods(tmp_path / "pods") as pods:
        assert "streaming is cancelled" in follow(RESTORE, new, tmp_path).stderr
        new.finish("streaming", "Cancelled")
        running = new.finish("running")
        assert new.read(running, "second.z", "id") == new.read(running, "first.y", "id")
        assert new.read(running, "second.z", "attempts") == "1\n2\n"
        assert (new.status("done"), new.status("failed"), new.events("done")) == (done, failed, events)
        assert [each for each in catalogue(new) if each["name"] == "first.y"] == products
        new.skerry("products", "--verify")

        mended = json.loads(new.skerry("rerun", "failed", "-p", "fail=", "--json").stdout)
        assert new.read(mended, "second.z", "id") == new.read(failed, "first.y", "id")
        assert "first" not in {pod["metadata"]["annotations"]["skerry.dev/instance"] for pod in pods().values()}
        owners = {pod["metadata"]["ownerReferences"][0]["uid"] for pod in pods().values()}
        assert owners and owners <= {each["metadata"]["uid"] for each in new.get("pb")["items"]}

        new.skerry("download", "done", "-o", tmp_path / "got")
        assert (tmp_path / "got/first.y/id").read_text() == new.read(done, "first.y", "id")
        new.kubectl("delete", "pb", "--all", "--timeout=120s")
        until(lambda: not new.inside("ls", "/buffer/blocks"))
