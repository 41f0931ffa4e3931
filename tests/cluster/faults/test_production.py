"""The production values, with a member of etcd and an operator lost under a running block."""

import pytest

from tests.cluster.faults.sabotage import Saboteur, checksum, hash_chain, start_chain
from tests.cluster.harness import ROOT, Release, until

pytestmark = [pytest.mark.faults, pytest.mark.timeout(900)]

# Cut down to what the lab holds. Kafka's replicas have a test of their own.
VALUES = (
    ROOT / "helm/values-production.yaml",
    "buffer.storageClass=shared",
    "kafka.replicas=1",
    "kafka.heap=256m",
    *(f"{service}.resources=null" for service in ("operator", "etcd", "kafka")),
)


@pytest.fixture(scope="module")
def production(lab):
    with Release.installed(*VALUES) as release:
        yield release


@pytest.fixture(scope="module")
def undisturbed(production):
    return checksum(production, production.run(hash_chain("calm", 12)))


def test_each_member_of_etcd_is_lost_in_turn_and_the_operator_leads_on(production, lab, undisturbed):
    def lose(name):
        member = production.get("pod", name)
        start_chain(production, name)
        # It hangs first, which is harder than dying: nobody is told, and the block must end without it.
        saboteur.signal(member, "SIGSTOP")
        assert production.status(name)["phase"] == "Running", "the block must outlast the fault"
        status = production.finish(name)
        assert checksum(production, status) == undisturbed
        assert all(stage["attempts"] == stage["instances"]["Succeeded"] for stage in status["stages"].values())
        saboteur.crash(member)
        until(lambda: not production.kubectl("get", "pod", name, check=False).returncode)
        production.kubectl("wait", f"pod/{name}", "--for=condition=Ready", "--timeout=120s")

    saboteur, lease = Saboteur(production, lab), production.stored("/skerry/leases/")
    for number in range(3):  # so that the operator's own is among them, and etcd's leader
        lose(f"skerry-etcd-{number}")
    assert production.stored("/skerry/leases/") == lease


def test_the_leading_operator_is_killed(production, lab, undisturbed):
    saboteur = Saboteur(production, lab)
    leader = saboteur.leader()
    start_chain(production, "orphaned")
    saboteur.crash(leader)
    assert checksum(production, production.finish("orphaned")) == undisturbed


def test_the_number_of_members_cannot_change(production):
    assert "etcd.members=3" in production.helm("upgrade", *VALUES, "etcd.members=5", check=False).stderr
