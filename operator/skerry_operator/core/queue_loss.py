"""Handles data loss in Kafka. Tasks restart at no cost to any budget, or fail if their messages are gone for good."""

from skerry_model import events
from skerry_operator.core.context import DecisionContext, QueueGroupInstance, members_of, publishes
from skerry_operator.core.effects import RenewLogin
from skerry_operator.core.instances import Task
from skerry_operator.core.observations import QueuesLost
from skerry_operator.core.queue_groups import exited_successfully
from skerry_operator.core.supervision import fail, rejoin

QUEUES_LOST = "Kafka lost its data"
LOGIN_LOST = "its login to Kafka, or Kafka's address, changed"
_REASON = "QueuesLost"


def handle_queue_loss(context: DecisionContext, loss: QueuesLost) -> None:
    context.effects.append(RenewLogin())
    tasks = [task for tasks in context.state.busy.values() for task in tasks]
    for task in () if context.state.realtime else tasks:
        if not _is_leaving(task) and (why := _beyond_repair(task, loss)):
            fail(context, task, _REASON, why, kill=True)
    affected = [task for task in tasks if any(link.topic in loss.topics for link in task.queues.values())]
    for queue_group_at in dict.fromkeys(
        context.queue_group_at(task.step.queue_group, task) for task in affected if task.step.queue_group
    ):
        _restart_queue_group(context, queue_group_at, affected)
    for task in tasks:
        if task.launch and not task.launch.stopping and not task.launch.hook and (why := _why_restart(task, loss)):
            context.record(events.Stopping(instance=task.id, cause="Restarted", message=why, queue_loss=True))


def _is_leaving(task: Task) -> bool:
    stopping = task.launch and task.launch.stopping
    return task.ended or bool(stopping and stopping.cause in ("Cancelled", "Finished"))


def _beyond_repair(task: Task, loss: QueuesLost) -> str | None:
    """Why another attempt at a batch task would lack messages. A flow finds out by itself if it would repeat any."""
    assert task.work
    # A successful exit counts only until its queue group restarts.
    if not task.attempt or (
        exited_successfully(task) and not any(link.topic in loss.topics for link in task.queues.values())
    ):
        return None
    for name, link in task.work.engine.queues.items():
        if link.subscribes and link.topic in loss.topics:
            return f"Kafka lost the messages of the global queue {name!r}, which cannot be made again"
    return None


def _restart_queue_group(context: DecisionContext, queue_group_at: QueueGroupInstance, affected: list[Task]) -> None:
    members, _ = members_of(queue_group_at)
    # Other stages may have used what such a publisher made, so it cannot run again within this run.
    done = next((task for task in members if task.phase == "Succeeded" and publishes(task)), None)
    for task in members:
        if _is_leaving(task) or not task.queues:
            continue
        if context.state.realtime or done is None:
            rejoin(context, task, QUEUES_LOST, queue_loss=True)
        elif task in affected:
            why = f"Kafka lost the messages of {done.id}, which had already succeeded; rerun the block"
            fail(context, task, _REASON, why, kill=True)


def _why_restart(task: Task, loss: QueuesLost) -> str | None:
    assert task.work
    engine = task.work.engine
    if any(link.topic in loss.topics for link in engine.queues.values()) or (loss.journals and engine.kind == "stream"):
        return QUEUES_LOST
    return LOGIN_LOST if loss.login and (task.queues or engine.needs_queues) else None
