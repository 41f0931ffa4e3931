"""Reads YAML as kubectl does, keeping the line of every value."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal

import yaml
from pydantic import JsonValue

from skerry_model import limits
from skerry_model.problems import FieldPath, Invalid, Problem
from skerry_model.values import INT64, canonical_number

_MEANINGS: dict[str, JsonValue] = {"y yes on true": True, "n no off false": False, "null ~ ": None}
_WORDS = {
    spelling: value
    for words, value in _MEANINGS.items()
    for word in words.split(" ")
    for spelling in (word, word.capitalize(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0[xX]0*[0-9a-fA-F]{1,16}|0[bB]0*[01]{1,64}|0[oO]0*[0-7]{1,22}|\d{1,18})", re.ASCII)
_OCTAL = re.compile(r"[-+]?0+[0-7]{1,22}")
_FLOAT = re.compile(r"[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?", re.ASCII)
_FALSE_SPACE = re.compile("(^-?|:)\xa0")
_NO_BREAK = "a no-break space, as copied from a web page, is no space to YAML; replace it with a plain one"
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_UNTAGGED = "?"
_STANDARD_TAG = "tag:yaml.org,2002:"
_JSON_OPENING = re.compile(r"\s*(?={)")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')


class _Loader(yaml.CBaseLoader):
    def resolve(self, kind: object, value: object, implicit: object) -> str:
        return _UNTAGGED


@dataclass
class Document:
    file: str
    value: JsonValue = None
    lines: dict[FieldPath, int] = field(default_factory=dict)
    spellings: dict[FieldPath, tuple[str, JsonValue]] = field(default_factory=dict)
    """How each number, truth value and null was written, and what it was read as."""
    _expanded: Counter[str] = field(default_factory=Counter)
    """How many values and characters the file has come to so far."""

    def read(self, node: yaml.Node, path: FieldPath) -> JsonValue:
        self.lines.setdefault(path, _line(node))
        self._count(node)
        if len(path) > limits.MANIFEST_DEPTH:
            raise self._refuse(node, f"values are nested over {limits.MANIFEST_DEPTH} deep")
        if isinstance(node, yaml.SequenceNode):
            return [self.read(each, (*path, index)) for index, each in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path, merged=0, hidden=set())
        value = self._scalar(node)
        if not isinstance(value, str):
            self.spellings[path] = node.value, value
        return value

    def _count(self, node: yaml.Node, values: int = 1) -> None:
        self._expanded["values"] += values
        self._expanded["characters"] += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        for unit, limit in (("values", limits.MANIFEST_VALUES), ("characters", limits.EXPANDED_CHARACTERS)):
            if self._expanded[unit] > limit:
                raise self._refuse(node, f"with its aliases expanded, it holds over {limit:,} {unit}")

    def _mapping(self, node: yaml.Node, path: FieldPath, merged: int, hidden: set[str]) -> dict[str, JsonValue]:
        """Leaves out the `hidden` keys, which a mapping that merges this one has already, and adds its own to them."""
        if not isinstance(node, yaml.MappingNode) or merged > limits.MANIFEST_DEPTH:
            raise self._refuse(node, "<< takes a mapping or a list of them, and none may hold itself")
        keys: set[str] = set()
        entries: dict[str, JsonValue] = {}
        for key_node, value in sorted(node.value, key=lambda pair: _is_merge(pair[0])):
            if _is_merge(key_node):
                for each in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    self._count(each)
                    entries |= self._mapping(each, path, merged + 1, hidden)
                continue
            key = self._key(key_node)
            if ":" in key and node.flow_style and not getattr(key_node, "style", None) and value.value == "":
                raise self._refuse(key_node, f"YAML reads all of {key:.80} as a key; put a space after the colon")
            if key in keys:
                raise self._refuse(key_node, f"the key {key!r} appears twice; remove one")
            keys.add(key)
            self._count(key_node, values=key in hidden)
            if key not in hidden:
                hidden.add(key)
                self.lines.setdefault((*path, key), _line(key_node))
                entries[key] = self.read(value, (*path, key))
        return entries

    def _key(self, node: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise self._refuse(node, "a key must be text; inside { } or [ ], put quotes around ${{ … }}")
        key = self._scalar(node)
        if str(key) != node.value or isinstance(key, bool) or key is None:
            raise self._refuse(node, f"kubectl reads the key {node.value} as {str(key).lower()}; put it in quotes")
        return str(key)

    def _scalar(self, node: yaml.Node) -> JsonValue:
        text: str = node.value
        if getattr(node, "style", None) or node.tag.endswith(":str"):
            return text
        if text in _WORDS:
            return _WORDS[text]
        if _FALSE_SPACE.search(text):
            raise self._refuse(node, f"{_NO_BREAK}, or put the text in quotes")
        if _NOT_FINITE.fullmatch(text):
            raise self._refuse(node, f"Kubernetes cannot store {text}; put it in quotes")
        digits = text if text.startswith("_") else text.replace("_", "")
        if _OCTAL.fullmatch(digits):
            return int(digits, 8)
        if _INTEGER.fullmatch(digits):
            return int(digits) if digits.lstrip("+-").isdigit() else int(digits, 0)
        if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
            whole = int(Decimal(digits)) if digits.lstrip("+-").isdigit() else None
            return whole if whole is not None and whole in INT64 else canonical_number(number)
        return text

    def _refuse(self, node: yaml.Node, message: str) -> Invalid:
        return Invalid([Problem((), message, self.file, _line(node))])


def _is_merge(key: yaml.Node) -> bool:
    return key.value == "<<" and not getattr(key, "style", None)


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def read_documents(data: bytes, file: str) -> Iterator[Document]:
    if len(data) > limits.MANIFEST_BYTES:
        raise Invalid([Problem((), f"a manifest may hold at most {limits.MANIFEST_BYTES:,} bytes", file, 1)])
    try:
        # Files that were joined with `cat` keep their byte-order marks.
        text = _json_as_yaml(data.decode(json.detect_encoding(data)).replace("\n\ufeff", "\n"), file)
        _check_events(text, file)
        expanded = Counter[str]()
        for node in yaml.compose_all(text, _Loader):
            document = Document(file, _expanded=expanded)
            document.value = document.read(node, ())
            yield document
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        lines = text.split("\n")
        # A false space joins its line to the next, which is where the parser gives up.
        first = max(line - 1, 1)
        for number, each in enumerate(lines[first - 1 : line], first):
            if _FALSE_SPACE.search(each.lstrip(" ")):
                raise Invalid([Problem((), _NO_BREAK, file, number)]) from None
        written = "".join(lines[line - 1 : line])
        hint = ""
        if "${{" in written:
            hint = "; put quotes around a value that holds ${{ … }}"
        elif "\t" in written:
            hint = "; indent with spaces, not tabs"
        raise Invalid([Problem((), f"not valid YAML: {error.problem}{hint}", file, line)]) from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Invalid([Problem((), f"not readable as text ({error.reason}); save it as UTF-8", file, line)]) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise Invalid([Problem((), f"not readable as text ({error.reason})", file, line)]) from None


def _json_as_yaml(text: str, file: str) -> str:
    """JSON is YAML, but for how it escapes some characters and joins documents. Any other text stays as it is."""

    def finite(number: str) -> None:
        if not math.isfinite(float(number)):
            line = text.count("\n", 0, text.index(number, start)) + 1
            raise Invalid([Problem((), f"Kubernetes cannot store {number:.80}; put it in quotes", file, line)])

    decoder = json.JSONDecoder(parse_float=finite, parse_int=finite, parse_constant=finite)
    documents: list[str] = []
    start = 0
    while opening := _JSON_OPENING.match(text, start):
        try:
            _, start = decoder.raw_decode(text, opening.end())
        except (ValueError, RecursionError):
            return text
        gap = "\n" * (opening[0].count("\n") or bool(documents))
        documents.append(f"{gap}--- {_JSON_STRING.sub(_escaped, text[opening.end() : start])}")
    return text if text[start:].strip() else "".join(documents)


def _escaped(string: re.Match[str]) -> str:
    spelt = json.dumps(json.loads(string[0]), ensure_ascii=False)
    return spelt.encode("ascii", "backslashreplace").decode().replace("\x7f", "\\x7f")


def _check_events(text: str, file: str) -> None:
    depth = 0
    for event in yaml.parse(text, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        # libyaml composes by recursion in C, where too deep a document would overflow the stack.
        if depth > limits.MANIFEST_DEPTH:
            message = f"values are nested over {limits.MANIFEST_DEPTH} deep"
        elif (tag := getattr(event, "tag", None)) and tag.removeprefix(_STANDARD_TAG) not in ("str", "map", "seq"):
            message = (
                f"YAML takes {tag.replace(_STANDARD_TAG, '!!'):.80} for a tag; put the value in quotes, or drop it"
            )
        else:
            continue
        raise Invalid([Problem((), message, file, event.start_mark.line + 1 if event.start_mark else 1)])
