"""The controllers' own records in the buffer: history, large values, the catalogue's files and Kafka's topic IDs."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from skerry_buffer.buffer import Buffer
from skerry_buffer.files import write_durably
from skerry_buffer.imports import local_path
from skerry_buffer.layout import BLOCKS, CATALOGUE, RunId, file_name
from skerry_buffer.products import product_fault
from skerry_buffer.rescue import run_folders
from skerry_model.digests import digest


class RecordFiles:
    """Every call blocks, and every write is atomic and on disk when it returns."""

    def __init__(self, buffer: Buffer) -> None:
        self._buffer, self._root = buffer, buffer.root
        self.outlasts_database = buffer.mounted
        """On a laptop the database is lost only together with the buffer."""

    def spill(self, folder: str, name: str, value: bytes) -> str:
        """Stores a value that is too large for the database, and returns the reference to it."""
        write_durably(self._root / (reference := f"{folder}/spilled/{name}.json"), value)
        return reference

    def read_spilled(self, reference: str) -> bytes:
        return (self._root / reference).read_bytes()

    def has_history(self, run: RunId, epoch: int) -> bool:
        return _history(self._root / run.folder, epoch).exists()

    def read_history(self, run: RunId, epoch: int) -> list[bytes]:
        return _history(self._root / run.folder, epoch).read_bytes().splitlines()

    def write_history(self, run: RunId, epoch: int, commits: list[bytes]) -> None:
        write_durably(_history(self._root / run.folder, epoch), b"\n".join(commits) + b"\n")

    def block_folders(self, name: str | None = None) -> list[str]:
        """Of all blocks, or of those whose name starts like this one."""
        some = RunId(name or "", "", 0)
        pattern = some.block_folder.removesuffix(some.block_id) + "?" * len(some.block_id) if name else f"{BLOCKS}/*"
        return [f"{BLOCKS}/{each.name}" for each in self._root.glob(pattern)]

    def first_commits(self, block_folder: str) -> Iterator[bytes]:
        """Of each of the block's runs that has a history, the newest first."""
        for folder in reversed(run_folders(self._root / block_folder)):
            with suppress(FileNotFoundError), _history(folder, 0).open("rb") as file:
                yield file.readline()

    def read_delivered(self, run: RunId, product: str) -> bytes:
        return (self._root / run.delivered(product)).read_bytes()

    def all_delivered(self, run: RunId) -> Iterator[bytes]:
        """The records of the products of every run of the block."""
        yield from map(Path.read_bytes, sorted((self._root / run.block_folder).glob("*/delivered/*.json")))

    def read_last_products(self, block: str) -> bytes | None:
        path = self._last_products(block)
        return path.read_bytes() if path.exists() else None

    def write_last_products(self, block: str, note: bytes) -> None:
        write_durably(self._last_products(block), note)

    def mark_product(self, location: str, *, whole: bool) -> None:
        """Notes what a check of the product found, for the next rerun of its block."""
        if whole:
            self._damage_mark(location).unlink(missing_ok=True)
        else:
            write_durably(self._damage_mark(location), b"")

    def why_undelivered(self, location: str) -> str | None:
        """Why a rerun cannot count on an earlier delivery. A local one is read; for a URL, past checks count."""
        path = None if self._buffer.mounted and "://" in location else local_path(location)
        if path is not None and not (self._root / path).exists():
            return "its product is gone"
        if self._damage_mark(location).exists():
            return "its product was found damaged or gone"
        return None if path is None else product_fault(self._root / path)

    def first_journal_id(self, block_folder: str, topic: str, present: str) -> str:
        if not (record := self._root / block_folder / "journals" / topic).exists():
            write_durably(record, present.encode())
        return record.read_text()

    def _last_products(self, block: str) -> Path:
        """In the buffer, since it cannot be rebuilt from the products if the Configuration Database is lost."""
        return self._root / CATALOGUE / "last-products" / file_name(block)

    def _damage_mark(self, location: str) -> Path:
        return self._root / CATALOGUE / "damaged" / digest(location.split("/")[-4:], 32)


class GlobalTopicFiles:
    """One record for each global queue, by its topic."""

    def __init__(self, buffer: Buffer) -> None:
        self._folder = buffer.root / "global-queues"

    def topics(self, prefix: str) -> set[str]:
        return {path.name for path in self._folder.glob(f"{prefix}*")}

    def read(self, topic: str) -> bytes:
        return (self._folder / topic).read_bytes()

    def write(self, topic: str, record: bytes) -> None:
        write_durably(self._folder / topic, record)

    def delete(self, topic: str) -> None:
        (self._folder / topic).unlink(missing_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Against other threads and replicas, or an old listing could record a deleted topic again."""
        self._folder.mkdir(exist_ok=True)
        with (self._folder / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def _history(run_folder: Path, epoch: int) -> Path:
    return run_folder / f"history/{epoch:06}.jsonl"
