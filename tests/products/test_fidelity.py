"""A product comes back as the output was, by every way, and a damaged one comes back by none."""

import json
import os
import re
import shutil
import stat
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from textwrap import dedent

import pytest

from skerry import Refused, testing
from skerry_buffer import Buffer, BufferFault
from skerry_buffer.imports import Importer
from skerry_buffer.products import product_fault
from skerry_buffer.records import RecordFiles
from skerry_client import archive as archives
from skerry_client import downloading, uploading, verifying
from skerry_client.embedded import Embedded
from skerry_engines.delivery import deliver
from skerry_engines.moving import recall
from skerry_engines.staging import fetch
from skerry_engines.transfers.errors import TransferError
from skerry_model.api import ProductQuery
from tests.cli.project import delivered
from tests.engines.trees import described, read_tree, write_tree, write_varied

PLACE = "survey/20270101T000000Z-0a1b2c/clean.model"


class InPlace:
    """A context whose input is the folder itself. The testing kit's is a copy without links."""

    attempt = 1

    def __init__(self, tmp_path, **inputs):
        island = Path(tempfile.mkdtemp(dir=tmp_path))
        self.inputs, self.outputs = inputs, {"data": write_tree(island / "out", {})}
        self.scratch = write_tree(island / "scratch", {})

    def progress(self, done, total):
        pass


def send(tmp_path, output, root, attempt=1):
    entry = {"block": "survey", "uid": "u", "run": 1, "name": "clean.model", "location": f"{root}/{PLACE}/data"}
    (context := InPlace(tmp_path, product=output)).attempt = attempt
    deliver(context, f"{root}/{PLACE}", entry)
    return entry["location"]


def bring(tmp_path, source, *, mounted=False):
    target = Path(tempfile.mkdtemp(dir=tmp_path))
    Importer(Buffer(tmp_path / "home/buffer", mounted=mounted)).copy_in(source, target)
    return target


def stage(url):
    return testing.run(fetch, outputs=["data"], arguments={"url": url}).outputs["data"]


def from_cold_storage(tmp_path, data):
    recall(context := InPlace(tmp_path, source=data.parent), product=True)
    return context.outputs["data"]


def download(reader, folder, *, overwrite=False):
    products = reader.products(ProductQuery())
    return downloading.download(reader, products, folder, lambda _: None, overwrite=overwrite)["clean.model"]


def faults(reader):
    return verifying.verify(reader, reader.products(ProductQuery())[0], lambda _: None).faults


@pytest.fixture
def output(tmp_path):
    return write_varied(tmp_path / "output")


@pytest.fixture
def reader(tmp_path):
    with closing(Embedded(tmp_path / "home", None)) as laptop:
        laptop.reader.buffer()
        yield laptop.reader


@pytest.fixture
def data(tmp_path, output, reader):
    location = send(tmp_path, output, tmp_path / "home/buffer/products")
    assert reader.rebuild().entered
    return Path(location)


def test_a_product_in_the_buffer_comes_back_as_it_was(tmp_path, output, data, reader):
    copies = [data, bring(tmp_path, data), bring(tmp_path, data, mounted=True), download(reader, tmp_path / "got")]
    for copy in (*copies, from_cold_storage(tmp_path, data)):
        assert described(copy) == described(output)
    assert (copies[2] / "é").samefile(data / "é")
    assert (product_fault(data), faults(reader)) == (None, [])

    (data / "bin/tool").chmod(0o644)
    os.utime(data / "é")
    assert described(bring(tmp_path, data, mounted=True)) == described(output)


def test_a_product_in_long_term_storage_comes_back_as_it_was(tmp_path, output, archive, reader):
    location = send(tmp_path, output, archive.url)
    archives.enter_all(reader, archive.url)
    assert described(stage(location)) == described(download(reader, tmp_path / "got")) == described(output)
    assert read_tree(stage(f"{location}/latest")) == {"tool": b"#!/bin/sh\n", "up": b"rows"}
    assert faults(reader) == []

    archive.fs.pipe_file(f"{location}/bin/extra", b"")
    assert faults(reader) == ["'bin/extra' was added"]
    with pytest.raises(TransferError, match="'bin/extra' was added"):
        stage(location)
    with pytest.raises(Refused, match="'bin/extra' was added"):
        download(reader, tmp_path / "again")


@pytest.mark.parametrize("archive", ["s3"], indirect=True)
def test_a_product_that_was_copied_out_of_a_store_gets_its_links_back(tmp_path, output, archive):
    send(tmp_path, output, archive.url)
    for path, content in archive.files(f"{archive.url}/{PLACE}").items():
        write_tree((tmp_path / "copy" / path).parent, {Path(path).name: content})
    assert product_fault(tmp_path / "copy/data") is None
    assert described(bring(tmp_path, tmp_path / "copy/data")) == described(output)


