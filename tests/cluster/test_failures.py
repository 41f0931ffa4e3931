"""A failure says what happened, in the block's status."""

import time

from tests.cluster.harness import BUSYBOX, block, python, shell


def test_a_failing_stage_gives_its_exit_code_and_last_lines(shared):
    stages = shell("bad", "seq 100 >&2; echo 'disk on fire' >&2; exit 7"), shell("never", "true", after=["bad"])
    status = shared.run(block("failing", *stages), "Failed")
    assert status["reason"] == "Error"
    assert status["message"].startswith("stage bad failed: exit code 7\n")
    assert "disk on fire" in status["message"] and "  100" in status["message"]
    assert status["stages"]["never"]["attempts"] == 0
    assert "1\n2\n3\n" in shared.skerry("logs", "failing", "bad").stdout


def test_an_exception_is_named(shared):
    status = shared.run(block("raising", python("bad", "raise_error")), "Failed")
    assert "exit code 1: KeyError: 'no such antenna'" in status["message"]


def test_a_missing_image_is_named_within_the_deadline(default):
    began = time.monotonic()
    status = default.run(block("no-image", shell("a", "true", image="localhost/absent:1")), "Failed")
    assert status["reason"] == "CannotStart" and "localhost/absent:1" in status["message"]
    assert time.monotonic() - began < 90, "the default deadline is 30 s"


def test_a_missing_program_is_named(shared):
    status = shared.run(block("no-program", {"name": "a", "image": BUSYBOX, "command": ["wsclean"]}), "Failed")
    assert status["reason"] == "CannotStart" and "wsclean" in status["message"] and BUSYBOX in status["message"]


def test_a_timeout_stops_the_pod(shared):
    status = shared.run(block("slow", shell("a", "echo begun; sleep 600", timeout="2s")), "Failed")
    assert status["reason"] == "Timeout" and "begun" in status["message"]
    assert not shared.pods("slow")


def test_typos_are_reported_with_their_paths_and_can_be_mended(shared, tmp_path):
    typos = block(
        "typos", shell("a", "true", imgae="x"), shell("b", "true", after=["aa"], outputs={"x": {"prodcut": True}})
    )
    with shared.watching_pods(tmp_path / "pods") as pods:
        status = shared.run(typos, "Failed")
    assert status["reason"] == "Invalid"
    assert sorted(status["message"].splitlines()) == [
        "spec.stages[0].imgae: unknown field 'imgae'; did you mean 'image'?",
        "spec.stages[1].after[0]: there is no stage 'aa'; did you mean 'a'?",
        "spec.stages[1].outputs.x.prodcut: unknown field 'prodcut'; did you mean 'product'?",
    ]
    assert not [pod for pod in pods().values() if pod["metadata"]["name"].startswith("typos")]
    shared.run(block("typos", shell("a", "true")))


def test_a_failed_dependency_fails_the_block_and_a_cycle_fails_both(shared):
    shared.apply(block("needy", shell("a", "true"), dependsOn=["doomed"]))
    shared.run(block("doomed", shell("a", "exit 3")), "Failed")
    assert shared.finish("needy", "Failed")["reason"] == "DependencyFailed"

    shared.apply(
        block("hen", shell("a", "true"), dependsOn=["egg"]), block("egg", shell("a", "true"), dependsOn=["hen"])
    )
    assert all("cycle" in shared.finish(name, "Failed")["message"] for name in ("hen", "egg"))
