"""Uploads and downloads, on a laptop and over HTTP alike."""

import os
import random
from contextlib import closing
from pathlib import Path

import pytest

from skerry import Client, Refused
from skerry_client import downloading, uploading
from skerry_client.embedded import Embedded
from skerry_model.api import ProductQuery, Upload
from tests.api.serving import reader_at, serving
from tests.cli.project import manifest
from tests.engines.trees import described, write_varied

NOISE = random.Random(1).randbytes(5000)


class Cut(Exception):
    pass


def cut_halfway(transfer):
    if transfer.done >= transfer.total / 2:
        raise Cut


@pytest.fixture(params=["laptop", "http"])
def reader(request, tmp_path, monkeypatch):
    for module in (uploading, downloading):
        monkeypatch.setattr(module, "CHUNK", 1000)
    if request.param == "http":
        with serving(tmp_path / "home") as url:
            yield reader_at(url)
    else:
        with closing(Embedded(tmp_path / "home", None)) as laptop:
            yield laptop.reader


@pytest.fixture
def imports(tmp_path):
    return tmp_path / "home/buffer/imports"


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "night 1.ms"
    (folder / "empty/deeper").mkdir(parents=True)
    (folder / "größe #1?%41+.bin").write_bytes(NOISE)
    (folder / "nothing").touch()
    (folder / "tool").write_text("#!/bin/sh")
    (folder / "tool").chmod(0o755)
    os.utime(folder / "tool", ns=(0, 1_234_567_890_123_456_789))
    return folder


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def upload(reader, source, on_transfer=lambda _: None, *, overwrite=False):
    content = uploading.measure(source, source.name, Path(".skerry"), lambda _: None)
    uploading.send(reader, content, f"a/{source.name}", on_transfer, overwrite=overwrite)


def test_a_cut_upload_shows_nothing_and_goes_on(reader, source, imports):
    with pytest.raises(Cut):
        upload(reader, source, cut_halfway)
    assert contents(imports) == {}
    transfers = []
    upload(reader, source, transfers.append)
    assert transfers[0].done == 3000
    assert contents(imports / "a" / source.name) == contents(source)
    tool = (imports / "a" / source.name / "tool").stat()
    assert (tool.st_mtime_ns, tool.st_mode & 0o100) == ((source / "tool").stat().st_mtime_ns, 0o100)

    upload(reader, source, pytest.fail)
    assert list(imports.with_name("uploads").iterdir()) == []


@pytest.mark.parametrize("part", [".", "tool"])
def test_an_import_is_replaced_only_when_asked_and_never_in_place(reader, source, imports, tmp_path, part):
    upload(reader, source / part)
    (tool,) = imports.rglob("tool")
    (tmp_path / "held").hardlink_to(tool)
    (source / "tool").write_text("#!/bin/ed")
    with pytest.raises(Refused, match="other content"):
        upload(reader, source / part)
    upload(reader, source / part, overwrite=True)
    assert (tool.read_text(), (tmp_path / "held").read_text()) == ("#!/bin/ed", "#!/bin/sh")


def test_an_upload_keeps_modes_times_and_links_and_sends_nothing_to_change_only_those(reader, imports, tmp_path):
    source = write_varied(tmp_path / "varied")
    upload(reader, source)
    assert described(imports / "a/varied") == described(source)
    upload(reader, source, pytest.fail)

    digest = uploading.measure(source, "varied", tmp_path / "home", lambda _: None).digest
    (tmp_path / "held").hardlink_to(imports / "a/varied/é")
    (source / "é").chmod(0o640)
    os.utime(source / "bin")
    transfers = []
    upload(reader, source, transfers.append)
    assert [each.done for each in transfers] == [transfers[0].total]
    assert described(imports / "a/varied") == described(source)
    assert (tmp_path / "held").stat().st_mode & 0o777 == 0o600
    assert uploading.measure(source, "varied", tmp_path / "home", lambda _: None).digest != digest


