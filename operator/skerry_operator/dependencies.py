"""Waits for another block, by its status in the Configuration Database."""

import asyncio
from collections.abc import Callable

from skerry_config_db import keys
from skerry_model.status import BlockStatus
from skerry_operator.core.observations import DependencyEnded, Observation
from skerry_operator.ledger import Ledger

_CYCLE_CHECK = 2  # seconds


async def follow_dependency(ledger: Ledger, block: str, needed: str, observe: Callable[[Observation], None]) -> None:
    async def follow() -> None:
        async for _ in ledger.store.watch(keys.status(needed)):
            if (status := await ledger.get(keys.status(needed), BlockStatus)) and status.ended:
                became = "was cancelled" if status.phase == "Cancelled" else f"failed: {status.message}"
                observe(
                    DependencyEnded(
                        needed, status.phase, status.products, f"the block {needed}, which it needs, {became}"
                    )
                )
                return

    async with asyncio.TaskGroup() as group:
        following = group.create_task(follow())
        # A block further along the chain can close a cycle with no change to the one that is watched.
        while not following.done():
            if cycle := await _cycle(ledger, [block, needed], set()):
                message = f"these blocks wait for each other in a cycle: {' -> '.join(cycle)}; remove one dependency"
                observe(DependencyEnded(needed, "Failed", {}, message))
            await asyncio.wait([following], timeout=_CYCLE_CHECK)


async def _cycle(ledger: Ledger, chain: list[str], seen: set[str]) -> list[str] | None:
    if chain[-1] == chain[0]:
        return chain
    seen.add(chain[-1])
    status = await ledger.get(keys.status(chain[-1]), BlockStatus)
    for name in status.waits_for if status else ():
        if name not in seen and (cycle := await _cycle(ledger, [*chain, name], seen)):
            return cycle
    return None
