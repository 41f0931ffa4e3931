"""What goes wrong around a controller does not kill it, and nothing that it began outlives it."""

import asyncio
import os
import sqlite3
import threading
from contextlib import closing

import pytest

from skerry_buffer.threads import in_thread
from skerry_operator.controller.topics import Topics
from skerry_operator.launchers.processes import ProcessLauncher
from skerry_operator.local.laptop import Laptop, Order

QUEUED = {
    "queues": {"news": {}},
    "stages": [
        {"name": "tell", "command": ["true"], "publishes": ["news"]},
        {"name": "hear", "command": ["true"], "subscribes": ["news"]},
    ],
}


async def run(folder, spec, on_status=lambda status: None):
    async with Laptop(folder / "home", cpus=4) as laptop:
        (status,) = await laptop.run([Order("demo", spec, str(folder))], on_status)
    return status


async def refuse(*_):
    raise RuntimeError("not allowed")


async def test_a_cancelled_caller_waits_for_its_thread():
    began, hurried, release = asyncio.Event(), asyncio.Event(), threading.Event()
    loop = asyncio.get_running_loop()

    def work():
        loop.call_soon_threadsafe(began.set)
        release.wait(60)
        raise OSError("of no interest by now")

    caller = asyncio.create_task(in_thread(work, on_cancel=hurried.set))
    await began.wait()
    caller.cancel()
    await hurried.wait()
    caller.cancel()
    await asyncio.wait([caller], timeout=0.01)
    assert not caller.done()
    release.set()
    await asyncio.wait([caller])
    assert caller.cancelled()


async def test_one_block_cannot_cancel_the_emptying_that_another_awaits(tmp_path):
    async with Laptop(tmp_path) as laptop:
        buffer, storage = laptop.record_store.buffer, laptop.processing.storage
        buffer.make_folder("old")
        buffer.discard("old")
        one, other = storage.empty_trash(), storage.empty_trash()
        one.cancel()
        await other
        assert buffer.trash() == []


@pytest.mark.parametrize("call", [(ProcessLauncher, "clear"), (ProcessLauncher, "release"), (Topics, "drop")])
async def test_a_refusal_to_tidy_is_only_logged(tmp_path, monkeypatch, caplog, call):
    monkeypatch.setattr(*call, refuse)
    assert (await run(tmp_path, QUEUED)).phase == "Succeeded"
    assert "could not be removed: not allowed" in caplog.text


async def test_streams_that_cannot_be_ended_are_shown_and_tried_again(tmp_path, monkeypatch):
    end, mended = Topics.end, tmp_path / "mended"

    async def end_and_say_so(*arguments):
        await end(*arguments)
        mended.touch()

    def mend(status):
        if status.reason == "QueueFault" and "not allowed" in status.message:
            monkeypatch.setattr(Topics, "end", end_and_say_so)

    monkeypatch.setattr(Topics, "end", refuse)
    tell, hear = QUEUED["stages"]
    waiting = hear | {"command": ["sh", "-c", 'until test -e "$0"; do sleep 0.02; done', str(mended)]}
    assert (await run(tmp_path, QUEUED | {"stages": [tell, waiting]}, mend)).phase == "Succeeded"


@pytest.mark.skipif(not os.access("/proc/self/fd", os.R_OK), reason="needs /proc to find a program's log")
@pytest.mark.parametrize("victim", ['"$PWD"', '"$(readlink /proc/$$/fd/1)"'], ids=["island", "log"])
async def test_a_program_that_removes_what_is_its_own_just_fails(tmp_path, victim):
    stage = {"name": "wild", "command": ["sh", "-c", f"rm -r {victim}; exit 3"], "outputs": {"data": {}}}
    status = await run(tmp_path, {"stages": [stage]})
    assert status.phase == "Failed"
    assert "exit code 3" in status.message


async def test_a_run_leaves_no_history_of_changes_in_the_database(tmp_path):
    await run(tmp_path, {"stages": [{"name": "only", "command": ["true"]}]})
    with closing(sqlite3.connect(tmp_path / "home/config.sqlite")) as database:
        assert database.execute("SELECT count(*) FROM changes").fetchall() == [(0,)]
