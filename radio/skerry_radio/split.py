"""Reading an observation, and cutting it into sub-bands."""

import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from skerry import Context
from skerry_radio.errors import BadInput
from skerry_radio.formats import given, open_observation
from skerry_radio.formats.locate import locate
from skerry_radio.formats.reader import Reader
from skerry_radio.store import Array
from skerry_radio.visibilities import Observation


def by_band(
    ctx: Context, bands: int = 2, field: str = "", column: str = "DATA", ignore_unapplied: bool = False
) -> dict[str, Any]:
    """Stage: in/observation, or else in/simulation, to out/bands/0, 1, ..."""
    reader = open_observation(given(ctx), ctx.scratch, str(field), column, ignore_unapplied)
    return split(reader, bands, ctx.outputs["bands"]) | {"column": column}


def unpack(ctx: Context) -> None:
    """Stage: the Measurement Set in in/observation, or else in/simulation, as out/ms/observation.ms."""
    found = locate(given(ctx), ctx.scratch)
    if not found.is_dir():
        raise BadInput(f"{found.name} is a FITS file, and this workflow needs a Measurement Set")
    # Not copytree, which would carry over the input's read-only modes.
    for folder, _, names in os.walk(found, followlinks=True):
        copy = ctx.outputs["ms"] / "observation.ms" / Path(folder).relative_to(found)
        copy.mkdir()
        for name in names:
            shutil.copyfile(Path(folder, name), copy / name)


def split(reader: Reader, bands: int, folder: Path) -> dict[str, Any]:
    """Write up to `bands` sub-bands, with equal shares of the channels. One with nothing unflagged is left out."""
    if not isinstance(bands, int) or bands < 1:
        raise BadInput(f"bands must be a whole number from 1, not {bands!r}")
    if not (np.isfinite(reader.field.ra) and abs(reader.field.dec) <= 90.0001):
        raise BadInput(f"field {reader.field.name} is at RA {reader.field.ra}, Dec {reader.field.dec}, not on the sky")
    band_of = _assign(reader.windows, bands)
    parts: dict[int, int] = {}
    windows: set[int] = set()
    total = usable = 0
    start, longest = np.inf, 0.0
    for chunk in reader.chunks():
        total += int(np.count_nonzero(chunk.antenna1 != chunk.antenna2)) * len(chunk.channels)
        for band in np.unique(band_of[chunk.window]).tolist():
            part = chunk.select(channels=band_of[chunk.window] == band).usable()
            if len(part.time):
                part.save(folder / str(band), parts.get(band, 0))
                parts[band] = parts.get(band, 0) + 1
                windows.add(part.window)
                usable += int(np.count_nonzero(part.weight.min(axis=2)))
                start, longest = min(start, part.time.min()), max(longest, part.longest_baseline())
    if not total:
        raise BadInput(f"field {reader.field.name} has only autocorrelations, which make no image")
    if not usable:
        raise BadInput(f"all {total} visibilities of field {reader.field.name} are flagged or not finite in some hand")
    if not longest:
        raise BadInput(f"every baseline of field {reader.field.name} has u = v = 0: its uvw were never computed")

    frequencies = np.concatenate([reader.windows[window] for window in windows])
    observation = Observation(
        telescope=reader.telescope,
        field=reader.field,
        antennas=reader.antennas,
        start=start,
        frequency=(frequencies.min() + frequencies.max()) / 2,
        longest_baseline=longest,
        notes=list(reader.notes),
    )
    for number, band in enumerate(sorted(parts)):
        observation.save((folder / str(band)).rename(folder / str(number)))
    return {
        "bands": len(parts),
        "field": reader.field.name,
        "visibilities": usable,
        "flaggedFraction": 1 - usable / total,
    }


def _assign(windows: dict[int, Array], bands: int) -> dict[int, Array]:
    """The sub-band of each channel of each window, from its lowest frequency up."""
    total, first = sum(map(len, windows.values())), 0
    band_of = {}
    for window in sorted(windows, key=lambda window: windows[window].min()):
        band_of[window] = (first + np.arange(len(windows[window]))) * min(bands, total) // total
        first += len(windows[window])
    return band_of
