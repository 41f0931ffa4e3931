"""Random workflows, finished in random orders, do what the interpreter says they mean."""

import json

import pytest

from tests.simulation.trials import calm

WRITTEN = (
    *("forEach", "as", "maxParallel", "minSucceeded", "until", "while", "previous", "initial", "select", "optional"),
    *("when", "use", "publishes", "subscribes", "product", "url", "allForOne", "beforeRestart", "afterRestart"),
)
REACHED = {
    "a forEach in a forEach": lambda instance: nests(instance, "fan", "fan"),
    "a loop in a forEach": lambda instance: nests(instance, "fan", "loop"),
    "a forEach in a loop": lambda instance: nests(instance, "loop", "fan"),
    "a loop in a loop": lambda instance: nests(instance, "loop", "loop"),
    "an empty forEach": lambda instance: (
        instance.kind == "fan" and instance.phase == "Succeeded" and not instance.instances
    ),
    "a computed forEach": lambda instance: ran(instance) and "stages." in str(instance.stage.get("forEach")),
    "a forEach skipped by its instances": lambda instance: (
        instance.kind == "fan" and instance.phase == "Skipped" and instance.instances
    ),
    "a forEach that drops and succeeds": lambda instance: (
        is_dropped(instance) and instance.layer and instance.parent.phase == "Succeeded"
    ),
    "too few successes": lambda instance: (
        instance.kind == "fan" and instance.phase == "Failed" and "minSucceeded" in instance.stage
    ),
    "a dropped group": lambda instance: instance.kind == "group" and is_dropped(instance),
    "a loop with no iteration": lambda instance: (
        instance.kind == "loop" and instance.phase == "Succeeded" and not instance.passes
    ),
    "a loop failed by its limit": lambda instance: (
        instance.phase == "Failed" and {each.phase for each in instance.passes} == {"Succeeded"}
    ),
    "a second pass of a counted loop": lambda instance: instance.passes[1:] and len(instance.stage["loop"]) == 1,
    "a second pass of a while": lambda instance: instance.passes[1:] and "while" in instance.stage["loop"],
    "a second pass of an until": lambda instance: instance.passes[1:] and "until" in instance.stage["loop"],
    "an input from the iteration before": lambda instance: (
        gets(instance, "previous") and instance.variables["iteration"]
    ),
    "an initial input": lambda instance: gets(instance, "initial") and not instance.variables["iteration"],
    "a selected input": lambda instance: gets(instance, "select"),
    "a staged input": lambda instance: gets(instance, "url"),
    "a select out of range": lambda instance: instance.kind == "task" and instance.unanswerable,
    "an input left out by join: any": lambda instance: lacks_an_input(instance, "any"),
    "an input left out by join: 2": lambda instance: lacks_an_input(instance, 2),
    "an input left out by join: active": lambda instance: lacks_an_input(instance, "active"),
    "an optional input left out": lambda instance: lacks_an_input(instance, None),
    "a catcher that runs": lambda instance: ran(instance) and "'Failed'" in str(instance.stage.get("after")),
    "a watcher in a failing block": lambda instance: (
        ran(instance) and "'Any'" in str(instance.stage.get("after")) and failing(instance)
    ),
    "a cancelled stage": lambda instance: instance.phase == "Cancelled",
    "a subscriber that runs": lambda instance: ran(instance) and "subscribes" in instance.stage,
    "a template's argument": lambda instance: ran(instance) and "given" in instance.saw["with"],
    "a product": lambda instance: ran(instance) and instance.stage["outputs"]["o"].get("product"),
}


def ran(instance):
    return instance.kind == "task" and instance.phase == "Succeeded"


def is_dropped(instance):
    return instance.phase == "Dropped"


def failing(instance):
    return instance.run.phase == "Failed"


def nests(instance, outer, inner):
    kinds = iter(each.kind for each in instance.lineage)
    return ran(instance) and outer in kinds and inner in kinds


def gets(instance, field):
    return ran(instance) and any(field in instance.stage["inputs"][name] for name in instance.saw["in"])


def lacks_an_input(instance, join):
    return (
        ran(instance)
        and instance.stage.get("join") == join
        and instance.saw["in"].keys() < dict(instance.origins()).keys()
    )


@pytest.fixture(scope="module")
def agreed():
    return [calm(seed) for seed in range(300)]


def test_the_core_agrees_with_the_interpreter_on_blocks_that_end_either_way(agreed):
    phases = [world.state.root.phase for world in agreed]
    assert min(phases.count("Succeeded"), phases.count("Failed")) > 30


def test_the_drawn_workflows_reach_every_feature(agreed):
    text = json.dumps([world.state.submission.spec for world in agreed])
    assert [field for field in WRITTEN if f'"{field}"' not in text] == []
    instances = [instance for world in agreed for instance in world.meant.instances]
    assert [feature for feature, shows in REACHED.items() if not any(map(shows, instances))] == []
