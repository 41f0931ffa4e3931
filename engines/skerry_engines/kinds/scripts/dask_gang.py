"""Preloaded by the Dask scheduler, in an image that may hold nothing of Skerry: reports when all have joined."""

import os
from pathlib import Path

from distributed import Scheduler
from distributed.diagnostics.plugin import SchedulerPlugin


class Gang(SchedulerPlugin):
    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        if len(scheduler.workers) >= int(os.environ["SKERRY_WORKERS"]):
            draft = Path(".skerry/dask-ready.draft")
            draft.write_text(f"{scheduler.address}\n")
            draft.replace(".skerry/dask-ready")


def dask_setup(scheduler: Scheduler) -> None:
    scheduler.add_plugin(Gang())
    if "SKERRY_DASHBOARD" in os.environ:
        Path(".skerry/dask-dashboard").write_text(str(vars(scheduler.http_server)["port"]))