def test_a_later_try_keeps_nothing_of_an_output_that_was_made_again(tmp_path, output, archive):
    first = write_tree(tmp_path / "first", {"old": None, "old/x": b"1", "bin": b"file", "é": b"private", "latest": b""})
    location = send(tmp_path, first, archive.url)
    archive.fs.rm_file(f"{archive.url}/{PLACE}/product.json")
    send(tmp_path, output, archive.url, attempt=2)
    assert described(stage(location)) == described(output)
    assert archive.url.startswith("s3") or described(Path(location.removeprefix("file://"))) == described(output)


@pytest.mark.parametrize("attempt", [1, 2])
def test_all_is_on_disk_before_the_record_appears(tmp_path, output, attempt, monkeypatch):
    def state(where):
        found = os.stat(where)  # noqa: PTH116
        content = sorted(os.listdir(where)) if stat.S_ISDIR(found.st_mode) else found.st_size  # noqa: PTH208
        return found.st_ino, (found.st_mode, found.st_mtime_ns, content)

    def fsync(file, real=os.fsync):
        real(file)
        flushed.update([state(file if isinstance(file, int) else file.fileno())])

    def replace(old, new, real=os.replace):
        if new.endswith("product.json"):
            paths = [place / "data", *place.glob("data/**/*"), place / "ska-data-product.yaml", Path(old)]
            wanted = dict(state(path) for path in paths if not path.is_symlink())
            checked.append(wanted == {inode: flushed.get(inode) for inode in wanted})
        real(old, new)

    flushed, checked, place = {}, [], tmp_path / "archive" / PLACE
    if attempt == 2:  # what the first left may never have reached the disk
        shutil.copytree(output, place / "data", symlinks=True, copy_function=shutil.copyfile)
        (place / "data/bin/tool").write_bytes(bytes(10))
    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setattr(os, "replace", replace)
    send(tmp_path, output, tmp_path / "archive", attempt)
    assert checked == [True] and described(place / "data") == described(output)
    assert "product.json" in flushed[place.stat().st_ino][2]
    assert all(path.name in flushed[path.parent.stat().st_ino][2] for path in (place, *place.parents[:3]))


def test_names_are_the_same_bytes_in_a_locale_that_is_not_utf8(tmp_path, output):
    script = """
        import sys
        from pathlib import Path
        from tests.products.test_fidelity import *
        assert sys.getfilesystemencoding() == "ascii"
        top, reader = Path(sys.argv[1]), (laptop := Embedded(Path(sys.argv[1], "home"), None)).reader
        reader.buffer()
        data = Path(send(top, top / "output", top / "home/buffer/products"))
        reader.rebuild()
        uploading.upload(reader, data, "up", top / "home", lambda _: None, overwrite=False)
        for copy in (bring(top, data), download(reader, top / "got"), top / "home/buffer/imports/up"):
            assert described(copy) == described(top / "output")
        assert faults(reader) == []
        laptop.close()
    """
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run([sys.executable, "-c", dedent(script), tmp_path], env=env, cwd=Path(__file__).parents[2], check=True)


def rot(path):
    before = path.stat()
    path.write_bytes(path.read_bytes().swapcase())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def relink(path, target):
    path.unlink()
    path.symlink_to(target)


DAMAGE = {
    "'bin/tool' does not match": lambda data: rot(data / "bin/tool"),
    "'bin/tool' has 11 bytes, not 10": lambda data: (data / "bin/tool").write_text("#!/bin/sh\n\n"),
    "'bin/tool' is missing": lambda data: (data / "bin/tool").unlink(),
    "'bin/up' is missing": lambda data: (data / "bin/up").unlink(),
    "'bin/extra' was added": lambda data: (data / "bin/extra").touch(),
    r"'bin/.*xff' was added": lambda data: (data / "bin/\udcff").mkdir(),
    "'bin/up' is a link to 'tool'": lambda data: relink(data / "bin/up", "tool"),
    "'bin/tool' is a link, not a file": lambda data: relink(data / "bin/tool", "up"),
}


@pytest.mark.parametrize("fault", DAMAGE)
def test_a_damaged_product_is_taken_by_no_way(tmp_path, data, reader, fault):
    DAMAGE[fault](data)
    moved = shutil.copytree(data.parent, tmp_path / "tape", symlinks=True)
    (write_tree(tmp_path / "links", {}) / "to").symlink_to(data)
    anywhere = fault.replace("'bin/", "")
    for source in (data, data / "bin", data.parents[1], moved / "data", tmp_path / "links", tmp_path / "links/to"):
        with pytest.raises(BufferFault, match=anywhere):
            bring(tmp_path, source)
    ways = [
        lambda: bring(tmp_path, data, mounted=True),
        lambda: stage(data.as_uri()),
        lambda: from_cold_storage(tmp_path, data),
        lambda: uploading.upload(reader, data, "up", tmp_path / "home", lambda _: None, overwrite=False),
    ]
    assert RecordFiles(Buffer(tmp_path / "home/buffer", mounted=False)).why_undelivered(str(data)) == product_fault(
        data
    )
    ways.append(lambda: download(reader, tmp_path / "got"))
    for way in ways:
        with pytest.raises((BufferFault, TransferError, Refused), match=anywhere.replace("' ", "'? ")):
            way()
    for text in (product_fault(data), *faults(reader)):
        assert re.search(fault, text)
    assert len(faults(reader)) == 1


