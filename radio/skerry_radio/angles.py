"""Angles as people write them."""

import math
import re

from astropy import units

from skerry_radio.errors import BadInput

# Spellings that astropy does not know.
ALIASES = {"asec": "arcsec", '"': "arcsec", "amin": "arcmin", "'": "arcmin", "masec": "mas", "degrees": "deg"}


def parse_angle(text: str) -> float:
    """A positive angle such as `0.2mas` or `1.5 arcmin`, in radians."""
    spelt = re.sub(r"[a-z]+$|['\"]$", lambda unit: ALIASES.get(unit[0], unit[0]), str(text).strip())
    try:
        radians = float(units.Quantity(spelt).to_value("rad"))
    except (TypeError, ValueError):
        radians = math.nan
    if not 0 < radians < math.inf:
        raise BadInput(f"cell must be auto or a positive angle with its unit, such as 0.2mas or 3arcsec, not {text!r}")
    return radians


def natural_unit(radians: float) -> tuple[str, float]:
    """The largest unit that the angle is at least one of, and that unit in radians."""
    sizes = [(name, float(units.Unit(name).to("rad"))) for name in ("deg", "arcmin", "arcsec", "mas", "uas")]
    return next((each for each in sizes if radians >= each[1] * (1 - 1e-9)), sizes[-1])


def format_angle(radians: float, digits: int = 3) -> str:
    name, unit = natural_unit(10 * radians)  # 0.2 mas reads better than 200 uas
    return f"{float(f'{radians / unit:.{digits}g}'):g} {name}"
