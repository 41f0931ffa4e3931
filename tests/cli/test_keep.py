"""Data that cannot be had again is never deleted undelivered."""

import pytest
import yaml

from tests.cli.project import delivered

RECEIVE = {"name": "receive", "command": ["sh", "-c", "echo first > out/raw/vis"], "outputs": {"raw": {"keep": True}}}
OTHER = ["sh", "-c", "echo other > out/raw/vis"]
FAILS = {"name": "image", "after": ["receive"], "command": ["false"]}


def spec(*stages):
    return yaml.safe_dump({"stages": list(stages)})


def rescued(project):
    return sorted(path.read_text() for path in (project / ".skerry/buffer/imports/rescued").rglob("vis"))


@pytest.mark.parametrize(
    "change",
    [
        {"name": "ingest", "command": OTHER},
        {"command": OTHER},
        {"outputs": {"raw": {}}},
        {"outputs": {"raw": {}}, "command": OTHER},
        {"outputs": {"data": {"keep": True}}, "command": ["true"]},
        {"forEach": [1], "command": OTHER},
        {"when": False},
    ],
    ids=["renamed", "overwritten", "no keep", "no keep, and run again", "output renamed", "fanned out", "skipped"],
)
def test_a_rerun_that_changes_the_spec_loses_nothing(project, change):
    project.run(spec(RECEIVE, FAILS), code=1)
    project.block(spec(RECEIVE | change))
    project.rerun("-f", "block.yaml")
    project.skerry("delete", "demo")
    assert rescued(project).count("first\n") == 1


def test_it_outlasts_a_rerun_that_fails_without_its_stage(project):
    project.run(spec(RECEIVE, FAILS), code=1)
    project.block(spec(FAILS | {"after": []}))
    project.rerun("-f", "block.yaml", code=1)
    project.run(spec({"name": "new", "command": ["true"]}))
    assert rescued(project) == ["first\n"]


def test_a_dropped_group_does_not_take_it_along(project):
    some_fail = FAILS | {"command": ["test", "${{ index }}", "=", "0"]}
    store = RECEIVE | {"command": ["sh", "-c", "echo $SKERRY_INDEX > out/raw/vis"]}
    project.run(spec({"name": "nights", "forEach": [0, 1], "minSucceeded": 1, "stages": [store, some_fail]}))
    project.skerry("delete", "demo")
    assert rescued(project) == ["0\n", "1\n"]


def test_an_item_never_starts_with_what_another_stored(project):
    command = ["sh", "-c", 'echo $0 >> out/raw/vis; test -e "$HERE/mended"', "${{ item }}"]
    each = RECEIVE | {"command": command, "outputs": {"raw": {"keep": True, "product": True}}}
    project.run(spec(each | {"forEach": ["a", "b"]}), "--cpus", "2", code=1)
    project.write("mended")
    project.block(spec(each | {"forEach": ["c", "b"]}))
    status = project.rerun("-f", "block.yaml")
    assert [delivered(status, "receive.raw", f"{index}/vis") for index in (0, 1)] == ["c\n", "b\nb\n"]
    assert rescued(project) == ["a\n"]


def test_a_damaged_one_is_set_aside_and_not_built_on(project):
    adds = RECEIVE | {"command": ["sh", "-c", "echo first >> out/raw/vis"]}
    project.run(spec(adds, FAILS), code=1)
    (vis,) = (project / ".skerry/buffer/blocks").rglob("vis")
    vis.write_text("fir")
    project.rerun(code=1)
    project.skerry("delete", "demo")
    assert rescued(project) == ["fir", "first\n"]


@pytest.mark.parametrize(("again", "saved"), [("echo first", []), ("echo other", ["first\n"])])
def test_what_a_failed_stage_stored_is_saved_before_other_work_starts_with_it(project, again, saved):
    def receive(how):
        return spec(RECEIVE | {"command": ["sh", "-c", f"{how} > out/raw/vis; false"]})

    project.run(receive("echo first"), code=1)
    project.block(receive(again))
    status = project.rerun("-f", "block.yaml", code=1)
    assert rescued(project) == saved
    assert ["imports/rescued/demo-" in note for note in status["notes"]] == [True] * len(saved)


def test_its_stage_is_never_repeated_for_the_sake_of_another_output(project):
    both = RECEIVE | {"outputs": {"raw": {"keep": True}, "meta": {}}}
    project.run(spec(both, {"name": "use", "command": ["true"], "inputs": {"meta": {"from": "receive.meta"}}}))
    assert project.rerun("--from", "use")["stages"]["receive"]["attempts"] == 0


def test_what_was_written_beside_it_is_saved_and_no_upload_replaces_that(project):
    status = project.run(spec(RECEIVE | {"command": ["sh", "-c", "echo first > out/vis"]}), code=1)
    assert "it left out/vis, now in imports/rescued/" in status["message"]
    project.write("rescued/other")
    assert "no upload may go there" in project.skerry("upload", "rescued", "--overwrite", code=1).stderr
    assert rescued(project) == ["first\n"]
