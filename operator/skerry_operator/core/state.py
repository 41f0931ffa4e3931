"""A block's state: a tree of instances, one for each step at each of its places."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from skerry_model.compiler.block import compile_block
from skerry_model.compiler.plan import FETCHING, Step
from skerry_model.engine import Report
from skerry_model.events import Kept, Source, Submission
from skerry_model.status import LIVE, Phase
from skerry_model.storage import StorageKind
from skerry_operator.core.facts import Facts, Shelf, pack, unpack
from skerry_operator.core.names import RunNames, instance_id

STAGING = Step(FETCHING, "task", None)
"""The step of every errand that stages a URL, or moves data from another tier."""
REMAKING = "again~"
"""Starts the name of an errand that repeats a task, whose outputs were freed and are needed after all."""
_FACTS = [each.name for each in fields(Facts)]
_AT_HAND = 2  # iterations of a loop: the last, and the one that it reads


@dataclass(slots=True, eq=False, repr=False)
class Instance(Facts):
    id: str
    step: Step
    place: tuple[int, ...]
    parent: Instance | None
    children: list[Instance] = field(default_factory=list)

    # Not facts: these are found again after a restart.
    waits: tuple[str, str] | None = None
    """The reason and message of its present wait."""
    report: Report | None = None
    memo: dict[tuple[str, str], Any] | None = None
    unshelve: Callable[[Instance], None] | None = None

    def __repr__(self) -> str:
        return f"<{self.step.kind} {self.id or 'block'} {self.phase}>"

    @property
    def ended(self) -> bool:
        return self.phase not in LIVE

    @property
    def begun(self) -> bool:
        return self.begun_at is not None

    @property
    def is_instance(self) -> bool:
        """Whether it is what users count: a stage's instance, or under a `forEach` one for each item."""
        return self.parent is not None and self.parent.step.kind != "loop" and self.step.kind != "fan"

    def ancestors(self) -> Iterator[Instance]:
        instance = self.parent
        while instance:
            yield instance
            instance = instance.parent

    def walk(self) -> Iterator[Instance]:
        if self.unshelve:
            self.unshelve(self)
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(slots=True)
class Tally:
    """Running totals for one stage, so that a status costs the same however many instances there are."""

    phases: dict[Phase, int] = field(default_factory=dict)
    attempts: int = 0
    reused: int = 0
    resumed: int = 0
    rerun: list[str] = field(default_factory=list)
    dropped: dict[str, str] = field(default_factory=dict)
    counters: dict[str, int] = field(default_factory=dict)
    failure: tuple[str, str] | None = None
    started_at: float | None = None
    ended_at: float | None = None

    def count(self, phase: Phase, change: int) -> None:
        self.phases[phase] = self.phases.get(phase, 0) + change


class _Instances(dict[str, Instance]):
    """The instances at hand. To index it by an instance that is shelved brings back all that are."""

    def __init__(self, unshelve: Callable[[], None]) -> None:
        self._unshelve = unshelve

    def __missing__(self, name: str) -> Instance:
        self._unshelve()
        if name not in self:
            raise KeyError(name)
        return self[name]


