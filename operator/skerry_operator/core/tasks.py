"""A task's life, from waiting for its links to its end. `LIFECYCLE`, at the bottom, is the overview."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from skerry_engines.supervisor.program import CUT_SHORT
from skerry_model import events, units
from skerry_model.compiler.plan import Step
from skerry_model.events import Exit, Hook, Source
from skerry_operator.core.context import DecisionContext, QueueGroupInstance
from skerry_operator.core.effects import Request
from skerry_operator.core.event_effects import engine_of
from skerry_operator.core.freeing import can_run_again
from skerry_operator.core.instances import Instance, Task, TaskState
from skerry_operator.core.reuse import compare
from skerry_operator.core.scopes import try_to_begin
from skerry_operator.core.state import RECOMPUTE, TRANSFER
from skerry_operator.core.supervision import fail, retry, supervise
from skerry_operator.core.views import producers_of
from skerry_operator.core.work import recompute_work, transfer_work

_MESSAGE = "the block was finished"
_AS_ASKED = (None, 0, 143)  # exit codes that are no surprise after SIGTERM


def advance_task(context: DecisionContext, task: Task) -> None:
    if act := LIFECYCLE[task.state].act:
        act(context, task)


def _prepare(context: DecisionContext, task: Task) -> None:
    if _ends_with_finish(context, task):
        return
    if (queue_group := task.step.queue_group) and not task.queues and not task.hooks:
        context.consider(context.queue_group_at(queue_group, task))
    elif is_ready(context, task):
        if task.fingerprint is None:
            compare(context, [task])
        else:
            request_resources(context, task, [task])


def _check_timeout(context: DecisionContext, task: Task) -> None:
    assert task.launch and task.launch.started_at is not None
    if task.timeout is not None and context.is_past(task, task.launch.started_at + task.timeout):
        message = f"it ran past its timeout of {units.format_seconds(task.timeout)}"
        context.record(events.Stopping(instance=task.id, cause="Timeout", message=message))


def _end_halted(context: DecisionContext, task: Task) -> None:
    assert task.final_phase
    context.end(task, task.final_phase, task.reason, task.message)


def ending_note(task: Task) -> tuple[str, str]:
    return (task.reason, task.message) if task.reason == "Resumed" else ("", "")


def _handle_exit(context: DecisionContext, task: Task) -> None:
    """An attempt that was stopped has not succeeded, whatever its exit code."""
    assert task.exit
    exit = task.exit
    stopped = task.stopped
    if _ends_with_finish(context, task):
        return
    if task.final_phase and (exit.cause == "Lost" or (stopped and stopped.cause != "Timeout")):
        _end_halted(context, task)
    elif stopped and stopped.cause == "Restarted":
        retry(context, task, "Restarted", stopped.message, stopped.not_before)
    elif stopped and exit.cause != "Lost":
        _, newline, last_lines = exit.message.partition("\n")
        changes: dict[str, object] = {
            "cause": stopped.cause,
            "code": None,
            "exceptions": [],
            "message": stopped.message + newline + last_lines,
        }
        supervise(context, task, exit.model_copy(update=changes))
    elif exit.cause:
        hook = f"its {task.hooks[0]} hook failed: " if task.hooks else ""
        supervise(context, task, exit.model_copy(update={"message": hook + exit.message}))
    elif task.step.queue_group is None or context.state.realtime:
        context.end(task, "Succeeded", *ending_note(task))


class _InputUnavailable(Exception):
    """An input was freed, and cannot be recomputed."""


def next_hook(task: Task) -> Hook | None:
    return task.hooks[0] if task.hooks else None


def is_ready(context: DecisionContext, task: Task) -> bool:
    """Whether its back-off is over and its inputs are there. Adds input tasks for those that are not."""
    if task.launch or task.exit or task.final_phase:
        return False
    if next_hook(task) != "beforeRestart" and not context.is_past(task, task.not_before):
        pause = units.format_seconds(task.not_before - (task.retried_at or 0))
        context.live.waits[task.id] = (
            "BackOff",
            f"restarts after a pause of {pause}" + (task.message and f", since {task.message}"),
        )
        return False
    assert task.work
    # All input tasks are added before any is waited for, so that they run side by side.
    try:
        input_tasks = [
            (name, each)
            for name, source in task.work.inputs.items()
            for each in _input_tasks_for(context, task, source)
        ]
    except _InputUnavailable as gone:
        context.record(events.Exited(instance=task.id, exit=Exit(cause="CannotStart", message=str(gone))))
        return False
    for name, input_task in reversed(input_tasks):
        verb = "staged" if input_task.step is TRANSFER else "made again"
        if not input_task.ended:
            context.wait(task, input_task)
            context.live.waits[task.id] = "Staging", f"waits for its input {name!r} to be {verb}"
            return False
        if input_task.phase != "Succeeded":
            message = f"its input {name!r} could not be {verb}: {input_task.message}"
            context.record(events.Exited(instance=task.id, exit=Exit(cause="CannotStart", message=message)))
            return False
    return True


def _input_tasks_for(context: DecisionContext, task: Task, source: Source) -> Iterator[Task]:
    """The input tasks that an input needs. Only URLs are staged before it is known that the task must run."""
    assert task.work
    state = context.state
    if source.url or (source.moves and task.fingerprint is not None):
        input_task = state.find_task(source.instance)
        if input_task is None or input_task.freed or _failed_before_retry(input_task, task):
            context.record(
                events.InputTaskAdded(instance=source.instance, work=transfer_work(state, source, task.work.engine))
            )
        yield state.task(source.instance)
    elif state.kept and task.fingerprint is not None and not source.folder:
        for producer in producers_of(state.instances[source.instance], state.plan.stages[source.stage]):
            if source.output in producer.freed and not can_run_again(state, producer.step):
                name = f"{source.stage}.{source.output}"
                raise _InputUnavailable(
                    f"{name} has left the buffer and cannot be made again; read its product by `url` instead"
                )
            if source.output in producer.freed:
                input_task = state.find_task(name := RECOMPUTE + producer.id)
                if input_task is None or input_task.phase == "Succeeded" or _failed_before_retry(input_task, task):
                    context.record(events.InputTaskAdded(instance=name, work=recompute_work(producer, name)))
                yield state.task(name)


def _failed_before_retry(input_task: Task, task: Task) -> bool:
    if input_task.ended_at is None or input_task.phase == "Succeeded" or task.retried_at is None:
        return False
    return input_task.ended_at <= task.retried_at


def request_resources(context: DecisionContext, subject: Instance | QueueGroupInstance, tasks: list[Task]) -> None:
    ticket = subject.id if isinstance(subject, Instance) else subject.ticket
    engines = {task.id: engine_of(task, next_hook(task)) for task in tasks}
    since = min(task.begun_at or 0 for task in tasks)
    context.request(subject, Request(ticket, engines, since, frozenset(task.lost_on for task in tasks if task.lost_on)))
    for task in tasks:
        context.live.waits[task.id] = "Queued", ticket


def launch_task(context: DecisionContext, task: Task, machines: list[str]) -> None:
    hook = next_hook(task)
    attempt = task.attempt if hook == "beforeRestart" or task.prepared else task.attempt + 1
    context.record(events.Launched(instance=task.id, attempt=attempt, hook=hook, machines=machines))


def finish(context: DecisionContext) -> None:
    """Ends a real-time block gracefully. Tasks that listen are stopped, and those after them run as usual."""
    context.record(events.Finishing())
    for tasks in list(context.state.busy.values()):
        for task in [task for task in tasks if task.parent and not task.step.delivers and not task.final_phase]:
            if task.launch and not task.launch.stopping and not _only_processes(task.step):
                context.record(events.Stopping(instance=task.id, cause="Finished", message=_MESSAGE))
            context.consider(task)


def _listens(task: Step) -> bool:
    program = task.program
    keeps = any(each.keep for each in program.outputs.values())
    return bool(program.ports or program.publishes or program.subscribes or keeps)


def _only_processes(task: Step) -> bool:
    """Whether it works on what a listener has ended with. It would run as usual if it started after the finish."""
    before = [task]
    for step in before:
        links = (link for around in step.lineage for link in around.links if link.kind != "addresses")
        before += {each for link in links for each in link.target.walk()} - set(before)
    return not _listens(task) and any(step.kind == "task" and _listens(step) for step in before)


def _ends_with_finish(context: DecisionContext, task: Task) -> bool:
    """Ends a task that has no active launch, if it was stopped for the finish or would otherwise start to listen."""
    listens = _listens(task.step)
    asked = task.stopped is not None and task.stopped.cause == "Finished"
    if not asked and (not context.state.root.finishing or not listens or task.exit or task.final_phase):
        return False
    if task.attempt == 0:
        context.end(task, "Skipped", "Finished", f"{_MESSAGE} before it started")
    elif task.exit and task.exit.cause and _is_not_whole(task, task.exit):
        fail(context, task, task.exit.cause, f"{_MESSAGE}, and then: {task.exit.message}")
    else:
        trouble = f", and then: {task.exit.message}" if task.exit and _has_crashed(task.exit) else ""
        if not (trouble or listens) and task.step.program.outputs:  # nothing says that it is made to be stopped
            trouble = ", and its outputs hold what it had written by then"
        context.end(task, "Succeeded", "Finished", _MESSAGE + (trouble if asked else ", while it waited to restart"))
    return True


def _is_not_whole(task: Task, exit: events.Exit) -> bool:
    """A `keep` output is made to outlast a crash, and is published as it stands. Any other may be half written."""
    if exit.code in (0, CUT_SHORT):  # the fault is in what it left
        return True
    return _has_crashed(exit) and not all(output.keep for output in task.step.program.outputs.values())


def _has_crashed(exit: events.Exit) -> bool:
    return exit.code not in _AS_ASKED or exit.cause == "Lost"


class Transitions(NamedTuple):
    act: Callable[[DecisionContext, Task], None] | None
    """What the decider does with a task in this state. None if only an observation can move it on."""
    to: dict[TaskState, str]
    """The states that can follow, and when. The simulator checks every event against these."""


_HOOK_ENDED: dict[TaskState, str] = {"Pending": "a hook succeeded", "Halted": "a hook of a halted task succeeded"}
_STOPPED = "timeout, preemption, restart, cancel or finish"
LIFECYCLE: dict[TaskState, Transitions] = {
    "Waiting": Transitions(try_to_begin, {"Pending": "its links are satisfied", "Ended": "skipped or halted"}),
    "Pending": Transitions(
        _prepare, {"Starting": "admitted", "Exited": "it cannot start", "Ended": "reused, halted or finished"}
    ),
    "Starting": Transitions(
        None, {"Running": "its engine started", "Stopping": _STOPPED, "Exited": "its engine exited", **_HOOK_ENDED}
    ),
    "Running": Transitions(_check_timeout, {"Stopping": _STOPPED, "Exited": "its engine exited", **_HOOK_ENDED}),
    "Stopping": Transitions(None, {"Exited": "its engine exited"}),
    "Exited": Transitions(
        _handle_exit, {"Pending": "retried", "Halted": "due a retry, but halted", "Ended": "succeeded or gave up"}
    ),
    "Halted": Transitions(_end_halted, {"Ended": "at once"}),
    "Ended": Transitions(None, {"Pending": "a transfer or recompute task is needed again"}),
}
