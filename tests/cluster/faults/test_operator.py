"""The operator dies, stalls, is upgraded and is uninstalled."""

import random
import time
from collections import Counter

import pytest

from tests.cluster.faults.sabotage import WAIT_FOR_GO, Saboteur, checksum, hash_chain
from tests.cluster.harness import ON_SHARED_STORAGE, Release, block, python, shell, until

pytestmark = [pytest.mark.faults, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def pair(lab):
    with Release.installed(*ON_SHARED_STORAGE, "operator.replicas=2") as release:
        yield release


def test_twenty_kills_at_random_moments_repeat_nothing(pair, lab, tmp_path):
    saboteur, chance = Saboteur(pair, lab), random.Random(20)
    expected = checksum(pair, pair.run(hash_chain("undisturbed", 45)))
    with pair.watching_pods(tmp_path / "pods") as pods:
        pair.apply(hash_chain("harried", 45))
        leader = saboteur.leader()
        for _ in range(20):
            until(lambda: len(pair.operators()) == 2)
            time.sleep(chance.uniform(0, 0.6))  # the random moment
            assert pair.status("harried").get("phase") != "Succeeded", "the block must outlast the kills"
            saboteur.crash(leader)
            killed = time.monotonic()
            leader = saboteur.leader(other_than=leader["metadata"]["name"])
            assert time.monotonic() - killed < 15
        assert checksum(pair, pair.finish("harried")) == expected

    ran = [pod["metadata"] for pod in pods().values() if pod["metadata"]["name"].startswith("harried")]
    assert set(Counter(each["name"] for each in ran).values()) == {1}, "an attempt ran twice"
    # A launch that was recorded and never made is Lost, and has no pod. So no instance has two.
    assert set(Counter(each["annotations"]["skerry.dev/instance"] for each in ran).values()) == {1}


def is_serving(release, pod):
    path = f"/api/v1/namespaces/{release.namespace}/pods/https:{pod['metadata']['name']}:8443/proxy/healthz"
    return release.kubectl("get", "--raw", path, check=False).returncode == 0


def test_a_paused_leader_is_replaced_and_can_change_nothing(pair, lab, tmp_path):
    saboteur = Saboteur(pair, lab)
    stages = shell("a", WAIT_FOR_GO), shell("b", "true", after=["a"])
    with pair.watching_pods(tmp_path / "pods") as pods:
        pair.apply(block("paused", *stages))
        (pod,) = pair.running("paused", "a")
        old = saboteur.leader()
        saboteur.signal(old, "SIGSTOP")
        try:
            saboteur.let_go(pod)
            status = pair.finish("paused")
        finally:
            saboteur.signal(old, "SIGCONT")
        # It wakes to the news that `a` has ended, which it would answer by launching `b`.
        until(lambda: "standby" in pair.kubectl("logs", old["metadata"]["name"], "-c", "operator").stdout)
    assert pair.status("paused") == status
    until(lambda: is_serving(pair, old))
    assert [event["node"] for event in pair.events("paused") if event["event"] == "Launched"] == ["a", "b"]
    assert sum(pod["metadata"]["name"].startswith("paused") for pod in pods().values()) == 2


def test_a_pod_that_finishes_and_is_deleted_while_the_operator_is_down_counts(shared, saboteur):
    shared.apply(block("unseen", python("a", "write_when_told", outputs={"data": {"product": True}})))
    (pod,) = shared.running("unseen", "a")
    with saboteur.operator_down():
        saboteur.let_go(pod)
        until(lambda: shared.pods("unseen")[0]["status"]["phase"] == "Succeeded")
        shared.kubectl("delete", "pod", pod["metadata"]["name"])
    status = shared.finish("unseen")
    assert status["stages"]["a"]["attempts"] == 1
    assert shared.read(status, "a.data", "text") == "attempt 1"


def test_an_upgrade_loses_nothing_and_an_uninstall_leaves_no_finalizer(lab):
    with Release.installed(*ON_SHARED_STORAGE) as release:
        saboteur = Saboteur(release, lab)
        release.apply(block("upgraded", python("a", "write_when_told", outputs={"data": {"product": True}})))
        release.apply(block("abandoned", shell("a", "sleep 600")))
        (pod,) = release.running("upgraded", "a")
        before = saboteur.leader()["metadata"]["name"]
        release.helm("upgrade", *ON_SHARED_STORAGE, "engines.startDeadline=299")
        saboteur.leader(other_than=before)
        saboteur.let_go(pod)
        assert release.read(release.finish("upgraded"), "a.data", "text") == "attempt 1"

        release.running("abandoned", "a")
        release.uninstall()
        release.kubectl("delete", "pb", "--all", "--timeout=20s")
        until(lambda: not release.pods())
