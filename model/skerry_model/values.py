"""The one form of each JSON value, which is the form that Kubernetes would store."""

import json
from collections.abc import Iterator
from decimal import Decimal

from pydantic import JsonValue

from skerry_model.problems import FieldPath

INT64 = range(-(2**63), 2**63)


def canonical_number(number: int | float) -> int | float:
    """A whole number is an int however it was written, since kubectl turns 3.0 into 3."""
    if isinstance(number, float) and number.is_integer() and abs(number) < INT64.stop:
        return int(Decimal(repr(number)))  # the digits that it prints as, not those of its binary fraction
    return number


def canonical(value: JsonValue) -> JsonValue:
    """With canonical numbers, and the keys of each map sorted as the API server sorts them."""
    if isinstance(value, list):
        return [canonical(each) for each in value]
    if isinstance(value, dict):
        return {key: canonical(value[key]) for key in sorted(value)}
    return canonical_number(value) if isinstance(value, float) else value


def leaves(value: JsonValue, path: FieldPath = ()) -> Iterator[tuple[FieldPath, JsonValue]]:
    """Each part that is no list or map, with its place."""
    if isinstance(value, list | dict):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(each, (*path, key))
    else:
        yield path, value


def as_json(value: JsonValue) -> str:
    return json.dumps(canonical(value), ensure_ascii=False)


def as_text(value: JsonValue) -> str:
    return value if isinstance(value, str) else as_json(value)
