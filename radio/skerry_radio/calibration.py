"""Calibration on a point source at the phase centre: whether it is needed, doing it, and checking it."""

from pathlib import Path
from typing import Any

import numpy as np

from skerry import Context
from skerry_radio.errors import BadInput
from skerry_radio.gains import GainTable, Slot, Slots
from skerry_radio.geometry import Geometry
from skerry_radio.gridding import invert
from skerry_radio.solver import BaselineSums, add_to, require_solution
from skerry_radio.visibilities import SPEED_OF_LIGHT, Observation, read_bands

Sums = dict[Slot, BaselineSums]

MIN_POINT_FIT = 0.7
SEARCH_SIZE = 2048
SEARCH_PIXELS_PER_FRINGE = 2.5
DIRECTIONS = np.radians(np.arange(0, 180, 0.5))


def on_point_source(ctx: Context, flux: float = 1.0, seconds: float = 600, channels: int = 16) -> dict[str, Any]:
    """Stage: the gains that make in/bands a point of `flux` Jy, in out/gains."""
    if not flux > 0:
        raise BadInput(f"flux must be positive, not {flux}")
    observation = Observation.load(ctx.inputs["bands"] / "0")
    slots = Slots.choose(observation.start, seconds, channels)
    even, odd = alternate_sums(ctx.inputs["bands"], slots, flux)
    whole = dict(even)
    for slot, sums in odd.items():
        add_to(whole, slot, sums)
    gains = {slot: sums.solve() for slot, sums in whole.items()}
    require_solution(gains.values())
    GainTable.of(observation.antennas, slots, gains).save(ctx.outputs["gains"])

    seen = np.concatenate([sums.power.any(axis=2) for sums in whole.values()]).sum(axis=0)
    solved = np.count_nonzero(np.concatenate(list(gains.values())), axis=0)
    return {
        "solutions": len(gains),
        "flaggedAntennas": [observation.antennas[number] for number in np.flatnonzero(solved < seen / 2)],
        "heldOutFlux": [_recovered(even, odd, flux), _recovered(odd, even, flux)],
    }


def diagnose(bands: Path, slots: Slots) -> dict[str, Any]:
    """Calibration is needed if the field is one point source that antenna phases have smeared out of the image.

    Gains fitted to noise, or to a complex field, would conjure a source, so they are judged on time stamps that they
    were not fitted to.
    """
    even, odd = alternate_sums(bands, slots)
    explained = signal = common = aligned = central = weight = 0.0
    for slot in even.keys() & odd.keys():
        fitted, other = even[slot], odd[slot]
        response = fitted.response()
        shared = (fitted.power > 0) & (other.power > 0)
        # A baseline with no solution counts as unexplained, since calibration would flag it.
        response, cross, power = response[shared], other.cross[shared], other.power[shared]
        explained += (2 * cross * response.conj()).real.sum() - (power * np.abs(response) ** 2).sum()
        # The two halves have independent noise, so their product holds the signal's power alone.
        signal += (cross * (fitted.cross[shared] / fitted.power[shared]).conj()).real.sum()
        means = np.divide(fitted.cross, fitted.power, out=np.zeros_like(fitted.cross), where=shared)
        common += (other.cross * means[::-1].conj()).real.sum()
        aligned += (cross * np.exp(-1j * np.angle(response))).real.sum()
        central += cross.real.sum()
        weight += power.sum()
    fit = float(explained / signal) if signal > 0 else None
    # A calibrated source away from the centre also looks like antenna phases. The search finds one that is near. One
    # that is far would have the same phase in both hands, and the baselines' movement may have averaged it away.
    smeared = (
        fit
        and fit > MIN_POINT_FIT
        and aligned > 2 * central
        and aligned / weight > 2 * float(invert(read_bands(bands), _search(bands), accuracy=1e-2).image().max())
        and (common < signal / 2 or _fit_beyond_search(bands, slots) < MIN_POINT_FIT / 2)
    )
    return {"pointFit": fit, "needsCalibration": bool(smeared)}


def alternate_sums(bands: Path, slots: Slots, flux: float = 1.0) -> tuple[Sums, Sums]:
    """Sums against a central point source, for the even time stamps and for the odd ones."""
    antennas = len(Observation.load(bands / "0").antennas)
    times = np.unique(np.concatenate([np.unique(part.time) for part in read_bands(bands)]))
    halves: tuple[Sums, Sums] = ({}, {})
    for part in read_bands(bands):
        parities = np.searchsorted(times, part.time) % 2
        for slot, rows, channels in slots.cut(part):
            for parity in np.unique(parities[rows]):
                piece = part.select(rows[parities[rows] == parity], channels)
                model = np.full(piece.data.shape[:2], flux, np.complex128)
                sums = BaselineSums.of(antennas, piece.antenna1, piece.antenna2, piece.data, piece.weight, model)
                add_to(halves[parity], slot, sums)
    return halves


def _recovered(fitted: Sums, other: Sums, flux: float) -> float | None:
    """The central flux of one half, corrected with the gains of the other."""
    total = weight = 0.0
    for slot in sorted(fitted.keys() & other.keys()):
        response = fitted[slot].response()
        total += (other[slot].cross * response.conj()).real.sum()
        weight += (other[slot].power * np.abs(response) ** 2).sum()
    return float(flux * total / weight) if weight else None


def _search(bands: Path) -> Geometry:
    fringe = 1 / Observation.load(bands / "0").longest_baseline
    return Geometry(SEARCH_SIZE, min(fringe / SEARCH_PIXELS_PER_FRINGE, 1 / SEARCH_SIZE))


def _fit_beyond_search(bands: Path, slots: Slots) -> float:
    """The largest share of its power that a source at the edge of the search keeps when each slot is averaged."""
    radians_per_wavelength = np.pi * SEARCH_SIZE * _search(bands).cell
    east, north = radians_per_wavelength * np.sin(DIRECTIONS), radians_per_wavelength * np.cos(DIRECTIONS)
    kept, total = np.zeros(len(DIRECTIONS)), 0.0
    for part in read_bands(bands):
        weights = part.weight.min(axis=2)
        for _, rows, channels in slots.cut(part):
            baselines = part.antenna1[rows] * (part.antenna2.max() + 1) + part.antenna2[rows]
            for baseline in np.unique(baselines):
                own = rows[baselines == baseline]
                if (weight := weights[np.ix_(own, channels)].ravel()).any():
                    uv = part.uvw[own, :2].T[..., None] * part.frequencies[channels] / SPEED_OF_LIGHT
                    (uu, both), (_, vv) = np.cov(uv.reshape(2, -1), aweights=weight, bias=True)
                    phase_variance = uu * east**2 + 2 * both * east * north + vv * north**2
                    kept += weight.sum() * np.exp(-phase_variance)
                    total += weight.sum()
    return float(kept.max() / total)
