from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skerry import testing
from skerry_radio import calibration, flagging, imaging, simulate
from skerry_radio.beam import Beam
from skerry_radio.clean import minor_cycle
from skerry_radio.errors import BadInput
from skerry_radio.formats.measurement_set_writer import write_measurement_set
from skerry_radio.gains import GainTable, Slots
from skerry_radio.geometry import Geometry
from skerry_radio.gridding import WeightedSum, invert, point_spread, predict
from skerry_radio.sky import ARCSEC, Sky, SkySource
from skerry_radio.visibilities import read_bands
from tests.examples import checks
from tests.radio import pipeline
from tests.radio.observations import random_window

POINT = Sky(sources=[SkySource(flux=2)])
CROWD = Sky(
    sources=[SkySource(flux=1, east=x, north=y) for x, y in np.random.default_rng(0).uniform(-900, 900, (30, 2))]
)


def observe(sky, corrupt=False, noise=0.5):
    """Six time stamps, taken as ten seconds apart so that they share a solution."""
    random = np.random.default_rng(0)
    gains = simulate.random_gains(random)[:1].repeat(simulate.CHANNELS, axis=0)
    part = simulate.observe(sky, gains if corrupt else np.ones_like(gains), noise, random).select(slice(6 * 210))
    return replace(part, time=part.time[0] + 10 * np.unique(part.time, return_inverse=True)[1])


def flag(part, tmp_path):
    write_measurement_set(tmp_path / "x.ms", [part], simulate.FIELD, "Test", simulate.positions())
    return pipeline.flagged(tmp_path / "x.ms")


@pytest.mark.parametrize("name", checks.CLEANED)
def test_real_observations(test_data, tmp_path, name):
    real = checks.OBSERVATIONS[name]
    checks.imaging(tmp_path, pipeline.image(test_data / real.file, tmp_path, cell=real.cell), name, test_data)


def test_the_jet_is_measured_where_the_reference_has_it(test_data):
    assert checks.jet_angle(test_data / "reference/vlba-clean-image.fits") == pytest.approx(287, abs=3)


@pytest.mark.parametrize("half", [0, 1])
def test_gains_from_half_the_time_stamps_image_the_other_half(test_data, tmp_path, half):
    bands = pipeline.flagged(test_data / checks.OBSERVATIONS["vla"].file).outputs["bands"]
    times = np.unique(np.concatenate([part.time for part in read_bands(bands)]))[half::2]
    for number, part in enumerate(read_bands(bands)):
        part.select(np.isin(part.time, times)).save(tmp_path / "0", number)
    (tmp_path / "0" / "observation.json").write_bytes((bands / "0" / "observation.json").read_bytes())
    solved = testing.run(calibration.on_point_source, inputs={"bands": tmp_path}, outputs=["gains"])

    table = GainTable.load(solved.outputs["gains"])
    others = [table.apply(part.select(~np.isin(part.time, times))) for part in read_bands(bands)]
    image = invert(others, Geometry(64, 0.4 * ARCSEC)).image()
    assert image.max() == image[32, 32] == pytest.approx(1, abs=0.07)
    whole = testing.run(calibration.on_point_source, inputs={"bands": bands}, outputs=["gains"]).result
    assert whole["heldOutFlux"][half] == pytest.approx(image.max(), abs=0.03)
    assert "12" in whole["flaggedAntennas"]


@pytest.mark.parametrize(
    ("sky", "corrupt", "needed"),
    [
        pytest.param(POINT, True, True, id="a point behind gains"),
        pytest.param(POINT, False, False, id="a calibrated point"),
        pytest.param(Sky(sources=[SkySource(flux=2, east=1500)]), False, False, id="a point far off centre"),
        pytest.param(CROWD, False, False, id="a calibrated crowd"),
        pytest.param(CROWD, True, False, id="a crowd, which a point model would falsify"),
        pytest.param(Sky(sources=[]), True, False, id="noise"),
    ],
)
def test_only_a_smeared_point_source_is_calibrated(tmp_path, sky, corrupt, needed):
    assert flag(observe(sky, corrupt), tmp_path).result["needsCalibration"] is needed


@pytest.mark.parametrize("east", [12_000, 40_000])
def test_a_snapshot_of_a_calibrated_source_beyond_the_search_is_left_where_it_is(tmp_path, east):
    part = observe(POINT)
    part = replace(part, uvw=np.tile(part.uvw[:210], (6, 1)), frequencies=1.4e9 + 1e3 * part.channels)
    seen = Sky(sources=[SkySource(flux=2, east=east)]).predict(part.uvw, part.frequencies)
    result = flag(replace(part, data=part.data - 2 + seen[..., None]), tmp_path).result
    assert result["pointFit"] > 0.9 and not result["needsCalibration"]


