"""A run's events, as committed.

They are kept in epochs. The first commit of each begins the run or is a snapshot, so recovery reads only the last.
That one is in the Configuration Database while the block runs. All others are files in the buffer.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence

from skerry_buffer.files import write_durably
from skerry_config_db import Delete, Lease, Write, keys
from skerry_model.events import AnyEvent, Batch, Restored, Submission
from skerry_operator.core.names import RunNames
from skerry_operator.ledger import Ledger, encode
from skerry_operator.threads import in_thread

_SHORTEST_EPOCH = 1024 * 1024  # bytes


class Journal:
    def __init__(self, ledger: Ledger, submission: Submission) -> None:
        self._ledger = ledger
        self._names = RunNames(submission.name, submission.uid, submission.run)
        self._epoch = 0
        self._commits: list[bytes] = []
        self._size = 0
        self.closed = False
        """Whether the run has ended, and all that had to follow was done."""

    async def load(self, *, unless_closed: bool = False) -> list[list[AnyEvent]]:
        """The commits of the last epoch."""
        entries = await self._ledger.store.list(keys.events(self._names.block))
        self._epoch = int(entries[0].key.split("/")[-2])
        self._commits = [await self._ledger.content(entry.value) for entry in entries]
        self._size = sum(map(len, self._commits))
        commits = [Batch.model_validate_json(commit).events for commit in self._commits]
        self.closed = not commits[0]
        return await self._archived(self._epoch - 1) if self.closed and not unless_closed else commits

    async def history(self) -> AsyncIterator[AnyEvent]:
        """Every event of the run, without the snapshots."""
        last = await self.load()
        for epoch in range(self._epoch + (not self.closed)):
            is_last = epoch == self._epoch - self.closed
            for commit in last if is_last else await self._archived(epoch):
                for event in commit:
                    if not isinstance(event, Restored):
                        yield event

    async def append(self, events: Sequence[AnyEvent], writes: Sequence[Write], fence: Lease) -> None:
        """Commits the events, exactly once, and then the writes."""
        value = encode(Batch.model_construct(events=list(events)))
        put = await self._ledger.put(self._key(self._epoch, len(self._commits)), value, self._names.folder)
        await self._ledger.commit([put, *writes], fence, absent=put.key)
        self._commits.append(value)
        self._size += len(value)

    async def start(self, first: AnyEvent | None, fence: Lease, writes: Sequence[Write] = ()) -> None:
        """Replaces what the database holds with a new epoch, in one transaction with the writes."""
        epoch = self._epoch + bool(self._commits)
        if self._commits:
            path = self._ledger.buffer.root / self._file(self._epoch)
            await in_thread(lambda: write_durably(path, b"\n".join(self._commits) + b"\n"))
        value = encode(Batch.model_construct(events=[first] if first else []))
        put = await self._ledger.put(self._key(epoch, 0), value, self._names.folder)
        old = [Delete(self._key(self._epoch, None), prefix=True)] if self._commits else []
        await self._ledger.commit_as_one([*old, *writes, put], fence)
        self._epoch, self._commits, self._size, self.closed = epoch, [value], len(value), first is None

    @property
    def wants_snapshot(self) -> bool:
        # An epoch outgrows its own snapshot before the next, so snapshots cost a constant for each event.
        return self._size > max(_SHORTEST_EPOCH, 3 * len(self._commits[0]))

    def _key(self, epoch: int, commit: int | None) -> str:
        return (
            f"{keys.events(self._names.block)}{self._names.run}/{epoch:06}/{'' if commit is None else f'{commit:08}'}"
        )

    def _file(self, epoch: int) -> str:
        return f"{self._names.folder}/history/{epoch:06}.jsonl"

    async def _archived(self, epoch: int) -> list[list[AnyEvent]]:
        content = await asyncio.to_thread((self._ledger.buffer.root / self._file(epoch)).read_bytes)
        return [Batch.model_validate_json(line).events for line in content.splitlines()]
