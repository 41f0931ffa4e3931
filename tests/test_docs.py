"""The manual's links lead somewhere, and the tests that it cites exist."""

import re
from pathlib import Path

import pytest

from skerry_model.manifest import read_manifests

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_whole_blocks_are_valid(page):
    text = page.read_text()
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", re.sub(r"```.*?```", "", text, flags=re.S))
    assert [link for link in links if not (page.parent / link).exists()] == []
    for block in re.findall(r"```yaml\n(apiVersion: skerry.*?)```", text, re.S):
        assert read_manifests(block.encode(), page.name)


def test_each_guarantee_names_a_test_that_exists():
    cited = re.findall(r"`([\w/]+\.py)::(\w+)`", (ROOT / "docs/guarantees.md").read_text())
    assert len(cited) > 20
    assert [name for file, name in cited if f"def {name}(" not in (ROOT / "tests/cluster" / file).read_text()] == []
