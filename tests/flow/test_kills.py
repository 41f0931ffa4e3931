"""The real runtime, killed at random points, each time on a fresh island."""

import multiprocessing
import random
import signal
import uuid
from collections import Counter

import pytest

from tests.engines.island import Island
from tests.flow import doomed

KILLS = 20


def attempts(folder, environment, lifetimes, **arguments):
    """The last attempt's result and output, and who did each piece of work."""
    # A fork of a process that has loaded everything starts in milliseconds.
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload([__name__, "skerry_queues.kafka", "skerry_queues.arrays"])
    folder.mkdir()
    journal = f"skerry-{uuid.uuid4().hex}-"
    for attempt, lifetime in enumerate([*lifetimes, None], 1):
        island = Island(folder / str(attempt), folder)
        island.lay(
            kind="stream",
            python="tests.flow.doomed:stage",
            arguments={"notes": str(folder / "notes"), "lifetime": lifetime, **arguments},
            outputs=["lines"],
            attempt=attempt,
            journal=journal,
        )
        process = processes.Process(target=doomed.engine, args=(island.path, environment), daemon=True)
        process.start()
        process.join(120)
        assert process.exitcode == (-signal.SIGKILL if lifetime else 0)
    notes = [line.split() for line in (folder / "notes").read_text().splitlines()]
    return (island.result, (island.path / "out/lines/lines").read_text()), notes


@pytest.mark.parametrize(("broker", "lag"), [("kafka", 0), ("embedded", 0), ("embedded", 0.1)])
def test_a_killed_flow_gives_an_undisturbed_result(broker, lag, tmp_path, request):
    embedded = {"SKERRY_QUEUES": str(tmp_path / "queues")}
    environment = request.getfixturevalue("kafka").environment if broker == "kafka" else embedded
    # With a lag, only the lives that outlast a write to the journal leave anything to restore.
    longest, messages = (200, 1500) if lag else (25, 170)
    lifetimes = random.Random(broker).choices(range(1, longest), k=KILLS)

    expected, needed = attempts(tmp_path / "calm", embedded, [], messages=messages, lag=0.1)
    result, notes = attempts(tmp_path / "killed", environment, lifetimes, messages=messages, lag=lag)
    assert result == expected

    last_done_by, lost = {}, Counter()
    for attempt, activity, message in notes:
        if earlier := last_done_by.get((activity, message)):
            lost[earlier, activity] += 1
        last_done_by[activity, message] = attempt
    assert last_done_by.keys() == {(activity, message) for _, activity, message in needed}
    if lag:
        assert lost.total() < sum(lifetimes)
    else:
        assert all(count <= doomed.WORKERS[activity] for (_, activity), count in lost.items())
