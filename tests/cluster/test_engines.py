"""Each kind of engine, and the queues between them, in pods."""

from tests import launcher_contract
from tests.cluster.harness import BUSYBOX, block, python, shell, until


def test_mpi_ranks_span_pods(shared):
    stage = python("ranks", "gather_ranks", engine={"kind": "mpi", "ranks": 4, "ranksPerPod": 2})
    result = shared.run(block("mpi", stage))["stages"]["ranks"]["result"]
    assert result["sum"] == 10
    assert len(result["hosts"]) == 4 and len(set(result["hosts"])) == 2
    until(lambda: not shared.pods("mpi"))


def test_an_mpi_rank_that_leaves_too_soon_is_named(shared):
    gang = {"engine": {"kind": "mpi", "ranks": 2}}
    stages = [python(how, "leave_early", **gang, **{"with": {"how": how}}) for how in ("exit", "return")]
    script = "import os; from mpi4py.MPI import COMM_WORLD as c; os._exit(0) if c.rank else c.barrier()"
    stages.append({"name": "command", "command": ["python", "-c", script], **gang})
    for stage, words in zip(stages, ("exited with code 0", "`barrier`", "MPI_Finalize"), strict=True):
        status = shared.run(block(f"leaves-{stage['name']}", stage), "Failed")
        headline = status["stages"][stage["name"]]["message"].splitlines()[0]
        assert "rank 1" in headline and words in headline


def test_dask_starts_with_all_its_workers(shared):
    stage = python("ask", "ask_workers", engine={"kind": "dask", "workers": 2})
    hosts = shared.run(block("dask", stage))["stages"]["ask"]["result"]
    assert [host.rpartition("-worker-")[2] for host in hosts] == ["0", "1"]
    until(lambda: not shared.pods("dask"))


def test_a_64_mib_array_is_broadcast_through_kafka(shared):
    stages = (
        python("send", "publish_large", publishes=["q"]),
        python("take", "digest_messages", subscribes=["q"], forEach=[0, 1]),
    )
    status = shared.run(block("large", *stages, queues={"q": {}}))
    assert status["stages"]["take"]["result"] == [[status["stages"]["send"]["result"]]] * 2


def test_progress_reaches_the_status_and_etcd(shared):
    shared.apply(block("progress", python("work", "report_and_wait")))
    until(lambda: shared.stage("progress", "work").get("progress") == {"done": 3, "total": 10})
    key = "/skerry/engines/progress/work/status"
    until(lambda: shared.stored(key)[key].get("progress") == {"done": 3, "total": 10})
    shared.kubectl("delete", "pb", "progress")


def test_every_kind_of_pod_waits_for_its_writers_and_says_so(shared):
    kinds = {
        "alone": {},
        "pool": {"forEach": [0], "pool": 1},
        "mpi": {"engine": {"kind": "mpi", "ranks": 2, "ranksPerPod": 1}},
        "dask": {"engine": {"kind": "dask", "workers": 1}},
    }
    stages = [python(name, "write_late", outputs={"x": {}}, **fields) for name, fields in kinds.items()]
    inputs = {name: {"from": f"{name}.x"} for name in kinds}
    count = shell("count", "grep -r whole in/ | wc -l > result.json", inputs=inputs)
    shared.apply(block("writers", *stages, count))
    until(lambda: shared.stage("writers", "alone").get("reason") == "WaitingForWriters")
    assert shared.finish("writers")["stages"]["count"]["result"] == 10


def test_pods_keep_the_launcher_contract(shared):
    manifest = block("contract") | {"spec": launcher_contract.SPEC | {"image": BUSYBOX}}
    launcher_contract.check(shared.run(manifest), "contract")