def test_a_smeared_point_in_one_hand_is_calibrated_if_the_baselines_move(tmp_path):
    part = observe(POINT, corrupt=True)
    assert flag(replace(part, data=part.data[..., [0, 0]]), tmp_path).result["needsCalibration"]


def test_signal_that_no_gains_could_be_solved_for_is_unexplained(tmp_path):
    part = observe(POINT, corrupt=True)
    in_triangle = (part.antenna1 < 3) & (part.antenna2 < 3)
    kept = (part.antenna2 == 3) & (part.antenna1 == 0) | (part.antenna1 > 3) & (part.antenna2 == 20) | in_triangle
    result = flag(part.select(kept), tmp_path).result
    assert result["pointFit"] < 0.5 and not result["needsCalibration"]


def test_gains_fitted_to_noise_recover_no_flux(tmp_path):
    bands = flag(observe(Sky(sources=[])), tmp_path).outputs
    result = testing.run(calibration.on_point_source, inputs=bands, outputs=["gains"]).result
    assert result["heldOutFlux"] == pytest.approx([0, 0], abs=0.15)


def test_flagging_finds_interference_and_spares_the_sky():
    clean = observe(simulate.SKY, corrupt=True)
    spoilt = simulate.add_interference(clean, 300, np.random.default_rng(1))
    found = flagging.outliers(spoilt, Slots(start=clean.time[0], seconds=600, channels=16), sigma=7)
    assert (found == (spoilt.data != clean.data)).all()


@settings(max_examples=30)
@given(minor=st.floats(2.5, 6), ratio=st.floats(1.2, 4), angle=st.floats(0.01, 3.13))
def test_the_beam_fit_recovers_a_gaussian(minor, ratio, angle):
    point = np.zeros((64, 64))
    point[32, 32] = 1
    fitted = Beam.fit(Beam(minor * ratio, minor, angle).convolve(point, cell=1), cell=1)
    assert (fitted.major, fitted.minor, fitted.angle) == pytest.approx((minor * ratio, minor, angle))


def test_the_beam_angle_runs_from_north_through_east():
    # Baselines spread from south-east to north-west resolve that direction, and leave the beam long to the north-east.
    window = random_window(rows=600)
    along, across, _ = window.uvw.T
    window = replace(window, uvw=np.column_stack([along + across / 3, across / 3 - along, 0 * along]))
    assert np.degrees(Beam.fit(point_spread([window], Geometry(64, 5e-5)).image(), 5e-5).angle) == pytest.approx(
        45, abs=3
    )


@pytest.mark.parametrize("size", [21, 40])
def test_prediction_and_the_minor_cycle_agree_with_the_sky(size):
    window, geometry, centre = random_window(rows=900), Geometry(size, 20 * ARCSEC), size // 2
    sky = Sky(sources=[SkySource(flux=2, east=200, north=-200), SkySource(flux=-1, east=-100, north=40)])
    model = np.zeros((size, size))
    model[centre - 10, centre - 10], model[centre + 2, centre + 5] = 2, -1
    data = sky.predict(window.uvw, window.frequencies)
    assert predict(window, geometry, model) == pytest.approx(data, abs=1e-5)

    dirty = invert([replace(window, data=data[..., None])], geometry).image()
    psf = point_spread([window], Geometry(2 * size, geometry.cell)).image()
    cleaned = minor_cycle(dirty, psf, threshold=0.01)
    assert np.abs(cleaned.residual).max() <= 0.01
    assert cleaned.model == pytest.approx(model, abs=0.1)


@pytest.mark.parametrize(
    ("geometry", "message"),
    [
        ({"cell": "30arcsec"}, "too coarse"),
        ({"size": 8}, "at least 16"),
        ({"cell": "0.02arcsec"}, "more than the image"),
    ],
)
def test_what_cannot_be_cleaned_is_refused(tmp_path, geometry, message):
    bands = flag(observe(POINT), tmp_path).outputs
    with pytest.raises(BadInput, match=message):
        testing.run(imaging.prepare, inputs=bands, outputs=["plan"], arguments=geometry)


def test_a_model_that_makes_the_fit_worse_stops_the_cleaning(tmp_path):
    bands = flag(observe(POINT), tmp_path).outputs
    inputs = testing.run(imaging.prepare, inputs=bands, outputs=["plan"], arguments={"size": 64}).outputs
    major = testing.run(imaging.residual, inputs=inputs | {"band": bands["bands"] / "0"}, outputs=["sum"])
    inputs["sums"] = tmp_path / "sums"
    inputs["sums"].mkdir()
    band = major.outputs["sum"].rename(inputs["sums"] / "0")
    inputs |= testing.run(imaging.deconvolve, inputs=inputs, outputs=["state"]).outputs
    total = WeightedSum.load(band)
    replace(total, pixels=2 * total.pixels, squares=4 * total.squares).save(band)
    with pytest.raises(BadInput, match="diverges"):
        testing.run(imaging.deconvolve, inputs=inputs, outputs=["state"])
