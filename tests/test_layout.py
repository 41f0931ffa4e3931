"""A package named `operator` would hide Python's own module, and `import collections` would fail."""

from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_operator_folder_is_not_a_package():
    assert (ROOT / "operator").is_dir()
    assert not (ROOT / "operator" / "__init__.py").exists()


def test_no_folder_of_tests_is_named_operator():
    assert list((ROOT / "tests").rglob("operator")) == []
