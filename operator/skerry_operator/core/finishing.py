"""The graceful end of a real-time block. What listens is told to stop, and what follows it runs as usual."""

from skerry_engines.supervisor.program import CUT_SHORT
from skerry_model import events
from skerry_model.compiler.plan import Step
from skerry_operator.core.context import DecisionContext
from skerry_operator.core.halting import fail
from skerry_operator.core.state import Instance

_MESSAGE = "the block was finished"
_AS_ASKED = (None, 0, 143)  # exit codes that are no surprise after SIGTERM


def finish(context: DecisionContext) -> None:
    context.record(events.Finishing())
    for tasks in list(context.state.busy.values()):
        for task in [task for task in tasks if task.parent and not task.step.delivers and not task.verdict]:
            if task.flight and not task.flight.stopping and not _only_processes(task.step):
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


def ends_with_finish(context: DecisionContext, task: Instance) -> bool:
    """Ends a task that is not in flight, if it was stopped for the finish or would otherwise start to listen."""
    listens = _listens(task.step)
    told = task.stopped is not None and task.stopped.cause == "Finished"
    if not told and (not context.state.root.finishing or not listens or task.exit or task.verdict):
        return False
    if task.attempt == 0:
        context.end(task, "Skipped", "Finished", f"{_MESSAGE} before it started")
    elif task.exit and task.exit.cause and _is_not_whole(task, task.exit):
        fail(context, task, task.exit.cause, f"{_MESSAGE}, and then: {task.exit.message}")
    else:
        trouble = f", and then: {task.exit.message}" if task.exit and _has_crashed(task.exit) else ""
        if not (trouble or listens) and task.step.program.outputs:  # nothing says that it is made to be stopped
            trouble = ", and its outputs hold what it had written by then"
        context.end(task, "Succeeded", "Finished", _MESSAGE + (trouble if told else ", while it waited to restart"))
    return True


def _is_not_whole(task: Instance, exit: events.Exit) -> bool:
    """A `keep` output is made to outlast a crash, and is published as it stands. Any other may be half written."""
    if exit.code in (0, CUT_SHORT):  # the fault is in what it left
        return True
    return _has_crashed(exit) and not all(output.keep for output in task.step.program.outputs.values())


def _has_crashed(exit: events.Exit) -> bool:
    return exit.code not in _AS_ASKED or exit.cause == "Lost"
