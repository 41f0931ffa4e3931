"""Long-term storage, through the real command."""

import shutil
import signal
from pathlib import Path

import pytest

from tests.cli.project import delivered, of_stages

MAKE = """
    supervision: {backoff: 0s}
    stages:
    - name: make
      command: [sh, -c, 'echo ran >> $HERE/runs; cd out/ms; mkdir empty; echo one > a; echo two > b']
      outputs: {ms: {product: true}}
"""
READ = """
    stages:
    - name: read
      command: [sh, -ec, 'test -d in/ms/empty; cat in/ms/a in/ms/b > out/text/all']
      inputs: {ms: {from: demo/make.ms}}
      outputs: {text: {product: true}}
"""
DATA = {"a": b"one\n", "b": b"two\n"}

# Python loads this as it starts, in `skerry run` and in its engines.
KILLER = """
    import os, signal

    def kill_at(module, name, matches, runner):
        def fatal(*arguments, real=getattr(module, name)):
            if matches(*arguments):
                for pid in (runner, os.getpid()):
                    os.kill(pid, signal.SIGKILL)
            return real(*arguments)
        setattr(module, name, fatal)

    step = os.environ["KILL_AT"]
    if step in ("receive", "entry") and "SKERRY_STAGE" not in os.environ:
        from skerry_operator.controller import catalogue
        kill_at(catalogue, step, lambda *_: True, os.getpid())
    elif "SKERRY_STAGE" in os.environ:
        from skerry_engines import delivery
        import psutil
        runner = psutil.Process().parent().ppid()  # past the supervisor
        kill_at(delivery, "put_whole", lambda place, source, file, path, drafts: path == step, runner)
"""


def test_a_run_that_is_killed_at_every_step_of_a_delivery_goes_on(project, archive):
    project.env |= archive.environment
    project.block(MAKE)
    killer = project.write("killer/sitecustomize.py", KILLER).parent
    for step in ("data/b", "ska-data-product.yaml", "product.json", "receive", "entry"):
        run = project.start("run", "block.yaml", env=project.env | {"KILL_AT": step, "PYTHONPATH": str(killer)})
        project.finish(run, -signal.SIGKILL)
        in_buffer = list((project / ".skerry/buffer/blocks").glob("*/1/data/make.ms"))
        copies = [{name: (folder / name).read_bytes() for name in DATA} for folder in in_buffer]
        copies += [
            archive.files(path.removesuffix("product.json") + "data")
            for path in archive.fs.find(archive.url)
            if path.endswith("product.json")
        ]
        assert copies and all(copy == DATA for copy in copies), step

    (status,) = project.json("run", "block.yaml")
    assert archive.files(status["products"]["make.ms"]) == DATA
    assert (project / "runs").read_text() == "ran\n"
    assert project.skerry("products", "--verify").stdout.count(": whole") == 1


def test_a_product_is_read_downloaded_verified_and_delivered_anew_once_damaged(project, archive):
    project.env |= archive.environment
    project.block(demo=MAKE, reader=READ)
    made, read = project.json("run", "block.yaml")
    location = made["products"]["make.ms"]
    assert location.startswith(f"{archive.url}/demo/")
    assert archive.files(read["products"]["read.text"]) == {"all": b"one\ntwo\n"}
    (entry,) = project.json("products", "--input", "demo/make.ms")
    assert [(each["url"], each["product"]) for each in entry["provenance"]["inputs"]] == [(location, "demo/make.ms")]

    project.skerry("download", "demo", "-o", "got")
    assert (project / "got/make.ms/b").read_text() == "two\n" and (project / "got/make.ms/empty").is_dir()

    archive.fs.pipe_file(f"{location}/b", b"twO\n")
    checked = project.skerry("products", "--verify", code=1)
    assert "make.ms: 'b' does not match its checksum" in checked.stderr and "read.text: whole" in checked.stdout
    assert "/b does not match its checksum" in project.skerry("download", "demo", "-o", "again", code=1).stderr

    again = project.rerun()["products"]["make.ms"]
    assert again != location and archive.files(again) == DATA


def test_a_rerun_keeps_a_product_that_is_there_and_not_one_that_is_gone(project, archive):
    project.env |= archive.environment
    first = project.run(MAKE)["products"]
    assert project.rerun()["products"] == first
    archive.fs.rm(first["make.ms"].removesuffix("/data"), recursive=True)
    assert archive.files(project.rerun()["products"]["make.ms"]) == DATA


def test_the_catalogue_is_rebuilt_from_the_storage_alone(project, archive):
    project.env |= archive.environment
    project.run(MAKE)
    before = project.json("products")
    shutil.rmtree(project / ".skerry")
    for path, content in {"half/x/a.b/data/product.json": b"a user's own", "torn/x/a.b/product.json": b"{"}.items():
        archive.fs.makedirs(f"{archive.url}/{path}".rpartition("/")[0], exist_ok=True)
        archive.fs.pipe_file(f"{archive.url}/{path}", content)
    (rebuilt,) = project.json("products", "--rebuild", archive.url, code=1)
    assert list(rebuilt["faults"]) == [f"{archive.url}/torn/x/a.b/data"]
    assert project.json("products") == before


@pytest.mark.parametrize("archive", ["s3"], indirect=True)
def test_a_refused_delivery_is_tried_again_and_a_rerun_computes_nothing(project, archive):
    project.env |= archive.environment | {"AWS_SECRET_ACCESS_KEY": "wrong"}
    project.block(MAKE)
    project.start("run", "block.yaml").communicate()
    (status,) = project.json("status", "demo")
    assert "the delivery of make.ms failed: after 2 restarts" in status["message"]
    assert "PermissionError" in status["message"]

    project.env |= archive.environment
    status = project.rerun()
    assert of_stages(status, "attempts") == {"make": 0}
    assert archive.files(status["products"]["make.ms"]) == DATA

    archive.fs.pipe_file(f"{status['products']['make.ms']}/a", b"onE\n")
    project.block(file="reader.yaml", reader=READ)
    assert "'a' does not match the checksum" in project.start("run", "reader.yaml").communicate()[1]
    project.env["AWS_SECRET_ACCESS_KEY"] = "wrong"
    assert "it could not be checked" in project.skerry("products", "--verify", code=1).stderr
    assert project.rerun()["products"] == status["products"]


def test_products_that_have_been_moved_are_found_where_they_are(project):
    status = project.run(MAKE)
    assert delivered(status, "make.ms", "a") == "one\n"
    Path(status["products"]["make.ms"]).parents[1].rename(project / "tape 100%25")
    assert "'a' is missing" in project.skerry("products", "--verify", code=1).stderr
    project.skerry("products", "--rebuild", "tape 100%25")
    project.skerry("download", "demo", "-o", "got")
    assert (project / "got/make.ms/a").read_text() == "one\n"
