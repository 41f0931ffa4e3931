"""Tasks joined by queues: they start together, and none's success counts until every publisher's does."""

from itertools import takewhile

from skerry_model import events
from skerry_model.engine import QueueLink, Share
from skerry_operator.core.context import DecisionContext, QueueGroupInstance, members_of, publishes
from skerry_operator.core.effects import DropTopics, EndStreams
from skerry_operator.core.instances import Instance, Task
from skerry_operator.core.reuse import compare
from skerry_operator.core.supervision import halt
from skerry_operator.core.tasks import ending_note, is_ready, request_resources
from skerry_operator.core.work import realtime_terms


def advance_queue_group(context: DecisionContext, queue_group_at: QueueGroupInstance) -> None:
    fired, others = members_of(queue_group_at)
    live = [task for task in fired if not task.ended]
    # Real-time stages cannot replay, so they go on with whatever has come.
    failed = (
        instance
        for instance in fired + others
        if instance.phase in ("Failed", "Cancelled") and not context.state.realtime
    )
    if broken := next((instance for instance in failed if _breaks(queue_group_at, instance)), None):
        context.withdraw(queue_group_at.ticket)
        for task in live:
            halted = any(scope.final_phase for scope in [task, *task.ancestors()])
            message = f"it is joined by a queue to {broken.id}, which did not succeed"
            halt(context, task, "Cancelled" if halted else "Skipped", "QueueBroken", message, kill=True)
    elif any(task.queues for task in live):
        _advance_running(context, fired, live)
    elif live:
        _start_together(context, queue_group_at, live, [instance for instance in others if not instance.ended])
    if not live:
        context.withdraw(queue_group_at.ticket)
        if queue_group_at.home.joinings and all(instance.ended for instance in others):
            context.effects.append(
                DropTopics(
                    context.state.names.queue_group_topics(queue_group_at.queue_group.number, queue_group_at.home.id)
                )
            )


def _breaks(queue_group_at: QueueGroupInstance, member: Instance) -> bool:
    """Whether it is a publisher that left its messages incomplete. One in a group that is dropped counts as dropped."""
    if not publishes(member):
        return False
    around = takewhile(lambda scope: scope is not queue_group_at.home, member.ancestors())
    return not any("Dropped" in (scope.final_phase, scope.phase) for scope in around)


def _start_together(
    context: DecisionContext, queue_group_at: QueueGroupInstance, live: list[Task], missing: list[Instance]
) -> None:
    ready = dict.fromkeys(task for task in live if is_ready(context, task) and not task.hooks)
    if late := next(iter(missing + [task for task in live if task not in ready]), None):
        context.withdraw(queue_group_at.ticket)
        for task in ready:
            context.live.waits[task.id] = "Waiting", f"starts together with {late.id}, to which it is joined by a queue"
    elif context.state.root.finishing:
        return
    elif live[0].fingerprint is None:
        compare(context, live)
    else:
        request_resources(context, queue_group_at, live)


def _advance_running(context: DecisionContext, fired: list[Task], live: list[Task]) -> None:
    publishing = {step for step, task in {task.step: task for task in fired}.items() if publishes(task)}
    publishers = [task for task in fired if task.step in publishing]
    for task in publishers:
        # The runtime ends the streams of a function that returns. Nothing else can be relied on to.
        surely_returned = task.phase == "Succeeded" and task.step.program.python and not task.resumed
        cut_short = task.ended and (not surely_returned or context.state.realtime)
        unended = cut_short or (exited_successfully(task) and not _returned(task))
        if unended:
            _end_streams(context, task)
    awaited = next((task for task in publishers if not task.ended and not exited_successfully(task)), None)
    for task in () if context.state.realtime else filter(exited_successfully, live):
        if awaited:
            context.live.waits[task.id] = (
                "Waiting",
                f"has finished, and would have to run again if {awaited.id} restarted",
            )
        else:
            context.end(task, "Succeeded", *ending_note(task))


def exited_successfully(task: Task) -> bool:
    return task.exit is not None and task.exit.cause is None and task.stopped is None


def _returned(task: Task) -> bool:
    return task.step.program.python is not None and task.exit is not None and task.exit.code == 0


def _end_streams(context: DecisionContext, task: Task) -> None:
    assert task.work
    streams = tuple(task.work.engine.stream(rank) for rank in range(_ranks(task)))
    for link in task.queues.values():
        if link.publishes and (link.topic, task.id) not in context.ended_streams:
            context.ended_streams.add((link.topic, task.id))
            context.effects.append(EndStreams(link, streams))


def _ranks(task: Task) -> int:
    assert task.work
    return task.work.engine.ranks if task.work.engine.kind == "mpi" else 1


def join(context: DecisionContext, queue_group_at: QueueGroupInstance, tasks: list[Task]) -> None:
    """Gives the tasks fresh topics. Publishers that were skipped or dropped are simply not waited for."""
    prefix = context.state.names.queue_group_topics(queue_group_at.queue_group.number, queue_group_at.home.id)
    links: dict[str, dict[str, QueueLink]] = {task.id: {} for task in tasks}
    for name, queue in queue_group_at.queue_group.queues.items():
        writers = [task for task in tasks if name in task.step.program.publishes]
        readers = [task for task in tasks if name in task.step.program.subscribes]
        shares = sum(map(_ranks, readers)) if queue.delivery == "shared" else 0
        first = 0
        for task in dict.fromkeys(readers + writers):
            links[task.id][name] = QueueLink(
                topic=f"{prefix}{queue_group_at.home.joinings}-{name}",
                partitions=max(queue.partitions or 1, shares),
                streams=sum(map(_ranks, writers)),
                publishes=task in writers,
                subscribes=task in readers,
                share=Share(first=first, readers=shares) if shares and task in readers else None,
                **realtime_terms(context.state, queue),
            )
            first += _ranks(task)
    context.record(
        events.Joined(instance=queue_group_at.home.id, queue_group=queue_group_at.queue_group.number, queues=links)
    )
