"""CEL expressions, and text with `${{ … }}` in it."""

import functools
import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import JsonValue

from skerry_model import limits
from skerry_model.problems import suggest

_STANDARD = (
    "range size int uint double string bool bytes type dyn duration timestamp contains startsWith endsWith matches"
)
_STRINGS = "charAt format indexOf join lastIndexOf lowerAscii replace reverse split substring trim upperAscii"
_MATH = "abs ceil floor round trunc sign sqrt isFinite isInf isNaN"
_EXTENDED = frozenset([*_STRINGS.split(), *(f"math.{name}" for name in _MATH.split())])
_FUNCTIONS = _EXTENDED | {*_STANDARD.split(), "math.least", "math.greatest"}
TYPE_NAMES = frozenset(["int", "uint", "double", "string", "bool", "bytes", "list", "map", "null_type", "type"])


class ExpressionError(Exception):
    def __init__(self, source: str, fault: str) -> None:
        super().__init__(f"in `{source.strip():.300}`: {fault}")


@functools.cache
def _environment(longest_range: int, extended: bool) -> Any:
    # Loaded on first use, since many blocks have no expression.
    from cel_expr_python import cel

    def whole_numbers(count: int) -> list[int]:
        if not 0 <= count <= longest_range:
            beside = " beside map or filter" if longest_range < limits.ITEMS else ""
            raise ValueError(f"range takes 0 to {longest_range:,}{beside}, not {count:,}")
        return list(range(count))

    extensions = []
    if extended:
        from cel_expr_python.ext import ext_math, ext_strings

        extensions = [ext_math.ExtMath(), ext_strings.ExtStrings()]
    overload = cel.Overload("range_int", cel.Type.LIST, [cel.Type.INT], impl=whole_numbers)
    return cel.NewEnv(functions=[cel.FunctionDecl("range", [overload])], extensions=extensions)


class Expression:
    def __init__(self, source: str) -> None:
        from skerry_model.syntax import read_syntax

        self.source = source
        if len(source) > limits.EXPRESSION_CHARACTERS:
            raise ExpressionError(source, f"an expression may have {limits.EXPRESSION_CHARACTERS:,} characters at most")
        self._compile(limits.ITEMS, extended="math." in source)
        self.syntax = read_syntax(self._program.serialize())
        self._picks = self.syntax.picks()
        for name in sorted(self.syntax.functions - _FUNCTIONS):
            if re.fullmatch(r"[A-Za-z][\w.]*", name):
                hint = "; did you mean 'size'?" if name == "len" else suggest(name, _FUNCTIONS)
                raise ExpressionError(source, f"there is no function {name!r}{hint}")
        self._compile(
            limits.MAPPED_ITEMS if self.syntax.builds_lists else limits.ITEMS,
            extended="math." in source or bool(self.syntax.functions & _EXTENDED),
        )

    def _compile(self, longest_range: int, *, extended: bool) -> None:
        try:
            self._program = _environment(longest_range, extended).compile(self.source, disable_check=True)
        except RuntimeError as error:
            raise ExpressionError(self.source, _explain(str(error).split("\n")[0])) from None

    def evaluate(self, variables: Mapping[str, JsonValue]) -> JsonValue:
        for read, index in self._picks:
            variables = _narrowed(variables, read, variables.get(index))
        try:
            if self.syntax.multiplies:
                from skerry_model.confinement import evaluate_confined

                return evaluate_confined(self.source, variables)
            return self.evaluate_here(variables)
        except ValueError as error:
            raise ExpressionError(self.source, _explain(str(error))) from None

    def evaluate_here(self, variables: Mapping[str, JsonValue]) -> JsonValue:
        """With no cap on its cost. Raises ValueError."""
        if self.syntax.builds_lists and _longest(dict(variables)) > limits.MAPPED_ITEMS:
            raise ValueError(f"map and filter take lists of at most {limits.MAPPED_ITEMS:,}")
        try:
            found = self._program.eval(data=variables)
            if found.type().name() == "ERROR":
                raise ValueError(found.plain_value())
            value = _as_json(found.plain_value())
        except RuntimeError as error:
            raise ValueError(error) from None
        if isinstance(value, str | list | dict):
            _check_length(len(as_text(value)))
        return value


def _narrowed(value: Any, path: tuple[str, ...], index: JsonValue) -> Any:
    """CEL copies all that it is given, so the list at that path becomes a map of the one element that is used."""
    if path and isinstance(value, dict) and path[0] in value:
        return value | {path[0]: _narrowed(value[path[0]], path[1:], index)}
    found = not path and isinstance(value, list) and type(index) is int and 0 <= index < len(value)
    return {index: value[index]} if found else value


def _check_length(characters: int) -> None:
    if characters > limits.VALUE_CHARACTERS:
        raise ValueError(f"a value may have at most {limits.VALUE_CHARACTERS:,} characters, as JSON")


def _explain(fault: str) -> str:
    fault = re.sub(r"^.*?<input>:-?\d+:\d+: |^[A-Z_]+: | \[[A-Z_]+\]$", "", fault)
    if "Iteration budget exceeded" in fault:
        return "all, exists, map and filter may visit fewer than 10,000 elements in one expression"
    if "recursion limit exceeded" in fault:
        return "it is nested, or chained, over 32 deep"
    if overload := re.match(r"No matching overloads found : (.*?)\((.*)\)", fault):
        mixed = "int64" in overload[2] and "double" in overload[2]
        hint = "; convert the whole number with double()" if mixed else ""
        return f"{overload[1].strip('_')} cannot take {overload[2].replace('int64', 'int')}{hint}"
    if "Applying SELECT to non-message type" in fault:
        return "it takes a field of something that is null or no mapping"
    return fault.replace("Key not found in map : ", "there is no field ")


def _longest(value: JsonValue) -> int:
    if isinstance(value, dict | list):
        return max([len(value), *map(_longest, value.values() if isinstance(value, dict) else value)])
    return 0


def _as_json(value: object) -> JsonValue:
    if isinstance(value, list):
        return [_as_json(each) for each in value]
    if isinstance(value, dict):  # sorted, since CEL's order differs between processes
        return dict(sorted({as_text(key): _as_json(each) for key, each in value.items()}.items()))
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise ValueError(f"it gives {value!r}, which JSON cannot hold")


def as_text(value: JsonValue) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)


def joined(values: Iterable[JsonValue]) -> str:
    """The values as one text. Raises ValueError as soon as that is too long."""
    texts, length = [], 0
    for text in map(as_text, values):
        _check_length(length := length + len(text))
        texts.append(text)
    return "".join(texts)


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
