"""Finds what a CEL expression reads and calls, from its syntax tree.

The CEL library gives the tree only as a serialised `cel.expr.ParsedExpr`, and ships no classes for it, so it is
read by the field numbers of that published message.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from google.protobuf import any_pb2, empty_pb2, unknown_fields

_CONSTANT, _IDENTIFIER, _SELECT, _CALL, _LIST, _STRUCT, _COMPREHENSION = range(3, 10)

Read = tuple[str, ...]
"""A variable and the fields taken from it, such as ("stages", "clean", "result")."""


@dataclass
class Syntax:
    probes: set[Read] = field(default_factory=set)
    """The reads that are only tested with has()."""
    counts: Counter[Read] = field(default_factory=Counter)
    indexed: Counter[tuple[Read, str]] = field(default_factory=Counter)
    """How often each read is indexed by a variable, as in `stages.a.result[index]`."""
    functions: set[str] = field(default_factory=set)
    builds_lists: bool = False
    loops: bool = False
    operands: int = 0
    """How often it reads a variable or calls `range`, each of which can give a large value."""

    @property
    def reads(self) -> set[Read]:
        return set(self.counts)

    @property
    def multiplies(self) -> bool:
        """Whether its cost can be many times the size of what it reads."""
        return self.loops or self.operands > 4 or bool(self.functions & {"replace", "join", "split"})

    def picks(self) -> list[tuple[Read, str]]:
        """The reads of which only one element is used, and the variables that say which."""

        def uses(read: Read) -> int:
            return sum(count for each, count in self.counts.items() if each[: len(read)] == read[: len(each)])

        return [(read, index) for (read, index), count in self.indexed.items() if count == uses(read)]

    def walk(self, expression: bytes, local: frozenset[str]) -> None:
        node = _fields(expression)
        if read := _read(node):
            if read[0] not in local:
                self.operands += 1
                self.counts[read] += 1
                if node[_SELECT] and _fields(node[_SELECT][0])[3]:
                    self.probes.add(read)
            return
        inner: list[bytes] = []
        if node[_SELECT]:
            inner = _fields(node[_SELECT][0])[1]
        elif node[_CALL]:
            call = _fields(node[_CALL][0])
            name, target = call[2][0].decode(), call[1]
            if target and _read(_fields(target[0])) == ("math",):
                name, target = f"math.{name}", []
            self.functions.add(name)
            self.operands += name == "range"
            inner = target + call[3]
            if name == "_[_]":
                whole, index = (_read(_fields(each)) for each in inner)
                if whole and index and len(index) == 1 and not local & {whole[0], index[0]}:
                    self.indexed[whole, index[0]] += 1
        elif node[_LIST]:
            inner = _fields(node[_LIST][0])[1]
        elif node[_STRUCT]:
            entries = map(_fields, _fields(node[_STRUCT][0])[2])
            inner = [part for entry in entries for part in entry[3] + entry[4]]
        elif node[_COMPREHENSION]:
            loop = _fields(node[_COMPREHENSION][0])
            self.loops = True
            self.builds_lists |= bool(_fields(loop[4][0])[_LIST])
            for part in loop[5] + loop[6] + loop[7]:
                self.walk(part, local | {name.decode() for name in loop[1] + loop[3]})
            inner = loop[2]
        for part in inner:
            self.walk(part, local)


def read_syntax(serialised: bytes) -> Syntax:
    syntax = Syntax()
    syntax.walk(_fields(any_pb2.Any.FromString(serialised).value)[2][0], frozenset())
    return syntax


def _fields(message: bytes) -> defaultdict[int, list[Any]]:
    fields = defaultdict(list)
    found: Any = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(message))
    for each in found:
        fields[each.field_number].append(each.data)
    return fields


def _read(node: defaultdict[int, list[Any]]) -> Read | None:
    """What the node reads, if it is a plain chain such as `a.b["c"]`."""
    if node[_IDENTIFIER]:
        return (_fields(node[_IDENTIFIER][0])[1][0].decode(),)
    if node[_SELECT]:
        select = _fields(node[_SELECT][0])
        operand, key = select[1][0], select[2]
    elif node[_CALL] and (call := _fields(node[_CALL][0]))[2] == [b"_[_]"]:
        operand, constant = call[3][0], _fields(call[3][1])[_CONSTANT]
        key = _fields(constant[0])[6] if constant else []
    else:
        return None
    before = _read(_fields(operand)) if key else None
    return (*before, key[0].decode()) if before else None
