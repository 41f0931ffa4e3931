"""Reads a span of keys from etcd: as it is now, and as it changes."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Any

import grpc
from aetcd import rpc

from skerry_config_db.backoff import TryAgain
from skerry_config_db.etcd.connection import Connection, Link
from skerry_config_db.etcd.errors import COMPACTED, FUTURE, Refused
from skerry_config_db.spans import Span
from skerry_config_db.store import Delete, KeyValue, Put, Write
from skerry_config_db.watching import Listing

PAGE_KEYS = 512
# A watch requests a progress notification this often, and is abandoned after this long without one.
PROBE_SECONDS = 1.0
SILENCE_SECONDS = 4.0
RESUME_SECONDS = 0.1


async def listing(connection: Connection, span: Span, keys_only: bool = False) -> Listing:
    while True:
        try:
            return await _read_pages(connection, span, keys_only)
        except Refused as refusal:
            # Between two pages, their revision was compacted, or etcd was restored to an earlier one.
            if COMPACTED not in refusal.reason and FUTURE not in refusal.reason:
                raise


async def _read_pages(connection: Connection, span: Span, keys_only: bool) -> Listing:
    request = rpc.RangeRequest(key=span.start, range_end=span.end, keys_only=keys_only, limit=PAGE_KEYS)

    async def page(link: Link) -> Any:
        try:
            return await link.kv.Range(request, metadata=link.metadata)
        except asyncio.CancelledError:
            # The try ran out of time, as it would for ever if the page's values are too large for it.
            request.limit = max(request.limit // 4, 8)
            raise

    entries: list[KeyValue] = []
    while True:
        answer = await connection.retry(page)
        request.revision = request.revision or answer.header.revision
        entries += (KeyValue(pair.key.decode(), pair.value, pair.mod_revision) for pair in answer.kvs)
        if not answer.more:
            return Listing(entries, request.revision)
        request.key = answer.kvs[-1].key + b"\0"


async def changes_after(connection: Connection, span: Span, revision: int) -> AsyncGenerator[Write]:
    """Every change, across broken connections. Ends when changes may have been missed, so list again then."""
    while True:
        try:
            async with connection.link() as link, aclosing(_events(link, span, revision)) as events:
                async for event in events:
                    revision = event.kv.mod_revision
                    key = event.kv.key.decode()
                    yield Put(key, event.kv.value) if event.type == rpc.Event.PUT else Delete(key)
        except TryAgain as failure:
            if isinstance(failure.__cause__, TimeoutError):
                return
            # Waits out the outage as any call does, and so reports it.
            await connection.call(lambda link: link.kv.Range, rpc.RangeRequest(key=span.start, count_only=True))
        else:
            return
        await asyncio.sleep(RESUME_SECONDS)


async def _events(link: Link, span: Span, after: int) -> AsyncGenerator[Any]:
    """The events of one stream, until etcd cancels it. Raises TimeoutError if it goes silent."""

    async def requests() -> AsyncIterator[Any]:
        # Start at a revision that has been seen: etcd answers no probe for a watch that starts in the future, and
        # some releases lose a deletion at the very revision that was compacted.
        create = rpc.WatchCreateRequest(key=span.start, range_end=span.end, start_revision=after)
        yield rpc.WatchRequest(create_request=create)
        while True:
            await asyncio.sleep(PROBE_SECONDS)
            yield rpc.WatchRequest(progress_request=rpc.WatchProgressRequest())

    stream = link.watch.Watch(requests(), metadata=link.metadata)
    try:
        while True:
            async with asyncio.timeout(SILENCE_SECONDS):
                answer = await stream.read()
            if answer is grpc.aio.EOF or answer.canceled or (answer.created and answer.header.revision < after):
                # Compacted, refused, or restored from a backup. The pause keeps a refusal from becoming a busy loop.
                await asyncio.sleep(RESUME_SECONDS)
                return
            for event in answer.events:
                if event.kv.mod_revision > after:
                    yield event
    finally:
        stream.cancel()
