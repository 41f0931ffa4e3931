"""The machines that engines run on, and how much of each resource they have."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Amounts = Counter[str]
"""By resource: `cpu` in thousandths, `memory` in bytes, `pods`, extended resources, and SPACE."""
NOTHING: Amounts = Counter()

SPACE = "~space"
"""Bytes of the buffer."""
SHARED = "~shared"
"""A pseudo-machine for what all engines use, wherever they run: the quota and the buffer."""
ANYWHERE = ""
"""In place of a machine, where Kubernetes is left to find one."""


@dataclass(frozen=True)
class Machine:
    name: str
    capacity: Amounts
    """Allocatable, less what permanent pods such as those of DaemonSets hold."""
    foreign: Amounts = field(default_factory=Counter)
    """What other pods hold for now."""
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Mapping[str, str], ...] = ()
    ready: bool = True

    @property
    def offer(self) -> object:
        """All that decides whether a pod could ever fit."""
        return dict(self.capacity), self.labels, self.taints

    def suits(self, pod: Mapping[str, Any]) -> bool:
        """Whether a pod with these settings may run here."""
        selected = pod.get("nodeSelector", {}).items() <= self.labels.items()
        return selected and all(
            any(_tolerates(each, taint) for each in pod.get("tolerations", [])) for taint in self.taints
        )


def _tolerates(toleration: Mapping[str, str], taint: Mapping[str, str]) -> bool:
    return (
        toleration.get("key", "") in ("", taint["key"])
        and toleration.get("effect", "") in ("", taint["effect"])
        and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
    )


def covers(available: Mapping[str, int], need: Mapping[str, int]) -> bool:
    return all(available.get(resource, 0) >= amount for resource, amount in need.items())
