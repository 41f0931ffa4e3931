"""Reads queue messages from standard input, and formats them for standard output."""

import base64
import json
import math
from collections.abc import Iterator
from typing import Any, BinaryIO

from skerry_client import Refused
from skerry_queues import PAYLOAD_LIMIT, Message

_TOO_LONG = f"a message holds at most {PAYLOAD_LIMIT >> 20} MiB"


def read_raw(stream: BinaryIO) -> bytes:
    if len(content := stream.read(PAYLOAD_LIMIT + 1)) > PAYLOAD_LIMIT:
        raise Refused(f"standard input is too long: {_TOO_LONG}")
    return content


def read_lines(stream: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Each line that is not blank, with its number."""
    for number, line in enumerate(iter(lambda: stream.readline(PAYLOAD_LIMIT + 1), b""), 1):
        if len(line) > PAYLOAD_LIMIT:
            raise Refused(f"line {number} is too long: {_TOO_LONG}. The lines before it were sent")
        if line.strip():
            yield number, line


def shown(message: Message, *, raw: bool, full: bool) -> bytes:
    if raw and isinstance(message.value, bytes):
        return message.value
    if raw and isinstance(message.value, str):
        return f"{message.value}\n".encode(errors="backslashreplace")
    return f"{json.dumps(_plain(vars(message) if full else message.value))}\n".encode()


def _plain(value: Any) -> Any:
    """The closest equivalent in strict JSON."""
    if hasattr(value, "to_pylist"):
        return _plain(value.to_pylist())
    if hasattr(value, "dtype"):
        return _plain(value.astype(str).tolist() if value.dtype.char in "MmgG" else value.tolist())
    match value:
        case dict():
            return {_as_key(key): _plain(each) for key, each in value.items()}
        case list() | tuple():
            return [_plain(each) for each in value]
        case bytes():
            return base64.b64encode(value).decode()
        case complex():
            return _plain([value.real, value.imag])
        case float() if not math.isfinite(value):
            return json.dumps(value)
        case None | str() | int() | float():
            return value
    return str(value)  # a table's dates and decimals


def _as_key(key: object) -> str:
    plain = _plain(key)
    return plain if isinstance(plain, str) else json.dumps(plain)
