"""Draws docs/performance.svg from the first table of docs/performance.md: each ratio as a share of its target."""

import re
from html import escape
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs/performance.md"
LEFT, UNIT, ROW = 400, 220, 22


def shares(page: str) -> list[tuple[str, float]]:
    """Below 1, the target is met."""
    rows = re.findall(r"^\| (.+?) \|.*\| ([\d.]+) \| at (most|least) ([\d.]+)[^|]*\|$", page.split("\n## ")[0], re.M)
    return [
        (work.replace("`", ""), float(ratio) / float(target) if bound == "most" else float(target) / float(ratio))
        for work, ratio, bound, target in rows
    ]


def drawing(page: str) -> str:
    rows = shares(page)
    width, height = LEFT + round(UNIT * max(1.3, *(share for _, share in rows))) + 50, ROW * len(rows) + 44
    parts = [f'<rect width="{width}" height="{height}" fill="white"/>']
    for number, (work, share) in enumerate(rows):
        top, length, colour = 30 + ROW * number, round(UNIT * share), "#3b78a8" if share <= 1 else "#c8553d"
        parts += [
            f'<text x="{LEFT - 8}" y="{top + 12}" text-anchor="end">{escape(work)}</text>',
            f'<rect x="{LEFT}" y="{top}" width="{length}" height="15" fill="{colour}"/>',
            f'<text x="{LEFT + max(length, UNIT) + 6}" y="{top + 12}">{share:.2f}</text>',
        ]
    parts += [
        f'<path d="M{LEFT + UNIT} 22V{height - 12}" stroke="#222" stroke-dasharray="3 3"/>',
        f'<text x="{LEFT + UNIT}" y="16" text-anchor="middle">target (shorter is better)</text>',
    ]
    size = f'width="{width}" height="{height}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])


if __name__ == "__main__":
    PAGE.with_suffix(".svg").write_text(drawing(PAGE.read_text()))
