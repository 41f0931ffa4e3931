"""The restoring beam: the Gaussian that fits the main lobe of the point spread function."""

import math
from dataclasses import dataclass

import numpy as np

from skerry_radio.errors import BadInput
from skerry_radio.store import Array

HALF_POWER = 4 * math.log(2)
LOBE_LEVEL = 0.35


@dataclass(frozen=True)
class Beam:
    """Full widths at half maximum, and the position angle from north through east, all in radians."""

    major: float
    minor: float
    angle: float

    @classmethod
    def fit(cls, psf: Array, cell: float) -> "Beam":
        centre = len(psf) // 2
        y, x = np.array(_main_lobe(psf)).T
        east, north, height = centre - x, y - centre, psf[y, x]
        # A Gaussian's logarithm is a quadratic form. Weighting by height undoes the logarithm's bias to the skirts.
        terms = np.column_stack([east**2, 2 * east * north, north**2]) * height[:, None]
        (a, b, c), _, rank, _ = np.linalg.lstsq(terms, -np.log(height) * height)
        curvature, axes = np.linalg.eigh([[a, b], [b, c]])
        if rank < 3 or curvature[0] <= 0:
            raise BadInput("no beam fits the point spread function: the cell is too coarse, or the baselines too few")
        major, minor = cell * np.sqrt(HALF_POWER / curvature)
        return cls(float(major), float(minor), math.atan2(*axes[:, 0]) % math.pi)

    def response(self, east: Array, north: Array) -> Array:
        along = east * math.sin(self.angle) + north * math.cos(self.angle)
        across = east * math.cos(self.angle) - north * math.sin(self.angle)
        return np.asarray(np.exp(-HALF_POWER * ((along / self.major) ** 2 + (across / self.minor) ** 2)))

    def convolve(self, model: Array, cell: float) -> Array:
        """From Jy/pixel to Jy/beam."""
        size = len(model)
        shape = (2 * size, 2 * size)
        offsets = np.fft.fftfreq(2 * size) * 2 * size * cell
        kernel = self.response(-offsets[None, :], offsets[:, None])
        return np.fft.irfft2(np.fft.rfft2(model, shape, (0, 1)) * np.fft.rfft2(kernel))[:size, :size]


def _main_lobe(psf: Array) -> list[tuple[int, int]]:
    """The centre's neighbours, and all the pixels above LOBE_LEVEL that are reached from there going downhill."""
    size = len(psf)
    centre = (size // 2, size // 2)
    lobe, edge = {centre}, [centre]
    while edge:
        y, x = here = edge.pop()
        floor = 0.01 if here == centre else LOBE_LEVEL
        for there in ((y + dy, x + dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1)):
            if there not in lobe and min(there) >= 0 and max(there) < size and floor < psf[there] <= psf[here]:
                lobe.add(there)
                edge.append(there)
    return sorted(lobe)
