"""No stage and no later run gets an output other than as its attempt left it."""

import json
import os
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from skerry import Client
from tests.cli.project import delivered, of_stages
from tests.waiting import wait_until


def published(project, name):
    (path,) = (project / ".skerry/buffer/blocks").glob(f"*/*/data/{name}")
    return path


EDITED = """
    supervision: {rules: [{action: resume}]}
    stages:
    - {name: make, command: [sh, -c, 'echo 1 > out/vis/v'], outputs: {vis: {%s}}}
    - name: edit
      command:
      - sh
      - -c
      - test -e $HERE/behave || { chmod -R u+w in/ ../../data; echo 22 | tee in/vis/v ../../data/*/v; }
      inputs: {vis: {from: make.vis}}
    - {name: look, after: [edit], command: [sh, -c, 'cat in/vis/v > result.json'], inputs: {vis: {from: make.vis}}}
"""


def test_a_reader_cannot_change_its_input(project, mounts):
    status = project.run(EDITED % "")
    assert status["stages"]["look"]["result"] == 1
    assert "Read-only file system" in status["stages"]["edit"]["message"]


def test_an_item_of_a_pool_cannot_change_its_input(project, mounts):
    project.write(
        "steps.py",
        """
        def edit(ctx):
            try:
                (ctx.inputs["vis"] / "v").chmod(0o666)
            except OSError as error:
                return error.strerror
        """,
    )
    status = project.run("""
        stages:
        - {name: make, command: [sh, -c, 'echo 1 > out/vis/v'], outputs: {vis: {}}}
        - {name: edit, forEach: range(2), pool: 1, python: "steps:edit", inputs: {vis: {from: make.vis}}}
    """)
    assert status["stages"]["edit"]["result"] == ["Read-only file system"] * 2


def test_an_input_is_neither_linked_nor_changed_for_its_readers(project, mounts):
    status = project.run("""
        stages:
        - {name: make, command: [sh, -c, 'echo 1 > out/vis/v; chmod 664 out/vis/v'], outputs: {vis: {}}}
        - {name: look, command: [sh, -c, 'stat -c [%a,%h] in/vis/v > result.json'], inputs: {vis: {from: make.vis}}}
    """)
    assert status["stages"]["look"]["result"] == [664, 1]


def test_without_mounts_a_changed_input_fails_the_block_whatever_its_rules(project):
    project.env["SKERRY_MOUNT_INPUTS"] = "0"
    status = project.run(EDITED % "", code=1)
    assert "stage edit failed: its input 'vis' is not as it was made: 'v' has changed" in status["message"]
    assert status["stages"]["look"]["phase"] == "Cancelled"

    project.write("behave")
    status = project.rerun("--failed")
    assert status["stages"]["make"]["rerun"] == ["its output 'vis' was damaged: 'v' has changed"]
    assert status["stages"]["look"]["result"] == 1


@pytest.mark.parametrize(("keep", "code"), [("false", 1), ("true", 0)])
def test_without_mounts_a_disguised_change_is_found_and_keep_data_is_out_of_reach(project, keep, code):
    project.env["SKERRY_MOUNT_INPUTS"] = "0"
    edit = "cp -p in/o/v scratch; chmod u+w in/o/v; echo 2 > in/o/v; touch -r scratch/v in/o/v"
    spec = f"""
        stages:
        - {{name: make, command: [sh, -c, 'echo 1 > out/o/v'], outputs: {{o: {{keep: {keep}}}}}}}
        - {{name: edit, command: [sh, -c, '{edit}'], inputs: {{o: {{from: make.o}}}}}}
        - {{name: look, after: [edit], command: [cp, in/o/v, result.json], inputs: {{o: {{from: make.o}}}}}}
    """
    assert project.run(spec, code=code)["stages"]["look"]["result"] == (None if code else 1)


