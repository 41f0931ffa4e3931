"""Runs an engine's members as one: they start together, and the end of any that matters ends them all."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from typing import Any

from skerry_engines.kinds import Member, members
from skerry_engines.supervisor.notes import WAITING_FOR_WRITERS
from skerry_operator.launchers.launcher import Job, Launcher, MemberExit, MemberHandle

_TEARDOWN_GRACE = 1
_MAIN_EXIT_GRACE = 3  # seconds in which the first member may still say why another ended
_REPLACEMENTS = 5  # of one member


class Gang:
    def __init__(
        self,
        launcher: Launcher,
        run_member: Callable[[Job, MemberHandle], Coroutine[Any, Any, MemberExit]],
        job: Job,
        machines: list[str],
        *,
        adopt: bool,
        changed: Callable[[], None],
        drain: Callable[[], None],
    ) -> None:
        """`run_member` is the launcher's or a pool's. `drain` tells the others that the first has succeeded."""
        self._run_member, self._job, self._drain = run_member, job, drain
        self._draining = False
        self._replaced: MemberExit | None = None
        """The last loss of a member that can be replaced alone."""
        # A claim may be one that only a single node can mount.
        self._stays = len(set(machines)) == 1 and any(mount.claim for mount in job.mounts)
        found = members(
            job.engine, python=launcher.python, local=launcher.shares_host, supervisor=launcher.supervisor(job.engine)
        )
        self.handles = [
            MemberHandle(member, machine, adopt, changed) for member, machine in zip(found, machines, strict=True)
        ]

    def stop(self, grace: int) -> None:
        """Signals the first member. The others keep running for as long as it does."""
        for handle in self.handles if self._draining else self.handles[:1]:
            handle.stop(grace)

    async def run(self) -> MemberExit:
        if len(self.handles) == 1:
            return await self._run_member(self._job, self.handles[0])
        async with asyncio.TaskGroup() as group:
            tasks = {group.create_task(self._run_and_replace(handle)): handle for handle in self.handles}
            main, *others = tasks
            first_fault = await self._first_fault(main, others)
            if first_fault and first_fault.result().cause != "CannotStart":
                await asyncio.wait([main], timeout=_MAIN_EXIT_GRACE)
            finished = main.done()
            succeeded = finished and main.result().code == 0 and (main.result().unobserved or not main.result().cause)
            asked_to_stop = self.handles[0].grace is not None
            if succeeded and not asked_to_stop:
                await self._let_writers_finish({task: tasks[task] for task in others})
            for handle in self.handles:
                handle.stop(_TEARDOWN_GRACE)

        if succeeded:
            for task in others:
                ended, member = task.result(), tasks[task].member
                # One that runs none of the user's code was not waited for, and writes no output.
                if (ended.cut_short and member.runs_users_code) or (_is_loss(ended) and not member.replaceable):
                    return _of_member(member, ended)
            return main.result()
        # The first member sees only that another is gone. That one's own exit says why.
        failed = main.result().cause == "Error" or main.result().unobserved
        for task in others if failed or not finished else ():
            ended, member = task.result(), tasks[task].member
            if (_is_loss(ended) or ended.cause == "OutOfMemory") and not member.replaceable:
                return _of_member(member, ended)
        if first_fault and not finished:
            return _of_member(tasks[first_fault].member, first_fault.result())
        # What a lost worker held, such as scattered data, cannot always be computed again.
        return self._replaced if self._replaced and failed and not asked_to_stop else main.result()

    async def _let_writers_finish(self, others: dict[asyncio.Task[MemberExit], MemberHandle]) -> None:
        self._draining = True
        with suppress(OSError):  # the buffer is full, which fails the attempt
            with suppress(FileExistsError):  # they were notified before a restart of the operator
                self._drain()
            awaited = []
            for task, handle in others.items():
                handle.wakeup.set()
                if handle.member.runs_users_code and (handle.running or handle.adopt):
                    awaited.append(task)
            if awaited:
                await asyncio.wait(awaited)

    @staticmethod
    async def _first_fault(
        main: asyncio.Task[MemberExit], others: list[asyncio.Task[MemberExit]]
    ) -> asyncio.Task[MemberExit] | None:
        pending = {main, *others}
        while not main.done():
            done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
            if fault := next((task for task in others if task in done and _is_fault(task.result())), None):
                return fault
        return None

    async def _run_and_replace(self, handle: MemberHandle) -> MemberExit:
        """Runs the member, and restarts it if it can be replaced alone."""
        for _ in range(_REPLACEMENTS + 1):
            ended = await self._run_member(self._job, handle)
            if not handle.member.replaceable or ended.cause == "CannotStart" or ended.cut_short:
                return ended
            if _is_loss(ended):
                self._replaced = _of_member(handle.member, ended)
            # A worker also ends when its scheduler does, just before the engine's end.
            if handle.grace is None and not self._draining:
                await handle.wait_for_wakeup(1)
            program_has_ended = (self.handles[0].waits or ("",))[0] == WAITING_FOR_WRITERS
            if handle.grace is not None or self._draining or program_has_ended:
                return replace(ended, cause=None) if program_has_ended else ended
            handle.adopt, handle.machine = False, handle.machine if self._stays else None
        return replace(
            ended, cause=ended.cause or "Error", message=f"{ended.message}, after {_REPLACEMENTS} replacements"
        )


def _is_loss(ended: MemberExit) -> bool:
    """Whether the member was taken away before it had ended by itself."""
    return ended.cause == "Lost" and not ended.unobserved


def _is_fault(ended: MemberExit) -> bool:
    return bool(ended.code if ended.unobserved else ended.cause)


def _of_member(member: Member, ended: MemberExit) -> MemberExit:
    """Only the first member's exit code can prove the success of an engine whose pods are gone."""
    return replace(ended, message=f"its member {member.name}: {ended.message}", unobserved=False)
