"""Finds what a CEL expression reads and calls, from its syntax tree."""

from collections import Counter
from dataclasses import dataclass, field

from skerry_model.expressions.cel_tree import SyntaxNode, children, function_of

Read = tuple[str, ...]
"""A variable and the fields taken from it, such as ("stages", "clean", "result")."""


@dataclass
class Syntax:
    probes: set[Read] = field(default_factory=set)
    """The reads that are only tested with has()."""
    counts: Counter[Read] = field(default_factory=Counter)
    indexed: Counter[tuple[Read, str]] = field(default_factory=Counter)
    """How often each read is indexed by a variable, as in `stages.a.result[index]`."""
    only_read: Read | None = None
    """The read, if the expression is nothing more."""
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

    def walk(self, node: SyntaxNode, local: frozenset[str]) -> None:
        if read := _read(node):
            if read[0] not in local:
                self.operands += 1
                self.counts[read] += 1
                if node.select_expr.test_only:
                    self.probes.add(read)
            return
        inner = list(children(node))
        if name := function_of(node):
            self.functions.add(name)
            self.operands += name == "range"
            if name == "_[_]":
                whole, index = map(_read, inner)
                if whole and index and len(index) == 1 and not local & {whole[0], index[0]}:
                    self.indexed[whole, index[0]] += 1
        elif node.HasField("comprehension_expr"):
            loop = node.comprehension_expr
            self.loops = True
            self.builds_lists |= loop.accu_init.HasField("list_expr")
            self.walk(inner.pop(0), local)
            local |= {loop.iter_var, loop.accu_var}
        for part in inner:
            self.walk(part, local)


def read_syntax(root: SyntaxNode) -> Syntax:
    syntax = Syntax()
    syntax.walk(root, frozenset())
    syntax.only_read = None if syntax.probes else _read(root)
    return syntax


def _read(node: SyntaxNode) -> Read | None:
    """What the node reads, if it is a plain chain such as `a.b["c"]`."""
    call = node.call_expr
    if node.HasField("ident_expr"):
        return (node.ident_expr.name,)
    if node.HasField("select_expr"):
        operand, key = node.select_expr.operand, node.select_expr.field
    elif call.function == "_[_]" and call.args[1].const_expr.HasField("string_value"):
        operand, key = call.args[0], call.args[1].const_expr.string_value
    else:
        return None
    before = None if operand.select_expr.test_only else _read(operand)
    return (*before, key) if before else None
