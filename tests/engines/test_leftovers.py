"""The rule for processes that a program leaves running, with its times shortened."""

import asyncio
import random
import subprocess
import sys

import pytest

from skerry_buffer import Buffer
from skerry_buffer.islands import Island
from skerry_engines.supervisor import notes
from skerry_model.engine import FINISH_FILE, OUTCOME_FILE, IslandConfig, Outcome
from skerry_operator.controller.exit_status import collect_exit
from skerry_operator.launchers.launcher import storage_for
from skerry_operator.launchers.member_notes import read_note, unobserved_exit
from tests.waiting import wait_until

SUPERVISE = """
import sys
from skerry_engines.supervisor import leftovers, pod, process_table, program
leftovers.STALL, leftovers.QUIET, leftovers.SERVER_QUIET = 3, 1.5, 0.3
if sys.argv[2] != "linux":
    sys.platform, leftovers.HAS_PROC, process_table.HAS_PROC = sys.argv[2], False, False
sys.exit(pod.supervise("main", ["bash", "-c", sys.argv[1]]))
"""

# A script, what it leaves in out/x/f, and the words of its failure.
CASES = [
    ("while :; do sleep 0.1; done & echo 1 > out/x/f", "1", None),
    ("echo 1 > out/x/f; timeout 600 tail -f out/x/f &", "1", None),
    ("echo 1 > out/x/f; tail -f out/x/f &", "1", None),
    ("echo 1 > out/x/f; cd out/x; timeout 600 sleep 600 &", "1", None),
    ("exec > >(cat > out/x/f); echo 1; sleep 600 &", "1", None),
    ("(echo 1; sleep 600; echo 2) > out/x/f & until [ -s out/x/f ]; do :; done; kill $!", "1", None),
    ("yes | (sleep 0.7; head -n 1) > out/x/f &", "y", None),
    ("(sleep 2; echo 1 > out/x/f) &", "1", None),
    ("(sleep 0.3; sleep 2; echo 1 > out/x/f) &", "1", None),
    ("while :; do sleep 1; done & echo 1 > out/x/f", "1", None),
    ("(SECONDS=0; while ((SECONDS < 2)); do :; done; echo 1 > out/x/f) &", "1", None),
    ("echo 1 > out/x/big; (sleep 0.3; gzip out/x/big; zcat out/x/big.gz > out/x/f) &", "1", None),
    ("(echo 1; sleep 600; echo 2) > out/x/f &", "1", "writing out/x/f, made no progress"),
    ("(sleep 0.7; echo 1 > out/x/f; sleep 600; echo 2 >> out/x/f) &", "1", "made no progress"),
    ("(sleep 0.7; echo 1 > out/x/f; exit 4) &", "1", "failed with exit code 4"),
    ("(echo 1; sleep 0.7; exit 4) | cat > out/x/f &", "1", "failed with exit code 4"),
    ("(echo 1; sleep 1; kill $BASHPID) > out/x/f &", "1", "failed with exit code 143"),
    ("echo 1 > out/x/f; while :; do :; done &", "1", "was still computing"),
]


def start(island, script, platform="linux"):
    for folder in ("out/x", ".skerry"):
        (island / folder).mkdir(parents=True)
    return subprocess.Popen([sys.executable, "-c", SUPERVISE, script, platform], cwd=island)


def check(tmp_path, cases, platform="linux"):
    started = [start(tmp_path / str(number), script, platform) for number, (script, _, _) in enumerate(cases)]
    codes = [process.wait() for process in started]
    for number, (script, content, fault) in enumerate(cases):
        reason, message = read_note(tmp_path / str(number), "main")
        assert (codes[number], reason) == ((125, "CutShort") if fault else (0, "Exited")), (script, message)
        assert (fault or "0") in message, script
        assert (tmp_path / f"{number}/out/x/f").read_text().split() == content.split(), script


@pytest.mark.parametrize("part", range(3))
def test_writers_finish_or_fail_the_member_and_the_rest_are_ended(tmp_path, part):
    check(tmp_path, CASES[part::3])


def test_however_a_writer_is_detached_its_file_is_whole(tmp_path):
    chance, cases = random.Random(7), []
    for _ in range(6):
        lines = [str(number) for number in range(chance.randint(1, 4))]
        each, whole = chance.choice([(" >> out/x/f", ""), ("", " > out/x/f"), ("", " | sort -o out/x/f")])
        steps = "; ".join(f"sleep {chance.uniform(0, 0.4):.2f}; echo {line}{each}" for line in lines)
        detach = chance.choice(["", "setsid", "nohup", "timeout 600", "setsid -f"])
        server = chance.choice(["", "sleep 600 &"])
        cases.append((f"({detach} sh -c '({steps}){whole}' &); {server}", " ".join(lines), None))
    check(tmp_path, cases)


def test_where_there_is_no_proc_all_but_sleep_count_as_writers(tmp_path):
    cases = [
        ("(sleep 0.5; echo 1 > out/x/f) & sleep 600 &", "1", None),
        ("echo 1 > out/x/f; tail -f /dev/null &", "1", "made no progress"),
    ]
    check(tmp_path, cases, "darwin")


@pytest.mark.parametrize(
    ("script", "stop", "cause"),
    [
        ("true", None, None),
        ("exit 3", None, "Lost"),
        ("(sleep 0.7; exit 3) > out/x/f &", None, "Lost"),
        ("trap 'exit 0' TERM; touch began; sleep 600 & wait", "evict", "Lost"),
        ("trap 'exit 0' TERM; touch began; sleep 600 & wait", "finish", None),
    ],
)
def test_the_outcome_of_a_pod_that_is_gone_counts_only_if_its_end_was_clean(tmp_path, script, stop, cause):
    island = Island(Buffer(tmp_path, mounted=True), IslandConfig(path="island"))
    process = start(island.path, script)
    (island.path / OUTCOME_FILE).write_text(Outcome(exit_code=0).model_dump_json())
    if stop:
        wait_until((island.path / "began").exists)
        if stop == "finish":
            (island.path / FINISH_FILE).touch()
        process.terminate()
    assert (process.wait() == 0) == (cause is None)
    assert (island.path / notes.STOPPED_FILE).exists() == (stop == "evict")
    storage = storage_for(island.buffer, launcher=None)
    assert (
        asyncio.run(collect_exit(storage, island.config, unobserved_exit("gone", island.path, "main"))).cause == cause
    )
