"""Checks on a plan as a whole: cycles of links, and queues that would deadlock."""

from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from skerry_model.compiler.plan import Link, QueueGroup, Step, common_group
from skerry_model.problems import Problem
from skerry_model.spec.models import BlockSpec

Moment = tuple[str, Step | QueueGroup]
_TOLD = 20  # cycles, and links of each


def find_queue_groups(root: Step, spec: BlockSpec) -> Iterator[Problem]:
    """Joins the tasks that share queues into queue groups. A global queue joins none."""
    sets: list[tuple[set[str], list[Step]]] = []
    used: set[str] = set()
    for task in root.walk():
        used.update(names := [*task.program.publishes, *task.program.subscribes])
        if queues := {name for name in names if not spec.queues[name].global_}:
            joined = [each for each in sets if each[0] & queues]
            sets = [each for each in sets if not each[0] & queues]
            sets.append((queues.union(*(each[0] for each in joined)), [t for each in joined for t in each[1]] + [task]))
    for number, (queues, members) in enumerate(sets):
        queue_group = QueueGroup(
            number, common_group(*members), members, {name: spec.queues[name] for name in sorted(queues)}
        )
        for member in members:
            member.queue_group = queue_group
        yield from _check_queue_group(queue_group, spec)
    for name in sorted(set(spec.queues) - used):
        yield Problem(("spec", "queues", name), f"no stage publishes or subscribes to {name!r}; remove it")


def _check_queue_group(queue_group: QueueGroup, spec: BlockSpec) -> Iterator[Problem]:
    names = ", ".join(member.stage for member in queue_group.members)
    for name in queue_group.queues:
        if not any(name in member.program.publishes for member in queue_group.members):
            yield Problem(("spec", "queues", name), f"no stage publishes to {name!r}, so its subscribers get nothing")
    if spec.max_parallel and spec.max_parallel < len(queue_group.members):
        yield Problem(("spec", "maxParallel"), f"{names} are joined by queues and must all run at once; raise it")
    for member in queue_group.members:
        for step in member.lineage[len(queue_group.home.lineage) :]:
            if step.kind == "loop":
                fault = f"a queue cannot cross the edge of the loop {step.stage!r}; put all of {names} inside it"
                yield Problem((*step.path, "loop"), fault)
            if step.max_parallel:
                fault = f"maxParallel would deadlock {names}, which are joined by queues and must all run at once"
                yield Problem((*step.path, "maxParallel"), fault)


def _awaited(link: Link) -> Moment:
    return ("start", link.anchor.queue_group or link.anchor) if link.kind == "addresses" else ("end", link.anchor)


def check_addresses(root: Step) -> Iterator[Problem]:
    for link in (link for step in root.walk() for link in step.links):
        if link.kind == "addresses" and not link.target.program.ports:
            yield Problem(link.path, f"{link.target.stage!r} has no `ports`, so it has no addresses")


def check_cycles(root: Step) -> Iterator[Problem]:
    before: defaultdict[Moment, dict[Moment, Link | None]] = defaultdict(dict)
    for step in root.walk():
        before["end", step]["start", step] = None
        if step.parent:
            before["start", step]["start", step.parent] = before["end", step.parent]["end", step] = None
        if step.queue_group:  # none of a queue group's members ends before all have started
            before["start", step.queue_group]["start", step] = before["end", step]["start", step.queue_group] = None
        before["start", step] |= {_awaited(link): link for link in step.links if link.previous_of is None}
    for _ in range(_TOLD):
        try:
            TopologicalSorter(before).prepare()
            return
        except CycleError as error:
            cycle: list[Moment] = error.args[1]
        edges = [(a, b, link) for a, b in pairwise(cycle) if (link := before[b][a])]
        waits = "; ".join(
            f"{b[1].stage} waits for {link.anchor.stage}"
            for _, b, link in edges[::-1][:_TOLD]
            if isinstance(b[1], Step)
        )
        waits += f"; and {len(edges) - _TOLD:,} more" if len(edges) > _TOLD else ""
        if queue_group := next((owner for _, owner in cycle if isinstance(owner, QueueGroup)), None):
            names = " and ".join(member.stage for member in queue_group.members)
            fault = f"deadlock: {names} are joined by queues and start together, but {waits} to end; remove that link"
        else:
            fault = f"a cycle of links: {waits}; remove one, or in a loop use `previous`"
        yield Problem(edges[-1][2].path, fault)
        for a, b, link in edges:
            del before[b][a]
            for moment in [each for each in before if before[each].get(a) is link]:
                del before[moment][a]
