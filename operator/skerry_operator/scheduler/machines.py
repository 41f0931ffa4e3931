"""The machines that engines run on, and how much of each resource they have."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from skerry_model import units

Amounts = Counter[str]
"""By resource: `cpu` in thousandths, `memory` in bytes, `pods`, extended resources, and SPACE."""
NOTHING: Amounts = Counter()
Loads = list[tuple[str, Amounts]]
"""Amounts, each with the name of the machine that bears it."""

SPACE = "~space"
"""Bytes of the buffer."""
SHARED = "~shared"
"""Stands among the machines for what all engines draw on, wherever they run: the quota and the buffer."""
ANYWHERE = ""
"""In place of a machine, where Kubernetes is left to find one."""


@dataclass(frozen=True)
class Machine:
    name: str
    capacity: Amounts
    """What engines could have if all that can end had ended."""
    foreign: Amounts = field(default_factory=Counter)
    """What is held, for now, by other pods than the engines that were placed here."""
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Mapping[str, str], ...] = ()
    ready: bool = True

    def offers_the_same(self, other: "Machine") -> bool:
        """Whether all that could ever fit the one could fit the other."""
        return (dict(self.capacity), self.labels, self.taints) == (dict(other.capacity), other.labels, other.taints)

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


def covers(room: Mapping[str, int], need: Mapping[str, int]) -> bool:
    return all(room.get(resource, 0) >= amount for resource, amount in need.items())


def describe(resource: str, amount: int) -> str:
    if resource == "cpu":
        return f"{amount / 1000:g} CPU"
    if resource in ("memory", SPACE):
        return f"{units.format_bytes(amount)} of {'memory' if resource == 'memory' else 'buffer space'}"
    return "1 pod" if (resource, amount) == ("pods", 1) else f"{amount} {resource}"
