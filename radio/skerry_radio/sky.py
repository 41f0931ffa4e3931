"""A sky of points and round Gaussians, and the visibilities that it gives."""

import numpy as np
from pydantic import BaseModel

from skerry import Context
from skerry_radio.beam import HALF_POWER
from skerry_radio.errors import BadInput
from skerry_radio.store import Array, Document
from skerry_radio.visibilities import SPEED_OF_LIGHT

ARCSEC = np.pi / 648_000


class SkySource(BaseModel):
    """Flux in Jy. Offsets from the phase centre, and the full width at half maximum, in arcseconds."""

    flux: float
    east: float = 0.0
    north: float = 0.0
    width: float = 0.0


class Sky(Document):
    filename = "sky.json"

    sources: list[SkySource]

    @classmethod
    def given(cls, ctx: Context, flux: float) -> "Sky":
        """A stage's in/truth, or else a point of `flux` Jy at the phase centre."""
        if not flux > 0:
            raise BadInput(f"flux must be positive, not {flux}")
        return cls.load(ctx.inputs["truth"]) if "truth" in ctx.inputs else cls(sources=[SkySource(flux=flux)])

    def predict(self, uvw: Array, frequencies: Array) -> Array:
        """As (row, channel), by direct Fourier sum."""
        u, v, w = uvw.T[:, :, None] * frequencies / SPEED_OF_LIGHT
        total = np.zeros(u.shape, np.complex128)
        for source in self.sources:
            east, north = source.east * ARCSEC, source.north * ARCSEC
            turns = u * east + v * north + w * (np.sqrt(1 - east**2 - north**2) - 1)
            taper = (np.pi * source.width * ARCSEC) ** 2 * (u**2 + v**2) / HALF_POWER
            total += source.flux * np.exp(2j * np.pi * turns - taper)
        return total
