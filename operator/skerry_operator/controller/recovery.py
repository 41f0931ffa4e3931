"""Puts a block back into a Configuration Database that has lost it, from what the buffer holds."""

import asyncio
import time
from collections.abc import Container
from contextlib import suppress

from skerry_buffer.storage import Storage
from skerry_config_db import Delete, Lease, Write, keys
from skerry_model.events import AnyEvent, Exit, Submission
from skerry_model.product import Product
from skerry_operator.controller import catalogue
from skerry_operator.controller.journal import Journal, last_archived_run
from skerry_operator.controller.record_store import RecordStore
from skerry_operator.core.context import DecisionContext
from skerry_operator.core.decider import decide
from skerry_operator.core.event_effects import engine_name
from skerry_operator.core.fold import replay
from skerry_operator.core.instances import Task
from skerry_operator.core.names import RunNames
from skerry_operator.core.observations import Cancel, EngineExited
from skerry_operator.core.state import State
from skerry_operator.core.summary import summarise
from skerry_operator.core.supervision import halt

_LOST = (
    "the Configuration Database lost its data while this block ran, so its engines were stopped. "
    "Its products and `keep` data are safe; rerun the block"
)


def runs_named(record_store: RecordStore, name: str) -> list[Submission]:
    """The last run of each block of this name that has a folder, the newest block first."""
    runs = (last_archived_run(record_store, each) for each in record_store.files.block_folders(name))
    found = [run for run in runs if run and run.name == name]
    return sorted(found, key=lambda run: run.products.rpartition("/")[2], reverse=True)


def runs_outside(record_store: RecordStore, known: Container[str]) -> list[Submission]:
    """The last run in each block's folder but these."""
    folders = (each for each in record_store.files.block_folders() if each not in known)
    return [run for each in folders if (run := last_archived_run(record_store, each))]


async def has_ended(record_store: RecordStore, run: Submission) -> bool:
    """According to the history in the buffer."""
    return replay(await Journal(record_store, run).load_archive()).root.ended


async def recover_run(record_store: RecordStore, storage: Storage, run: Submission, fence: Lease) -> None:
    """A run that had ended is as it was. Any other fails, and its engines must have been stopped.

    The submission is written last, so that this can be repeated.
    """
    names, journal = RunNames.of(run), Journal(record_store, run)
    state = replay(await journal.load_archive())
    await storage.rescue_unrecorded(names)
    ending: list[AnyEvent] = []
    if not state.root.ended:
        succeeded = {name for name, instance in state.instances.items() if instance.phase == "Succeeded"}
        await storage.abandon_run(names, state.plan, succeeded | state.kept.keys())
        ending = _fail(state)
    await _enter_products(record_store, names, fence)

    status = summarise(state)
    products = {name: storage.locate(at) for name, at in status.products.items()}
    notes = await storage.rescue_notes(names)
    status = status.model_copy(update={"products": products, "notes": notes})
    await record_store.commit([Delete(prefix, prefix=True) for prefix in keys.prefixes(run.name)], fence)
    writes: list[Write] = [
        await record_store.put(keys.status(run.name), status, names.folder, name="status"),
        await record_store.put(keys.spec(run.name), run, names.folder),
    ]
    await journal.close_archive(ending, fence, writes)


def _fail(state: State) -> list[AnyEvent]:
    """The effects are dropped, since the buffer has moved on from this state."""
    context = DecisionContext(state)
    context.now = time.time()
    halt(context, state.root, "Failed", "HistoryLost", _LOST, kill=True)
    decide(context, Cancel(_LOST), context.now)  # which reaches the input tasks too
    for instance in [
        instance for instance in state.instances.values() if isinstance(instance, Task) and instance.launch
    ]:
        decide(
            context,
            EngineExited(instance.id, engine_name(state, instance), Exit(cause="Lost", message=_LOST)),
            context.now,
        )
    assert state.root.ended
    return context.events


async def _enter_products(record_store: RecordStore, names: RunNames, fence: Lease) -> None:
    """An entry that is there stays, since it may tell where the product has been moved."""
    records = record_store.files.all_delivered(names)
    while (record := await asyncio.to_thread(next, records, None)) is not None:
        with suppress(ValueError):  # `skerry products --rebuild` reads the copy beside the product
            key = catalogue.key_of(await asyncio.to_thread(Product.model_validate_json, record))
            if await record_store.store.get(key) is None:
                await record_store.commit([await catalogue.entry(record_store, key, record)], fence)
