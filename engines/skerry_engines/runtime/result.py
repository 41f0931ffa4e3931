"""A function's return value, as the JSON of its stage's result."""

import json

from skerry_engines.errors import EngineError
from skerry_model.engine import RESULT_LIMIT
from skerry_model.python_values import NotJson, to_json


def encode_result(value: object) -> bytes:
    try:
        plain = to_json(value, "result", _check_size)
    except NotJson as error:
        raise EngineError(str(error)) from None
    encoded = json.dumps(plain, ensure_ascii=False, separators=(",", ":")).encode()
    _check_size(len(encoded))
    return encoded


def _check_size(size: int) -> None:
    if size > RESULT_LIMIT:
        raise EngineError(f"The result is over the limit of {RESULT_LIMIT // 1024} KiB. Write large data to an output.")
