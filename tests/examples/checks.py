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
from skerry_radio.receive.recording import read_records


class Real(NamedTuple):
    """An observation in the `test_data` folder, and its dirty image at 256 pixels of `cell`."""

    file: str
    cell: str
    reference: str


OBSERVATIONS = {
    "vlba": Real("mojave.uvfits", "0.2mas", "reference/vlba-dirty.fits"),
    "vla": Real("day2_TDEM0003_10s_norx_1src_1spw.ms.tar.gz", "0.4arcsec", "reference/vla-dirty.fits"),
    "eht": Real("SR1_M87_2017_100_lo_hops_netcal_StokesI.uvfits", "0.002mas", "reference/eht-lo-dirty.fits"),
    "lofar": Real("tNDPPP-generic.MS.tgz", "4arcsec", "reference/lofar-dirty.fits"),
}
CLEANED = ["vlba", "vla", "eht"]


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


def imaging(products: Path, status: dict, observation: str = "simulated", test_data: Path | None = None) -> None:
    """imaging.yaml restored the simulated sky, or one of CLEANED. Those need the `test_data` folder."""
    _succeeded(status)
    _holds_one_image(products / "restore.image", "restored")
    restored = products / "restore.image" / "restored.fits"
    model, residual = (pixels(products / f"restore.{name}" / f"{name}.fits") for name in ("model", "residual"))
    header, rms = fits.getheader(restored), np.sqrt(np.mean(residual**2))
    assert header["BMAJ"] >= header["BMIN"] > 2 * header["CDELT2"] and 0 <= header["BPA"] < 180, header
    result = _result(status, "restore")
    assert result["converged"] and abs(result["residualRms"] / rms - 1) < 1e-3, (result, rms)
    calibration = status["stages"]["calibrate"]
    assert calibration["phase"] == ("Succeeded" if observation == "vla" else "Skipped"), calibration

    if observation == "simulated":
        _shows_simulated_points(restored, tolerance=0.01)
        assert abs(model.sum() / sum(source.flux for source in simulate.SKY.sources) - 1) < 0.03, model.sum()
        assert rms < 3e-4, f"the residual rms is {rms}"
    elif observation == "vlba":
        peak, expected = pixels(restored).max(), pixels(test_data / "reference/vlba-clean-image.fits").max()
        assert abs(peak / expected - 1) < 0.03, f"the peak is {peak}, and the reference's {expected}"
        assert rms < 1.2e-3, f"the residual rms is {rms}"
        assert abs(jet_angle(restored) - 287) < 10, f"the jet is at {jet_angle(restored)} degrees"
    elif observation == "eht":
        assert 10 < header["BMIN"] * 3.6e9 < header["BMAJ"] * 3.6e9 < 60, "the beam is not of tens of microarcseconds"
        dirty = pixels(test_data / OBSERVATIONS["eht"].reference)
        assert rms < np.sqrt(np.mean(dirty**2)) / 2, f"the residual rms is {rms}"
    else:
        _is_central_point(pixels(restored), header)
        held_out = calibration["result"]["heldOutFlux"]
        assert len(held_out) == 2 and all(0.9 < flux < 1.1 for flux in held_out), held_out


def realtime(products: Path, status: dict) -> None:
    """The first block of realtime.yaml stored every heap, each after the telescope's state, and solved live."""
    _succeeded(status)
    received, records = _result(status, "receive"), list(read_records(products / "receive.stream"))
    assert (received["ended"], received["lostHeaps"], received["faults"]) == ("stop heap", 0, {}), received
    heaps = [each for each in records if each.source == "spead"]
    assert [each.sequence for each in heaps] == list(range(_result(status, "play")["heaps"]))
    times = [each.time for each in records if not each.late]
    assert times == sorted(times)
    pointings = [each for each in records if each.source == "tango" and "/pointing" in each.name]
    assert len(pointings) == len({each.time for each in heaps}), received
    field = json.loads(heaps[0].text)["field"]
    assert json.loads(pointings[-1].text)["value"] == [field["ra"], field["dec"]]
    metrics = [json.loads(line) for line in (products / "calibrate.quality/0.jsonl").read_text().splitlines()]
    assert len(metrics) == _result(status, "calibrate")["solutions"] > 1
    if status["stages"]["simulate"]["phase"] == "Succeeded":
        assert _result(status, "flag") == {"flagged": 20}
        assert all(np.allclose(list(each["amplitude"].values()), 1, atol=0.01) for each in metrics), metrics


