"""Compiles `pool`, and refuses what warm workers cannot do."""

from collections.abc import Iterator

from skerry_model import limits
from skerry_model.compiler import conversions
from skerry_model.compiler.expansion import WrittenStage
from skerry_model.compiler.plan import Feed, Program, Step
from skerry_model.compiler.programs import feeds_of
from skerry_model.spec.models import BlockSpec


def compile_pool(stage: WrittenStage, block: BlockSpec) -> None:
    """For a stage with `forEach`, whose program has been compiled."""
    fan, task = stage.steps[0], stage.steps[-1]
    if not (found := stage.get("pool", fan)):
        return
    size, binder = found
    program = task.program
    if program.python is None:
        binder.complain("a pool keeps a `python` function warm; for a command or a group, use maxParallel")
        return
    if fan.max_parallel:
        binder.complain("a pool runs as many items at once as it has pods; remove maxParallel")
    if block.type == "realtime":
        binder.complain("a real-time block cannot have a pool; use maxParallel, or a batch block that depends on this")
    for need in _needs_a_pod(program):
        binder.complain(f"a stage with {need} needs pods of its own, not a pool; use maxParallel")
    for field in _differing(program, fan):
        binder.complain(f"a pool's pods are all alike, so {field} cannot differ by item; pass such values in `with`")
    fan.max_parallel = binder.value(size, conversions.count("pool", most=limits.ENGINE_PODS))
    program.pooled = True
    program.shared_inputs = [name for name, feed in program.inputs.items() if not _differs(feed, fan)]


def _needs_a_pod(program: Program) -> Iterator[str]:
    if program.kind != "process":
        yield f"`kind: {program.kind}`"
    if program.cache:
        yield "a cache"
    if program.ports:
        yield "ports"
    if program.publishes or program.subscribes:
        yield "queues"
    # A claim cannot be mounted in a pod that is already running.
    yield from (f"`storage` for its output {name!r}" for name, output in program.outputs.items() if output.storage)
    for link in (feed.link for feed in feeds_of(program) if feed.link):
        if link.target.body.program.outputs[link.output].storage:
            yield f"an input from {link.target.stage}.{link.output}, which has `storage`,"


def _differing(program: Program, fan: Step) -> Iterator[str]:
    formulas = {
        "image": program.image,
        **{f"resources.{name}": formula for name, formula in program.resources.items()},
        **{f"env.{name}": formula for name, formula in program.env.items()},
    }
    return (field for field, formula in formulas.items() if formula and fan in formula.steps)


def _differs(feed: Feed, fan: Step) -> bool:
    own = any(formula and fan in formula.steps for formula in (feed.url, feed.select))
    return own or bool(feed.initial and _differs(feed.initial, fan))
