"""Random workflows, finished in random orders, do what the interpreter says they mean."""

import json

import pytest

from tests.simulation.trials import calm

WRITTEN = (
    *("forEach", "as", "maxParallel", "minSucceeded", "until", "while", "previous", "initial", "select", "optional"),
    *("when", "use", "publishes", "subscribes", "product", "url", "allForOne", "beforeRestart", "afterRestart"),
)
REACHED = {
    "a forEach in a forEach": lambda node: nests(node, "fan", "fan"),
    "a loop in a forEach": lambda node: nests(node, "fan", "loop"),
    "a forEach in a loop": lambda node: nests(node, "loop", "fan"),
    "a loop in a loop": lambda node: nests(node, "loop", "loop"),
    "an empty forEach": lambda node: node.kind == "fan" and node.phase == "Succeeded" and not node.instances,
    "a computed forEach": lambda node: ran(node) and "stages." in str(node.stage.get("forEach")),
    "a forEach skipped by its instances": lambda node: (
        node.kind == "fan" and node.phase == "Skipped" and node.instances
    ),
    "a forEach that drops and succeeds": lambda node: (
        is_dropped(node) and node.layer and node.parent.phase == "Succeeded"
    ),
    "too few successes": lambda node: node.kind == "fan" and node.phase == "Failed" and "minSucceeded" in node.stage,
    "a dropped group": lambda node: node.kind == "group" and is_dropped(node),
    "a loop with no iteration": lambda node: node.kind == "loop" and node.phase == "Succeeded" and not node.passes,
    "a loop failed by its limit": lambda node: (
        node.phase == "Failed" and {each.phase for each in node.passes} == {"Succeeded"}
    ),
    "a second pass of a counted loop": lambda node: node.passes[1:] and len(node.stage["loop"]) == 1,
    "a second pass of a while": lambda node: node.passes[1:] and "while" in node.stage["loop"],
    "a second pass of an until": lambda node: node.passes[1:] and "until" in node.stage["loop"],
    "an input from the iteration before": lambda node: gets(node, "previous") and node.variables["iteration"],
    "an initial input": lambda node: gets(node, "initial") and not node.variables["iteration"],
    "a selected input": lambda node: gets(node, "select"),
    "a staged input": lambda node: gets(node, "url"),
    "a select out of range": lambda node: node.kind == "task" and node.unanswerable,
    "an input left out by join: any": lambda node: lacks_an_input(node, "any"),
    "an input left out by join: 2": lambda node: lacks_an_input(node, 2),
    "an input left out by join: active": lambda node: lacks_an_input(node, "active"),
    "an optional input left out": lambda node: lacks_an_input(node, None),
    "a catcher that runs": lambda node: ran(node) and "'Failed'" in str(node.stage.get("after")),
    "a watcher in a failing block": lambda node: (
        ran(node) and "'Any'" in str(node.stage.get("after")) and failing(node)
    ),
    "a cancelled stage": lambda node: node.phase == "Cancelled",
    "a subscriber that runs": lambda node: ran(node) and "subscribes" in node.stage,
    "a template's argument": lambda node: ran(node) and "given" in node.saw["with"],
    "a product": lambda node: ran(node) and node.stage["outputs"]["o"].get("product"),
}


def ran(node):
    return node.kind == "task" and node.phase == "Succeeded"


def is_dropped(node):
    return node.phase == "Dropped"


def failing(node):
    return node.run.phase == "Failed"


def nests(node, outer, inner):
    kinds = iter(each.kind for each in node.lineage)
    return ran(node) and outer in kinds and inner in kinds


def gets(node, field):
    return ran(node) and any(field in node.stage["inputs"][name] for name in node.saw["in"])


def lacks_an_input(node, join):
    return ran(node) and node.stage.get("join") == join and node.saw["in"].keys() < dict(node.origins()).keys()


@pytest.fixture(scope="module")
def agreed():
    return [calm(seed) for seed in range(300)]


def test_the_core_agrees_with_the_interpreter_on_blocks_that_end_either_way(agreed):
    phases = [world.state.root.phase for world in agreed]
    assert min(phases.count("Succeeded"), phases.count("Failed")) > 30


def test_the_drawn_workflows_reach_every_feature(agreed):
    text = json.dumps([world.state.submission.spec for world in agreed])
    assert [field for field in WRITTEN if f'"{field}"' not in text] == []
    nodes = [node for world in agreed for node in world.meant.nodes]
    assert [feature for feature, shows in REACHED.items() if not any(map(shows, nodes))] == []
