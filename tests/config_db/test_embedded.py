"""What is particular to the store in a folder."""

import asyncio
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from skerry_config_db import Delete, Put, Unavailable
from tests.config_db.waiting import soon, take, until


def start(folder, body, *arguments):
    script = f"""
import asyncio, os, pathlib, sys
from skerry_config_db import Conflict, Put
from skerry_config_db.embedded import EmbeddedStore
async def main(store):{body}
asyncio.run(main(EmbeddedStore(pathlib.Path(sys.argv[1]))))
"""
    return subprocess.Popen([sys.executable, "-c", script, folder, *arguments], stdout=subprocess.PIPE, text=True)


async def test_processes_share_a_new_folder_and_lose_nothing_by_dying(connect, tmp_path):
    body = """
    for number in range(200):
        key = f"/skerry/{number:03}"
        try:
            await store.commit([Put(key, sys.argv[2].encode())], absent=key)
            print(key, sys.argv[2], flush=True)
        except Conflict:
            pass
    os._exit(0)"""
    writers = [start(tmp_path, body, name) for name in "abc"]
    seen = await take(connect(tmp_path).watch("/skerry/"), 200)
    won = [line for writer in writers for line in writer.communicate()[0].splitlines()]
    assert [writer.returncode for writer in writers] == [0, 0, 0]
    assert [f"{put.key} {put.value.decode()}" for put in seen] == sorted(won)


async def test_asking_for_the_holder_never_makes_an_acquire_fail(connect, tmp_path):
    body = """
    print(flush=True)
    while await store.holder("block") in (None, "runner"):
        await asyncio.sleep(0.0001)"""
    store = connect(tmp_path)
    with start(tmp_path, body) as asker:
        try:
            asker.stdout.readline()
            for _ in range(1000):
                await (await store.acquire("block", "runner", wait=False)).release()
            assert asker.poll() is None
        finally:
            asker.kill()


async def test_a_commit_waits_for_another_writer_and_says_so(connect, tmp_path):
    store = connect(tmp_path)
    await store.commit([Put("/skerry/a", b"1")])
    with closing(sqlite3.connect(tmp_path / "config.sqlite")) as other:
        other.execute("BEGIN IMMEDIATE")
        commit = asyncio.create_task(store.commit([Put("/skerry/a", b"2")]))
        await until(lambda: store.outage)
        assert "another process" in store.outage
        assert (await store.get("/skerry/a")).value == b"1"
    await soon(commit)
    assert store.outage is None
    assert (await store.get("/skerry/a")).value == b"2"


async def test_compaction_gives_space_back(connect, tmp_path):
    store = connect(tmp_path)
    for number in range(10):
        await store.commit([Put(f"/skerry/{number}", bytes(900_000))])
        await (await store.acquire(str(number), "me", wait=False)).release()
    await store.commit([Delete("/skerry/", prefix=True)])
    await store.compact()
    assert sum(path.stat().st_size for path in tmp_path.glob("config.*")) < 200_000
    assert not list((tmp_path / "locks").iterdir())


async def test_a_newer_format_is_refused(connect, tmp_path):
    with closing(sqlite3.connect(tmp_path / "config.sqlite")) as newer:
        newer.execute("PRAGMA user_version = 2")
    with pytest.raises(Unavailable, match=r"has format 2.*Upgrade Skerry"):
        await connect(tmp_path).get("/skerry/a")


async def test_a_damaged_file_is_named_and_left_alone(connect, tmp_path):
    file = tmp_path / "config.sqlite"
    file.write_text("not a database " * 100)
    with pytest.raises(Unavailable, match=r"config\.sqlite.*backup"):
        await connect(tmp_path).commit([Put("/skerry/a", b"")])
    assert file.read_text() == "not a database " * 100


async def test_a_folder_that_cannot_be_made_is_named(connect, tmp_path):
    (tmp_path / "file").touch()
    store = connect(tmp_path / "file" / "state")
    for call in (store.get("/skerry/a"), store.holder("block")):
        with pytest.raises(Unavailable, match="file/state"):
            await call
