"""An optional hint: a producer of large data starts late if its readers must wait for something slower anyway."""

from collections import defaultdict

from skerry_model.compiler.plan import Step
from skerry_operator.controller.scheduling.estimates import Estimates
from skerry_operator.core.state import Instance

_LARGE = 64 * 2**20  # bytes, over all of a stage's instances, from which it matters how long they stay in the buffer
_SAFETY_FACTOR = 1.5  # on the time that the producer needs


class LateStarts:
    def __init__(self, estimates: Estimates) -> None:
        self._estimates = estimates
        self._waiters: defaultdict[Step, list[Step]] = defaultdict(list)
        for step in estimates.state.plan.root.walk():
            for link in step.links:
                self._waiters[link.anchor].append(step)

    def stage_to_delay(self, task: Instance) -> Instance | None:
        """The outermost instance of the task's stage, if it makes large data that only its siblings wait for."""
        stage = task.parent if task.parent and task.parent.step.kind == "fan" else task
        waiters = self._waiters.get(stage.step)
        if task.attempt or task.step.queue_group or stage.max_parallel or not stage.parent or not waiters:
            return None
        large = sum(self._estimates.past(task.step).sizes.values()) * max(1, len(stage.children)) >= _LARGE
        plain = all(each.parent is stage.step.parent and each.join == "all" for each in waiters)
        return stage if large and plain else None

    def latest_start(self, stage: Instance, now: float, waves: float) -> float:
        """When it has to start so as to be done before what waits for it could start anyway."""
        assert stage.parent
        estimates, starts, ends = self._estimates, dict[Step, float](), dict[Step, float]()
        for each in sorted(stage.parent.children, key=lambda each: -estimates.path_of(each.step)):
            step = each.step
            awaited = [ends.get(link.anchor, now) for link in step.links if link.previous_of is None]
            starts[step] = max(awaited, default=now) if step.join == "all" and not each.begun else now
            running = each.launch.started_at if each.launch else each.begun_at if each.children else None
            began = starts[step] if running is None or each is stage else running
            ends[step] = now if each.ended else max(now, began + estimates.span(step))
        needed_at = min(starts[each] for each in self._waiters[stage.step])
        return needed_at - _SAFETY_FACTOR * waves * estimates.span(stage.step)
