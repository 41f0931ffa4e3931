"""The changes in the buffer that follow from a block's decisions."""

import asyncio
from collections.abc import Sequence

from skerry_buffer import Buffer
from skerry_buffer.files import FEW
from skerry_config_db import Lease, keys
from skerry_operator.controller import catalogue
from skerry_operator.controller.record_store import RecordStore
from skerry_operator.controller.rescue import rescue
from skerry_operator.controller.site import Site
from skerry_operator.core import effects
from skerry_operator.core.state import State
from skerry_operator.launchers.threads import in_thread


async def apply_file_operations(
    site: Site, operations: Sequence[effects.FileOperation], *, durably: bool = False
) -> None:
    brief = not durably and len(operations) <= FEW
    await site.in_buffer(lambda: _do(site.buffer, operations, durably), is_brief=lambda: brief)
    if any(isinstance(operation, effects.Discard) for operation in operations):
        site.empty_trash_soon()


def _do(buffer: Buffer, operations: Sequence[effects.FileOperation], durably: bool) -> None:
    for operation in operations:
        match operation:
            case effects.Move():
                buffer.move(operation.source, operation.destination, durably=durably)
            case effects.Copy():
                buffer.copy(operation.source, operation.destination)
            case effects.Rescue():
                buffer.rescue(operation.source, operation.destination)
            case effects.MakeFolder():
                buffer.make_folder(operation.path)
            case effects.Discard():
                buffer.discard(operation.path)


async def enter_in_catalogue(
    record_store: RecordStore, state: State, delivered: effects.Catalogue, fence: Lease
) -> None:
    received = record_store.buffer.root / catalogue.received_path(state.submission, delivered.product)
    key = keys.product(state.submission.name, state.submission.products.rpartition("/")[2], delivered.product)
    await record_store.commit(
        [await catalogue.entry(record_store, key, await asyncio.to_thread(received.read_bytes))], fence
    )


async def tidy_after_run(site: Site, state: State) -> None:
    """Once a run has succeeded, what earlier runs made and it did not take over is of no more use."""
    names = state.names
    old_runs = range(1, names.run) if state.root.phase == "Succeeded" else ()
    if old_runs:
        await in_thread(lambda: rescue(site.buffer, state.plan, names, old_runs, unpublished=False))
    operations = [effects.Discard(f"{names.block_folder}/{run}/data") for run in old_runs]
    await apply_file_operations(site, [*operations, effects.Discard(f"{names.folder}/islands")])
    await site.empty_trash()
