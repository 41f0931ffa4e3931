"""A lease is a key that names its holder, and that etcd removes unless it is kept alive."""

import asyncio
import json
import threading
import time
from contextlib import aclosing, suppress
from functools import partial
from typing import Any

import grpc
from aetcd import rpc

from skerry_config_db.etcd import maintenance
from skerry_config_db.etcd.connection import Connection, Link
from skerry_config_db.etcd.errors import FULL, NO_SUCH_LEASE, Refused
from skerry_config_db.etcd.reading import changes_after, listing
from skerry_config_db.keys import LEASES
from skerry_config_db.spans import encode, only
from skerry_config_db.store import Fenced, Held, Unavailable

FORMAT = 1
TTL_SECONDS = 10
RENEW_SECONDS = 1.0
# Short, so that a dead connection leaves time to try others before the lease runs out.
RENEWAL_TRY_SECONDS = 2.5
# An event loop that has not run for this long is hung, and another operator should lead.
LONGEST_STALL_SECONDS = 300


class EtcdLease:
    def __init__(self, connection: Connection, key: str, lease_id: int) -> None:
        self._connection = connection
        self._key = encode(key)
        self._id = lease_id
        self._lost = asyncio.Event()
        self._safe_until = 0.0
        self._renewer: asyncio.Task[None] | None = None
        self._version = 1
        self._last_try: tuple[Link, float]
        """The link on which the event loop last tried to renew, and when."""

    @property
    def held(self) -> bool:
        return not self._lost.is_set() and time.monotonic() < self._safe_until

    @property
    def _is_ours(self) -> Any:
        """True, in a transaction, only while etcd itself counts the lease as ours."""
        return rpc.Compare(key=self._key, target=rpc.Compare.LEASE, result=rpc.Compare.EQUAL, lease=self._id)

    async def guard(self, link: Link, request: Any, tried: list[int]) -> Any:
        """One try at a transaction, made only while the lease is ours. Keep `tried` from one try to the next.

        A try that got no response may still be applied, even after later commits. So each is tied to the version of the
        lease's key, which is incremented before the next.
        """
        if tried and tried[-1] == self._version:
            rewrite = rpc.PutRequest(key=self._key, ignore_value=True, ignore_lease=True)
            await self._send(link, rpc.TxnRequest(success=[rpc.RequestOp(request_put=rewrite)]))
            self._version = max(self._version, tried[-1] + 1)
        while True:
            tried.append(self._version)
            if (answer := await self._send(link, request)) is not None:
                return answer

    async def _send(self, link: Link, request: Any) -> Any:
        """None if it was not applied because the key's version has changed."""
        if not self.held:
            raise Fenced("the lease has been lost")
        same = rpc.Compare(key=self._key, target=rpc.Compare.VERSION, result=rpc.Compare.EQUAL, version=self._version)
        read = rpc.RequestOp(request_range=rpc.RangeRequest(key=self._key))
        guarded = rpc.TxnRequest(
            compare=[self._is_ours, same, *request.compare], success=request.success, failure=[*request.failure, read]
        )
        answer = await link.kv.Txn(guarded, metadata=link.metadata)
        if answer.succeeded:
            return answer
        ours = next((pair for pair in answer.responses[-1].response_range.kvs if pair.lease == self._id), None)
        if ours is None:
            raise Fenced("the lease has been lost")
        self._version = max(self._version, ours.version)
        return answer if ours.version == same.version else None

    async def lost(self) -> None:
        await self._lost.wait()

    async def release(self) -> None:
        self._lost.set()
        if self._renewer:
            self._renewer.cancel()
        # If etcd is down, the lease expires by itself.
        with suppress(TimeoutError, Unavailable):
            async with asyncio.timeout(RENEWAL_TRY_SECONDS):
                await self._connection.call(lambda link: link.lease.LeaseRevoke, rpc.LeaseRevokeRequest(ID=self._id))

    async def claim(self, holder: str, *, even_if_taken: bool) -> bool:
        """Write the key, and keep it alive from then on."""
        value = json.dumps({"version": FORMAT, "holder": holder}).encode()
        request = rpc.TxnRequest(
            compare=[] if even_if_taken else [is_absent(self._key)],
            success=[rpc.RequestOp(request_put=rpc.PutRequest(key=self._key, value=value, lease=self._id))],
        )
        try:
            await self._connection.call(lambda link: link.kv.Txn, request)
        except Refused as refusal:
            if NO_SUCH_LEASE not in refusal.reason:
                raise
        # The transaction's response does not decide it: an earlier try may have been applied.
        safe_until = await self._renew()
        if safe_until is not None:
            self._safe_until = safe_until
            self._renewer = asyncio.create_task(self._keep_alive())
            threading.Thread(target=self._renew_while_stalled, name="lease", daemon=True).start()
        return safe_until is not None

    async def _keep_alive(self) -> None:
        try:
            while self.held:
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._safe_until - time.monotonic()):
                        await asyncio.sleep(RENEW_SECONDS)
                        if (safe_until := await self._renew()) is None:
                            return
                        self._safe_until = max(self._safe_until, safe_until)
        except Unavailable:
            pass
        finally:
            self._lost.set()

    def _renew_while_stalled(self) -> None:
        """Renews from a thread while the event loop is late, as it is when a very large block opens or is recovered."""
        while self.held:
            time.sleep(RENEW_SECONDS)
            (link, tried_at), asked = self._last_try, time.monotonic()
            late = self._safe_until < asked + TTL_SECONDS - 2 * RENEW_SECONDS
            if not (self.held and late and asked < tried_at + LONGEST_STALL_SECONDS):
                continue
            options = {"metadata": link.metadata, "timeout": RENEWAL_TRY_SECONDS}
            with suppress(grpc.RpcError, OSError, StopIteration), link.dial(grpc) as channel:
                requests = iter([rpc.LeaseKeepAliveRequest(ID=self._id)])
                answer = next(rpc.LeaseStub(channel).LeaseKeepAlive(requests, **options))
                if rpc.KVStub(channel).Txn(rpc.TxnRequest(compare=[self._is_ours]), **options).succeeded and self.held:
                    self._safe_until = max(self._safe_until, asked + answer.TTL)

    async def _renew(self) -> float | None:
        """The time on the monotonic clock until which the key is surely ours, or None if it is not."""

        async def renew(link: Link) -> float | None:
            asked = time.monotonic()
            self._last_try = link, asked
            stream = link.lease.LeaseKeepAlive([rpc.LeaseKeepAliveRequest(ID=self._id)], metadata=link.metadata)
            try:
                answer = await stream.read()
            finally:
                stream.cancel()
            if answer is grpc.aio.EOF:
                raise TimeoutError
            ours = await link.kv.Txn(rpc.TxnRequest(compare=[self._is_ours]), metadata=link.metadata)
            return asked + answer.TTL if answer.TTL > 0 and ours.succeeded else None

        return await self._connection.retry(renew, RENEWAL_TRY_SECONDS)


