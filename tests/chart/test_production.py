"""What values-production.yaml gives."""

import pytest

from tests.chart.rendering import Release


@pytest.fixture(scope="module")
def release():
    return Release(file="values-production.yaml")


@pytest.mark.parametrize(("name", "count"), [("skerry-operator", 2), ("skerry-etcd", 3), ("skerry-kafka", 3)])
def test_each_service_is_replicated_spread_and_drained_one_pod_at_a_time(release, name, count):
    pod = release.pods[name]
    own = {"matchLabels": pod["metadata"]["labels"]}
    assert release.all("Deployment", "StatefulSet")[name]["spec"]["replicas"] == count
    assert release.all("PodDisruptionBudget")[name]["spec"] == {"maxUnavailable": 1, "selector": own}
    (rule,) = pod["spec"]["affinity"]["podAntiAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"]
    assert rule["podAffinityTerm"] == {"topologyKey": "kubernetes.io/hostname", "labelSelector": own}


def test_the_operator_knows_each_member_of_etcd_and_no_key_travels_in_the_clear(release):
    hosts = [f"skerry-etcd-{number}.skerry-etcd-members.science.svc" for number in range(3)]
    assert release.environment["SKERRY_ETCD_ENDPOINTS"].split(",") == [f"https://{host}:2379" for host in hosts]
    command = release.pods["skerry-etcd"]["spec"]["containers"][0]["command"]
    members = ",".join(f"{host.partition('.')[0]}=https://{host}:2380" for host in hosts)
    assert f"--initial-cluster={members}" in command
    assert [flag for flag in command if "http://" in flag] == ["--listen-metrics-urls=http://0.0.0.0:2381"]