class State:
    def __init__(self, submission: Submission) -> None:
        self.submission = submission
        self.plan = compile_block(submission.name, submission.spec)
        self.names = RunNames.of(submission)
        self.realtime = self.plan.spec.type == "realtime"
        self.has_keep = any(task.program.outputs[name].keep for task, name in self.plan.root.outputs())
        """If so, its commits and renames are flushed as they are made."""
        self.kept: dict[str, Kept] = {}
        self.dependencies: dict[str, dict[str, str]] = {}
        """The products of each block that it waited for."""
        self.catches: dict[str, bool] = {}
        """For each instance that a `Failed` link watches and that failed, whether a stage with such a link ran."""
        self.tallies: defaultdict[str, Tally] = defaultdict(Tally)
        self.instances: dict[str, Instance] = _Instances(self.unshelve)
        self.shelved = 0
        """How many more instances there are, on shelves."""
        self.errands: list[Instance] = []
        self.busy: defaultdict[str, dict[Instance, None]] = defaultdict(dict)
        """Each stage's tasks that have fired and not ended."""
        self.root = self.grow(self.plan.root, (), None)

    @property
    def awaited_blocks(self) -> list[str]:
        return [name for name in self.plan.depends_on if name not in self.dependencies]

    def grow(self, step: Step, place: tuple[int, ...], parent: Instance | None) -> Instance:
        """Adds an instance. A group's children come with it, so that links can wait for them."""
        instance = self._add(step, place, parent)
        if parent:
            parent.unended += 1
        if instance.is_instance:
            self.tallies[step.stage].count("Pending", 1)
        if step.kind == "group":
            for child in step.children:
                self.grow(child, place, instance)
        return instance

    def _add(self, step: Step, place: tuple[int, ...], parent: Instance | None) -> Instance:
        instance = Instance(instance_id(step.stage, place), step, place, parent)
        self.instances[instance.id] = instance
        if parent:
            parent.children.append(instance)
        return instance

    def fill(self, instance: Instance, saved: Mapping[str, Facts]) -> None:
        """Makes the instance, and all below it, as they were saved."""
        facts = saved[instance.id]
        for name in _FACTS:
            setattr(instance, name, getattr(facts, name))
        if instance.work and not instance.ended:
            self.busy[instance.step.stage][instance] = None
        if instance.shelves:
            instance.unshelve = self._unshelve
            self.shelved += sum(shelf.instances for shelf in instance.shelves)
        instance.children = []
        for step in instance.step.children if instance.step.kind == "group" else ():
            self.fill(self._add(step, instance.place, instance), saved)
        for index in range(
            sum(shelf.iterations for shelf in instance.shelves), len(instance.items or ()) + instance.iterations
        ):
            self.fill(self._add(instance.step.children[0], (*instance.place, index), instance), saved)

    def shelve(self) -> None:
        """Packs away the iterations that loops have left behind. Only reruns, lineage and freeing look that far."""
        if any(errand.work and errand.work.inputs and not errand.ended for errand in self.errands):
            return  # it may be reading one of them, and holding up its freeing
        scopes = [self.root]
        for scope in scopes:
            if scope.step.kind == "loop" and (old := scope.children[:-_AT_HAND]):
                instances: dict[str, Facts] = {
                    instance.id: instance for iteration in old for instance in iteration.walk()
                }
                if packed := pack(instances):
                    scope.shelves += (Shelf(len(old), len(instances), packed),)
                    scope.children, scope.unshelve = scope.children[-_AT_HAND:], self._unshelve
                    self.shelved += len(instances)
                    for name in instances:
                        del self.instances[name]
            scopes += scope.children

    def unshelve(self) -> None:
        for loop in [instance for instance in self.instances.values() if instance.shelves]:
            self._unshelve(loop)

    def _unshelve(self, loop: Instance) -> None:
        shelves, recent = loop.shelves, loop.children
        loop.shelves, loop.children, loop.unshelve = (), [], None
        for shelf in shelves:
            saved = unpack(shelf.packed)
            for _ in range(shelf.iterations):
                self.fill(self._add(loop.step.children[0], (*loop.place, len(loop.children)), loop), saved)
            self.shelved -= shelf.instances
        loop.children += recent

    def errand(self, name: str) -> Instance:
        if name not in self.instances:
            step = self.instances[name.removeprefix(REMAKING)].step if name.startswith(REMAKING) else STAGING
            self.instances[name] = Instance(name, step, (), None)
            self.errands.append(self.instances[name])
        return self.instances[name]

    def at(self, step: Step, place: tuple[int, ...]) -> Instance | None:
        """The step's instance, seen from a place at or below its own."""
        return self.instances.get(instance_id(step.stage, place[: step.depth]))

    def storage_of(self, stage: str, output: str) -> StorageKind | None:
        """The kind of storage in which that output has a claim of its own, if it has."""
        offered, step = self.submission.storage, self.plan.stages.get(stage)
        name = step.body.program.outputs[output].storage if step else None
        return offered.classes[name] if offered and name else None

    def holder_of(self, source: Source) -> str | None:
        """The machine to which an input's data is tied, if there is one."""
        kind = self.storage_of(source.stage, source.output)
        if kind is None or not kind.node_local:
            return None
        producers = (
            instance for instance in self.instances[source.instance].walk() if instance.step.stage == source.stage
        )
        return next((instance.machine for instance in producers if instance.machine), None)
