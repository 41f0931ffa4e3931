"""`from: BLOCK/STAGE.OUTPUT`, once that block is gone."""

from pathlib import Path

import pytest

from tests.waiting import wait_until

MAKER = """
    parameters: {size: 1}
    stages:
    - {name: fit, command: [sh, -c, 'echo ${{ parameters.size }} > out/scale/n'], outputs: {scale: {product: true}}}
    - {name: flag, command: [sh, -c, 'echo 7 > out/mask/n'], outputs: {mask: {product: true}}}
"""
READER = """
    stages:
    - {name: scale, command: [cp, in/x/n, result.json], inputs: {x: {from: maker/fit.scale}}}
    - {name: mask, command: [cp, in/x/n, result.json], inputs: {x: {from: maker/flag.mask}}}
"""
SKIPPED = "when: parameters.size == 1, command: [sleep, 0], "


def make(project, n):
    project.block(maker=MAKER, file="maker.yaml")
    return project.json("run", "maker.yaml", "-p", f"size={n}")[0]


def results(status):
    return [stage["result"] for stage in status["stages"].values()]


def test_the_products_that_it_ended_with_are_read(project):
    make(project, 1)
    make(project, 2)
    project.skerry("rerun", "maker", "-p", "size=3")
    project.skerry("delete", "maker")
    assert results(project.run(READER)) == [3, 7]


def test_they_are_still_known_after_the_database_is_lost(project):
    make(project, 1)
    project.skerry("rerun", "maker", "-p", "size=3")
    project.skerry("delete", "maker")
    for file in (project / ".skerry").glob("*.sqlite*"):
        file.unlink()
    project.skerry("products", "--rebuild")
    assert results(project.run(READER)) == [3, 7]


@pytest.mark.parametrize(("edit", "code"), [("after: [fit], command: [ls, nothing], ", 1), (SKIPPED, 0)])
def test_a_product_that_the_last_run_did_not_keep_is_not_mixed_with_its_own(project, edit, code):
    make(project, 1)
    project.block(maker=MAKER.replace("command: [sh, -c, 'echo 7 > out/mask/n'], ", edit), file="maker.yaml")
    project.skerry("rerun", "maker", "-f", "maker.yaml", "-p", "size=2", code=code)
    project.skerry("delete", "maker")
    assert "maker delivered no 'flag.mask'" in project.run(READER, code=1)["message"]


def test_it_is_verified(project):
    Path(make(project, 1)["products"]["fit.scale"], "added").touch()
    project.skerry("delete", "maker")
    assert "the product is damaged: 'added' was added" in project.run(READER, code=1)["message"]


def test_an_older_block_stands_in_neither_for_a_failed_one_nor_for_a_product_that_it_lacks(project):
    make(project, 1)
    project.block(maker=MAKER.replace("echo 7", "exit 1; echo").replace("flag,", "flag, after: [fit],"))
    project.skerry("run", "block.yaml", code=1)
    assert project.run(READER, code=1)["reason"] == "DependencyFailed"
    project.skerry("delete", "maker")
    assert "maker delivered no 'flag.mask'" in project.run(READER, code=1)["message"]


def test_depends_on_waits_for_the_next_block_of_that_name(project):
    make(project, 1)
    project.skerry("delete", "maker")
    project.block(f"\n    dependsOn: [maker]{READER}")
    waiting = project.start("run", "block.yaml", "--json")
    wait_until(lambda: "waits for the block maker" in waiting.stderr.readline())
    make(project, 2)
    project.finish(waiting)
    assert results(project.json("status", "demo")[0]) == [2, 7]
