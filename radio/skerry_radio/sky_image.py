"""An image with its place on the sky, and its FITS file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.time import Time

from skerry_radio.beam import Beam
from skerry_radio.errors import BadInput
from skerry_radio.store import Array
from skerry_radio.visibilities import Observation


@dataclass(frozen=True)
class SkyImage:
    pixels: Array
    cell: float
    observation: Observation
    unit: str = "Jy/beam"
    beam: Beam | None = None
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not math.isfinite(peak := np.abs(self.pixels).max()):  # samples that are not finite were flagged
            raise FloatingPointError("the image is not finite. This is a fault in the software, not in the observation")
        if peak > np.finfo(np.float32).max:
            raise BadInput(f"the image reaches {peak:.3g} {self.unit}, which is too large for single precision")

    def peak(self) -> dict[str, float]:
        y, x = np.unravel_index(self.pixels.argmax(), self.pixels.shape)
        return {"peak": float(self.pixels[y, x]), "peakX": int(x), "peakY": int(y)}

    def write_fits(self, path: Path) -> None:
        """With axes RA, Dec, frequency and Stokes, as radio software expects."""
        observation, field = self.observation, self.observation.field
        hdu = fits.PrimaryHDU(self.pixels.astype(np.float32)[None, None])
        header = hdu.header
        centre, cell = len(self.pixels) // 2 + 1, math.degrees(self.cell)
        axes = [
            ("RA---SIN", centre, field.ra, -cell, "deg"),
            ("DEC--SIN", centre, field.dec, cell, "deg"),
            ("FREQ", 1, observation.frequency, 1.0, "Hz"),
            ("STOKES", 1, 1.0, 1.0, ""),
        ]
        for number, axis in enumerate(axes, start=1):
            for key, value in zip(("CTYPE", "CRPIX", "CRVAL", "CDELT", "CUNIT"), axis, strict=True):
                header[f"{key}{number}"] = value
        # The default turns an image of the north pole upside down.
        header["LONPOLE"] = 180.0
        header["RADESYS"] = field.frame
        if field.equinox is not None:
            header["EQUINOX"] = field.equinox
        header["MJD-OBS"] = observation.start / 86400
        header["DATE-OBS"] = Time(header["MJD-OBS"], format="mjd", scale="tai").isot
        header["OBJECT"], header["TELESCOP"] = _printable(field.name), _printable(observation.telescope)
        header["BUNIT"], header["BTYPE"], header["ORIGIN"] = self.unit, "Intensity", "Skerry"
        if self.beam:
            header["BMAJ"], header["BMIN"] = math.degrees(self.beam.major), math.degrees(self.beam.minor)
            header["BPA"] = math.degrees(self.beam.angle)
        for note in (*observation.notes, *self.notes):
            header.add_history(_printable(note))
        hdu.writeto(path)


def _printable(text: str) -> str:
    """FITS headers hold printable ASCII alone."""
    return text.encode("unicode_escape").decode("ascii")