CHANGES = {
    "rewritten": lambda source: (source / "tool").write_text(os.urandom(4).hex() + "!"),
    "grown": lambda source: os.truncate(source / "tool", (source / "tool").stat().st_size + 1),
    "added": lambda source: (source / os.urandom(4).hex()).touch(),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize("step", ["checking", "uploading"])
def test_a_source_that_changes_is_sent_again_or_refused(reader, source, imports, tmp_path, change, step, monkeypatch):
    def changing(times):
        left = iter(range(times))
        return lambda transfer: transfer.what.startswith(step) and next(left, None) is not None and change(source)

    monkeypatch.setattr("skerry_buffer.sources._PAUSES", (0, 0))
    with pytest.raises(Refused, match="changed while it was being read"):
        uploading.upload(reader, source, "set", tmp_path / "home", changing(1000), overwrite=False)
    assert contents(imports) == {}
    uploading.upload(reader, source, "set", tmp_path / "home", changing(1), overwrite=False)
    assert described(imports / "set") == described(source)


@pytest.mark.parametrize(
    ("make", "fault"),
    [
        (lambda at: at.joinpath(*"d" * 200).mkdir(parents=True), "folders over 200 deep"),
        (lambda at: at.with_name("\udcff").touch(), r"xff' is not UTF-8"),
    ],
)
def test_what_cannot_be_uploaded(reader, source, tmp_path, make, fault):
    make(source / "odd")
    with pytest.raises(Refused, match=fault):
        uploading.upload(reader, source, "set", tmp_path / "home", lambda _: None, overwrite=False)


def test_the_operator_takes_no_link_that_leaves_an_upload(reader):
    with pytest.raises(Refused, match="which is not in the data"):
        reader.begin_upload(Upload(destination="a", folders=["a"], links=[{"path": "a/b", "target": "../../format"}]))


def test_a_file_never_replaces_a_folder(reader, source, tmp_path):
    upload(reader, source)
    (file := tmp_path / "other" / source.name).parent.mkdir()
    file.touch()
    with pytest.raises(Refused, match="is a folder"):
        upload(reader, file, overwrite=True)


COPY = """
    parameters: {program: 'true'}
    stages:
    - name: copy
      command: ["${{ parameters.program }}"]
      inputs: {night: {url: night 1.ms}}
      outputs: {night: {copyOf: night, product: true}}
"""


@pytest.fixture
def client(source, tmp_path):
    (tmp_path / "block.yaml").write_text(manifest(COPY))
    with Client(tmp_path / "home") as client:
        assert client.run(tmp_path / "block.yaml")[0].phase == "Succeeded"
        yield client


def test_a_cut_download_goes_on_and_a_damaged_product_is_refused(reader, client, source, tmp_path):
    (product,) = products = reader.products(ProductQuery(block="demo"))
    with pytest.raises(Cut):
        downloading.download(reader, products, tmp_path / "got", cut_halfway, overwrite=False)
    transfers = []
    places = downloading.download(reader, products, tmp_path / "got", transfers.append, overwrite=False)
    assert transfers[0].done == 3000
    assert contents(places["copy.night"]) == contents(source)

    (tool := Path(product.location, "tool")).unlink()
    tool.write_text("rot")
    with pytest.raises(Refused, match="does not match its checksum"):
        downloading.download(reader, products, tmp_path / "again", transfers.append, overwrite=False)
    assert not (tmp_path / "again/copy.night/tool").exists()


def test_a_product_that_this_catalogue_lacks_cannot_be_verified(client):
    (product,) = client.products(brief=True)
    assert client.verify(product).faults == []
    with pytest.raises(Refused, match="the catalogue has no demo/another/copy"):
        client.verify(product.model_copy(update={"delivery": "another"}))


def test_an_earlier_run_never_passes_for_the_last(client, source, tmp_path):
    assert client.rerun("demo", {"program": "false"}).phase == "Failed"
    with pytest.raises(Refused, match="the last run of demo has delivered no product"):
        client.download("demo", folder=tmp_path / "got")
    earlier = client.products("demo")[0].delivery
    place = client.download("demo", folder=tmp_path / "got", delivery=earlier)["copy.night"]
    assert contents(place) == contents(source)

    (place / "stray").touch()
    with pytest.raises(Refused, match="stray is no part of"):
        client.download("demo", folder=tmp_path / "got", delivery=earlier)
