"""Flagging interference."""

from dataclasses import replace
from typing import Any

import numpy as np

from skerry import Context
from skerry_radio.calibration import diagnose
from skerry_radio.gains import Slots
from skerry_radio.store import Array, numbered
from skerry_radio.visibilities import Observation, Visibilities, read_band

MIN_SAMPLES = 8
SIGMA_PER_MAD = 1.4826


def flag(ctx: Context, sigma: float = 7.0, seconds: float = 600, channels: int = 16) -> dict[str, Any]:
    """Stage: in/bands less its outliers, as out/bands. The result says whether what is left needs calibration."""
    bands = numbered(ctx.inputs["bands"])
    observation = Observation.load(bands[0])
    slots = Slots.choose(observation.start, seconds, channels)
    flagged = 0
    for done, band in enumerate(bands, start=1):
        for number, part in enumerate(read_band(band)):
            bad = outliers(part, slots, sigma)
            flagged += int(bad.any(axis=2).sum())
            replace(part, weight=part.weight * ~bad).save(ctx.outputs["bands"] / band.name, number)
        observation.save(ctx.outputs["bands"] / band.name)
        ctx.progress(done, len(bands))
    return {"flagged": flagged} | diagnose(ctx.outputs["bands"], slots)


def outliers(part: Visibilities, slots: Slots, sigma: float) -> Array:
    """Where the amplitude stands far above that of the same baseline and hand in the same solution interval.

    Amplitudes do not depend on the antennas' phases, so this works before calibration.
    """
    bad = np.zeros(part.data.shape, bool)
    keys = np.stack([part.antenna1, part.antenna2, slots.intervals(part.time)])
    order = np.lexsort(keys)
    for rows in np.split(order, 1 + np.flatnonzero(np.diff(keys[:, order]).any(axis=0))):
        for hand in range(part.data.shape[2]):
            amplitude, live = np.abs(part.data[rows, :, hand]), part.weight[rows, :, hand] > 0
            if live.sum() >= MIN_SAMPLES:
                median = np.median(amplitude[live])
                spread = SIGMA_PER_MAD * np.median(np.abs(amplitude[live] - median))
                # With little noise, a source's own structure would stand out from the spread alone.
                bad[rows, :, hand] = live & (amplitude > max(median + sigma * spread, 3 * median))
    return bad