def realtime_after_a_kill(products: Path, status: dict, image_status: dict, stored: int) -> None:
    """The `stored` heaps from before the receiver's kill survived, and the gap is in the result and the image."""
    _succeeded(status)
    _succeeded(image_status)
    assert [status["stages"][name]["attempts"] for name in ("receive", "flag", "play")] == [2, 1, 1], status
    received = _result(status, "receive")
    heaps = {each.sequence: each for each in read_records(products / "receive.stream") if each.source == "spead"}
    lost = [gap["firstHeap"] + n for gap in received["gaps"] for n in range(gap["heaps"])]
    assert sorted([*heaps, *lost]) == list(range(received["heaps"] + received["lostHeaps"])), received
    assert stored <= lost[0] < max(heaps), received
    random = np.random.default_rng(1)
    seen = simulate.observe(simulate.SKY, np.ones((simulate.CHANNELS, 2, simulate.ANTENNAS)), 0.1, random)
    played = np.split(simulate.add_interference(seen, 20, random).data, simulate.TIMES)
    assert all(np.array_equal(each.visibilities.data, played[number]) for number, each in heaps.items())
    note = f"{len(lost)} of {len(lost) + len(heaps)} heaps were lost"
    assert note in _result(image_status, "image")["warning"]
    assert note in str(fits.getheader(products / "image.dirty/dirty.fits")["HISTORY"])


def legacy_wsclean(products: Path, status: dict) -> None:
    """legacy-wsclean.yaml restored the simulated sky."""
    _succeeded(status)
    _shows_simulated_points(products / "wsclean.images" / "wsclean-image.fits", tolerance=0.01)


def jet_angle(path: Path) -> float:
    """The position angle, in degrees, of the centroid of what is above 5 mJy/beam and over 5 mas from the core."""
    image, wcs = pixels(path), _wcs(path)
    y, x = np.nonzero(image > 5e-3)
    places, brightness = wcs.pixel_to_world(x, y), image[y, x]
    core = places[brightness.argmax()]
    jet = core.separation(places) > 5 * units.mas
    return float(np.angle((brightness * np.exp(1j * core.position_angle(places).rad))[jet].sum(), deg=True) % 360)


def matches_reference(folder: Path, reference: Path) -> None:
    """The folder's dirty.fits has the reference's pixels, at the same places on the sky."""
    image, expected = pixels(folder / "dirty.fits"), pixels(reference)
    difference = np.abs(image - expected).max() / np.abs(expected).max()  # the EHT's image is all negative
    assert difference < 1e-5, f"the image differs by {difference} of the peak"
    if "CTYPE1" not in fits.getheader(reference):  # a direct Fourier sum, with no place on the sky
        return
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


def _is_central_point(image: np.ndarray, header: fits.Header) -> None:
    centre = len(image) // 2
    assert image.max() == image[centre, centre] and abs(image.max() - 1) < 0.03, f"the peak is {image.max()}"
    distance = np.hypot(*(np.indices(image.shape) - centre)) * header["CDELT2"]
    elsewhere = np.abs(image[distance > 1.5 * header["BMAJ"]]).max()
    assert elsewhere < 0.05, f"there is {elsewhere} Jy/beam away from the centre"


def _shows_simulated_points(path: Path, tolerance: float) -> None:
    image, centre = pixels(path), SkyCoord(simulate.FIELD.ra, simulate.FIELD.dec, unit="deg", frame="fk5")
    for source in (source for source in simulate.SKY.sources if not source.width):
        place = centre.spherical_offsets_by(source.east * units.arcsec, source.north * units.arcsec)
        x, y = np.rint(_wcs(path).world_to_pixel(place)).astype(int)
        assert abs(image[y, x] - source.flux) < tolerance, f"{source} shows as {image[y, x]}"
        assert image[y, x] > 0.9 * image[y - 3 : y + 4, x - 3 : x + 4].max(), f"{source} is out of place"
