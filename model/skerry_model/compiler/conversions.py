"""Checks that an evaluated value is what its field needs."""

from collections.abc import Callable
from typing import Literal

from pydantic import JsonValue

from skerry_model import limits
from skerry_model.engine import Glob, Port
from skerry_model.values import as_text


def anything(value: JsonValue) -> JsonValue:
    return value


def truth(value: JsonValue) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"a condition must be true or false, not {value!r:.80}")
    return value


def items(value: JsonValue) -> list[JsonValue]:
    if not isinstance(value, list):
        hint = f"; did you mean range({value})?" if type(value) is int else ""
        raise ValueError(f"forEach needs a list, not {value!r:.80}{hint}")
    if len(value) > limits.ITEMS:
        raise ValueError(f"forEach takes at most {limits.ITEMS:,} elements, not {len(value):,}")
    return value


def count(name: str, least: int = 1, most: int = 10**9) -> Callable[[JsonValue], int]:
    def convert(value: JsonValue) -> int:
        if isinstance(value, bool) or not isinstance(value, int | float) or value % 1 or not least <= value <= most:
            raise ValueError(f"{name} must be a whole number from {least} to {most:,}, not {value!r:.80}")
        return int(value)

    return convert


def text(value: JsonValue) -> str:
    if "\0" in (written := as_text(value)):
        raise ValueError(f"no program can be given a NUL character, as in {written!r:.80}")
    return written


def arguments(value: JsonValue) -> list[str | Glob]:
    """What one word of a command gives."""
    if not isinstance(value, list):
        return [text(value)]
    for each in value:
        if each is None:
            raise ValueError("a null in a list is no argument; leave it out with filter(x, x != null), or use toJson()")
        if isinstance(each, dict):
            raise ValueError(f"{as_text(each):.80} in a list is no argument; for JSON text, use toJson()")
    return [word for each in value for word in arguments(each)]


def name(what: str) -> Callable[[JsonValue], str]:
    def convert(value: JsonValue) -> str:
        if value is not None and not isinstance(value, str):
            raise ValueError(f"{what} must be text, not {value!r:.80}")
        return text(value or "")

    return convert


def subfolder(value: JsonValue) -> str:
    if type(value) not in (str, int) or value in ("", ".", "..") or "/" in text(value):
        raise ValueError(f"select takes the name of one subfolder, not {value!r:.80}")
    return text(value)


def glob(value: JsonValue) -> Glob:
    parts = text(value).removeprefix("./").split("/")
    if parts[0] not in ("in", "out") or len(parts) < 2 or ".." in parts:
        raise ValueError(f"a glob must lie under in/ or out/, unlike {value!r:.80}")
    return Glob(glob="/".join(parts))


def port(protocol: Literal["TCP", "UDP"], value: JsonValue) -> Port:
    return Port(number=0 if value in (None, 0) else count("port", 1024, 65535)(value), protocol=protocol)
