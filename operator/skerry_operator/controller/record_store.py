"""Records in the Configuration Database. A large record is stored in the buffer, behind a reference."""

import asyncio
import hashlib
import json
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import TypeVar

from skerry_buffer import Buffer
from skerry_buffer.records import RecordFiles
from skerry_buffer.threads import in_thread
from skerry_config_db import MAX_BYTES, MAX_WRITES, Lease, Put, Store, Write
from skerry_engines.encryption import Cipher
from skerry_engines.scrubbing import encrypt_secrets, secrets_in
from skerry_model.events import Submission
from skerry_model.record import Stored
from skerry_operator.core.names import RunNames

R = TypeVar("R", bound=Stored)

_LARGEST = 256 * 1024
_AT_ONCE = 16  # calls; a burst of thousands would time out, and keep the lease from being renewed
_REFERENCE = b'{"format":1,"spilled":'


class RecordStore:
    def __init__(self, store: Store, buffer: Buffer, cipher: Cipher) -> None:
        self.store, self.buffer, self.cipher = store, buffer, cipher
        self.files = RecordFiles(buffer)
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._secrets: dict[str, set[str]] = {}  # by the folder of each run that has any
        self.is_behind: Callable[[str], Awaitable[bool]] | None = None
        """On a cluster: whether the block of this name was applied, rerun or deleted, and that is not yet recorded."""

    async def put(self, key: str, record: Stored | bytes, folder: str, *, name: str | None = None) -> Put:
        """The write that stores the record. If it is spilled into the folder, it is named by its content or `name`."""
        self._note_secrets(record)
        value = self.encrypted(record if isinstance(record, bytes) else encode(record), self.secrets_of(folder))
        return await self.put_encrypted(key, value, folder, name=name)

    async def put_encrypted(self, key: str, value: bytes, folder: str, *, name: str | None = None) -> Put:
        """Like `put`, for a value that `encrypted` has returned."""
        if len(value) <= _LARGEST:
            return Put(key, value)
        path = await in_thread(lambda: self.files.spill(folder, name or hashlib.sha256(value).hexdigest(), value))
        return Put(key, _REFERENCE + json.dumps(path).encode() + b"}")

    def encrypted(self, record: bytes, known: Collection[str] = ()) -> bytes:
        """As it may be stored: with its passwords encrypted."""
        return encrypt_secrets(record, self.cipher.encrypt, known)

    def secrets_of(self, folder: str) -> Collection[str]:
        """The secrets in the spec of the run with this folder. A run starts only after its spec is stored or read."""
        return self._secrets.get(folder, ())

    def _note_secrets(self, record: object) -> None:
        if isinstance(record, Submission) and (secrets := secrets_in(encode(record))):
            self._secrets[RunNames.of(record).folder] = secrets

    async def content(self, value: bytes) -> bytes:
        if value.startswith(_REFERENCE):
            value = await asyncio.to_thread(self.files.read_spilled, json.loads(value)["spilled"])
        return self.cipher.decrypt_record(value)

    async def get(self, key: str, kind: type[R]) -> R | None:
        async with self._turns:
            entry = await self.store.get(key)
        record = kind.model_validate_json(await self.content(entry.value)) if entry else None
        self._note_secrets(record)
        return record

    async def commit(self, writes: Sequence[Write], fence: Lease, *, absent: str | None = None) -> None:
        """Makes the writes in order, in as few transactions as hold them. `absent` guards the first."""
        chunk: list[Write] = []
        size = 0
        for write in writes:
            length = len(write.key) + (len(write.value) if isinstance(write, Put) else 0)
            if len(chunk) == MAX_WRITES or size + length > MAX_BYTES * 0.9:
                await self.commit_as_one(chunk, fence, absent=absent)
                chunk, size, absent = [], 0, None
            chunk.append(write)
            size += length
        if chunk:
            await self.commit_as_one(chunk, fence, absent=absent)

    async def commit_as_one(self, writes: Sequence[Write], fence: Lease, *, absent: str | None = None) -> None:
        async with self._turns:
            await self.store.commit(writes, fence=fence, absent=absent)


def encode(record: Stored) -> bytes:
    return record.model_dump_json(exclude_none=True).encode()
