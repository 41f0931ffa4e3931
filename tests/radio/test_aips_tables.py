from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from hypothesis import given, settings
from hypothesis import strategies as st

from skerry_radio.errors import BadInput
from skerry_radio.formats import open_observation, reader
from tests.examples.checks import OBSERVATIONS
from tests.radio.observations import assert_images_as, frequency_table, random_window, read, table, write_uvfits
from tests.radio.test_uvfits import FALLING, LOW, SOURCES

CARDS = {"DATE-OBS": "2017-04-26"}
DAYS = LOW.time / 86400 - 57869  # since that date
FORMATS = {"SOURCE": "1J", "SUBARRAY": "1J", "FREQ ID": "1J", "ANTS": "2J", "TIME RANGE": "2E", "IFS": "2J"}
FORMATS |= {"CHANS": "2J", "PFLAGS": "4X", "_status": "1J"}
EVERYTHING = {name: (0, 0) if form[0] == "2" else 0 for name, form in FORMATS.items()} | {"PFLAGS": (1, 1, 1, 1)}


def flag_table(*rows, version=1):
    columns = [
        fits.Column(name, form, array=np.array([(EVERYTHING | row)[name] for row in rows]) if rows else None)
        for name, form in FORMATS.items()
    ]
    return fits.BinTableHDU.from_columns(columns, name="AIPS FG", ver=version)


def write(folder, *tables, **options):
    return write_uvfits(folder / "x", [LOW], tables=[frequency_table([LOW]), *tables], **{"cards": CARDS} | options)


def flagged(path, **choices):
    """As (row, channel, hand), for a file of one window."""
    return np.concatenate([part.weight <= 0 for part in open_observation(path, path.parent, **choices).chunks()])


def within(value, limits):
    return (not limits[0] or limits[0] <= value) and (not limits[1] or value <= limits[1])


def pairs(values):
    return st.tuples(st.sampled_from(values), st.sampled_from(values))


FLAG = st.fixed_dictionaries(
    {},
    optional={
        "SOURCE": st.integers(0, 2),
        "SUBARRAY": st.integers(-1, 2),
        "FREQ ID": st.integers(-1, 2),
        "ANTS": pairs(range(5)),
        "TIME RANGE": pairs([0, *np.unique(DAYS), 999]),
        "IFS": pairs(range(4)),
        "CHANS": pairs(range(5)),
        "PFLAGS": st.tuples(*[st.booleans()] * 4),
        "_status": st.integers(-1, 1),
    },
)


