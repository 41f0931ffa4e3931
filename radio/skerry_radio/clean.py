"""Högbom's minor cycle."""

from dataclasses import dataclass

import numpy as np

from skerry_radio.store import Array

GAIN = 0.1
MAX_COMPONENTS = 20_000


@dataclass(frozen=True)
class Cleaned:
    model: Array  # what to add to the model, in Jy/pixel
    residual: Array
    components: int


def minor_cycle(residual: Array, psf: Array, threshold: float) -> Cleaned:
    """Subtract peaks until none is above `threshold`. `psf` is twice the image's size, so it reaches every pixel."""
    size = len(residual)
    residual, model = residual.copy(), np.zeros_like(residual)
    components, lowest = 0, np.inf
    while components < MAX_COMPONENTS:
        y, x = divmod(int(np.abs(residual).argmax()), size)
        peak = residual[y, x]
        lowest = min(lowest, abs(peak))
        # A peak that grows again means that the PSF no longer fits, and it is time for a major cycle.
        if abs(peak) <= threshold or abs(peak) > 1.5 * lowest:
            break
        model[y, x] += GAIN * peak
        residual -= GAIN * peak * psf[size - y : 2 * size - y, size - x : 2 * size - x]
        components += 1
    return Cleaned(model, residual, components)
