"""A lease is a key that names its holder, and that etcd removes unless it is kept alive."""

import asyncio
import json
from contextlib import aclosing, suppress
from typing import Any

import grpc
from aetcd import rpc

from skerry_config_db.etcd.connection import Connection, Link
from skerry_config_db.etcd.errors import NO_SUCH_LEASE, Refused
from skerry_config_db.etcd.reading import changes_after, listing
from skerry_config_db.spans import encode, only
from skerry_config_db.store import ROOT, Held, Unavailable

FORMAT = 1
TTL_SECONDS = 10
RENEW_SECONDS = 1.0
# Short, so that a dead connection leaves time to try others before the lease runs out.
RENEWAL_TRY_SECONDS = 2.5


class EtcdLease:
    def __init__(self, connection: Connection, key: str, lease_id: int) -> None:
        self._connection = connection
        self._key = encode(key)
        self._id = lease_id
        self._lost = asyncio.Event()
        self._safe_until = 0.0
        self._keeper: asyncio.Task[None] | None = None

    @property
    def held(self) -> bool:
        return not self._lost.is_set() and asyncio.get_running_loop().time() < self._safe_until

    @property
    def condition(self) -> Any:
        """True, in a transaction, only while etcd itself counts the lease as ours."""
        return rpc.Compare(key=self._key, target=rpc.Compare.LEASE, result=rpc.Compare.EQUAL, lease=self._id)

    async def lost(self) -> None:
        await self._lost.wait()

    async def release(self) -> None:
        self._lost.set()
        if self._keeper:
            self._keeper.cancel()
        # If etcd is away, the lease runs out by itself.
        with suppress(TimeoutError, Unavailable):
            async with asyncio.timeout(RENEWAL_TRY_SECONDS):
                await self._connection.call(lambda link: link.lease.LeaseRevoke, rpc.LeaseRevokeRequest(ID=self._id))

    async def claim(self, holder: str) -> bool:
        """Write the key unless it is taken, and keep it alive from then on."""
        value = json.dumps({"version": FORMAT, "holder": holder}).encode()
        request = rpc.TxnRequest(
            compare=[is_absent(self._key)],
            success=[rpc.RequestOp(request_put=rpc.PutRequest(key=self._key, value=value, lease=self._id))],
        )
        try:
            await self._connection.call(lambda link: link.kv.Txn, request)
        except Refused as refusal:
            if NO_SUCH_LEASE not in refusal.reason:
                raise
        # The transaction's answer is not the verdict: an earlier try may have landed unanswered.
        safe_until = await self._renew()
        if safe_until is not None:
            self._safe_until = safe_until
            self._keeper = asyncio.create_task(self._keep_alive(safe_until))
        return safe_until is not None

    async def _keep_alive(self, safe_until: float | None) -> None:
        try:
            with suppress(TimeoutError, Unavailable):
                while safe_until is not None:
                    self._safe_until = safe_until
                    async with asyncio.timeout_at(safe_until):
                        await asyncio.sleep(RENEW_SECONDS)
                        safe_until = await self._renew()
        finally:
            self._lost.set()

    async def _renew(self) -> float | None:
        """The time on the loop's clock until which the key is surely ours, or None if it is not."""

        async def renew(link: Link) -> float | None:
            asked = asyncio.get_running_loop().time()
            stream = link.lease.LeaseKeepAlive([rpc.LeaseKeepAliveRequest(ID=self._id)], metadata=link.metadata)
            try:
                answer = await stream.read()
            finally:
                stream.cancel()
            if answer is grpc.aio.EOF:
                raise TimeoutError
            ours = await link.kv.Txn(rpc.TxnRequest(compare=[self.condition]), metadata=link.metadata)
            return asked + answer.TTL if answer.TTL > 0 and ours.succeeded else None

        return await self._connection.persist(renew, RENEWAL_TRY_SECONDS)


def is_absent(key: bytes) -> Any:
    return rpc.Compare(key=key, target=rpc.Compare.CREATE, result=rpc.Compare.EQUAL, create_revision=0)


async def acquire(connection: Connection, name: str, holder: str, *, wait: bool) -> EtcdLease:
    key = _key(name)
    while True:
        entries, revision = await listing(connection, only(key))
        if not entries:
            if lease := await _contend(connection, key, holder):
                return lease
        elif wait:
            async with aclosing(changes_after(connection, only(key), revision)) as changes:
                await anext(changes, None)
        else:
            raise Held(_holder(entries[0].value))


async def holder_of(connection: Connection, name: str) -> str | None:
    entries, _ = await listing(connection, only(_key(name)))
    return _holder(entries[0].value) if entries else None


async def _contend(connection: Connection, key: str, holder: str) -> EtcdLease | None:
    granted = await connection.call(lambda link: link.lease.LeaseGrant, rpc.LeaseGrantRequest(TTL=TTL_SECONDS))
    lease = EtcdLease(connection, key, granted.ID)
    won = False
    try:
        won = await lease.claim(holder)
    finally:
        if not won:
            await lease.release()
    return lease if won else None


def _key(name: str) -> str:
    return f"{ROOT}leases/{name}"


def _holder(value: bytes) -> str:
    return str(json.loads(value)["holder"])
