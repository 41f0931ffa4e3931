"""Visibilities as every component sees them, whatever file they came from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel

from skerry_radio.store import Array, Document, load_arrays, numbered, save_arrays

SPEED_OF_LIGHT = 299_792_458.0
BY_ROW = ("time", "antenna1", "antenna2", "uvw", "data", "weight")


class Field(BaseModel):
    """A phase centre, in degrees. `frame` and `equinox` are FITS's RADESYS and EQUINOX."""

    name: str
    ra: float
    dec: float
    frame: str = "FK5"
    equinox: float | None = 2000.0


class Observation(Document):
    """What holds for all the sub-bands of one field. Each sub-band's folder has a copy."""

    filename = "observation.json"

    telescope: str
    field: Field
    antennas: list[str]
    start: float  # MJD, in seconds
    frequency: float  # the middle of the windows that have data, in Hz
    longest_baseline: float  # projected, in wavelengths
    notes: list[str] = []  # what an image's reader must know of the data


@dataclass(frozen=True)
class Visibilities:
    """Some rows of one spectral window, small enough to hold in memory.

    Signs are a Measurement Set's: a source at (l, m, n) gives exp(+2 pi i (ul + vm + w(n - 1))).
    """

    window: int
    channels: Array  # (channel,) places in the window, counted from its lowest frequency
    frequencies: Array  # (channel,) in Hz, rising
    time: Array  # (row,) MJD, in seconds
    antenna1: Array  # (row,) indices into Observation.antennas
    antenna2: Array
    uvw: Array  # (row, 3) in metres
    data: Array  # (row, channel, hand): the one or two correlations that make Stokes I
    weight: Array  # as data; 0 is a flag

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The rows of several parts that have the same channels."""
        rows: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in BY_ROW}
        return replace(parts[0], **rows)

    @property
    def size(self) -> int:
        """Roughly, in bytes of memory."""
        return self.data.nbytes + self.weight.nbytes + 40 * len(self.time) + 12 * len(self.channels)

    def select(self, rows: Array | slice = slice(None), channels: Array | slice = slice(None)) -> Self:
        return replace(
            self,
            channels=self.channels[channels],
            frequencies=self.frequencies[channels],
            time=self.time[rows],
            antenna1=self.antenna1[rows],
            antenna2=self.antenna2[rows],
            uvw=self.uvw[rows],
            data=self.data[rows][:, channels],
            weight=self.weight[rows][:, channels],
        )

    def usable(self) -> Self:
        """Flag whatever is not finite, and drop autocorrelations and the rows with nothing left."""
        good: Array = np.isfinite(self.data) & np.isfinite(self.weight) & (self.weight > 0)
        rows = np.any(good.all(axis=2), axis=1) & (self.antenna1 != self.antenna2)
        rows &= np.isfinite(self.uvw).all(axis=1) & np.isfinite(self.time)
        return replace(self, data=np.where(good, self.data, 0), weight=np.where(good, self.weight, 0)).select(rows)

    def stokes_i(self) -> tuple[Array, Array]:
        """The mean of the hands, and the smaller of their weights, in double precision."""
        return self.data.mean(axis=2, dtype=np.complex128), self.weight.min(axis=2).astype(np.float64)

    def longest_baseline(self) -> float:
        metres = np.hypot(self.uvw[:, 0], self.uvw[:, 1]).max(initial=0)
        return float(metres * self.frequencies[-1] / SPEED_OF_LIGHT)

    def save(self, band: Path, number: int) -> None:
        band.mkdir(exist_ok=True)
        save_arrays(band / f"{number}.npz", **vars(self))


def read_band(band: Path) -> Iterator[Visibilities]:
    for path in numbered(band):
        yield Visibilities(**load_arrays(path))


def read_bands(bands: Path) -> Iterator[Visibilities]:
    for band in numbered(bands):
        yield from read_band(band)
