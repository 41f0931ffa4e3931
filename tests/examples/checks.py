"""Judges of the radio examples' runs, on a laptop or a cluster.

Each takes `products`, a local folder with a subfolder for each product (`image.dirty/`), and `status`, the block's
line of `--json`. Each raises AssertionError, saying what it measured.
"""

import csv
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.wcs import WCS
from PIL import Image

from skerry_radio import simulate


class Real(NamedTuple):
    """An observation in the `test_data` folder, and its dirty image at 256 pixels of `cell`."""

    file: str
    cell: str
    reference: str


OBSERVATIONS = {
    "vlba": Real("mojave.uvfits", "0.2mas", "reference/vlba-dirty.fits"),
    "vla": Real("day2_TDEM0003_10s_norx_1src_1spw.ms.tar.gz", "0.4arcsec", "reference/vla-dirty.fits"),
}


def dirty_image(products: Path, status: dict, reference: Path | None = None) -> None:
    """dirty-image.yaml gave the reference image, or with none, the simulated sky."""
    _succeeded(status)
    assert list(status["products"]) == ["image.dirty"], status["products"]
    folder = products / "image.dirty"
    _holds_one_image(folder, "dirty")
    if reference:
        matches_reference(folder, reference)
    else:
        _shows_simulated_points(folder / "dirty.fits", tolerance=0.15)


def calibrate(products: Path, status: dict, seed: int = 1) -> None:
    """calibrate.yaml recovered the simulated gains, with every rank taking part."""
    _succeeded(status)
    truth = simulate.random_gains(np.random.default_rng(seed))[:: simulate.GAIN_CHANNELS]
    solutions = json.loads((products / "report.gains" / "gains.json").read_text())["solutions"]
    gains = np.array([each["amplitude"] * np.exp(1j * np.radians(each["phase"])) for each in solutions])
    error = np.abs(gains / (truth * np.exp(-1j * np.angle(truth[..., :1]))) - 1).max()
    assert error < 0.02, f"the gains are off by {error}"

    reported = _result(status, "report")["gainError"]
    with (products / "report.gains" / "comparison.csv").open() as file:
        assert reported == max(float(row["error"]) for row in csv.DictReader(file))
    assert error / 2 < reported < error * 2, f"the gains are off by {error}, and the result says {reported}"
    bands, ranks = _result(status, "band"), _result(status, "solve")["ranks"]
    assert len(bands) == 2 and all(band["misfitAfter"] < 0.12 < 1 < band["misfitBefore"] for band in bands), bands
    assert len(ranks) == 4 and all(rank["messages"] and rank["solutions"] for rank in ranks), ranks
    assert sum(rank["messages"] for rank in ranks) == sum(band["messages"] for band in bands), (ranks, bands)


def matches_reference(folder: Path, reference: Path) -> None:
    """The folder's dirty.fits has the reference's pixels, at the same places on the sky."""
    image, expected = pixels(folder / "dirty.fits"), pixels(reference)
    difference = np.abs(image - expected).max() / expected.max()
    assert difference < 1e-5, f"the image differs by {difference} of the peak"
    ours, theirs = _wcs(folder / "dirty.fits"), _wcs(reference)
    corners = np.array([[0, 0, 255], [0, 255, 255]])
    moved = np.abs(ours.world_to_pixel(theirs.pixel_to_world(*corners)) - corners).max()
    assert moved < 0.05, f"the corners are {moved} pixels from the reference's"


def pixels(path: Path) -> np.ndarray:
    image = fits.getdata(path).squeeze().astype(float)
    assert np.isfinite(image).all(), f"{path} is not finite"
    return image


def _succeeded(status: dict) -> None:
    assert status["phase"] == "Succeeded", status


def _result(status: dict, stage: str):
    return status["stages"][stage]["result"]


def _wcs(path: Path) -> WCS:
    return WCS(fits.getheader(path), fix=False).celestial


def _holds_one_image(folder: Path, name: str) -> None:
    assert [path.name for path in folder.rglob("*.fits")] == [f"{name}.fits"], list(folder.iterdir())
    with Image.open(folder / f"{name}.png") as picture:
        assert np.asarray(picture.convert("L")).std() > 5, "the picture is blank"


def _shows_simulated_points(path: Path, tolerance: float) -> None:
    image, centre = pixels(path), SkyCoord(simulate.FIELD.ra, simulate.FIELD.dec, unit="deg", frame="fk5")
    for source in (source for source in simulate.SKY.sources if not source.width):
        place = centre.spherical_offsets_by(source.east * units.arcsec, source.north * units.arcsec)
        x, y = np.rint(_wcs(path).world_to_pixel(place)).astype(int)
        assert abs(image[y, x] - source.flux) < tolerance, f"{source} shows as {image[y, x]}"
        assert image[y, x] > 0.9 * image[y - 3 : y + 4, x - 3 : x + 4].max(), f"{source} is out of place"
