"""Kafka forgets its users, loses its claim, or is down while a block is deleted."""

from contextlib import contextmanager

import pytest

from tests.cluster.faults.sabotage import Saboteur
from tests.cluster.faults.test_services import assert_each_once, stream_to_halfway
from tests.cluster.harness import Release, block, python, until

pytestmark = [pytest.mark.faults, pytest.mark.timeout(900)]

# Kafka 4.1 drops all SCRAM users if, as it replays its log, a deleted one comes first in a hash table. This one does.
DELETE_A_USER = """
import os
from kafka.admin import UserScramCredentialDeletion, UserScramCredentialUpsertion
from skerry_queues.kafka_clients import Clients
with Clients(os.environ).admin() as admin:
    user = "p", "SCRAM-SHA-256"
    for change in UserScramCredentialUpsertion(*user, "password"), UserScramCredentialDeletion(*user):
        assert admin.alter_user_scram_credentials([change]) == {"p": None}
"""


@pytest.fixture(scope="module")
def release():
    with Release.installed() as release:
        yield release


@contextmanager
def kafka_down(release):
    release.kubectl("scale", "statefulset/skerry-kafka", "--replicas=0")
    try:
        until(lambda: "skerry-kafka" not in release.kubectl("get", "pods").stdout)
        yield
    finally:
        release.kubectl("scale", "statefulset/skerry-kafka", "--replicas=1")
    release.kubectl("rollout", "status", "statefulset/skerry-kafka")


def test_kafka_restarts_on_a_log_with_a_deleted_user_and_no_deletion_waits_for_it(release):
    release.inside("python", "-c", DELETE_A_USER)
    release.skerry("queue", "put", "orders", input="7\n")
    stream_to_halfway(release, "forgotten")
    release.apply(block("doomed", python("send", "publish_forever", publishes=["q"]), queues={"q": {}}))
    release.running("doomed", "send")
    with kafka_down(release):
        release.kubectl("delete", "pb", "doomed", "--timeout=120s")
        until(lambda: "skerry-kafka-leftovers" in release.kubectl("get", "secrets").stdout)
        until(lambda: not release.stored("/skerry/blocks/doomed/"))
        assert "waits for Kafka" in release.status("forgotten")["message"]
    assert_each_once(release, "forgotten", {"send": 4, "take": 2})
    status = release.status("forgotten")
    assert "login to Kafka" in status["stages"]["send"]["rerun"][0]
    assert release.skerry("queue", "tail", "orders", "--from-start", "--count", "1").stdout == "7\n"
    until(lambda: not release.topics() and not release.get("secret", "skerry-kafka-leftovers").get("data"))


def test_kafka_loses_its_claim_while_the_operator_is_down(release, lab):
    stream_to_halfway(release, "halfway")
    # The publisher succeeds, and the subscriber reads nothing in its first run.
    read = 'while [ "$1" = 1 ]; do sleep 1; done; skerry queue tail q > out/data/numbers'
    send = {"name": "send", "command": ["sh", "-ec", "seq 3 | skerry queue put q"], "publishes": ["q"]}
    take = {"name": "take", "command": ["sh", "-ec", read, "-", "${{ parameters.stall }}"], "subscribes": ["q"]}
    take |= {"outputs": {"data": {"product": True}}}
    release.apply(block("sent", send, take, queues={"q": {}}, parameters={"stall": 1}))
    listen = {"name": "take", "command": ["skerry", "queue", "tail", "q"], "subscribes": ["q"]}
    release.apply(block("global", listen, queues={"q": {"global": True}}))
    release.skerry("queue", "put", "backlog", input="1\n")
    flow = python("mail", "mail_once", engine={"kind": "stream"})
    release.apply(block("flow", flow))
    until(lambda: release.stage("flow", "mail").get("progress"))
    live = (
        python("send", "publish_forever", publishes=["q"]),
        python("take", "collect_numbers", subscribes=["q"], outputs={"data": {}}),
    )
    release.apply(block("live", *live, queues={"q": {}}, type="realtime"))
    until(lambda: release.stage("sent", "send").get("phase") == "Succeeded")
    until(lambda: release.stage("live", "take").get("progress"))
    release.running("global", "take")

    with Saboteur(release, lab).operator_down(), kafka_down(release):
        release.kubectl("delete", "pvc", "data-skerry-kafka-0")

    assert_each_once(release, "halfway", {"send": 4, "take": 2})
    status = release.status("halfway")
    assert [stage["rerun"] for stage in status["stages"].values()] == [["Kafka lost its data"]] * 2
    assert "global queue 'q', which cannot be made again" in release.finish("global", "Failed")["message"]
    until(lambda: (take := release.stage("live", "take")).get("interruptions") == 1 and take.get("progress"))
    release.kubectl("delete", "pb", "live", "--wait=false")
    assert "sink 'mail' would get messages again" in release.finish("flow", "Failed")["message"]
    release.skerry("queue", "put", "backlog", input="2\n")
    first = {"name": "take", "command": ["skerry", "queue", "tail", "backlog", "--count=1"], "subscribes": ["backlog"]}
    release.apply(block("later", first, queues={"backlog": {"global": True, "fromStart": True}}))
    assert "lost messages of the global queue 'backlog'" in release.finish("later", "Failed")["message"]
    release.skerry("queue", "delete", "backlog")
    release.skerry("queue", "put", "backlog", input="1\n2\n")
    release.skerry("rerun", "later")
    release.finish("later")
    assert release.finish("sent", "Failed")["reason"] == "QueuesLost"
    release.skerry("rerun", "sent", "-p", "stall=0")
    assert release.read(release.finish("sent"), "take.data", "numbers").split() == ["1", "2", "3"]
