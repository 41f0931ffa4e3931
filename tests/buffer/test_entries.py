"""Links are resolved in a list as the system resolves them on a disk."""

import os
import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from skerry_buffer.entries import by_path, resolve
from skerry_buffer.scanning import scan

TARGETS = st.lists(st.sampled_from(["a", "b", "f", "x", "y", ".", ".."]), min_size=1, max_size=4).map("/".join)


@given(st.dictionaries(st.sampled_from(["x", "y", "a/x", "a/y", "a/b/x"]), TARGETS, min_size=1))
def test_a_link_counts_as_inside_exactly_when_it_is(links):
    with tempfile.TemporaryDirectory() as folder:
        # No name in a target leads back in from the folders around it.
        (root := Path(folder, *"o" * 20).resolve()).joinpath("a/b").mkdir(parents=True)
        (root / "a/f").touch()
        for path, target in links.items():
            os.symlink(target, root / path)  # noqa: PTH211
        table = by_path(scan(root))
        for path in links:
            real = Path(os.path.realpath(root / path))
            inside = (root / path).exists() and real.is_relative_to(root)
            assert resolve(table, path) == ("/".join(real.relative_to(root).parts) if inside else None)
