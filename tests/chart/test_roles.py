"""The roles for people."""

import pytest

from skerry_client.cluster.operator_api import SERVICE, USER_SECRET, VIEWER_SECRET
from tests.chart.rendering import Release


@pytest.fixture(scope="module")
def release():
    return Release()


def rights(role):
    return {
        " ".join([resource, *rule.get("resourceNames", [])]): " ".join(rule["verbs"])
        for rule in role["rules"]
        for resource in rule["resources"]
    }


def test_a_viewer_and_a_user_have_just_what_the_commands_need(release):
    look, roles = "get list watch", release.all("Role")
    assert rights(roles["skerry-viewer"]) == {
        "processingblocks": look,
        f"services/proxy {SERVICE}": "get create",
        f"secrets {VIEWER_SECRET}": "get",
        **dict.fromkeys(("events", "persistentvolumeclaims"), look),
    }
    assert rights(roles["skerry-user"]) == {
        "processingblocks": f"{look} create update patch delete deletecollection",
        f"services/proxy {SERVICE}": "get create update",
        f"secrets {USER_SECRET} {VIEWER_SECRET}": "get",
        **dict.fromkeys(("events", "persistentvolumeclaims", "pods"), look),
        "pods/portforward": "get create",
    }


def test_the_built_in_roles_gain_blocks_and_nothing_else(release):
    for name, verbs in {"view": "get list watch", "edit": "create update patch delete deletecollection"}.items():
        role = release.all("ClusterRole")[f"skerry-{name}-science"]
        assert role["metadata"]["labels"][f"rbac.authorization.k8s.io/aggregate-to-{name}"] == "true"
        assert rights(role) == {"processingblocks": verbs}


def test_each_token_is_its_own_and_lies_beside_no_key(release):
    secrets = [release.secret(name) for name in (USER_SECRET, VIEWER_SECRET, "skerry-api-metrics")]
    assert len({each["token"] for each in secrets}) == 3
    for each in secrets:
        assert each.keys() == {"token", "ca.crt"} and each["ca.crt"] == release.secret("skerry-api-server")["ca.crt"]


def test_the_operators_pod_gives_no_way_to_check_a_guess_at_kafkas_password():
    kafka = {"existing": {"servers": ["kafka:9093"], "username": "skerry", "password": "hunter2"}}
    first, second = (Release(kafka=kafka).pods["skerry-operator"] for _ in range(2))
    assert "hunter2" not in str(first)
    assert first["metadata"]["annotations"]["checksum/kafka"] != second["metadata"]["annotations"]["checksum/kafka"]
