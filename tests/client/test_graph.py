"""The graph of a workflow, and its drawings."""

from itertools import combinations, pairwise
from xml.etree import ElementTree

from hypothesis import given, settings
from hypothesis import strategies as st

from skerry_client.graph import FORMATS, Edge, Graph, Node, graph_of
from skerry_client.graph.layout import lay_out
from skerry_model.compiler.manifest import read_manifests
from tests.cli.project import manifest

SPEC = """
    dependsOn: [weather]
    queues: {gains: {}}
    templates:
      twice:
        loop: {maxIterations: 2}
        stages: [{name: step, command: [x], inputs: {last: {from: step.model, previous: true}}, outputs: {model: {}}}]
    stages:
    - {name: send, forEach: ['</text><script>"]; \\'], command: [x], publishes: [gains]}
    - {name: hear, command: [x], subscribes: [gains], inputs: {scale: {from: flux/fit.scale}}}
    - {name: cycle, use: twice, after: [{stage: hear, outcome: Failed}]}
"""
GRAPH = graph_of({"demo": read_manifests(manifest(SPEC).encode(), "block.yaml")[0].plan})


def test_links_fans_and_loops_are_told_apart():
    assert {(edge.source, edge.target, edge.kind, edge.label) for edge in GRAPH.edges} == {
        ("weather", "demo", "control", ""),
        ("flux", "demo/hear", "data", "fit.scale"),
        ("demo/send", "demo/queue:gains", "queue", ""),
        ("demo/queue:gains", "demo/hear", "queue", ""),
        ("demo/hear", "demo/cycle", "control", "if it fails"),
        ("demo/cycle.step", "demo/cycle.step", "data", "previous model"),
    }
    nodes = {node.label: node for node in GRAPH.nodes}
    assert (nodes["send"].fan, nodes["cycle"].loop, nodes["cycle"].details) == (True, True, ["loop 2 times"])
    assert nodes["cycle.step"].parent == "demo/cycle"


def test_text_stays_text_in_every_notation():
    (detail,) = next(node.details for node in GRAPH.nodes if node.label == "send")
    assert detail in [element.text for element in ElementTree.fromstring(FORMATS["svg"](GRAPH))]
    assert "<script>" not in FORMATS["mermaid"](GRAPH)
    assert r'[\"</text><script>\\\"]; \\\\\"]", shape=box3d' in FORMATS["dot"](GRAPH)
    assert detail in FORMATS["text"](GRAPH)


@st.composite
def graphs(draw):
    nodes = [Node(id="0", kind="block", label="block")]
    for number in range(1, draw(st.integers(2, 12))):
        parent = draw(st.sampled_from(nodes)).id
        nodes.append(Node(id=str(number), kind="task", label="x" * draw(st.integers(1, 30)), parent=parent))
    ids = st.sampled_from([node.id for node in nodes])
    edge = st.builds(Edge, source=ids, target=ids, kind=st.just("data"), label=st.sampled_from(["", "a label"]))
    return Graph(nodes=nodes, edges=draw(st.lists(edge, max_size=14)))


@settings(max_examples=60)
@given(graphs())
def test_boxes_nest_and_no_link_runs_through_one(graph):
    layout = lay_out(graph)

    def overlap(box, left, top, right, bottom):
        return (
            left < box.x + box.width - 1 and box.x + 1 < right and top < box.y + box.height - 1 and box.y + 1 < bottom
        )

    for parent, children in list(graph.children.items()):
        boxes = [layout.boxes[child.id] for child in children]
        assert not any(overlap(a, b.x, b.y, b.x + b.width, b.y + b.height) for a, b in combinations(boxes, 2))
        for box in boxes if parent else ():
            outer = layout.boxes[parent]
            assert outer.x < box.x < box.x + box.width < outer.x + outer.width
            assert outer.y < box.y < box.y + box.height < outer.y + outer.height
    tasks = [layout.boxes[node.id] for node in graph.nodes if not graph.children[node.id]]
    for route in layout.routes:
        for (x, y), (to_x, to_y) in pairwise(route.points):
            assert not any(overlap(box, min(x, to_x), y, max(x, to_x), to_y) for box in tasks)
    ElementTree.fromstring(FORMATS["svg"](graph))
