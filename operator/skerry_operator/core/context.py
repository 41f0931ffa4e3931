"""The workspace of the deciding functions: the state, the time, and what has been decided but not yet committed."""

from collections import OrderedDict, defaultdict
from dataclasses import dataclass

from skerry_model import events
from skerry_model.compiler.plan import Circle, Step
from skerry_model.events import AnyEvent
from skerry_model.status import Phase
from skerry_operator.core.effects import Effect, Request, Wake, Withdraw
from skerry_operator.core.event_effects import enact
from skerry_operator.core.freeing import Freeing
from skerry_operator.core.state import Node, State


@dataclass(frozen=True)
class Meeting:
    """A circle, at one node of its home."""

    circle: Circle
    home: Node

    @property
    def ticket(self) -> str:
        return f"queues~{self.circle.number}~{self.home.id}"


class Turn:
    """Nothing here but the state needs to survive: after a restart, everything open is simply considered again."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.now = 0.0
        self.events: list[AnyEvent] = []
        self.effects: list[Effect] = []
        self.unfinished: list[Effect] = []
        """After a restart: those of the effects that the last commit still owes. They must precede the next one."""
        self.agenda: OrderedDict[Node | Meeting, None] = OrderedDict()
        self.requests: dict[str, tuple[Node | Meeting, Request]] = {}
        self.turnstiles: defaultdict[Node, list[int]] = defaultdict(list)
        """For each fan with `maxParallel`, a heap of the instances that wait for a place."""
        self.ended_streams: set[tuple[str, str]] = set()
        self.overdue: set[Node] = set()
        """The groups and loops that were stopped for their timeout."""
        self.freeing = Freeing(state)
        self._waiters: defaultdict[Node, dict[Node, None]] = defaultdict(dict)
        self._alarms: dict[str, float] = {}
        self._circles: defaultdict[Step, set[Circle]] = defaultdict(set)
        for task in state.plan.root.walk():
            for step in task.lineage[len(task.circle.home.lineage) :] if task.circle else ():
                assert task.circle
                self._circles[step].add(task.circle)

    def consider(self, subject: Node | Meeting) -> None:
        self.agenda[subject] = None

    def meeting(self, circle: Circle, member: Node) -> Meeting:
        home = self.state.at(circle.home, member.place)
        assert home
        return Meeting(circle, home)

    def record(self, event: AnyEvent) -> Node:
        event = event.model_copy(update={"at": self.now})
        node, effects = enact(self.state, event)
        self.events.append(event)
        self.effects += effects
        if isinstance(event, events.Freed):
            return node
        if isinstance(event, events.Fired | events.Sent | events.Iterated | events.Ended):
            self.freeing.note(node)
        self.consider(node)
        if isinstance(event, events.Opened | events.Iterated):
            for child in node.children[-1:] if isinstance(event, events.Iterated) else node.children:
                self.consider(child)
        if isinstance(event, events.Ended | events.Retrying | events.Halted):
            self.withdraw(node.id)
        if isinstance(event, events.Ended | events.Opened | events.Ready):
            for waiter in self._waiters.pop(node, ()):
                self.consider(waiter)
        if isinstance(event, events.Ended):
            self._alarms.pop(node.id, None)
            self.consider(node.parent or self.state.root)
        if isinstance(event, events.Started):  # which changes nothing for a circle, whose every look is at all members
            return node
        for circle in sorted(self._circles.get(node.step, ()), key=lambda circle: circle.number):
            self.consider(self.meeting(circle, node))
        return node

    def end(self, node: Node, phase: Phase, reason: str = "", message: str = "") -> None:
        """Ends a node that runs nothing. What a group holds and never began ends with it."""
        for child in node.children:
            if not child.ended:
                self.end(child, "Skipped" if phase == "Skipped" else "Cancelled", reason, message)
        self.record(events.Ended(node=node.id, phase=phase, reason=reason, message=message))

    def wait(self, node: Node, awaited: Node) -> None:
        self._waiters[awaited][node] = None

    def is_past(self, node: Node, moment: float) -> bool:
        """Whether the moment has come. If not, the node is considered again when it has."""
        if self.now < moment and self._alarms.get(node.id) != moment:
            self._alarms[node.id] = moment
            self.effects.append(Wake(node.id, moment))
        return self.now >= moment

    def awaken(self, name: str) -> None:
        self._alarms.pop(name, None)
        if node := self.state.nodes.get(name):
            self.consider(node)

    def request(self, subject: Node | Meeting, request: Request) -> None:
        standing = self.requests.get(request.ticket)
        if standing is None or standing[1].engines.keys() != request.engines.keys():
            self.withdraw(request.ticket)
            self.requests[request.ticket] = subject, request
            self.effects.append(request)

    def withdraw(self, ticket: str) -> None:
        if self.requests.pop(ticket, None):
            self.effects.append(Withdraw(ticket))
