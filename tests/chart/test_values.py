"""What values change, and which are refused."""

import json

import pytest
import yaml

from tests.chart.rendering import CHART, Refused, Release


def test_the_schema_describes_every_value_and_admits_no_other():
    def compare(values, schema, path):
        assert schema["additionalProperties"] is False, path
        assert schema["properties"].keys() - {"global"} == values.keys(), path
        for name, inner in schema["properties"].items():
            assert inner.keys() & {"type", "enum", "$ref"}, f"{path}.{name}"
            if "properties" in inner:
                compare(values[name], inner, f"{path}.{name}")

    values, schema = (CHART / "values.yaml").read_text(), (CHART / "values.schema.json").read_text()
    compare(yaml.safe_load(values), json.loads(schema), "")


def test_existing_services_replace_the_charts_own():
    secrets = {"caSecret": "our-ca", "certificateSecret": "our-client", "passwordSecret": "our-login"}
    release = Release(
        buffer={"existingClaim": "our-claim"},
        etcd={"existing": {"endpoints": ["https://a:2379", "https://b:2379"], **secrets}},
        kafka={"existing": {"servers": ["a:1", "b:2"], "username": "me", "password": 'p: "#é', "ca": "PEM\ntext\n"}},
    )
    told = release.environment
    assert not release.all("StatefulSet", "PersistentVolumeClaim")
    assert "initContainers" not in release.operator
    assert told["SKERRY_BUFFER_CLAIM"] == "our-claim"
    assert told["SKERRY_ETCD_ENDPOINTS"] == "https://a:2379,https://b:2379"
    assert told["SKERRY_ETCD_PASSWORD"] == {"secretKeyRef": {"name": "our-login", "key": "password"}}
    sources = release.operator["volumes"][-1]["projected"]["sources"]
    mounted = {f"/etc/skerry/etcd/{item['path']}" for source in sources for item in source["secret"]["items"]}
    assert mounted == {told[f"SKERRY_ETCD_{name}"] for name in ("CA", "CERT", "KEY")}
    assert set(told["SKERRY_RESERVED_SECRETS"].split(",")) == set(secrets.values())
    assert release.secret(release.kafka_secret) == {
        "SKERRY_QUEUES": "kafka://a:1,b:2",
        "SKERRY_KAFKA_PROTOCOL": "SASL_SSL",
        "SKERRY_KAFKA_MECHANISM": "SCRAM-SHA-256",
        "SKERRY_KAFKA_USERNAME": "me",
        "SKERRY_KAFKA_PASSWORD": 'p: "#é',
        "SKERRY_KAFKA_CA": "PEM\ntext\n",
    }


def test_an_etcd_with_no_credential_and_a_kafka_named_by_a_secret():
    release = Release(etcd={"existing": {"endpoints": ["http://a:2379"]}}, kafka={"existingSecret": "our-kafka"})
    told = release.environment
    assert [name for name in told if "ETCD" in name] == ["SKERRY_ETCD_ENDPOINTS"]
    assert all(name.startswith(("skerry-api", "skerry-encryption")) for name in release.all("Secret", "StatefulSet"))
    assert release.kafka_secret == "our-kafka"
    assert "our-kafka" in told["SKERRY_RESERVED_SECRETS"].split(",")


def test_the_image_user_and_placement_reach_every_pod():
    tolerations = [{"key": "services", "operator": "Exists"}]
    release = Release(
        image="registry.example/skerry:1",
        imagePullSecrets=["one", "two"],
        user=1000650000,
        group=2000000,
        nodeSelector={"role": "services"},
        tolerations=tolerations,
    )
    told = release.environment
    assert (told["SKERRY_USER"], told["SKERRY_GROUP"]) == ("1000650000", "2000000")
    assert told["SKERRY_IMAGE"] == release.operator["containers"][0]["image"] == "registry.example/skerry:1"
    assert told["SKERRY_IMAGE_PULL_SECRETS"] == "one,two"
    for pod in (template["spec"] for template in release.pods.values()):
        assert (pod["securityContext"]["runAsUser"], pod["securityContext"]["fsGroup"]) == (1000650000, 2000000)
        assert pod["imagePullSecrets"] == [{"name": "one"}, {"name": "two"}]
        assert (pod["nodeSelector"], pod["tolerations"]) == ({"role": "services"}, tolerations)


@pytest.mark.parametrize(("mode", "rule"), [("ReadWriteOnce", "podAffinity"), ("ReadWriteMany", "podAntiAffinity")])
def test_two_operators_share_a_node_only_if_the_buffer_needs_it(mode, rule):
    release = Release(operator={"replicas": 2}, buffer={"accessMode": mode, "storageClass": "fast", "size": "1Ti"})
    assert release.operator["affinity"].keys() == {rule}
    assert release.all("Deployment")["skerry-operator"]["spec"]["strategy"]["rollingUpdate"]["maxSurge"] == 0
    assert release.all("PersistentVolumeClaim")["skerry-buffer"]["spec"] == {
        "accessModes": [mode],
        "storageClassName": "fast",
        "resources": {"requests": {"storage": "1Ti"}},
    }


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"buffer": {"storageclass": "fast"}}, "storageclass"),
        ({"buffer": {"accessMode": "ReadOnlyMany"}}, "accessMode"),
        ({"buffer": {"size": "20GB"}}, "size"),
        ({"user": 0}, "user"),
        ({"etcd": {"members": 2}}, "members"),
        ({"etcd": {"existing": {"endpoints": ["etcd:2379"]}}}, "endpoints"),
        ({"etcd": {"existing": {"caSecret": "ca"}}}, "needs endpoints"),
        ({"kafka": {"existing": {"username": "me"}}}, "needs servers"),
        ({"kafka": {"existing": {"servers": ["a:1"]}}}, "kafka.existing.username"),
        ({"kafka": {"existing": {"servers": ["a:1"], "protocol": "SSL", "password": "p"}}}, "SASL_SSL"),
        ({"kafka": {"existing": {"servers": ["a:1"]}, "existingSecret": "s"}}, "not both"),
    ],
)
def test_a_mistake_is_named(values, named):
    with pytest.raises(Refused, match=named):
        Release(**values)
