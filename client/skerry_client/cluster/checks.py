"""The checks that `skerry doctor` runs on a cluster."""

from collections.abc import Callable, Iterator

from skerry_client.checks import Check, disk_space
from skerry_client.cluster.connection import USER, VIEWER, Body, Connection, Forbidden
from skerry_client.cluster.operator_api import SERVICE, USER_SECRET, VIEWER_SECRET, OperatorApi
from skerry_client.cluster.resources import Resources
from skerry_model.refusals import Refused
from skerry_model.resource import GROUP, PLURAL

_OWN = "app.kubernetes.io/name=skerry,app.kubernetes.io/component in (operator,etcd,kafka,buffer)"
_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_Right = tuple[str, str, str, str, str]
"""A verb, a group, a resource, a subresource and a name."""
_TO_READ = [
    *((verb, GROUP, PLURAL, "", "") for verb in ("get", "list")),
    *((verb, "", "services", "proxy", SERVICE) for verb in ("get", "create")),
]
_RIGHTS = {
    VIEWER: [*_TO_READ, ("get", "", "secrets", "", VIEWER_SECRET)],
    USER: [
        *_TO_READ,
        *((verb, GROUP, PLURAL, "", "") for verb in ("create", "patch", "delete")),
        ("update", "", "services", "proxy", SERVICE),
        ("get", "", "secrets", "", USER_SECRET),
    ],
}


def examine_cluster(connection: Connection) -> Iterator[Check]:
    looks: dict[str, Callable[[Connection], Iterator[Check]]] = {
        "Kubernetes": _server,
        "your rights": _rights,
        "CRD": _definition,
        "pods": _pods,
        "claims": _claims,
        "operator": _operator,
    }
    for subject, look in looks.items():
        try:
            yield from look(connection)
        except Refused as refusal:
            # A user may be allowed to see blocks, but not pods and claims.
            if isinstance(refusal, Forbidden) and subject in ("pods", "claims"):
                yield Check(subject, "note", f"not checked; the role {USER} may list them")
            else:
                yield Check(subject, "fault", str(refusal))
            if look is _server:
                return


def _server(connection: Connection) -> Iterator[Check]:
    version = connection.call("GET", "/version")["gitVersion"]
    yield Check("Kubernetes", "ok", f"{version}, namespace {connection.namespace}")


def _rights(connection: Connection) -> Iterator[Check]:
    def is_allowed(right: _Right) -> bool:
        asked = dict(zip(("verb", "group", "resource", "subresource", "name"), right, strict=True))
        review = {"spec": {"resourceAttributes": asked | {"namespace": connection.namespace}}}
        return bool(connection.call("POST", _REVIEWS, review)["status"]["allowed"])

    if all(map(is_allowed, _RIGHTS[USER])):
        yield Check("your rights", "ok", "enough")
    elif all(map(is_allowed, _RIGHTS[VIEWER])):
        yield Check("your rights", "note", f"enough to read; any change needs the role {USER}")
    else:
        yield Check("your rights", "fault", f"ask for the role {USER}, or {VIEWER} if you need only read")


def _definition(connection: Connection) -> Iterator[Check]:
    yield Check("CRD", "ok", f"{len(Resources(connection).all())} blocks here")


def _own(connection: Connection, kind: str) -> list[Body]:
    return list(connection.call("GET", connection.path("/api/v1", kind), query={"labelSelector": _OWN})["items"])


def _pods(connection: Connection) -> Iterator[Check]:
    for pod in _own(connection, "pods"):
        name, status = pod["metadata"]["name"], pod["status"]
        unmet = [each for each in status.get("conditions", []) if each["status"] != "True"]
        containers = status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
        waits = [each["state"]["waiting"] for each in containers if "waiting" in each["state"]]
        if why := next(iter(waits + unmet), None):
            cause = ": ".join(filter(None, (why.get("reason"), why.get("message"))))
            yield Check(name, "fault", f"{cause}; see `kubectl describe pod {name}`")
        else:
            yield Check(name, "ok", f"ready on {pod['spec'].get('nodeName')}")


def _claims(connection: Connection) -> Iterator[Check]:
    for claim in _own(connection, "persistentvolumeclaims"):
        name = claim["metadata"]["name"]
        if claim["status"]["phase"] != "Bound":
            storage = claim["spec"].get("storageClassName") or "none, and the cluster has no default"
            yield Check(name, "fault", f"the claim is not bound; its storage class is {storage}")
        elif name == "skerry-buffer" and "ReadWriteMany" not in claim["spec"]["accessModes"]:
            yield Check(name, "note", "it is ReadWriteOnce, so all engines run on one node")


def _operator(connection: Connection) -> Iterator[Check]:
    health = OperatorApi.find(connection).health()
    for subject, fault, well in [
        ("etcd", health.database_fault, "answers"),
        ("leader", None if health.leader else "no replica leads; see the operator's log", health.leader),
        ("Kafka", health.queues_fault, "answers"),
    ]:
        yield Check(subject, "fault", fault) if fault else Check(subject, "ok", well or "")
    yield disk_space(health.free, health.total)
