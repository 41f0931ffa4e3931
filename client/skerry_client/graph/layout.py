"""Gives a graph's nodes their boxes and its edges their routes.

Each group is laid out by itself, innermost first, and is then one box among its siblings. An edge that crosses a
group's border has a port there, so that it finds its way round what lies inside.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from skerry_client.graph.layers import Cell, arrange, tie
from skerry_client.graph.model import Edge, Graph, Node

Point = tuple[float, float]

LINE = 15
PADDING = 14
_ROW_GAP = 24


@dataclass
class Box:
    x: float
    y: float
    width: float
    height: float


@dataclass
class Route:
    edge: Edge
    points: list[Point] = field(default_factory=list)
    """From the top down. Empty for an edge from a node to itself."""
    upward: bool = False
    label: Point | None = None


@dataclass
class Layout:
    boxes: dict[str, Box]
    routes: list[Route]
    width: float
    height: float


@dataclass(eq=False)
class _Strand:
    """An edge's way through one group. An end that is None is a port in the group's border."""

    route: Route
    upper: str | None
    lower: str | None
    cells: list[Cell] = field(default_factory=list)


def text_width(text: str, size: float) -> float:
    return sum(1 if ord(character) > 0x2E7F else 0.61 for character in text) * size


def _text_size(node: Node) -> tuple[float, float]:
    width = max([text_width(node.label, 13), *(text_width(detail, 11) for detail in node.details)])
    return width + 2 * PADDING, LINE * (1 + len(node.details)) + PADDING


def lay_out(graph: Graph) -> Layout:
    return _Placer(graph).layout()


class _Placer:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._routes = [Route(edge) for edge in graph.edges]
        self._lineage: dict[str | None, list[str]] = {None: []}
        for node in graph.nodes:
            self._lineage[node.id] = [*self._lineage[node.parent], node.id]
        self._strands: defaultdict[str | None, list[_Strand]] = defaultdict(list)
        self._ports: dict[tuple[str | None, int], float] = {}
        """Where each route crosses each group's border, from the group's middle."""
        self._loops = {route.edge.target: route.edge.label for route in self._routes if not self._thread(route)}
        self._cells: dict[str, Cell] = {}
        self._rows: dict[str | None, list[tuple[float, float]]] = {}
        self._sizes: dict[str, tuple[float, float]] = {}
        self._boxes: dict[str, Box] = {}

    def layout(self) -> Layout:
        for group in [None, *(node.id for node in self._graph.nodes)]:
            self._turn_cycles(group)
        width, height = self._measure(None, (0, PADDING))
        self._place(None, 0, 0)
        for route in self._routes:
            route.points.sort(key=lambda point: point[1])
        return Layout(self._boxes, self._routes, width, height)

    def _thread(self, route: Route) -> bool:
        """Gives the route a strand in the innermost group that holds both its ends, if they are apart."""
        paths = self._lineage[route.edge.source], self._lineage[route.edge.target]
        for depth, (source, target) in enumerate(zip(*paths, strict=False)):
            if source != target:
                route.upward = route.edge.previous
                ends = (target, source) if route.upward else (source, target)
                self._strands[paths[0][depth - 1] if depth else None].append(_Strand(route, *ends))
                return True
        return False

    def _before(self, group: str | None) -> dict[str, set[str]]:
        before: dict[str, set[str]] = {node.id: set() for node in self._graph.children[group]}
        for strand in self._strands[group]:
            if strand.upper and strand.lower:
                before[strand.lower].add(strand.upper)
        return before

    def _turn_cycles(self, group: str | None) -> None:
        """Turns strands upward until none forms a cycle, and then leads each through the groups around its ends."""
        own = [strand for strand in self._strands[group] if strand.upper and strand.lower]
        order = {node.id: number for number, node in enumerate(self._graph.children[group])}
        while True:
            try:
                TopologicalSorter(self._before(group)).prepare()
                break
            except CycleError as error:
                backward = next((a, b) for a, b in pairwise(error.args[1]) if order[a] > order[b])
            for strand in (each for each in own if (each.upper, each.lower) == backward):
                strand.upper, strand.lower, strand.route.upward = strand.lower, strand.upper, not strand.route.upward
        for route in (strand.route for strand in own):
            ends = [route.edge.source, route.edge.target]
            upper, lower = (
                self._lineage[end][len(self._lineage[group]) :] for end in ends[:: -1 if route.upward else 1]
            )
            for outer, inner in pairwise(upper):
                self._strands[outer].append(_Strand(route, inner, None))
            for outer, inner in pairwise(lower):
                self._strands[outer].append(_Strand(route, None, inner))

    def _measure(self, group: str | None, title: tuple[float, float]) -> tuple[float, float]:
        """Arranges what the group holds. Boxes take the odd rows, and labels and ports the even ones."""
        cells = [self._cell(node) for node in self._graph.children[group]]
        before = self._before(group)
        order = list(TopologicalSorter(before).static_order())
        for name in order:
            self._cells[name].row = max((self._cells[each].row + 2 for each in before[name]), default=1)
        last = max(cell.row for cell in cells) + 1
        for strand in self._strands[group]:
            cells += self._string(strand, last)
        rows = arrange([*cells, Cell(row=last)] if group else cells, [each.cells for each in self._strands[group]])

        # The title has the top left corner to itself, so ports and all else move aside where they must.
        ports = [cell.x for cell in rows[0]]
        margin = max(PADDING, title[0] - min(ports, default=title[0]))
        for cell in cells:
            cell.x += margin
        width = max(title[0], *(cell.x + cell.width / 2 + PADDING for cell in cells))
        self._rows[group], top = [], 0.0
        for number, row in enumerate(rows):
            height = max([title[1] - _ROW_GAP if number == 0 else 0, *(cell.height for cell in row)])
            self._rows[group].append((top, height))
            top += height + _ROW_GAP
        for strand in self._strands[group]:
            if not (strand.upper and strand.lower):
                self._ports[group, id(strand.route)] = strand.cells[-1 if strand.upper else 0].x - width / 2
        return width, top - (_ROW_GAP if group else 0)

    def _cell(self, node: Node) -> Cell:
        size = _text_size(node)
        self._sizes[node.id] = width, height = self._measure(node.id, size) if self._graph.children[node.id] else size
        beside = 30 + text_width(self._loops[node.id], 11) if node.id in self._loops else 0
        self._cells[node.id] = Cell(width + 2 * beside, height)
        return self._cells[node.id]

    def _string(self, strand: _Strand, last: int) -> list[Cell]:
        """Gives the strand a cell in each row that it passes."""
        upper, lower = (self._cells[end] if end else None for end in (strand.upper, strand.lower))
        strand.cells = [Cell(row=row) for row in range(upper.row + 1 if upper else 0, lower.row if lower else last + 1)]
        if upper and lower and strand.route.edge.label:
            strand.cells[-1].width, strand.cells[-1].height = text_width(strand.route.edge.label, 11), LINE
        for pair in pairwise(strand.cells):
            tie(*pair)
        if upper:
            tie(upper, strand.cells[0], leaves_at=self._ports.get((strand.upper, id(strand.route)), 0))
        if lower:
            tie(strand.cells[-1], lower, enters_at=self._ports.get((strand.lower, id(strand.route)), 0))
        return strand.cells

    def _place(self, group: str | None, left: float, top: float) -> None:
        rows = [(top + start, top + start + height) for start, height in self._rows[group]]
        for node in self._graph.children[group]:
            cell, (width, height) = self._cells[node.id], self._sizes[node.id]
            box = Box(left + cell.x - width / 2, (sum(rows[cell.row]) - height) / 2, width, height)
            self._boxes[node.id] = box
            if self._graph.children[node.id]:
                self._place(node.id, box.x, box.y)

        ends: defaultdict[tuple[str, bool], list[tuple[float, Route]]] = defaultdict(list)
        for strand in self._strands[group]:
            for cell in strand.cells:
                strand.route.points += [(left + cell.x, y) for y in rows[cell.row]]
                if cell.width:
                    strand.route.label = left + cell.x, sum(rows[cell.row]) / 2
            for end, is_top, cell in ((strand.upper, False, strand.cells[0]), (strand.lower, True, strand.cells[-1])):
                if end:
                    ends[end, is_top].append((cell.x, strand.route))
        for (name, is_top), arriving in ends.items():
            box, row = self._boxes[name], rows[self._cells[name].row]
            arriving.sort(key=lambda each: each[0])
            step = min(28, (box.width - 2 * PADDING) / len(arriving))
            for number, (_, route) in enumerate(arriving):
                x = (
                    box.x
                    + box.width / 2
                    + self._ports.get((name, id(route)), step * (number - (len(arriving) - 1) / 2))
                )
                route.points += [(x, row[0]), (x, box.y)] if is_top else [(x, box.y + box.height), (x, row[1])]
