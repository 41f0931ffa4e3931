from dataclasses import replace

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.wcs import WCS
from hypothesis import given, settings
from hypothesis import strategies as st

from skerry import testing
from skerry_radio import dirty, gridding, split
from skerry_radio.angles import parse_angle
from skerry_radio.errors import BadInput
from skerry_radio.geometry import Geometry
from skerry_radio.gridding import invert, predict
from skerry_radio.sky import ARCSEC, Sky, SkySource
from skerry_radio.sky_image import SkyImage
from skerry_radio.store import load_arrays
from skerry_radio.visibilities import Field, Observation
from tests.examples import checks
from tests.radio.observations import FIELD, fourier_sum, random_window, read, write_ms

OBSERVATION = Observation(telescope="T", field=FIELD, antennas=[], start=5e9, frequency=1e9, longest_baseline=1e4)


def run_stages(observation, **geometry):
    bands = testing.run(split.by_band, inputs={"observation": observation}, outputs=["bands"]).outputs
    total = testing.run(dirty.grid, inputs=bands, outputs=["sum"], arguments=geometry, engine="dask", workers=2).outputs
    return testing.run(dirty.write, inputs=total, outputs=["dirty"])


@settings(max_examples=25)
@given(size=st.integers(1, 41), cell=st.sampled_from([1e-5, 3e-4, 5e-3]), seed=st.integers(0, 99))
def test_gridding_equals_the_fourier_sum_at_any_size_and_cell(size, cell, seed):
    window, geometry = random_window(seed=seed), Geometry(size, cell)
    assert invert([window], geometry).image() == pytest.approx(fourier_sum([window], geometry), abs=1e-6)


@pytest.mark.parametrize("cell", np.logspace(-14, -3, 23))
@pytest.mark.parametrize("w_phase", [0, 5e-8, 1e-5, 30])
def test_gridding_and_prediction_are_right_for_any_field_and_w_term(cell, w_phase):
    window, geometry = random_window(), Geometry(32, cell)
    across, along = 2e-4 / cell, w_phase / (np.pi * geometry.corner**2 * 1200)
    window = replace(window, uvw=window.uvw * [across, across, along])
    expected = fourier_sum([window], geometry)
    assert np.abs(invert([window], geometry).image() - expected).max() < 1e-6 * expected.max()
    # Prediction is the adjoint of imaging.
    model, (data, weight) = np.random.default_rng(0).normal(size=(32, 32)), window.stokes_i()
    product = np.average((data * predict(window, geometry, model).conj()).real, weights=weight)
    assert product == pytest.approx((model * expected).sum(), abs=1e-5)


def test_a_fault_of_the_gridder_is_not_blamed_on_the_data(monkeypatch):
    monkeypatch.setattr(gridding, "MIN_CORNER", 0)
    window = random_window()
    with pytest.raises(FloatingPointError, match=r"ducc0.*not in the observation"):
        invert([replace(window, uvw=window.uvw * 1e12)], Geometry(32, 1e-11))


@pytest.mark.parametrize("name", checks.OBSERVATIONS)
def test_real_observations_match_their_references_and_the_fourier_sum(test_data, tmp_path, name):
    real = checks.OBSERVATIONS[name]
    folder = run_stages(test_data / real.file, size=256, cell=real.cell).outputs["dirty"]
    checks.matches_reference(folder, test_data / real.reference)
    expected = fourier_sum(read(test_data / real.file, tmp_path)[1], Geometry(8, parse_angle(real.cell)))
    image = checks.pixels(folder / "dirty.fits")
    assert np.abs(image[124:132, 124:132] - expected).max() < 1e-6 * np.abs(image).max()


@pytest.mark.parametrize("size", [64, 33])
@pytest.mark.parametrize(
    "field", [FIELD, Field(name="Süd\n", ra=0.01, dec=60, frame="FK4", equinox=1950), Field(name="", ra=30, dec=90)]
)
def test_a_source_appears_at_its_place_on_the_sky(tmp_path, size, field):
    window, cell = random_window(rows=600), 60 * ARCSEC
    data = Sky(sources=[SkySource(flux=2, east=600, north=-300)]).predict(window.uvw, window.frequencies)
    pixels = invert([replace(window, data=data[..., None])], Geometry(size, cell)).image()
    image = SkyImage(pixels, cell, OBSERVATION.model_copy(update={"field": field}))
    image.write_fits(tmp_path / "x.fits")

    peak = image.peak()
    found = WCS(fits.getheader(tmp_path / "x.fits"), fix=False).celestial.pixel_to_world(peak["peakX"], peak["peakY"])
    centre = SkyCoord(field.ra, field.dec, unit="deg", frame=field.frame.lower())
    assert peak["peak"] == pytest.approx(2)
    assert found.frame.name == field.frame.lower()
    assert [angle.arcsec for angle in centre.spherical_offsets_to(found)] == pytest.approx([600, -300], abs=0.01)


def test_a_coarse_cell_is_said_to_be_so(tmp_path):
    run = run_stages(write_ms(tmp_path / "x.ms", [random_window()]), size=1, cell="5arcmin")
    assert "too coarse" in run.result["warning"]
    assert "too coarse" in str(fits.getheader(run.outputs["dirty"] / "dirty.fits")["HISTORY"])


@pytest.mark.parametrize("text", ["3.6arcsec", "3.6 asec", '3.6"', "0.06amin", "1e-3deg", "3600mas", "3.6e6uas"])
def test_angles(text):
    assert parse_angle(text) == pytest.approx(np.radians(1e-3))


@pytest.mark.parametrize(
    ("size", "cell", "message"),
    [
        *((256, cell, "positive angle with its unit") for cell in (2, "2", "-1mas", "nan deg", "3 m", "", "[1,2] deg")),
        *((size, "1mas", "size must be a whole number") for size in (0, 2.5, "big", 10**6)),
        (256, "1deg", "past the horizon"),
    ],
)
def test_bad_geometry_is_refused(size, cell, message):
    with pytest.raises(BadInput, match=message):
        Geometry.choose(OBSERVATION, size, cell)


def test_a_field_too_wide_for_the_baselines_is_refused():
    window = random_window()
    with pytest.raises(BadInput, match="too wide a field"):
        invert([replace(window, uvw=window.uvw * 1e5)], Geometry(256, 1e-3))


@pytest.mark.parametrize(
    ("value", "error"), [(np.nan, FloatingPointError), (np.inf, FloatingPointError), (-1e39, BadInput)]
)
def test_an_image_that_fits_cannot_hold_is_refused(value, error):
    with pytest.raises(error, match=r"not finite|too large"):
        SkyImage(np.array([[0, value], [1, 2]]), 1e-5, OBSERVATION)


def test_a_later_format_is_refused(tmp_path):
    np.savez(tmp_path / "0.npz", format=2)
    with pytest.raises(BadInput, match="has format 2"):
        load_arrays(tmp_path / "0.npz")
