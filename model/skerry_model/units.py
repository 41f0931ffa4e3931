"""Durations and Kubernetes quantities."""

import math
import re
from decimal import Decimal

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION_PART = r"(\d+(?:\.\d+)?)(ms|s|m|h|d)"
_FACTORS: dict[str, Decimal] = {
    **{suffix: Decimal(1000) ** power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], start=-3)},
    **{f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGTPE", start=1)},
}
_QUANTITY = re.compile(r"(\d+(?:\.\d*)?|\.\d+)([eE][-+]?\d{1,2})?([numkMGTPE]|[KMGTPE]i)?")


def seconds(duration: object) -> float:
    if not isinstance(duration, str) or not re.fullmatch(f"({_DURATION_PART})+", duration):
        raise ValueError(f"{duration!r} is not a duration: write it with a unit, as in 90s, 10m or 1h30m")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_DURATION_PART, duration))


def quantity(value: object) -> Decimal:
    match = _QUANTITY.fullmatch(str(value))
    if match is None:
        raise ValueError(f"{value!r} is not a quantity: write it as in 2, 500m, 512Mi or 1G")
    return Decimal(match[1] + (match[2] or "")) * _FACTORS[match[3] or ""]


def millicpus(value: object) -> int:
    return math.ceil(quantity(value) * 1000)


def whole(value: object) -> int:
    """A quantity of bytes or devices."""
    amount = quantity(value)
    if 0 < amount < 1 or str(value).endswith("m"):
        raise ValueError(f"{value!r} is a fraction, since m means a thousandth: for megabytes write M or Mi")
    return math.ceil(amount)


def format_bytes(size: float) -> str:
    power = min(int(math.log2(size) // 10), 5) if size >= 1 else 0
    return f"{size / 1024**power:.4g} {['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'][power]}"


def format_seconds(duration: float) -> str:
    if duration < 60:
        return f"{round(duration, 2):g}s"
    minutes, rest = divmod(round(duration), 60)
    parts = zip((*divmod(minutes, 60), rest), "hms", strict=True)
    return "".join(f"{amount}{unit}" for amount, unit in parts if amount)
