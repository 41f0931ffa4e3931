import hashlib
import os
from pathlib import Path

import fsspec
import pytest

from skerry import testing
from skerry_engines.delivery import deliver
from skerry_engines.transfers.destinations import Folder
from skerry_engines.transfers.errors import TransferError
from skerry_model.product import Product
from tests.engines.trees import OBSERVATION, read_tree, write_tree

ENTRY = {
    "block": "survey",
    "uid": "u-1",
    "run": 2,
    "name": "clean.model",
    "location": "/products/survey/2",
    "parameters": {"cell_size": 0.2},
    "provenance": {"spec": {"image": "imaging:2"}, "stages": [], "inputs": []},
}
DELIVERED = ["data", "product.json", "ska-data-product.yaml"]
FILES = {path: content for path, content in OBSERVATION.items() if content is not None}


@pytest.fixture
def product(tmp_path):
    return write_tree(tmp_path / "product", OBSERVATION)


@pytest.fixture
def place(tmp_path):
    return tmp_path / "archive [1]" / "model"


def send(product, destination, **changes):
    arguments = {"destination": str(destination), "entry": ENTRY | changes}
    return testing.run(deliver, inputs={"product": product}, arguments=arguments).result


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_a_product_is_copied_and_recorded(product, place, scheme):
    assert send(product, f"{scheme}{place}") == {"files": 3, "bytes": 25605}

    assert sorted(path.name for path in place.iterdir()) == DELIVERED
    assert read_tree(place / "data") == OBSERVATION
    assert (place / "data/table.dat").stat().st_nlink == 1
    record = Product.model_validate_json((place / "product.json").read_bytes())
    assert record.model_dump(include=set(ENTRY)) == ENTRY
    assert record.empty_folders == ["SORTED_TABLE"]
    assert {file.path: (file.size, file.sha256) for file in record.files} == {
        path: (len(content), hashlib.sha256(content).hexdigest()) for path, content in FILES.items()
    }


def test_the_remains_of_a_killed_try_are_replaced_in_the_same_folder(product, place):
    write_tree(place, {"data": None, "data/table.dat": b"ta", ".drafts-1": None, ".drafts-1/x": b"{"})
    inode = place.stat().st_ino
    send(product, place)
    assert read_tree(place / "data") == OBSERVATION
    assert (sorted(path.name for path in place.iterdir()), place.stat().st_ino) == (DELIVERED, inode)


def _stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_a_second_delivery_only_verifies(product, place):
    first = send(product, place)
    before = _stamps(place)
    assert send(product, place) == first
    assert _stamps(place) == before


@pytest.mark.parametrize("fault", ["corrupt", "missing", "other run", "other content", "fewer files"])
def test_a_delivered_product_that_differs_is_a_failure_and_is_left_alone(product, place, fault):
    send(product, place)
    match fault:
        case "corrupt":
            (place / "data/table.dat").write_bytes(b"tablE")
        case "missing":
            (place / "data/table.dat").unlink()
        case "other content":
            (product / "table.dat").write_bytes(b"other")
        case "fewer files":
            (product / "table.dat").unlink()
    before = _stamps(place)
    with pytest.raises(TransferError, match=r"table\.dat|never replaced"):
        send(product, place, run=3 if fault == "other run" else 2)
    assert _stamps(place) == before


def test_a_bad_copy_is_caught_before_the_record_is_written(product, place, monkeypatch):
    monkeypatch.setattr(Folder, "put", lambda self, source, path, file: (place / path).write_bytes(b"noise"))
    with pytest.raises(TransferError, match="checksum"):
        send(product, place)
    assert not (place / "product.json").exists()


def test_a_store_with_no_folders_or_rename_gets_the_same(product, place):
    fs = fsspec.filesystem("memory")
    fs.pipe_file(f"{place}/data/table.dat", b"ta")
    assert send(product, f"memory://{place}") == send(product, f"memory://{place}") == {"files": 3, "bytes": 25605}
    stored = {str(Path(path).relative_to(place)): fs.cat_file(path) for path in fs.find(str(place))}
    assert Product.model_validate_json(stored.pop("product.json")).name == "clean.model"
    assert stored.pop("ska-data-product.yaml")
    assert stored == {f"data/{path}": content for path, content in FILES.items()}


def test_a_product_with_too_many_files_is_refused_before_anything_is_written(product, place, monkeypatch):
    monkeypatch.setattr("skerry_engines.delivery.RECORD_LIMIT", 500)
    with pytest.raises(TransferError, match="over the limit"):
        send(product, place)
    assert not place.exists()


def _run_engine(island, product):
    (island.path / "in/product").symlink_to(product)
    arguments = {"destination": "destination", "entry": ENTRY}
    return island.run(python="skerry_engines.delivery:deliver", inputs=["product"], arguments=arguments)


def test_links_inside_the_product_stay_links_and_an_absolute_one_becomes_relative(island, tmp_path):
    product = write_tree(tmp_path / "product", {"a": None, "a/file": b"1"})
    (product / "latest").symlink_to("a")
    (product / "a/link").symlink_to(product / "a/file")
    (product / "here").symlink_to(".")
    assert _run_engine(island, product) == 0
    data = island.path / "destination/data"
    assert [str((data / name).readlink()) for name in ("latest", "a/link", "here")] == ["a", "file", "."]
    assert (data / "here/latest/link").read_bytes() == b"1"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.symlink_to("nothing"), "'odd' is a link to 'nothing', which is not there"),
        (lambda path: path.symlink_to("odd"), "which is not there"),
        (lambda path: path.symlink_to("../code"), "outside the product"),
        (lambda path: path.symlink_to(".."), "outside the product"),
        (lambda path: path.joinpath(*"d" * 200).mkdir(parents=True), "folders over 200 deep"),
        (os.mkfifo, "special file"),
        (lambda path: path.with_name("\udcff").touch(), "not UTF-8"),
    ],
)
def test_what_cannot_be_delivered_is_named_before_anything_is_written(island, product, make, message):
    make(product / "odd")
    assert _run_engine(island, product) == 1
    assert message in island.outcome.message
    assert not (island.path / "destination").exists()
