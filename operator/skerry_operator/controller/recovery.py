"""Puts a block back into a Configuration Database that has lost it, from what the buffer holds."""

import asyncio
import time
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from skerry_config_db import Delete, Lease, Write, keys
from skerry_model.events import AnyEvent, Exit, Submission
from skerry_model.product import Product
from skerry_operator.controller import catalogue
from skerry_operator.controller.file_operations import apply_file_operations
from skerry_operator.controller.journal import Journal, archived_submission
from skerry_operator.controller.record_store import RecordStore
from skerry_operator.controller.rescue import carry_over, rescue, rescue_notes, rescue_unrecorded, run_folders
from skerry_operator.controller.site import Site
from skerry_operator.core.context import DecisionContext
from skerry_operator.core.decider import decide
from skerry_operator.core.effects import Discard
from skerry_operator.core.event_effects import engine_name
from skerry_operator.core.fold import replay
from skerry_operator.core.instances import Task
from skerry_operator.core.names import RunNames
from skerry_operator.core.observations import Cancel, EngineExited
from skerry_operator.core.state import State
from skerry_operator.core.summary import summarise
from skerry_operator.core.supervision import halt
from skerry_operator.launchers.threads import in_thread

_LOST = (
    "the Configuration Database lost its data while this block ran, so its engines were stopped. "
    "Its products and `keep` data are safe; rerun the block"
)


def runs_named(record_store: RecordStore, name: str) -> list[Submission]:
    """The last run of each block of this name that has a folder, the newest block first."""
    names = RunNames(name, "", 0)
    pattern = names.block_folder.removesuffix(names.block_id) + "?" * len(names.block_id)
    found = [
        run
        for each in record_store.buffer.root.glob(pattern)
        if (run := _last_run(record_store, each)) and run.name == name
    ]
    return sorted(found, key=lambda run: run.products.rpartition("/")[2], reverse=True)


def runs_outside(record_store: RecordStore, known: Container[str]) -> list[Submission]:
    """The last run in each block's folder but these."""
    folders = (each for each in record_store.buffer.root.glob("blocks/*") if f"blocks/{each.name}" not in known)
    return [run for each in folders if (run := _last_run(record_store, each))]


def _last_run(record_store: RecordStore, block_folder: Path) -> Submission | None:
    return next(
        filter(None, (archived_submission(record_store, each) for each in reversed(run_folders(block_folder)))), None
    )


async def has_ended(record_store: RecordStore, run: Submission) -> bool:
    """According to the history in the buffer."""
    return replay(await Journal(record_store, run).load_archive()).root.ended


async def recover_run(site: Site, run: Submission, fence: Lease) -> None:
    """A run that had ended is as it was. Any other fails, and its engines must have been stopped.

    The submission is written last, so that this can be repeated.
    """
    record_store, names, journal = site.record_store, RunNames.of(run), Journal(site.record_store, run)
    state = replay(await journal.load_archive())
    await in_thread(lambda: rescue_unrecorded(site.buffer, names))
    ending: list[AnyEvent] = []
    if not state.root.ended:
        await in_thread(lambda: carry_over(site.buffer, state))
        ending = _fail(state)
        await in_thread(lambda: rescue(site.buffer, state.plan, names, [run.run], unpublished=False))
        await apply_file_operations(site, [Discard(f"{names.folder}/islands")])
    await _enter_products(record_store, names, fence)

    status = summarise(state)
    products = {name: site.buffer.locate(at) for name, at in status.products.items()}
    notes = await asyncio.to_thread(rescue_notes, site.buffer, names)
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
    folder = record_store.buffer.root / names.block_folder
    for path in await asyncio.to_thread(lambda: sorted(folder.glob("*/delivered/*.json"))):
        record = await asyncio.to_thread(path.read_bytes)
        with suppress(ValueError):  # `skerry products --rebuild` reads the copy beside the product
            key = catalogue.key_of(await asyncio.to_thread(Product.model_validate_json, record))
            if await record_store.store.get(key) is None:
                await record_store.commit([await catalogue.entry(record_store, key, record)], fence)
