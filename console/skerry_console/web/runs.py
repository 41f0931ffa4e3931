"""Starts blocks. On a laptop this process runs them. On a cluster the operator does."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from skerry_client import Client, Refused
from skerry_client.backend import OnStatus
from skerry_console.web.drafts import NAME
from skerry_model.compiler.manifest import read_manifests
from skerry_model.status import BlockStatus

_log = logging.getLogger(__name__)


class _HandedOver(Exception):
    """The cluster has the block, so there is no need to follow it."""


class Runs:
    def __init__(self, client: Client, folder: Path) -> None:
        self._client, self._folder = client, folder
        self._threads: dict[threading.Thread, set[str]] = {}

    @property
    def own(self) -> list[str]:
        """The blocks that this process is running."""
        return sorted(name for names in list(self._threads.values()) for name in names.copy())

    def submit(self, manifest: bytes) -> list[str]:
        names = [each.name for each in read_manifests(manifest, NAME)]
        # A manifest's relative paths start from its folder, so the file must stay there until it has been read.
        with NamedTemporaryFile(dir=self._folder, prefix=".skerry-", suffix=".yaml") as file:
            file.write(manifest)
            file.flush()
            self._start(names, lambda on_status: self._client.run(file.name, on_status=on_status))
        return names

    def rerun(self, block: str, *, failed: bool, from_stage: str | None) -> list[str]:
        if failed and from_stage:
            raise Refused("rerun what failed, or from a stage, but not both")
        self._start(
            [block],
            lambda on_status: self._client.rerun(block, failed=failed, from_stage=from_stage, on_status=on_status),
        )
        return [block]

    def cancel_own(self) -> None:
        for name in self.own:
            with suppress(Refused):  # it has been deleted
                self._client.cancel(name)
        for thread in list(self._threads):
            thread.join()

    def _start(self, names: list[str], run: Callable[[OnStatus], object]) -> None:
        """Returns once the blocks have started, or raises the error that prevented it."""
        begun: Future[None] = Future()
        live: set[str] = set()

        def on_status(status: BlockStatus) -> None:
            if not begun.done():
                live.update(() if self._client.on_cluster else names)
                begun.set_result(None)
            if self._client.on_cluster:
                raise _HandedOver
            if status.ended:
                live.discard(status.name)

        def run_to_end() -> None:
            try:
                with suppress(_HandedOver):
                    run(on_status)
            except Exception as fault:
                if begun.done():
                    _log.exception("%s was cut off", ", ".join(names))
                else:
                    begun.set_exception(fault)
            finally:
                del self._threads[thread]

        thread = threading.Thread(target=run_to_end, name="run", daemon=True)
        self._threads[thread] = live
        thread.start()
        begun.result()
