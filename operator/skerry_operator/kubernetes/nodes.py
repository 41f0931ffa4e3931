"""Reads nodes, pods and quotas as the scheduler needs them."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from skerry_model import units
from skerry_operator.kubernetes.client import Body
from skerry_operator.kubernetes.pods.specs import ENGINE_LABELS, MACHINE_ANNOTATION
from skerry_operator.scheduler.machines import Amounts, Machine

_ENGINES_SCOPES = {"NotBestEffort", "NotTerminating"}


@dataclass(frozen=True)
class OtherPod:
    """A pod that holds resources, and that the scheduler has not already counted where it is."""

    node: str | None
    requests: Amounts
    permanent: bool
    """Waiting will not free its resources: it is a daemon's, a node's own, or part of this release."""
    charged: Amounts
    """Against the namespace's quotas, by their names for resources."""


def read_node(node: Body) -> Machine:
    taints = [taint for taint in node["spec"].get("taints", []) if taint["effect"] != "PreferNoSchedule"]
    # Kubernetes taints a node for as long as it is unhealthy or cordoned. Such a node may come back.
    permanent = tuple(taint for taint in taints if not taint["key"].startswith("node.kubernetes.io/"))
    conditions = {each["type"]: each["status"] for each in node["status"].get("conditions", [])}
    ready = (
        len(permanent) == len(taints) and conditions.get("Ready") == "True" and not node["spec"].get("unschedulable")
    )
    capacity, labels = _amounts(node["status"].get("allocatable", {})), node["metadata"].get("labels", {})
    return Machine(node["metadata"]["name"], capacity, Counter(), labels, permanent, ready)


def read_pod(pod: Body, namespace: str) -> OtherPod | None:
    metadata, spec = pod["metadata"], pod["spec"]
    node, labels, in_namespace = spec.get("nodeName"), metadata.get("labels", {}), metadata["namespace"] == namespace
    if in_namespace and ENGINE_LABELS.items() <= labels.items():
        misplaced = node and node != metadata.get("annotations", {}).get(MACHINE_ANNOTATION)
        return OtherPod(node, _total(spec, "requests"), False, Counter()) if misplaced else None
    owners = {each["kind"] for each in metadata.get("ownerReferences", [])}
    ours = in_namespace and labels.get("app.kubernetes.io/name") == "skerry" and "Job" not in owners
    permanent = bool(ours or owners & {"DaemonSet", "Node"}) and "deletionTimestamp" not in metadata
    requests, charged = _total(spec, "requests"), Counter[str]()
    if in_namespace:
        charged = requests + Counter({"limits.memory": _total(spec, "limits")["memory"]})
    return OtherPod(node, requests, permanent, charged)


def read_quota(quota: Body) -> Iterator[tuple[str, str, int]]:
    """Its limits on engines: what it is that they ask for, the name under which pods are charged, and the amount."""
    spec = quota["spec"]
    if "scopeSelector" in spec or not set(spec.get("scopes", [])) <= _ENGINES_SCOPES:
        return
    for name, value in spec.get("hard", {}).items():
        resource = name.removeprefix("requests.").removeprefix("count/")
        if name in ("cpu", "memory", "pods", "count/pods") or name.startswith(("requests.", "hugepages-")):
            yield from ((resource, resource, amount) for amount in _amounts({resource: value}).values())
        elif name == "limits.memory":  # an engine's limit is what it asks for
            yield from (("memory", name, amount) for amount in _amounts({name: value}).values())


def _total(spec: Body, kind: str) -> Amounts:
    def stated(holder: Body) -> Amounts:
        return _amounts(holder.get("resources", {}).get(kind, {}))

    sidecars = [each for each in spec.get("initContainers", []) if each.get("restartPolicy") == "Always"]
    total = sum(map(stated, spec["containers"] + sidecars), Counter(pods=1))
    for holder in [*spec.get("initContainers", []), spec]:
        total |= stated(holder)
    return total + _amounts(spec.get("overhead", {}))


def _amounts(quantities: Mapping[str, str]) -> Amounts:
    amounts = Counter[str]()
    for name, value in quantities.items():
        with suppress(ValueError):
            amounts[name] = units.millicpus(value) if name == "cpu" else int(units.quantity(value))
    return amounts
