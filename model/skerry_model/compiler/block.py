"""Checks a spec and compiles it into a plan."""

import functools
import json
import sys
from collections.abc import Iterator
from decimal import Decimal

from pydantic import JsonValue

from skerry_model.compiler.binding import Binder, Names
from skerry_model.compiler.control_flow import compile_condition, compile_flow, inherit_supervision, supervise
from skerry_model.compiler.cycles import check_addresses, check_cycles, find_queue_groups
from skerry_model.compiler.expansion import Layout, WrittenStage
from skerry_model.compiler.plan import DELIVERING, Feed, Plan, Program, Step
from skerry_model.compiler.programs import compile_outputs, compile_program, feeds_of
from skerry_model.compiler.queues import check_queues
from skerry_model.problems import Invalid, Problem, suggest
from skerry_model.spec.models import Template
from skerry_model.spec.validation import read_spec
from skerry_model.storage import StorageOptions
from skerry_model.values import INT64, canonical, leaves

_NOT_FOR_GROUPS = ("engine", "inputs", "outputs", "publishes", "subscribes", "ports", "with_")
_ONLY_WITH_FOR_EACH = ("as_", "max_parallel", "pool", "min_succeeded")


def check_block(name: str, raw: JsonValue) -> Plan:
    """The plan of a spec that is offered for a run. Raises Invalid, with every problem that can be found."""
    return _compile(name, json.dumps(raw), accepted=False)


def compile_block(name: str, raw: JsonValue) -> Plan:
    """The plan of a spec that was accepted, perhaps by another release. A faulty value fails only its own stage."""
    try:
        return check_block(name, raw)
    except Invalid:
        return _compile(name, json.dumps(raw), accepted=True)


@functools.lru_cache(maxsize=1)  # a block is compiled when it is read, when it is submitted and when it starts
def _compile(name: str, text: str, *, accepted: bool) -> Plan:
    raw = canonical(json.loads(text, parse_int=_whole_or_real))
    spec, shape_problems = read_spec(raw)
    problems = [] if accepted else list(_check_numbers(raw))
    layout = Layout(spec, problems, Names(accepted=accepted))
    root = layout.root
    at_block = Binder(root, root, layout.names, ("spec",), problems)
    if spec.supervision:
        supervise(root, spec.supervision, at_block.at("supervision"))
    for stage in layout.stages:
        compile_outputs(stage)
    for stage in layout.stages:
        inherit_supervision(stage)
        compile_condition(stage)
        if stage.steps[-1].kind == "task":
            compile_program(stage, spec, at_block)
        compile_flow(stage, spec)
        _check_placement(stage)
    if not problems:
        for stage in layout.stages:
            _check_arguments_are_read(stage)
    problems += find_queue_groups(root, spec)
    problems += [*check_queues(root, spec), *check_addresses(root), *check_cycles(root)]

    stages = {stage.steps[0].stage: stage.steps[0] for stage in layout.stages}
    products = [feed.product for step in root.walk() for feed in feeds_of(step.program) if feed.product]
    depends_on = list(dict.fromkeys(spec.depends_on + [product.partition("/")[0] for product in products]))
    if name in depends_on:
        at_block.at("dependsOn").complain("a block cannot depend on itself")
    if spec.finish and spec.type != "realtime":
        at_block.at("finish").complain("only a real-time block can be finished; a batch block ends by itself")
    if spec.rerun and (start := spec.rerun.from_) is not None and start not in stages:
        at_block.at("rerun", "from").complain(f"there is no stage {start!r}{suggest(start, stages)}")
    if problems or shape_problems:
        raise Invalid(shape_problems + [each for each in problems if not _follows(each, shape_problems)])
    _add_deliveries(at_block, stages)
    return Plan(spec, root, stages, depends_on, layout.names.parameters_read)


def _whole_or_real(digits: str) -> int | float:
    """Kubernetes prints a real number below 1e21 with no exponent."""
    whole = int(digits)
    return whole if whole in INT64 or Decimal(repr(float(digits))) != whole else float(digits)


def _check_numbers(raw: JsonValue) -> Iterator[Problem]:
    """Kubernetes rounds a whole number of over 64 bits, and only its length then distinguishes it from a real one."""
    for path, value in leaves(raw, ("spec",)):
        is_long = isinstance(value, int | float) and INT64.stop <= abs(value) < 1e21 and value != INT64.start
        if is_long and len(Decimal(str(value)).normalize().as_tuple().digits) > sys.float_info.dig:
            yield Problem(path, f"{value} is over 64 bits, so Kubernetes rounds it; put it in quotes")


def check_storage(plan: Plan, offered: StorageOptions) -> Iterator[Problem]:
    """What only the cluster knows: whether it has the storage that the outputs name."""
    for task, output in plan.root.outputs():
        if (name := task.program.outputs[output].storage) and name not in offered.classes:
            fault = f"the chart's storage.classes has no {name!r}{suggest(name, offered.classes)}"
            yield Problem((*task.path, "outputs", output, "storage"), fault)


def _follows(problem: Problem, causes: list[Problem]) -> bool:
    """Whether it may only be the echo of a field that was left out for being at fault."""
    return any(problem.path == cause.path[:-1] or problem.path == cause.path for cause in causes)


def _check_placement(stage: WrittenStage) -> None:
    outer, body = stage.steps[0], stage.steps[-1]
    misplaced: dict[str, str] = {}
    if body.kind == "group":
        misplaced |= dict.fromkeys(_NOT_FOR_GROUPS, "belongs on a stage inside the group")
    else:
        misplaced["loop"] = "belongs on a group; put this stage inside one, under `stages`"
    if outer.kind != "fan":
        misplaced |= dict.fromkeys(_ONLY_WITH_FOR_EACH, "needs forEach")
    for name, fault in misplaced.items():
        for _, binder in stage.all(name, body):
            binder.complain(f"`{binder.path[-1]}` {fault}")
    for name in ("for_each", "loop", "when"):
        for _, binder in list(stage.all(name, body))[:-1]:
            binder.complain(f"the template already has `{binder.path[-1]}`; put this stage in a group that has yours")


def _check_arguments_are_read(stage: WrittenStage) -> None:
    for user, template in zip(stage.layers, stage.layers[1:], strict=False):
        assert isinstance(template.body, Template)
        known = template.names.parameters_read | set(template.body.parameters)
        for name in sorted(user.body.with_.keys() - known):
            fault = f"the template {user.body.use!r} never reads parameters.{name}{suggest(name, known)}"
            stage.problems.append(Problem((*user.path, "with", name), fault))


def _add_deliveries(at_block: Binder, stages: dict[str, Step]) -> None:
    """Each product gets a task that reads it as any consumer would."""
    root = at_block.step
    for task, output in list(root.outputs()):
        if task.program.outputs[output].product:
            product = f"{task.stage}.{output}"
            step = Step(DELIVERING + product, "task", root, task.path, delivers=product)
            binder = Binder(step, step, at_block.names, task.path, [])
            step.links = [binder.link(stages[task.stage], kind="data", output=output)]
            step.program = Program(inputs={"product": Feed(optional=False, link=step.links[0])})
