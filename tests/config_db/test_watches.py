"""The contract for watches, on both stores."""

import asyncio

import pytest

from skerry_config_db import Delete, Put, Unavailable
from tests.config_db.waiting import soon, take


async def test_a_watch_gives_what_is_there_and_then_every_change(store, connect, place):
    await store.commit([Put("/skerry/w/b", b"1"), Put("/skerry/w/a", b"1"), Put("/skerry/x", b"1")])
    watch = connect(place).watch("/skerry/w/")
    assert await take(watch, 2) == [Put("/skerry/w/a", b"1"), Put("/skerry/w/b", b"1")]

    await store.commit([Put("/skerry/w/a", b"2"), Put("/skerry/x", b"2")])
    await store.commit([Put("/skerry/w/a", b""), Delete("/skerry/w/never")])
    await store.commit([Delete("/skerry/", prefix=True), Put("/skerry/w/c", b"1")])
    assert await take(watch, 5) == [
        Put("/skerry/w/a", b"2"),
        Put("/skerry/w/a", b""),
        Delete("/skerry/w/a"),
        Delete("/skerry/w/b"),
        Put("/skerry/w/c", b"1"),
    ]


async def test_after_compaction_a_watch_gives_the_difference_and_goes_on(store):
    await store.commit([Put(f"/skerry/{key}", b"1") for key in ("changed", "gone", "same")])
    watch = store.watch("/skerry/")
    await take(watch, 3)

    await store.commit([Put("/skerry/changed", b"2"), Put("/skerry/brief", b"1")])
    await store.commit([Put("/skerry/changed", b"3"), Put("/skerry/new", b"1")])
    await store.commit([Delete("/skerry/brief"), Delete("/skerry/gone")])
    await store.compact()
    await store.compact()
    assert await take(watch, 3) == [Delete("/skerry/gone"), Put("/skerry/changed", b"3"), Put("/skerry/new", b"1")]

    await store.commit([Put("/skerry/later", b"1")])
    assert await take(watch, 1) == [Put("/skerry/later", b"1")]


async def test_closing_the_store_ends_a_watch(store):
    await store.commit([Put("/skerry/a", b"1")])
    watch = store.watch("/skerry/")
    await take(watch, 1)
    await store.commit([Put("/skerry/a", b"2")])
    await take(watch, 1)
    waiting = asyncio.ensure_future(anext(watch))
    await asyncio.sleep(0)
    await store.close()
    with pytest.raises(Unavailable, match="closed"):
        await soon(waiting)
