"""Products in the buffer and in S3, and a catalogue that is rebuilt from them alone."""

import json
import os

import pytest

from tests.cluster.harness import LAB_BRIDGE, Release, block, shell
from tests.services.s3 import S3Server

_FORGET = """
import asyncio, os
from skerry_config_db import Delete, keys
from skerry_config_db.etcd import EtcdStore
async def main():
    await EtcdStore.from_environment(os.environ).commit([Delete(keys.CATALOGUE, prefix=True)])
asyncio.run(main())
"""

MAKER = block("night", shell("make", "mkdir out/ms/empty; echo 42 > out/ms/rows", outputs={"ms": {"product": True}}))


def products(release, *arguments, **options):
    return [
        json.loads(line) for line in release.skerry("products", *arguments, "--json", **options).stdout.splitlines()
    ]


def forget(release):
    release.inside("python", "-c", _FORGET)
    assert products(release) == []


@pytest.fixture
def s3(lab, tmp_path):
    with S3Server(tmp_path / "s3", LAB_BRIDGE) as server:
        yield server


@pytest.fixture
def archiving(s3):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "archive"}, "stringData": s3.environment}
    values = (f"storage.products.url={s3.url}/lab", "storage.products.secret=archive")
    with Release.installed(*values, first=lambda release: release.apply(secret)) as release:
        yield release


def test_the_catalogue_is_rebuilt_from_the_buffer_and_a_changed_file_is_named(default):
    location = default.run(MAKER)["products"]["make.ms"]
    default.skerry("delete", "night")
    (entry,) = products(default, "night")
    (image,) = entry["provenance"]["stages"][0]["images"]
    assert "sha256:" in image

    forget(default)
    default.skerry("products", "--rebuild")
    assert products(default, "--file", "rows", "--name", "make.ms") == [entry]
    default.skerry("products", "night", "--verify")
    default.inside("sh", "-c", f"echo 43 > {location}/rows")
    checked = default.skerry("products", "night", "--verify", check=False)
    assert checked.returncode == 1 and "'rows' does not match its checksum" in checked.stderr


def test_a_product_goes_to_s3_and_is_read_and_rebuilt_from_there(s3, archiving, tmp_path):
    read = shell("read", "test -d in/ms/empty; cat in/ms/rows > result.json", inputs={"ms": {"from": "night/make.ms"}})
    archiving.apply(MAKER, block("reader", read))
    location = archiving.finish("night")["products"]["make.ms"]
    assert s3.fs.cat_file(f"{location}/rows") == b"42\n"
    assert archiving.finish("reader")["stages"]["read"]["result"] == 42

    # Staging is given its reader's Secrets, and this one would fetch the files in which they are mounted.
    keys = {"pod": {"secrets": [{"name": "archive", "path": "/keys"}]}, "inputs": {"x": {"url": "local:///keys"}}}
    refused = archiving.run(block("keys", shell("a", "true", **keys)), "Failed")
    assert "Skerry's own credentials" in refused["message"]
    assert "Started" not in [event["event"] for event in archiving.events("keys")]

    before, credentials = products(archiving), os.environ | s3.environment
    assert s3.environment["AWS_SECRET_ACCESS_KEY"] not in json.dumps(archiving.stored())
    forget(archiving)
    archiving.skerry("products", "--rebuild", f"{s3.url}/lab", env=credentials)
    assert products(archiving) == before
    assert [each["faults"] for each in products(archiving, "--verify", env=credentials)] == [[]]
    archiving.skerry("download", "night", "-o", tmp_path / "got", env=credentials)
    assert (tmp_path / "got/make.ms/rows").read_text() == "42\n"

    s3.fs.rm(location.removesuffix("/data"), recursive=True)
    again = json.loads(archiving.skerry("rerun", "night", "--json", env=credentials).stdout)["products"]["make.ms"]
    assert again != location and s3.fs.cat_file(f"{again}/rows") == b"42\n"
