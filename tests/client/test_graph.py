"""The graph of a workflow, and its drawings."""

import re
from itertools import combinations
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skerry_client.graph import FORMATS, Edge, Graph, GraphNode, graph_of
from skerry_model.compiler.manifest import read_manifests
from skerry_model.refusals import Refused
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
    assert detail in [element.text for element in ElementTree.fromstring(FORMATS["svg"](GRAPH)).iter()]
    assert "<script>" not in FORMATS["mermaid"](GRAPH)
    assert r'[\"</text><script>\\\"]; \\\\\"]", shape=box3d' in FORMATS["dot"](GRAPH)
    assert detail in FORMATS["text"](GRAPH)


@pytest.mark.parametrize("label", ["<b>x</b>", r"\N \G \l \\", "&lt; &#65; &", "{a|b}", "é 星"])
def test_graphviz_interprets_nothing_in_a_label(label):
    nodes = [GraphNode(id="a", kind="block", label=label), GraphNode(id="b", kind="task", label=label, parent="a")]
    graph = Graph(nodes=nodes, edges=[Edge(source="b", target="b", kind="data", label=label)])
    assert [each.text for each in ElementTree.fromstring(FORMATS["svg"](graph)).iterfind(".//{*}text")].count(
        label
    ) == 3


def test_a_failure_of_graphviz_is_explained(monkeypatch):
    monkeypatch.setattr("skerry_client.graph.svg.as_dot", lambda _: "digraph {")
    with pytest.raises(Refused, match="Graphviz could not draw"):
        FORMATS["svg"](GRAPH)


@st.composite
def graphs(draw):
    nodes = [GraphNode(id="0", kind="block", label="block")]
    for number in range(1, draw(st.integers(2, 12))):
        parent = draw(st.sampled_from(nodes)).id
        nodes.append(GraphNode(id=str(number), kind="task", label="x" * draw(st.integers(1, 30)), parent=parent))
    ids = st.sampled_from([node.id for node in nodes])
    edge = st.builds(Edge, source=ids, target=ids, kind=st.just("data"), label=st.sampled_from(["", "a label"]))
    return Graph(nodes=nodes, edges=draw(st.lists(edge, max_size=14)))


@settings(max_examples=20, deadline=None)
@given(graphs())
def test_boxes_nest_and_every_link_is_drawn(graph):
    svg = ElementTree.fromstring(FORMATS["svg"](graph))
    assert len(svg.findall(".//{*}g[@class='edge']")) == len(graph.edges)
    boxes = {}
    for group in svg.findall(".//{*}g[@class='node']") + svg.findall(".//{*}g[@class='cluster']"):
        title, outline, *_ = group
        numbers = [float(each) for each in re.findall(r"-?[\d.]+", outline.get("points") or outline.get("d"))]
        boxes[title.text.removeprefix("cluster ")] = [(min(axis), max(axis)) for axis in (numbers[::2], numbers[1::2])]
    for parent, children in list(graph.children.items()):
        inner = [boxes[child.id] for child in children]
        for first, second in combinations(inner, 2):
            assert any(a[1] <= b[0] or b[1] <= a[0] for a, b in zip(first, second, strict=True))
        for box in inner if parent else ():
            assert all(b[0] < a[0] and a[1] < b[1] for a, b in zip(box, boxes[parent], strict=True))
