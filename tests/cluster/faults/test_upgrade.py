"""`helm upgrade` from the first release, while every kind of engine is halfway through its work."""

import json

import pytest

from tests.cluster.faults.test_kafka_losses import DELETE_A_USER
from tests.cluster.faults.workloads import PROGRAMS, ROWS, workload
from tests.cluster.harness import ON_SHARED_STORAGE, ROOT, Release, block, run, shell, until

# On a new cluster, the first release's chart would install its own CRD for every other test.
pytestmark = [pytest.mark.faults, pytest.mark.exclusive, pytest.mark.timeout(1200)]

_KINDS = ("command", "python", "pool", "dask", "cache", "mpi", "queues", "loop", "fan", "realtime")
_FAILING = block(
    "failed",
    shell("first", "cat /proc/sys/kernel/random/uuid > out/x/id", outputs={"x": {"keep": True}}),
    shell(
        "second",
        'test -z "$FAIL"; cp in/x/id out/y',
        env={"FAIL": "${{ parameters.fail }}"},
        inputs={"x": {"from": "first.x"}},
        outputs={"y": {"product": True}},
    ),
    parameters={"fail": "yes"},
)


_ORDERING = block(
    "ordering",
    {"name": "put", "command": ["sh", "-ec", "echo 7 | skerry queue put orders"], "publishes": ["orders"]},
    queues={"orders": {"global": True, "mayRepeat": True}},
)


@pytest.fixture
def first_release(lab, tmp_path):
    """Its chart, and the image that `make test-faults` has built."""
    run("sh", "-ec", 'git -C "$0" archive 0af87bc helm | tar -x', ROOT, cwd=tmp_path)
    return {"chart": tmp_path / "helm", "image": "localhost/skerry:released"}


def test_an_upgrade_from_the_first_release_in_mid_run_loses_nothing(first_release):
    with Release.installed(*ON_SHARED_STORAGE, **first_release) as release:
        release.inside("sh", "-c", "cat > /buffer/imports/rows.py", input=PROGRAMS.read_text())
        done = workload("command", "done")
        works = {kind: workload(kind, kind, hold=True) for kind in _KINDS}
        waiting = workload("from", "waiting", source=works["python"])
        release.apply(_FAILING, _ORDERING, *(each.manifest for each in (done, waiting, *works.values())))
        before, _ = release.finish("done"), release.finish("failed", "Failed")
        kept = release.inside("sh", "-c", "cat $(find /buffer/blocks/failed-* -name id | head -n 1)")

        def are_halfway():
            found = release.inside("find", "/buffer/blocks", "-name", "halfway", check=False)
            received = release.stage("realtime", "receive").get("progress", {}).get("done", 0)
            return received >= ROWS and all(f"/blocks/{kind}-" in found for kind in _KINDS if kind != "realtime")

        until(are_halfway, 400, lambda: release.kubectl("get", "pb,pods").stdout)
        release.finish("ordering")
        release.inside("python", "-c", DELETE_A_USER)  # so that Kafka forgets every user as it restarts
        release.helm("upgrade", *ON_SHARED_STORAGE)
        release.kubectl("patch", "pb", "realtime", "--type=merge", "-p", '{"spec": {"finish": true}}')

        def let_go():
            script = 'for sign in $(find /buffer/blocks -name halfway); do touch "${sign%halfway}go"; done'
            release.inside("sh", "-c", script, check=False)
            return all(release.status(kind).get("phase") in ("Succeeded", "Failed") for kind in _KINDS)

        until(let_go, 500, lambda: release.kubectl("get", "pb,pods").stdout)
        for name, work in (works | {"done": done, "waiting": waiting}).items():
            status = release.finish(name)
            assert release.read(status, "last.x", "rows") == work.rows, name
            # Kafka's address changes, so the engines of a queue have to start again.
            assert name == "queues" or "Retrying" not in {event["event"] for event in release.events(name)}, name
        assert release.status("done")["products"] == before["products"]

        assert release.skerry("queue", "tail", "orders", "--from-start", "--count", "1").stdout == "7\n"

        mended = json.loads(release.skerry("rerun", "failed", "--failed", "-p", "fail=", "--json").stdout)
        assert release.read(mended, "second.y", "id") == kept
        release.skerry("products", "--verify")
        release.kubectl("delete", "pb", "--all", "--timeout=180s")
        until(lambda: not release.inside("ls", "/buffer/blocks") and not release.pods())
