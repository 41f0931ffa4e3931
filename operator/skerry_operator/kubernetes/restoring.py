"""For a resource that a tool such as Velero has made again: finding its records, and what did not come back."""

import asyncio
import time

from skerry_buffer.operations import Discard
from skerry_buffer.storage import Storage
from skerry_model.compiler.block import compile_block
from skerry_model.events import Submission
from skerry_model.resource import UID_ANNOTATION
from skerry_operator.controller.processing import changed_fields
from skerry_operator.core.names import RunNames
from skerry_operator.kubernetes.client import Body, Kube
from skerry_operator.kubernetes.pods.specs import ENGINES, owned_metadata

_STOP_TIMEOUT = 60  # seconds, since a pod on a lost node never goes


def uids_of(resource: Body) -> set[str]:
    """Its own, and that of the block that its annotation or status names."""
    metadata = resource["metadata"]
    said = metadata.get("annotations", {}).get(UID_ANNOTATION), (resource.get("status") or {}).get("uid")
    return {metadata["uid"], *filter(None, said)}


def represents(resource: Body, run: Submission, claim_uid: str) -> bool:
    """A resource that names no block, such as one applied from a file after a restore, is matched by its spec."""
    uids, spec = uids_of(resource), resource.get("spec") or {}
    restored, edited = run.claim_uid != claim_uid, bool(changed_fields(run, spec))
    if uids & {run.uid, run.resource_uid}:
        # An exported copy that was edited and applied in the block's place must not show the old spec's results.
        return restored or not edited or run_asked_for(spec) > run.run
    return len(uids) == 1 and restored and not edited


def run_asked_for(spec: Body) -> int:
    run: int = (spec.get("rerun") or {}).get("run", 1)
    return run


def uses_queues_or_claims(run: Submission) -> bool:
    """If it resumed without its messages, a subscriber could take an empty stream for a whole one."""
    plan = compile_block(run.name, run.spec)
    claims = any(task.program.outputs[name].storage for task, name in plan.root.outputs())
    return claims or bool(plan.spec.queues) or any(task.program.kind == "stream" for task in plan.root.walk())


async def stop_engines(kube: Kube, run: Submission) -> None:
    """A restored pod starts its program again on what the first had written, and one with no record has no use."""
    labels = owned_metadata("", run)["labels"]
    selector = ",".join([ENGINES, *(f"{key}={value}" for key, value in labels.items())])
    deadline = time.monotonic() + _STOP_TIMEOUT
    while time.monotonic() < deadline:
        listed = [pod["metadata"] for pod in await kube.list(kube.pods, labelSelector=selector)]
        # A label holds only the start of a long name.
        pods = [pod for pod in listed if all(owner["name"] == run.name for owner in pod.get("ownerReferences", []))]
        if not pods:
            return
        for pod in pods:
            if "deletionTimestamp" not in pod:
                await kube.find("DELETE", f"{kube.pods}/{pod['name']}")
        await asyncio.sleep(0.5)


async def discard_outputs_without_claims(kube: Kube, storage: Storage, run: Submission) -> None:
    """Kubernetes removes a claim whose owner is gone. A rerun makes such an output again, if it sees none."""
    if not (run.storage and run.storage.classes):
        return
    for output, claims in (await storage.claims_of_outputs(RunNames.of(run))).items():
        for name in claims:
            claim = await kube.find("GET", f"{kube.core}/persistentvolumeclaims/{name}")
            if claim is None or claim["metadata"].keys() & {"deletionTimestamp", "ownerReferences"}:
                await storage.apply([Discard(output)])
                break
