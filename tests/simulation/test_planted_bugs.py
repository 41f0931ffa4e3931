"""The simulator's checks are worth something only if they fail when the code is wrong."""

import inspect
import itertools
import textwrap

import pytest

from skerry_operator.core import decider, event_effects, instances, links, reuse, scopes, supervision, tasks
from skerry_operator.core import queue_groups as queue_groups
from skerry_operator.scheduler.occupancy import Occupancy
from tests.simulation.simulator import Simulator
from tests.simulation.storage import Journal
from tests.simulation.trials import calm, rerun, stormy

# A function, a piece of its source, what replaces that, the trial, and the check that must object.
BUGS = {
    "recovery launches again": (decider.recover, "adopt=True", "adopt=False", stormy, "launched twice"),
    "recovery forgets file operations": (
        decider.recover,
        "isinstance(each, _REPEATED)",
        "False",
        stormy,
        "not exist|left|clear",
    ),
    "recovery commits before it has repeated the file operations": (
        Simulator.take_over,
        "self.carry_out(self.context.unfinished)",
        "pass",
        stormy,
        "not exist|left|clear",
    ),
    "recovery forgets held capacity": (
        decider.recover,
        "context.effects.append(effects.Occupy",
        "(effects.Occupy",
        stormy,
        "capacity is held",
    ),
    "capacity is granted twice": (Occupancy._free, " - self.used[each.name]", "", calm, "capacity is exceeded"),
    "a lost attempt publishes": (
        tasks._handle_exit,
        "elif exit.cause:",
        "elif exit.cause not in (None, 'Lost'):",
        stormy,
        "half an output|lost attempt was published|not earn",
    ),
    "a stopped attempt succeeds": (tasks._handle_exit, "= task.stopped", "= None", stormy, "half an output|not earn"),
    "a late report counts for the next attempt": (
        decider._observe,
        " or engine_name(state, instance) != seen.engine",
        "",
        stormy,
        "two attempts|capacity is held|half an output|not earn|outlives|exceeded",
    ),
    "topics are used again": (queue_groups.join, "{queue_group_at.home.joinings}", "", stormy, "a message came twice"),
    "a publisher restarts alone": (supervision._retry, "if publishes(task) or", "if", stormy, "a message came twice"),
    "capacity is never given back": (Occupancy.remove, "-= need", "-= Counter()", stormy, "leaked|stuck"),
    "maxParallel is off by one": (scopes.try_to_begin, "active >=", "active >", calm, "maxParallel of .* is exceeded"),
    "a snapshot omits a fact": (
        instances.dump_instances,
        "by_alias=True",
        "by_alias=True, exclude={'__all__': {'hooks'}}",
        stormy,
        "restored state",
    ),
    "a timed-out write is made again": (
        Journal.put,
        "number == len(self.epoch)",
        "True",
        stormy,
        "restored|replay|^assert None|finished before",
    ),
    "a gather keeps a dropped instance": (
        event_effects._settle_gather,
        "if instance.begun",
        "if False",
        calm,
        " saw |published",
    ),
    "join: active does not wait": (
        links.check_links,
        "must_wait or pending > 0",
        "must_wait",
        calm,
        " saw |phases differ",
    ),
    "a rerun overlooks arguments": (
        reuse._fingerprint,
        "engine.arguments",
        "None",
        rerun,
        "wrong result|phases differ",
    ),
    "a rerun keeps nothing": (reuse._why_again, "kept is None", "True", rerun, "ran for nothing"),
}

# Where the rarer ones were last found, to save the search.
LIKELY = {
    "a late report counts for the next attempt": [16],
    "recovery commits before it has repeated the file operations": [127],
    "a timed-out write is made again": [48],
    "a gather keeps a dropped instance": [89],
}


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_found(monkeypatch, bug):
    function, right, wrong, trial, objection = BUGS[bug]
    source = textwrap.dedent(inspect.getsource(function))
    assert source.count(right) == 1, "the code has changed; plant this bug anew"
    planted = {}
    exec(source.replace(right, wrong), function.__globals__, planted)
    monkeypatch.setattr(function, "__code__", planted[function.__name__].__code__)
    with pytest.raises(AssertionError, match=objection):
        for seed in itertools.chain(LIKELY.get(bug, ()), range(1000)):
            trial(seed)
