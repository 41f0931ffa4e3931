"""One block's account with the scheduler. It turns the core's effects into requests, and grants into observations."""

import itertools
import math
from bisect import insort
from collections import Counter
from collections.abc import Callable, Iterable

from skerry_operator.controller.scheduling.attachments import Attachments, tie_to_storage
from skerry_operator.controller.scheduling.estimates import GUESS, Estimates
from skerry_operator.controller.scheduling.history import History
from skerry_operator.controller.scheduling.late_starts import LateStarts
from skerry_operator.controller.scheduling.locality import Locality
from skerry_operator.core import effects
from skerry_operator.core.observations import Admitted, Observation, Preempted, Refused
from skerry_operator.core.state import Instance, State
from skerry_operator.scheduler.machines import ANYWHERE, SHARED
from skerry_operator.scheduler.queue import BY_RANK, remove_ranked
from skerry_operator.scheduler.requests import Allocation, Assignment, Part, Request, Runtime
from skerry_operator.scheduler.scheduler import Scheduler

_MAX_LEAD = 3600  # seconds by which a long path can put a request ahead of an older block's
_arrivals = itertools.count()


class Account:
    def __init__(
        self,
        scheduler: Scheduler,
        observe: Callable[[Observation], None],
        priority: int = 0,
        max_engines: int | None = None,
        *,
        realtime: bool = False,
        state: State | None = None,
        history: History | None = None,
    ) -> None:
        """The state and the history are only read."""
        self._scheduler, self._observe, self._state = scheduler, observe, state
        self.priority, self._max_engines, self.realtime = priority, max_engines, realtime
        self._estimates = estimates = Estimates(state, history or History()) if state else None
        self._locality = Locality(estimates, scheduler.occupancy) if estimates else None
        self._late_starts = LateStarts(estimates) if estimates and not realtime else None
        self._attachments = Attachments(state, scheduler.occupancy)
        self.holdings: dict[str, Allocation] = {}
        self.waiting: dict[str, Request] = {}
        """By ticket. Each is in one of the next three, or has been submitted."""
        self._delayed: dict[Instance, dict[str, Request]] = {}  # by the stage that starts late
        self._backlog: list[Request] = []  # held back by the block's maxParallel
        self._locked_out: dict[str, Request] = {}  # their ReadWriteOnce claim is in use where they cannot run
        self._submitted = 0  # engines
        self._review_at = math.inf
        """When the late starts are next worked out."""

    def take(self, effect: effects.Admission) -> None:
        """`Scheduler.schedule` must follow."""
        self._scheduler.notify(self)
        match effect:
            case effects.Request():
                self._ask(effect)
            case effects.Withdraw() if effect.ticket in self.waiting:
                self._scheduler.withdraw(self.waiting[effect.ticket])
                self._drop(effect.ticket)
            case effects.Occupy():
                millicpus = self._scheduler.occupancy.total["cpu"]
                [part] = self._scheduler.policy.parts([effect.engine], millicpus, realtime=self.realtime)
                self._hold(effect.engine.instance, part, effect.machines, effect.engine.instance)
            case effects.Vacate() if allocation := self.holdings.pop(effect.instance, None):
                self._scheduler.release(allocation, effect.lost_on)
                self._attachments.detach(effect.instance)
                if self._locality and (task := self._task(effect.instance)):
                    if (machine := list(allocation.loads)[-1]) != SHARED and not effect.lost_on:
                        self._locality.ended(task, machine)
                    if task.parent and (task.parent.step.kind != "fan" or task.parent.ended):
                        self._review_at = -math.inf

    def leave(self) -> None:
        """Gives up all that the block holds or waits for."""
        for ticket in list(self.waiting):
            self.take(effects.Withdraw(ticket))
        for name in list(self.holdings):
            self.take(effects.Vacate(name))
        self._scheduler.schedule()

    def explain(self, ticket: str) -> str:
        if (request := self.waiting.get(ticket)) is None:
            return "waiting in the queue"
        if any(ticket in each for each in self._delayed.values()):
            return "starts later, because its output would only fill the buffer until its reader can start"
        if ticket in self._locked_out:
            return "waiting for stages on another node to finish reading its input, whose claim is ReadWriteOnce"
        if self._max_engines and self._backlog and request.rank >= self._backlog[0].rank:
            return f"waiting in the queue: the block's maxParallel is {self._max_engines}"
        return self._scheduler.explain(request)

    # The scheduler calls these: see `Client`.

    def submit_ready(self) -> None:
        due, self._locked_out = [*self._locked_out.values(), *self._end_delays()], {}
        for request in due:
            insort(self._backlog, request, key=BY_RANK)
        while self._backlog:
            submitted = self._submitted + len(self._backlog[0].engines)
            if self._max_engines and len(self.holdings) + submitted > self._max_engines:
                break
            if self._attachments.bind(request := self._backlog.pop(0)):
                self._submitted = submitted
                self._scheduler.submit(request)
            else:
                self._locked_out[request.ticket] = request
        if self._attachments.bound or self._delayed:
            self._scheduler.watch(self, self._review_at if self._delayed else math.inf)

    def refresh(self) -> None:
        for request in list(filter(self._attachments.is_stranded, self._attachments.bound)):
            self._scheduler.withdraw(request)
            self.waiting[request.ticket] = self._drop(request.ticket)
            insort(self._backlog, request, key=BY_RANK)

    def preferred(self, ticket: str) -> list[list[str]]:
        names = self.waiting[ticket].engines
        return [self._locality.prefers(self._task(name)) for name in names] if self._locality else []

    def granted(self, ticket: str, assignment: Assignment) -> None:
        shape, machines = self.waiting[ticket].shape, {}
        for name, part, names in zip(self._drop(ticket).engines, shape, assignment, strict=True):
            machines[name] = names * part.bundle
            self._hold(name, part, names, ticket)
            if self._locality and (task := self._task(name)):
                self._locality.placed(task, names[0])
        self._observe(Admitted(ticket, machines))

    def refused(self, ticket: str, reason: str) -> None:
        self._drop(ticket)
        self._observe(Refused(ticket, reason))

    def preempted(self, engine: str, by: str) -> None:
        self._observe(Preempted(engine, f"the real-time block {by} needed its resources"))

    def _task(self, name: str) -> Instance | None:
        return self._state.instances.get(name) if self._state else None

    def _runtime(self, tasks: Iterable[Instance | None]) -> Runtime:
        each = [self._estimates.runtime(task) for task in tasks if task and self._estimates] or [GUESS]
        return Runtime(max(each).seconds, all(known for _, known in each))

    def _ask(self, asked: effects.Request) -> None:
        state, occupancy, engines = self._state, self._scheduler.occupancy, list(asked.engines.values())
        if self._max_engines and len(engines) > self._max_engines:
            reason = f"{len(engines)} engines joined by queues must run at once; raise the block's maxParallel"
            self._observe(Refused(asked.ticket, reason))
            return
        parts = self._scheduler.policy.parts(engines, occupancy.total["cpu"], realtime=self.realtime)
        tasks, shape = [self._task(name) for name in asked.engines], list[Part]()
        for task, part in zip(tasks, parts, strict=True):
            if isinstance(tied := tie_to_storage(state, task, part) if state and task else part, str):
                self._observe(Refused(asked.ticket, tied))
                return
            shape.append(tied)
        millicpus = min(occupancy.total["cpu"], occupancy.capacity(SHARED).get("cpu", occupancy.total["cpu"]))
        at_once = max(1, min(millicpus // 1000, self._max_engines or millicpus))
        path = max(self._estimates.remaining(task, at_once) if task and self._estimates else 0 for task in tasks)
        begun = asked.since if state is None or state.root.begun_at is None else state.root.begun_at
        order = begun - min(path, _MAX_LEAD), -path, -sum(part.count for part in parts), next(_arrivals)
        request = self.waiting[asked.ticket] = Request(
            self,
            engines[0].block,
            asked.ticket,
            tuple(asked.engines),
            tuple(shape),
            order,
            self._runtime(tasks),
            asked.shuns,
        )
        if self._late_starts and tasks[0] and (stage := self._late_starts.stage_to_delay(tasks[0])):
            self._review_at = self._review_at if stage in self._delayed else -math.inf
            self._delayed.setdefault(stage, {})[asked.ticket] = request
        else:
            insort(self._backlog, request, key=BY_RANK)

    def _drop(self, ticket: str) -> Request:
        request = self.waiting.pop(ticket)
        self._attachments.unbind(request)
        held_back = any(each.pop(ticket, None) for each in (self._locked_out, *self._delayed.values()))
        if not (held_back or remove_ranked(self._backlog, request.rank)):
            self._submitted -= len(request.engines)
        return request

    def _hold(self, name: str, part: Part, machines: list[str], ticket: str) -> None:
        task = self._task(name)
        since = (task and task.launch and task.launch.started_at) or self._scheduler.clock()
        queue_group = task.step.queue_group if task else None
        group = (queue_group, task.place[: queue_group.home.depth]) if task and queue_group else ticket
        loads = {SHARED: part.total} | {
            each: part.times(n) for each, n in Counter(machines).items() if each != ANYWHERE
        }
        self.holdings[name] = Allocation(self, name, loads, since, self._runtime([task]), group)
        self._scheduler.allocate(self.holdings[name])
        self._attachments.attach(name, machines[-1] if machines else ANYWHERE)

    def _end_delays(self) -> list[Request]:
        """The late starts whose time has come. All of them, if the block would otherwise be idle."""
        idle = not (self.holdings or self._submitted or self._backlog or self._locked_out)
        scheduler, now, due = self._scheduler, self._scheduler.clock(), list[Request]()
        if not self._late_starts or (now < self._review_at and not idle):
            return due
        self._review_at, capacity = math.inf, scheduler.occupancy.total
        for stage, requests in list(self._delayed.items()):
            if requests and not idle:
                need = next(iter(requests.values())).shape[0].total
                share = max((amount / capacity[name] for name, amount in need.items() if capacity[name]), default=0)
                if (start := self._late_starts.latest_start(stage, now, 1 + share * (len(requests) - 1))) > now + 1:
                    self._review_at = min(self._review_at, start)
                    continue
            due += self._delayed.pop(stage).values()
        return due
