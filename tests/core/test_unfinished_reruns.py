"""`--failed` finishes the last run. It must not bring back what that run was about to replace."""

import pytest

from tests.core.story import Story

CHAIN = """
parameters: {size: 1}
stages:
  - {name: first, with: {size: "${{ parameters.size }}"}}
  - {name: second, with: {size: "${{ parameters.size }}"}, after: [first]}
"""


@pytest.mark.parametrize(("options", "size"), [({}, 2), ({"from": "first"}, 1)])
def test_what_a_failed_rerun_owed_is_still_owed(options, size):
    story = Story(CHAIN).finish_all().rerun(parameters={"size": size}, **options)
    for _ in range(2):
        story.fail("first")
        story = story.rerun(parameters={"size": size}, failed=True)
    assert story.finish_all().launched == ["first", "second"]
