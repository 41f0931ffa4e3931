"""A graph as plain text, and in the languages of Mermaid and Graphviz."""

import re
from collections import defaultdict
from collections.abc import Iterator

from skerry_client.graph.model import EdgeKind, Graph, GraphNode

COLOURS: dict[EdgeKind, str] = {"data": "#1f5fa8", "control": "#6b7280", "queue": "#c2570c"}


def as_text(graph: Graph) -> str:
    names = {node.id: f"queue {node.label}" if node.kind == "queue" else node.label for node in graph.nodes}
    arrows = {"data": "<== data", "control": "<-- control", "queue": "<~~ queue"}
    links = defaultdict(list)
    for edge in graph.edges:
        near = edge.source.partition("/")[0] == edge.target.partition("/")[0]
        source = names[edge.source] if near else edge.source
        links[edge.target].append(f"{arrows[edge.kind]} from {source}" + (f": {edge.label}" if edge.label else ""))

    def lines(node: GraphNode) -> Iterator[str]:
        yield names[node.id] + (f"  ({'; '.join(node.details)})" if node.details else "")
        inside = graph.children[node.id]
        for link in links[node.id]:
            yield f"{'|' if inside else ' '}   {link}"
        for child in inside:
            for number, line in enumerate(lines(child)):
                last = child is inside[-1]
                yield (("`- " if last else "|- ") if number == 0 else ("   " if last else "|  ")) + line

    return "\n\n".join("\n".join(lines(block)) for block in graph.children[None]) + "\n"


def as_mermaid(graph: Graph) -> str:
    ids = {node.id: f"n{number}" for number, node in enumerate(graph.nodes)}

    def quoted(*lines: str) -> str:
        escaped = (re.sub(r"[^\w .,()/=+-]", lambda match: f"#{ord(match[0])};", line) for line in lines)
        return f'"{"<br>".join(escaped)}"'

    def lines(node: GraphNode) -> Iterator[str]:
        if not graph.children[node.id]:
            left, right = ("([", "])") if node.kind == "queue" else ("[[", "]]") if node.fan else ("[", "]")
            yield f"{ids[node.id]}{left}{quoted(node.label, *node.details)}{right}"
            return
        yield f"subgraph {ids[node.id]}[{quoted(', '.join([node.label, *node.details]))}]"
        yield from (f"  {line}" for child in graph.children[node.id] for line in lines(child))
        yield "end"

    body = [line for block in graph.children[None] for line in lines(block)]
    for edge in graph.edges:
        arrow = {"data": "-->", "control": "-.->", "queue": "==>"}[edge.kind]
        body.append(f"{ids[edge.source]} {arrow}{f'|{quoted(edge.label)}|' if edge.label else ''} {ids[edge.target]}")
    return "flowchart TD\n" + "".join(f"  {line}\n" for line in body)


def as_dot(graph: Graph) -> str:
    def quoted(*lines: str) -> str:
        escaped = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
        return '"' + "\\n".join(escaped) + '"'

    def lines(node: GraphNode) -> Iterator[str]:
        label = f"label={quoted(node.label, *node.details)}"
        if not graph.children[node.id]:
            shape = "ellipse" if node.kind == "queue" else "box3d" if node.fan else "box"
            yield f"{quoted(node.id)} [{label}, shape={shape}];"
            return
        yield f"subgraph {quoted(f'cluster {node.id}')} {{"
        yield f'  {label}; labeljust=l; style="{"rounded,bold" if node.fan or node.loop else "rounded"}";'
        yield from (f"  {line}" for child in graph.children[node.id] for line in lines(child))
        yield "}"

    def leaf(id: str, end: int) -> str:
        """DOT links only nodes. An edge to a cluster goes to a node inside it, and is cut at its border."""
        return leaf(graph.children[id][end].id, end) if graph.children[id] else id

    body = ['compound=true; fontname="sans-serif"; node [fontname="sans-serif"]; edge [fontname="sans-serif"];']
    body += [line for block in graph.children[None] for line in lines(block)]
    for edge in graph.edges:
        style = {"data": "solid", "control": "dashed", "queue": "bold"}[edge.kind]
        looks = [f"label={quoted(edge.label)}", f"style={style}", f'color="{COLOURS[edge.kind]}"']
        ends = {"ltail": edge.source, "lhead": edge.target}
        looks += [f"{end}={quoted(f'cluster {id}')}" for end, id in ends.items() if graph.children[id]]
        looks += ["constraint=false"] * edge.previous
        body.append(f"{quoted(leaf(edge.source, -1))} -> {quoted(leaf(edge.target, 0))} [{', '.join(looks)}];")
    return "digraph {\n" + "".join(f"  {line}\n" for line in body) + "}\n"
