"""A PNG of an image, with axes, a colour bar and the beam."""

import math
from pathlib import Path

import numpy as np

from skerry_radio.angles import natural_unit
from skerry_radio.sky_image import SkyImage


def write_png(image: SkyImage, path: Path, title: str, knee: float) -> None:
    """The colour scale is linear up to the brightness `knee` and logarithmic above, so that faint structure shows."""
    # Imported here, since it is slow and most stages draw nothing.
    from matplotlib import colors, figure, patches, ticker

    size, observation = len(image.pixels), image.observation
    high = float(np.abs(image.pixels).max()) or 1.0
    knee = min(max(knee, high * 1e-4), high)
    low = min(0.0, max(float(image.pixels.min()), -knee / 2))
    unit, radians = natural_unit(size * image.cell / 4)
    first, last = ((edge - 0.5 - size // 2) * image.cell / radians for edge in (0, size))

    picture = figure.Figure(figsize=(9.8, 8.9), dpi=100, layout="compressed")
    axes = picture.subplots()
    shown = axes.imshow(
        image.pixels.astype(np.float32),
        cmap="inferno",
        norm=colors.AsinhNorm(knee, low, high),
        origin="lower",
        extent=(-first, -last, first, last),
        interpolation_stage="data",  # colouring a large image before shrinking it takes gigabytes
    )
    axes.set(xlabel=f"East of the phase centre ({unit})", ylabel=f"North of the phase centre ({unit})")
    # A name from the user's file may contain dollar signs, which are not mathematics.
    axes.set_title(f"{observation.field.name}  {title}", loc="left", parse_math=False)
    axes.set_title(f"{observation.telescope}  {observation.frequency / 1e9:.4g} GHz", loc="right", parse_math=False)
    ticks = ticker.AsinhLocator(knee, base=0)
    picture.colorbar(shown, label=image.unit, ticks=ticks, format="%g").minorticks_off()
    if (beam := image.beam) and beam.major < size * image.cell / 2:
        inset = beam.major / radians / 2 + (last - first) / 50
        centre, angle = (-first - inset, first + inset), -math.degrees(beam.angle)
        axes.add_patch(patches.Ellipse(centre, beam.minor / radians, beam.major / radians, angle=angle, color="white"))
    picture.savefig(path)
