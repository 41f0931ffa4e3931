"""Deletes blocks that ended long enough ago. Their products stay."""

import time
from contextlib import suppress
from datetime import datetime

from skerry_model import units
from skerry_operator.kubernetes.client import ApiError, Kube


class Expiry:
    def __init__(self, kube: Kube, policy: dict[str, str]) -> None:
        """The policy gives a duration, or `never`, for `succeeded` and for `failed`, which covers cancelled blocks."""
        self._kube = kube
        self._lifetimes = {outcome: units.seconds(after) for outcome, after in policy.items() if after != "never"}
        self.interval = min([600, *(max(1, lifetime / 4) for lifetime in self._lifetimes.values())])

    async def sweep(self) -> None:
        for block in await self._kube.list(self._kube.blocks) if self._lifetimes else ():
            metadata, status = block["metadata"], block.get("status", {})
            lifetime = self._lifetimes.get("succeeded" if status.get("phase") == "Succeeded" else "failed")
            if lifetime is None or "endedAt" not in status or status["observedGeneration"] != metadata["generation"]:
                continue
            if time.time() > datetime.fromisoformat(status["endedAt"]).timestamp() + lifetime:
                unchanged = {"preconditions": {"resourceVersion": metadata["resourceVersion"]}}
                with suppress(ApiError):  # someone has just deleted or rerun it
                    await self._kube.call("DELETE", f"{self._kube.blocks}/{metadata['name']}", unchanged)
