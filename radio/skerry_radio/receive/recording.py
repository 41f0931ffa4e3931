"""A stream on disk: one Arrow IPC stream for each attempt, with one batch for each record.

A batch needs nothing that follows it, so a file cut at any byte still holds all its whole records.
"""

import os
import shutil
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from skerry_radio.errors import BadInput
from skerry_radio.receive.records import Record
from skerry_radio.receive.rows import FORMAT, FORMAT_KEY, SCHEMA, from_row, serialised
from skerry_radio.store import Document, numbered

SUFFIX = ".arrows"
SYNC_SECONDS = 5.0
_HEAD = SCHEMA.serialize()


class Summary(Document):
    """Written when reception ends. The gaps may be too many for a result."""

    filename = "stream.json"

    ended: str
    sent: int | None
    gaps: list[dict[str, Any]]


def segments(folder: Path) -> list[Path]:
    return [path for path in numbered(folder) if path.suffix == SUFFIX]


def read_records(folder: Path) -> Iterator[Record]:
    """All that is stored, in order. The arrays are views of the files."""
    for path in segments(folder):
        yield from (record for record, _ in _read(path))


def recover(folder: Path) -> Iterator[Record]:
    """As read_records, and makes each file one that any Arrow reader takes. What is cut off is kept beside it."""
    for path in segments(folder):
        whole = len(_HEAD)
        for record, whole in _read(path):  # noqa: B007
            yield record
        if path.stat().st_size < len(_HEAD):
            path.write_bytes(_HEAD)
        elif whole < path.stat().st_size:
            with path.open("rb") as file, path.with_suffix(".torn").open("wb") as torn:
                file.seek(whole)
                shutil.copyfileobj(file, torn)
            os.truncate(path, whole)


def _read(path: Path) -> Iterator[tuple[Record, int]]:
    """Each whole record, and where it ends."""
    with pa.memory_map(str(path)) as file:
        try:
            reader = pa.ipc.open_stream(file)
            if (found := (reader.schema.metadata or {}).get(FORMAT_KEY)) != FORMAT:
                raise BadInput(f"{path} has stream format {found!r}, and this version of skerry_radio reads {FORMAT!r}")
            for row in reader:
                yield from_row(row), file.tell()
        except (OSError, pa.ArrowInvalid) as error:
            if file.tell() < file.size():
                raise BadInput(f"{path} is damaged before byte {file.tell()}: {error}") from None


class Recorder:
    """Appends to a new file. A record reaches the kernel before `write` returns, and the disk within SYNC_SECONDS."""

    def __init__(self, folder: Path) -> None:
        number = max((int(path.stem) + 1 for path in segments(folder)), default=0)
        self._file = (folder / f"{number}{SUFFIX}").open("xb")
        self._file.write(_HEAD)
        self._file.flush()
        self._folder = folder
        self._closing = threading.Event()
        self._failure: OSError | None = None
        self._syncer = threading.Thread(target=self._sync, daemon=True)
        self._syncer.start()

    def write(self, record: Record) -> None:
        if self._failure:
            raise self._failure
        pieces, size = serialised(record)
        try:
            if (written := os.writev(self._file.fileno(), pieces)) < size:  # such as on a full disk, which this raises
                self._file.write(b"".join(pieces)[written:])
                self._file.flush()
        except OSError as error:
            self._failure = error  # a reader would take the next record's bytes for the rest of this one
            raise

    def close(self) -> None:
        self._closing.set()
        self._syncer.join()
        self._file.close()
        if self._failure:
            raise self._failure

    def _sync(self) -> None:
        last = False
        while not last:
            last = self._closing.wait(SYNC_SECONDS)
            try:
                os.fsync(self._file.fileno())
                folder = os.open(self._folder, os.O_RDONLY)  # which holds the file's name
                try:
                    os.fsync(folder)
                finally:
                    os.close(folder)
            except OSError as error:
                self._failure = error
