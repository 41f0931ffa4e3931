"""What a catalogue entry holds, and how it is found, on a laptop and through the operator's API."""

import hashlib
import shutil
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
import yaml

from skerry import Client
from skerry_client import verifying
from skerry_model.api import ProductQuery
from tests.api.serving import reader_at, serving
from tests.cli.project import Project

SPEC = """
    parameters: {night: night-7, bands: 3, observer: Ada}
    stages:
    - {name: count, command: [sh, -c, 'echo ${{ parameters.bands }} > result.json']}
    - {name: aside, command: ["true"], inputs: {other: {url: block.yaml}}}
    - name: band
      forEach: range(stages.count.result)
      command: [cp, -r, in/vis/., out/part/]
      inputs: {vis: {url: "${{ parameters.night }}"}}
      outputs: {part: {product: true}}
    - name: image
      command: [sh, -c, 'mkdir out/sky/model.ms; cp in/part/rows out/sky/model.ms/; printf %1500s > out/sky/sky.fits']
      inputs: {part: {from: band.part, select: "1"}}
      outputs: {sky: {product: true}}
"""


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    with closing(Project(tmp_path_factory.mktemp("catalogue"))) as project:
        project.write("night-7/rows", "seven\n")
        project.write("night-8/rows", "eight\n")
        project.run(SPEC)
        project.run(SPEC, "-p", "night=night-8", "-p", "bands=2")
        yield project


@pytest.fixture
def client(ran):
    with Client(ran / ".skerry") as client:
        yield client


def test_an_entry_tells_what_the_product_is_and_only_what_it_came_from(client):
    sky, later = client.products(name="image.sky")
    assert (sky.file_count, sky.size, sky.parameters["bands"], later.parameters["bands"]) == (2, 1506, 3, 2)
    assert sky.files[0].sha256 == hashlib.sha256(b"seven\n").hexdigest()
    assert sky.provenance.spec == yaml.safe_load(SPEC)
    lineage = [(each.stage, each.places, each.reads) for each in sky.provenance.stages]
    assert lineage == [("count", [], []), ("band", ["1"], []), ("image", [], ["band.part"])]
    assert client.products(name="band.part")[0].provenance.stages[-1].places == ["0-2"]
    (first,), (second,) = sky.provenance.inputs, later.provenance.inputs
    assert (first.url, second.url) == ("night-7", "night-8") and first.digest != second.digest


def test_the_skas_metadata_lies_beside_the_data(client):
    sky = client.products(name="image.sky")[0]
    metadata = yaml.safe_load(Path(sky.location).with_name("ska-data-product.yaml").read_text())
    assert metadata["interface"] == "http://schema.skao.int/ska-data-product-meta/0.1"
    assert (metadata["execution_block"], metadata["context"]) == ("demo", {"observer": "Ada"})
    assert (metadata["config"]["processing_block"], metadata["obscore"]["access_estsize"]) == ("demo", 2)
    files = [(each["path"], each["size"], each["status"]) for each in metadata["files"]]
    assert files == [("data/model.ms", 1, "done"), ("data/sky.fits", 2, "done")]


def test_searches_agree_on_a_laptop_and_through_the_api(ran, client):
    everything = client.products()
    last = client.products(name="image.sky")[-1]
    later = min(each.delivered_at for each in everything[2:])
    searches = [
        ({"name": "*.sky"}, 2),
        ({"parameters": {"bands": "2"}}, 2),
        ({"parameters": {"bands": "3", "night": "night-8"}}, 0),
        ({"parameters": {"bands": "["}}, 0),
        ({"since": later}, 2),
        ({"before": later, "file": "*.fits"}, 1),
        ({"since": later + timedelta(days=1)}, 0),
        ({"input": "night-7"}, 2),
        ({"input": last.provenance.inputs[0].digest[:12]}, 2),
        ({"file": "model.ms"}, 2),
        ({"file": "2/rows"}, 1),
        ({"delivery": last.delivery}, 2),
    ]
    with serving(ran / ".skerry") as url:
        for search, count in searches:
            assert len(found := client.products(**search)) == count, search
            assert reader_at(url).products(ProductQuery(**search)) == found


def test_the_command_searches_and_shows(ran):
    listed = ran.skerry("products", "demo", "-p", "bands=2", "--file", "*.fits", "--since", "2020-01-01").stdout
    assert listed.count("image.sky") == 2 and "band.part" not in listed
    shown = ran.skerry("products", "demo", "image.sky").stdout
    assert all(text in shown for text in ("night-8", "band.part", hashlib.sha256(b"eight\n").hexdigest()))
    assert "image.sky" in ran.skerry("products", "demo", "image.ski", code=1).stderr
    assert "not a date" in ran.skerry("products", "--since", "Tuesday", code=2).stderr
    assert "no such product" in ran.skerry("products", "--verify", "--name", "none", code=1).stderr


def test_the_operator_verifies_and_rebuilds_from_the_buffer(ran, client, tmp_path):
    shutil.copytree(ran / ".skerry/buffer/products", tmp_path / "buffer/products")
    with serving(tmp_path) as url:
        remote = reader_at(url)
        assert len(remote.rebuild().entered) == 4
        entries = remote.products(ProductQuery())
        assert [each.model_dump(exclude={"location"}) for each in entries] == [
            each.model_dump(exclude={"location"}) for each in client.products()
        ]
        sky = next(each for each in entries if each.name == "image.sky")
        assert verifying.verify(remote, sky, lambda _: None).faults == []
        Path(sky.location, "sky.fits").write_text("short")
        Path(sky.location, "model.ms/rows").unlink()
        record = Path(sky.location).with_name("product.json").read_bytes()
        Path(sky.location).with_name("product.json").write_text("{}")
        assert verifying.verify(remote, sky, lambda _: None).faults == [
            "'model.ms/rows' is missing",
            "'sky.fits' has 5 bytes, not 1,500",
            "its product.json does not match the catalogue",
        ]
        assert remote.register(record.replace(b'"image.sky"', b'"a/b"'), "s3://b/data").faults
        assert remote.register(record, "ftp://ada:hunter2@host/data").entered == [f"demo/{sky.delivery}/image.sky"]
        assert "ftp://ada@host/data" in [each.location for each in remote.products(ProductQuery())]


def test_a_record_too_large_for_the_database(project):
    project.env["SKERRY_PRODUCTS"] = "archive"
    stage = "{name: a, command: [sh, -c, 'cd out/o; seq -f %0200g 1000 | xargs touch'], outputs: {o: {product: true}}}"
    project.run(f"stages: [{stage}]")
    project.skerry("delete", "demo")
    assert len(list((project / ".skerry/buffer/catalogue/spilled").iterdir())) == 1
    assert len(project.json("products")[0]["files"]) == 1000
