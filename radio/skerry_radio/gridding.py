"""From visibilities to images and back, with ducc0's w-gridder."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from ducc0 import wgridder

from skerry_radio.angles import format_angle
from skerry_radio.errors import BadInput
from skerry_radio.geometry import Geometry
from skerry_radio.store import Array, load_arrays, save_arrays
from skerry_radio.visibilities import SPEED_OF_LIGHT, Visibilities

ACCURACY = 1e-7
# Each turn of w phase across the image costs the gridder about two more Fourier transforms.
MAX_W_TURNS = 5000
# The gridder divides by n - 1 at the corner, which rounds to 0 within 1e-8 radians of the centre.
MIN_CORNER = 1e-6


@dataclass(frozen=True)
class WeightedSum:
    """An image not yet divided by its weight, so that those of sub-bands add."""

    pixels: Array
    weight: float
    squares: float  # of the weighted visibilities
    cell: float

    def __add__(self, other: "WeightedSum") -> "WeightedSum":
        squares = self.squares + other.squares
        return WeightedSum(self.pixels + other.pixels, self.weight + other.weight, squares, self.cell)

    def image(self) -> Array:
        """In Jy/beam."""
        if not self.weight > 0:
            raise BadInput("no visibility is left unflagged, so there is nothing to image")
        return self.pixels / self.weight

    def noise(self) -> float:
        """The rms that the image would have if its visibilities were noise. Sidelobes hardly raise it."""
        return math.sqrt(self.squares / 2) / self.weight

    def save(self, folder: Path) -> None:
        save_arrays(folder / "sum.npz", **vars(self))

    @classmethod
    def load(cls, folder: Path) -> "WeightedSum":
        return cls(**load_arrays(folder / "sum.npz"))

    @classmethod
    def empty(cls, geometry: Geometry) -> "WeightedSum":
        return cls(np.zeros((geometry.size, geometry.size)), 0.0, 0.0, geometry.cell)


def invert(
    parts: Iterable[Visibilities], geometry: Geometry, model: Array | None = None, accuracy: float = ACCURACY
) -> WeightedSum:
    """The naturally weighted Stokes I image of the visibilities, less those of `model` (Jy/pixel)."""
    total = WeightedSum.empty(geometry)
    for part in parts:
        if _w_turns(part, geometry) > MAX_W_TURNS:
            raise BadInput(
                f"{geometry.size} pixels of {format_angle(geometry.cell)} make too wide a field for baselines this "
                "long. Use a smaller size or cell"
            )
        data, weight = part.stokes_i()
        if model is not None:
            data -= predict(part, geometry, model)
        total += _grid(part, geometry, data, weight, accuracy)
    return total


def point_spread(parts: Iterable[Visibilities], geometry: Geometry) -> WeightedSum:
    """The image of a 1 Jy source. With no w term it is symmetric, and the same all over the field."""
    total = WeightedSum.empty(geometry)
    for part in parts:
        data, weight = part.stokes_i()
        total += _grid(replace(part, uvw=part.uvw * [1, 1, 0]), geometry, np.ones_like(data), weight, ACCURACY)
    return total


def predict(part: Visibilities, geometry: Geometry, model: Array) -> Array:
    size, crop = _padding(geometry)
    padded = np.zeros((size, size))
    padded[crop, crop] = model.T
    return _transform(wgridder.dirty2vis, part, geometry, ACCURACY, dirty=padded)


def _grid(part: Visibilities, geometry: Geometry, data: Array, weight: Array, accuracy: float) -> WeightedSum:
    size, crop = _padding(geometry)
    pixels = _transform(wgridder.vis2dirty, part, geometry, accuracy, vis=data, wgt=weight, npix_x=size, npix_y=size)
    return WeightedSum(
        pixels[crop, crop].T, float(weight.sum()), float(np.linalg.norm(weight * data) ** 2), geometry.cell
    )


def _transform(
    gridder: Callable[..., Array], part: Visibilities, geometry: Geometry, accuracy: float, **arguments: Any
) -> Array:
    # In so small a field n - 1 is -(l^2 + m^2) / 2, so widening it and shortening the baselines keeps every phase.
    scale = max(1.0, MIN_CORNER / _corner(geometry))
    result = gridder(
        uvw=part.uvw / [scale, scale, scale**2],
        freq=part.frequencies,
        pixsize_x=geometry.cell * scale,
        pixsize_y=geometry.cell * scale,
        do_wgridding=2 * math.pi * _w_turns(part, geometry) > accuracy,
        epsilon=accuracy,
        flip_v=True,
        divide_by_n=False,
        **arguments,
    )
    if not np.isfinite(result).all():
        raise FloatingPointError(
            f"the gridder, ducc0, gave values that are not finite for {geometry.size} pixels of "
            f"{format_angle(geometry.cell)}. This is a fault in the software, not in the observation"
        )
    return result


def _padding(geometry: Geometry) -> tuple[int, slice]:
    """The gridder takes only even sizes from 32: the next such size, and where the image lies in it."""
    size = max(32, geometry.size + geometry.size % 2)
    first = size // 2 - geometry.size // 2
    return size, slice(first, first + geometry.size)


def _corner(geometry: Geometry) -> float:
    return Geometry(_padding(geometry)[0], geometry.cell).corner


def _w_turns(part: Visibilities, geometry: Geometry) -> float:
    """The largest w (1 - n) in the image, in a form that does not round to 0 for a small field."""
    w = np.abs(part.uvw[:, 2]).max(initial=0) * part.frequencies[-1] / SPEED_OF_LIGHT
    square = min(1, _corner(geometry) ** 2)
    return float(w * square / (1 + math.sqrt(1 - square)))
