"""The workspace of the deciding functions: the state, the time, and what has been decided but not yet committed."""

from collections import OrderedDict, defaultdict
from dataclasses import dataclass

from skerry_model import events
from skerry_model.compiler.plan import QueueGroup, Step
from skerry_model.events import AnyEvent
from skerry_model.status import Phase
from skerry_operator.core.effects import Effect, Request, Wake, Withdraw
from skerry_operator.core.event_effects import enact
from skerry_operator.core.freeing import Freeing
from skerry_operator.core.instances import Group, Instance, Task
from skerry_operator.core.live_status import LiveStatus
from skerry_operator.core.state import State


@dataclass(frozen=True)
class QueueGroupInstance:
    """A queue group, at one instance of its home."""

    queue_group: QueueGroup
    home: Group

    @property
    def ticket(self) -> str:
        return f"queues~{self.queue_group.number}~{self.home.id}"


def publishes(instance: Instance) -> bool:
    """Whether it publishes within a queue group."""
    tasks = instance.step.walk()
    return any(
        task.queue_group and name in task.queue_group.queues for task in tasks for name in task.program.publishes
    )


def members_of(queue_group_at: QueueGroupInstance) -> tuple[list[Task], list[Instance]]:
    """The member tasks that have fired, and the instances that stand for members and have not."""
    on_the_way = {step for member in queue_group_at.queue_group.members for step in member.lineage}
    fired: list[Task] = []
    others: list[Instance] = []
    scopes: list[Instance] = [queue_group_at.home]
    for scope in scopes:
        for instance in scope.children:
            if instance.step not in on_the_way:
                continue
            if isinstance(instance, Task) and instance.begun:
                fired.append(instance)
            else:
                (scopes if instance.begun else others).append(instance)
    return fired, others


class DecisionContext:
    """Nothing here but the state needs to survive: after a restart, everything open is simply considered again."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.live = LiveStatus()
        self.now = 0.0
        self.events: list[AnyEvent] = []
        self.effects: list[Effect] = []
        self.unfinished: list[Effect] = []
        """After a restart: effects of the last commit that may not have run. They must run before the next commit."""
        self.agenda: OrderedDict[Instance | QueueGroupInstance, None] = OrderedDict()
        self.requests: dict[str, tuple[Instance | QueueGroupInstance, Request]] = {}
        self.awaiting_slot: defaultdict[Instance, list[int]] = defaultdict(list)
        """For each fan with `maxParallel`, a heap of the instances that wait for a slot."""
        self.ended_streams: set[tuple[str, str]] = set()
        self.overdue: set[Instance] = set()
        """The groups and loops that were stopped for their timeout."""
        self.freeing = Freeing(state)
        self._waiters: defaultdict[Instance, dict[Instance, None]] = defaultdict(dict)
        self._alarms: dict[str, float] = {}
        self._queue_groups: defaultdict[Step, set[QueueGroup]] = defaultdict(set)
        for task in state.plan.root.walk():
            for step in task.lineage[len(task.queue_group.home.lineage) :] if task.queue_group else ():
                assert task.queue_group
                self._queue_groups[step].add(task.queue_group)

    def consider(self, subject: Instance | QueueGroupInstance) -> None:
        self.agenda[subject] = None

    def queue_group_at(self, queue_group: QueueGroup, member: Instance) -> QueueGroupInstance:
        home = self.state.at(queue_group.home, member.place)
        assert isinstance(home, Group)
        return QueueGroupInstance(queue_group, home)

    def record(self, event: AnyEvent) -> Instance:
        event = event.model_copy(update={"at": self.now})
        instance, effects = enact(self.state, event)
        self.live.expire(event)
        self.events.append(event)
        self.effects += effects
        if isinstance(event, events.Freed):
            return instance
        if isinstance(event, events.Fired | events.InputTaskAdded | events.Iterated | events.Ended):
            self.freeing.note(instance)
        self.consider(instance)
        if isinstance(event, events.Opened | events.Iterated):
            for child in instance.children[-1:] if isinstance(event, events.Iterated) else instance.children:
                self.consider(child)
        if isinstance(event, events.Ended | events.Retrying | events.Halted):
            self.withdraw(instance.id)
        if isinstance(event, events.Ended | events.Opened | events.Ready):
            for waiter in self._waiters.pop(instance, ()):
                self.consider(waiter)
        if isinstance(event, events.Ended):
            self._alarms.pop(instance.id, None)
            self.consider(instance.parent or self.state.root)
        if isinstance(event, events.Started):  # it changes nothing for a queue group, which is costly to check
            return instance
        for queue_group in sorted(
            self._queue_groups.get(instance.step, ()), key=lambda queue_group: queue_group.number
        ):
            self.consider(self.queue_group_at(queue_group, instance))
        return instance

    def end(self, instance: Instance, phase: Phase, reason: str = "", message: str = "") -> None:
        """Ends an instance that runs nothing. What a group holds and never began ends with it."""
        for child in instance.children:
            if not child.ended:
                self.end(child, "Skipped" if phase == "Skipped" else "Cancelled", reason, message)
        self.record(events.Ended(instance=instance.id, phase=phase, reason=reason, message=message))

    def wait(self, instance: Instance, awaited: Instance) -> None:
        self._waiters[awaited][instance] = None

    def is_past(self, instance: Instance, moment: float) -> bool:
        """Whether the moment has come. If not, the instance is considered again when it has."""
        if self.now < moment and self._alarms.get(instance.id) != moment:
            self._alarms[instance.id] = moment
            self.effects.append(Wake(instance.id, moment))
        return self.now >= moment

    def timer_fired(self, name: str) -> None:
        self._alarms.pop(name, None)
        if instance := self.state.instances.get(name):
            self.consider(instance)

    def request(self, subject: Instance | QueueGroupInstance, request: Request) -> None:
        standing = self.requests.get(request.ticket)
        if standing is None or standing[1].engines.keys() != request.engines.keys():
            self.withdraw(request.ticket)
            self.requests[request.ticket] = subject, request
            self.effects.append(request)

    def withdraw(self, ticket: str) -> None:
        if self.requests.pop(ticket, None):
            self.effects.append(Withdraw(ticket))
