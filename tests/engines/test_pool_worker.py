"""A pool's worker frees the shared memory that an item leaves in a pod, and touches none on a laptop."""

import os
import subprocess
import sys

import pytest

from skerry_model.handover import ORDER, STARTING, Order
from tests.waiting import wait_until

WORKER = """
import pathlib, sys
from skerry_engines.pool import worker
worker.POD_ISLAND, worker._SHARED_MEMORY = sys.argv[1], pathlib.Path(sys.argv[2])
worker.ReportConnection.post = lambda *_: None
worker.Worker(1).serve()
pathlib.Path(sys.argv[2], ".of-the-item").write_text("data")
"""


@pytest.mark.parametrize(("in_a_pod", "left"), [(True, {"of-the-import"}), (False, {"of-the-import", ".of-the-item"})])
def test_shared_memory_after_an_item(tmp_path, in_a_pod, left):
    folder, memory = tmp_path / "worker", tmp_path / "shm"
    (folder / "item").mkdir(parents=True)
    (folder / "in").mkdir()
    (folder / STARTING).touch()
    (order := folder / f"item{ORDER}").write_text(Order(env={}).model_dump_json())
    memory.mkdir()
    (memory / "of-the-import").touch()
    env = os.environ | {"SKERRY_REPORT_URL": "http://127.0.0.1:9/", "SKERRY_REPORT_TOKEN": "unused"}
    command = [sys.executable, "-c", WORKER, folder if in_a_pod else "/island", memory]
    with subprocess.Popen(command, cwd=folder, env=env) as worker:
        try:
            wait_until(lambda: not order.exists())
        finally:
            worker.kill()
    assert {each.name for each in memory.iterdir()} == left
