"""Waits for another block, by its status in the Configuration Database. For one that is gone, reads the catalogue."""

import asyncio
import time
from collections.abc import Callable

from skerry_config_db import keys
from skerry_model.events import Submission
from skerry_model.status import BlockStatus
from skerry_operator.controller.catalogue import last_products
from skerry_operator.controller.record_store import RecordStore
from skerry_operator.core.observations import DependencyEnded, Observation

_CHECK = 2  # seconds, as are the rest
_CATCH_UP = 0.2
_APPLIED_TOGETHER = 10  # kubectl makes the blocks of one file one by one, and a reader may come first


async def follow_dependency(
    record_store: RecordStore, block: str, needed: str, observe: Callable[[Observation], None]
) -> None:
    own = await record_store.get(keys.spec(block), Submission)
    named = own and own.spec.get("dependsOn")
    may_use_catalogue = not (isinstance(named, list) and needed in named)

    async def follow() -> None:
        nonlocal may_use_catalogue
        while record_store.is_behind and await record_store.is_behind(
            needed
        ):  # or its last run would be taken for the next
            await asyncio.sleep(_CATCH_UP)
        async for _ in record_store.store.watch(keys.status(needed)):
            if status := await record_store.get(keys.status(needed), BlockStatus):
                may_use_catalogue = False  # no older block stands in for this one, should it be deleted
            if status and status.ended:
                became = "was cancelled" if status.phase == "Cancelled" else f"failed: {status.message}"
                observe(
                    DependencyEnded(
                        needed, status.phase, status.products, f"the block {needed}, which it needs, {became}"
                    )
                )
                return

    not_before = time.monotonic() + (_APPLIED_TOGETHER if record_store.is_behind else 0)
    async with asyncio.TaskGroup() as group:
        following = group.create_task(follow())
        # A block further along the chain can close a cycle with no change to the one that is watched.
        while not following.done():
            if cycle := await _cycle(record_store, [block, needed], set()):
                message = f"these blocks wait for each other in a cycle: {' -> '.join(cycle)}; remove one dependency"
                observe(DependencyEnded(needed, "Failed", {}, message))
            elif (
                may_use_catalogue
                and time.monotonic() >= not_before
                and (products := await _left_by(record_store, needed))
            ):
                observe(DependencyEnded(needed, "Succeeded", products, ""))
                following.cancel()
            await asyncio.wait([following], timeout=_CHECK)


async def _left_by(record_store: RecordStore, name: str) -> dict[str, str]:
    """Its products, if no block has this name or is about to."""
    if await record_store.store.get(keys.status(name)) or not (products := await last_products(record_store, name)):
        return {}
    # On a laptop, whoever replaces a block holds its lease.
    coming = await (record_store.is_behind(name) if record_store.is_behind else record_store.store.holder(name))
    return {} if coming or await record_store.store.get(keys.status(name)) else products


async def _cycle(record_store: RecordStore, chain: list[str], seen: set[str]) -> list[str] | None:
    if chain[-1] == chain[0]:
        return chain
    seen.add(chain[-1])
    status = await record_store.get(keys.status(chain[-1]), BlockStatus)
    for name in status.waits_for if status else ():
        if name not in seen and (cycle := await _cycle(record_store, [*chain, name], seen)):
            return cycle
    return None