def test_a_product_with_no_record_is_not_read_but_a_users_own_product_json_is_no_record(tmp_path, data):
    data.with_name("product.json").unlink()
    with pytest.raises(BufferFault, match="never whole"):
        bring(tmp_path, data)
    own = write_tree(tmp_path / "shop", {"data": None, "data/a": b"1", "product.json": b'{"price": 3}'})
    assert read_tree(bring(tmp_path, own / "data")) == {"a": b"1"}
    assert read_tree(bring(tmp_path, own)) == read_tree(own)


def rewrite_record(data, change):
    record = json.loads(data.with_name("product.json").read_bytes())
    data.with_name("product.json").write_text(json.dumps(change(record)))


def test_a_record_of_format_1_is_still_read(tmp_path, reader):
    tree = {"a": None, "a/b": b"rows", "empty": None}
    data = Path(send(tmp_path, write_tree(tmp_path / "output", tree), tmp_path / "home/buffer/products"))

    def as_released(record):
        files = [{key: file[key] for key in ("path", "size", "sha256")} for file in record["files"]]
        kept = {key: value for key, value in record.items() if key not in ("folders", "links", "onFileSystem")}
        return kept | {"format": 1, "files": files}

    rewrite_record(data, as_released)
    reader.rebuild()
    assert (product_fault(data), faults(reader)) == (None, [])
    copies = [bring(tmp_path, data), bring(tmp_path, data, mounted=True), stage(data.as_uri())]
    assert all(read_tree(copy) == tree for copy in (*copies, download(reader, tmp_path / "got")))
    rot(data / "a/b")
    assert "'a/b' does not match" in product_fault(data)


@pytest.mark.parametrize(
    "change",
    [
        lambda record, outside: record["files"][0].update(path="../../outside/x"),
        lambda record, outside: record["files"][0].update(path=f"{outside}/x"),
        lambda record, outside: record["files"][0].update(path="latest/x"),
        lambda record, outside: record["files"][0].update(path=""),
        lambda record, outside: record["folders"].append({"path": "../../outside", "mode": 0}),
        lambda record, outside: record["links"].append({"path": "out", "target": str(outside)}),
        lambda record, outside: record["links"].append({"path": "out", "target": "here/.."}),
        lambda record, outside: record["links"].append({"path": "bin", "target": "fixed"}),
    ],
)
def test_a_record_cannot_lead_outside(tmp_path, data, reader, change):
    before = described(outside := write_tree(tmp_path / "outside", {}))
    rewrite_record(data, lambda record: change(record, outside) or record)
    reader.rebuild()
    for way in (lambda: bring(tmp_path, data), lambda: download(reader, tmp_path / "got", overwrite=True)):
        with pytest.raises((BufferFault, Refused), match="its record is wrong"):
            way()
    assert described(outside) == before and not (tmp_path / "got").exists()


def replace(path, make):
    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    make(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda got, outside: write_tree(got / "stale/deeper", {"x": b""}),
        lambda got, outside: (got / "bin/stale").mkdir(),
        lambda got, outside: (got / "stale").symlink_to(outside),
        lambda got, outside: replace(got / "bin", Path.touch),
        lambda got, outside: replace(got / "bin", lambda path: path.symlink_to(outside)),
        lambda got, outside: replace(got / "é", lambda path: write_tree(path, {"x": b""})),
        lambda got, outside: replace(got / "é", lambda path: path.symlink_to(outside / "tool")),
        lambda got, outside: replace(got / "latest", Path.mkdir),
        lambda got, outside: relink(got / "latest", "fixed"),
        lambda got, outside: rot(got / "é"),
    ],
)
def test_a_download_overwrites_only_when_asked_and_then_leaves_exactly_the_product(
    tmp_path, output, data, reader, change
):
    untouched = described(outside := write_tree(tmp_path / "outside", {"tool": b"mine"}))
    change(got := download(reader, tmp_path / "got"), outside)
    before = described(got)
    with pytest.raises(Refused, match="give --overwrite"):
        download(reader, tmp_path / "got")
    assert described(got) == before
    assert described(download(reader, tmp_path / "got", overwrite=True)) == described(output)
    assert described(outside) == untouched


def test_a_download_never_overwrites_the_product_itself(data, reader):
    with pytest.raises(Refused, match=r"is where clean\.model was delivered"):
        download(reader, data.parents[1], overwrite=True)


def test_a_rerun_makes_a_damaged_product_again_though_nobody_verified_it(project):
    first = project.run("stages: [{name: a, command: [sh, -c, 'echo good > out/o/f'], outputs: {o: {product: true}}}]")
    rot(Path(first["products"]["a.o"], "f"))
    again = project.rerun()
    assert again["products"] != first["products"] and delivered(again, "a.o", "f") == "good\n"
