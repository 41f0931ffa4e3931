"""One observation with all that real ones have at once, through the stages of each example."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits

from skerry import testing
from skerry_radio import calibration, live, simulate, split, streaming
from skerry_radio.errors import BadInput
from skerry_radio.formats import open_observation
from skerry_radio.formats.measurement_set_writer import append, write_measurement_set
from skerry_radio.gains import Slots
from skerry_radio.receive.dumps import dumps
from skerry_radio.receive.recording import Recorder
from skerry_radio.receive.records import Origin, Record
from skerry_radio.sky import Sky, SkySource
from skerry_radio.visibilities import Observation, Visibilities
from tests.radio import pipeline
from tests.radio.observations import FIELD, assert_images_as, random_window, table, write_ms, write_uvfits
from tests.radio.test_measurement_set import put

FLUX, NOISE = 1.0, 0.01
POINT = Sky(sources=[SkySource(flux=FLUX)])


def windows():
    """A point source behind gains that differ by window and hand, in turns with another field. One window is dead."""
    random, made = np.random.default_rng(0), []
    for number, channels in enumerate([slice(4), slice(15, 11, -1), slice(24, 28)]):
        seen = simulate.observe(POINT, simulate.random_gains(random), NOISE, random)
        seen = replace(seen.select(slice(None, 12 * 210), channels), time=5e9 + 70 * np.arange(12).repeat(210))
        other = replace(seen, time=seen.time + 5, data=np.full_like(seen.data, 50))
        seen.data[random.random(seen.data.shape) < (1 if number == 2 else 0.02)] = np.nan
        made.append(replace(Visibilities.joined([seen, other]), window=number))
    return made, np.repeat([0, 1], len(seen.time))


def as_uvfits(path):
    made, fields = windows()
    places = {"RAEPO": [FIELD.ra, 1.0], "DECEPO": [FIELD.dec, 2.0], "EPOCH": [2000.0] * 2}
    sources = table("AIPS SU", **{"ID. NO.": [1, 2], "SOURCE": [b"target", b"other"]}, **places)
    write_uvfits(path, made, stokes=(-8, -7, -6, -5), hands=(-5, -6), parameters=[("SOURCE", fields + 1)])
    fits.append(path, sources.data, sources.header, verify=False)


def as_measurement_set(path):
    made, fields = windows()
    write_measurement_set(path, made, FIELD, "Test", simulate.positions())
    append(path / "FIELD", NAME=["other"], PHASE_DIR=np.radians([[[1.0, 2.0]]]))
    put(path, FIELD_ID=np.int32(np.tile(fields, 3)))
    # The second window has a single hand that counts, and lists it last.
    append(path / "POLARIZATION", NUM_CORR=[2], CORR_TYPE=[[7, 8]])
    put(path / "DATA_DESCRIPTION", POLARIZATION_ID=np.int32([0, 1, 0]))


@pytest.fixture(scope="module", params=[as_uvfits, as_measurement_set])
def observation(request, tmp_path_factory):
    request.param(path := tmp_path_factory.mktemp("untidy") / "nuit d'été [2]*?")
    return path


def test_imaging_calibrates_and_restores_the_chosen_field(observation, tmp_path):
    stages = pipeline.image(observation, tmp_path, field="target", size=64)["stages"]
    result, header = stages["restore"]["result"], fits.getheader(tmp_path / "restore.image/restored.fits")
    assert stages["calibrate"]["phase"] == "Succeeded" and result["converged"]
    assert (result["peak"], result["peakX"], result["peakY"]) == (pytest.approx(FLUX, rel=0.005), 32, 32)
    assert [header[f"CRVAL{n}"] for n in (1, 2, 3)] == pytest.approx([FIELD.ra, FIELD.dec, 1.345e9])


def test_streamed_calibration_leaves_only_noise(observation):
    bands = list(pipeline.in_bands(observation, field="target", bands=3)["bands"].iterdir())
    slots = Slots.choose(Observation.load(bands[0]).start, 86400, 8)
    sent = [message for band in bands for message in streaming.messages(band, slots, POINT)]
    solved = testing.run(streaming.solve, queues={"visibilities": sent}, publishes=["gains"], engine="mpi")
    for band in bands:
        run = testing.run(
            streaming.sub_band,
            inputs={"band": band},
            outputs=["gains"],
            queues={"gains": [message.value for message in solved.published["gains"]]},
            publishes=["visibilities"],
            arguments={"seconds": 86400, "channels": 8},
        )
        assert run.result["misfitBefore"] > 0.5 and run.result["misfitAfter"] < 2 * NOISE


def test_a_played_observation_calibrates_live_and_is_stored_whole(observation, tmp_path):
    reader = open_observation(observation, tmp_path, "target")
    origin = Origin(telescope="", field=reader.field, antennas=reader.antennas, start=0).model_dump_json()
    parts = enumerate(dumps(reader, tmp_path))
    records = [Record("spead", float(part.time[0]), origin, sequence=n, visibilities=part) for n, part in parts]
    flagged = testing.run(live.flag, queues={"raw": [each.message() for each in records]}, publishes=["flagged"])
    queues = {"flagged": [message.value for message in flagged.published["flagged"]]}
    quality = testing.run(live.calibrate, queues=queues, publishes=["quality"], outputs=["quality"]).published[
        "quality"
    ]
    assert len(quality) == 2 * 12 and max(message.value["residual"] for message in quality) < 3 * NOISE

    (stream := tmp_path / "stream [é]*").mkdir()
    recorder = Recorder(stream)
    for record in records:
        recorder.write(record)
    recorder.close()
    counts = [
        testing.run(split.by_band, inputs={"observation": each}, outputs=["bands"], arguments={"field": "target"})
        for each in (observation, stream)
    ]
    assert counts[0].result == counts[1].result


@pytest.mark.parametrize("write", [write_uvfits, write_ms])
@pytest.mark.parametrize("name", ["é [1]*?{a,b}", "~a::b 'c' \"d\" \\#%20 $", os.fsdecode(b"caf\xe9")], ids=ascii)
def test_any_name_will_do(tmp_path, write, name):
    window = random_window()
    (tmp_path / name).mkdir()
    shutil.move(write(tmp_path / "written", [window]), tmp_path / name / name)
    assert_images_as(tmp_path / name, [window], tmp_path)


def test_calibration_that_solves_nothing_is_refused(tmp_path):
    bands = pipeline.in_bands(write_uvfits(tmp_path / "one baseline", [random_window().select(slice(0, None, 6))]))
    with pytest.raises(BadInput, match="no gain could be solved for"):
        testing.run(calibration.on_point_source, inputs=bands, outputs=["gains"])


def test_visibilities_of_zero_give_an_empty_image(tmp_path):
    silent = replace(random_window(), data=np.zeros((30, 3, 2), np.complex64))
    stages = pipeline.image(write_uvfits(tmp_path / "silent", [silent]), tmp_path, size=32)["stages"]
    assert stages["restore"]["result"]["peak"] == 0
