"""Outputs that were harmed while the machine that holds the buffer was down."""

import pytest

from tests.cluster.faults.sabotage import WAIT_FOR_GO
from tests.cluster.harness import block, shell, until

pytestmark = pytest.mark.faults

# The lab's nodes share one kernel, so the restart is made by changing the boot ID on record.
_RESTART = """
import asyncio, json, os
from skerry_config_db import Put, keys
from skerry_config_db.etcd import EtcdStore

async def main():
    store = EtcdStore.from_environment(os.environ)
    for key in (keys.spec("rebooted"), keys.island_config("rebooted", "wait")):
        record = json.loads((await store.get(key)).value) | {"boot": "earlier"}
        await store.commit([Put(key, json.dumps(record).encode())])
    await store.close()

asyncio.run(main())
"""


def test_a_block_that_has_lost_an_output_fails_and_a_rerun_makes_it_again(shared, saboteur):
    make = shell("make", "echo 7 > out/x/f", outputs={"x": {}})
    wait = shell(
        "wait", f"[ -z $MENDED ] || exit 0; {WAIT_FOR_GO}", after=["make"], env={"MENDED": "${{ parameters.mended }}"}
    )
    read = shell("read", "cp in/x/f result.json", after=["wait"], inputs={"x": {"from": "make.x"}})
    shared.apply(block("rebooted", make, wait, read, parameters={"mended": ""}))
    shared.running("rebooted", "wait")
    shared.inside("sh", "-c", "truncate -s 0 $SKERRY_BUFFER/blocks/rebooted-*/1/data/make.x/f")
    shared.inside("python", "-c", _RESTART)
    with saboteur.operator_down():
        pass
    status = shared.finish("rebooted", "Failed")
    assert status["reason"] == "OutputDamaged" and "the output 'x' of make is damaged" in status["message"]
    shared.skerry("rerun", "rebooted", "-p", "mended=again")
    assert shared.finish("rebooted")["stages"]["read"]["result"] == 7


def test_folders_that_the_kubelet_makes_after_a_deletion_are_removed(shared):
    shared.run(block("late-mount", shell("a", "true")))
    folder = shared.inside("sh", "-c", "ls -d /buffer/blocks/late-mount-*").strip()
    shared.skerry("delete", "late-mount")
    shared.inside("mkdir", "-p", f"{folder}/1/data/a.x")
    until(lambda: "late-mount" not in shared.inside("ls", "/buffer/blocks"))
