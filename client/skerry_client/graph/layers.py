"""Places boxes in rows, so that links run downward, cross little and run straight."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

_GAP = 22
_SWEEPS = 12


@dataclass(eq=False)
class Cell:
    """A box, or a place where a link passes a row. `x` is its middle."""

    width: float = 0
    height: float = 0
    row: int = 0
    x: float = 0
    above: list["Tie"] = field(default_factory=list)
    below: list["Tie"] = field(default_factory=list)


@dataclass(frozen=True)
class Tie:
    """The link to a neighbour is straight when the cell lies this far to the right of it."""

    other: Cell
    shift: float


def tie(upper: Cell, lower: Cell, leaves_at: float = 0, enters_at: float = 0) -> None:
    """Links cells of neighbouring rows, at points measured from their middles."""
    upper.below.append(Tie(lower, enters_at - leaves_at))
    lower.above.append(Tie(upper, leaves_at - enters_at))


def arrange(cells: Iterable[Cell], chains: Sequence[list[Cell]]) -> list[list[Cell]]:
    """Sets each cell's `x`, with the left edge at 0, and returns the rows. A chain is the cells of one link."""
    rows: list[list[Cell]] = []
    for cell in cells:
        rows += [[] for _ in range(cell.row + 1 - len(rows))]
        rows[cell.row].append(cell)
    for row in rows:
        _spread(row, dict.fromkeys(row, 0))
    for sweep in range(2 * _SWEEPS):
        ordering, downward = sweep < _SWEEPS, sweep % 2 == 0
        for row in rows if downward else reversed(rows):
            wishes = {}
            for cell in row:
                ties = (cell.above if downward else cell.below) if ordering else cell.above + cell.below
                wishes[cell] = fmean(each.other.x + each.shift for each in ties) if ties else cell.x
            if ordering:
                row.sort(key=wishes.__getitem__)
            _spread(row, wishes)
    for chain in [*chains, *reversed(chains), *chains]:
        _straighten(chain, rows)
    left = min(cell.x - cell.width / 2 for row in rows for cell in row)
    for cell in (cell for row in rows for cell in row):
        cell.x -= left
    return rows


def _straighten(chain: list[Cell], rows: list[list[Cell]]) -> None:
    """From the bottom up, lines up as many of the cells as their neighbours leave room for."""
    remaining = list(chain)
    while remaining:
        run: list[Cell] = []
        low, high = -math.inf, math.inf
        while remaining:
            least, most = _leeway(remaining[-1], rows[remaining[-1].row])
            if run and max(low, least) > min(high, most):
                break
            low, high = max(low, least), min(high, most)
            run.append(remaining.pop())
        toward = (run[0].below or run[-1].above)[0]
        for cell in run:
            cell.x = min(max(toward.other.x + toward.shift, low), high)


def _leeway(cell: Cell, row: list[Cell]) -> tuple[float, float]:
    place, reach = row.index(cell), cell.width / 2 + _GAP - 1e-6
    least = row[place - 1].x + row[place - 1].width / 2 + reach if place else -math.inf
    most = row[place + 1].x - row[place + 1].width / 2 - reach if place + 1 < len(row) else math.inf
    return least, most


def _spread(row: list[Cell], wishes: dict[Cell, float]) -> None:
    """Puts the cells as near to their wishes as their order allows: those that would overlap move as one."""
    offsets, edge = {}, 0.0
    for cell in row:
        offsets[cell], edge = edge + cell.width / 2, edge + cell.width + _GAP
    packs: list[tuple[float, list[Cell]]] = []
    for cell in row:
        start, members = wishes[cell] - offsets[cell], [cell]
        while packs and packs[-1][0] > start:
            before, others = packs.pop()
            start = (before * len(others) + start * len(members)) / (len(others) + len(members))
            members = others + members
        packs.append((start, members))
    for start, members in packs:
        for cell in members:
            cell.x = start + offsets[cell]
