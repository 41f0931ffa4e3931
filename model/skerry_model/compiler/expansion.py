"""Turns a spec's stages into steps, with their templates expanded."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import JsonValue

from skerry_model import limits
from skerry_model.compiler.binding import Binder, Names, constant
from skerry_model.compiler.plan import Formula, Step, StepKind
from skerry_model.problems import FieldPath, Invalid, Problem, suggest
from skerry_model.spec.models import BlockSpec, Body, Stage
from skerry_model.values import leaves

_PROGRAMS = ("command", "python", "stages", "use")
_INHERITED = {"image", "env", "resources", "pod", "supervision"}


@dataclass(frozen=True)
class Layer:
    """One place where a stage's fields are written: the stage itself, or a template that it uses."""

    body: Body
    path: FieldPath
    names: Names


@dataclass
class WrittenStage:
    """A stage's fields, wherever they were written, and its steps. The stage's own fields hide its template's."""

    layers: list[Layer]
    steps: list[Step]
    group: "WrittenStage | None"
    problems: list[Problem]

    def all(self, name: str, step: Step) -> Iterator[tuple[Any, Binder]]:
        """The field in each layer that has it, with a binder for the instances of this step."""
        written_in = step if step in self.steps else self.steps[-1]
        for layer in self.layers:
            # Beside `use`, `with` gives the template's parameters.
            if name in layer.body.model_fields_set and not (name == "with_" and layer.body.use):
                path = (*layer.path, Body.model_fields[name].alias or name)
                yield getattr(layer.body, name), Binder(step, written_in, layer.names, path, self.problems)

    def inherited(self, name: str, step: Step) -> Iterator[tuple[Any, Binder]]:
        yield from self.all(name, step)
        if self.group:
            yield from self.group.inherited(name, step)

    def get(self, name: str, step: Step) -> tuple[Any, Binder] | None:
        return next(self.all(name, step), None)


def merged(found: Iterator[tuple[Any, Binder]]) -> dict[str, tuple[Any, Binder]]:
    """The entries of several mappings. The nearest hides the rest."""
    return {key: (value, binder.at(key)) for each, binder in reversed(list(found)) for key, value in each.items()}


@dataclass
class Layout:
    spec: BlockSpec
    problems: list[Problem]
    names: Names
    root: Step = field(default_factory=lambda: Step("", "group", None, ("spec",)))
    stages: list[WrittenStage] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.names.parameters = {name: _fixed(value) for name, value in self.spec.parameters.items()}
        for index, stage in enumerate(self.spec.stages):
            self._add(Layer(stage, ("spec", "stages", index), self.names), stage, None, ())

    def _add(self, own: Layer, stage: Stage, group: WrittenStage | None, using: tuple[str, ...]) -> None:
        if len(self.stages) >= limits.STAGES:
            raise Invalid([Problem(own.path, f"a block may have at most {limits.STAGES:,} stages")])
        name = own.names.prefix + stage.name
        written = WrittenStage([own], [], group, self.problems)
        while (layer := self._template_of(written, name, using)) is not None:
            using = (*using, written.layers[-1].body.use or "")
            written.layers.append(layer)
        last = written.layers[-1]
        self._count(written)

        kinds: list[StepKind] = ["fan"] if any(each.body.for_each is not None for each in written.layers) else []
        kinds += ["loop"] if last.body.stages and any(each.body.loop for each in written.layers) else []
        parent = group.steps[-1] if group else self.root
        kinds += ["group" if last.body.stages else "task"]
        for kind in kinds:
            parent = Step(name, kind, parent, own.path)
            written.steps.append(parent)
        if stage.name in own.names.stages:
            self.problems.append(Problem((*own.path, "name"), f"there is already a stage {stage.name!r}; rename one"))
        for names in own.names.chain():
            names.stages[name.removeprefix(names.prefix)] = written.steps[0]
        self.stages.append(written)

        if sum(step.kind == "group" for step in parent.lineage[1:]) > limits.GROUP_DEPTH:
            raise Invalid([Problem(own.path, f"groups may be nested at most {limits.GROUP_DEPTH} deep")])
        for index, inner in enumerate(last.body.stages or []):
            self._add(Layer(inner, (*last.path, "stages", index), last.names), inner, written, using)

    def _count(self, written: WrittenStage) -> None:
        """Counts the stage's fields against the block's size, with those that its templates and groups give it."""
        fields = [layer.body.model_dump(exclude_unset=True, exclude={"stages"}) for layer in written.layers]
        group = written.group
        while group:
            fields += [layer.body.model_dump(exclude_unset=True, include=_INHERITED) for layer in group.layers]
            group = group.group
        values = sum(1 for each in fields for _ in leaves(each))
        self.names.count(written.layers[0].path, values=values, characters=len(str(fields)))

    def _template_of(self, written: WrittenStage, stage: str, using: tuple[str, ...]) -> Layer | None:
        layer = written.layers[-1]
        programs = [name for name in _PROGRAMS if getattr(layer.body, name) is not None]
        if len(programs) != 1:
            has = f"it has {' and '.join(programs)}" if programs else "it has none"
            self.problems.append(Problem(layer.path, f"{stage!r} needs one of command, python, stages and use: {has}"))
        if (used := layer.body.use) is None:
            return None
        if used not in self.spec.templates or used in using:
            missing = f"there is no template {used!r}{suggest(used, self.spec.templates)}"
            fault = f"the template {used!r} uses itself" if used in using else missing
            self.problems.append(Problem((*layer.path, "use"), fault))
            return None
        if len(using) >= limits.TEMPLATE_DEPTH:
            raise Invalid([Problem(layer.path, f"templates may be nested at most {limits.TEMPLATE_DEPTH} deep")])
        template = self.spec.templates[used]
        names = Names(layer.names, f"{stage}.")
        names.parameters = {name: _fixed(value) for name, value in template.parameters.items()}
        names.parameters |= {name: _argument(value, written, layer) for name, value in layer.body.with_.items()}
        return Layer(template, ("spec", "templates", used), names)


def _fixed(value: JsonValue) -> Callable[[Binder], Formula[JsonValue]]:
    return lambda _: constant(value)


def _argument(value: JsonValue, user: WrittenStage, layer: Layer) -> Callable[[Binder], Formula[JsonValue]]:
    """A template's parameter means what it did where it was written, for whichever step reads it."""
    repeats = any(each.body.for_each is not None or each.body.loop for each in user.layers)

    def bind(reader: Binder) -> Formula[JsonValue]:
        written_in = reader.step if reader.step in user.steps else user.steps[-1]
        if not repeats:  # the template's own `item` must not hide the one that its user meant
            written_in = user.steps[0]
        return replace(reader, written_in=written_in, names=layer.names).tree(value)

    return bind