def test_without_mounts_a_product_has_the_modes_that_its_stage_gave_it(project):
    project.env["SKERRY_MOUNT_INPUTS"] = "0"
    status = project.run("""
        stages:
        - name: make
          forEach: range(2)
          command: [sh, -c, 'mkdir -m 750 out/o/d; touch out/o/d/f; chmod 640 out/o/d/f']
          outputs: {o: {product: true}}
    """)
    modes = [Path(status["products"]["make.o"], path).stat().st_mode & 0o777 for path in ("1/d", "1/d/f")]
    assert modes == [0o750, 0o640]


HELD = """
    stages:
    - {name: make, command: [sh, -c, '{ echo $$; head -c %d /dev/zero; } > out/o/f'], outputs: {o: {}}}
    - {name: early, command: [sh, -c, 'head -1 in/i/f > result.json'], inputs: {i: {from: make.o}}}
    - name: late
      after: [early]
      command:
      - sh
      - -c
      - test -e $HERE/go || { echo > $HERE/held; exec sleep 600; }; head -1 in/i/f > result.json
      inputs: {i: {from: make.o}}
"""


def damage(path):
    before = path.stat()
    with path.open("r+b") as file:
        file.write(b"0\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("size", [0, 1_000_000])
@pytest.mark.parametrize("harm", [damage, lambda path: path.parent.rename(path.parent.with_name("lost"))])
@pytest.mark.parametrize("again", [["run", "block.yaml"], ["rerun", "demo", "--failed"]], ids=["resume", "rerun"])
def test_a_damaged_output_is_made_again_with_all_that_read_it(project, size, harm, again):
    project.block(HELD % size)
    running = project.start("run", "block.yaml")
    project.sign("held")
    running.kill() if again[0] == "run" else running.terminate()
    running.wait()
    harm(published(project, "make.o/f"))

    project.write("go")
    (status,) = project.json(*again)
    assert of_stages(status, "attempts") == {"make": 1, "early": 1, "late": 1}
    assert status["stages"]["make"]["rerun"][0].startswith("its output 'o' was damaged: ")
    assert status["stages"]["early"]["result"] == status["stages"]["late"]["result"] != 0


def test_a_large_output_becomes_durable_while_the_run_goes_on(project):
    project.block(HELD % 1_000_000)
    project.start("run", "block.yaml")
    project.sign("held")
    (seal,) = (project / ".skerry/buffer/blocks").glob("*/1/seals/make@1.o.json")
    wait_until(lambda: json.loads(seal.read_text())["durable"])


def test_an_output_that_was_changed_from_outside_is_not_delivered(project):
    spec = """
        stages:
        - name: make
          forEach: range(2)
          maxParallel: 1
          command: [sh, -c, 'echo whole > out/o/f; test -e $HERE/behave || sed -i s/w/x/ ../../data/*/0/f; true']
          outputs: {o: {product: true}}
    """
    status = project.run(spec, code=1)
    assert "'f' has changed" in status["message"] and status["products"] == {}
    project.write("behave")
    assert delivered(project.rerun(), "make.o", "0/f") == "whole\n"


def test_an_empty_output_beside_stray_files_fails_unless_allowed(project):
    spec = "stages: [{name: a, command: [sh, -c, 'echo > picture.fits'], outputs: {image: {allowEmpty: %s}}}]"
    assert "out/image is empty, but it left picture.fits" in project.run(spec % "false", code=1)["message"]
    assert project.run(spec % "true")["phase"] == "Succeeded"


def test_an_absolute_link_inside_an_output_reaches_its_reader(project):
    status = project.run("""
        stages:
        - {name: a, command: [sh, -c, 'echo 7 > out/o/f; ln -s "$PWD/out/o/f" out/o/last'], outputs: {o: {}}}
        - {name: b, command: [sh, -c, 'cat in/o/last > result.json'], inputs: {o: {from: a.o}}}
    """)
    assert status["stages"]["b"]["result"] == 7


@pytest.mark.parametrize(("where", "code"), [("out/o", 1), ("scratch", 0)])
def test_folders_of_any_depth_are_refused_or_removed(project, where, code):
    project.write(
        "steps.py",
        """
        import os

        def dig(ctx, where):
            os.chdir(where)
            for _ in range(2500):
                os.mkdir("d")
                os.chdir("d")
        """,
    )
    spec = "stages: [{name: a, python: 'steps:dig', with: {where: %s}, outputs: {o: {}}}]"
    assert ("nested over 200 deep" in project.run(spec % where, code=code)["message"]) == bool(code)
    project.skerry("delete", "demo")
    assert [*(project / ".skerry/buffer/blocks").iterdir(), *(project / ".skerry/buffer/trash").iterdir()] == []


def test_threads_follow_the_stated_cpus_unless_the_user_sets_them(project):
    project.env = {name: value for name, value in project.env.items() if not name.endswith("_THREADS")}
    project.env["MKL_NUM_THREADS"] = "7"
    show = "command: [sh, -c, 'echo \\\"$OMP_NUM_THREADS,$OPENBLAS_NUM_THREADS,$MKL_NUM_THREADS\\\" > result.json']"
    spec = f"""
        stages:
        - {{name: two, resources: {{cpu: 2.5}}, {show}}}
        - {{name: part, resources: {{cpu: 0.5}}, {show}}}
        - {{name: unstated, {show}}}
        - {{name: own, resources: {{cpu: 2}}, env: {{OMP_NUM_THREADS: "1"}}, {show}}}
        - {{name: ranks, resources: {{cpu: 4}}, engine: {{kind: mpi, ranks: 2, ranksPerPod: 2}}, {show}}}
    """
    results = of_stages(project.run(spec, "--cpus", "4"), "result")
    assert results == {"two": "2,2,7", "part": "1,1,7", "unstated": ",,7", "own": "1,,7", "ranks": "2,2,7"}


def run_after_a_restart(project, monkeypatch):
    monkeypatch.setattr("skerry_buffer.buffer.boot_id", lambda: "another")
    monkeypatch.setenv("HERE", str(project.folder))
    project.write("go")
    with Client(project / ".skerry") as client:
        (status,) = client.run(project / "block.yaml")
    return status.model_dump()


def test_after_a_restart_a_run_goes_on_in_a_fresh_folder_with_what_is_whole(project, monkeypatch):
    project.block(HELD % 0)
    running = project.start("run", "block.yaml")
    project.sign("held")
    running.kill(), running.wait()
    status = run_after_a_restart(project, monkeypatch)
    assert (status["run"], of_stages(status, "attempts")) == (2, {"make": 0, "early": 0, "late": 1})


def test_after_a_restart_a_keep_output_has_no_empty_files(project, monkeypatch):
    project.block("""
        stages:
        - name: receive
          command:
          - sh
          - -c
          - test -e $HERE/go || { cd out/raw; echo 1 > whole; touch unflushed; echo > $HERE/held; exec sleep 600; }
          outputs: {raw: {keep: true, product: true}}
    """)
    running = project.start("run", "block.yaml")
    project.sign("held")
    running.kill(), running.wait()
    status = run_after_a_restart(project, monkeypatch)
    assert [path.name for path in Path(status["products"]["receive.raw"]).iterdir()] == ["whole"]
    assert len(list((project / ".skerry/buffer/imports/rescued").rglob("unflushed"))) == 1


def test_a_run_from_before_outputs_were_sealed_is_taken_as_it_is(project):
    project.block(HELD % 0)
    running = project.start("run", "block.yaml")
    project.sign("held")
    running.kill(), running.wait()
    shutil.rmtree(published(project, "make.o").parents[1] / "seals")
    with closing(sqlite3.connect(project / ".skerry/config.sqlite")) as database, database:
        for key, value in database.execute("SELECT key, value FROM entries").fetchall():
            older = re.sub(rb',"(seal|boot)":"[^"]*"', b"", value)
            database.execute("UPDATE entries SET value = ? WHERE key = ?", (older, key))
    project.write("go")
    (status,) = project.json("run", "block.yaml")
    assert (status["run"], of_stages(status, "attempts")) == (1, {"make": 1, "early": 1, "late": 2})
