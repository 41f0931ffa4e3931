"""The store on etcd, while the server or the network fails."""

import asyncio
import shutil
import time

import pytest
from aetcd import rpc

from skerry_config_db import Conflict, Delete, Fenced, Put, Unavailable
from skerry_config_db.etcd import lease as leases
from skerry_config_db.etcd import reading
from tests.config_db.waiting import soon, take, until
from tests.services.etcd import EtcdServer, etcd_cluster


async def test_calls_watches_and_leases_outlast_a_restart(connect, own_etcd):
    store = connect(own_etcd.environment)
    lease = await store.acquire("leader", "me", wait=False)
    await store.commit([Put("/skerry/k/a", b"1")])
    watch = store.watch("/skerry/k/")
    await take(watch, 1)
    await store.commit([Put("/skerry/k/a", b"2")])
    await take(watch, 1)

    own_etcd.kill()
    commit = asyncio.create_task(store.commit([Put("/skerry/k/a", b"3")], fence=lease))
    await until(lambda: store.outage)
    assert f"Waiting for etcd at 127.0.0.1:{own_etcd.port}" in store.outage
    await asyncio.to_thread(own_etcd.start)
    await soon(commit)
    await store.commit([Put("/skerry/k/a", b"4")], fence=lease)

    assert await take(watch, 2) == [Put("/skerry/k/a", b"3"), Put("/skerry/k/a", b"4")]
    await until(lambda: store.outage is None)
    assert lease.held


async def test_a_dead_endpoint_is_passed_over(connect, direct, etcd, proxy):
    proxy.cut()
    store = connect({"SKERRY_ETCD_ENDPOINTS": f"{proxy.url}, {etcd.url}"})
    await soon(store.commit([Put("/skerry/a", b"1")]))
    assert (await direct.get("/skerry/a")).value == b"1"


async def test_a_commit_that_times_out_but_is_applied_is_made_once(direct, proxied, proxy):
    proxy.lose_answers()
    commit = asyncio.create_task(proxied.commit([Put("/skerry/e", b"1"), Put("/skerry/s", b"1")], absent="/skerry/e"))
    await until(lambda: direct.get("/skerry/e"))
    await direct.commit([Put("/skerry/s", b"later")])
    before = await direct.list("/skerry/")
    assert not commit.done()
    await soon(commit)
    assert await direct.list("/skerry/") == before


async def test_a_try_that_arrives_late_does_not_undo_later_commits(direct, proxied, proxy, monkeypatch):
    monkeypatch.setattr(leases, "RENEW_SECONDS", 60)  # so that the commit is all that is sent
    monkeypatch.setattr(leases, "TTL_SECONDS", 120)
    lease = await proxied.acquire("leader", "me", wait=False)
    stalled = proxy.hold_requests()
    commit = asyncio.create_task(proxied.commit([Put("/skerry/status", b"Running")], fence=lease))
    await until(lambda: b"Running" in stalled.held)
    late = stalled.held
    stalled.client.close()
    await soon(commit)
    await proxied.commit([Put("/skerry/status", b"Succeeded")], fence=lease)

    stalled.server.write(late)
    await until(lambda: b"/skerry/leases/leader" in stalled.late_answers)  # the answer of a commit that was refused
    assert (await direct.get("/skerry/status")).value == b"Succeeded"


async def test_commits_that_are_cut_off_together_are_each_made_once(direct, proxied, proxy):
    lease = await proxied.acquire("leader", "me", wait=False)
    proxy.lose_answers()
    keys = [f"/skerry/e/{number:02}" for number in range(20)]
    commits = asyncio.gather(*(proxied.commit([Put(key, b"1")], fence=lease, absent=key) for key in keys))
    await until(lambda: direct.list("/skerry/e/"))
    proxy.cut()
    proxy.refusing = False
    await soon(commits)
    assert [entry.key for entry in await direct.list("/skerry/e/")] == keys
    with pytest.raises(Conflict):
        await proxied.commit([Put(keys[0], b"1")], fence=lease, absent=keys[0])


async def test_a_seized_lease_fences_its_last_holder(direct, proxied, monkeypatch):
    monkeypatch.setattr(leases, "TTL_SECONDS", 3)
    monkeypatch.setattr(leases, "RENEW_SECONDS", 0.1)
    old = await proxied.acquire("leader", "operator", wait=False)
    new = await direct.seize("leader", "backup")
    assert not old.held
    await old.release()
    await direct.commit([Put("/skerry/a", b"")], fence=new)
    assert await direct.holder("leader") == "backup"


async def test_a_lease_outlasts_a_busy_event_loop(direct, monkeypatch):
    monkeypatch.setattr(leases, "TTL_SECONDS", 5)
    monkeypatch.setattr(leases, "RENEW_SECONDS", 0.2)
    lease = await direct.acquire("leader", "me", wait=False)
    time.sleep(6)
    await direct.commit([Put("/skerry/a", b"")], fence=lease)
    assert lease.held


async def test_a_lease_does_not_outlast_a_hung_event_loop(direct, monkeypatch):
    monkeypatch.setattr(leases, "TTL_SECONDS", 2)
    monkeypatch.setattr(leases, "RENEW_SECONDS", 0.2)
    monkeypatch.setattr(leases, "LONGEST_STALL_SECONDS", 0.5)
    lease = await direct.acquire("leader", "me", wait=False)
    time.sleep(2.6)
    assert not lease.held


