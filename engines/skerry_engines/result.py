"""A function's return value, as the JSON of its stage's result."""

import dataclasses
import json
import math
import os
from collections.abc import Mapping
from datetime import date, time
from enum import Enum

from pydantic import BaseModel, JsonValue

from skerry_engines.errors import EngineError
from skerry_model.engine import RESULT_LIMIT


def encode_result(value: object) -> bytes:
    encoded = json.dumps(_plain(value, "result"), ensure_ascii=False, separators=(",", ":")).encode()
    _check_size(len(encoded))
    return encoded


def _check_size(size: int) -> None:
    if size > RESULT_LIMIT:
        raise EngineError(f"The result is over the limit of {RESULT_LIMIT // 1024} KiB. Write large data to an output.")


def _plain(value: object, where: str) -> JsonValue:
    match value:
        case Enum():
            return _plain(value.value, where)
        case float() if not math.isfinite(value):
            raise EngineError(f"{where} is {value}, which JSON cannot hold. Return None where there is no number.")
        case None | int() | float() | str():
            return value
        case Mapping():
            _check_size(len(value))
            return {_key(key, where): _plain(item, f"{where}[{key!r}]") for key, item in value.items()}
        case list() | tuple() | range():
            _check_size(len(value))
            return [_plain(item, f"{where}[{index}]") for index, item in enumerate(value)]
        case os.PathLike():
            return os.fsdecode(value)
        case date() | time():
            return value.isoformat()
        case BaseModel():
            return _plain(value.model_dump(), where)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _plain({field.name: getattr(value, field.name) for field in dataclasses.fields(value)}, where)
    # NumPy's arrays and scalars, known without importing it. A long double stays what it is.
    if hasattr(value, "tolist") and hasattr(value, "size"):
        _check_size(value.size)
        if type(converted := value.tolist()) is not type(value):
            return _plain(converted, where)
    raise EngineError(f"{where} is of type {type(value).__name__}, which JSON cannot hold.")


def _key(key: object, where: str) -> str:
    plain = _plain(key, f"A key of {where}")
    if isinstance(plain, list | dict):
        raise EngineError(f"{where} has the key {key!r}, but a key must be a string or a number.")
    return plain if isinstance(plain, str) else json.dumps(plain)
