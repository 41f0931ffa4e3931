"""The cluster's capacity, as the scheduler needs it."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress

from skerry_model import units
from skerry_operator.cluster.kube import Body, Kube
from skerry_operator.launchers.pod_specs import ENGINE_LABELS
from skerry_operator.scheduling.machines import Amounts, Machine


async def read_machines(kube: Kube, only: str | None) -> list[Machine]:
    foreign: defaultdict[str, Amounts] = defaultdict(Counter)
    for pod in await kube.list("/api/v1/pods", fieldSelector="status.phase!=Succeeded,status.phase!=Failed"):
        metadata = pod["metadata"]
        if metadata["namespace"] != kube.namespace or not ENGINE_LABELS.items() <= metadata.get("labels", {}).items():
            foreign[pod["spec"].get("nodeName", "")] += _requests(pod["spec"])
    nodes = [node for node in await kube.list("/api/v1/nodes") if only in (None, node["metadata"]["name"])]
    return [_machine(node, foreign[node["metadata"]["name"]]) for node in nodes]


def _machine(node: Body, foreign: Amounts) -> Machine:
    taints = [taint for taint in node["spec"].get("taints", []) if taint["effect"] != "PreferNoSchedule"]
    # Kubernetes taints a node for as long as it is unwell or cordoned. Such a node may come back.
    lasting = tuple(taint for taint in taints if not taint["key"].startswith("node.kubernetes.io/"))
    capacity = _amounts(node["status"].get("allocatable", {}))
    labels = node["metadata"].get("labels", {})
    return Machine(node["metadata"]["name"], capacity, foreign, labels, lasting, ready=len(lasting) == len(taints))


def _requests(spec: Body) -> Amounts:
    def asked(container: Body) -> Amounts:
        return _amounts(container.get("resources", {}).get("requests", {}))

    sidecars = [each for each in spec.get("initContainers", []) if each.get("restartPolicy") == "Always"]
    total = sum(map(asked, spec["containers"] + sidecars), Counter(pods=1))
    for container in spec.get("initContainers", []):
        total |= asked(container)
    return total + _amounts(spec.get("overhead", {}))


def _amounts(quantities: Mapping[str, str]) -> Amounts:
    amounts = Counter[str]()
    for name, value in quantities.items():
        with suppress(ValueError):
            amounts[name] = units.millicpus(value) if name == "cpu" else int(units.quantity(value))
    return amounts
