"""The Processing Controller: begins, recovers and deletes blocks, giving each a controller of its own."""

import time
from contextlib import suppress
from functools import partial
from typing import Any

from skerry_buffer import PRODUCTS
from skerry_buffer.operations import FileOperation
from skerry_buffer.storage import Storage
from skerry_config_db import Delete, Lease, Write, keys
from skerry_model.compiler.block import check_storage, compile_block
from skerry_model.digests import digest
from skerry_model.events import AnyEvent, Begun, Submission
from skerry_model.problems import Invalid
from skerry_model.spec.models import without_controls
from skerry_model.status import BlockStatus
from skerry_model.storage import StorageOptions
from skerry_operator.controller.block import BlockController, OnCommit
from skerry_operator.controller.catalogue import note_last_products
from skerry_operator.controller.journal import Journal
from skerry_operator.controller.record_store import RecordStore
from skerry_operator.controller.reruns import what_to_keep
from skerry_operator.controller.scheduling.history import History
from skerry_operator.controller.topics import Topics
from skerry_operator.core.decider import recover
from skerry_operator.core.fold import replay
from skerry_operator.core.names import RunNames
from skerry_operator.core.observations import OutputDamaged
from skerry_operator.core.outputs import all_held
from skerry_operator.launchers.launcher import Launcher
from skerry_operator.launchers.reports import Reports
from skerry_operator.scheduler.scheduler import Scheduler


def changed_fields(run: Submission, spec: dict[str, Any]) -> list[str]:
    """The fields, other than the controls, in which this spec is not the one that the run was given."""
    before, after = without_controls(run.spec), without_controls(spec)
    return sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))


class ProcessingController:
    def __init__(
        self,
        record_store: RecordStore,
        storage: Storage,
        launcher: Launcher,
        topics: Topics,
        scheduler: Scheduler,
        reports: Reports,
        *,
        start_deadline: float = 300,
        offered: StorageOptions | None = None,
        products: str = PRODUCTS,
        on_commit: OnCommit = lambda *_: None,
    ) -> None:
        """`offered` is what a cluster's outputs can ask for. `products` is a folder of the buffer, or a URL."""
        self.record_store, self.storage, self.scheduler = record_store, storage, scheduler
        self._launcher, self._topics, self._offered, self._products = launcher, topics, offered, products
        self._new_controller = partial(
            BlockController, record_store, storage, launcher, topics, scheduler, reports, start_deadline, on_commit
        )

    async def submission(self, name: str) -> Submission | None:
        return await self.record_store.get(keys.spec(name), Submission)

    async def begin(self, name: str, uid: str, spec: dict[str, Any], fence: Lease, **local: Any) -> Submission:
        """Records a new run, in place of the block's last, which must have ended. Raises Invalid.

        A spec with `rerun` keeps what it can of that last run. `local` gives the submission's folder and paths.
        """
        record_store, plan = self.record_store, compile_block(name, spec)
        if self._offered and (problems := list(check_storage(plan, self._offered))):
            raise Invalid(problems)
        run = plan.spec.rerun.run if plan.spec.rerun else 1
        stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        products = f"{self._products}/{name}/{stamp}-{digest([uid, run], 6)}"
        submission = Submission(
            name=name,
            uid=uid,
            run=run,
            spec=spec,
            products=products,
            storage=self._offered,
            boot=self.storage.boot,
            **local,
        )

        kept = {}
        if (last := await self.submission(name)) and last.uid == uid:
            state = replay([event async for commit, _ in Journal(record_store, last).history() for event in commit])
            kept = await what_to_keep(
                self.storage, record_store.files, state, plan, check_sources=not self._launcher.runs_images
            )
            await self.storage.rescue_no_longer_kept(state.names, state.plan, plan)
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
        amended, record_store = submission.model_copy(update=fields), self.record_store
        await record_store.commit(
            [await record_store.put(keys.spec(amended.name), amended, RunNames.of(amended).folder)], fence
        )
        return amended

    async def refuse(self, status: BlockStatus, fence: Lease) -> None:
        """Records that a block is invalid, for those that depend on it."""
        folder = RunNames(status.name, status.uid, 0).folder
        await self.record_store.commit([await self.record_store.put(keys.status(status.name), status, folder)], fence)

    async def controller_for(self, submission: Submission, fence: Lease) -> BlockController | None:
        """A controller that continues from the run's last event, new or not. None if nothing is left to do."""
        journal = Journal(self.record_store, submission)
        if (commits := await journal.load()) is None:
            return None
        if self.record_store.files.outlasts_database:
            with suppress(OSError):  # the block itself says that the buffer is full
                await journal.archive_beginning()
        history = await self.record_store.get(keys.history(submission.name), History)
        damage = await self._damage(submission, commits)
        controller = self._new_controller(journal, commits, fence, history or History())
        controller.state.submission = submission  # its events know nothing of a restore since
        if damage:
            controller.observe(OutputDamaged(damage))
        return controller

    async def can_resume(self, submission: Submission) -> bool:
        """Whether a run that was cut off left the buffer as its record says. If not, a rerun keeps what it can."""
        commits = await Journal(self.record_store, submission).load()
        return commits is None or await self._damage(submission, commits) is None

    async def _damage(self, submission: Submission, commits: list[list[AnyEvent]]) -> str | None:
        adopts = self._launcher.survives_restart
        restarted = submission.boot not in (None, self.storage.boot)
        if not restarted and (adopts or (not commits[1:] and isinstance(commits[0][0], Begun))):
            return None  # an operator has only been restarted, or the run is new
        context = recover(commits, time.time())
        state = context.state
        if restarted and not adopts and not state.has_keep:  # its last commits may have been lost
            return "the machine has restarted since it was cut off; rerun the block"
        await self.storage.apply(
            [each for each in context.unfinished if isinstance(each, FileOperation)], durably=state.has_keep
        )
        return await self.storage.first_damage(all_held(state))

    async def delete(self, name: str, fence: Lease, *, keep_history: bool = False) -> None:
        """Removes all of an ended block but its products. The keys go last, so that this can be repeated."""
        if last := await self.submission(name):
            await note_last_products(self.record_store, last)
            names = RunNames.of(last)
            plan = compile_block(name, last.spec)
            # An earlier run may have had another spec.
            if last.run > 1 or plan.spec.queues or any(task.program.kind == "stream" for task in plan.root.walk()):
                await self._topics.remove(names)
            await self.storage.delete_block(names, plan)
        await self.forget(name, fence, keep_history=keep_history)

    async def forget(self, name: str, fence: Lease, *, keep_history: bool = False) -> None:
        """Removes a block's keys, and leaves its folder."""
        history = [] if keep_history else [Delete(keys.history(name))]
        await self.record_store.commit([*history, *(Delete(each, prefix=True) for each in keys.prefixes(name))], fence)
