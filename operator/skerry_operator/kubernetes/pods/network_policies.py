"""The NetworkPolicies that open an engine's ports.

The chart closes every engine pod to all traffic, and these only add to that. So a pod that starts before its policy
takes effect is shut for a moment, and never open. An engine of one member with no `ports` needs none.
"""

from collections.abc import Iterable

from skerry_model.engine import Port
from skerry_model.events import Submission
from skerry_operator.kubernetes.client import Body, Kube
from skerry_operator.kubernetes.pods.specs import ENGINE_LABEL, owned_metadata


async def admit_members(kube: Kube, engine: str, block: Submission) -> None:
    """MPI, Dask and the cache choose their ports as they start, so members reach each other on all of them."""
    members = {ENGINE_LABEL: engine}
    await _create(kube, engine, members, {"from": [{"podSelector": {"matchLabels": members}}]}, block)


async def admit_anyone(kube: Kube, name: str, labels: dict[str, str], ports: Iterable[Port], block: Submission) -> None:
    await _create(kube, name, labels, {"ports": [{"port": p.number, "protocol": p.protocol} for p in ports]}, block)


async def remove_policy(kube: Kube, name: str) -> None:
    await kube.find("DELETE", f"{_path(kube)}/{name}")


async def _create(kube: Kube, name: str, labels: dict[str, str], rule: Body, block: Submission) -> None:
    spec = {"podSelector": {"matchLabels": labels}, "policyTypes": ["Ingress"], "ingress": [rule]}
    await kube.ensure(_path(kube), {"metadata": owned_metadata(name, block), "spec": spec})


def _path(kube: Kube) -> str:
    return f"/apis/networking.k8s.io/v1/namespaces/{kube.namespace}/networkpolicies"
