"""Three brokers, of which one is lost."""

import json

import pytest

from tests.cluster.faults.sabotage import Saboteur
from tests.cluster.faults.test_services import assert_each_once, stream_to_halfway
from tests.cluster.harness import ON_SHARED_STORAGE, Release, block, python, until

pytestmark = [pytest.mark.faults, pytest.mark.timeout(900)]

_VALUES = (*ON_SHARED_STORAGE, "kafka.replicas=3", "kafka.heap=256m", "kafka.resources.requests.memory=384Mi")
_PARTITIONS = """
import json, os
from skerry_queues.kafka_clients import Clients
with Clients(os.environ).admin() as admin:
    print(json.dumps([partition for topic in admin.describe_topics() for partition in topic["partitions"]]))
"""


def test_a_queue_outlives_the_broker_that_leads_it(lab):
    with Release.installed(*_VALUES) as release:
        saboteur = Saboteur(release, lab)

        def partitions():
            return json.loads(release.inside("python", "-c", _PARTITIONS, check=False) or "[]")

        def in_sync():
            return [each for each in partitions() if len(each["isr_nodes"]) == 3]

        senders, _ = stream_to_halfway(release, "replicated")
        (partition,) = until(in_sync)
        leader = release.get("pod", f"skerry-kafka-{partition['leader_id']}")
        release.kubectl("delete", "statefulset/skerry-kafka", "--cascade=orphan")  # so that it stays down
        saboteur.crash(leader)
        for pod in senders:
            saboteur.let_go(pod)
        assert_each_once(release, "replicated", {"send": 2, "take": 1})

        release.apply(block("later", python("send", "publish_forever", publishes=["q"]), queues={"q": {}}))
        until(lambda: release.stage("later", "send").get("counters", {}).get("q.published"))
        assert leader["metadata"]["name"] not in release.kubectl("get", "pods").stdout

        assert "formatted for kafka.replicas=3" in release.helm("upgrade", *ON_SHARED_STORAGE, check=False).stderr
        release.helm("upgrade", *_VALUES)
        until(in_sync)

        # Brokers of two authorities cannot talk to each other, and yet they are replaced one at a time.
        release.kubectl("delete", "pb", "later")
        release.skerry("queue", "put", "orders", input="7\n")
        stream_to_halfway(release, "renewed")
        release.kubectl("delete", "secret", "skerry-kafka-server")
        release.helm("upgrade", *_VALUES)
        assert_each_once(release, "renewed", {"send": 4, "take": 2})
        assert release.skerry("queue", "tail", "orders", "--from-start", "--count", "1").stdout == "7\n"
