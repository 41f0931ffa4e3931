"""The stages of a cleaned image. Each one that reads visibilities applies in/gains, if it is given."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from skerry import Context
from skerry_radio.angles import format_angle
from skerry_radio.beam import Beam
from skerry_radio.clean import minor_cycle
from skerry_radio.errors import BadInput
from skerry_radio.gains import GainTable
from skerry_radio.geometry import Geometry
from skerry_radio.gridding import WeightedSum, invert, point_spread
from skerry_radio.picture import write_png
from skerry_radio.sky_image import SkyImage
from skerry_radio.store import Document, load_arrays, numbered, save_arrays
from skerry_radio.visibilities import Observation, Visibilities, read_band, read_bands

MIN_SIZE = 16
# Each cycle digs deeper than the test for convergence, so that the next one can pass it.
CONVERGED_SIGMA, DEEPEST_SIGMA = 4.0, 3.0
MAX_DYNAMIC_RANGE = 1e4


class Plan(Document):
    """What every cycle shares."""

    filename = "plan.json"

    observation: Observation
    geometry: Geometry
    beam: Beam
    calibrated: bool


def prepare(ctx: Context, size: int = 256, cell: str = "auto") -> dict[str, Any]:
    """Stage: the geometry, point spread function and beam of in/bands, in out/plan."""
    observation = Observation.load(ctx.inputs["bands"] / "0")
    geometry = Geometry.choose(observation, size, cell)
    if size < MIN_SIZE:
        raise BadInput(f"cleaning needs a size of at least {MIN_SIZE}, to tell sources from noise")
    if problem := geometry.undersampling(observation):
        raise BadInput(problem)
    psf = point_spread(_calibrated(ctx, read_bands(ctx.inputs["bands"])), Geometry(2 * size, geometry.cell)).image()
    beam = Beam.fit(psf, geometry.cell)
    if beam.major > size * geometry.cell:
        raise BadInput(f"the beam is {format_angle(beam.major)} long, which is more than the image. Use a larger size")
    save_arrays(ctx.outputs["plan"] / "psf.npz", psf=psf)
    plan = Plan(observation=observation, geometry=geometry, beam=beam, calibrated="gains" in ctx.inputs)
    plan.save(ctx.outputs["plan"])
    return {
        "cell": format_angle(geometry.cell),
        "beam": f"{format_angle(beam.major)} x {format_angle(beam.minor)} at {math.degrees(beam.angle):.1f} deg",
    }


def residual(ctx: Context) -> None:
    """Stage, the major cycle: the image of in/band less the model in in/state, in out/sum."""
    model = _state(ctx.inputs["state"])["model"] if "state" in ctx.inputs else None
    parts = _calibrated(ctx, read_band(ctx.inputs["band"]))
    invert(parts, Plan.load(ctx.inputs["plan"]).geometry, model).save(ctx.outputs["sum"])


def deconvolve(ctx: Context, threshold: float = 0.0, major_gain: float = 0.9) -> dict[str, Any]:
    """Stage, the minor cycle: clean the sum of in/sums, and add to the model in in/state, giving out/state.

    It has converged when the major cycle's residual has no peak above the noise, or above `threshold` Jy/beam.
    """
    if not 0 < major_gain <= 1:
        raise BadInput(f"major_gain must be above 0 and at most 1, not {major_gain}")
    plan = Plan.load(ctx.inputs["plan"])
    total = sum(map(WeightedSum.load, numbered(ctx.inputs["sums"])), WeightedSum.empty(plan.geometry))
    image, sigma = total.image(), total.noise()
    peak = float(np.abs(image).max())
    first: dict[str, Any] = {"model": np.zeros_like(image), "dirty_peak": peak, "dirty_noise": sigma, "cycles": 0}
    state = _state(ctx.inputs["state"]) if "state" in ctx.inputs else first
    if sigma > 1.1 * state["dirty_noise"]:
        raise BadInput("cleaning diverges: the model fits the visibilities worse than none. Try a narrower field")
    floor = max(threshold, state["dirty_peak"] / MAX_DYNAMIC_RANGE)
    converged = bool(peak <= max(floor, CONVERGED_SIGMA * sigma))
    depth = peak if converged else max(0.9 * floor, DEEPEST_SIGMA * sigma, (1 - major_gain) * peak)
    cleaned = minor_cycle(image, load_arrays(ctx.inputs["plan"] / "psf.npz")["psf"], depth)
    state.update(model=state["model"] + cleaned.model, residual=cleaned.residual, cycles=state["cycles"] + 1)
    save_arrays(ctx.outputs["state"] / "state.npz", **state | {"converged": converged})
    return {"converged": converged, "peak": peak, "noise": sigma, "components": cleaned.components}


def restore(ctx: Context) -> dict[str, Any]:
    """Stage: in/state to out/image (restored.fits and restored.png), out/model and out/residual."""
    plan, state = Plan.load(ctx.inputs["plan"]), _state(ctx.inputs["state"])
    model, left, cell = state["model"], state["residual"], plan.geometry.cell
    rms = float(np.sqrt(np.mean(left**2)))
    notes = [f"Cleaning {'converged' if state['converged'] else 'had NOT converged'} after {state['cycles']} cycles."]
    if plan.calibrated:
        notes.append("Calibrated on a point model, which sets the flux scale and the position.")
    restored = SkyImage(plan.beam.convolve(model, cell) + left, cell, plan.observation, beam=plan.beam, notes=notes)
    restored.write_fits(ctx.outputs["image"] / "restored.fits")
    title = "restored image" if state["converged"] else "restored image, not converged"
    write_png(restored, ctx.outputs["image"] / "restored.png", title, knee=6 * rms)
    SkyImage(model, cell, plan.observation, unit="Jy/pixel").write_fits(ctx.outputs["model"] / "model.fits")
    SkyImage(left, cell, plan.observation, beam=plan.beam).write_fits(ctx.outputs["residual"] / "residual.fits")
    warning = " ".join(plan.observation.notes)
    return (
        restored.peak()
        | ({"warning": warning} if warning else {})
        | {
            "modelFlux": float(model.sum()),
            "residualRms": rms,
            "cycles": int(state["cycles"]),
            "converged": bool(state["converged"]),
        }
    )


def _state(folder: Path) -> dict[str, Any]:
    return load_arrays(folder / "state.npz")


def _calibrated(ctx: Context, parts: Iterable[Visibilities]) -> Iterable[Visibilities]:
    return map(GainTable.load(ctx.inputs["gains"]).apply, parts) if "gains" in ctx.inputs else parts
