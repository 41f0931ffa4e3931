"""Compares a finished run with the interpreter."""

from skerry_model import events
from skerry_operator.core.names import instance_id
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
        self.began = {event.instance: at for at, event in past if isinstance(event, events.Fired | events.Opened)}
        self.ended = {event.instance: at for at, event in past if isinstance(event, events.Ended)}

    def id(self, instance):
        return instance_id(self.stages[instance.name], instance.place)

    def phase(self, instance):
        assert self.id(instance) in self.state.instances, f"{self.id(instance)} should exist"
        return self.state.instances[self.id(instance)].phase

    def iterations(self, loop):
        return self.state.instances[self.id(loop)].iterations

    def was_denied_restart(self, task):
        """It met a fault that a restart would have fixed, when nothing new could start."""
        instance = self.state.instances[self.id(task)]
        return instance.final_phase == "Cancelled" and instance.reason in ("Timeout", "OutOfMemory")

    def has_begun(self, instance):
        return self.id(instance) in self.began

    def ended_before(self, awaited, reader):
        return not self.has_begun(reader) or self.ended[self.id(awaited)] < self.began[self.id(reader)]


def check_agreement(world):
    """Returns the interpretation, once the run is seen to agree with it."""
    state, witness = world.state, Witness(world)
    meant = Interpretation(state.submission.spec, witness)
    phases = {witness.id(instance): instance.phase for instance in meant.instances} | {"": meant.phase}
    actual = {instance.id: instance.phase for instance in state.root.walk() if not instance.step.delivers}
    differences = {name: (actual.get(name), phases.get(name)) for name, _ in actual.items() ^ phases.items()}
    assert not differences, f"phases differ (run, interpreter): {differences}"

    status, products = summarise(state), {}
    for instance in meant.instances:
        task = state.instances[witness.id(instance)]
        if instance.kind == "task" and instance.phase == "Succeeded":
            if not task.reused:
                saw = safety.winner(world, task).saw
                assert saw == instance.saw, f"{task.id} saw {saw}, not {instance.saw}"
            assert task.result == instance.seen(())[1], f"{task.id} has a wrong result"
        elif instance.kind == "task" and instance.barred:
            assert not task.attempt, f"{task.id} should not have run"
    for stage in meant.stages.values():
        instance, rest = meant.root.find(stage["name"])
        phase, value = instance.seen(rest)
        name = witness.stages[stage["name"]]
        if phase == "Succeeded":
            assert (status.stages[name].phase, status.stages[name].result) == (phase, value), f"status of {name}"
            if "outputs" in stage:
                published = world.folders.get(f"{state.names.folder}/data/{name}.o")
                freed = any(task.freed for task in [*state.root.tasks(), *state.input_tasks] if task.step.stage == name)
                assert freed or published == as_folder(value), f"{name} published {published}, not {as_folder(value)}"
            if stage.get("outputs", {}).get("o", {}).get("product"):
                products[f"{name}.o"] = as_folder(value)
    delivered = {name: world.folders.get(location) for name, location in status.products.items()}
    assert delivered == products, f"{delivered} was delivered, not {products}"
    if all(instance.phase in ("Succeeded", "Skipped") for instance in state.instances.values()):
        left = world.folders.get(f"{state.names.folder}/data")
        assert not _holds_data(left or {}), f"what no stage needs was not freed: {left}"
    return meant


def _holds_data(folder):
    return any(name.startswith("tag") or _holds_data(inner) for name, inner in folder.items())
