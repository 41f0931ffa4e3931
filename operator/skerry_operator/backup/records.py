"""What a backup holds besides files: the Configuration Database's keys, and the ProcessingBlocks."""

import json
from typing import Any

from skerry_buffer.freezing import BackupFault
from skerry_config_db import Lease, Put, Store, keys
from skerry_config_db.store import ROOT
from skerry_engines.encryption import dump
from skerry_engines.scrubbing import secrets_in
from skerry_model.events import Submission
from skerry_model.record import Stored
from skerry_model.spec.models import API_VERSION, KIND
from skerry_model.status import BlockStatus
from skerry_operator.controller.record_store import RecordStore
from skerry_operator.core.names import RunNames
from skerry_operator.kubernetes.client import Body, Kube
from skerry_operator.kubernetes.namespace import buffer_claim_uid
from skerry_operator.kubernetes.restoring import uses_queues_or_claims

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class Records(Stored):
    values: dict[str, str]
    blocks: list[dict[str, Any]]
    claim_uid: str | None = None

    def __str__(self) -> str:
        products = sum(key.startswith(keys.CATALOGUE) for key in self.values)
        return f"{len(self.blocks)} block(s) and a catalogue of {products} product(s)"


async def save(record_store: RecordStore, kube: Kube) -> Records:
    entries = [each for each in await record_store.store.list(ROOT) if not each.key.startswith(keys.LEASES)]
    values = {
        each.key: record_store.encrypted(each.value).decode() for each in entries
    }  # an earlier release did not encrypt
    blocks = [each for each in await kube.list(kube.blocks) if "deletionTimestamp" not in each["metadata"]]
    blocks = [_without_passwords(each, record_store) for each in blocks]
    return Records(values=values, blocks=blocks, claim_uid=await buffer_claim_uid(kube))


def _without_passwords(block: Body, record_store: RecordStore) -> Body:
    annotations = block["metadata"].get("annotations", {})
    if secrets_in(annotations.get(_LAST_APPLIED, "{}").encode()):
        del annotations[_LAST_APPLIED]  # kubectl writes it again
    encrypted: Body = json.loads(record_store.encrypted(dump(block)))
    return encrypted


async def check_is_new(store: Store, kube: Kube) -> None:
    stored = [*await store.list(keys.BLOCKS, keys_only=True), *await store.list(keys.CATALOGUE, keys_only=True)]
    if stored or await kube.list(kube.blocks):
        raise BackupFault("this release has blocks or products of its own; restore into a new install")


async def restore(records: Records, record_store: RecordStore, kube: Kube, fence: Lease) -> list[str]:
    """Gives the blocks that had to be cancelled.

    Submissions go last. If this is interrupted, a block without one neither runs again nor has its data removed.
    """
    writes = {key: Put(key, value.encode()) for key, value in records.values.items()}
    submissions, cancelled = [], []
    for saved in records.blocks:
        block = json.loads(record_store.cipher.decrypt_record(dump(saved)))
        name, spec = block["metadata"]["name"], block["spec"]
        stored = writes.get(keys.spec(name))
        last = Submission.model_validate_json(await record_store.content(stored.value)) if stored else None
        if last is None or last.resource_uid != block["metadata"]["uid"]:  # not yet begun, or refused
            await _create(kube, block)
            continue
        status = BlockStatus.model_validate_json(await record_store.content(writes[keys.status(name)].value))
        if not status.ended and uses_queues_or_claims(last):
            spec = spec | {"cancel": True}
            cancelled.append(name)
        last = last.model_copy(update={"restored_as": await _create(kube, block | {"spec": spec})})
        folder = RunNames.of(last).folder
        submissions.append(await record_store.put(writes.pop(keys.spec(name)).key, last, folder))
    claim_uid = await buffer_claim_uid(kube)
    for key in [key for key in writes if key.startswith(keys.BLOCKS) and key == keys.spec(key.split("/")[-2])]:
        last = Submission.model_validate_json(await record_store.content(writes[key].value))
        if last.claim_uid == records.claim_uid:  # its resource had been deleted, and it was still to be removed
            last = last.model_copy(update={"claim_uid": claim_uid})
            writes[key] = await record_store.put(key, last, RunNames.of(last).folder)
    await record_store.commit([*writes.values(), *submissions], fence)
    return cancelled


async def _create(kube: Kube, block: Body) -> str:
    """Gives the new resource's UID."""
    metadata = {key: value for key, value in block["metadata"].items() if key in ("name", "labels", "annotations")}
    body = {"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": block["spec"]}
    made = await kube.call("POST", kube.blocks, body)
    if "status" in block:
        patch = [{"op": "add", "path": "/status", "value": block["status"]}]
        await kube.call("PATCH", f"{kube.blocks}/{metadata['name']}/status", patch)
    return str(made["metadata"]["uid"])
