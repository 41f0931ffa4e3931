import shutil
from dataclasses import replace

import arcae
import numpy as np
import pytest
from arcae.lib.arrow_tables import Table

from skerry_radio.errors import BadInput
from skerry_radio.formats import open_observation, reader
from skerry_radio.formats.measurement_set_writer import append
from tests.radio.observations import assert_images_as, one_hand, random_window, read, write_ms

WINDOW = random_window()


@pytest.fixture
def ms(tmp_path):
    return write_ms(tmp_path / "observation é [1].ms", [WINDOW])


def put(path, **columns):
    with arcae.table(str(path), readonly=False) as table:
        for name, values in columns.items():
            table.putcol(name, np.ascontiguousarray(values))


def add_column(path, name, like):
    with arcae.table(str(path), readonly=False) as table:
        table.addcols({name: table.getcoldesc(like) | {"dataManagerGroup": name}}, {})


def test_windows_of_different_lengths_and_directions_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "CHUNK_BYTES", 1000)
    windows = [random_window((1.9e9, 1.8e9, 1.7e9, 1.6e9, 1.5e9), 1, seed=1), WINDOW, random_window((2e9,), 2, 12)]
    _, parts = assert_images_as(write_ms(tmp_path / "x.ms", windows), windows, tmp_path, bands=4)
    assert len(parts) > 8


@pytest.mark.parametrize(
    ("types", "expected"),
    [([8, 5], WINDOW), ([4, 1], one_hand(WINDOW, 1)), ([12, 11], one_hand(WINDOW, 0))],
    ids=["LL RR", "V I", "YY YX"],
)
def test_hands_are_found_by_type(ms, tmp_path, types, expected):
    put(ms / "POLARIZATION", CORR_TYPE=np.int32([types]))
    assert_images_as(ms, [expected], tmp_path)


@pytest.mark.parametrize("column", ["absent", "empty"])
def test_weight_stands_in_for_weight_spectrum(ms, tmp_path, column):
    Table.from_taql(f"ALTER TABLE '{ms}' DROP COLUMN WEIGHT_SPECTRUM").close()
    if column == "empty":
        add_column(ms, "WEIGHT_SPECTRUM", like="WEIGHT")
    flat = np.broadcast_to(WINDOW.weight.mean(axis=1, keepdims=True), WINDOW.weight.shape)
    assert_images_as(ms, [replace(WINDOW, weight=flat)], tmp_path)


def test_flags_autocorrelations_and_numbers_that_are_not_finite_are_left_out(ms, tmp_path):
    spoilt, flags = random_window(), np.zeros(WINDOW.data.shape, np.uint8)
    flags[1, :, 1], spoilt.data[2, :, 0], spoilt.weight[3], spoilt.uvw[4, 0] = 1, np.nan, np.inf, np.nan
    put(ms, FLAG_ROW=np.uint8(np.arange(30) == 0), FLAG=flags, DATA=spoilt.data, WEIGHT_SPECTRUM=spoilt.weight)
    put(ms, UVW=spoilt.uvw, ANTENNA2=np.int32(np.where(np.arange(30) == 5, WINDOW.antenna1, WINDOW.antenna2)))
    assert_images_as(ms, [WINDOW.select(slice(6, None))], tmp_path)


def test_a_flagged_sub_band_is_left_out(tmp_path):
    holed = random_window()
    holed.weight[:, 0] = 0
    assert_images_as(write_ms(tmp_path / "x.ms", [holed]), [holed], tmp_path, bands=3)
    assert sorted(band.name for band in (tmp_path / "bands").iterdir()) == ["0", "1"]


@pytest.mark.parametrize(("choice", "factor"), [({}, 1), ({"column": "CORRECTED_DATA"}, 2j)])
def test_the_column_is_data_unless_another_is_named(ms, tmp_path, choice, factor):
    add_column(ms, "CORRECTED_DATA", like="DATA")
    put(ms, CORRECTED_DATA=WINDOW.data * 2j)
    observation, _ = assert_images_as(ms, [replace(WINDOW, data=WINDOW.data * factor)], tmp_path, **choice)
    assert ("also has CORRECTED_DATA" in str(observation.notes)) == (not choice)


def test_a_missing_column_is_refused(ms, tmp_path):
    with pytest.raises(BadInput, match=r"no visibilities in CORRECTED_DATA\. `column` can be: DATA"):
        read(ms, tmp_path, column="CORRECTED_DATA")


def test_several_fields(ms, tmp_path):
    append(ms / "FIELD", NAME=["other"], PHASE_DIR=np.radians([[[-10.0, 20.0]]]))
    put(ms, FIELD_ID=np.int32(np.arange(30) % 2))
    with pytest.raises(BadInput, match=r"2 fields.*0 \(target\), 1 \(other\)"):
        read(ms, tmp_path)
    observation, _ = assert_images_as(ms, [WINDOW.select(slice(1, None, 2))], tmp_path, field="other")
    assert (observation.field.ra, observation.field.dec) == pytest.approx((350, 20))


