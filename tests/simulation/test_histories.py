"""Histories that a release has stored must mean the same to every later one.

To add one, put its commits in histories/NAME.jsonl (a finished run leaves them in the buffer, as
blocks/BLOCK-HASH/RUN/history/000000.jsonl), run `python -m tests.simulation.test_histories NAME`, and read the status
that this writes beside it. `... NAME KIND SEED` takes the commits from a simulated trial instead,
and only those from the last snapshot on if the name ends in `snapshot`.
"""

import json
import sys
from pathlib import Path

import pytest

from skerry_operator.core.decider import recover
from skerry_operator.core.fold import replay
from skerry_operator.core.summary import summarise
from tests.simulation.storage import read
from tests.simulation.trials import TRIALS

FOLDER = Path(__file__).parent / "histories"
NAMES = sorted(path.stem for path in FOLDER.glob("*.jsonl"))


def commits_of(name):
    return read((FOLDER / f"{name}.jsonl").read_bytes().splitlines())


def status_of(name):
    state = replay(event for commit in commits_of(name) for event in commit)
    return summarise(state).model_dump(mode="json", exclude_defaults=True)


@pytest.mark.parametrize("name", NAMES)
def test_a_history_replays_to_its_status(name):
    assert status_of(name) == json.loads((FOLDER / f"{name}.json").read_text())


@pytest.mark.parametrize("name", NAMES)
def test_recovery_from_any_commit_starts_and_ends_nothing_anew(name):
    commits = commits_of(name)
    for count in range(2, len(commits) + 1):
        decided = {event.event for event in recover(commits[:count], commits[count - 1][-1].at).events}
        assert not decided & {"Opened", "Iterated", "Fired", "Retrying", "Stopping", "Halted", "Ended"}


def test_the_histories_hold_every_kind_of_event_that_a_lone_block_can_have():
    kinds = {event.event for name in NAMES for commit in commits_of(name) for event in commit}
    assert kinds >= {"Restored", "Iterated", "Sent", "Compared", "Joined", "Stopping", "Resumed", "Retrying", "Halted"}


if __name__ == "__main__":
    name, *trial = sys.argv[1:]
    if trial:
        journal = TRIALS[trial[0]](int(trial[1])).journal
        commits = journal.epoch if name.endswith("snapshot") else journal.history
        (FOLDER / f"{name}.jsonl").write_bytes(b"\n".join(commits) + b"\n")
    (FOLDER / f"{name}.json").write_text(json.dumps(status_of(name), indent=1) + "\n")
