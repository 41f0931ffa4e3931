"""The chart's Kafka, alone and replicated. `tests/cluster` runs both."""

import re

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from skerry_queues.kafka_users import IDLE_SECONDS
from tests.chart.rendering import Refused, Release


def settings(release):
    script = release.pods["skerry-kafka"]["spec"]["containers"][0]["command"][-1]
    return dict(line.split("=", 1) for line in script.split("END\n")[1].splitlines())


@pytest.mark.parametrize(("replicas", "copies", "in_sync"), [(1, "1", "1"), (3, "3", "2"), (5, "3", "2")])
def test_every_listener_encrypts_and_asks_for_a_login_and_topics_are_replicated(replicas, copies, in_sync):
    release = Release(kafka={"replicas": replicas})
    told = settings(release)
    protocols = dict(each.split(":") for each in told["listener.security.protocol.map"].split(","))
    assert {protocols[each.partition(":")[0]] for each in told["listeners"].split(",")} == {"SASL_SSL"}
    assert told["authorizer.class.name"].endswith("StandardAuthorizer")
    assert (told["default.replication.factor"], told["min.insync.replicas"]) == (copies, in_sync)
    assert len(told["controller.quorum.voters"].split(",")) == replicas
    assert release.all("StatefulSet")["skerry-kafka"]["spec"]["replicas"] == replicas


@pytest.mark.parametrize("replicas", [1, 3])
def test_the_certificate_names_every_address_and_clients_trust_its_authority(replicas):
    release = Release(kafka={"replicas": replicas})
    server, told = release.secret("skerry-kafka-server"), settings(release)
    keystore = server["keystore.pem"].encode()
    certificate = x509.load_pem_x509_certificate(keystore)
    assert keystore.startswith(b"-----BEGIN PRIVATE KEY-----\n")  # PKCS #8
    assert load_pem_private_key(keystore, None).public_key() == certificate.public_key()
    assert release.secret("skerry-kafka")["SKERRY_KAFKA_CA"] == server["ca.crt"]
    certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(server["ca.crt"].encode()))
    addresses = [release.secret("skerry-kafka")["SKERRY_QUEUES"], told["controller.quorum.voters"]]
    addresses += [told["advertised.listeners"].replace("$POD", f"skerry-kafka-{n}") for n in range(replicas)]
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert set(re.findall(r"([\w.-]+):\d+", " ".join(addresses))) <= set(names.get_values_for_type(x509.DNSName))


def test_the_operator_needs_no_scram_user_and_a_connection_ends_before_its_user_is_given_out_again():
    release = Release()
    assert release.secret("skerry-kafka")["SKERRY_KAFKA_MECHANISM"] == "PLAIN"
    assert int(settings(release)["listener.name.client.scram-sha-256.connections.max.reauth.ms"]) < IDLE_SECONDS * 1000


def test_replicas_keep_apart_have_addresses_and_are_drained_one_at_a_time():
    release = Release(file="values-production.yaml")
    for voter in settings(release)["controller.quorum.voters"].split(","):
        pod = voter.partition("@")[2].removesuffix(":9093")
        assert release.all("Service")[pod]["spec"]["selector"]["statefulset.kubernetes.io/pod-name"] == pod
    assert release.all("PodDisruptionBudget")["skerry-kafka"]["spec"]["maxUnavailable"] == 1
    assert release.pods["skerry-kafka"]["spec"]["affinity"]["podAntiAffinity"]


def test_only_brokers_reach_the_brokers_own_ports():
    release = Release()
    brokers = {"podSelector": {"matchLabels": release.pods["skerry-kafka"]["metadata"]["labels"]}}
    rules = release.all("NetworkPolicy")["skerry-kafka"]["spec"]["ingress"]
    sources = {port["port"]: rule.get("from") for rule in rules for port in rule["ports"]}
    assert sources == {9092: None, 9093: [brokers], 9094: [brokers]}


@pytest.mark.parametrize("login", [{"protocol": "SSL"}, {"mechanism": "PLAIN", "username": "me", "password": "mine"}])
def test_a_kafka_without_scram_users_is_shared_only_on_request(login):
    kafka = {"existing": {"servers": ["a:1"], **login}}
    with pytest.raises(Refused, match=r"kafka\.sharedLogin"):
        Release(kafka=kafka)
    assert Release(kafka=kafka | {"sharedLogin": True}).environment["SKERRY_KAFKA_SHARED_LOGIN"] == "true"


def test_each_release_has_topics_of_its_own():
    assert Release("north").environment["SKERRY_KAFKA_PREFIX"] == "north."
    assert Release(kafka={"topicPrefix": "site-a."}).environment["SKERRY_KAFKA_PREFIX"] == "site-a."
