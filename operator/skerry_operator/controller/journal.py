"""A run's events, as committed.

They are kept in epochs. The first commit of each begins the run or is a snapshot, so recovery reads only the last.
That one is in the Configuration Database while the block runs. All others are files in the buffer.
On a cluster the first commit is there from the start, so that the buffer says whose data it holds.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import count, takewhile

from skerry_buffer.threads import in_thread
from skerry_config_db import Delete, Lease, Write, keys
from skerry_engines.scrubbing import secrets_in
from skerry_model.events import AnyEvent, Batch, Begun, Submission
from skerry_operator.controller.record_store import RecordStore, encode
from skerry_operator.core.names import RunNames

Position = tuple[int, int]
"""An epoch, and the number of a commit in it."""
_SHORTEST_EPOCH = 1024 * 1024  # bytes


class Journal:
    def __init__(self, record_store: RecordStore, submission: Submission) -> None:
        self._record_store, self._files = record_store, record_store.files
        self._names = RunNames.of(submission)
        self._submission = submission
        self._epoch = 0
        self._commits: list[bytes] = []
        self._size = 0

    async def load(self) -> list[list[AnyEvent]] | None:
        """The commits of the last epoch. None if the run has ended, and all that had to follow was done."""
        await self._read_last_epoch()
        commits = list(map(_events_of, self._commits))
        return commits if commits[0] else None

    async def history(self, start: Position = (0, 0)) -> AsyncIterator[tuple[list[AnyEvent], Position]]:
        """The run's commits from this one on, without the snapshots, each with the position of the next."""
        await self._read_last_epoch()
        for epoch in range(start[0], self._epoch + 1):
            commits = self._commits if epoch == self._epoch else await self._archived(epoch)
            for number, commit in enumerate(commits):
                if (epoch, number) >= start and (epoch == 0 or number > 0):
                    yield _events_of(commit), (epoch, number + 1)

    async def append(self, events: Sequence[AnyEvent], writes: Sequence[Write], fence: Lease) -> None:
        """Commits the events, exactly once, and then the writes."""
        value = self._encrypted(encode(Batch.model_construct(events=list(events))))
        put = await self._record_store.put_encrypted(
            self._key(self._epoch, len(self._commits)), value, self._names.folder
        )
        await self._record_store.commit([put, *writes], fence, absent=put.key)
        self._commits.append(value)
        self._size += len(value)

    async def start(self, first: AnyEvent | None, fence: Lease, writes: Sequence[Write] = ()) -> None:
        """Replaces what the database holds with a new epoch, in one transaction with the writes.

        An epoch with no first event closes the run.
        """
        epoch = self._epoch + bool(self._commits)
        if self._commits:
            lines = map(self._encrypted, self._commits)
            await in_thread(lambda: self._files.write_history(self._names, self._epoch, list(lines)))
        value = self._encrypted(encode(Batch.model_construct(events=[first] if first else [])))
        put = await self._record_store.put_encrypted(self._key(epoch, 0), value, self._names.folder)
        old = [Delete(self._prefix(self._epoch), prefix=True)] if self._commits else []
        await self._record_store.commit_as_one([*old, *writes, put], fence)
        self._epoch, self._commits, self._size = epoch, [value], len(value)

    async def archive_beginning(self) -> None:
        """Follows `load`. The whole epoch replaces this file in the end."""
        if self._epoch == 0 and not await asyncio.to_thread(self._files.has_history, self._names, 0):
            first = self._commits[0]
            await in_thread(lambda: self._files.write_history(self._names, 0, [self._encrypted(first)]))

    async def load_archive(self) -> list[AnyEvent]:
        """The run's events as far as the buffer has them, without asking the database."""
        events = list[AnyEvent]()
        for epoch in takewhile(lambda epoch: self._files.has_history(self._names, epoch), count()):
            self._epoch, self._commits = epoch, await self._archived(epoch)
            events += [event for commit in self._commits[epoch > 0 :] for event in _events_of(commit)]
        return events

    async def close_archive(self, last: Sequence[AnyEvent], fence: Lease, writes: Sequence[Write]) -> None:
        """Follows `load_archive`: adds these events, and enters the run in the database as closed."""
        if last:
            self._commits.append(encode(Batch.model_construct(events=list(last))))
        await self.start(None, fence, writes)

    @property
    def wants_snapshot(self) -> bool:
        # An epoch outgrows its own snapshot before the next, so the cost of snapshots per event is constant.
        return self._size > max(_SHORTEST_EPOCH, 3 * len(self._commits[0]))

    def _encrypted(self, commit: bytes) -> bytes:
        return self._record_store.encrypted(commit, self._secrets)

    @cached_property
    def _secrets(self) -> set[str]:
        """Those of the spec, which an event may hold with nothing to show what they are."""
        return secrets_in(encode(self._submission))

    def _prefix(self, epoch: int) -> str:
        return f"{keys.events(self._names.block)}{self._names.run}/{epoch:06}/"

    def _key(self, epoch: int, commit: int) -> str:
        return f"{self._prefix(epoch)}{commit:08}"

    async def _read_last_epoch(self) -> None:
        entries = await self._record_store.store.list(keys.events(self._names.block))
        self._epoch = int(entries[0].key.split("/")[-2])
        self._commits = [await self._record_store.content(entry.value) for entry in entries]
        self._size = sum(map(len, self._commits))

    async def _archived(self, epoch: int) -> list[bytes]:
        lines = await asyncio.to_thread(self._files.read_history, self._names, epoch)
        return list(map(self._record_store.cipher.decrypt_record, lines))


def last_archived_run(record_store: RecordStore, block_folder: str) -> Submission | None:
    """The block's last run whose history can be read."""
    for commit in record_store.files.first_commits(block_folder):
        with suppress(ValueError):
            if isinstance(first := _events_of(record_store.cipher.decrypt_record(commit))[0], Begun):
                return first.submission
    return None


def _events_of(commit: bytes) -> list[AnyEvent]:
    return Batch.model_validate_json(commit).events
