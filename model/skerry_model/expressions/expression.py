"""CEL expressions, and text with `${{ … }}` in it."""

import functools
import json
import operator
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import JsonValue

from skerry_model import limits
from skerry_model.expressions.cel_values import evaluate, into_cel, out_of_cel
from skerry_model.problems import suggest
from skerry_model.values import canonical

T = TypeVar("T")
_STANDARD = (
    "range size int uint double string bool bytes type dyn duration timestamp contains startsWith endsWith matches"
)
_STRINGS = "charAt format indexOf join lastIndexOf lowerAscii replace reverse split substring trim upperAscii"
_MATH = "abs ceil floor round trunc sign sqrt isFinite isInf isNaN"
_EXTENDED = frozenset([*_STRINGS.split(), *(f"math.{name}" for name in _MATH.split())])
_FUNCTIONS = _EXTENDED | {*_STANDARD.split(), "toJson", "math.least", "math.greatest"}
_ROUND = "; round a fraction with int()"
TYPE_NAMES = frozenset(["int", "uint", "double", "string", "bool", "bytes", "list", "map", "null_type", "type"])


class ExpressionError(Exception):
    def __init__(self, source: str, fault: str) -> None:
        super().__init__(f"in `{source.strip():.300}`: {fault}")


class Expression:
    def __init__(self, source: str) -> None:
        # Loaded on first use, since many blocks have no expression.
        from google.protobuf.message import DecodeError

        from skerry_model.expressions.cel_functions import environment
        from skerry_model.expressions.cel_rewriting import rewrite
        from skerry_model.expressions.cel_tree import Tree
        from skerry_model.expressions.syntax import read_syntax

        self.source = source
        if len(source) > limits.EXPRESSION_CHARACTERS:
            raise ExpressionError(source, f"an expression may have {limits.EXPRESSION_CHARACTERS:,} characters at most")
        try:
            tree = Tree(environment(limits.ITEMS, "math." in source).compile(source, disable_check=True).serialize())
            self.syntax = read_syntax(tree.root)
            rewrite(tree.root)
            longest_range = limits.MAPPED_ITEMS if self.syntax.builds_lists else limits.ITEMS
            extended = "math." in source or bool(self.syntax.functions & _EXTENDED)
            self._program = environment(longest_range, extended).deserialize(tree.serialise())
        except RuntimeError as error:
            raise ExpressionError(source, _explain(str(error).split("\n")[0])) from None
        except DecodeError:
            raise ExpressionError(source, "it is nested, or chained, too deep") from None
        self._picks = self.syntax.picks()
        self._reads = sorted(self.syntax.reads)
        for name in sorted(self.syntax.functions - _FUNCTIONS):
            if re.fullmatch(r"[A-Za-z][\w.]*", name):
                hint = "; did you mean 'size'?" if name == "len" else suggest(name, _FUNCTIONS)
                raise ExpressionError(source, f"there is no function {name!r}{hint}")

    def evaluate(self, variables: Mapping[str, JsonValue]) -> JsonValue:
        try:
            if self.syntax.only_read:
                with suppress(KeyError, TypeError):  # then CEL says what is missing
                    return _within_limit(canonical(_at(variables, self.syntax.only_read)))
            variables = _only(self._reads, variables)
            for read, index in self._picks:
                variables = _narrowed(variables, read, canonical(variables.get(index)))
            if self.syntax.multiplies:
                from skerry_model.expressions.subprocess_evaluator import evaluate_confined

                return evaluate_confined(self.source, variables)
            return self.evaluate_here(variables)
        except ValueError as error:
            raise ExpressionError(self.source, _explain(str(error))) from None

    def evaluate_here(self, variables: Mapping[str, JsonValue]) -> JsonValue:
        """With no cap on its cost. Raises ValueError."""
        if self.syntax.builds_lists and _longest(dict(variables)) > limits.MAPPED_ITEMS:
            raise ValueError(f"map and filter take lists of at most {limits.MAPPED_ITEMS:,}")
        return _within_limit(out_of_cel(evaluate(self._program, into_cel(dict(variables)))))


def _at(value: Any, path: tuple[str, ...]) -> Any:
    return functools.reduce(operator.getitem, path, value)


