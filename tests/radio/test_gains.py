from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skerry import testing
from skerry_radio import simulate, split, streaming
from skerry_radio.gains import GainTable, Slot, Slots
from skerry_radio.sky import Sky
from skerry_radio.solver import BaselineSums
from skerry_radio.visibilities import Observation
from tests.radio.observations import random_window


def sums_of(gains, pairs, random):
    first, second = pairs
    model = random.normal(size=(len(first), 3)) + 1j * random.normal(size=(len(first), 3))
    data = ((gains[first] * gains[second].conj())[:, None] * model)[..., None]
    return BaselineSums.of(len(gains), first, second, data, random.uniform(0.5, 2, data.shape), model)


@settings(max_examples=50)
@given(antennas=st.integers(3, 30), scale=st.sampled_from([1e-6, 1, 1e6]), seed=st.integers(0, 999))
def test_the_solver_recovers_any_gains(antennas, scale, seed):
    random = np.random.default_rng(seed)
    truth = scale * random.uniform(0.6, 1.5, antennas) * np.exp(2j * np.pi * random.random(antennas))
    first, second = np.triu_indices(antennas, 1)
    sums = sums_of(truth, (first[::2], second[::2]), random) + sums_of(truth, (second[1::2], first[1::2]), random)
    assert sums.solve()[0] == pytest.approx(truth * np.exp(-1j * np.angle(truth[0])), rel=1e-5)


def test_absent_weak_and_barely_linked_antennas_get_no_solution():
    first, second = np.triu_indices(5, 1)
    pairs = np.append(first, 1), np.append(second, 5)
    gains = sums_of(np.array([0.1, 1, 1, 1, 1, 1, 1]), pairs, np.random.default_rng(0)).solve()
    assert gains[0] == pytest.approx([0, 1, 1, 1, 1, 0, 0], abs=1e-6)


def test_applying_gains_scales_weights_and_flags_what_has_no_solution():
    part = random_window()
    gains = np.array([[2, 1j, 1, 0]] * 2)
    table = GainTable.of(list("abcd"), Slots(start=5e9, seconds=20, channels=2), {Slot(0, 0, 0): gains})
    response = (gains[0, part.antenna1] * gains[0, part.antenna2].conj())[:, None, None]
    corrected = table.apply(replace(part, data=part.data * response))
    solved = np.zeros(part.data.shape, bool)
    solved[:12, :2] = (part.antenna2[:12] != 3)[:, None, None]
    assert corrected.data == pytest.approx(part.data * solved)
    assert corrected.weight == pytest.approx(part.weight * abs(response) ** 2 * solved)


def test_the_streaming_stages_recover_simulated_gains(tmp_path):
    made = testing.run(simulate.observation, outputs=["observation", "truth"], arguments={"gains": True}).outputs
    bands = testing.run(split.by_band, inputs={"simulation": made["observation"]}, outputs=["bands"]).outputs["bands"]
    sent = []
    for band in bands.iterdir():
        observation, sky = Observation.load(band), Sky.load(made["truth"])
        slots = Slots.choose(observation.start, 86400, 8)
        sent += streaming.messages(band, slots, sky)
    solved = testing.run(streaming.solve, queues={"visibilities": sent}, publishes=["gains"], engine="mpi")
    for band in bands.iterdir():
        run = testing.run(
            streaming.sub_band,
            inputs={"band": band, "truth": made["truth"]},
            outputs=["gains"],
            queues={"gains": [message.value for message in solved.published["gains"]]},
            publishes=["visibilities"],
            arguments={"seconds": 86400, "channels": 8},
        )
        assert run.result["misfitBefore"] > 1 and run.result["misfitAfter"] == pytest.approx(0.1, rel=0.2)
        run.outputs["gains"].rename(tmp_path / band.name)
    report = testing.run(streaming.report, inputs={"gains": tmp_path, "truth": made["truth"]}, outputs=["gains"])
    assert report.result["solutions"] == 4 and report.result["gainError"] < 0.01
