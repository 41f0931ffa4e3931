import pytest

from skerry_buffer import Buffer
from skerry_buffer.files import remove_tree


@pytest.fixture
def buffer(tmp_path):
    yield Buffer(tmp_path / ".skerry" / "buffer", mounted=False)
    remove_tree(tmp_path)


@pytest.fixture
def cluster_buffer(tmp_path):
    yield Buffer(tmp_path / "claim", mounted=True)
    remove_tree(tmp_path)
