"""A block's state: a tree of instances, one for each step at each of its places. Only the fold changes it."""

from __future__ import annotations

import base64
import zlib
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import cast

from pydantic_core import from_json, to_json

from skerry_engines.scrubbing import secrets_in
from skerry_model.compiler.block import compile_block
from skerry_model.compiler.plan import FETCHING, Step
from skerry_model.events import Kept, Source, Submission
from skerry_model.status import Phase
from skerry_model.storage import StorageKind
from skerry_operator.core.instances import KINDS, Archive, Fan, Group, Loop, Scope, Task, dump_instances, load_instance
from skerry_operator.core.instances import Instance as Instance
from skerry_operator.core.names import RunNames, instance_id

TRANSFER = Step(FETCHING, "task", None)
"""The step of every transfer task, which stages a URL or moves data from another tier."""
RECOMPUTE = "again~"
"""Starts the name of a recompute task, which repeats a task whose outputs were freed and are needed after all."""
_UNARCHIVED = 2  # iterations of a loop: the last, and the one that it reads


@dataclass(slots=True)
class StageTotals:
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
    """The instances that are not archived. Indexing it by an archived one loads all archives."""

    def __init__(self, unarchive: Callable[[], None]) -> None:
        self._unarchive = unarchive

    def __missing__(self, name: str) -> Instance:
        self._unarchive()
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
        self.stage_totals: defaultdict[str, StageTotals] = defaultdict(StageTotals)
        self.instances: dict[str, Instance] = _Instances(self.unarchive)
        self.archived = 0
        """How many more instances there are, in archives."""
        self.input_tasks: list[Task] = []
        """The transfer and recompute tasks. They prepare inputs, and are outside the workflow's tree."""
        self.busy: defaultdict[str, dict[Task, None]] = defaultdict(dict)
        """Each stage's tasks that have fired and not ended."""
        self.root = cast(Group, self.grow(self.plan.root, (), None))

    @property
    def awaited_blocks(self) -> list[str]:
        return [name for name in self.plan.depends_on if name not in self.dependencies]

    def grow(self, step: Step, place: tuple[int, ...], parent: Scope | None) -> Instance:
        """Adds an instance. A group's children come with it, so that links can wait for them."""
        instance = self._add(KINDS[step.kind](), instance_id(step.stage, place), step, place, parent)
        if parent:
            parent.unended += 1
        if instance.is_instance:
            self.stage_totals[step.stage].count("Pending", 1)
        if isinstance(instance, Group):
            for child in step.children:
                self.grow(child, place, instance)
        return instance

    def _add(self, instance: Instance, name: str, step: Step, place: tuple[int, ...], parent: Scope | None) -> Instance:
        instance.id, instance.step, instance.place, instance.parent = name, step, place, parent
        instance.children, instance.load_archives, instance.cache = [], None, None
        self.instances[name] = instance
        if parent:
            parent.children.append(instance)
        return instance

    def load(
        self, saved: Mapping[str, object], step: Step, place: tuple[int, ...], parent: Scope | None, name: str = ""
    ) -> Instance:
        """Adds an instance, and all below it, from their stored form."""
        name = name or instance_id(step.stage, place)
        instance = self._add(load_instance(step.kind, saved[name]), name, step, place, parent)
        match instance:
            case Task() if instance.work and not instance.ended:
                self.busy[step.stage][instance] = None
            case Group():
                for child in step.children:
                    self.load(saved, child, place, instance)
            case Fan():
                for index in range(len(instance.items or ())):
                    self.load(saved, step.children[0], (*place, index), instance)
            case Loop():
                instance.load_archives = partial(self._unarchive, instance) if instance.archives else None
                self.archived += sum(each.instances for each in instance.archives)
                for index in range(sum(each.iterations for each in instance.archives), instance.iterations):
                    self.load(saved, step.children[0], (*place, index), instance)
        return instance

    def archive(self) -> None:
        """Compresses the old iterations of loops. Only reruns, lineage and freeing look that far back."""
        if any(task.work and task.work.inputs and not task.ended for task in self.input_tasks):
            return  # it may be reading one of them, and holding up its freeing
        scopes: list[Instance] = [self.root]
        known = secrets_in(to_json(self.submission.spec))
        for scope in scopes:
            if isinstance(scope, Loop) and (old := scope.children[:-_UNARCHIVED]):
                saved = dump_instances(instance for iteration in old for instance in iteration.walk())
                plain = to_json(saved, inf_nan_mode="null")
                if not secrets_in(plain, known):  # a password could not be encrypted once it is compressed
                    scope.archives += (Archive(len(old), len(saved), base64.b64encode(zlib.compress(plain)).decode()),)
                    scope.children, scope.load_archives = scope.children[-_UNARCHIVED:], partial(self._unarchive, scope)
                    self.archived += len(saved)
                    for name in saved:
                        del self.instances[name]
            scopes += scope.children

    def unarchive(self) -> None:
        for loop in [each for each in self.instances.values() if isinstance(each, Loop) and each.archives]:
            self._unarchive(loop)

    def _unarchive(self, loop: Loop) -> None:
        archives, recent = loop.archives, loop.children
        loop.archives, loop.children, loop.load_archives = (), [], None
        for archive in archives:
            saved = from_json(zlib.decompress(base64.b64decode(archive.packed)))
            for _ in range(archive.iterations):
                self.load(saved, loop.step.children[0], (*loop.place, len(loop.children)), loop)
            self.archived -= archive.instances
        loop.children += recent

    def add_input_task(self, name: str, saved: Mapping[str, object] | None = None) -> None:
        step = self.instances[name.removeprefix(RECOMPUTE)].step if name.startswith(RECOMPUTE) else TRANSFER
        if saved:
            self.load(saved, step, (), None, name)
        else:
            self._add(Task(), name, step, (), None)
        self.input_tasks.append(self.task(name))

    def task(self, name: str) -> Task:
        task = self.instances[name]
        assert isinstance(task, Task)
        return task

    def find_task(self, name: str) -> Task | None:
        task = self.instances.get(name)
        return task if isinstance(task, Task) else None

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
