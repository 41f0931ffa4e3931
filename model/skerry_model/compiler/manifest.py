"""The ProcessingBlocks of a file, checked, with each problem traced to its line."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from skerry_model.compiler.parameters import with_parameters
from skerry_model.compiler.plan import Plan
from skerry_model.problems import FieldPath, Invalid, Problem, suggest
from skerry_model.spec.ambiguous_yaml import check_spellings
from skerry_model.spec.models import API_VERSION, KIND, OBJECT_NAME_PATTERN
from skerry_model.spec.validation import PATTERN_RULES
from skerry_model.spec.yaml_reader import Document, read_documents

_FIELDS = ("apiVersion", "kind", "metadata", "spec", "status")


@dataclass(frozen=True)
class Manifest:
    name: str
    metadata: dict[str, Any]
    spec: dict[str, Any]
    """As written, with the parameters that were set."""
    plan: Plan


def read_manifests(data: bytes, file: str, parameters: Mapping[str, object] | None = None) -> list[Manifest]:
    """Raises Invalid with the problems of all the file's blocks. Other Kubernetes objects are passed over."""
    parameters = parameters or {}
    manifests: dict[str, Manifest] = {}
    places: dict[str, tuple[Document, FieldPath]] = {}
    problems: list[Problem] = []
    for document in read_documents(data, file):
        for path, value in _blocks(document.value, ()):
            try:
                manifest = _check(value, parameters, document, path)
                if manifest.name in manifests:
                    raise Invalid([Problem(("metadata", "name"), f"there is already a block {manifest.name!r}")])
                manifests[manifest.name], places[manifest.name] = manifest, (document, path)
            except Invalid as invalid:
                problems += [_traced(problem, document, path) for problem in invalid.problems]
    if not problems:
        problems += [_traced(problem, *places[name]) for name, problem in _check_together(manifests)]
        known = {name for each in manifests.values() for name in each.spec.get("parameters") or {}}
        for name in sorted(parameters.keys() - known):
            problems.append(Problem((), f"there is no parameter {name!r}{suggest(name, known)}", file))
        if not manifests:
            problems = [Problem((), f"there is no {KIND} in this file", file, 1)]
    if problems:
        raise Invalid(sorted(problems, key=lambda problem: problem.line))
    return list(manifests.values())


def _blocks(value: Any, path: FieldPath) -> Iterator[tuple[FieldPath, Any]]:
    if isinstance(value, dict) and isinstance(value.get("items"), list) and str(value.get("kind")).endswith("List"):
        for index, each in enumerate(value["items"]):
            yield from _blocks(each, (*path, "items", index))
    elif value is not None and not _is_another_object(value):
        yield path, value


def _is_another_object(value: Any) -> bool:
    if not isinstance(value, dict) or "kind" not in value or "apiVersion" not in value:
        return False
    return value["kind"] != KIND and not str(value["apiVersion"]).startswith("skerry.")


def _check(value: Any, parameters: Mapping[str, object], document: Document, path: FieldPath) -> Manifest:
    if not isinstance(value, dict):
        raise Invalid([Problem((), f"expected a {KIND}, with apiVersion, kind, metadata and spec")])
    problems = [Problem((key,), f"unknown field {key!r}{suggest(key, _FIELDS)}") for key in value if key not in _FIELDS]
    for key, expected in (("apiVersion", API_VERSION), ("kind", KIND)):
        if value.get(key) != expected:
            problems.append(Problem((key,), f"{key} must be {expected}"))
    metadata = value.get("metadata")
    name = metadata.get("name") if isinstance(metadata, dict) else None
    if not isinstance(name, str) or len(name) > 253 or not re.fullmatch(OBJECT_NAME_PATTERN, name):
        rule = PATTERN_RULES[OBJECT_NAME_PATTERN]
        problems.append(Problem(("metadata", "name"), f"metadata.name is needed, of at most 253 characters: {rule}"))
    problems += check_spellings(document, path)
    if not isinstance(value.get("spec"), dict):
        raise Invalid([*problems, Problem(("spec",), "spec is needed, as a mapping with `stages`")])
    try:
        spec, plan = with_parameters(str(name), value["spec"], parameters)
    except Invalid as invalid:
        raise Invalid(problems + invalid.problems) from None
    if problems:
        raise Invalid(problems)
    return Manifest(str(name), value["metadata"], spec, plan)


def _check_together(manifests: dict[str, Manifest]) -> Iterator[tuple[str, Problem]]:
    try:
        TopologicalSorter({name: manifest.plan.depends_on for name, manifest in manifests.items()}).prepare()
    except CycleError as error:
        cycle = error.args[1]
        fault = f"these blocks depend on each other in a cycle: {' -> '.join(reversed(cycle))}; remove one dependency"
        yield cycle[0], Problem(("spec", "dependsOn"), fault)
    for name, manifest in manifests.items():
        for step in manifest.plan.root.walk():
            for key, feed in step.program.inputs.items():
                block, _, product = (feed.product or "").partition("/")
                if block in manifests:
                    made = [each.delivers for each in manifests[block].plan.root.children if each.delivers]
                    if product not in made:
                        fault = f"the block {block!r} has no product {product!r}{suggest(product, made)}"
                        yield name, Problem((*step.path, "inputs", key, "from"), fault)


def _traced(problem: Problem, document: Document, root: FieldPath) -> Problem:
    if problem.file:
        return problem
    path = (*root, *problem.path)
    while path not in document.lines:
        path = path[:-1]
    return replace(problem, file=document.file, line=document.lines[path])
