"""The Processing Controller: begins, recovers and deletes blocks, giving each a controller of its own."""

import time
from contextlib import suppress
from functools import partial
from typing import Any

from skerry_config_db import Delete, Lease, Write, keys
from skerry_model.compiler.block import check_storage, compile_block
from skerry_model.events import AnyEvent, Begun, Submission
from skerry_model.problems import Invalid
from skerry_model.spec.models import without_controls
from skerry_model.status import BlockStatus
from skerry_operator.controller.block import BlockController
from skerry_operator.controller.catalogue import note_last_products
from skerry_operator.controller.file_operations import apply_file_operations
from skerry_operator.controller.integrity import first_damage
from skerry_operator.controller.journal import Journal
from skerry_operator.controller.reruns import what_to_keep
from skerry_operator.controller.rescue import rescue, rescue_no_longer_kept
from skerry_operator.controller.scheduling.history import History
from skerry_operator.controller.site import Site
from skerry_operator.core.decider import recover
from skerry_operator.core.effects import Discard, FileOperation
from skerry_operator.core.fold import replay
from skerry_operator.core.names import RunNames, digest
from skerry_operator.core.observations import OutputDamaged
from skerry_operator.core.outputs import all_held
from skerry_operator.launchers.threads import in_thread


def changed_fields(run: Submission, spec: dict[str, Any]) -> list[str]:
    """The fields, other than the controls, in which this spec is not the one that the run was given."""
    before, after = without_controls(run.spec), without_controls(spec)
    return sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))


class ProcessingController:
    def __init__(self, site: Site) -> None:
        self.site = site

    async def submission(self, name: str) -> Submission | None:
        return await self.site.record_store.get(keys.spec(name), Submission)

    async def begin(self, name: str, uid: str, spec: dict[str, Any], fence: Lease, **local: Any) -> Submission:
        """Records a new run, in place of the block's last, which must have ended. Raises Invalid.

        A spec with `rerun` keeps what it can of that last run. `local` gives the submission's folder and paths.
        """
        record_store, plan = self.site.record_store, compile_block(name, spec)
        if (storage := self.site.storage) and (problems := list(check_storage(plan, storage))):
            raise Invalid(problems)
        run = plan.spec.rerun.run if plan.spec.rerun else 1
        stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        products = f"{self.site.products}/{name}/{stamp}-{digest([uid, run], 6)}"
        submission = Submission(
            name=name,
            uid=uid,
            run=run,
            spec=spec,
            products=products,
            storage=storage,
            boot=self.site.buffer.boot,
            **local,
        )

        kept = {}
        if (last := await self.submission(name)) and last.uid == uid:
            state = replay([event async for commit, _ in Journal(record_store, last).history() for event in commit])
            kept = await in_thread(lambda: what_to_keep(self.site.buffer, state, plan))
            await in_thread(lambda: rescue_no_longer_kept(self.site.buffer, state.plan, plan, state.names))
        folder = RunNames.of(submission).folder
        status = BlockStatus(name=name, uid=uid, run=run, phase="Pending", waits_for=plan.depends_on)
        writes: list[Write] = [Delete(prefix, prefix=True) for prefix in keys.prefixes(name)]
        writes += [
            await record_store.put(keys.spec(name), submission, folder),
            await record_store.put(keys.status(name), status, folder),
        ]
        await Journal(record_store, submission).start(
            Begun(at=time.time(), submission=submission, kept=kept), fence, writes
        )
        await record_store.store.flush()  # or after a power cut, a later run could take this one's number and folder
        return submission

    async def amend(self, submission: Submission, fence: Lease, **fields: str | None) -> Submission:
        """Records what has changed around a run."""
        amended, record_store = submission.model_copy(update=fields), self.site.record_store
        await record_store.commit(
            [await record_store.put(keys.spec(amended.name), amended, RunNames.of(amended).folder)], fence
        )
        return amended

    async def refuse(self, status: BlockStatus, fence: Lease) -> None:
        """Records that a block is invalid, for those that depend on it."""
        folder = RunNames(status.name, status.uid, 0).folder
        await self.site.record_store.commit(
            [await self.site.record_store.put(keys.status(status.name), status, folder)], fence
        )

    async def take_up(self, submission: Submission, fence: Lease) -> BlockController | None:
        """A controller that goes on from the run's last event, new or not. None if nothing is left to do."""
        journal = Journal(self.site.record_store, submission)
        if (commits := await journal.load()) is None:
            return None
        if self.site.buffer.mounted:  # a laptop's database is lost only with its buffer
            with suppress(OSError):  # the block itself says that the buffer is full
                await journal.archive_beginning()
        history = await self.site.record_store.get(keys.history(submission.name), History)
        damage = await self._damage(submission, commits)
        controller = BlockController(self.site, journal, commits, fence, history or History())
        controller.state.submission = submission  # its events know nothing of a restore since
        if damage:
            controller.observe(OutputDamaged(damage))
        return controller

    async def can_go_on(self, submission: Submission) -> bool:
        """Whether a run that was cut off left the buffer as its record says. If not, a rerun keeps what it can."""
        commits = await Journal(self.site.record_store, submission).load()
        return commits is None or await self._damage(submission, commits) is None

    async def _damage(self, submission: Submission, commits: list[list[AnyEvent]]) -> str | None:
        buffer = self.site.buffer
        restarted = submission.boot not in (None, buffer.boot)
        if not restarted and (buffer.mounted or (not commits[1:] and isinstance(commits[0][0], Begun))):
            return None  # an operator has only been restarted, or the run is new
        context = recover(commits, time.time())
        state = context.state
        if restarted and not buffer.mounted and not state.has_keep:  # its last commits may have been lost
            return "the machine has restarted since it was cut off; rerun the block"
        await apply_file_operations(
            self.site, [each for each in context.unfinished if isinstance(each, FileOperation)], durably=state.has_keep
        )
        return await in_thread(partial(first_damage, buffer, all_held(state)))

    async def delete(self, name: str, fence: Lease, *, keep_history: bool = False) -> None:
        """Removes all of an ended block but its products. The keys go last, so that this can be repeated."""
        if last := await self.submission(name):
            await note_last_products(self.site.record_store, last)
            names = RunNames.of(last)
            plan = compile_block(name, last.spec)
            # An earlier run may have had another spec.
            if last.run > 1 or plan.spec.queues or any(task.program.kind == "stream" for task in plan.root.walk()):
                await self.site.topics.remove(names)
            await in_thread(lambda: rescue(self.site.buffer, plan, names, range(1, last.run + 1), unpublished=True))
            await apply_file_operations(self.site, [Discard(names.block_folder)])
            await self.site.empty_trash()
            if self.site.buffer.mounted:
                self.site.remove_empty_folder_later(names.block_folder)
        await self.forget(name, fence, keep_history=keep_history)

    async def forget(self, name: str, fence: Lease, *, keep_history: bool = False) -> None:
        """Removes a block's keys, and leaves its folder."""
        history = [] if keep_history else [Delete(keys.history(name))]
        await self.site.record_store.commit(
            [*history, *(Delete(each, prefix=True) for each in keys.prefixes(name))], fence
        )
