"""Prints logs."""

import re
import sys
from collections.abc import Iterable

from skerry_client.logs import LogText
from skerry_console.output import out
from skerry_engines.kinds.member import MAIN
from skerry_model.api import Log


def print_logs(texts: Iterable[LogText], *, named: bool, detailed: bool) -> None:
    """Prefixes each line with its instance's name, unless there is only one instance and `named` is false."""
    for text in texts:
        # A progress bar's carriage returns become lines, so that none can hide what came before it.
        lines = re.split(r"\r+\n?|\n", text.content.decode(errors="backslashreplace"))
        label = f"{_name(text.log, detailed)} | " if named or detailed or not text.alone else ""
        out.say("\n".join(label + line for line in (lines if lines[-1] else lines[:-1])))


def print_raw(texts: Iterable[LogText]) -> None:
    for text in texts:
        sys.stdout.buffer.write(text.content)
        sys.stdout.buffer.flush()


def _name(log: Log, detailed: bool) -> str:
    parts = [log.instance, f"attempt {log.attempt}" if detailed else "", log.hook, log.member != MAIN and log.member]
    return " ".join(part for part in parts if part)
