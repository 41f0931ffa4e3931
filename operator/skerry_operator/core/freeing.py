"""Frees an output once no stage, started or not, can need it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from skerry_model import events
from skerry_model.compiler.binding import NOTHING_AROUND
from skerry_model.compiler.plan import Feed, Link, Step, common_group
from skerry_model.compiler.programs import feeds_of
from skerry_model.events import Source
from skerry_operator.core.instances import Instance, Task
from skerry_operator.core.state import RECOMPUTE, TRANSFER, State

_ANY_URL = object()


@dataclass(frozen=True)
class _Hold:
    """An output is kept, at each instance of some group, until these steps of that group have ended well."""

    task: Step
    output: str
    keeper: Step
    """The one that holds the task."""
    holders: frozenset[Step]


def can_run_again(state: State, task: Step) -> bool:
    """Whether its outputs can be made again. With one `keep` output none can, since that would be taken anew too."""
    live = state.realtime and (task.queue_group or task.program.ports)
    reads_global = any(state.plan.spec.queues[name].global_ for name in task.program.subscribes)
    return not (live or reads_global or any(output.keep for output in task.program.outputs.values()))


class Freeing:
    """Follows what begins and ends, and finds the outputs that can then be freed."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._holds: defaultdict[Step, list[_Hold]] = defaultdict(list)
        self._carried: set[tuple[Step, str, str]] = set()
        """The outputs that a loop reads from the iteration before."""
        self._wanted: defaultdict[object, set[Step]] = defaultdict(set)
        """For what is staged: the steps of the block that may yet ask for it."""
        self._readers: defaultdict[str, set[Instance]] = defaultdict(set)
        self._input_tasks: dict[Instance, set[tuple[str, str]]] = {}
        """The outputs that each live input task reads. No hold accounts for them."""
        self._deferred: dict[Instance, None] = {}
        self._unread: dict[Task, None] = {}
        self._changed: dict[Instance, None] = {}

        root = state.plan.root
        readers: defaultdict[tuple[str, str], list[tuple[Step, Link]]] = defaultdict(list)
        for task in root.walk():
            for feed in feeds_of(task.program):
                if feed.link:
                    readers[feed.link.target.stage, feed.link.output].append((task, feed.link))
                if (key := _shared_key(feed)) is not None:
                    self._wanted[key].add(task.anchor_in(root))
        for task, output in root.outputs():
            self._plan_hold(task, output, readers[task.stage, output])

    def _plan_hold(self, task: Step, output: str, readers: list[tuple[Step, Link]]) -> None:
        homes = [common_group(task, reader, link.previous_of or link.target) for reader, link in readers]
        home = min([*homes, common_group(task.outermost)], key=lambda group: len(group.lineage))
        holders = frozenset(step.anchor_in(home) for step in [task, *(reader for reader, _ in readers)])
        safe = task.program.outputs[output].product or can_run_again(self._state, task)
        for holder in holders if safe else ():
            self._holds[holder].append(_Hold(task, output, task.anchor_in(home), holders))
        self._carried |= {(link.previous_of, task.stage, output) for _, link in readers if link.previous_of}

    def note(self, instance: Instance) -> None:
        """The instance has fired, begun an iteration or ended."""
        self._changed[instance] = None
        if instance.step.kind == "loop":  # now, since a rerun can iterate many times before `due` is asked
            self._changed |= dict.fromkeys(instance.children[-3:-1])
        for source in instance.work.inputs.values() if instance.work else ():
            if source.is_staged and not instance.ended:
                self._readers[source.instance].add(instance)
            elif source.is_staged:
                self._readers[source.instance].discard(instance)
            if instance.ended and source.is_staged and source.instance in self._state.instances:
                self._reconsider(self._state.instances[source.instance])
        if instance.parent is None and instance.work and instance.work.inputs and not instance.ended:
            self._input_tasks[instance] = {(source.stage, source.output) for source in instance.work.inputs.values()}
        elif self._input_tasks.pop(instance, None):
            self._changed, self._deferred = self._changed | self._deferred, {}
        if instance.ended and instance.id.startswith(RECOMPUTE):
            self._reconsider(self._state.instances[instance.id.removeprefix(RECOMPUTE)])

    def _reconsider(self, instance: Instance) -> None:
        self._changed |= dict.fromkeys([instance, *instance.ancestors()])

    def due(self) -> Iterator[events.Freed]:
        """Each must be applied before the next is asked for."""
        changed, self._changed = self._changed, {}
        # First, since freeing an ended loop discards only its last iteration, and marks them all.
        for instance in changed:
            yield from self._if_old_iteration(instance)
        for instance in changed:
            if isinstance(instance, Task) and instance.step is TRANSFER:
                self._unread[instance] = None
            elif instance.parent:
                for hold in self._holds.get(instance.step, ()) if instance.ended else ():
                    yield from self._if_unneeded(hold, instance.place)
        if any(instance.parent is None or instance.step.depth == 0 for instance in changed):
            yield from self._staged()

    def _if_unneeded(self, hold: _Hold, place: tuple[int, ...]) -> Iterator[events.Freed]:
        """What failed or was dropped may be run again, so all that it read or was gathered with stays."""
        holders = [instance for step in hold.holders if (instance := self._state.at(step, place))]
        if all(instance.ended for instance in holders):
            inside = (each for instance in holders for each in instance.walk())
            if all(each.phase in ("Succeeded", "Skipped") for each in inside):
                yield from self._free(
                    next(instance for instance in holders if instance.step is hold.keeper), hold.task, hold.output
                )

    def _if_old_iteration(self, instance: Instance) -> Iterator[events.Freed]:
        loop = instance.parent
        if loop is None or loop.step.kind != "loop" or instance is loop.children[-1]:
            return
        is_previous = instance is loop.children[-2] and loop.phase != "Succeeded"
        for task, output in loop.step.outputs():
            carried = is_previous and (loop.step, task.stage, output) in self._carried
            if not carried and can_run_again(self._state, task):
                yield from self._free(instance, task, output)

    def _free(self, instance: Instance, task: Step, output: str) -> Iterator[events.Freed]:
        if any((task.stage, output) in read for read in self._input_tasks.values()):
            self._deferred[instance] = None
            return
        if any(
            each.step is task and each.phase == "Succeeded" and output not in each.freed for each in instance.tasks()
        ):
            yield events.Freed(instance=instance.id, stage=task.stage, output=output)

    def _staged(self) -> Iterator[events.Freed]:
        for input_task in list(self._unread):
            if input_task.phase == "Succeeded" and not input_task.freed and not self._readers[input_task.id]:
                assert input_task.work
                source = input_task.work.inputs.get("source")
                keys = [_key_of(source)] if source else [input_task.work.engine.arguments["url"], _ANY_URL]
                askers = (self._state.at(step, ()) for key in keys for step in self._wanted.get(key, ()))
                if not all(instance.ended for instance in askers if instance):
                    continue
                yield events.Freed(instance=input_task.id, stage=input_task.id, output="data")
            del self._unread[input_task]


def _shared_key(feed: Feed) -> object:
    """What all the instances that have this input may share. None if each has its own, staged anew if need be."""
    if feed.link:
        return None if feed.link.select else (feed.link.target.stage, feed.link.output)
    if feed.url and feed.url.steps:
        return None
    return feed.url.evaluate(NOTHING_AROUND) if feed.url and not feed.url.links else _ANY_URL


def _key_of(source: Source) -> object:
    return _ANY_URL if source.folder else (source.stage, source.output)
