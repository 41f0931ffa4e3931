"""The manual's links lead somewhere, its blocks are valid, and the tests that it cites exist."""

import re

import pytest

from benchmarks.plot import drawing, shares
from skerry_model.compiler.manifest import read_manifests
from tests.manual.pages import PAGES, ROOT, examples
from tests.model.blocks import block, read


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_files_and_headings(name):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(PAGES[name])):
        target = PAGES[name].parent / file if file else PAGES[name]
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"


def test_the_readme_leads_to_every_page():
    assert [name for name in PAGES if name != "README.md" and f"(docs/{name}" not in prose(PAGES["README.md"])] == []


@pytest.mark.parametrize("name", [name for name in PAGES if "apiVersion: skerry" in "".join(examples(name, "yaml"))])
def test_whole_blocks_are_valid(name):
    for example in examples(name, "yaml"):
        assert not example.startswith("apiVersion: skerry") or read_manifests(example.encode(), name)


@pytest.mark.parametrize("name", ["workflows.md", "supervision.md"])
def test_every_example_is_a_valid_spec(name):
    assert examples(name, "yaml")
    assert all(read(block(example)) for example in examples(name, "yaml"))


def test_the_plot_shows_the_figures_of_its_page():
    page = PAGES["performance.md"]
    assert len(shares(page.read_text())) == page.read_text().partition("\n## ")[0].count("\n| ") - 1
    assert page.with_suffix(".svg").read_text() == drawing(page.read_text()), "run `make generate`"


def test_each_guarantee_names_a_test_that_exists():
    cited = re.findall(r"`([\w/]+\.py)::(\w+)`", PAGES["guarantees.md"].read_text())
    assert len(cited) > 20
    texts = {
        file: (ROOT / ("" if file.startswith("tests/") else "tests/cluster") / file).read_text() for file, _ in cited
    }
    assert [name for file, name in cited if f"def {name}(" not in texts[file]] == []
