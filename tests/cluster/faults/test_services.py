"""etcd, Kafka, the API server and the watches on them fail in mid-run, and so do the ends of a queue."""

import json

import pytest

from tests.cluster.faults.sabotage import WAIT_FOR_GO, checksum, hash_chain, start_chain
from tests.cluster.harness import block, python, run, shell, until

pytestmark = [pytest.mark.faults, pytest.mark.timeout(600)]

_COMPACT = """
import asyncio, os
from skerry_config_db.etcd import EtcdStore
async def main():
    await EtcdStore.from_environment(os.environ).compact()
asyncio.run(main())
"""


@pytest.fixture(scope="module")
def undisturbed(shared):
    return checksum(shared, shared.run(hash_chain("calm", 12)))


def test_etcd_is_killed(shared, saboteur, undisturbed):
    start_chain(shared, "etcd-killed")
    saboteur.crash(shared.get("pod", "skerry-etcd-0"))
    assert checksum(shared, shared.finish("etcd-killed")) == undisturbed


def test_etcd_is_down_for_long_and_the_status_says_so(shared, undisturbed):
    start_chain(shared, "etcd-down")
    shared.kubectl("scale", "statefulset/skerry-etcd", "--replicas=0")
    try:
        until(lambda: "etcd" in shared.status("etcd-down").get("message", ""))
        until(lambda: "standby" in shared.kubectl("logs", "deployment/skerry-operator", "-c", "operator").stdout)
    finally:
        shared.kubectl("scale", "statefulset/skerry-etcd", "--replicas=1")
    assert checksum(shared, shared.finish("etcd-down")) == undisturbed


@pytest.mark.exclusive
def test_the_api_server_is_restarted(shared, lab, undisturbed):
    start_chain(shared, "api-restarted")
    lab("restart-api")
    status = shared.finish("api-restarted")
    assert checksum(shared, status) == undisturbed
    assert all(stage["attempts"] == stage["instances"]["Succeeded"] for stage in status["stages"].values())


def test_the_watches_go_silent(shared, saboteur):
    shared.apply(block("silent", shell("a", WAIT_FOR_GO), shell("b", "true", after=["a"])))
    (pod,) = shared.running("silent", "a")
    with saboteur.silenced(saboteur.leader()):
        saboteur.let_go(pod)
        shared.apply(block("unannounced", shell("a", "true")))
        shared.finish("silent")
        shared.finish("unannounced")


@pytest.mark.exclusive
def test_the_watches_are_compacted(shared, saboteur, lab):
    shared.apply(
        block("compacted", shell("a", WAIT_FOR_GO)), block("follower", shell("a", "true"), dependsOn=["compacted"])
    )
    (pod,) = shared.running("compacted", "a")
    with saboteur.silenced(saboteur.leader()):
        # The deletion is then in no history that the operator's watch could resume from.
        shared.kubectl("delete", "pod", pod["metadata"]["name"], "--force", "--grace-period=0")
        etcdctl = ("etcdctl", "--endpoints=127.0.0.1:12379")
        run(*etcdctl, "compact", json.loads(run(*etcdctl, "get", "/", "-w", "json").stdout)["header"]["revision"])
        lab("restart-api")
        shared.inside("python", "-c", _COMPACT)
    assert shared.finish("compacted")["stages"]["a"]["attempts"] == 2
    shared.finish("follower")


def stream_to_halfway(release, name):
    """Two publishers have sent half their numbers, and the subscriber has read them."""
    send = python("send", "publish_numbers", **{"with": {"count": 1000}}, forEach=[0, 1], publishes=["q"])
    take = python("take", "collect_numbers", subscribes=["q"], outputs={"data": {"product": True}})
    restart = {"backoff": "0s", "rules": [{"exitCodes": [137], "action": "restart"}]}
    release.apply(block(name, send, take, queues={"q": {}}, supervision=restart))
    until(lambda: release.stage(name, "take").get("progress", {}).get("done") == 1002)
    return release.running(name, "send", 2), release.running(name, "take")[0]


def assert_each_once(release, name, attempts):
    status = release.finish(name)
    assert release.read(status, "take.data", "numbers").split() == list(map(str, range(2000)))
    assert {name: stage["attempts"] for name, stage in status["stages"].items()} == attempts


def test_kafka_is_killed(shared, saboteur):
    senders, _ = stream_to_halfway(shared, "kafka-killed")
    saboteur.crash(shared.get("pod", "skerry-kafka-0"))
    for pod in senders:
        saboteur.let_go(pod)
    assert_each_once(shared, "kafka-killed", {"send": 2, "take": 1})


def test_a_publisher_is_killed(shared, saboteur):
    senders, _ = stream_to_halfway(shared, "publisher-killed")
    saboteur.signal(senders[0], "SIGKILL")
    assert_each_once(shared, "publisher-killed", {"send": 4, "take": 2})


def test_a_subscriber_is_killed(shared, saboteur):
    senders, taker = stream_to_halfway(shared, "subscriber-killed")
    saboteur.signal(taker, "SIGKILL")
    for pod in senders:
        saboteur.let_go(pod)
    assert_each_once(shared, "subscriber-killed", {"send": 2, "take": 2})


def test_a_block_says_that_it_waits_for_kafka(shared):
    shared.kubectl("scale", "statefulset/skerry-kafka", "--replicas=0")
    try:
        until(lambda: "skerry-kafka" not in shared.kubectl("get", "pods").stdout)
        shared.apply(block("no-kafka", python("send", "publish_large", publishes=["q"]), queues={"q": {}}))
        until(lambda: "waits for Kafka" in shared.status("no-kafka").get("message", ""))
    finally:
        shared.kubectl("scale", "statefulset/skerry-kafka", "--replicas=1")
    shared.finish("no-kafka")
