"""The API server refuses an edit to any field of a block that has started."""

import json

from skerry_model.spec.models import CONTROLS, BlockSpec
from tests.cluster.harness import block, shell, until

TEMPLATE = shell("t", "true")
EDITS = {
    "type": ["realtime"],
    "priority": [1],
    "dependsOn": [["other"]],
    "parameters": [{"deep": {"er": [2]}}, None],
    "image": ["other"],
    "maxParallel": [1],
    "stages": [[{"name": "a", "use": "t", "forEach": [1, 3]}], [{"name": "a", "use": "t", "forEach": [1, 2], "x": 1}]],
    "templates": [{"t": {"command": ["false"]}}, [TEMPLATE], None],
    "queues": [{"q": {}}],
    "supervision": [{"maxRestarts": 1}],
}


def test_only_the_controls_of_a_started_block_can_change(default):
    assert {*EDITS, *CONTROLS} == {field.alias for field in BlockSpec.model_fields.values()}
    stage = {"name": "a", "use": "t", "forEach": [1, 2]}
    default.apply(block("frozen", stage, templates={"t": TEMPLATE}, parameters={"deep": {"er": [1]}}, cancel=True))
    default.finish("frozen", "Cancelled")

    def refusal(**spec):
        patch = json.dumps({"spec": spec})
        return default.kubectl(
            "patch", "pb/frozen", "--type=merge", "--dry-run=server", "-p", patch, check=False
        ).stderr

    for name, values in EDITS.items():
        for value in values:
            assert "changes only with a rerun" in refusal(**{name: value}), (name, value)
    assert not refusal(cancel=False, finish=False)
    assert "only a real-time block can be finished" in refusal(finish=True)
    assert not refusal(rerun={"run": 2}, **{name: values[0] for name, values in EDITS.items()})

    # No rule can name a field that the model lacks.
    default.kubectl("patch", "pb/frozen", "--type=merge", "-p", '{"spec": {"tempaltes": {}}}')
    until(lambda: any("spec.tempaltes changed" in note for note in default.status("frozen").get("notes", [])))
    default.kubectl("delete", "pb", "frozen")
