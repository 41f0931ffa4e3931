"""Holds a finished run against the interpreter."""

from skerry_model import events
from skerry_operator.core.names import node_id
from skerry_operator.core.summary import summarise
from tests.simulation import safety
from tests.simulation.interpreter import Interpretation
from tests.simulation.places import as_folder


class Witness:
    """Tells the interpreter in which order things happened."""

    def __init__(self, world):
        self.state = world.state
        self.stages = {name.rpartition(".")[2]: name for name in world.state.plan.stages} | {"": ""}
        past = list(enumerate(safety.history(world)))
        self.began = {event.node: at for at, event in past if isinstance(event, events.Fired | events.Opened)}
        self.ended = {event.node: at for at, event in past if isinstance(event, events.Ended)}

    def id(self, node):
        return node_id(self.stages[node.name], node.place)

    def phase(self, node):
        assert self.id(node) in self.state.nodes, f"{self.id(node)} should exist"
        return self.state.nodes[self.id(node)].phase

    def iterations(self, loop):
        return self.state.nodes[self.id(loop)].iterations

    def was_denied_restart(self, task):
        """It met a fault that a restart would have mended, when nothing new could start."""
        node = self.state.nodes[self.id(task)]
        return node.verdict == "Cancelled" and node.reason in ("Timeout", "OutOfMemory")

    def has_begun(self, node):
        return self.id(node) in self.began

    def ended_before(self, awaited, reader):
        return not self.has_begun(reader) or self.ended[self.id(awaited)] < self.began[self.id(reader)]


def check_agreement(world):
    """Returns the interpretation, once the run is seen to agree with it."""
    state, witness = world.state, Witness(world)
    meant = Interpretation(state.submission.spec, witness)
    phases = {witness.id(node): node.phase for node in meant.nodes} | {"": meant.phase}
    actual = {node.id: node.phase for node in state.root.walk() if not node.step.delivers}
    differences = {name: (actual.get(name), phases.get(name)) for name, _ in actual.items() ^ phases.items()}
    assert not differences, f"phases differ (run, interpreter): {differences}"

    status, products = summarise(state), {}
    for node in meant.nodes:
        task = state.nodes[witness.id(node)]
        if node.kind == "task" and node.phase == "Succeeded":
            if not task.reused:
                saw = safety.winner(world, task).saw
                assert saw == node.saw, f"{task.id} saw {saw}, not {node.saw}"
            assert task.result == node.seen(())[1], f"{task.id} has a wrong result"
        elif node.kind == "task" and node.barred:
            assert not task.attempt, f"{task.id} should not have run"
    for stage in meant.stages.values():
        node, rest = meant.root.find(stage["name"])
        phase, value = node.seen(rest)
        name = witness.stages[stage["name"]]
        if phase == "Succeeded":
            assert (status.stages[name].phase, status.stages[name].result) == (phase, value), f"status of {name}"
            if "outputs" in stage:
                published = world.folders.get(f"{state.names.folder}/data/{name}.o")
                freed = any(task.freed for task in state.nodes.values() if task.step.stage == name)
                assert freed or published == as_folder(value), f"{name} published {published}, not {as_folder(value)}"
            if stage.get("outputs", {}).get("o", {}).get("product"):
                products[f"{name}.o"] = as_folder(value)
    delivered = {name: world.folders.get(location) for name, location in status.products.items()}
    assert delivered == products, f"{delivered} was delivered, not {products}"
    if all(node.phase in ("Succeeded", "Skipped") for node in state.nodes.values()):
        left = world.folders.get(f"{state.names.folder}/data")
        assert not _holds_data(left or {}), f"what no stage needs was not freed: {left}"
    return meant


def _holds_data(folder):
    return any(name.startswith("tag") or _holds_data(inner) for name, inner in folder.items())
