"""Tasks joined by queues: they start together, and none's success counts until every publisher's does."""

from itertools import takewhile

from skerry_model import events
from skerry_model.engine import QueueLink, Share
from skerry_operator.core.context import Meeting, Turn
from skerry_operator.core.effects import DropTopics, EndStreams
from skerry_operator.core.halting import halt
from skerry_operator.core.queue_links import realtime_terms
from skerry_operator.core.readiness import ask_for_room, is_ready
from skerry_operator.core.reuse import compare
from skerry_operator.core.state import Node


def publishes(node: Node) -> bool:
    """Whether it publishes within a circle."""
    tasks = node.step.walk()
    return any(task.circle and name in task.circle.queues for task in tasks for name in task.program.publishes)


def members_of(meeting: Meeting) -> tuple[list[Node], list[Node]]:
    """The member tasks that have fired, and the nodes that stand for members and have not."""
    on_the_way = {step for member in meeting.circle.members for step in member.lineage}
    fired: list[Node] = []
    others: list[Node] = []
    scopes = [meeting.home]
    for scope in scopes:
        for node in scope.children:
            if node.step in on_the_way:
                (others if not node.begun else fired if node.work else scopes).append(node)
    return fired, others


def advance_circle(turn: Turn, meeting: Meeting) -> None:
    fired, others = members_of(meeting)
    live = [task for task in fired if not task.ended]
    # Real-time stages cannot replay, so they go on with whatever has come.
    unwell = (node for node in fired + others if node.phase in ("Failed", "Cancelled") and not turn.state.realtime)
    if broken := next((node for node in unwell if _breaks(meeting, node)), None):
        turn.withdraw(meeting.ticket)
        for task in live:
            halted = any(scope.verdict for scope in [task, *task.ancestors()])
            message = f"it is joined by a queue to {broken.id}, which did not succeed"
            halt(turn, task, "Cancelled" if halted else "Skipped", "QueueBroken", message, kill=True)
    elif any(task.queues for task in live):
        _see_through(turn, fired, live)
    elif live:
        _gather(turn, meeting, live, [node for node in others if not node.ended])
    if not live:
        turn.withdraw(meeting.ticket)
        if meeting.home.joinings and all(node.ended for node in others):
            turn.effects.append(DropTopics(turn.state.names.circle_topics(meeting.circle.number, meeting.home.id)))


def _breaks(meeting: Meeting, member: Node) -> bool:
    """Whether it is a publisher that left its messages incomplete. One in a group that is dropped counts as dropped."""
    if not publishes(member):
        return False
    around = takewhile(lambda scope: scope is not meeting.home, member.ancestors())
    return not any("Dropped" in (scope.verdict, scope.phase) for scope in around)


def _gather(turn: Turn, meeting: Meeting, live: list[Node], missing: list[Node]) -> None:
    ready = dict.fromkeys(task for task in live if is_ready(turn, task) and not task.hooks)
    if late := next(iter(missing + [task for task in live if task not in ready]), None):
        turn.withdraw(meeting.ticket)
        for task in ready:
            task.waits = "Waiting", f"starts together with {late.id}, to which it is joined by a queue"
    elif turn.state.root.finishing:
        return
    elif live[0].fingerprint is None:
        compare(turn, live)
    else:
        ask_for_room(turn, meeting, live)


def _see_through(turn: Turn, fired: list[Node], live: list[Node]) -> None:
    publishing = {step for step, task in {task.step: task for task in fired}.items() if publishes(task)}
    publishers = [task for task in fired if task.step in publishing]
    for task in publishers:
        # The runtime ends the streams of a function that returns. Nothing else can be relied on to.
        surely_returned = task.phase == "Succeeded" and task.step.program.python and not task.resumed
        cut_short = task.ended and (not surely_returned or turn.state.realtime)
        unended = cut_short or (has_won(task) and not _returned(task))
        if unended:
            _end_streams(turn, task)
    awaited = next((task for task in publishers if not task.ended and not has_won(task)), None)
    for task in () if turn.state.realtime else filter(has_won, live):
        if awaited:
            task.waits = "Waiting", f"has finished, and would have to run again if {awaited.id} restarted"
        else:
            turn.end(task, "Succeeded", *ending_note(task))


def ending_note(task: Node) -> tuple[str, str]:
    return (task.reason, task.message) if task.reason == "Resumed" else ("", "")


def has_won(task: Node) -> bool:
    return task.exit is not None and task.exit.cause is None and task.stopped is None


def _returned(task: Node) -> bool:
    return task.step.program.python is not None and task.exit is not None and task.exit.code == 0


def _end_streams(turn: Turn, task: Node) -> None:
    assert task.work
    streams = tuple(task.work.engine.stream(rank) for rank in range(_ranks(task)))
    for link in task.queues.values():
        if link.publishes and (link.topic, task.id) not in turn.ended_streams:
            turn.ended_streams.add((link.topic, task.id))
            turn.effects.append(EndStreams(link, streams))


def _ranks(task: Node) -> int:
    assert task.work
    return task.work.engine.ranks if task.work.engine.kind == "mpi" else 1


def join(turn: Turn, meeting: Meeting, tasks: list[Node]) -> None:
    """Gives the tasks fresh topics. Publishers that were skipped or dropped are simply not waited for."""
    prefix = turn.state.names.circle_topics(meeting.circle.number, meeting.home.id)
    links: dict[str, dict[str, QueueLink]] = {task.id: {} for task in tasks}
    for name, queue in meeting.circle.queues.items():
        writers = [task for task in tasks if name in task.step.program.publishes]
        readers = [task for task in tasks if name in task.step.program.subscribes]
        shares = sum(map(_ranks, readers)) if queue.delivery == "shared" else 0
        first = 0
        for task in dict.fromkeys(readers + writers):
            links[task.id][name] = QueueLink(
                topic=f"{prefix}{meeting.home.joinings}-{name}",
                partitions=max(queue.partitions or 1, shares),
                streams=sum(map(_ranks, writers)),
                publishes=task in writers,
                subscribes=task in readers,
                share=Share(first=first, readers=shares) if shares and task in readers else None,
                **realtime_terms(turn.state, queue),
            )
            first += _ranks(task)
    turn.record(events.Joined(node=meeting.home.id, circle=meeting.circle.number, queues=links))
