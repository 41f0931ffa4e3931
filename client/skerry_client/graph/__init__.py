"""A workflow as a graph, and its drawings."""

from skerry_client.graph.model import Edge, Graph, GraphNode, graph_of
from skerry_client.graph.notations import as_dot, as_mermaid, as_text
from skerry_client.graph.svg import as_svg

__all__ = ["FORMATS", "Edge", "Graph", "GraphNode", "graph_of"]

FORMATS = {"text": as_text, "mermaid": as_mermaid, "dot": as_dot, "svg": as_svg}