@settings(max_examples=60)
@given(
    flags=st.lists(FLAG, min_size=1, max_size=3),
    stokes=st.sampled_from([(-1, -2, -3, -4), (-8, -7, -6, -5), (-2,)]),
    complex_length=st.sampled_from([2, 3]),
)
def test_each_sample_is_flagged_if_a_row_of_the_table_matches_it(tmp_path_factory, flags, stokes, complex_length):
    random = np.random.default_rng(0)
    source, subarray, setup = random.integers(1, 3, (3, 30))
    order, hands = random.permutation(30), [code for code in (-1, -2, -5, -6) if code in stokes]
    ends = random.permuted([LOW.antenna1 + 1, LOW.antenna2 + 1], axis=0)
    windows = [replace(window, time=LOW.time[order]) for window in (LOW, FALLING)]
    widths = {"CH WIDTH": [[1e8, -1e8]] * 2, "SIDEBAND": [[1, -1]] * 2}
    setups = table("AIPS FQ", FRQSEL=[1, 2], **{"IF FREQ": [[0, 9e8], [2e9, 3e9]]}, **widths)
    path = write_uvfits(
        tmp_path_factory.mktemp("flags") / "x",
        windows,
        stokes=stokes,
        hands=hands,
        complex_length=complex_length,
        antennas=[("BASELINE", 256 * ends[0] + ends[1] + (subarray - 1) / 100)],
        parameters=[("SOURCE", source), ("FREQSEL", setup)],
        cards=CARDS,
        tables=[setups, SOURCES, flag_table(*flags)],
    )

    def is_flagged(flag, row, band, channel, code):
        named = [number for number in flag["ANTS"] if number]
        return (
            flag["_status"] >= 0
            and flag["SOURCE"] in (0, 2)
            and flag["SUBARRAY"] in (-1, 0, subarray[row])
            and flag["FREQ ID"] in (-1, 0, setup[row])
            and (sorted(named) == sorted(ends[:, row]) if len(named) == 2 else set(named) <= set(ends[:, row]))
            and within(DAYS[order][row], flag["TIME RANGE"])
            and within(band, flag["IFS"])
            and within(channel, flag["CHANS"])
            and flag["PFLAGS"][code in (-2, -6)]
        )

    parts = list(open_observation(path, path.parent, "target").chunks())
    assert len(parts) == 4
    for part in parts:
        rows, band = np.flatnonzero((source == 2) & (setup == 1 + part.window // 2)), 1 + part.window % 2
        for (row, place, hand), weight in np.ndenumerate(part.weight):
            sample = (rows[row], band, place + 1 if band == 1 else 3 - place, hands[hand])
            assert (weight == 0) == any(is_flagged(EVERYTHING | flag, *sample) for flag in flags)


def test_flagged_interference_stays_out_of_the_image_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "CHUNK_BYTES", 1000)
    spoilt = random_window()
    spoilt.data[6:18] = 1e4
    tables = [frequency_table([LOW]), flag_table({"TIME RANGE": (DAYS[6], DAYS[17])})]
    path = write_uvfits(tmp_path / "x", [spoilt], cards=CARDS, tables=tables)
    assert_images_as(path, [LOW.select(np.r_[:6, 18:30])], tmp_path)


def test_only_the_highest_version_counts(tmp_path):
    tables = [flag_table({"CHANS": (number, number)}, version=number) for number in (1, 3, 2)]
    assert (flagged(write(tmp_path, *tables)) == [[False], [False], [True]]).all()
    assert not flagged(write(tmp_path, *tables, flag_table(version=4))).any()


def test_a_file_that_does_not_number_its_source_takes_any_source_for_it(tmp_path):
    assert flagged(write(tmp_path, flag_table({"SOURCE": 7, "FREQ ID": 1}))).all()
    assert not flagged(write(tmp_path, flag_table({"FREQ ID": 2}))).any()


@pytest.mark.parametrize(
    ("observed", "reference", "mjd"),
    [("2017-04-25T23:10:00", "", 57868), ("", "20170426", 57869), ("31/12/60", "", 37299)],
)
def test_times_count_from_midnight_of_the_reference_date(tmp_path, observed, reference, mjd):
    antennas = table("AIPS AN", ANNAME=[b"A"], NOSTA=[1])
    antennas.header["RDATE"] = reference
    window = replace(LOW, time=LOW.time + 86400 * (mjd - 57869))
    tables = [antennas, flag_table({"TIME RANGE": (DAYS[6], DAYS[6])})]
    path = write_uvfits(tmp_path / "x", [window], cards={"DATE-OBS": observed}, tables=tables)
    assert np.flatnonzero(flagged(path).any(axis=(1, 2))).tolist() == list(range(6, 12))


@pytest.mark.parametrize(
    ("flags", "cards", "message"),
    [
        (flag_table({"TIME RANGE": (1, 2)}), {}, "no date in DATE-OBS or RDATE"),
        (flag_table({"TIME RANGE": (np.nan, 2)}), CARDS, "damaged TIME RANGE column"),
        (table("AIPS FG", SOURCE=[0]), CARDS, "lacks a keyword or column.*SUBARRAY"),
        (flag_table({}), CARDS, "all 90 visibilities of field target are flagged"),
    ],
)
def test_flags_that_cannot_be_applied_or_leave_nothing_are_refused(tmp_path, flags, cards, message):
    with pytest.raises(BadInput, match=message):
        read(write(tmp_path, flags, cards=cards), tmp_path)


@pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")
@pytest.mark.parametrize("lost", [2870, 2880, 4000, 5755, 6000])
def test_a_file_that_breaks_off_before_its_flags_is_refused(tmp_path, lost):
    path = write(tmp_path, flag_table({"ANTS": (1, 0)}))
    path.write_bytes(path.read_bytes()[:-lost])
    with pytest.raises(BadInput, match="cut short"):
        read(path, tmp_path)


@pytest.mark.parametrize("name", ["vlba", "eht"])
def test_a_range_of_time_in_a_real_file(test_data, tmp_path, name):
    path, flags = tmp_path / "x", flag_table({"TIME RANGE": (0.125, 1.0), "ANTS": (0, 1), "IFS": (1, 1)})
    path.write_bytes((test_data / OBSERVATIONS[name].file).read_bytes())
    before, midnight = next(open_observation(path, tmp_path).chunks()), {"vlba": 53901, "eht": 57853}[name] * 86400
    fits.append(path, flags.data, flags.header, verify=False)
    hit = (before.antenna1 == 0) & (before.time >= midnight + 3 * 3600) & (before.time <= midnight + 86400)
    assert 0 < hit.sum() < (before.antenna1 == 0).sum()
    assert (next(open_observation(path, tmp_path).chunks()).weight == before.weight * ~hit[:, None, None]).all()


GAINS = {"REAL1": 1, "IMAG1": 0, "DELAY 1": 0, "RATE 1": 0, "MBDELAY1": 0, "DISP 1": 0, "WEIGHT 1": 1, "REAL2": 1}
NEUTRAL = {
    "AIPS CL": GAINS | {"GEODELAY": 0.02},
    "AIPS SN": GAINS,
    "AIPS BP": {"REAL 1": 1, "IMAG 1": 0},
    "AIPS BL": {"REAL M1": 1, "IMAG M1": 0, "REAL A1": 0, "IMAG A1": 0},
    "AIPS PD": {"REAL 1": 0, "IMAG 1": 0},
    "AIPS TY": {"TSYS 1": 40},
}


def calibration(name, changes=(), **more):
    """Two rows of two IFs, with `changes` in the last cell."""
    last = NEUTRAL[name] | dict(changes)
    return table(name, **{key: np.float32([[n, n], [n, last[key]]]) for key, n in NEUTRAL[name].items()}, **more)


def test_tables_that_change_nothing_are_no_obstacle(tmp_path):
    deselected = calibration("AIPS SN", {"REAL1": 3}, _status=[0, -1])
    path = write(tmp_path, *map(calibration, NEUTRAL), deselected, table("AIPS BP", REAL1=np.empty(0)))
    assert not assert_images_as(path, [LOW], tmp_path)[0].notes


@pytest.mark.parametrize(
    "unapplied",
    [
        *(calibration("AIPS CL", {key: 1e-12}) for key in ("DELAY 1", "RATE 1", "MBDELAY1", "DISP 1")),
        *(calibration("AIPS SN", [each]) for each in {"REAL2": 1.01, "IMAG1": 0.1, "REAL1": np.nan}.items()),
        calibration("AIPS SN", {"WEIGHT 1": 0}),
        calibration("AIPS BP", {"REAL 1": 0.9}),
        calibration("AIPS BL", {"REAL A1": 1}),
        calibration("AIPS PD", {"REAL 1": 0.02}),
        table("AIPS CL", UNKNOWN=[1.0]),
    ],
)
def test_calibration_that_would_change_the_data_is_refused_unless_ignored(tmp_path, unapplied):
    path = write(tmp_path, unapplied, flag_table({"ANTS": (1, 0)}))
    with pytest.raises(BadInput, match=f"{unapplied.name} version 1.*`ignore_unapplied`"):
        read(path, tmp_path)
    observation, _ = assert_images_as(path, [LOW.select(LOW.antenna1 != 0)], tmp_path, ignore_unapplied=True)
    assert observation.notes == [f"Read without applying: {unapplied.name} version 1."]


def test_text_is_not_taken_for_true(tmp_path):
    with pytest.raises(BadInput, match="must be true or false"):
        read(write(tmp_path), tmp_path, ignore_unapplied="no")
