import pytest

from tests.engines.island import Island


@pytest.fixture
def island(tmp_path):
    # The space and the accent are for the start-up scripts.
    with Island(tmp_path / "an ísland", tmp_path / "code") as island:
        yield island
