"""Warm pods that run one item after another."""

from pathlib import Path

import pytest

from tests.cluster.faults.sabotage import Saboteur
from tests.cluster.harness import block, python, until


@pytest.fixture(scope="module")
def release(shared):
    shared.skerry("upload", Path(__file__).with_name("pooled.py"))
    return shared


def pooled(name, function, items=None, pool=None, **fields):
    fields |= {"forEach": f"range({items})", "pool": pool} if pool else {}
    inputs = {"code": {"url": "pooled.py"}} | fields.pop("inputs", {})
    return python(name, function, inputs=inputs, **fields) | {"python": f"pooled:{function}"}


def start_holding(release, name, held):
    """Gives the two pods, once those items run."""
    stage = pooled("work", "hold", 6, 2, outputs={"data": {"product": True}}, **{"with": {"held": held}})
    release.apply(block(name, stage))
    pods = release.running(name, "work", 2)
    for index in held:
        until(lambda n=index: "started" in release.skerry("logs", name, "work", "--index", n, check=False).stdout)
    return [pod["metadata"]["name"] for pod in pods]


def test_two_pods_run_all_items_and_each_item_sees_only_its_own(release):
    fields = {
        "inputs": {"part": {"from": "split.parts", "select": "${{ index }}"}},
        "outputs": {"data": {"product": True}},
        "pod": {"scratch": "local"},
        "supervision": {"backoff": "0s", "rules": [{"exitCodes": [134], "action": "restart"}]},
    }
    split = pooled("split", "split", outputs={"parts": {}}, **{"with": {"count": 20}})
    status = release.run(block("pooled", split, pooled("work", "copy", 20, 2, **fields)))
    assert (len(set(status["stages"]["work"]["result"])), status["stages"]["work"]["attempts"]) == (2, 21)
    assert release.read(status, "work.data", "19/text") == "part 19"
    assert release.skerry("logs", "pooled", "work", "--index", 7).stdout == "this is 7\n"
    until(lambda: not release.pods("pooled"))


@pytest.mark.faults
def test_only_the_item_that_runs_out_of_memory_gets_more(release):
    supervision = {"backoff": "0s", "rules": [{"causes": ["OutOfMemory"], "action": "restart", "memoryFactor": 4}]}
    stage = pooled("work", "overeat", 3, 1, resources={"memory": "128Mi"}, supervision=supervision)
    assert release.run(block("greedy", stage))["stages"]["work"]["result"] == [1, 2, 1]


@pytest.mark.faults
def test_a_cancelled_pool_goes(release):
    start_holding(release, "unwanted", [0, 1])
    release.skerry("cancel", "unwanted")
    release.finish("unwanted", "Cancelled")
    until(lambda: not release.pods("unwanted"))


@pytest.mark.faults
def test_a_lost_pod_costs_only_its_own_item(release):
    lost, other = start_holding(release, "bereft", [2, 3])
    release.kubectl("delete", "pod", lost)
    release.kubectl("exec", other, "--", "touch", "/tmp/go")
    status = release.finish("bereft")
    attempts = [release.read(status, "work.data", f"{index}/attempt") for index in range(6)]
    assert attempts in (list("112111"), list("111211"))
    until(lambda: not release.pods("bereft"))


@pytest.mark.faults
def test_a_killed_operator_repeats_nothing_and_takes_its_pods_back(release, lab):
    pods = start_holding(release, "orphaned", [2, 3])
    saboteur = Saboteur(release, lab)
    with saboteur.operator_down():  # one item ends unseen, and the other works on
        release.kubectl("exec", pods[0], "--", "touch", "/tmp/go")
        until(lambda: ".exit-0" in release.kubectl("exec", pods[0], "--", "ls", "/island").stdout)
    saboteur.crash(saboteur.leader())
    saboteur.leader()
    release.kubectl("exec", pods[1], "--", "touch", "/tmp/go")
    work = release.finish("orphaned")["stages"]["work"]
    assert work["result"][2:4] in (pods, pods[::-1])
    until(lambda: not release.pods("orphaned"))
