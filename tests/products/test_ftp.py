"""A store that renames, and that needs a password."""

import re
import subprocess
import sys

import pytest

from tests.products.test_storage import MAKE


@pytest.fixture
def ftp(tmp_path):
    (folder := tmp_path / "ftp").mkdir()
    command = [sys.executable, "-m", "pyftpdlib", "-i", "127.0.0.1", "-p", "0", "-w", "-u", "ada", "-P", "tulip"]
    with subprocess.Popen([*command, "-d", folder], stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(found[0] for line in server.stderr if (found := re.search(r"127\.0\.0\.1:\d+", line)))
            yield f"ftp://ada@{address}/archive"
        finally:
            server.kill()


def test_the_password_stays_out_of_the_archive_and_the_catalogue(project, ftp):
    project.env |= {"SKERRY_PRODUCTS": ftp, "FSSPEC_FTP_PASSWORD": "tulip"}
    project.run(MAKE)
    (product,) = (project / "ftp/archive/demo").glob("*/make.ms")
    assert sorted(each.name for each in product.iterdir()) == ["data", "product.json", "ska-data-product.yaml"]
    assert not any("tulip" in each.read_text() for each in product.glob("*.*"))
    (verdict,) = project.json("products", "--verify")
    assert verdict["faults"] == [] and verdict["location"].startswith("ftp://ada@127.0.0.1:")