@pytest.mark.parametrize(
    ("measure", "frame"),
    [
        ({"Ref": "B1950"}, ("FK4", 1950)),
        ({"VarRefCol": "SOURCE_ID", "TabRefTypes": ["J2000", "ICRS"], "TabRefCodes": [0, 21]}, ("ICRS", None)),
        ({"Ref": "AZEL"}, None),
    ],
)
def test_frames(ms, tmp_path, measure, frame):
    put(ms / "FIELD", SOURCE_ID=np.int32([21]))
    with arcae.table(str(ms / "FIELD"), readonly=False) as fields:
        fields.removecolkeyword("PHASE_DIR", "MEASINFO")
        fields.putcolkeywords("PHASE_DIR", {"MEASINFO": {"type": "direction"} | measure})
    if frame is None:
        with pytest.raises(BadInput, match="phased in frame AZEL"):
            read(ms, tmp_path)
    else:
        field = read(ms, tmp_path)[0].field
        assert (field.frame, field.equinox) == frame


def test_reading_changes_nothing_in_the_set(ms, tmp_path):
    def contents():
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in ms.rglob("*") if path.is_file()}

    before = contents()
    assert_images_as(ms, [WINDOW], tmp_path)
    assert contents() == before


def test_a_damaged_set_is_refused(ms, tmp_path):
    shutil.rmtree(ms / "SPECTRAL_WINDOW")
    with pytest.raises(BadInput, match="cannot read the SPECTRAL_WINDOW table"):
        read(ms, tmp_path)


def test_rows_that_name_a_missing_antenna_are_refused(ms, tmp_path):
    put(ms, ANTENNA2=np.int32(WINDOW.antenna2 + 1))
    with pytest.raises(BadInput, match="ANTENNA2 names rows that ANTENNA does not have"):
        read(ms, tmp_path)


def test_a_variable_in_the_path_never_leads_to_another_set(ms, tmp_path, monkeypatch):
    monkeypatch.setenv("NIGHT", ms.name)
    with pytest.raises(BadInput, match="environment variable"):
        read(shutil.copytree(ms, tmp_path / "$NIGHT"), tmp_path)
    with pytest.raises(BadInput, match="environment variable"):
        write_ms(tmp_path / "new $NIGHT", [WINDOW])


@pytest.mark.parametrize(
    ("subtable", "columns", "message"),
    [
        (
            "DATA_DESCRIPTION",
            {"SPECTRAL_WINDOW_ID": np.int32([1])},
            r"of \(3, 2\), and data description 0 gives \(2, 2\)",
        ),
        ("DATA_DESCRIPTION", {"SPECTRAL_WINDOW_ID": np.int32([2])}, "names row 2 of SPECTRAL_WINDOW"),
        ("DATA_DESCRIPTION", {"POLARIZATION_ID": np.int32([-1])}, "names row -1 of POLARIZATION"),
        ("FIELD", {"PHASE_DIR": np.full((1, 1, 2), np.nan)}, "not on the sky"),
        ("POLARIZATION", {"CORR_TYPE": np.int32([[10, 11]])}, "has only XY, YX"),
        ("", {"FLAG_ROW": np.ones(30, np.uint8)}, "all 90 visibilities of field target are flagged"),
        ("", {"DATA": np.full(WINDOW.data.shape, np.nan, np.complex64)}, "flagged or not finite"),
    ],
)
def test_what_makes_no_image_is_refused(ms, tmp_path, subtable, columns, message):
    append(ms / "SPECTRAL_WINDOW", CHAN_FREQ=[[2e9, 3e9]])
    put(ms / subtable, **columns)
    with pytest.raises(BadInput, match=message):
        read(ms, tmp_path)


def test_a_field_that_follows_an_ephemeris_is_refused(ms, tmp_path):
    add_column(ms / "FIELD", "EPHEMERIS_ID", like="SOURCE_ID")
    put(ms / "FIELD", EPHEMERIS_ID=np.int32([-1]))
    assert_images_as(ms, [WINDOW], tmp_path)
    put(ms / "FIELD", EPHEMERIS_ID=np.int32([0]))
    with pytest.raises(BadInput, match="follows an ephemeris"):
        read(ms, tmp_path)


def test_a_window_with_no_data_does_not_move_the_frequency(tmp_path):
    radiometer = random_window((183e9,), 1)
    windows = [WINDOW, replace(radiometer, antenna2=radiometer.antenna1)]
    observation, _ = assert_images_as(write_ms(tmp_path / "x.ms", windows), [WINDOW], tmp_path)
    assert observation.frequency == 1.1e9


def test_flag_commands_that_were_not_run_are_refused_unless_ignored(ms, tmp_path):
    append(ms / "FLAG_CMD", COMMAND=["antenna='A01'", "antenna='A02'"], APPLIED=np.uint8([1, 0]))
    with pytest.raises(BadInput, match=r"FLAG_CMD.*false in 1 of.*ignore_unapplied"):
        read(ms, tmp_path)
    assert "FLAG_CMD" in assert_images_as(ms, [WINDOW], tmp_path, ignore_unapplied=True)[0].notes[0]
    put(ms / "FLAG_CMD", APPLIED=np.uint8([1, 1]))
    assert not open_observation(ms, tmp_path).notes


def test_a_field_that_moves_is_refused(ms, tmp_path):
    append(ms / "FIELD", NAME=["comet"], NUM_POLY=[1], PHASE_DIR=[[[1.0, 0.5], [1e-6, 0.0]]])
    put(ms, FIELD_ID=np.ones(30, np.int32))
    with pytest.raises(BadInput, match="field comet moves"):
        read(ms, tmp_path)