def _only(paths: list[tuple[str, ...]], value: Any) -> Any:
    """Without the fields that are on none of these paths."""
    if () in paths or not isinstance(value, dict):
        return value
    keys = dict.fromkeys(path[0] for path in paths if path[0] in value)
    return {key: _only([path[1:] for path in paths if path[0] == key], value[key]) for key in keys}


def _narrowed(value: Any, path: tuple[str, ...], index: JsonValue) -> Any:
    """CEL copies all that it is given, so the value at that path becomes a map of the one element that is used."""
    if path and isinstance(value, dict) and path[0] in value:
        return value | {path[0]: _narrowed(value[path[0]], path[1:], index)}
    in_list = isinstance(value, list) and type(index) is int and 0 <= index < len(value)
    in_map = isinstance(value, dict) and isinstance(index, str) and index in value
    return {index: value[index]} if not path and (in_list or in_map) else value


def _within_limit(value: JsonValue) -> JsonValue:
    if isinstance(value, str | list | dict):
        _check_length(len(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)))
    return value


def _check_length(characters: int) -> None:
    if characters > limits.VALUE_CHARACTERS:
        raise ValueError(f"a value may have at most {limits.VALUE_CHARACTERS:,} characters, as JSON")


def _explain(fault: str) -> str:
    fault = re.sub(r"^.*?<input>:-?\d+:\d+: |^(?:[A-Z_]+: )+| \[[A-Z_]+\]$", "", fault)
    if "Iteration budget exceeded" in fault:
        return "all, exists, map and filter may visit fewer than 10,000 elements in one expression"
    if "recursion limit exceeded" in fault:
        return "it is nested, or chained, over 32 deep"
    if overload := re.match(r"No matching overloads found : (?:\(\w+\)\.)?(.*?)\((.*)\)$", fault):
        name = {"@quotient": "/", "@loop": "a loop"}.get(overload[1], overload[1].strip("@_"))
        hint = _ROUND if "double" in overload[2] and re.search("charAt|ndexOf|substring|split|replace", name) else ""
        if name in "+-" and re.fullmatch("(duration|timestamp), (duration|timestamp)", overload[2]):
            hint = " from variables alone; put duration() or timestamp() around one of them"
        return f"{name} cannot take {overload[2].replace('int64', 'int')}{hint}"
    if "expected integer type, got double" in fault:
        return f"an index must be a whole number{_ROUND}"
    if "Applying SELECT to non-message type" in fault:
        return "it takes a field of something that is null or no mapping"
    return fault.replace("Key not found in map : ", "there is no field ")


def _longest(value: JsonValue) -> int:
    if isinstance(value, dict | list):
        return max([len(value), *map(_longest, value.values() if isinstance(value, dict) else value)])
    return 0


def bounded(values: Iterable[T]) -> Iterator[T]:
    """The parts of one value. Raises ValueError as soon as they are too long together."""
    length = 0
    for value in values:
        _check_length(length := length + len(str(value)))
        yield value


compile_expression = functools.lru_cache(maxsize=1024)(Expression)


def bare_expression(text: str) -> Expression:
    """An expression that needs no `${{ … }}`, but may have one around the whole of it."""
    first, *rest = split_text(text.strip()) if text.lstrip().startswith("${{") else [text]
    if rest:
        raise ExpressionError(text, "this gives text; write it as one expression, without ${{ … }}")
    return compile_expression(first) if isinstance(first, str) else first


def split_text(text: str) -> list[str | Expression]:
    """The literal parts of the text and its expressions, in order."""
    parts: list[str | Expression] = []
    while "${{" in text:
        literal, _, text = text.partition("${{")
        expression, text = _leading_expression(text)
        parts += [literal, expression] if literal else [expression]
    return [*parts, text] if text else parts


def _leading_expression(text: str) -> tuple[Expression, str]:
    # `}}` may also stand inside an expression, which therefore ends at the first one that completes it.
    errors = []
    for end in re.finditer(r"(?=}})", text[: limits.EXPRESSION_CHARACTERS + 2]):
        try:
            return compile_expression(text[: end.start()]), text[end.start() + 2 :]
        except ExpressionError as error:
            errors.append(error)
    limit = f"${{{{ has no closing }}}} within {limits.EXPRESSION_CHARACTERS:,} characters"
    raise errors[0] if errors else ExpressionError(text, limit)
