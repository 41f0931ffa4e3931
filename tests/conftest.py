import os
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from skerry_operator.launchers.supervisors import can_mount
from tests.cli.project import Project

# Given no credentials, cloud libraries ask the machine's metadata service for some. No test may.
os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}

settings.register_profile("skerry", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("skerry")


def pytest_configure(config):
    config.addinivalue_line("markers", "faults: breaks the test cluster on purpose; `make test-faults` runs these")
    config.addinivalue_line("markers", "exclusive: a fault test that disturbs or needs the whole cluster; runs alone")
    config.addinivalue_line("markers", "soak: the long fault test; runs alone, and last")


@pytest.fixture
def project(tmp_path):
    with closing(Project(tmp_path)) as project:
        yield project


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """A real broker. Its `environment` holds the variables that `skerry_queues.connect` reads."""
    from tests.services.kafka import KafkaServer

    with KafkaServer(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture(scope="session")
def test_data():
    """The folder of real observations, which are too large to keep in the repository."""
    if not (folder := os.environ.get("SKERRY_TEST_DATA")):
        pytest.skip("SKERRY_TEST_DATA does not name a folder of real observations.")
    return Path(folder).resolve(strict=True)


@pytest.fixture
def mounts(tmp_path_factory):
    """For a test that needs a laptop's inputs to be read-only mounts."""
    if not can_mount(tmp_path_factory.mktemp("probe")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("this system allows no user namespace with mounts")
