"""Compiles when a stage runs: its links, join, condition, fan-out, loop and supervision."""

from dataclasses import replace
from typing import Any

from skerry_model import units
from skerry_model.compiler import conversions
from skerry_model.compiler.binding import Binder, constant
from skerry_model.compiler.expansion import WrittenStage
from skerry_model.compiler.plan import Formula, Link, Step
from skerry_model.compiler.pools import compile_pool
from skerry_model.compiler.programs import feeds_of, formulas_of
from skerry_model.spec.models import BlockSpec, Loop, Supervision

_DEFAULT_ITERATIONS = 100
_RESERVED = ("parameters", "stages", "index", "iteration", "math")


def compile_condition(stage: WrittenStage) -> None:
    outer = stage.steps[0]
    instance = stage.steps[1] if outer.kind == "fan" else outer
    if outer.kind == "fan" and (found := stage.get("as_", outer)):
        outer.item_name = found[0]
        if found[0] in _RESERVED:
            found[1].complain(f"{found[0]!r} already has a meaning; choose another name")
    if found := stage.get("when", instance):
        when = found[1].bare(found[0], conversions.truth)
        (instance if outer in when.steps else outer).when = when


def compile_flow(stage: WrittenStage, block: BlockSpec) -> None:
    outer, body = stage.steps[0], stage.steps[-1]
    instance = stage.steps[1] if outer.kind == "fan" else outer
    if outer.kind == "fan":
        _compile_fan(stage, outer)
        compile_pool(stage, block)
    if instance.kind == "loop" and (found := stage.get("loop", instance)):
        _compile_loop(instance, *found)
    if found := stage.get("timeout", instance):
        instance.timeout = found[1].value(found[0], _timeout)
    for supervision, binder in reversed(list(stage.all("supervision", body))):
        supervise(body, supervision, binder)

    formulas: list[Formula[Any] | None] = [*formulas_of(body.program), instance.when, instance.timeout]
    formulas += [outer.when, outer.items, outer.max_parallel, outer.min_succeeded, instance.max_iterations]
    links = [link for formula in formulas if formula for link in formula.links]
    if instance.test:
        links += [link for link in instance.test.links if instance not in link.target.lineage[:-1]]
    links += [feed.link for feed in feeds_of(body.program) if feed.link]
    links += _control_links(stage, outer)
    # A fan waits for what all its instances need. They wait for their own part of what they select.
    outer.links = instance.links = links
    if found := stage.get("join", outer):
        outer.join = instance.join = _join(found[0], found[1], links)


def _timeout(value: object) -> float:
    if (seconds := units.seconds(value)) <= 0:
        raise ValueError("a timeout must be longer than nothing")
    return seconds


def _compile_fan(stage: WrittenStage, fan: Step) -> None:
    if found := stage.get("for_each", fan):
        fan.items = found[1].bare(found[0], conversions.items)
    if found := stage.get("max_parallel", fan):
        fan.max_parallel = found[1].value(found[0], conversions.count("maxParallel"))
    if found := stage.get("min_succeeded", fan):
        fan.min_succeeded = found[1].value(found[0], conversions.count("minSucceeded", least=0))


def _compile_loop(step: Step, loop: Loop, binder: Binder) -> None:
    step.tests_before = loop.while_ is not None
    step.fails_on_limit = loop.on_limit == "fail"
    test = loop.while_ if step.tests_before else loop.until
    if test is not None:
        at_test = replace(binder, loop_test=True).at("while" if step.tests_before else "until")
        step.test = at_test.bare(test, conversions.truth)
    if loop.while_ is not None and loop.until is not None:
        binder.complain("a loop takes `while` or `until`, not both")
    if test is None and loop.max_iterations is None:
        binder.complain("a loop needs `until`, `while` or `maxIterations`")
    step.max_iterations = constant(_DEFAULT_ITERATIONS)
    if loop.max_iterations is not None:
        convert = conversions.count("maxIterations", least=0)
        step.max_iterations = binder.at("maxIterations").value(loop.max_iterations, convert)


def _control_links(stage: WrittenStage, outer: Step) -> list[Link]:
    links = []
    for entries, binder in stage.all("after", outer):
        for index, after in enumerate(entries):
            try:
                link = binder.at(index).link(binder.stage(after.stage), kind="control", outcome=after.outcome)
                if after.outcome != "Succeeded" and link.anchor is not link.target:
                    raise LookupError(f"{after.stage!r} ends once for each pass of {link.anchor.stage!r}; name that")
            except LookupError as error:
                binder.at(index).complain(error.args[0])
                continue
            links.append(link)
            if after.outcome == "Failed":
                link.anchor.caught = True
                outer.catches.append(link)
    return links


def _join(join: Any, binder: Binder, links: list[Link]) -> Any:
    linked = len({link.target for link in links if link.kind != "phase" and link.first_of is None})
    if join in ("all", "active"):
        return join
    if join != "any" and (type(join) is not int or join < 1):
        binder.complain(f"join takes all, any, active or a number from 1, not {join!r:.80}")
    elif (needed := 1 if join == "any" else join) > linked:
        binder.complain(f"join asks for {needed} of its links, but it is linked to {linked} stages")
    else:
        return needed
    return "all"


def supervise(step: Step, written: Supervision, binder: Binder) -> None:
    """Overrides the step's supervision with the settings that are written."""
    settings = {name: getattr(written, name) for name in written.model_fields_set}
    step.supervision = step.supervision.model_copy(update=settings | {"rules": written.rules + step.supervision.rules})
    if written.strategy == "allForOne" and step.kind == "task" and step.is_outermost:
        binder.at("strategy").complain("allForOne restarts stages together, so write it on a group, forEach or block")
    for name, hook in (("beforeRestart", written.before_restart), ("afterRestart", written.after_restart)):
        if any("${{" in argument or "\0" in argument for argument in hook or ()):
            binder.at(name).complain(f"{name} takes plain text, with no expression or NUL; pass values in `env`")
    for index, rule in enumerate(written.rules):
        at_rule = binder.at("rules", index)
        if rule.action == "resume" and {"Lost", "Preempted", "CannotStart"} & set(rule.causes):
            at_rule.complain("an attempt that was lost, preempted or never started cannot be resumed; use restart")
        if rule.memory_factor and (rule.action != "restart" or (rule.causes and "OutOfMemory" not in rule.causes)):
            at_rule.complain("memoryFactor needs `action: restart` and the cause OutOfMemory")


def inherit_supervision(stage: WrittenStage) -> None:
    group = stage.steps[0].parent
    assert group is not None
    stage.steps[-1].supervision = group.supervision.model_copy(update={"rules": [], "strategy": "oneForOne"})
