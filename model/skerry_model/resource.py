"""The ProcessingBlock as a Kubernetes resource, and the bounded summary that is its status."""

import json
from datetime import UTC, datetime
from typing import Any

from skerry_model.status import BlockStatus, StageStatus

GROUP = "skerry.dev"
VERSION = "v1alpha1"
PLURAL = "processingblocks"
OLD_FINALIZER = f"{GROUP}/clean-up"
"""An earlier release put it on every block. The operator takes it off."""
UID_ANNOTATION = f"{GROUP}/uid"
"""The UID by which the block's records go. A restore keeps annotations, but gives a resource a new UID."""
PATHS_ANNOTATION = f"{GROUP}/paths"

_BUDGET = 24_000  # characters, for the stages and again half as many for the products
_LONGEST_MESSAGE = 4_000
_LONGEST_RESULT = 1_000
_SHOWN_FIRST = ("Failed", "Running", "Dropped")


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def resource_status(status: BlockStatus, generation: int, before: dict[str, Any], now: float) -> dict[str, Any]:
    """`before` is the status that the resource has, whose conditions keep their times if they still hold."""
    shown = _plain(status, exclude={"stages", "products", "name", "done", "total"})
    ordered = sorted(status.stages, key=lambda name: status.stages[name].phase not in _SHOWN_FIRST)
    shown["stages"] = _within({name: _plain(status.stages[name]) for name in ordered}, _BUDGET)
    shown["products"] = _within(status.products, _BUDGET // 2)
    if len(shown["stages"]) < len(status.stages) or len(shown["products"]) < len(status.products):
        shown["truncated"] = "this is a part of the status; `skerry status --cluster` has it all"

    since = {(each["type"], each["status"]): each["lastTransitionTime"] for each in before.get("conditions", [])}
    holds = {"Succeeded": status.phase == "Succeeded", "Failed": status.phase == "Failed", "Finished": status.ended}
    conditions = [
        {
            "type": kind,
            "status": str(value),
            "reason": status.phase,
            "lastTransitionTime": since.get((kind, str(value)), timestamp(now)),
            "observedGeneration": generation,
        }
        for kind, value in holds.items()
    ]
    progress = f"{status.done}/{status.total}"
    return shown | {"run": status.run, "progress": progress, "observedGeneration": generation, "conditions": conditions}


def _plain(status: BlockStatus | StageStatus, exclude: set[str] | None = None) -> dict[str, Any]:
    shown = status.model_dump(mode="json", exclude_defaults=True, exclude=exclude)
    if len(json.dumps(shown.get("result"))) > _LONGEST_RESULT:
        del shown["result"]
    if "message" in shown:
        shown["message"] = shown["message"][:_LONGEST_MESSAGE]
    if isinstance(status, StageStatus):
        shown["attempts"] = status.attempts
    return shown | {key: timestamp(shown[key]) for key in ("startedAt", "endedAt") if key in shown}


def _within(entries: dict[str, Any], budget: int) -> dict[str, Any]:
    kept = {}
    for name, value in entries.items():
        if (size := len(name) + len(json.dumps(value))) <= budget:
            kept[name], budget = value, budget - size
    return kept
