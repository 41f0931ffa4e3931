"""What the Configuration Database promises, wherever it is kept."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Protocol

ROOT = "/skerry/"

# Of one commit. Both lie inside the default limits of an etcd server.
MAX_WRITES = 96
MAX_BYTES = 1_000_000


@dataclass(frozen=True)
class KeyValue:
    """A key's value, and the revision of the commit that last wrote it."""

    key: str
    value: bytes
    revision: int


@dataclass(frozen=True)
class Put:
    key: str
    value: bytes


@dataclass(frozen=True)
class Delete:
    """Removes a key or, with `prefix`, every key that starts with it."""

    key: str
    prefix: bool = False


Write = Put | Delete


class Conflict(Exception):
    """The key that had to be absent exists, so nothing was written."""


class Fenced(Exception):
    """The lease is lost, and its holder can change nothing more."""


class Held(Exception):
    """Someone else holds the lease."""

    def __init__(self, holder: str) -> None:
        super().__init__(holder)
        self.holder = holder

    def __str__(self) -> str:
        return f"the lease is held by {self.holder}"


class TooLarge(Exception):
    """The commit is past MAX_WRITES or MAX_BYTES, so nothing was written."""


class Unavailable(Exception):
    """The database cannot be used, and retrying will not help. The message says what to do."""


class Lease(Protocol):
    async def lost(self) -> None:
        """Return once the lease is gone, or can no longer be known to be held."""

    async def release(self) -> None:
        """Give the lease up. Doing so twice is harmless."""

    @property
    def held(self) -> bool:
        """Whether it is surely held at this instant, even in a process that has just been paused."""


class Store(Protocol):
    """Every key and prefix lies under /skerry/. Calls wait through an outage for as long as it takes."""

    @property
    def outage(self) -> str | None:
        """While calls are backing off, a sentence that says what they are waiting for."""

    async def get(self, key: str) -> KeyValue | None: ...

    async def list(self, prefix: str, *, start: str = "", keys_only: bool = False) -> list[KeyValue]:
        """The entries under `prefix` whose keys are not below `start`, in key order, all at one revision."""

    async def commit(self, writes: Sequence[Write], *, fence: Lease | None = None, absent: str | None = None) -> None:
        """Make all the writes or none. Of two that touch one key, the later wins.

        Raises Fenced if `fence` is lost, and Conflict if the key `absent` exists. That key must be among those put:
        its value is how a try whose response was lost is recognised, so that the commit is made exactly once.
        """

    async def flush(self) -> None:
        """Return once every commit so far would survive a power cut. Until then the latest may be lost, in order."""

    def watch(self, prefix: str) -> AsyncIterator[Write]:
        """What is there, as Puts, then every change, a key at a time. A gap in history is yielded as its net effect."""

    async def acquire(self, name: str, holder: str, *, wait: bool) -> Lease:
        """Take the lease `name`. If it is held, wait for it or raise Held."""

    async def holder(self, name: str) -> str | None:
        """Who holds the lease now. Asking never makes an `acquire` fail."""

    async def compact(self) -> None:
        """Drop old revisions and give their space back."""

    async def close(self) -> None:
        """Release the leases taken here, and disconnect."""
