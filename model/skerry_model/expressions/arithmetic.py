"""The arithmetic of expressions, in which a number's value decides a result and its type never does.

Each function takes and gives canonical numbers, and raises ValueError where it has no right answer.
"""

import math
import operator
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any

from skerry_model.values import INT64, canonical_number

Number = int | float

_LARGEST_WITH_A_FRACTION = 2**52  # that a double can hold
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": lambda left, right: abs(left) % abs(right) * (-1 if left < 0 else 1),  # with the dividend's sign, as in CEL
}


def calculate(symbol: str, left: Number, right: Number) -> Number:
    if symbol in "/%" and right == 0:
        raise ValueError(f"{left} {symbol} 0 is a division by zero")
    operate = _OPERATORS[symbol]
    if not any(map(_is_huge_real, (left, right))) and max(abs(left), abs(right)) > _LARGEST_WITH_A_FRACTION:
        result = _held(operate(Fraction(str(left)), Fraction(str(right))))
    elif isinstance(found := operate(left, right), int):
        result = _held(found)
    else:
        result = canonical_number(found)
    if result is None:
        hint = "; for the whole part, write int(a / b)" if symbol == "/" else ""
        raise ValueError(f"{left} {symbol} {right} would overflow or lose digits{hint}")
    if not math.isfinite(result):
        raise ValueError(f"{left} {symbol} {right} would overflow")
    return result


def _is_huge_real(number: Number) -> bool:
    return isinstance(number, float) and abs(number) >= INT64.stop


def _held(exact: int | Fraction) -> Number | None:
    """None if it could be held only as a different whole number."""
    if exact.denominator == 1 and int(exact) in INT64:
        return int(exact)
    rounded = float(exact)
    if exact.denominator == 1:
        return rounded if Decimal(repr(rounded)) == int(exact) else None
    return None if isinstance(canonical_number(rounded), int) else rounded


def whole_quotient(left: Number, right: Number) -> Number:
    """`int(a / b)`, with no rounding in between."""
    if isinstance(left, int) and isinstance(right, int) and right:
        quotient = math.trunc(Fraction(left, right))
    else:
        quotient = math.trunc(calculate("/", left, right))
    if quotient not in INT64:
        raise ValueError(f"int({left} / {right}) would overflow")
    return quotient


def rounded(rounding: str, number: Number) -> Number:
    """`rounding` is one of the decimal module's."""
    return number if number % 1 == 0 else int(Decimal(number).to_integral_value(rounding))


def square_root(number: Number) -> Number:
    if number < 0:
        raise ValueError(f"{number} has no square root")
    return canonical_number(math.sqrt(number))


def parse_number(text: str) -> Number:
    """`double(text)`."""
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or "_" in text:
        raise ValueError(f"{text!r:.80} is not a finite number")
    if not text.strip().lstrip("+-").isdigit():
        return canonical_number(number)
    if (whole := _held(int(text))) is None:
        raise ValueError(f"{text:.80} would lose digits as a number; keep it as text")
    return whole
