"""A Python value as JSON: a function's result, or a parameter given to the client."""

import dataclasses
import json
import math
import os
import re
from collections.abc import Callable, Mapping
from datetime import date, time
from enum import Enum
from typing import Any

from pydantic import BaseModel, JsonValue

_SURROGATE = re.compile("[\ud800-\udfff]")


class NotJson(Exception):
    """Says which part of a value JSON cannot hold."""


def to_json(value: Any, where: str, check_length: Callable[[int], None]) -> JsonValue:
    """`check_length` hears the length of each collection before it is walked, and may raise."""
    match value:
        case Enum():
            return to_json(value.value, where, check_length)
        case float() if not math.isfinite(value):
            raise NotJson(f"{where} is {value}, which JSON cannot hold. Use None where there is no number.")
        case str() if _SURROGATE.search(value):
            raise NotJson(f"{where} is {value!a:.80}, which is not valid Unicode. Give it as UTF-8.")
        case None | int() | str():
            return value
        case float():
            return float(value)
        case Mapping():
            check_length(len(value))
            entries: dict[str, JsonValue] = {}
            for key, item in value.items():
                if (text := _key(key, where, check_length)) in entries:
                    raise NotJson(f"{where} has two keys that are both {text!r} in JSON. Rename one.")
                entries[text] = to_json(item, f"{where}[{key!r}]", check_length)
            return entries
        case list() | tuple() | range():
            check_length(len(value))
            return [to_json(item, f"{where}[{index}]", check_length) for index, item in enumerate(value)]
        case os.PathLike():
            return to_json(os.fsdecode(value), where, check_length)
        case date() | time():
            return value.isoformat()
        case BaseModel():
            return to_json(value.model_dump(), where, check_length)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return to_json(fields, where, check_length)
    # NumPy's arrays and scalars, known without importing it. A long double stays what it is.
    if hasattr(value, "tolist") and hasattr(value, "size"):
        check_length(value.size)
        if type(converted := _as_list(value, where)) is not type(value):
            return to_json(converted, where, check_length)
    raise NotJson(f"{where} is of type {type(value).__name__}, which JSON cannot hold.")


def _as_list(array: Any, where: str) -> object:
    # `tolist` turns times that are finer than microseconds into bare counts.
    dtype = str(getattr(array, "dtype", ""))
    if dtype.startswith("timedelta64"):
        raise NotJson(f"{where} is of type {dtype}, which JSON cannot hold. Give it as a number of seconds.")
    if re.match(r"datetime64\[[npfa]s", dtype) and hasattr(array, "reshape"):
        texts = array.reshape(-1).astype(str).astype(object)
        texts[texts == "NaT"] = None
        return texts.reshape(array.shape).tolist()
    return array.tolist()


def _key(key: object, where: str, check_length: Callable[[int], None]) -> str:
    plain = to_json(key, f"A key of {where}", check_length)
    if isinstance(plain, list | dict):
        raise NotJson(f"{where} has the key {key!r}, but a key must be a string or a number.")
    return plain if isinstance(plain, str) else json.dumps(plain)