def is_absent(key: bytes) -> Any:
    return rpc.Compare(key=key, target=rpc.Compare.CREATE, result=rpc.Compare.EQUAL, create_revision=0)


async def acquire(connection: Connection, name: str, holder: str, *, wait: bool) -> EtcdLease:
    key = LEASES + name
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


async def seize(connection: Connection, name: str, holder: str) -> EtcdLease:
    while not (lease := await _contend(connection, LEASES + name, holder, even_if_taken=True)):
        pass
    await asyncio.sleep(TTL_SECONDS)  # by when the last holder no longer counts on it, even if it was paused
    return lease


async def holder_of(connection: Connection, name: str) -> str | None:
    entries, _ = await listing(connection, only(LEASES + name))
    return _holder(entries[0].value) if entries else None


async def _contend(connection: Connection, key: str, holder: str, *, even_if_taken: bool = False) -> EtcdLease | None:
    lease = EtcdLease(connection, key, await _grant(connection))
    won = False
    try:
        won = await lease.claim(holder, even_if_taken=even_if_taken)
    finally:
        if not won:
            await lease.release()
    return lease if won else None


async def _grant(connection: Connection) -> int:
    grant = partial(connection.call, lambda link: link.lease.LeaseGrant, rpc.LeaseGrantRequest(TTL=TTL_SECONDS))
    try:
        return int((await grant()).ID)
    except Refused as refusal:
        if FULL not in refusal.reason:
            raise
    # A full etcd grants no lease, and otherwise only a leader compacts it.
    await maintenance.compact(connection)
    return int((await grant()).ID)


def _holder(value: bytes) -> str:
    return str(json.loads(value)["holder"])
