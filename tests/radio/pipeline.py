"""examples/imaging.yaml's stages in order, without a controller."""

from skerry import testing
from skerry_radio import calibration, flagging, imaging, split


def in_bands(observation, **choices):
    return testing.run(split.by_band, inputs={"observation": observation}, outputs=["bands"], arguments=choices).outputs


def flagged(observation, field=""):
    bands = in_bands(observation, field=field)
    return testing.run(flagging.flag, inputs=bands, outputs=["bands"])


def image(observation, folder, field="", **geometry):
    """Leaves the products in `folder`, and returns a status like that of `skerry run --json`."""
    runs, gains, state = {"flag": flagged(observation, field)}, {}, {}
    bands = runs["flag"].outputs
    if runs["flag"].result["needsCalibration"]:
        runs["calibrate"] = testing.run(calibration.on_point_source, inputs=bands, outputs=["gains"])
        gains = runs["calibrate"].outputs
    runs["prepare"] = testing.run(imaging.prepare, inputs=bands | gains, outputs=["plan"], arguments=geometry)
    plan = runs["prepare"].outputs
    for cycle in range(12):
        sums = folder / f"sums-{cycle}"
        sums.mkdir()
        for band in bands["bands"].iterdir():
            major = testing.run(imaging.residual, inputs={"band": band} | plan | gains | state, outputs=["sum"])
            major.outputs["sum"].rename(sums / band.name)
        runs["minor"] = testing.run(imaging.deconvolve, inputs={"sums": sums} | plan | state, outputs=["state"])
        state = runs["minor"].outputs
        if runs["minor"].result["converged"]:
            break
    runs["restore"] = testing.run(imaging.restore, inputs=plan | state, outputs=["image", "model", "residual"])
    for name, output in (runs["restore"].outputs | gains).items():
        output.rename(folder / f"{'calibrate' if name == 'gains' else 'restore'}.{name}")
    stages = {name: {"phase": "Succeeded", "result": run.result} for name, run in runs.items()}
    return {"phase": "Succeeded", "stages": {"calibrate": {"phase": "Skipped"}} | stages}
