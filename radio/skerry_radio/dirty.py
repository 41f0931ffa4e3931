"""The stages of a dirty image."""

from pathlib import Path
from typing import Any

import numpy as np

from skerry import Context
from skerry_radio.angles import format_angle
from skerry_radio.geometry import Geometry
from skerry_radio.gridding import WeightedSum, invert
from skerry_radio.picture import write_png
from skerry_radio.sky_image import SkyImage
from skerry_radio.store import numbered
from skerry_radio.visibilities import Observation, read_band


def grid(ctx: Context, size: int = 256, cell: str = "auto") -> dict[str, Any]:
    """Stage, on Dask: the sub-bands in in/bands, one task each, summed into out/sum."""
    bands = numbered(ctx.inputs["bands"].absolute())
    observation = Observation.load(bands[0])
    geometry = Geometry.choose(observation, size, cell)
    if warning := geometry.undersampling(observation):
        print(f"warning: {warning}")
    tasks = ctx.dask.map(_invert_band, bands, geometry=geometry)
    total = WeightedSum.empty(geometry)
    while tasks:
        # In order, so that the sum is the same on every run. Dropping a task frees its image.
        total += tasks.pop(0).result()
        ctx.progress(len(bands) - len(tasks), len(bands))
    total.save(ctx.outputs["sum"])
    observation.save(ctx.outputs["sum"])
    return {"size": size, "cell": format_angle(geometry.cell)}


def write(ctx: Context) -> dict[str, Any]:
    """Stage: in/sum to dirty.fits and dirty.png in out/dirty."""
    total, observation = WeightedSum.load(ctx.inputs["sum"]), Observation.load(ctx.inputs["sum"])
    warning = Geometry(len(total.pixels), total.cell).undersampling(observation)
    image = SkyImage(total.image(), total.cell, observation, notes=(warning,) if warning else ())
    image.write_fits(ctx.outputs["dirty"] / "dirty.fits")
    title = "dirty image, undersampled" if warning else "dirty image"
    write_png(image, ctx.outputs["dirty"] / "dirty.png", title, knee=float(np.abs(image.pixels).max()) / 5)
    warnings = " ".join((*observation.notes, *image.notes))
    return image.peak() | ({"warning": warnings} if warnings else {})


def _invert_band(band: Path, geometry: Geometry) -> WeightedSum:
    return invert(read_band(band), geometry)
