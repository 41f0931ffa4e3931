"""The nodes and edges of blocks' workflows, with no layout."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Literal

from skerry_client.text import one_line
from skerry_model.compiler.plan import Link, Plan, Step
from skerry_model.compiler.programs import feeds_of
from skerry_model.record import Record
from skerry_model.values import as_text

EdgeKind = Literal["control", "data", "queue"]
_LONGEST_DETAIL = 56


class GraphNode(Record):
    id: str
    """BLOCK, BLOCK/STAGE, or BLOCK/queue:NAME."""
    kind: Literal["block", "group", "task", "queue"]
    label: str
    parent: str | None = None
    details: list[str] = []
    fan: bool = False
    loop: bool = False


class Edge(Record):
    source: str
    target: str
    kind: EdgeKind
    label: str = ""
    previous: bool = False
    """It comes from the iteration before."""


class Graph(Record):
    nodes: list[GraphNode]
    """Each comes after its parent."""
    edges: list[Edge]

    @cached_property
    def children(self) -> Mapping[str | None, list[GraphNode]]:
        found = defaultdict(list)
        for node in self.nodes:
            found[node.parent].append(node)
        return found


def graph_of(plans: Mapping[str, Plan]) -> Graph:
    """One graph of these blocks. Another block that they need is a node with nothing in it."""
    nodes = [node for block, plan in plans.items() for node in _nodes(block, plan)]
    others = dict.fromkeys(name for plan in plans.values() for name in plan.depends_on if name not in plans)
    nodes += [GraphNode(id=name, kind="block", label=name, details=["another block"]) for name in others]
    known = {node.id for node in nodes}
    edges = [edge for block, plan in plans.items() for edge in _edges(block, plan, known)]
    return Graph(nodes=nodes, edges=list(dict.fromkeys(edges)))


def _id(block: str, step: Step | None) -> str:
    return f"{block}/{step.stage}" if step and step.stage else block


def _nodes(block: str, plan: Plan) -> Iterator[GraphNode]:
    yield GraphNode(id=block, kind="block", label=block)
    spec = plan.spec.model_dump(exclude_unset=True)
    for name, step in plan.stages.items():
        kinds = {each.kind for each in step.body.lineage if each.stage == name}
        yield GraphNode(
            id=_id(block, step),
            kind="group" if "group" in kinds else "task",
            label=name,
            parent=_id(block, step.parent),
            details=[one_line(each, _LONGEST_DETAIL) for each in _details(step.body, _written(spec, step))],
            fan="fan" in kinds,
            loop="loop" in kinds,
        )
    for queue_group in dict.fromkeys(step.queue_group for step in plan.root.walk() if step.queue_group):
        for name, queue in queue_group.queues.items():
            home = _id(block, queue_group.home)
            yield GraphNode(id=f"{block}/queue:{name}", kind="queue", label=name, parent=home, details=[queue.delivery])
    for name in (name for name, queue in plan.spec.queues.items() if queue.global_):
        yield GraphNode(id=f"{block}/queue:{name}", kind="queue", label=name, parent=block, details=["global"])


def _written(spec: dict[str, Any], step: Step) -> dict[str, Any]:
    """The stage's fields as they were written, over those of its templates."""
    fields: Any = {"spec": spec}
    for part in step.path:
        fields = fields[part]
    while used := fields.get("use"):
        fields = spec["templates"][used] | {key: value for key, value in fields.items() if key != "use"}
    return dict(fields)


def _details(body: Step, written: dict[str, Any]) -> Iterator[str]:
    if "forEach" in written:
        yield f"for each of {as_text(written['forEach'])}"
    if loop := written.get("loop"):
        test = next((f"{word} {as_text(loop[word])}" for word in ("while", "until") if word in loop), None)
        yield f"loop {test or as_text(loop['maxIterations']) + ' times'}"
    yield from (f"{word} {as_text(written[word])}" for word in ("when", "join") if word in written)
    if body.program.kind != "process":
        yield f"{body.program.kind} engine"
    yield from (f"reads {each['url']}" for each in written.get("inputs", {}).values() if "url" in each)
    if products := [name for name, output in body.program.outputs.items() if output.product]:
        yield f"delivers {', '.join(products)}"


def _edges(block: str, plan: Plan, known: set[str]) -> Iterator[Edge]:
    yield from (Edge(source=name, target=block, kind="control") for name in plan.spec.depends_on)
    for step in plan.stages.values():
        here, program = _id(block, step), step.body.program
        yield from _linked(block, here, step.links)
        for product in filter(None, (feed.product for feed in feeds_of(program))):
            stage, _, output = product.rpartition(".")
            other, _, name = product.partition("/")
            source, label = (stage, output) if stage in known else (other, name)
            yield Edge(source=source, target=here, kind="data", label=one_line(label, _LONGEST_DETAIL))
        yield from (Edge(source=here, target=f"{block}/queue:{name}", kind="queue") for name in program.publishes)
        yield from (Edge(source=f"{block}/queue:{name}", target=here, kind="queue") for name in program.subscribes)


def _linked(block: str, here: str, links: list[Link]) -> Iterator[Edge]:
    """One edge of each kind from each stage, naming all that it carries."""
    carried: defaultdict[tuple[str, EdgeKind, bool], list[str]] = defaultdict(list)
    for link in links:
        previous = link.previous_of is not None
        kind: EdgeKind = "control"
        if link.kind == "control":
            what = {"Succeeded": "", "Failed": "if it fails", "Any": "however it ends"}[link.outcome]
        elif link.kind == "phase" and not previous:
            what = "phase"
        else:
            kind, what = "data", (link.output or "result") + (" (first)" if link.first_of else "")
        carried[_id(block, link.target), kind, previous].append(what)
    for (source, kind, previous), names in carried.items():
        label = "previous " * previous + ", ".join(filter(None, dict.fromkeys(names)))
        yield Edge(source=source, target=here, kind=kind, label=one_line(label, _LONGEST_DETAIL), previous=previous)
