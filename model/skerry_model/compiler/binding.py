"""Turns the values of a spec into formulas, by binding the names in their expressions."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from pydantic import JsonValue

from skerry_model import limits
from skerry_model.compiler.plan import Formula, Link, Step, Surroundings, Variable, common_group
from skerry_model.expressions.expression import (
    TYPE_NAMES,
    Expression,
    ExpressionError,
    bare_expression,
    bounded,
    split_text,
)
from skerry_model.problems import FieldPath, Invalid, Problem, suggest
from skerry_model.values import as_text

T = TypeVar("T")
_STAGE_FIELDS = ("result", "phase", "previous", "addresses")
_LIMITS = {"expressions": "EXPRESSIONS", "values": "BLOCK_VALUES", "characters": "BLOCK_CHARACTERS"}


@dataclass
class Names:
    """The stages and parameters that one part of a spec can name: the block, or one use of a template."""

    outer: Names | None = None
    prefix: str = ""
    stages: dict[str, Step] = field(default_factory=dict)
    parameters: dict[str, Callable[[Binder], Formula[JsonValue]]] = field(default_factory=dict)
    parameters_read: set[str] = field(default_factory=set)
    accepted: bool = False
    """Of the block: whether a run has its spec already, so that it must compile whatever its values are."""
    totals: Counter[str] = field(default_factory=Counter)
    """Of the block: how much it has come to. Templates, and arguments handed from one to the next, multiply."""

    @property
    def block(self) -> Names:
        return self.outer.block if self.outer else self

    def count(self, path: FieldPath, **amounts: int) -> None:
        block = self.block
        block.totals.update(amounts)
        for unit in amounts:
            if block.totals[unit] > (limit := getattr(limits, _LIMITS[unit])) and not block.accepted:
                fault = f"with its templates expanded, a block may hold at most {limit:,} {unit}"
                raise Invalid([Problem(path, fault)])

    def chain(self) -> list[Names]:
        return [self, *(self.outer.chain() if self.outer else [])]


NOTHING_AROUND: Any = None
"""The surroundings of a formula that reads nothing of the run."""


def constant(value: T) -> Formula[T]:
    return Formula(lambda _: value)


def combine(evaluate: Callable[[Surroundings], T], parts: Iterable[Formula[Any]]) -> Formula[T]:
    parts = list(parts)
    links = tuple(link for part in parts for link in part.links)
    return Formula(evaluate, links, frozenset().union(*(part.steps for part in parts)))


@dataclass(frozen=True)
class Binder:
    """Binds the value at one path of the spec, for the instances of one step."""

    step: Step
    """The step whose instances evaluate the formula."""
    written_in: Step
    """The step whose variables it sees. For an inherited value, that is the group."""
    names: Names
    path: FieldPath
    problems: list[Problem]
    loop_test: bool = False

    def at(self, *parts: str | int) -> Binder:
        return replace(self, path=(*self.path, *parts))

    def complain(self, message: str) -> None:
        self.problems.append(Problem(self.path, message))

    def value(self, value: JsonValue, convert: Callable[[JsonValue], T]) -> Formula[T]:
        """A value that may hold `${{ … }}` anywhere."""
        return self._checked(lambda: self.tree(value), as_text(value), convert)

    def bare(self, value: JsonValue, convert: Callable[[JsonValue], T]) -> Formula[T]:
        """A value that, if it is text, is an expression even without `${{ … }}`."""
        if not isinstance(value, str):
            return self.value(value, convert)
        return self._checked(lambda: self._bind(bare_expression(value)), value, convert)

    def _checked(
        self, bind: Callable[[], Formula[JsonValue]], source: str, convert: Callable[[JsonValue], T]
    ) -> Formula[T]:
        def evaluate(around: Surroundings) -> T:
            try:
                return convert(formula.evaluate(around))
            except ValueError as error:
                raise ExpressionError(source, str(error)) from None

        bound_before = self.names.block.totals["expressions"]
        try:
            formula = bind()
        except ExpressionError as error:
            self.complain(str(error))
            return Formula(evaluate, steps=frozenset([self.step]))  # never evaluated: the block is invalid
        checked = self.folded(combine(evaluate, [formula]), reads_parameters="parameters" in source)
        if self.names.block.totals["expressions"] > bound_before and not (checked.links or checked.steps):
            self.names.count(self.path, characters=len(str(checked.evaluate(NOTHING_AROUND))))
        return checked

    def folded(self, formula: Formula[T], *, reads_parameters: bool) -> Formula[T]:
        """As a constant, if it reads nothing of the run."""
        if formula.links or formula.steps:
            return formula
        try:
            return constant(formula.evaluate(NOTHING_AROUND))
        except ExpressionError as error:
            # A condition may well keep the stage from running with these parameters.
            if not self.names.block.accepted and not (reads_parameters and self._is_conditional()):
                self.complain(str(error))
            return replace(formula, steps=frozenset([self.step]))

    def _is_conditional(self) -> bool:
        return any(step.when for step in self.step.lineage)

    def tree(self, value: JsonValue) -> Formula[JsonValue]:
        if isinstance(value, list | dict) and "${{" not in json.dumps(value):
            return constant(value)
        if isinstance(value, list):
            items = [self.tree(each) for each in value]
            return combine(lambda around: list(bounded(each.evaluate(around) for each in items)), items)
        if isinstance(value, dict):
            entries: Formula[Any] = self.tree(list(value.values()))
            return combine(lambda around: dict(zip(value, entries.evaluate(around), strict=True)), [entries])
        if not isinstance(value, str) or "${{" not in value:
            return constant(value)
        parts = [constant(part) if isinstance(part, str) else self._bind(part) for part in split_text(value)]
        if len(parts) == 1:
            return parts[0]
        return combine(lambda around: "".join(bounded(as_text(part.evaluate(around)) for part in parts)), parts)

    def _bind(self, expression: Expression) -> Formula[JsonValue]:
        self.names.count(self.path, expressions=1)
        variables: dict[str, Any] = {}
        try:
            for read in sorted(expression.syntax.reads):
                if read[0] == "parameters":
                    probed = read[:2] in expression.syntax.probes
                    variables.setdefault("parameters", {}).update(self._parameters(read[1:2], probed))
                elif read[0] == "stages":
                    fields = self._stage_fields(read[1:])
                    variables.setdefault("stages", {}).setdefault(read[1], {}).update(fields)
                elif read[0] not in TYPE_NAMES or read[0] in self._variables():
                    variables[read[0]] = self._variable(read[0])
        except LookupError as error:
            raise ExpressionError(expression.source, self._subtraction(expression.source) or error.args[0]) from None
        return combine(lambda around: expression.evaluate(_evaluated(variables, around)), _formulas(variables))

    def _subtraction(self, source: str) -> str | None:
        for owner, name in re.findall(r"\b(stages|parameters)\.(\w+(?:-\w+)+)", source):
            if any(name in getattr(names, owner) for names in self.names.chain()):
                return f'{owner}.{name} is a subtraction; write {owner}["{name}"]'
        return None

    def _parameters(self, wanted: tuple[str, ...], may_be_absent: bool) -> dict[str, Formula[JsonValue]]:
        owners = {name: names for names in reversed(self.names.chain()) for name in names.parameters}
        if wanted and wanted[0] not in owners and not may_be_absent:
            raise LookupError(f"there is no parameter {wanted[0]!r}{suggest(wanted[0], owners)}")
        found = {name: owners[name] for name in wanted or owners if name in owners}
        for name, names in found.items():
            names.parameters_read.add(name)
        return {name: names.parameters[name](self) for name, names in found.items()}

    def _variables(self) -> dict[str, tuple[Step, Variable]]:
        visible: dict[str, tuple[Step, Variable]] = {}
        for step in self.written_in.lineage if self.loop_test else self.written_in.lineage[:-1]:
            if step.kind == "fan":
                visible |= {"item": (step, "item"), step.item_name: (step, "item"), "index": (step, "index")}
            elif step.kind == "loop":
                visible["iteration"] = (step, "iteration")
        return visible

    def _variable(self, name: str) -> Formula[JsonValue]:
        visible = self._variables()
        if name in visible:
            step, variable = visible[name]
            return Formula(lambda around: around.variable(step, variable), steps=frozenset([step]))
        if name in ("item", "index", "iteration"):
            raise LookupError(f"{name} exists only inside a {'loop' if name == 'iteration' else 'forEach'}")
        if any(name in names.parameters for names in self.names.chain()):
            raise LookupError(f"{name!r} means nothing here; did you mean parameters.{name}?")
        raise LookupError(f"{name!r} means nothing here{suggest(name, ['parameters', 'stages', *visible])}")

    def _stage_fields(self, read: tuple[str, ...]) -> dict[str, Formula[JsonValue]]:
        if not read:
            raise LookupError('name the stage outright, as in stages.NAME or stages["NAME"]')
        target = self.stage(read[0])
        if read[1:] and read[1] not in _STAGE_FIELDS:
            raise LookupError(f"a stage has no {read[1]!r}{suggest(read[1], _STAGE_FIELDS)}")
        return {name: self._stage_field(target, name) for name in read[1:2] or ("result", "phase")}

    def _stage_field(self, target: Step, name: str) -> Formula[JsonValue]:
        if name == "addresses":
            ready = self.link(target, kind="addresses")
            if ready.anchor is not target or target.kind != "task":
                raise LookupError(f"{target.stage!r} is a group, or has many instances here, so it has no one address")
            return Formula(lambda around: around.addresses(ready), (ready,))
        link = self.link(target, kind="result" if name == "result" else "phase", previous=name == "previous")
        return Formula(lambda around: around.phase(link) if name == "phase" else around.result(link), (link,))

    def stage(self, name: str) -> Step:
        for names in self.names.chain():
            if name in names.stages:
                return names.stages[name]
        known = {each: step for names in reversed(self.names.chain()) for each, step in names.stages.items()}
        # A stage inside a template is USER.NAME from outside, or just NAME if that is unambiguous.
        matches = [step for each, step in known.items() if each.endswith(f".{name}")]
        if len(matches) > 1:
            raise LookupError(f"{name!r} could be {' or '.join(step.stage for step in matches)}; name one in full")
        if not matches:
            raise LookupError(f"there is no stage {name!r}{suggest(name, known)}")
        return matches[0]

    def link(self, target: Step, *, previous: bool = False, **details: Any) -> Link:
        reader = self.step.children[0] if self.loop_test else self.step
        inside = self.loop_test and reader in target.lineage
        group = reader if inside else common_group(self.step, target)
        loop = next((step for step in reversed(group.lineage) if step.kind == "loop"), None)
        if previous and loop is None:
            raise LookupError(f"`previous` needs a loop around both this stage and {target.stage!r}")
        return Link(target, target.anchor_in(group), path=self.path, previous_of=loop if previous else None, **details)


def _evaluated(tree: Mapping[str, Any], around: Surroundings) -> dict[str, JsonValue]:
    return {
        key: each.evaluate(around) if isinstance(each, Formula) else _evaluated(each, around)
        for key, each in tree.items()
    }


def _formulas(tree: Mapping[str, Any]) -> list[Formula[Any]]:
    return [found for each in tree.values() for found in ([each] if isinstance(each, Formula) else _formulas(each))]
