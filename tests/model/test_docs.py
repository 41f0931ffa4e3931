import re
from pathlib import Path

import pytest

from tests.model.blocks import block, read

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["workflows.md", "supervision.md"])
def test_every_example_is_a_valid_spec(page):
    examples = re.findall(r"```yaml\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert examples
    for example in examples:
        assert read(block(example))
