"""One trial of each kind for a seed. To run many: `python -m tests.simulation.trials FIRST LAST [KIND...]`."""

import copy
import random
import sys
import traceback
from contextlib import contextmanager

import yaml

from skerry_model.compiler.block import compile_block
from tests.simulation import safety
from tests.simulation.agreement import check_agreement
from tests.simulation.simulator import Simulator, Weather
from tests.simulation.workflows import draw


@contextmanager
def naming(trial, spec):
    try:
        yield
    except Exception as error:
        error.add_note(trial)
        error.add_note(yaml.safe_dump(spec, sort_keys=False, default_flow_style=None, width=200))
        raise


def _repeat(kind, seed):
    return f"seed {seed}; repeat it with `python -m tests.simulation.trials {seed} {seed} {kind}`"


def calm(seed):
    """Only the order is random."""
    with naming(_repeat("calm", seed), spec := draw(seed)):
        world = Simulator(spec, seed, Weather()).run()
        world.meant = check_agreement(world)
        return world


def stormy(seed):
    """Faults that can all be recovered from, so the result is still the interpreter's."""
    with naming(_repeat("stormy", seed), spec := draw(seed)):
        world = Simulator(spec, seed, Weather(faults=10)).run()
        check_agreement(world)
        return world


def wild(seed):
    """Faults past any budget. The block must still be safe, and end."""
    with naming(_repeat("wild", seed), spec := draw(seed, wild=True)):
        return Simulator(spec, seed, Weather(faults=40, wild=True)).run()


def rerun(seed):
    """A run that may break anywhere, then two reruns. What they keep must be what a new run would make."""
    pick = random.Random(seed).choice
    with naming(_repeat("rerun", seed), spec := draw(seed)):
        world, made = Simulator(spec, seed, Weather(faults=pick([0, 5]), wild=True)).run(), {}
        for run in (2, 3):
            made |= {
                instance.id: instance.result for instance in world.state.root.tasks() if instance.phase == "Succeeded"
            }
            spec = copy.deepcopy(spec)
            spec["parameters"]["faults"] = pick([0, 1])
            spec["rerun"] = {"run": run} | pick([{}, {"failed": True}, {"from": pick(list(world.state.plan.stages))}])
            if "failed" in spec["rerun"]:  # it keeps a success whatever changed, so nothing may
                spec["parameters"] = world.state.submission.spec["parameters"]
            else:
                spec["parameters"]["width"] += pick([0, 0, 0, 1])
            kept = world.folders.what_to_keep(world.state, compile_block("drawn", spec))
            world = Simulator(spec, seed, Weather(faults=pick([0, 5])), after=world, kept=kept).run()
            check_agreement(world)
            _check_first_launch_is_needed(world, made, kept)
        return world


def _check_first_launch_is_needed(world, made, kept):
    """Later ones may follow from it, but the first has to have a cause of its own."""
    launched = (world.state.instances[each.instance] for each in safety.history(world) if each.event == "Launched")
    task = next((each for each in launched if "~" not in each.id), None)
    if task and task.phase == "Succeeded" and not (task.step.queue_group or task.step.links) and task.id in kept:
        changed = task.result != made[task.id] or task.work.upstream != kept[task.id].fingerprint["upstream"]
        assert changed or kept[task.id].stale or "circle" in kept[task.id].fingerprint, f"{task.id} ran for nothing"


TRIALS = {each.__name__: each for each in (calm, stormy, wild, rerun)}

if __name__ == "__main__":
    first, last, failures = int(sys.argv[1]), int(sys.argv[2]), 0
    for seed in range(first, last + 1):
        for kind in sys.argv[3:] or TRIALS:
            try:
                TRIALS[kind](seed)
            except Exception as error:
                failures += 1
                print(traceback.format_exc() if first == last else f"{kind} {seed}: {error!r:.200}", flush=True)
    sys.exit(f"{failures} failed" if failures else 0)
