"""Pods and nodes are lost."""

import pytest

from tests.cluster.faults.sabotage import WAIT_FOR_GO
from tests.cluster.harness import block, python, run, shell, until

pytestmark = [pytest.mark.faults, pytest.mark.timeout(600)]

# The first attempt writes half a file, goes on scribbling, and would even call a SIGTERM a success.
_HALF_WRITTEN = """
trap 'exit 0' TERM
echo 'first half' > out/x/file
while [ "$SKERRY_ATTEMPT" = 1 ]; do echo scribble >> out/x/file; echo > out/x/stray; sleep 0.2; done
echo 'second half' >> out/x/file
"""


def writer_and_reader(name, **fields):
    write = shell("write", _HALF_WRITTEN, outputs={"x": {}}, **fields)
    read = shell("read", "cat in/x/* > out/y/file", inputs={"x": {"from": "write.x"}}, outputs={"y": {"product": True}})
    return block(name, write, read)


def assert_whole(release, name):
    status = release.finish(name)
    assert release.read(status, "read.y", "file") == "first half\nsecond half\n"
    assert [status["stages"][stage]["attempts"] for stage in ("write", "read")] == [2, 1]
    return [event["exit"] for event in release.events(name) if event["event"] == "Exited" and event["node"] == "write"]


@pytest.mark.exclusive  # it needs room on both nodes
def test_a_restart_after_a_loss_prefers_another_node(shared):
    """It comes first: after the losses below, the scheduler avoids a node altogether."""
    shared.apply(block("moved", shell("a", WAIT_FOR_GO)))
    (pod,) = shared.running("moved", "a")
    shared.kubectl("delete", "pod", pod["metadata"]["name"])
    shared.finish("moved")
    assert {event["exit"]["machine"] for event in shared.events("moved") if event["event"] == "Exited"} == {
        "node-1",
        "node-2",
    }


def test_a_running_pod_is_deleted(shared):
    shared.apply(writer_and_reader("deleted"))
    (pod,) = shared.running("deleted", "write")
    shared.kubectl("delete", "pod", pod["metadata"]["name"])
    assert assert_whole(shared, "deleted")[0]["cause"] == "Lost"


def test_a_stage_is_killed_with_half_a_file_written(shared, saboteur):
    shared.apply(writer_and_reader("halved", supervision={"rules": [{"exitCodes": [137], "action": "restart"}]}))
    saboteur.signal(*shared.running("halved", "write"), "SIGKILL")
    assert assert_whole(shared, "halved")[0]["code"] == 137


@pytest.mark.exclusive
def test_a_node_is_stopped(shared, lab, on_node_2):
    on_node_2(writer_and_reader("stopped"), "write")
    lab("stop-node", "2")
    try:
        lost, won = assert_whole(shared, "stopped")
    finally:
        lab("start-node", "2")
    assert (lost["cause"], lost["machine"], won["machine"]) == ("Lost", "node-2", "node-1")


@pytest.mark.exclusive
def test_a_node_is_cut_off_while_its_engine_goes_on_writing(shared, on_node_2):
    on_node_2(writer_and_reader("cut-off"), "write")
    run("ip", "link", "set", "node-2", "down")
    try:
        assert assert_whole(shared, "cut-off")[0]["cause"] == "Lost"
    finally:
        run("ip", "link", "set", "node-2", "up")


def member(release, name, stage, which, count):
    until(lambda: release.stage(name, stage).get("progress"))
    return next(
        pod for pod in release.running(name, stage, count) if pod["metadata"]["labels"]["skerry.dev/member"] == which
    )


def test_a_lost_dask_worker_is_replaced_alone(shared, saboteur):
    shared.apply(block("worker", python("sum", "square_on_workers", engine={"kind": "dask", "workers": 2})))
    worker = member(shared, "worker", "sum", "worker-1", 3)
    shared.kubectl("delete", "pod", worker["metadata"]["name"], "--force", "--grace-period=0")
    assert member(shared, "worker", "sum", "worker-1", 3)["metadata"]["uid"] != worker["metadata"]["uid"]
    saboteur.let_go(member(shared, "worker", "sum", "main", 3))
    stage = shared.finish("worker")["stages"]["sum"]
    assert (stage["attempts"], stage["result"]) == (1, sum(number**2 for number in range(100)))


def test_a_lost_mpi_rank_restarts_the_gang(shared):
    shared.apply(block("rank", python("sum", "reduce_when_told", engine={"kind": "mpi", "ranks": 4, "ranksPerPod": 2})))
    shared.kubectl("delete", "pod", member(shared, "rank", "sum", "ranks-1", 2)["metadata"]["name"])
    stage = shared.finish("rank")["stages"]["sum"]
    assert (stage["attempts"], stage["result"]) == (2, 10)
    (retry,) = (event for event in shared.events("rank") if event["event"] == "Retrying")
    assert (retry["reason"], retry["message"]) == ("Lost", "its member ranks-1: its pod was deleted")


def test_the_first_rank_to_fail_is_named(shared):
    stage = python("solve", "fail_on_rank_two", engine={"kind": "mpi", "ranks": 4, "ranksPerPod": 2})
    assert (
        "rank 2: ArithmeticError: the matrix is singular" in shared.run(block("singular", stage), "Failed")["message"]
    )
