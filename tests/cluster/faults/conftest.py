import pytest

from tests.cluster.faults.sabotage import Saboteur
from tests.cluster.harness import run, until


@pytest.fixture
def saboteur(shared, lab):
    return Saboteur(shared, lab)


@pytest.fixture
def on_node_2(shared):
    """Starts a block whose first pods can only land on node 2. Later ones may go anywhere."""

    def start(manifest, stage):
        run("kubectl", "cordon", "node-1")
        try:
            shared.apply(manifest)
            (pod,) = shared.running(manifest["metadata"]["name"], stage)
        finally:
            run("kubectl", "uncordon", "node-1")
        assert pod["spec"]["nodeName"] == "node-2"
        return pod

    yield start
    until(lambda: not shared.get("node", "node-2")["spec"].get("taints"))
