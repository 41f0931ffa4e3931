"""Live progress: a table that redraws itself on a terminal, and a plain line for each change elsewhere."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

from skerry_client.backend import Transfer
from skerry_client.text import one_line
from skerry_console import wording
from skerry_console.losses import losses
from skerry_console.output import Output, rich_table
from skerry_model.status import BlockStatus
from skerry_model.units import format_bytes

if TYPE_CHECKING:
    from rich.console import RenderableType

_QUIET_SECONDS = 2  # between plain lines that differ only in their numbers
_URGENCY = {"Failed": 0, "Running": 1, "Pending": 2}  # which rows are kept when the terminal is too short for all


class Progress:
    """Receives the client's status and transfer callbacks, and keeps the latest."""

    def __init__(self, output: Output) -> None:
        self._output = output
        self.statuses: dict[str, BlockStatus] = {}
        self._transfer: Transfer | None = None
        self._said: dict[object, tuple[object, str, float]] = {}

    @contextmanager
    def shown(self) -> Iterator[Self]:
        if not self._output.is_terminal:
            yield self
            return
        from rich.live import Live

        console = self._output.console
        with Live(console=console, get_renderable=self._picture, transient=True, redirect_stdout=False):
            yield self

    def on_status(self, status: BlockStatus) -> None:
        self.statuses, self._transfer = self.statuses | {status.name: status}, None
        if self._output.is_terminal:
            return
        for note in status.notes:
            self._say((status.name, note), note, f"{status.name}: {note}")
        if status.message and not status.ended and status.reason != "Queued":
            self._say(status.name, status.message, f"{status.name}: {wording.first_line(status.message)}")
        for (name, stage), row in zip(status.stages.items(), wording.stage_rows(status), strict=True):
            if stage.phase != "Pending" or stage.reason not in ("", "Waiting"):
                _, phase, done, _, _, detail = row
                line = f"{status.name}/{name}: {phase} {done}".rstrip() + (f", {detail}" if detail else "")
                gist = phase, tuple(stage.rerun), any(losses(stage))
                self._say((status.name, "stage", name), gist, line)

    def on_transfer(self, transfer: Transfer) -> None:
        self._transfer = transfer
        if not self._output.is_terminal and not (transfer.what.startswith("checking") and transfer.total < 2**28):
            self._say((transfer.what,), transfer.done == transfer.total, _amount(transfer))

    def conclude(self, statuses: list[BlockStatus]) -> None:
        for status in statuses:
            if self._output.is_terminal:
                show_status(self._output, status)
            else:
                self._output.say("\n".join(wording.verdict(status)))

    def _say(self, subject: object, gist: object, line: str) -> None:
        """Prints the line at once if more than its numbers changed, and otherwise at a limited rate."""
        last_gist, last_line, at = self._said.get(subject, (None, "", 0))
        if line != last_line and (gist != last_gist or time.monotonic() - at > _QUIET_SECONDS):
            self._said[subject] = gist, line, time.monotonic()
            self._output.say(one_line(line))

    def _picture(self) -> "RenderableType":
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.text import Text

        parts: list[RenderableType] = []
        if transfer := self._transfer:
            parts += [Text(one_line(_amount(transfer))), ProgressBar(transfer.total, transfer.done, width=50)]
        statuses = list(self.statuses.values())
        for status in statuses:
            rows = wording.stage_rows(status)
            height = max(1, self._output.console.height // len(statuses) - 5 - len(status.notes))
            kept = sorted(range(len(rows)), key=lambda n: _URGENCY.get(rows[n][1], len(_URGENCY)))[:height]
            parts += [Text(one_line(f"{status.name}: {note}"), "yellow") for note in status.notes]
            waits = f": {wording.first_line(status.message)}" if status.message else ""
            parts.append(Text(one_line(wording.headline(status) + waits), "bold", no_wrap=True, overflow="ellipsis"))
            parts.append(rich_table(wording.STAGE_HEADER, [rows[number] for number in sorted(kept)], wrap=False))
            if len(kept) < len(rows):
                parts.append(Text(f"and {len(rows) - len(kept)} more stages", "dim"))
        return Group(*parts)


def show_status(output: Output, status: BlockStatus) -> None:
    if status.stages:
        output.table(wording.STAGE_HEADER, wording.stage_rows(status))
        output.say("")
    output.say("\n".join([*(f"{status.name}: {note}" for note in status.notes), *wording.verdict(status)]))


def _amount(transfer: Transfer) -> str:
    return f"{transfer.what}: {format_bytes(transfer.done)} of {format_bytes(transfer.total)}"
