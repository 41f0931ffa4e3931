"""Compiles what a task runs: its program, engine, inputs and outputs."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import JsonValue
from pydantic.alias_generators import to_camel

from skerry_model import limits, units
from skerry_model.compiler import conversions
from skerry_model.compiler.binding import NOTHING_AROUND, Binder, combine
from skerry_model.compiler.expansion import WrittenStage, merged
from skerry_model.compiler.plan import Feed, Formula, Program, Step, Surroundings
from skerry_model.engine import Cache, Glob
from skerry_model.expressions.expression import ExpressionError, bounded
from skerry_model.problems import suggest
from skerry_model.spec.models import OBJECT_NAME_PATTERN, BlockSpec, Engine, Input, Origin

_COUNTS = {"workers": "dask", "ranks": "mpi", "ranks_per_pod": "mpi"}
_OWN_VARIABLES = {f"SKERRY_{name}" for name in ("BLOCK", "STAGE", "ATTEMPT", "INDEX", "HOST", "QUEUES", "CACHE_URL")}
_FUNCTION = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*:[^\W\d]\w*")


def compile_outputs(stage: WrittenStage) -> None:
    task = stage.steps[-1]
    inputs = merged(stage.all("inputs", task))
    for name, (output, binder) in merged(stage.all("outputs", task)).items():
        task.program.outputs[name] = output
        if output.copy_of is not None and output.copy_of not in inputs:
            binder.at("copyOf").complain(f"there is no input {output.copy_of!r}{suggest(output.copy_of, inputs)}")


def compile_program(stage: WrittenStage, block: BlockSpec, at_block: Binder) -> None:
    task = stage.steps[-1]
    program = task.program
    if found := stage.get("command", task):
        words = list(_words(*found))
        command = _command([_argument(*word) for word in words])
        program.command = found[1].folded(command, reads_parameters="parameters" in str(found[0]))
        program.has_globs = any(isinstance(value, dict) for value, _ in words)
        if found := stage.get("with_", task):
            found[1].complain("`with` is for a python function or a template; give a command its arguments in the list")
    if found := stage.get("python", task):
        program.python = found[0]
        if not _FUNCTION.fullmatch(found[0]):
            found[1].complain(f"python takes module:function, not {found[0]!r}")
    for name, (value, binder) in merged(stage.all("with_", task)).items():
        program.arguments[name] = binder.value(value, conversions.anything)
    for name, (value, binder) in merged(stage.inherited("env", task)).items():
        program.env[name] = binder.value(value, conversions.text)
        if not re.fullmatch(r"[A-Za-z_][\w.-]*", name, re.ASCII) or value is None:
            binder.complain(f"{name!r} needs a value, and a name of letters, digits and '_'")
        elif name in _OWN_VARIABLES or name.startswith(("SKERRY_KAFKA_", "SKERRY_REPORT_", "SKERRY_PORT_")):
            binder.complain(f"Skerry sets {name} itself; choose another name")
    image, binder = next(stage.inherited("image", task), (block.image, replace(at_block, step=task).at("image")))
    program.image = binder.value(image, conversions.name("image"))
    for name, (value, binder) in merged(stage.inherited("resources", task)).items():
        program.resources[name] = binder.value(value, units.millicpus if name == "cpu" else units.whole)
        if name not in ("cpu", "memory") and "/" not in name:
            binder.complain(f"unknown resource {name!r}; use cpu, memory, or a full name such as nvidia.com/gpu")
    if found := next(stage.inherited("pod", task), None):
        program.pod = found[0].model_dump(exclude_defaults=True)
    if found := stage.get("engine", task):
        _compile_engine(program, *found)
    for name, (source, binder) in merged(stage.all("inputs", task)).items():
        program.inputs[name] = _input(source, binder)
    for index, name in enumerate(program.cache.inputs if program.cache else ()):
        if found and name not in program.inputs:
            found[1].at("cache", "inputs", index).complain(f"there is no input {name!r}{suggest(name, program.inputs)}")
    for name, (output, binder) in merged(stage.all("outputs", task)).items():
        if output.size is not None:
            program.sizes[name] = binder.at("size").value(output.size, units.whole)
        if output.storage and output.size is None:
            binder.at("storage").complain("`storage` makes a claim, which needs a `size`")
        if sum(map(bool, (output.storage, output.copy_of, output.keep))) > 1:
            binder.complain("an output takes only one of storage, copyOf and keep")
    for name, (port, binder) in merged(stage.all("ports", task)).items():
        program.ports[name] = binder.at("port").value(port.port, partial(conversions.port, port.protocol))
    for direction in ("publishes", "subscribes"):
        for queues, binder in stage.all(direction, task):
            for index, name in enumerate(queues):
                if name not in block.queues:
                    binder.at(index).complain(f"spec.queues has no {name!r}{suggest(name, block.queues)}")
                elif name not in getattr(program, direction):
                    getattr(program, direction).append(name)


def formulas_of(program: Program) -> Iterator[Formula[Any]]:
    for mapping in (program.arguments, program.env, program.counts, program.resources, program.sizes, program.ports):
        yield from mapping.values()
    yield from filter(None, [program.command, program.image])
    for feed in feeds_of(program):
        yield from filter(None, [feed.url, feed.select])


def feeds_of(program: Program) -> Iterator[Feed]:
    return (each for feed in program.inputs.values() for each in (feed, feed.initial) if each)


def _words(written: list[JsonValue], binder: Binder) -> Iterator[tuple[JsonValue, Binder]]:
    for index, each in enumerate(written):
        yield from _words(each, binder.at(index)) if isinstance(each, list) else [(each, binder.at(index))]


def _argument(value: JsonValue, binder: Binder) -> Formula[list[str | Glob]]:
    if isinstance(value, dict) and list(value) == ["glob"]:
        return binder.value(value["glob"], lambda pattern: [conversions.glob(pattern)])
    if value is None or isinstance(value, dict):
        binder.complain(f"an argument is text, a number or {{glob: PATTERN}}, not {value!r:.80}; put it in quotes")
    return binder.value(value, conversions.arguments)


def _command(words: list[Formula[list[str | Glob]]]) -> Formula[list[str | Glob]]:
    def evaluate(around: Surroundings) -> list[str | Glob]:
        try:
            command = list(bounded(argument for word in words for argument in word.evaluate(around)))
        except ValueError as error:
            raise ExpressionError("command", str(error)) from None
        if not command or command[0] == "":
            raise ExpressionError("command", "a command starts with its program's name, which cannot be empty")
        return command

    return combine(evaluate, words)


def _compile_engine(program: Program, engine: Engine, binder: Binder) -> None:
    if engine.kind == "stream" and program.command:
        binder.at("kind").complain("a stream engine runs the flow that a `python` function returns, not a command")
    program.kind, program.dashboard = engine.kind, engine.dashboard
    if engine.dashboard and engine.kind != "dask":
        binder.at("dashboard").complain("dashboard needs `kind: dask`")
    program.cache = Cache(inputs=engine.cache.inputs) if engine.cache else None
    for name, kind in _COUNTS.items():
        if (value := getattr(engine, name)) is not None:
            written = to_camel(name)
            program.counts[name] = binder.at(written).value(value, conversions.count(written, most=limits.ENGINE_PODS))
            if kind != engine.kind:
                binder.at(written).complain(f"{written} needs `kind: {kind}`")


def _input(source: Input, binder: Binder) -> Feed:
    feed = _feed(source, binder, optional=source.optional, previous=source.previous)
    if source.previous and (source.from_ is None or feed.product):
        binder.at("previous").complain("`previous` needs `from`, naming a stage of the loop")
    if source.initial is None:
        return feed
    if not source.previous:
        binder.at("initial").complain("`initial` needs `previous: true`")
    loop = feed.link.previous_of if feed.link else None
    return replace(feed, initial=_feed(source.initial, binder.at("initial"), optional=source.optional, first_of=loop))


def _feed(origin: Origin, binder: Binder, *, optional: bool, **timing: Any) -> Feed:
    select = None if origin.select is None else binder.at("select").value(origin.select, conversions.subfolder)
    feed = Feed(optional, select=select)
    if (origin.url is None) == (origin.from_ is None):
        binder.complain("an input needs one of url and from")
        return feed
    if origin.url is not None:
        return replace(feed, url=binder.at("url").value(origin.url, conversions.name("url")))
    binder = binder.at("from")
    try:
        formula = binder.value(origin.from_, conversions.name("from"))
        if formula.links or formula.steps:
            raise LookupError("`from` must be known before the run, so it can read only parameters")
        reference = formula.evaluate(NOTHING_AROUND)
        block, _, name = reference.rpartition("/")
        stage, _, output = name.rpartition(".")
        if not stage or (block and not re.fullmatch(OBJECT_NAME_PATTERN, block)):
            raise LookupError(f"`from` takes STAGE.OUTPUT or BLOCK/STAGE.OUTPUT, not {reference!r}")
        if block:
            return replace(feed, product=reference)
        producer = _producer(binder.stage(stage), output)
        link = binder.link(producer, kind="data", output=output, select=select, optional=optional, **timing)
        return replace(feed, link=link)
    except LookupError as error:
        binder.complain(error.args[0])
        return feed


def _producer(stage: Step, output: str) -> Step:
    """The stage that writes the output. A group stands for its only stage with one of that name."""
    tasks = [task for task, name in stage.outputs() if name == output]
    if not tasks:
        raise LookupError(f"{stage.stage!r} has no output {output!r}{suggest(output, {n for _, n in stage.outputs()})}")
    if len(tasks) > 1:
        raise LookupError(f"{' and '.join(task.stage for task in tasks)} each write {output!r}; name one")
    return tasks[0].outermost
