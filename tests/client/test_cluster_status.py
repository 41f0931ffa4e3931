from skerry_client.cluster.backend import _merge_status
from skerry_model.resource import resource_status
from skerry_model.status import BlockStatus, StageStatus


def test_a_truncated_resource_adds_its_notes_whatever_they_say():
    stages = {f"stage-{number}": StageStatus(phase="Pending") for number in range(2000)}
    full = BlockStatus(name="demo", uid="u", run=1, phase="Running", stages=stages, notes=["on the block"])
    notes = [*full.notes, "on the installation; see `skerry status`"]
    stored = resource_status(full.model_copy(update={"notes": notes}), 1, {}, 0)
    assert "truncated" in stored
    resource = {"metadata": {"name": "demo", "uid": "u", "generation": 1}, "spec": {}, "status": stored}
    assert _merge_status(resource, full) == full.model_copy(update={"notes": notes})
