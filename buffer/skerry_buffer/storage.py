"""The interface between the controller and the data of its runs: islands, outputs and `keep` data."""

import asyncio
import logging
import os
import threading
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from skerry_buffer import imports, integrity, rescue
from skerry_buffer.buffer import Buffer, BufferFault
from skerry_buffer.claims import claims_under
from skerry_buffer.files import FEW, holds_files, remove_tree
from skerry_buffer.integrity import Published
from skerry_buffer.islands import Island, Prepared, SealReport
from skerry_buffer.layout import OutputId, RunId, StoredId
from skerry_buffer.operations import Discard, FileOperation, apply
from skerry_buffer.threads import in_thread
from skerry_buffer.worker_folder import WorkerFolder, find_items
from skerry_model.compiler.plan import Plan
from skerry_model.engine import FINISH_FILE, IslandConfig, Outcome
from skerry_model.events import Submission

T = TypeVar("T")

_log = logging.getLogger(__name__)
_TRASH_DELAY, _KUBELET_LAG = 0.1, 30  # seconds


class Storage:
    """Works on one buffer, in this process. It makes no decisions, and takes and returns IDs and records."""

    def __init__(
        self,
        buffer: Buffer,
        read_counters: Callable[[Path], dict[str, int]],
        release_claims: Callable[[list[str]], Awaitable[None]],
        *,
        has_claims: bool = False,
    ) -> None:
        """`has_claims` says that outputs may have claims of their own, which are released when they are discarded."""
        self._buffer, self._read_counters = buffer, read_counters
        self._release_claims, self._has_claims = release_claims, has_claims
        self.locate = buffer.locate
        self._emptying: asyncio.Task[None] | None = None
        self._trash_timer: asyncio.TimerHandle | None = None
        self._has_trash = False

    @property
    def boot(self) -> str:
        """Changes if data that was not flushed may have been lost."""
        return self._buffer.boot

    @property
    def protects_inputs(self) -> bool:
        """If not, a stage's inputs must be checked after it has run."""
        return self._buffer.mounts_inputs

    # Islands

    async def prepare_island(
        self, config: IslandConfig, globs: Sequence[str], *, fresh: bool, views: bool, read_only: bool
    ) -> Prepared:
        """Creates the island, and expands the globs in it. See `Island.create`."""
        island = Island(self._buffer, config)
        prepare = partial(island.prepare, globs, fresh=fresh, views=views, read_only=read_only)
        return await self._run(prepare, partial(island.is_quick_to_create, has_globs=bool(globs)))

    async def adopt_island(self, config: IslandConfig) -> Prepared:
        """Describes an island that was prepared before a restart."""
        island = Island(self._buffer, config)
        return await asyncio.to_thread(lambda: Prepared(inputs := island.inputs(), island.mounts(inputs), {}))

    async def write_private(self, config: IslandConfig, files: Mapping[str, bytes]) -> None:
        def write() -> None:
            for name, content in files.items():
                Island(self._buffer, config).write_private(name, content)

        await self._run(write)

    def signal(self, config: IslandConfig, name: str) -> None:
        """Creates an empty file that the engine watches for. It is there when this returns."""
        Island(self._buffer, config).write_private(name, b"")

    async def read_island_file(self, config: IslandConfig, name: str, limit: int) -> bytes:
        return await self._run(lambda: Island(self._buffer, config).read_file(name, limit))

    async def outcome(self, config: IslandConfig) -> tuple[Outcome | None, bool]:
        """What the engine reported at its end, and whether it had been asked to finish."""
        island = Island(self._buffer, config)
        return await self._run(lambda: (island.outcome(), os.path.lexists(island.path / FINISH_FILE)))

    async def counters(self, config: IslandConfig) -> dict[str, int]:
        return await self._run(lambda: self._read_counters(Island(self._buffer, config).path))

    async def seal(self, config: IslandConfig, *, failed: bool, finished: bool) -> SealReport:
        island = Island(self._buffer, config)
        return await self._run(
            partial(island.seal_and_check, failed=failed, finished=finished), island.is_quick_to_seal
        )

    async def drop_unflushed_kept_files(self, config: IslandConfig) -> None:
        await in_thread(Island(self._buffer, config).drop_empty_kept_files)

    async def import_path(self, config: IslandConfig, path: str, run: Submission, stopped: threading.Event) -> str:
        """Creates the island with this local file or folder as its output, and returns the digest."""

        def copy() -> str:
            island, importer = Island(self._buffer, config), imports.Importer(self._buffer)
            importer.stopped = stopped
            source = imports.find(self._buffer, imports.redirected(path, run.paths), run.folder)
            island.create({}, fresh=True)
            try:
                return importer.copy_in(source, island.path / "out" / "data")
            except OSError as error:
                raise BufferFault(str(error)) from None

        return await in_thread(copy, on_cancel=stopped.set)

    async def keep_product_record(self, config: IslandConfig, run: RunId, product: str, location: str) -> None:
        """Saves the record that a delivery left in its island. Raises ValueError if it is missing or damaged."""
        await in_thread(partial(Island(self._buffer, config).keep_product_record, run, product, location))

    def worker_folder(self, run: RunId, name: str) -> WorkerFolder:
        return WorkerFolder(self._buffer, run, name)

    def workers_by_item(self, run: RunId) -> dict[str, str]:
        return find_items(self._buffer, run)

    # Outputs

    async def apply(self, operations: Sequence[FileOperation], *, durably: bool = False) -> None:
        """Publishes, sets aside, rescues and discards data, in the order given."""
        quick = not durably and len(operations) <= FEW
        await self._run(partial(apply, self._buffer, operations, durably=durably), lambda: quick)
        if not self._trash_timer and any(isinstance(operation, Discard) for operation in operations):
            # The delay lets the next launches go first, and one pass serve many short stages.
            self._trash_timer = asyncio.get_running_loop().call_later(_TRASH_DELAY, self.empty_trash)

    async def existing(self, folders: Iterable[str]) -> set[str]:
        return await asyncio.to_thread(lambda: {each for each in folders if (self._buffer.root / each).is_dir()})

    async def make_durable(self, outputs: Sequence[Published], stopped: threading.Event) -> list[Published]:
        """Flushes and hashes the outputs, and returns those that were not found."""
        return await in_thread(partial(integrity.make_durable, self._buffer, outputs, stopped), on_cancel=stopped.set)

    async def first_damage(self, outputs: Sequence[Published]) -> str | None:
        return await in_thread(partial(integrity.first_damage, self._buffer, outputs))

    async def changed_input(self, folders: Mapping[str, str], inputs: Mapping[str, list[Published]]) -> str | None:
        return await in_thread(partial(integrity.changed_input, self._buffer, folders, inputs))

    async def sealed_files(self, folder: str, outputs: Sequence[Published]) -> bytes:
        return await in_thread(partial(integrity.sealed_files, self._buffer, folder, outputs))

    async def discard_damaged(self, run: RunId, plan: Plan, outputs: Collection[Published]) -> dict[Published, str]:
        """Returns the fault of each output that differs from its seal. `keep` data is rescued instead."""
        return await in_thread(partial(rescue.discard_damaged, self._buffer, run, plan, outputs))

    async def restore_from_product(self, location: str, target: OutputId, parts: Sequence[Published]) -> None:
        """Puts back an output that was freed on delivery, if its product is in the buffer and intact."""
        await in_thread(partial(integrity.restore_from_product, self._buffer, location, target, parts))

    async def claims_of_outputs(self, run: RunId) -> dict[StoredId, list[str]]:
        """For each output of any run of the block, the claims that hold its data."""
        root = self._buffer.root
        return await asyncio.to_thread(
            lambda: {
                StoredId(str(output.relative_to(root))): [claim for _, claim in claims_under(self._buffer, output)]
                for output in (root / run.block_folder).glob("*/data/*")
            }
        )

    # Runs and blocks. `keep` data is always rescued first.

    async def clean_up_run(self, run: RunId, plan: Plan, *, succeeded: bool) -> None:
        """Discards its islands, and after a success, the outputs that it did not take over from earlier runs."""
        if earlier := range(1, run.run if succeeded else 0):
            await in_thread(partial(rescue.rescue, self._buffer, plan, run, earlier, unpublished=False))
        folders = [*(f"{run.block_folder}/{number}/data" for number in earlier), f"{run.folder}/islands"]
        await self.apply([Discard(StoredId(folder)) for folder in folders])
        await self.empty_trash()

    async def abandon_run(self, run: RunId, plan: Plan, succeeded: Collection[str]) -> None:
        """For a run whose history was lost. `succeeded` has the instances that are known to have succeeded."""
        await in_thread(partial(rescue.carry_over, self._buffer, plan, run, succeeded))
        await in_thread(partial(rescue.rescue, self._buffer, plan, run, [run.run], unpublished=False))
        await self.apply([Discard(StoredId(f"{run.folder}/islands"))])

    async def rescue_unrecorded(self, run: RunId) -> None:
        await in_thread(partial(rescue.rescue_unrecorded, self._buffer, run))

    async def rescue_no_longer_kept(self, run: RunId, before: Plan, after: Plan) -> None:
        await in_thread(partial(rescue.rescue_no_longer_kept, self._buffer, before, after, run))

    async def rescue_notes(self, run: RunId) -> list[str]:
        return await self._run(partial(rescue.rescue_notes, self._buffer, run))

    def has_block(self, run: RunId) -> bool:
        return (self._buffer.root / run.block_folder).exists()

    async def delete_block(self, last: RunId, plan: Plan | None) -> None:
        """Removes all but its products. Without a plan, any of its data may be `keep` data, so all is rescued."""
        if plan:
            await in_thread(partial(rescue.rescue, self._buffer, plan, last, range(1, last.run + 1), unpublished=True))
        else:
            await self.rescue_unrecorded(last)
        await self.apply([Discard(StoredId(last.block_folder))])
        await self.empty_trash()
        if plan and self._buffer.mounted:
            loop = asyncio.get_running_loop()
            loop.call_later(_KUBELET_LAG, loop.run_in_executor, None, self._remove_if_empty, last.block_folder)

    def _remove_if_empty(self, folder: str) -> None:
        """The kubelet makes the folders that a pod mounts, even if that pod was deleted a moment ago."""
        if not holds_files(self._buffer.root / folder):
            remove_tree(self._buffer.root / folder)

    def empty_trash(self) -> asyncio.Future[None]:
        """Frees discarded data in the background. The future is done once all that was discarded so far is gone."""
        if self._trash_timer:
            self._trash_timer.cancel()
            self._trash_timer = None
        self._has_trash = True
        if self._emptying is None or self._emptying.done():
            self._emptying = asyncio.create_task(self._keep_emptying())
        return asyncio.shield(self._emptying)  # all blocks share it, so none may cancel it

    async def _keep_emptying(self) -> None:
        while self._has_trash:
            self._has_trash = False
            await self._release_claims(await asyncio.to_thread(self._empty_except_claims))

    def _empty_except_claims(self) -> list[str]:
        """A claim that a crash leaves behind here is still deleted with its block, which owns it."""
        try:
            trash = self._buffer.trash()
            claims = [claim for each in trash if self._has_claims for _, claim in claims_under(self._buffer, each)]
            self._buffer.empty_trash(trash)
        except Exception as error:  # no result depends on it
            _log.warning("discarded data could not be removed: %s", error)
            return []
        return claims

    async def _run(self, work: Callable[[], T], is_quick: Callable[[], bool] = lambda: True) -> T:
        """On a laptop, quick work is faster inline than in a thread. A cluster's volume may stall."""
        return work() if not self._buffer.mounted and is_quick() else await in_thread(work)
