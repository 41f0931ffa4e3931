"""Turns a history that may have gaps into a watch that has none."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from typing import NamedTuple

from skerry_config_db.store import Delete, KeyValue, Put, Write


class Listing(NamedTuple):
    entries: list[KeyValue]
    revision: int


async def follow(
    listing: Callable[[], Awaitable[Listing]], changes_after: Callable[[int], AsyncGenerator[Write]]
) -> AsyncGenerator[Write]:
    """Yield a listing, then the changes after it. Whenever those end, list again and yield the difference."""
    # Hashes of values, not revisions: a database restored from a backup uses revisions a second time.
    reported: dict[str, int] = {}
    while True:
        entries, revision = await listing()
        before, reported = reported, {entry.key: hash(entry.value) for entry in entries}
        for key in sorted(before.keys() - reported.keys()):
            yield Delete(key)
        for entry in entries:
            if before.get(entry.key) != reported[entry.key]:
                yield Put(entry.key, entry.value)
        del entries, before

        async with aclosing(changes_after(revision)) as changes:
            async for change in changes:
                if isinstance(change, Put):
                    reported[change.key] = hash(change.value)
                else:
                    reported.pop(change.key, None)
                yield change
