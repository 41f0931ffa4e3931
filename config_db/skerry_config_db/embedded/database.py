"""The SQLite file: its format, and what its errors mean."""

import asyncio
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, TypeVar

from skerry_config_db.backoff import Backoff, TryAgain
from skerry_config_db.store import Unavailable

T = TypeVar("T")

FORMAT = 1

_SCHEMA = (
    "CREATE TABLE entries (key BLOB PRIMARY KEY, value BLOB NOT NULL, revision INTEGER NOT NULL)",
    # What watches read. A null value is a deletion.
    "CREATE TABLE changes (revision INTEGER NOT NULL, key BLOB NOT NULL, value BLOB)",
    "CREATE INDEX changes_by_revision ON changes (revision)",
    "CREATE TABLE history (latest INTEGER NOT NULL, compacted INTEGER NOT NULL)",
    "INSERT INTO history VALUES (0, 0)",
    f"PRAGMA user_version = {FORMAT}",
)

_ADVICE = {
    sqlite3.SQLITE_FULL: "Make room on its disk.",
    sqlite3.SQLITE_IOERR: "Check that its disk is local, sound and not full.",
    sqlite3.SQLITE_CANTOPEN: "Check that you may write to it and to its folder.",
    sqlite3.SQLITE_READONLY: "Check that you may write to it and to its folder.",
    sqlite3.SQLITE_CORRUPT: "Restore it from a backup, or move it away to start afresh.",
    sqlite3.SQLITE_NOTADB: "Restore it from a backup, or move it away to start afresh.",
}


@contextmanager
def transaction(db: sqlite3.Connection, kind: Literal["DEFERRED", "IMMEDIATE"]) -> Iterator[None]:
    """DEFERRED reads one snapshot. IMMEDIATE also shuts other writers out."""
    with db:
        db.execute(f"BEGIN {kind}")
        yield


class Database:
    """Runs queries on the event loop itself, as they take less time than a hop to a thread would."""

    def __init__(self, path: Path) -> None:
        self.backoff = Backoff(shortest=0.001, longest=0.05)
        self._path = path
        self._db: sqlite3.Connection | None = None
        self._closed = False

    async def run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        async def attempt() -> T:
            try:
                return work(self._connection())
            except sqlite3.DatabaseError as error:
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                if code == sqlite3.SQLITE_BUSY:
                    raise TryAgain(f"Waiting for another process to finish writing to {self._path}.") from error
                if code in _ADVICE:
                    raise Unavailable(f"Cannot use {self._path}: {error}. {_ADVICE[code]}") from error
                raise
            except OSError as error:
                raise Unavailable(f"Cannot use {self._path}: {error}") from error

        return await self.backoff.retry(attempt)

    async def flush(self) -> None:
        """Commits go to the write-ahead log unflushed, since one flush can take longer than a whole short stage."""

        def flush_log() -> None:
            # SQLite keeps no lock on this file, so closing it here releases none.
            with suppress(FileNotFoundError), Path(f"{self._path}-wal").open("rb") as log:
                os.fsync(log)

        await asyncio.to_thread(flush_log)

    def close(self) -> None:
        self._closed = True
        if self._db:
            self._db.close()

    def _connection(self) -> sqlite3.Connection:
        if self._closed:
            raise Unavailable("The Configuration Database has been closed.")
        if self._db is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # No timeout: SQLite would wait by blocking the event loop.
            db = sqlite3.connect(self._path, timeout=0, isolation_level=None)
            try:
                self._set_up(db)
            except BaseException:
                db.close()
                raise
            self._db = db
        return self._db

    def _set_up(self, db: sqlite3.Connection) -> None:
        if _format(db) == 0:
            db.execute("PRAGMA auto_vacuum = INCREMENTAL")
            db.execute("PRAGMA journal_mode = WAL")
            with transaction(db, "IMMEDIATE"):
                if _format(db) == 0:  # Another process may have come first.
                    for statement in _SCHEMA:
                        db.execute(statement)
        if (found := _format(db)) != FORMAT:
            raise Unavailable(
                f"{self._path} has format {found}, and this Skerry reads format {FORMAT}. Upgrade Skerry."
            )
        db.execute("PRAGMA synchronous = NORMAL")


def _format(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])
