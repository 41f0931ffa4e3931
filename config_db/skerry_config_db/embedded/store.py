"""The Store that several processes on one machine share through a folder."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from functools import partial
from pathlib import Path
from sqlite3 import Connection

from skerry_config_db.embedded.database import Database, transaction
from skerry_config_db.embedded.locks import FileLease, Locks
from skerry_config_db.spans import Span, encode, under
from skerry_config_db.store import Conflict, Delete, Fenced, Held, KeyValue, Lease, Put, Write
from skerry_config_db.transaction import Transaction, prepare
from skerry_config_db.watching import Listing, follow

POLL_SECONDS = 0.05


class EmbeddedStore:
    def __init__(self, folder: Path) -> None:
        self._database = Database(folder.absolute() / "config.sqlite")
        self._locks = Locks(folder.absolute() / "locks")
        self._leases: set[FileLease] = set()

    @property
    def outage(self) -> str | None:
        return self._database.backoff.outage

    async def get(self, key: str) -> KeyValue | None:
        query = "SELECT value, revision FROM entries WHERE key = ?"
        rows = await self._database.run(lambda db: db.execute(query, (encode(key),)).fetchall())
        return KeyValue(key, *rows[0]) if rows else None

    async def list(self, prefix: str, *, start: str = "", keys_only: bool = False) -> list[KeyValue]:
        return (await self._listing(under(prefix, start), keys_only)).entries

    async def commit(self, writes: Sequence[Write], *, fence: Lease | None = None, absent: str | None = None) -> None:
        prepared = prepare(writes, absent)

        def write(db: Connection) -> None:
            if fence is not None and not (isinstance(fence, FileLease) and fence.held):
                raise Fenced("the lease has been released")
            _apply(db, prepared)

        await self._database.run(write)

    async def flush(self) -> None:
        await self._database.flush()

    def watch(self, prefix: str) -> AsyncIterator[Write]:
        span = under(prefix)
        return follow(partial(self._listing, span), partial(self._changes_after, span))

    async def acquire(self, name: str, holder: str, *, wait: bool) -> Lease:
        while True:
            try:
                lease = await self._locks.take(name, holder)
            except Held:
                if not wait:
                    raise
                await asyncio.sleep(POLL_SECONDS)
            else:
                self._leases = {lease, *(other for other in self._leases if other.held)}
                return lease

    async def holder(self, name: str) -> str | None:
        return await self._locks.holder(name)

    async def compact(self) -> None:
        await self._database.run(_compact)
        await self._locks.remove_free()

    async def close(self) -> None:
        for lease in self._leases:
            await lease.release()
        self._database.close()

    async def _listing(self, span: Span, keys_only: bool = False) -> Listing:
        return await self._database.run(partial(_read, span=span, keys_only=keys_only))

    async def _changes_after(self, span: Span, revision: int) -> AsyncGenerator[Write]:
        while found := await self._database.run(partial(_read_changes, span=span, after=revision)):
            changes, revision = found
            for change in changes:
                yield change
            await asyncio.sleep(POLL_SECONDS)


def _read(db: Connection, span: Span, keys_only: bool) -> Listing:
    column = "x''" if keys_only else "value"
    with transaction(db, "DEFERRED"):
        (latest,) = db.execute("SELECT latest FROM history").fetchone()
        rows = db.execute(f"SELECT key, {column}, revision FROM entries WHERE key >= ? AND key < ? ORDER BY key", span)
        return Listing([KeyValue(key.decode(), value, revision) for key, value, revision in rows], latest)


def _read_changes(db: Connection, span: Span, after: int) -> tuple[list[Write], int] | None:
    """The changes and the revision that they reach, or None if some have been compacted away."""
    with transaction(db, "DEFERRED"):
        latest, compacted = db.execute("SELECT latest, compacted FROM history").fetchone()
        if after < compacted:
            return None
        rows = db.execute(
            "SELECT key, value FROM changes WHERE revision > ? AND key >= ? AND key < ? ORDER BY revision, rowid",
            (after, *span),
        )
        return [Delete(key.decode()) if value is None else Put(key.decode(), value) for key, value in rows], latest


def _apply(db: Connection, prepared: Transaction) -> None:
    with transaction(db, "IMMEDIATE"):
        if prepared.absent and db.execute("SELECT 1 FROM entries WHERE key = ?", (prepared.absent,)).fetchone():
            raise Conflict(f"{prepared.absent.decode()} exists already")
        db.execute("UPDATE history SET latest = latest + 1")
        (revision,) = db.execute("SELECT latest FROM history").fetchone()
        for span in prepared.deletes:
            db.execute(
                "INSERT INTO changes SELECT ?, key, NULL FROM entries WHERE key >= ? AND key < ? ORDER BY key",
                (revision, *span),
            )
            db.execute("DELETE FROM entries WHERE key >= ? AND key < ?", span)
        rows = [(revision, key, value) for key, value in prepared.puts.items()]
        db.executemany("INSERT INTO changes VALUES (?, ?, ?)", rows)
        db.executemany("REPLACE INTO entries (revision, key, value) VALUES (?, ?, ?)", rows)


def _compact(db: Connection) -> None:
    with transaction(db, "IMMEDIATE"):
        db.execute("DELETE FROM changes")
        db.execute("UPDATE history SET compacted = latest")
    db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")
