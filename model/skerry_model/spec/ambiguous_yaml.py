"""Finds the values that YAML, or kubectl, would turn into something other than what was written."""

import re
from collections.abc import Iterator
from decimal import Context, Decimal

from pydantic import JsonValue

from skerry_model.problems import FieldPath, Problem
from skerry_model.spec.yaml_reader import Document
from skerry_model.values import INT64, as_text

_TEXT_FIELDS = ("command", "env")
_UNTYPED_FIELDS = (*_TEXT_FIELDS, "parameters", "with", "forEach")
_NOT_DECIMAL = re.compile(r"^[-+]?0[\dxXoObB]|_")
_SHORT_HASH = re.compile(r"(?=.{7})\d+[eE]\d+")
_SCIENTIFIC = re.compile(r"\..*[eE]|[eE][-+]")


def check_spellings(document: Document, root: FieldPath) -> Iterator[Problem]:
    """Of the spec of the block at that path."""
    for path, (spelling, value) in document.spellings.items():
        if path[: len(root) + 1] != (*root, "spec"):
            continue
        inner = path[len(root) + 1 :]
        while inner[:1] in (("stages",), ("templates",)):
            inner = inner[2:]
        field = inner[0] if inner else None
        if field in _TEXT_FIELDS and as_text(value) != spelling and not _SCIENTIFIC.search(spelling):
            yield Problem(path[len(root) :], f"YAML reads {spelling:.80} as {as_text(value)}; put it in quotes")
        elif (field in _UNTYPED_FIELDS or not isinstance(value, bool)) and (fault := misreading(spelling, value)):
            yield Problem(path[len(root) :], fault)


def misreading(spelling: str, value: JsonValue) -> str | None:
    """What is wrong with a number or truth value that was written so, where text could stand as well."""
    reads = f"YAML reads {spelling:.80} as {as_text(value)}; put it in quotes"
    if isinstance(value, bool):
        return None if spelling.lower() == as_text(value) else f"{reads}, or write {as_text(value)}"
    if not isinstance(value, int | float):
        return None
    if _NOT_DECIMAL.search(spelling):
        return f"{reads}, or write the number in plain decimal, with no leading zero"
    if _SHORT_HASH.fullmatch(spelling):
        return f"{reads}, or write the number with a decimal point"
    if spelling.lstrip("+-").isdigit():
        return None if isinstance(value, int) and value in INT64 else f"{reads}, since a whole number has 64 bits"
    if value == 0:
        kept = not re.match(r"[^eE]*[1-9]", spelling)
    else:  # a double may be printed with more digits than it needs, as by `%.18e`
        written = Decimal(spelling)
        kept = written in (Decimal(str(value)), Context(len(written.as_tuple().digits)).create_decimal(float(value)))
    return None if kept else f"{reads}, or write only the digits that a number can hold"
