"""Where an image's pixels lie on the sky."""

import math
from dataclasses import dataclass

from skerry_radio.angles import format_angle, parse_angle
from skerry_radio.errors import BadInput
from skerry_radio.visibilities import Observation

MAX_SIZE = 16384
PIXELS_PER_FRINGE = 4


@dataclass(frozen=True)
class Geometry:
    """A square of `size` pixels of `cell` radians, as [y, x]. East is left, and the phase centre is at size // 2."""

    size: int
    cell: float

    @classmethod
    def choose(cls, observation: Observation, size: int, cell: str) -> "Geometry":
        """Check a user's size and cell. `auto` puts four pixels across the finest fringe."""
        if not isinstance(size, int) or not 1 <= size <= MAX_SIZE:
            raise BadInput(f"size must be a whole number of pixels from 1 to {MAX_SIZE}, not {size!r}")
        if cell == "auto":
            # The second term keeps a compact array's image above the horizon.
            fine = min(1 / (PIXELS_PER_FRINGE * observation.longest_baseline), 1 / size)
            cell = format_angle(fine, digits=2)
        geometry = cls(size, parse_angle(cell))
        if geometry.corner >= 1:
            raise BadInput(f"{size} pixels of {cell} reach past the horizon. Use a smaller size or cell")
        return geometry

    @property
    def corner(self) -> float:
        """The sine of the angle from the centre to a corner."""
        return math.sqrt(2) * (self.size // 2) * self.cell

    def undersampling(self, observation: Observation) -> str:
        """Why the pixels are too far apart for these baselines, or nothing if they are not."""
        coarsest = 1 / (2 * observation.longest_baseline)
        if self.cell <= coarsest:
            return ""
        return (
            f"a cell of {format_angle(self.cell)} is too coarse for the longest baselines, so a source can fall "
            f"between pixels. Use less than {format_angle(coarsest)}, or auto"
        )
