"""A graph as a picture that needs no other program."""

from collections.abc import Iterator
from html import escape
from itertools import pairwise

from skerry_client.graph.layout import LINE, PADDING, Box, Point, Route, lay_out, text_width
from skerry_client.graph.model import EdgeKind, Graph, Node
from skerry_client.graph.notations import COLOURS

_STROKES: dict[EdgeKind, str] = {
    "data": 'stroke-width="1.4"',
    "control": 'stroke-width="1.4" stroke-dasharray="6 4"',
    "queue": 'stroke-width="2.8"',
}
_FILLS = {"block": "#ffffff", "group": "#f3f5f8", "task": "#e4eefb", "queue": "#fdebd9"}
_LEGEND = 330, 30  # its width and height
_HEAD = 8


def as_svg(graph: Graph) -> str:
    layout = lay_out(graph)
    width, height = round(max(layout.width, _LEGEND[0])), round(layout.height + _LEGEND[1])
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        ' font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="11" text-anchor="middle">',
        f'<rect width="{width}" height="{height}" fill="#ffffff"/>',
    ]
    for node in graph.nodes:
        parts += _node(node, layout.boxes[node.id], holds=bool(graph.children[node.id]))
    for route in layout.routes:
        parts += _route(route) if route.points else _return(route, layout.boxes[route.edge.target])
    parts += [part for route in layout.routes if route.label for part in _label(route, *route.label)]
    for number, kind in enumerate(COLOURS):
        x, y = PADDING + 105 * number, height - _LEGEND[1] / 2 - 4
        parts += [_line(kind, f"M{x},{y} h32"), _text(kind, x + 38, y + 4, 'text-anchor="start" fill="#374151"')]
    return "\n".join([*parts, "</svg>"]) + "\n"


def _text(text: str, x: float, y: float, looks: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {looks}>{escape(text)}</text>'


def _line(kind: EdgeKind, path: str) -> str:
    return f'<path class="{kind}" d="{path}" fill="none" stroke="{COLOURS[kind]}" {_STROKES[kind]}/>'


def _node(node: Node, box: Box, *, holds: bool) -> Iterator[str]:
    stroke = COLOURS["queue"] if node.kind == "queue" else "#3f8f5b" if node.loop else "#8a94a3"
    fill, corner = "#f0f8f2" if node.loop else _FILLS[node.kind], 20 if node.kind == "queue" else 6
    for shift in (8, 4, 0) if node.fan else (0,):  # a fan is a stack
        yield (
            f'<rect x="{box.x + shift:.1f}" y="{box.y + shift / 2:.1f}" width="{box.width:.1f}"'
            f' height="{box.height:.1f}" rx="{corner}" fill="{fill}" stroke="{stroke}"/>'
        )
    x, anchor = (box.x + PADDING, ' text-anchor="start"') if holds else (box.x + box.width / 2, "")
    yield _text(node.label, x, box.y + 19, f'font-size="13" font-weight="bold" fill="#111827"{anchor}')
    for number, detail in enumerate(node.details, 1):
        yield _text(detail, x, box.y + 19 + LINE * number, f'fill="#4b5563"{anchor}')


def _head(kind: EdgeKind, tip: Point, dx: float, dy: float) -> str:
    """An arrowhead that points along this unit vector."""
    x, y = tip[0] - dx * _HEAD, tip[1] - dy * _HEAD
    corners = [tip, (x - dy * 4.5, y + dx * 4.5), (x + dy * 4.5, y - dx * 4.5)]
    return f'<polygon points="{" ".join(f"{x:.1f},{y:.1f}" for x, y in corners)}" fill="{COLOURS[kind]}"/>'


def _route(route: Route) -> Iterator[str]:
    points, direction = (route.points[::-1], -1) if route.upward else (route.points, 1)
    tip = points[-1]
    end = tip[1] - direction * (_HEAD - 1)
    points = [(x, min(y, end) if direction > 0 else max(y, end)) for x, y in points]
    path = f"M{points[0][0]:.1f},{points[0][1]:.1f}"
    for (x, y), (to_x, to_y) in pairwise(dict.fromkeys(points)):
        middle = (y + to_y) / 2
        path += f" C{x:.1f},{middle:.1f} {to_x:.1f},{middle:.1f} {to_x:.1f},{to_y:.1f}"
    yield _line(route.edge.kind, path)
    yield _head(route.edge.kind, tip, 0, direction)


def _return(route: Route, box: Box) -> Iterator[str]:
    """An edge from a node to itself."""
    edge, x, y = route.edge, box.x + box.width, box.y + box.height / 2
    yield _line(edge.kind, f"M{x:.1f},{y + 8:.1f} c28,4 28,-16 {_HEAD - 1},-16")
    yield _head(edge.kind, (x, y - 8), -1, 0)
    yield _text(edge.label, x + 27, y + 4, f'text-anchor="start" fill="{COLOURS[edge.kind]}"')


def _label(route: Route, x: float, y: float) -> Iterator[str]:
    width = text_width(route.edge.label, 11) + 6
    yield f'<rect x="{x - width / 2:.1f}" y="{y - 7:.1f}" width="{width:.1f}" height="14" rx="4" fill="#ffffff"/>'
    yield _text(route.edge.label, x, y + 4, f'fill="{COLOURS[route.edge.kind]}"')
