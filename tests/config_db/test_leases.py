"""The contract for leases, on both stores."""

import asyncio
import json
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from skerry_config_db import Conflict, Fenced, Held, Put
from tests.config_db.waiting import soon

LONGEST_NAME = ("a" * 62 + ".") * 4 + "z"

LEADER = """
import asyncio, json, pathlib, sys
from skerry_config_db import Fenced, Put
from skerry_config_db.embedded import EmbeddedStore
from skerry_config_db.etcd import EtcdStore

async def main(place):
    store = EtcdStore.from_environment(place) if isinstance(place, dict) else EmbeddedStore(pathlib.Path(place))
    lease = await store.acquire("leader", "first", wait=False)
    print("leading", flush=True)
    await asyncio.to_thread(input)
    try:
        await store.commit([Put("/skerry/stale", b"")], fence=lease)
    except Fenced:
        await lease.lost()
        print("fenced", flush=True)

asyncio.run(main(json.loads(sys.argv[1])))
"""


@contextmanager
def leader_process(place):
    command = [sys.executable, "-c", LEADER, json.dumps(place, default=str)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "leading\n"
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("name", ["leader", LONGEST_NAME, "blocks/a"], ids=["short", "longest", "slash"])
async def test_a_second_taker_is_told_who_holds_the_lease(store, connect, place, name):
    assert await store.holder(name) is None
    lease = await store.acquire(name, "pid 7 on höst", wait=False)
    for client in (store, connect(place)):
        with pytest.raises(Held, match="pid 7 on höst") as refusal:
            await client.acquire(name, "second", wait=False)
        assert refusal.value.holder == await client.holder(name) == "pid 7 on höst"
    await store.acquire(name[:-1], "of another name", wait=False)
    await lease.release()
    assert await store.holder(name) is None


async def test_a_standby_takes_over_on_release_and_the_old_leader_is_fenced(store, connect, place):
    old = await store.acquire("leader", "same name", wait=True)
    standby = asyncio.create_task(connect(place).acquire("leader", "same name", wait=True))
    lost = asyncio.create_task(old.lost())
    await store.commit([Put("/skerry/a", b"old")], fence=old, absent="/skerry/a")
    with pytest.raises(Conflict):
        await store.commit([Put("/skerry/a", b"again")], fence=old, absent="/skerry/a")
    await store.compact()
    assert not standby.done() and not lost.done()

    await old.release()
    await soon(asyncio.gather(standby, lost), seconds=5)
    await old.release()
    with pytest.raises(Fenced):
        await store.commit([Put("/skerry/a", b"stale")], fence=old)
    assert (await store.get("/skerry/a")).value == b"old"
    assert await store.holder("leader") == "same name"


async def test_one_of_many_racing_takers_wins(store, connect, place):
    racers = [connect(place).acquire("leader", str(number), wait=False) for number in range(5)]
    outcomes = await asyncio.gather(*racers, return_exceptions=True)
    assert [outcome.holder for outcome in outcomes if isinstance(outcome, Held)] == [await store.holder("leader")] * 4


async def test_closing_releases(store, connect, place):
    other = connect(place)
    await other.acquire("leader", "other", wait=False)
    await other.close()
    assert await store.holder("leader") is None


async def test_a_standby_takes_over_from_a_killed_leader(store, place):
    with leader_process(place) as leader:
        assert await store.holder("leader") == "first"
        leader.kill()
        await soon(store.acquire("leader", "second", wait=True), seconds=15)
    assert await store.holder("leader") == "second"


async def test_a_paused_leader_on_etcd_changes_nothing_and_a_live_one_keeps_its_lease(direct, etcd):
    alive = await direct.acquire("another", "alive", wait=False)
    with leader_process(etcd.environment) as leader:
        leader.send_signal(signal.SIGSTOP)
        await soon(direct.acquire("leader", "second", wait=True))
        leader.send_signal(signal.SIGCONT)
        assert leader.communicate("\n", timeout=30)[0] == "fenced\n"
    assert await direct.get("/skerry/stale") is None
    await direct.commit([Put("/skerry/fresh", b"")], fence=alive)
