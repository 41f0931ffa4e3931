"""Takes one item after another from the worker's folder, which is its working folder."""

import gc
import importlib
import os
import re
import signal
import time
from contextlib import suppress
from pathlib import Path

from skerry_buffer.files import remove_tree
from skerry_engines.report_connection import ReportConnection
from skerry_engines.supervisor.follow import follow
from skerry_engines.supervisor.notes import MAIN
from skerry_engines.supervisor.program import Program, Signals
from skerry_engines.supervisor.subreaper import adopt_orphans
from skerry_model.engine import POD_ISLAND, EngineConfig, Outcome, Report
from skerry_model.handover import LOG, ORDER, STARTING, Order, Receipt, names_in

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.001, 0.1  # seconds between looks for the next item
_SHARED_MEMORY = Path("/dev/shm")
_MEMORY_EVENTS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")


class Worker:
    def __init__(self, grace: int) -> None:
        """An item has `grace` seconds between SIGTERM and SIGKILL."""
        self._grace = grace
        self._folder = Path.cwd()
        self._local_scratch = self._folder / "scratch"  # there only if the pod has a volume for it
        self._reports = ReportConnection(os.environ["SKERRY_REPORT_URL"], os.environ["SKERRY_REPORT_TOKEN"], timeout=1)
        self._signals = Signals()
        adopt_orphans()
        for record in (EngineConfig, Order, Outcome, Report):
            record.model_rebuild()  # or every item would

    def serve(self) -> None:
        """Returns once for each item: in that item's own process, with its island as the working folder."""
        (self._folder / STARTING).unlink()
        from_import = self._shared_memory_files()
        while True:
            self._reports.post(b"{}")  # makes the controller check the folder now, and not at its next poll
            engine = self._next_item()
            importlib.invalidate_caches()  # an input may be on the module path
            kills = _killed_for_memory()
            gc.collect()
            gc.freeze()  # or the item's collections would copy every page that it shares
            if not (item := os.fork()):
                self._become_item(engine)
                return
            code = self._follow(item, engine)
            if self._local_scratch.exists():
                remove_tree(self._local_scratch / engine)
            for path in self._shared_memory_files() - from_import:  # they would count against the next item's memory
                remove_tree(path)
            receipt = Receipt(code, _killed_for_memory() > kills)
            (self._folder / (engine + ORDER)).rename(self._folder / receipt.name(engine))

    def _shared_memory_files(self) -> set[Path]:
        """None on a laptop, where other programs use the same /dev/shm. A pod has its own."""
        return set(_SHARED_MEMORY.glob("*")) if self._folder == Path(POD_ISLAND) else set()

    def _next_item(self) -> str:
        began = time.monotonic()
        while True:
            names = names_in(self._folder)
            if engine := next((name for name in names if name + ORDER in names), None):
                names_in(self._folder / "in")  # so that the inputs of the item before are forgotten
                return engine
            if self._signals.wait(min(_LONGEST_PAUSE, _SHORTEST_PAUSE + (time.monotonic() - began) / 10)):
                os._exit(128 + signal.SIGTERM)

    def _become_item(self, engine: str) -> None:
        os.setpgid(0, 0)
        self._signals.close()
        self._reports.close()
        with (self._folder / (engine + LOG)).open("ab") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        island = self._folder / engine
        os.chdir(island)
        os.environ.update(Order.model_validate_json((self._folder / (engine + ORDER)).read_bytes()).env)
        os.environ["PWD"] = str(island)
        if self._local_scratch.exists():
            (self._local_scratch / engine).mkdir()
            remove_tree(island / "scratch")
            (island / "scratch").symlink_to(self._local_scratch / engine)

    def _follow(self, item: int, engine: str) -> int:
        with suppress(OSError):  # it has done so itself
            os.setpgid(item, item)
        with (self._folder / (engine + LOG)).open("ab") as log:
            program = Program(item, str(self._folder / engine), MAIN, self._signals, log.fileno(), grace=self._grace)
            code = follow(program)
        if program.stopped or program.finishing:  # with no receipt, since only the controller knows whether it asked
            os._exit(code)
        return code


def _killed_for_memory() -> int:
    """How many of the container's processes have been, where the kernel has not ended it whole."""
    for path in _MEMORY_EVENTS:
        with suppress(OSError):
            return sum(map(int, re.findall(rb"oom_kill (\d+)", Path(path).read_bytes())))
    return 0
