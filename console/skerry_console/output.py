"""All output goes through here, so that users' text is escaped. Rich is imported only for a terminal."""

import io
import json
import os
import sys
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, TextIO

from skerry_client.text import one_line, printable
from skerry_model.record import Record

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

Row = Sequence[str]

_STYLES = {
    "Succeeded": "green",
    "Running": "cyan",
    "Failed": "bold red",
    "Cancelled": "yellow",
    "Dropped": "yellow",
    "Pending": "dim",
    "Skipped": "dim",
}


class Output:
    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.is_terminal = stream.isatty() and os.environ.get("TERM") != "dumb"
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")

    @cached_property
    def console(self) -> "Console":
        from rich.console import Console

        plain = bool(os.environ.get("NO_COLOR"))
        return Console(file=self.stream, markup=False, highlight=False, color_system=None if plain else "auto")

    def say(self, text: str) -> None:
        self.stream.write(f"{printable(text)}\n")
        self.stream.flush()

    def json(self, records: Iterable[Record]) -> None:
        for record in records:
            self.stream.write(f"{json.dumps(record.model_dump(mode='json'))}\n")
        self.stream.flush()

    def table(self, header: Row, rows: Sequence[Row]) -> None:
        """Never truncates: on a terminal a long cell wraps."""
        if self.is_terminal:
            self.console.print(rich_table(header, rows, wrap=True))
            return
        lines = [[_cell(text) for text in row] for row in [header, *rows]]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        self.say("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))


def rich_table(header: Row, rows: Sequence[Row], *, wrap: bool) -> "Table":
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="bold")
    for title in header[:-1]:
        table.add_column(title, no_wrap=True)
    table.add_column(header[-1], overflow="fold")
    for row in rows:
        cells = [Text(_cell(text)) for text in row]
        if "PHASE" in header:
            phase = cells[header.index("PHASE")]
            phase.stylize(_STYLES.get(phase.plain, ""))
        if not wrap:
            cells[-1].no_wrap, cells[-1].overflow = True, "ellipsis"
        table.add_row(*cells)
    return table


def _cell(text: str) -> str:
    """On one line, and still indented."""
    return " " * (len(text) - len(text.lstrip(" "))) + one_line(text)


out, err = Output(sys.stdout), Output(sys.stderr)
