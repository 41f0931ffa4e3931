"""Reads a spec into its model, and says in plain words what does not fit."""

import copy
import json
import re
from typing import Any, get_args

from pydantic import BaseModel, JsonValue, ValidationError
from pydantic_core import ErrorDetails

from skerry_model.problems import FieldPath, Invalid, Problem, suggest
from skerry_model.spec.models import NAME_PATTERN, OBJECT_NAME_PATTERN, BlockSpec

_PRUNINGS = 4  # a field, then what cannot do without it
_EXPECTED = {
    "string_type": "text (quote it)",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
}
PATTERN_RULES = {
    NAME_PATTERN: "start with a letter, and use at most 63 letters, digits, '-' and '_'",
    OBJECT_NAME_PATTERN: "use lower-case letters, digits, '-' and '.', and start and end with a letter or digit",
}


def read_spec(raw: JsonValue) -> tuple[BlockSpec, list[Problem]]:
    """The spec, and its problems. Fields at fault are left out, so that the rest can still be checked."""
    if broken := re.search("[\ud800-\udfff]", text := json.dumps(raw, ensure_ascii=False)):
        near = text[max(broken.start() - 20, 0) : broken.end()]
        raise Invalid([Problem(("spec",), f"the text at {near!a} is not valid Unicode; give it as UTF-8")])
    problems: list[Problem] = []
    for _ in range(_PRUNINGS):
        try:
            return BlockSpec.model_validate(raw), problems
        except ValidationError as error:
            faults = {_path(raw, fault): fault for fault in reversed(error.errors())}
        # What is missing after the first round was taken out here.
        problems = problems or [Problem(("spec", *at), _explain(at, fault)) for at, fault in reversed(faults.items())]
        raw = copy.deepcopy(raw)
        for path in faults:
            _prune(raw, path)
    raise Invalid(problems)


def _path(raw: Any, fault: ErrorDetails) -> FieldPath:
    """The fault's place in the document, without the names of union members that pydantic adds."""
    path: FieldPath = ()
    part: Any
    for part in fault["loc"]:
        if isinstance(raw, list) and isinstance(part, str):  # templates written as a list
            part = next((i for i, each in enumerate(raw) if isinstance(each, dict) and each.get("name") == part), part)
        if not (isinstance(raw, dict) and part in raw) and not (isinstance(raw, list) and isinstance(part, int)):
            break
        raw, path = raw[part], (*path, part)
    return path


def _prune(raw: Any, path: FieldPath) -> None:
    """Takes out the nearest field that holds the fault. A stage keeps its place, so that others keep their paths."""
    trail = []
    for part in path:
        if isinstance(raw, dict) and part not in raw:  # gone with another fault
            return
        trail.append((raw, part))
        raw = raw[part]
    if path[-2:-1] == ("stages",) and isinstance(path[-1], int):
        name = "-".join(["stage", *(str(part) for part in path if isinstance(part, int))])
        trail[-1][0][path[-1]] = (raw if isinstance(raw, dict) else {}) | {"name": name}
    elif fields := [(holder, part) for holder, part in trail if isinstance(holder, dict)]:
        holder, part = fields[-1]
        del holder[part]


def _explain(path: FieldPath, fault: ErrorDetails) -> str:
    name = next((part for part in reversed(path) if isinstance(part, str)), "spec")
    subject = f"each entry of {name}" if path and isinstance(path[-1], int) else name
    value, context = fault["input"], fault.get("ctx", {})
    match fault["type"]:
        case "extra_forbidden":
            return f"unknown field {name!r}{suggest(name, _fields_at(fault['loc'][:-1]))}"
        case "missing":
            return f"the field {fault['loc'][-1]!r} is missing"
        case "literal_error":
            choices = [choice.strip("'") for choice in context["expected"].replace(" or ", ", ").split(", ")]
            return f"{subject} cannot be {value!r}{suggest(str(value), choices)}"
        case "string_pattern_mismatch":
            rule = PATTERN_RULES.get(context["pattern"], f"it must match {context['pattern']}")
            return f"{value!r:.80} cannot be used here: {rule}"
        case "too_short":
            return f"{name} is empty"
        case "value_error":
            return f"{name}: {context['error']}"
        case kind if kind in _EXPECTED:
            return f"{subject} must be {_EXPECTED[kind]}, not {value!r:.80}"
    return f"{subject} {fault['msg'].removeprefix('Input ').removeprefix('String ')}"


def _fields_at(location: FieldPath) -> list[str]:
    model: type[BaseModel] = BlockSpec
    parts = iter(location)
    for part in parts:
        for field in model.model_fields.values():
            if field.alias == part and (inner := model_in(field.annotation)):
                model = inner
                if str(field.annotation).startswith("dict"):
                    next(parts, None)  # the user's own key
                break
    return [field.alias or name for name, field in model.model_fields.items()]


def model_in(annotation: Any) -> type[BaseModel] | None:
    """The model that a field holds, alone or in a list or mapping."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(model_in, get_args(annotation))), None)
