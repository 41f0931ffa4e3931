"""What `helm install` gives with no values."""

import subprocess

import pytest
from cryptography import x509

from skerry_operator.kubernetes.pods.specs import ENGINE_LABELS
from tests.chart.rendering import CHART, Release
from tests.services.programs import helm_program


@pytest.fixture(scope="module")
def release():
    return Release()


def test_the_chart_passes_lint():
    done = subprocess.run([helm_program(), "lint", "--strict", CHART], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_it_requests_well_under_one_cpu(release):
    running = [pod["spec"] for name, pod in release.pods.items() if name != "skerry-uninstall"]
    requests = [container["resources"]["requests"]["cpu"] for pod in running for container in pod["containers"]]
    assert len(requests) == 3
    assert sum(int(cpu.removesuffix("m")) for cpu in requests) <= 500


def test_every_pod_is_restricted(release):
    assert len(release.pods) == 4
    for pod in (template["spec"] for template in release.pods.values()):
        assert pod["securityContext"]["runAsNonRoot"] and pod["securityContext"]["runAsUser"] > 0
        assert pod["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
        for volume in pod["volumes"]:
            assert volume.keys() - {"name"} <= {"emptyDir", "persistentVolumeClaim", "projected", "secret"}
        for container in pod["containers"] + pod.get("initContainers", []):
            assert container["securityContext"]["allowPrivilegeEscalation"] is False
            assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}
            assert container["command"] and not container["image"].endswith(":latest")


def test_the_operator_is_told_of_things_that_exist(release):
    told = release.environment
    assert all(isinstance(value, str | dict) for value in told.values())
    assert told["SKERRY_BUFFER_CLAIM"] in release.all("PersistentVolumeClaim")
    assert told["SKERRY_API_URL"] == "https://skerry-api.science.svc:8444"
    assert told["SKERRY_API_TOKEN"] == {"secretKeyRef": {"name": "skerry-api", "key": "token"}}
    assert release.secret(release.kafka_secret)["SKERRY_QUEUES"] == "kafka://skerry-kafka.science.svc:9092"
    assert all(name.startswith("skerry-") for name in release.all("Secret")), "by which stages are refused them"
    assert (told["SKERRY_START_DEADLINE"], told["SKERRY_CANNOT_START_DEADLINE"]) == ("300", "30")


def test_each_service_selects_one_workload(release):
    for service in release.all("Service").values():
        assert sum(pod["metadata"]["labels"] == service["spec"]["selector"] for pod in release.pods.values()) == 1


def test_data_and_the_credentials_it_needs_outlast_the_release(release):
    kept = {
        item["metadata"]["name"]
        for item in release.objects
        if item["metadata"].get("annotations", {}).get("helm.sh/resource-policy") == "keep"
    }
    assert kept == {"skerry-buffer", *(name for name in release.all("Secret") if not name.startswith("skerry-api"))}
    for server in release.all("StatefulSet").values():
        assert server["spec"]["volumeClaimTemplates"]
        assert "persistentVolumeClaimRetentionPolicy" not in server["spec"]


def test_etcds_certificates_have_one_authority_and_name_their_users(release):
    authority = x509.load_pem_x509_certificate(release.secret("skerry-etcd-server")["ca.crt"].encode())
    for name in ("server", "root", "reader"):
        certificate = x509.load_pem_x509_certificate(release.secret(f"skerry-etcd-{name}")["tls.crt"].encode())
        certificate.verify_directly_issued_by(authority)
        assert certificate.subject.rfc4514_string() == f"CN={name}"
    assert "--client-cert-auth" in release.pods["skerry-etcd"]["spec"]["containers"][0]["command"]
    server, client = (release.pods[name]["metadata"]["annotations"] for name in ("skerry-etcd", "skerry-operator"))
    assert server["checksum/etcd"] == client["checksum/etcd"]


def test_releases_share_no_credential_and_no_cluster_wide_name(release):
    other = Release(namespace="2027")
    for name in release.all("Secret"):
        for key in {"token", "tls.key", "SKERRY_KAFKA_PASSWORD"} & release.secret(name).keys():
            assert release.secret(name)[key] != other.secret(name)[key]
    for kind in ("ClusterRole", "ClusterRoleBinding"):
        assert release.all(kind).keys().isdisjoint(other.all(kind))
    assert other.all("RoleBinding")["skerry-operator"]["subjects"][0]["namespace"] == "2027"


def test_rights_are_few(release):
    def rights(role):
        return {resource: " ".join(rule["verbs"]) for rule in role["rules"] for resource in rule["resources"]}

    bindings = [item for item in release.objects if item["kind"].endswith("Binding")]
    bound = {binding["roleRef"]["name"] for binding in bindings}
    assert {name: rights(role) for name, role in release.all("Role", "ClusterRole").items() if name in bound} == {
        "skerry-capacity-science": {"nodes": "list watch", "pods": "list watch"},
        "skerry-uninstall": {"pods": "deletecollection"},
        "skerry-operator": {
            "processingblocks": "get list watch create patch delete",
            "processingblocks/status": "patch",
            "pods": "get list watch create delete",
            "pods/log": "get",
            "events": "create list",
            "persistentvolumeclaims": "get create delete",
            "services": "get create delete",
            "secrets": "get create update",
            "networkpolicies": "create delete",
            "resourcequotas": "list watch",
        },
    }
    engines = release.environment["SKERRY_ENGINE_SERVICE_ACCOUNT"]
    assert release.all("ServiceAccount")[engines]["automountServiceAccountToken"] is False
    assert engines not in {subject["name"] for binding in bindings for subject in binding["subjects"]}


def test_the_uninstall_job_comes_after_the_release_and_after_its_own_rights(release):
    hooks = {
        item["kind"]: item["metadata"] for item in release.objects if item["metadata"]["name"] == "skerry-uninstall"
    }
    assert hooks.keys() == {"ServiceAccount", "Role", "RoleBinding", "Job"}
    assert {hook["annotations"]["helm.sh/hook"] for hook in hooks.values()} == {"post-delete"}
    assert max(hooks, key=lambda kind: int(hooks[kind]["annotations"]["helm.sh/hook-weight"])) == "Job"


def test_engines_are_closed_and_etcd_is_open_only_to_the_operator_and_its_members(release):
    def pods(name):
        return {"podSelector": {"matchLabels": release.pods[name]["metadata"]["labels"]}}

    policies = {name: policy["spec"] for name, policy in release.all("NetworkPolicy").items()}
    assert policies["skerry-engines"] == {"podSelector": {"matchLabels": ENGINE_LABELS}, "policyTypes": ["Ingress"]}
    assert policies["skerry-etcd"] == pods("skerry-etcd") | {
        "policyTypes": ["Ingress"],
        "ingress": [
            {"from": [pods("skerry-etcd")], "ports": [{"port": 2380, "protocol": "TCP"}]},
            {"from": [pods("skerry-operator")], "ports": [{"port": 2379, "protocol": "TCP"}]},
        ],
    }


def test_nothing_that_runs_alone_holds_up_a_drain(release):
    assert not release.all("PodDisruptionBudget")
