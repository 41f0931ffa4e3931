"""Stored data is found by these paths, so they may never change."""

import pytest

from skerry_buffer.layout import IslandId, KeptId, OutputId, ProductId, RunId, StoredId

RUN = RunId("night", "uid", 2)
BLOCK = "blocks/night-0c18f38cd7"


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (IslandId(RUN, "grid.0", 3).path, f"{BLOCK}/2/islands/grid.0@3"),
        (IslandId(RUN, "grid.0", 3, "image").path, f"{BLOCK}/2/islands/grid.0@3/out/image"),
        (IslandId(RUN, "grid.0", 3).seal, f"{BLOCK}/2/seals/grid.0@3"),
        (IslandId(RUN, "grid", 3).logs("afterRestart").path("main"), f"{BLOCK}/2/logs/grid@3-afterRestart.main.log"),
        (OutputId(RUN, "grid", "image", (4, 5)).path, f"{BLOCK}/2/data/grid.image/4/5"),
        (OutputId(RUN, "grid", "image", (4,), loop_depth=0).path, f"{BLOCK}/2/data/grid.image@0/4"),
        (KeptId(RUN, "observe.1", "raw").path, f"{BLOCK}/keep/observe.1/raw"),
        (KeptId(RUN, "observe.1", "raw", lost=True).path, f"{BLOCK}/keep/observe.1/raw~lost"),
        (ProductId("products/night/first", "grid.image").location, "products/night/first/grid.image/data"),
        (StoredId.of_product("/buffer/products/night/first").path, "products/night/first"),
    ],
)
def test_each_id_has_its_stored_path(path, expected):
    assert path == expected