async def test_a_retry_does_not_take_the_write_of_another_for_its_own(direct, proxied, proxy):
    proxy.cut()
    commit = asyncio.create_task(proxied.commit([Put("/skerry/e", b"mine")], absent="/skerry/e"))
    await until(lambda: proxied.outage)
    await direct.commit([Put("/skerry/e", b"theirs")])
    proxy.refusing = False
    with pytest.raises(Conflict):
        await soon(commit)


async def test_a_watch_that_goes_silent_catches_up(direct, proxied, proxy):
    await direct.commit([Put("/skerry/a", b"1")])
    watch = proxied.watch("/skerry/")
    await take(watch, 1)
    await direct.commit([Put("/skerry/b", b"1")])
    await take(watch, 1)
    proxy.lose_answers()
    await direct.commit([Delete("/skerry/a"), Put("/skerry/c", b"1")])
    assert await take(watch, 2) == [Delete("/skerry/a"), Put("/skerry/c", b"1")]


async def test_an_idle_watch_is_not_taken_for_a_silent_one(direct, proxied, proxy, monkeypatch):
    monkeypatch.setattr(reading, "PROBE_SECONDS", 0.05)
    monkeypatch.setattr(reading, "SILENCE_SECONDS", 1)
    await direct.commit([Put("/skerry/a", b"1")])
    watch = proxied.watch("/skerry/")
    await take(watch, 1)
    proxy.refusing = True  # Giving the connection up would now show as an outage.
    change = asyncio.ensure_future(anext(watch))
    await asyncio.wait([change], timeout=2)
    assert proxied.outage is None
    await direct.commit([Put("/skerry/a", b"2")])
    assert await soon(change) == Put("/skerry/a", b"2")


async def test_a_watch_follows_a_restore_from_backup(connect, own_etcd):
    store = connect(own_etcd.environment)
    await store.commit([Put("/skerry/a", b"backed up")])
    shutil.copytree(own_etcd.folder / "data", own_etcd.folder / "backup")
    watch = store.watch("/skerry/")
    await take(watch, 1)
    await store.commit([Put("/skerry/a", b"newer"), Put("/skerry/b", b"newer")])
    await take(watch, 2)

    own_etcd.kill()
    shutil.rmtree(own_etcd.folder / "data")
    (own_etcd.folder / "backup").rename(own_etcd.folder / "data")
    own_etcd.start()
    assert await take(watch, 2) == [Delete("/skerry/b"), Put("/skerry/a", b"backed up")]


async def test_a_leader_that_is_cut_off_gives_up_and_its_waiting_commit_is_fenced(direct, proxied, proxy, monkeypatch):
    monkeypatch.setattr(leases, "TTL_SECONDS", 2)
    lease = await proxied.acquire("leader", "me", wait=False)
    proxy.cut()
    with pytest.raises(Fenced):
        await soon(proxied.commit([Put("/skerry/a", b"")], fence=lease))
    await soon(lease.lost())
    proxy.refusing = False
    await soon(direct.acquire("leader", "next", wait=True))


@pytest.mark.parametrize("absent", [None, "/skerry/a"])
async def test_etcd_itself_fences_a_leader_that_has_not_noticed(direct, absent):
    lease = await direct.acquire("leader", "me", wait=False)
    await direct.commit([Delete("/skerry/leases/leader")])
    await direct.acquire("leader", "me", wait=False)
    with pytest.raises(Fenced):
        await direct.commit([Put("/skerry/a", b"")], fence=lease, absent=absent)
    assert await direct.get("/skerry/a") is None
    await soon(lease.lost(), seconds=5)


async def test_a_full_database_says_so_and_compaction_repairs_it(connect, tmp_path):
    with EtcdServer(tmp_path, "--quota-backend-bytes=4000000", "--backend-batch-limit=1") as server:
        store = connect(server.environment)
        with pytest.raises(Unavailable, match="quota-backend-bytes"):
            for _ in range(100):
                await store.commit([Put("/skerry/a", bytes(200_000))])
        await store.compact()
        await store.commit([Put("/skerry/a", b"room")])
        async with rpc.insecure_channel(f"127.0.0.1:{server.port}") as channel:
            assert (await rpc.MaintenanceStub(channel).Status(rpc.StatusRequest())).dbSize < 1_000_000


async def test_the_next_leader_frees_space_in_every_member_and_outlasts_the_loss_of_one(connect, tmp_path):
    with etcd_cluster(tmp_path, "--quota-backend-bytes=4000000", "--backend-batch-limit=1") as members:
        store = connect({"SKERRY_ETCD_ENDPOINTS": ",".join(member.url for member in members)})
        with pytest.raises(Unavailable, match="quota-backend-bytes"):
            for _ in range(100):
                await store.commit([Put("/skerry/a", bytes(200_000))])
        lease = await store.acquire("leader", "me", wait=False)
        for member in members:
            async with rpc.insecure_channel(f"127.0.0.1:{member.port}") as channel:
                assert (await rpc.MaintenanceStub(channel).Status(rpc.StatusRequest())).dbSize < 1_000_000

        watch = store.watch("/skerry/k/")
        await store.commit([Put("/skerry/k/before", b"")], fence=lease)
        await take(watch, 1)
        members[0].kill()
        await soon(store.commit([Put("/skerry/k/after", b"")], fence=lease))
        assert await take(watch, 1) == [Put("/skerry/k/after", b"")]
        await soon(store.compact())
