"""The changes in the buffer that follow from a block's decisions."""

import asyncio
from collections.abc import Sequence

from skerry_buffer import Buffer
from skerry_buffer.files import FEW
from skerry_config_db import Lease, keys
from skerry_operator.controller import catalogue
from skerry_operator.controller.record_store import Ledger
from skerry_operator.controller.rescue import rescue
from skerry_operator.controller.site import Site
from skerry_operator.core import effects
from skerry_operator.core.state import State
from skerry_operator.launchers.threads import in_thread


async def do_chores(site: Site, chores: Sequence[effects.Chore], *, durably: bool = False) -> None:
    brief = not durably and len(chores) <= FEW
    await site.in_buffer(lambda: _do(site.buffer, chores, durably), is_brief=lambda: brief)
    if any(isinstance(chore, effects.Discard) for chore in chores):
        site.empty_trash_soon()


def _do(buffer: Buffer, chores: Sequence[effects.Chore], durably: bool) -> None:
    for chore in chores:
        match chore:
            case effects.Move():
                buffer.move(chore.source, chore.destination, durably=durably)
            case effects.Copy():
                buffer.copy(chore.source, chore.destination)
            case effects.Rescue():
                buffer.rescue(chore.source, chore.destination)
            case effects.MakeFolder():
                buffer.make_folder(chore.path)
            case effects.Discard():
                buffer.discard(chore.path)


async def enter_in_catalogue(ledger: Ledger, state: State, delivered: effects.Catalogue, fence: Lease) -> None:
    received = ledger.buffer.root / catalogue.received_path(state.submission, delivered.product)
    key = keys.product(state.submission.name, state.submission.products.rpartition("/")[2], delivered.product)
    await ledger.commit([await catalogue.entry(ledger, key, await asyncio.to_thread(received.read_bytes))], fence)


async def tidy_after_run(site: Site, state: State) -> None:
    """Once a run has succeeded, what earlier runs made and it did not take over is of no more use."""
    names = state.names
    old_runs = range(1, names.run) if state.root.phase == "Succeeded" else ()
    if old_runs:
        await in_thread(lambda: rescue(site.buffer, state.plan, names, old_runs, unpublished=False))
    chores = [effects.Discard(f"{names.block_folder}/{run}/data") for run in old_runs]
    await do_chores(site, [*chores, effects.Discard(f"{names.folder}/islands")])
    await site.empty_trash()
