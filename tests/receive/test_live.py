"""Live flagging and calibration."""

from dataclasses import replace

import numpy as np

from skerry.testing import run
from skerry_radio import live, simulate
from skerry_radio.receive.records import Origin, Record
from skerry_radio.sky import Sky, SkySource


def test_bursts_are_flagged_and_the_gains_are_found():
    random = np.random.default_rng(0)
    gains = simulate.random_gains(random)[:1].repeat(simulate.CHANNELS, axis=0)
    seen = simulate.observe(Sky(sources=[SkySource(flux=1)]), gains, 0.01, random).select(slice(840))
    seen = simulate.add_interference(seen, 5, random)
    names = [str(number) for number in range(simulate.ANTENNAS)]
    origin = Origin(telescope="", field=simulate.FIELD, antennas=names, start=seen.time[0]).model_dump_json()
    heaps = [Record("spead", t, origin, visibilities=seen.select(seen.time == t)) for t in np.unique(seen.time)]
    raw = [each.message() for each in (Record("tango", 0, "{}"), heaps[0], *heaps[2:], replace(heaps[1], late=True))]

    flagged = run(live.flag, queues={"raw": raw}, publishes=["flagged"], arguments={"seconds": 1000})
    assert flagged.result == {"flagged": 5}
    messages = [message.value for message in flagged.published["flagged"]]
    assert [len(each["visibilities"]["time"]) for each in messages] == [210, 210, 420]
    done = run(live.calibrate, queues={"flagged": messages}, publishes=["quality"], outputs=["quality"])
    assert done.result == {"solutions": 3}
    for message in done.published["quality"]:
        assert np.allclose(list(message.value["amplitude"].values()), abs(gains[0].T), atol=0.01)
        assert message.value["residual"] < 0.02


def test_an_empty_stream_gives_no_solutions():
    assert run(live.flag, queues={"raw": []}, publishes=["flagged"]).result == {"flagged": 0}
