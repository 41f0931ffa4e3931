"""Skerry's own CEL functions, and the environment that has them.

A name that starts with `@` stands in for a standard function, which the library lets nobody overload.
"""

import decimal
import functools
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

from cel_expr_python import cel

from skerry_model import limits
from skerry_model.expressions import arithmetic
from skerry_model.expressions.cel_values import evaluate, into_cel, out_of_cel, sorted_keys
from skerry_model.values import as_json, as_text

_NUMBER = "INT|UINT|DOUBLE"
_ROUNDINGS = {
    "ceil": decimal.ROUND_CEILING,
    "floor": decimal.ROUND_FLOOR,
    "round": decimal.ROUND_HALF_UP,
    "trunc": decimal.ROUND_DOWN,
}


def _overloads(longest_range: int) -> Iterator[tuple[str, str, Callable[..., object]]]:
    """Each one's function, the types of its arguments, and what computes it."""
    yield "range", _NUMBER, partial(_range, longest_range)
    yield "toJson", f"{_NUMBER}|NULL|BOOL|STRING|LIST|MAP", lambda value: as_json(out_of_cel(value))
    for symbol in "+-*/%":
        yield f"@_{symbol}_", f"{_NUMBER} {_NUMBER}", partial(arithmetic.calculate, symbol)
    for types in ("STRING STRING", "BYTES BYTES", "LIST LIST"):
        yield "@_+_", types, lambda left, right: into_cel(left + right)
    yield "@quotient", f"{_NUMBER} {_NUMBER}", arithmetic.whole_quotient
    yield "@double", _NUMBER, lambda number: number
    yield "@double", "STRING", arithmetic.parse_number
    for name, rounding in _ROUNDINGS.items():
        yield f"@math.{name}", _NUMBER, partial(arithmetic.rounded, rounding)
    yield "@math.sqrt", _NUMBER, arithmetic.square_root
    yield "@math.sign", _NUMBER, lambda number: (number > 0) - (number < 0)
    # Whatever would give an infinity or NaN is an error.
    yield "@math.isFinite", _NUMBER, lambda _: True
    yield "@math.isInf", _NUMBER, lambda _: False
    yield "@math.isNaN", _NUMBER, lambda _: False
    yield "@format", "STRING LIST", _format
    yield "@loop", "MAP", lambda mapping: into_cel(sorted_keys(mapping))
    yield "@loop", "LIST", into_cel


@functools.cache
def environment(longest_range: int, extended: bool) -> Any:
    extensions = []
    if extended:
        from cel_expr_python.ext import ext_math, ext_strings

        extensions = [ext_math.ExtMath(), ext_strings.ExtStrings()]
    functions: dict[str, list[Any]] = {}
    for name, arguments, compute in _overloads(longest_range):
        for types in product(*(argument.split("|") for argument in arguments.split())):
            parameters = [getattr(cel.Type, each) for each in types]
            overload = cel.Overload("_".join([name, *types]), cel.Type.DYN, parameters, impl=compute)
            functions.setdefault(name, []).append(overload)
    return cel.NewEnv(functions=[cel.FunctionDecl(*each) for each in functions.items()], extensions=extensions)


def _range(longest: int, count: int | float) -> list[int]:
    if count % 1:
        raise ValueError(f"range takes a whole number, not {count}; round it with int() or math.ceil()")
    if not 0 <= count <= longest:
        beside = " beside map or filter" if longest < limits.ITEMS else ""
        raise ValueError(f"range takes 0 to {longest:,}{beside}, not {count:,}")
    return list(range(int(count)))


def _format(template: str, values: list[Any]) -> object:
    """The library's `%s` keeps six digits of a real number, and its `%d` takes one without complaint."""
    clauses = [clause for clause in re.findall(r"%(?:\.\d+)?(.)", template) if clause != "%"]
    for index, (clause, value) in enumerate(zip(clauses, values, strict=False)):
        if clause == "d" and isinstance(value, float):
            raise ValueError(f"%d takes a whole number, not {value}; round it with int(), or use %f")
        if clause == "s":
            values[index] = _reals_as_text(value)
    return evaluate(_standard_format(), into_cel({"template": template, "values": values}))


def _reals_as_text(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_reals_as_text, value))
    if isinstance(value, dict):
        return {key: _reals_as_text(each) for key, each in value.items()}
    return as_text(value) if isinstance(value, float) else value


@functools.cache
def _standard_format() -> Any:
    return environment(limits.ITEMS, True).compile("template.format(values)", disable_check=True)


REPLACED = frozenset(name[1:] for name, _, _ in _overloads(0) if name.startswith("@"))
