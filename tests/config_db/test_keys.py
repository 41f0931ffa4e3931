"""The contract for reading and writing keys, on both stores."""

import asyncio
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from skerry_config_db import MAX_BYTES, MAX_WRITES, Conflict, Delete, Put, TooLarge, Unavailable


async def contents(store, prefix="/skerry/", **options):
    return [(entry.key, entry.value) for entry in await store.list(prefix, **options)]


async def test_a_commit_is_read_back_by_another_client(store, connect, place):
    await store.commit([Put("/skerry/é ü", b"\0\xff"), Put("/skerry/empty", b"")])
    other = connect(place)
    assert (await other.get("/skerry/é ü")).value == b"\0\xff"
    assert (await other.get("/skerry/empty")).value == b""
    assert await other.get("/skerry/é") is None
    assert other.outage is None


async def test_a_commit_has_one_revision_and_later_ones_are_higher(store):
    await store.commit([Put("/skerry/a", b"1"), Put("/skerry/b", b"1")])
    a, b = await store.list("/skerry/")
    await store.commit([Delete("/skerry/", prefix=True)])
    await store.compact()
    await store.commit([Put("/skerry/a", b"1")])
    assert a.revision == b.revision < (await store.get("/skerry/a")).revision


async def test_list_keeps_to_its_prefix_and_start(store):
    await store.commit([Put(f"/skerry/{key}", b"v") for key in ("a/2", "a0", "a", "a/1", "a/😀", "a/%", "A/1")])
    inside = [(f"/skerry/a/{key}", b"v") for key in "%12😀"]
    assert await contents(store, "/skerry/a/") == inside
    assert await contents(store, "/skerry/a/", start="/skerry/") == inside
    assert await contents(store, "/skerry/a/", start="/skerry/a/2") == inside[2:]
    assert await contents(store, "/skerry/a/", start="/skerry/b") == []
    assert await contents(store, "/skerry/a/", keys_only=True) == [(key, b"") for key, _ in inside]


async def test_a_long_list_is_of_one_moment_despite_writes_and_compaction(store):
    keys = [f"/skerry/{number:04}" for number in range(1500)]
    for first in range(0, len(keys), MAX_WRITES):
        await store.commit([Put(key, bytes(4000)) for key in keys[first : first + MAX_WRITES]])

    async def rewrite_both_ends():
        for context in range(20):
            await store.commit([Put(keys[0], b"%d" % context), Put(keys[-1], b"%d" % context)])
            if context % 5 == 0:
                await store.compact()
            await asyncio.sleep(0)

    writer = asyncio.create_task(rewrite_both_ends())
    while not writer.done():
        entries = await store.list("/skerry/")
        assert [entry.key for entry in entries] == keys
        assert entries[0].value == entries[-1].value
        await asyncio.sleep(0)
    await writer


async def test_absent_refuses_the_whole_commit_even_for_the_same_value(store):
    await store.commit([Put("/skerry/event", b"1")], absent="/skerry/event")
    with pytest.raises(Conflict, match="/skerry/event"):
        await store.commit([Put("/skerry/other", b"x"), Put("/skerry/event", b"1")], absent="/skerry/event")
    assert await contents(store) == [("/skerry/event", b"1")]


async def test_one_of_many_racing_writers_wins(store, connect, place):
    racers = [connect(place).commit([Put("/skerry/e", b"%d" % n)], absent="/skerry/e") for n in range(5)]
    outcomes = await asyncio.gather(*racers, return_exceptions=True)
    assert sum(isinstance(outcome, Conflict) for outcome in outcomes) == 4
    assert (await store.get("/skerry/e")).value == b"%d" % outcomes.index(None)


async def test_the_largest_commits_are_taken_and_larger_ones_refused(store):
    # Cutting these puts out of the delete doubles the operations that etcd is sent.
    most = [Delete("/skerry/", prefix=True), *(Put(f"/skerry/{n}", b"") for n in range(MAX_WRITES - 1))]
    await store.commit(most)
    await store.commit([Put("/skerry/0", bytes(MAX_BYTES - len("/skerry/0")))])
    for writes in ([*most, Put("/skerry/more", b"")], [Put("/skerry/more", bytes(MAX_BYTES))]):
        with pytest.raises(TooLarge):
            await store.commit(writes)
    assert len(await store.list("/skerry/")) == MAX_WRITES - 1


async def test_mistakes_in_a_call_are_named(store):
    with pytest.raises(ValueError, match="under /skerry/"):
        await store.commit([Delete("", prefix=True)])
    with pytest.raises(ValueError, match="must put it"):
        await store.commit([Put("/skerry/a", b"")], absent="/skerry/b")
    await store.close()
    with pytest.raises(Unavailable, match="closed"):
        await store.get("/skerry/a")


KEYS = st.text("a/é\0", max_size=3).map("/skerry/".__add__)
WRITES = st.builds(Put, KEYS, st.binary(max_size=2)) | st.builds(Delete, KEYS, st.booleans())


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(commits=st.lists(st.lists(WRITES, max_size=10), max_size=4))
async def test_a_commit_equals_its_writes_made_in_order(store, commits):
    await store.commit([Delete("/skerry/", prefix=True)])
    expected = {}
    for writes in commits:
        await store.commit(writes)
        for write in writes:
            if isinstance(write, Put):
                expected[write.key] = write.value
            elif write.prefix:
                expected = {key: value for key, value in expected.items() if not key.startswith(write.key)}
            else:
                expected.pop(write.key, None)
        assert await contents(store) == sorted(expected.items())


def test_a_laptop_needs_neither_grpc_nor_aetcd():
    script = "import sys, skerry_config_db.embedded; print({'grpc', 'aetcd'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
