from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from hypothesis import given, settings
from hypothesis import strategies as st

from skerry_radio.errors import BadInput
from skerry_radio.formats import reader
from tests.radio.observations import (
    C,
    assert_images_as,
    frequency_table,
    one_hand,
    random_window,
    read,
    table,
    write_uvfits,
)

LOW, HIGH = random_window(), random_window((1.5e9, 1.55e9, 1.6e9), window=1)
FALLING = random_window((1.9e9, 1.8e9, 1.7e9), window=2)
SOURCES = table(
    "AIPS SU",
    **{"ID. NO.": [1, 2, 3], "SOURCE": [b"3C286", b"target", b"unseen"], "FREQOFF": [0.0, 5e7, 0.0]},
    RAEPO=[10.0, -20.0, 0.0],
    DECEPO=[30.0, 40.0, 0.0],
    EPOCH=[2000.0, 1950.0, 2000.0],
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "observation é [1].dat"


@settings(max_examples=20)
@given(
    axes=st.permutations(["COMPLEX", "STOKES", "FREQ", "IF", "RA", "DEC"]),
    windows=st.permutations([LOW, HIGH, FALLING]),
    polarisation=st.sampled_from([((-4, -3, -2, -1), (-1, -2)), ((-5, -6, -7, -8), (-5, -6)), ((-6, -5), (-5, -6))]),
    suffix=st.sampled_from(["", "--", "---SIN", "-L", "-L-SIN"]),
    numbers=st.sampled_from([(">f4", 1.0), (">f8", 0.5), (">i4", 1e-7)]),
    bands=st.integers(1, 12),
)
def test_any_layout_gives_the_same_image(tmp_path_factory, axes, windows, polarisation, suffix, numbers, bands):
    folder = tmp_path_factory.mktemp("layout")
    (stokes, hands), (number_type, scale) = polarisation, numbers
    options = {"axes": axes, "stokes": stokes, "hands": hands, "number_type": number_type, "scale": scale}
    assert_images_as(write_uvfits(folder / "x", windows, suffix=suffix, **options), windows, folder, bands=bands)


def test_rows_come_back_as_they_were_written_across_chunks(path, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "CHUNK_BYTES", 1000)
    _, parts = read(write_uvfits(path, [LOW]), tmp_path, bands=1)
    assert len(parts) > 3
    for name, tolerance in {"time": 0.01, "antenna1": 0, "antenna2": 0, "uvw": 1e-4, "data": 0, "weight": 0}.items():
        joined = np.concatenate([getattr(part, name) for part in parts])
        np.testing.assert_allclose(joined, getattr(LOW, name), rtol=0, atol=tolerance)


@pytest.mark.parametrize(("stokes", "hand"), [((1, 2, 3, 4), 1), ((1,), 1), ((-2,), -2), ((-6, -7), -6)])
def test_stokes_i_or_a_single_hand(path, tmp_path, stokes, hand):
    assert_images_as(write_uvfits(path, [LOW], stokes=stokes, hands=(hand,)), [one_hand(LOW, 0)], tmp_path)


def test_no_if_axis_and_no_frequency_table(path, tmp_path):
    cards = {"CRVAL4": 1.8e9, "CRPIX4": 2}
    write_uvfits(path, [FALLING], axes=("COMPLEX", "STOKES", "FREQ", "RA", "DEC"), tables=[], cards=cards)
    assert_images_as(path, [FALLING], tmp_path)


def test_lower_sideband_with_unsigned_widths(path, tmp_path):
    frequencies = frequency_table([FALLING, LOW], **{"CH WIDTH": [[1e8, 1e8]], "SIDEBAND": [[-1, 1]]})
    assert_images_as(write_uvfits(path, [FALLING, LOW], tables=[frequencies]), [FALLING, LOW], tmp_path)


def test_two_frequency_setups(path, tmp_path):
    setups = table("AIPS FQ", **{"FRQSEL": [1, 2], "IF FREQ": [0.0, 5e8], "CH WIDTH": [1e8, 5e7], "SIDEBAND": [1, 1]})
    write_uvfits(path, [LOW], parameters=[("FREQSEL", np.repeat([1, 2], 15))], tables=[setups])
    second = replace(LOW.select(slice(15, None)), frequencies=HIGH.frequencies)
    assert_images_as(path, [LOW.select(slice(15)), second], tmp_path)


def test_baselines_in_wavelengths(path, tmp_path):
    assert_images_as(write_uvfits(path, [LOW], suffix="-L", uvw_unit=C / 1e9), [LOW], tmp_path)


def test_no_weights(path, tmp_path):
    even = replace(LOW, weight=np.ones_like(LOW.weight))
    assert_images_as(write_uvfits(path, [LOW], complex_length=2), [even], tmp_path)


@pytest.mark.parametrize(
    ("antennas", "names"),
    [
        ([("BASELINE", 256 * (LOW.antenna1 + 252) + LOW.antenna2 + 252)], ["252", "253", "254", "255"]),
        ([("BASELINE", 65536 + 2048 * (LOW.antenna1 + 299) + LOW.antenna2 + 299)], ["299", "far", "301", "302"]),
        ([("BASELINE", 256 * (LOW.antenna1 + 1) + LOW.antenna2 + 1.01)], ["1/2", "2/2", "3/2", "4/2"]),
        (
            [("BASELINE", 0), ("ANTENNA1", LOW.antenna1 * 300), ("ANTENNA2", LOW.antenna2 * 300)],
            ["0", "far", "600", "900"],
        ),
    ],
)
def test_ways_to_number_antennas(path, tmp_path, antennas, names):
    write_uvfits(path, [LOW], antennas=antennas, tables=[table("AIPS AN", ANNAME=[b"far"], NOSTA=[300])])
    observation, (part,) = read(path, tmp_path, bands=1)
    assert observation.antennas == names
    assert (part.antenna1 == LOW.antenna1).all() and (part.antenna2 == LOW.antenna2).all()


def test_flags_autocorrelations_and_numbers_that_are_not_finite_are_left_out(path, tmp_path):
    spoilt = random_window()
    spoilt.data[0, :, 0], spoilt.data[1, :, 1], spoilt.uvw[2, 1], spoilt.uvw[3, 2] = np.nan, np.inf, np.nan, np.inf
    spoilt.weight[4, :, 0], spoilt.weight[5, :, 1], spoilt.weight[6], spoilt.weight[7] = -1, 0, np.nan, np.inf
    spoilt.antenna2[8] = spoilt.antenna1[8]
    assert_images_as(write_uvfits(path, [spoilt]), [LOW.select(slice(9, None))], tmp_path)


@pytest.mark.parametrize("field", ["target", "2"])
def test_one_of_several_fields(path, tmp_path, field):
    write_uvfits(path, [LOW], parameters=[("SOURCE", np.resize([1, 2], 30))], tables=[SOURCES])
    chosen = replace(LOW.select(slice(1, None, 2)), frequencies=LOW.frequencies + 5e7)
    observation, _ = assert_images_as(path, [chosen], tmp_path, field=field)
    assert observation.field.model_dump() == {"name": "target", "ra": 340, "dec": 40, "frame": "FK4", "equinox": 1950}


@pytest.mark.parametrize("field", ["", "unseen"])
def test_several_fields_are_listed(path, tmp_path, field):
    write_uvfits(path, [LOW], parameters=[("SOURCE", np.resize([1, 2], 30))], tables=[SOURCES])
    with pytest.raises(BadInput, match=r"`field`.*: 1 \(3C286\), 2 \(target\)$"):
        read(path, tmp_path, field=field)


@pytest.mark.parametrize(
    ("cards", "frame"),
    [
        ({}, ("FK5", 2000)),
        ({"EPOCH": 1950.0}, ("FK4", 1950)),
        ({"EQUINOX": "J2000"}, ("FK5", 2000)),
        ({"EPOCH": 2000.0, "RADESYS": "icrs"}, ("ICRS", None)),
    ],
)
def test_frames(path, tmp_path, cards, frame):
    field = read(write_uvfits(path, [LOW], cards=cards), tmp_path)[0].field
    assert (field.ra, field.dec, field.frame, field.equinox) == (200, -35, *frame)


@pytest.mark.parametrize(
    ("windows", "options", "message"),
    [
        ([replace(LOW, weight=-LOW.weight)], {}, "all 90 visibilities of field target are flagged"),
        ([replace(LOW, antenna2=LOW.antenna1)], {}, "only autocorrelations"),
        ([replace(LOW, uvw=0 * LOW.uvw)], {}, "u = v = 0"),
        ([LOW.select(slice(0))], {}, "holds no visibilities"),
        ([LOW, HIGH], {"tables": []}, "2 IFs, and no AIPS FQ table"),
        ([LOW], {"stokes": (-3, -4), "hands": (-3, -4)}, "has only RL, LR"),
        ([LOW], {"suffix": "---NCP"}, "NCP projection"),
        ([LOW], {"uvw_unit": 1.0}, "cannot be light seconds"),
        ([LOW], {"parameters": [("FREQSEL", np.repeat([1, 2], 15))]}, "no AIPS FQ table gives number 2"),
        ([LOW], {"parameters": [("FREQSEL", np.repeat([1, 2], 15))], "tables": []}, "several frequency set-ups"),
        ([LOW], {"parameters": [("SOURCE", 9)], "tables": [SOURCES]}, "gives the place of 9"),
        ([LOW], {"tables": [table("AIPS FQ", FRQSEL=[1])]}, "lacks a keyword or column.*IF FREQ"),
        ([LOW], {"cards": {"CRVAL4": 0.0}}, "a channel at 0.0 Hz"),
    ],
)
def test_what_makes_no_image_is_refused(path, tmp_path, windows, options, message):
    with pytest.raises(BadInput, match=message):
        read(write_uvfits(path, windows, **options), tmp_path)


@pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")
@pytest.mark.parametrize("length", [100, 7000])
def test_a_file_cut_short_is_refused(path, tmp_path, length):
    path.write_bytes(write_uvfits(path, [LOW]).read_bytes()[:length])
    with pytest.raises(BadInput, match="cut short"):
        read(path, tmp_path)


def test_an_image_is_refused(path, tmp_path):
    fits.writeto(path, np.zeros((4, 4)))
    with pytest.raises(BadInput, match="is it an image"):
        read(path, tmp_path)
