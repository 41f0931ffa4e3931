"""Carries values into CEL and out of it, unchanged or not at all."""

import math
from typing import Any

from pydantic import JsonValue

from skerry_model.values import as_text, canonical_number


def into_cel(value: Any) -> Any:
    """Raises ValueError for what the library would alter: it cuts text short at a NUL."""
    kind = type(value)  # this is called for every element of a large result
    if kind is str:
        if "\0" in value:
            raise ValueError(f"it cannot compute with {value!r:.80}, which holds a NUL character")
    elif kind is int:
        if not -(2**63) <= value < 2**64:
            raise ValueError(f"it cannot compute with {value!s:.80}, which takes over 64 bits; give it as text")
    elif kind is float:
        return canonical_number(value) if value.is_integer() else value
    elif kind is list:
        return list(map(into_cel, value))
    elif kind is dict:
        return {into_cel(key): into_cel(each) for key, each in value.items()}
    return value


def out_of_cel(value: object) -> JsonValue:
    """As canonical JSON. Raises ValueError."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return canonical_number(value)
    if isinstance(value, list):
        return [out_of_cel(each) for each in value]
    if isinstance(value, dict):
        entries = {as_text(key): out_of_cel(value[key]) for key in sorted_keys(value)}
        if len(entries) < len(value):
            raise ValueError("it gives a map with two keys that are the same as text")
        return entries
    raise ValueError(f"it gives {value!r}, which JSON cannot hold")


def sorted_keys(mapping: dict[Any, Any]) -> list[Any]:
    """CEL's own order differs between processes."""
    return sorted(mapping, key=lambda key: (as_text(key), isinstance(key, str)))


def evaluate(program: Any, variables: Any) -> object:
    """Raises ValueError."""
    try:
        found = program.eval(data=variables)
        if found.type().name() == "ERROR":
            raise ValueError(found.plain_value())
        return found.plain_value()
    except RuntimeError as error:
        raise ValueError(error) from None
