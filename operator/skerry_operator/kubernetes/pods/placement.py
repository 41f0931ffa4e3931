"""A pod's node affinity, and its Kueue labels."""

from skerry_engines.kinds import member_count
from skerry_model.engine import EngineConfig
from skerry_operator.kubernetes.client import Body

_KUEUE = "kueue.x-k8s.io"


def node_affinity(machine: str | None) -> Body:
    """A mere preference would not do: on a large cluster kube-scheduler weighs only a sample of the nodes."""
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [machine]}]}
    return {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}} if machine else {}


def kueue_marks(engine: EngineConfig, queue: str) -> tuple[dict[str, str], dict[str, str]]:
    """The labels and annotations that put the engine's pods in that queue, if one is named, as one group."""
    labels, count = {f"{_KUEUE}/queue-name": queue} if queue else {}, member_count(engine)
    if not queue or count == 1:
        return labels, {}
    # Unless it is told that none will be replaced, Kueue holds a failed group's quota for good.
    annotations = {f"{_KUEUE}/pod-group-total-count": str(count), f"{_KUEUE}/retriable-in-group": "false"}
    return labels | {f"{_KUEUE}/pod-group-name": engine.name}, annotations
