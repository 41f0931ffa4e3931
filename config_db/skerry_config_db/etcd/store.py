"""The Store that a cluster's operators share."""

from collections.abc import AsyncIterator, Mapping, Sequence
from functools import partial
from typing import Any, Self

from aetcd import rpc

from skerry_config_db.etcd import maintenance
from skerry_config_db.etcd.connection import Connection, Link
from skerry_config_db.etcd.lease import EtcdLease, acquire, holder_of, is_absent, seize
from skerry_config_db.etcd.reading import changes_after, listing
from skerry_config_db.etcd.settings import Settings
from skerry_config_db.etcd.users import bootstrap
from skerry_config_db.spans import only, under
from skerry_config_db.store import MAX_WRITES, Conflict, Fenced, KeyValue, Lease, Write
from skerry_config_db.transaction import Transaction, prepare
from skerry_config_db.watching import follow

# In one list of a transaction, by etcd's default.
MAX_OPERATIONS = 128


class EtcdStore:
    def __init__(self, settings: Settings) -> None:
        self._connection = Connection(settings)
        self._leases: set[EtcdLease] = set()

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Self:
        """The store that the SKERRY_ETCD_* variables name. It connects when it is first used."""
        return cls(Settings.from_environment(environment))

    @property
    def outage(self) -> str | None:
        return self._connection.backoff.outage

    async def set_up_users(self) -> None:
        """For the chart's own etcd, which has none after it has lost its claim."""
        await bootstrap(self._connection)

    async def get(self, key: str) -> KeyValue | None:
        return next(iter((await listing(self._connection, only(key))).entries), None)

    async def list(self, prefix: str, *, start: str = "", keys_only: bool = False) -> list[KeyValue]:
        span = under(prefix, start)
        return (await listing(self._connection, span, keys_only)).entries if span.start < span.end else []

    async def commit(self, writes: Sequence[Write], *, fence: Lease | None = None, absent: str | None = None) -> None:
        prepared = prepare(writes, absent)
        if not (fence is None or isinstance(fence, EtcdLease)):
            raise Fenced("the lease is not one of etcd's")
        request = _request(prepared)
        versions: list[int] = []
        tries = 0

        async def send(link: Link) -> Any:
            nonlocal tries
            tries += 1
            return await (
                fence.guard(link, request, versions) if fence else link.kv.Txn(request, metadata=link.metadata)
            )

        answer = await self._connection.retry(send)
        if answer.succeeded:
            return
        in_the_way = answer.responses[0].response_range.kvs[0]
        landed_before = tries > 1 and in_the_way.value == prepared.puts[in_the_way.key]
        if not landed_before:
            raise Conflict(f"{absent} exists already")

    async def flush(self) -> None:
        """etcd has a commit on disk before it answers."""

    def watch(self, prefix: str) -> AsyncIterator[Write]:
        span = under(prefix)
        return follow(partial(listing, self._connection, span), partial(changes_after, self._connection, span))

    async def acquire(self, name: str, holder: str, *, wait: bool) -> Lease:
        lease = await acquire(self._connection, name, holder, wait=wait)
        self._leases = {lease, *(other for other in self._leases if other.held)}
        return lease

    async def seize(self, name: str, holder: str) -> Lease:
        """Takes the lease from whoever holds it, and returns once the old holder must have stopped relying on it."""
        lease = await seize(self._connection, name, holder)
        self._leases.add(lease)
        return lease

    async def holder(self, name: str) -> str | None:
        return await holder_of(self._connection, name)

    async def compact(self) -> None:
        await maintenance.compact(self._connection)

    async def close(self) -> None:
        while self._leases:
            await self._leases.pop().release()
        await self._connection.close()


def _request(prepared: Transaction) -> Any:
    """The writes, unless a key that must be absent is there. Then the answer holds that key."""
    absent = [prepared.absent] if prepared.absent else []
    deletes = [
        rpc.RequestOp(request_delete_range=rpc.DeleteRangeRequest(key=span.start, range_end=span.end))
        for span in prepared.deletes
    ]
    puts = [rpc.RequestOp(request_put=rpc.PutRequest(key=key, value=value)) for key, value in prepared.puts.items()]
    reads = [rpc.RequestOp(request_range=rpc.RangeRequest(key=key)) for key in absent]
    return rpc.TxnRequest(compare=map(is_absent, absent), success=_fit([*deletes, *puts]), failure=reads)


def _fit(operations: list[Any]) -> list[Any]:
    """Nest a list that is too long. One stays outside, since older servers check a user's rights only there."""
    if len(operations) <= MAX_OPERATIONS:
        return operations
    halves = operations[1:MAX_WRITES], operations[MAX_WRITES:]
    return [operations[0], *(rpc.RequestOp(request_txn=rpc.TxnRequest(success=half)) for half in halves)]
