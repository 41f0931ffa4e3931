"""Runs an engine's members as one: they start together, and the end of any that matters ends them all."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from skerry_engines.kinds import members
from skerry_engines.supervisor.notes import WAITING_FOR_WRITERS
from skerry_operator.launchers.launcher import Ending, Job, Runner, Seat

_TEARDOWN_GRACE = 1
_LAST_WORD = 3  # seconds in which the first member may still say why another ended
_REPLACEMENTS = 5  # of one member


class Gang:
    def __init__(
        self,
        launcher: Runner,
        job: Job,
        machines: list[str],
        *,
        adopt: bool,
        changed: Callable[[], None],
        drain: Callable[[], None],
    ) -> None:
        """`drain` tells the other members, through the island, that the first has succeeded."""
        self._launcher, self._job, self._drain = launcher, job, drain
        self._draining = False
        found = members(
            job.engine, python=launcher.python, local=launcher.local, supervisor=launcher.supervisor(job.engine)
        )
        self.seats = [Seat(member, machine, adopt, changed) for member, machine in zip(found, machines, strict=True)]

    def stop(self, grace: int) -> None:
        """The first member is told. The others work on for as long as it does."""
        for seat in self.seats if self._draining else self.seats[:1]:
            seat.stop(grace)

    async def run(self) -> Ending:
        if len(self.seats) == 1:
            return await self._launcher.run(self._job, self.seats[0])
        async with asyncio.TaskGroup() as group:
            tasks = {group.create_task(self._keep(seat)): seat for seat in self.seats}
            main, *others = tasks
            first_fault = await self._first_fault(main, others)
            if first_fault and first_fault.result().cause != "CannotStart":
                await asyncio.wait([main], timeout=_LAST_WORD)
            finished = main.done()
            succeeded = finished and main.result().code == 0 and (main.result().vanished or not main.result().cause)
            if succeeded and self.seats[0].grace is None:
                await self._let_writers_finish({task: tasks[task] for task in others})
            for seat in self.seats:
                seat.stop(_TEARDOWN_GRACE)

        if succeeded:
            for task in others:
                ending, member = task.result(), tasks[task].member
                if ending.cut_short or (ending.cause == "Lost" and not ending.vanished and not member.replaceable):
                    return replace(ending, message=f"its member {member.name}: {ending.message}")
            return main.result()
        # The first member sees only that another is gone. That one's own ending says why.
        for task in others:
            if task.result().cause in ("Lost", "OutOfMemory") and not tasks[task].member.replaceable:
                first_fault, finished = task, finished and main.result().cause != "Error"
                break
        blamed = main if finished or first_fault is None else first_fault
        if blamed is main:
            return main.result()
        return replace(blamed.result(), message=f"its member {tasks[blamed].member.name}: {blamed.result().message}")

    async def _let_writers_finish(self, others: dict[asyncio.Task[Ending], Seat]) -> None:
        self._draining = True
        with suppress(OSError):  # the buffer is full, which fails the attempt
            with suppress(FileExistsError):  # they were told before a restart of the operator
                self._drain()
            awaited = []
            for task, seat in others.items():
                seat.nudge.set()
                if seat.member.runs_users_code and (seat.running or seat.adopt):
                    awaited.append(task)
            if awaited:
                await asyncio.wait(awaited)

    @staticmethod
    async def _first_fault(
        main: asyncio.Task[Ending], others: list[asyncio.Task[Ending]]
    ) -> asyncio.Task[Ending] | None:
        pending = {main, *others}
        while not main.done():
            done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
            if fault := next((task for task in others if task in done and task.result().cause), None):
                return fault
        return None

    async def _keep(self, seat: Seat) -> Ending:
        """Runs the member, again and again if it can be replaced alone."""
        for _ in range(_REPLACEMENTS + 1):
            ending = await self._launcher.run(self._job, seat)
            if not seat.member.replaceable or ending.cause == "CannotStart" or ending.cut_short:
                return ending
            if (
                seat.grace is None and not self._draining
            ):  # a worker also ends when its scheduler does, just before the engine's end
                await seat.rest(1)
            program_has_ended = (self.seats[0].waits or ("",))[0] == WAITING_FOR_WRITERS
            if seat.grace is not None or self._draining or program_has_ended:
                return replace(ending, cause=None) if program_has_ended else ending
            seat.adopt, seat.machine = False, None
        return replace(
            ending, cause=ending.cause or "Error", message=f"{ending.message}, after {_REPLACEMENTS} replacements"
        )
