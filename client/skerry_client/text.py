"""Escapes terminal control codes in users' text."""

import re

_COLOUR = re.compile(r"\x1b\[[0-9;:]*m")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Drops colours, and spells out every other control character but the tab and the line break."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], _COLOUR.sub("", text))


def one_line(text: str, length: int | None = None) -> str:
    line = " ".join(printable(text).split())
    return line if length is None or len(line) <= length else f"{line[: length - 1]}…"
