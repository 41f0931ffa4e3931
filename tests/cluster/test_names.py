"""Long names, reused names and crowds of blocks."""

import json

import pytest

from tests.cluster.harness import block, python, shell, until


def test_a_name_of_253_characters_with_dots(shared):
    name = ".".join(["field-7" * 8] * 5)[:253]
    send = python("S" * 63, "publish_large", publishes=["q"])
    keep = shell("keep", 'echo "$SKERRY_BLOCK" > out/x/name', outputs={"x": {"product": True}})
    status = shared.run(block(name, send, keep, queues={"q": {}}))
    assert shared.read(status, "keep.x", "name") == f"{name}\n"
    shared.kubectl("delete", "pb", name)


def test_a_block_is_deleted_and_applied_again_at_once(shared):
    shared.apply(block("again", shell("a", "echo 1 > result.json; sleep 600")))
    shared.running("again", "a")
    shared.kubectl("delete", "pb", "again")
    stage = shared.run(block("again", shell("a", "echo 2 > result.json")))["stages"]["a"]
    assert (stage["attempts"], stage["result"]) == (1, 2)


@pytest.mark.faults
@pytest.mark.exclusive  # it fills the nodes
def test_after_fifty_blocks_are_deleted_together_the_next_one_starts(shared):
    crowd = [block(f"crowd-{number}", shell("a", "sleep 600", resources={"cpu": "250m"})) for number in range(50)]
    shared.apply(*crowd)
    until(lambda: len(shared.pods()) >= 4 and "Queued" in shared.kubectl("get", "pb").stdout)
    shared.kubectl("delete", "pb", *(each["metadata"]["name"] for each in crowd), "--wait=false")
    shared.run(block("next", shell("a", "true", resources={"cpu": "1"})), timeout=60)
    until(lambda: "crowd" not in shared.kubectl("get", "pb,pods").stdout)


@pytest.mark.faults
@pytest.mark.exclusive  # it fills the nodes
@pytest.mark.timeout(900)
def test_a_rerun_of_200_shards_starts_only_what_did_not_succeed(shared):
    script = 'case " $BAD " in *" $SKERRY_INDEX "*) exit 1;; esac; echo $SKERRY_INDEX > out/x/n'
    shards = shell(
        "shard", script, forEach="range(200)", maxParallel=10, env={"BAD": "${{ parameters.bad }}"}, outputs={"x": {}}
    )
    total = shell(
        "total", "cat in/x/*/n | awk '{ s += $1 } END { print s }' > result.json", inputs={"x": {"from": "shard.x"}}
    )
    first = shared.run(block("shards", shards, total, parameters={"bad": "150 151 152"}), "Failed", timeout=600)
    phases = first["stages"]["shard"]["instances"]
    assert phases["Failed"] == 3 and phases["Cancelled"] > 0

    second = json.loads(shared.skerry("rerun", "shards", "--failed", "-p", "bad=", "--json").stdout)
    assert second["stages"]["shard"]["attempts"] == 200 - phases["Succeeded"]
    assert second["stages"]["total"]["result"] == sum(range(200))
