"""Sets a block's parameters, from a command line or from Python."""

from collections.abc import Mapping
from typing import Any

from pydantic import JsonValue

from skerry_model import limits
from skerry_model.compiler.block import check_block
from skerry_model.compiler.plan import Plan
from skerry_model.problems import Invalid, Problem
from skerry_model.python_values import NotJson, to_json
from skerry_model.spec.ambiguous_yaml import misreading
from skerry_model.spec.yaml_reader import read_documents
from skerry_model.values import INT64, as_json, canonical, leaves

_KINDS = {
    bool: "true or false",
    int: "a number",
    float: "a number",
    list: "a list, as in [a, b]",
    dict: "a mapping, as in {a: 1}",
}


class Typed(str):
    """A parameter's value as typed on a command line. It is text if its default is, and otherwise YAML."""


def with_parameters(name: str, spec: dict[str, Any], given: Mapping[str, object]) -> tuple[dict[str, Any], Plan]:
    """The spec with those of the parameters that it declares or reads, and its plan."""
    declared = spec.get("parameters") or {}
    if not given or not isinstance(declared, dict):
        return spec, check_block(name, spec)
    values: dict[str, JsonValue] = {}
    faults: dict[str, list[Problem]] = {}
    for key, value in given.items():
        try:
            values[key] = _parsed(key, value, declared.get(key)) if isinstance(value, Typed) else _converted(key, value)
        except Invalid as invalid:
            if key in declared or not isinstance(value, Typed):
                raise
            values[key], faults[key] = str(value), invalid.problems  # it may be meant for another block, as text
    own = set(declared)
    if given.keys() - own:
        own |= check_block(name, spec | {"parameters": declared | values}).parameters_read
    if problems := [problem for key in faults if key in own for problem in faults[key]]:
        raise Invalid(problems)
    spec = spec | {"parameters": declared | {key: values[key] for key in values if key in own}}
    return spec, check_block(name, spec)


def _parsed(name: str, text: str, default: JsonValue) -> JsonValue:
    def refuse(fault: str) -> Invalid:
        return Invalid([Problem((), fault, f"-p {name}")])

    if isinstance(default, str):
        return str(text)
    documents = list(read_documents(text.encode(errors="surrogatepass"), f"-p {name}"))
    value = documents[0].value if len(documents) == 1 else str(text)
    spellings = documents[0].spellings if len(documents) == 1 else {}
    # YAML would drop part of `a #1` or `&b c`.
    is_quoted = text.lstrip().startswith(("'", '"'))
    if not isinstance(value, list | dict) and not is_quoted and spellings.get((), [None])[0] != text.strip():
        value, spellings = str(text), {}
    if default is not None and (kind := _KINDS[type(default)]) != _KINDS.get(type(value)):
        raise refuse(f"it takes {kind}, since its default is {as_json(default):.80}, and not {str(text)!r:.80}")
    holds_text = {type(each) for _, each in leaves(default)} == {str}
    for spelling, read in spellings.values():
        if holds_text and as_json(read) != spelling:
            raise refuse(f"YAML reads {spelling:.80} as {as_json(read)}, but its default holds text; put it in quotes")
        if not isinstance(default, bool) and (fault := misreading(spelling, read)):
            raise refuse(fault)
    return value


def _converted(name: str, value: object) -> JsonValue:
    def check_length(length: int) -> None:
        if length > limits.MANIFEST_VALUES:
            raise NotJson(f"{name} holds over {limits.MANIFEST_VALUES:,} values.")

    try:
        plain = canonical(to_json(value, name, check_length))
        for path, each in leaves(plain):
            if len(path) > limits.MANIFEST_DEPTH:
                raise RecursionError
            if isinstance(each, int) and each not in INT64:
                raise NotJson(f"{name} holds {each!s:.80}, but a whole number has 64 bits. Give it as text.")
    except NotJson as error:
        raise Invalid([Problem((), str(error), "parameters")]) from None
    except RecursionError:
        raise Invalid([Problem((), f"{name} is nested over {limits.MANIFEST_DEPTH} deep.", "parameters")]) from None
    return plain
