import uuid

import fsspec
import pytest

from tests.services.s3 import S3Server


@pytest.fixture(scope="package")
def s3(tmp_path_factory):
    with S3Server(tmp_path_factory.mktemp("s3")) as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        yield server
        type(server.fs).clear_instance_cache()


class Archive:
    """Long-term storage, seen from outside Skerry."""

    def __init__(self, url, fs, environment):
        self.url, self.fs, self.environment = url, fs, environment | {"SKERRY_PRODUCTS": url}

    def files(self, url):
        root = self.fs._strip_protocol(url)
        return {path.removeprefix(f"{root}/"): self.fs.cat_file(path) for path in self.fs.find(root)}


@pytest.fixture(params=["folder", "s3"])
def archive(request, tmp_path):
    if request.param == "folder":
        return Archive(f"file://{tmp_path}/archive", fsspec.filesystem("file"), {})
    server = request.getfixturevalue("s3")
    return Archive(f"{server.url}/{uuid.uuid4().hex}", server.fs, server.environment)
