"""The syntax tree of a CEL expression, as protobuf messages.

The CEL library gives the tree only as a serialised `cel.expr.ParsedExpr`, and ships no classes for it. These are the
fields of that published message that Skerry needs. Protobuf carries the others along untouched.
"""

from collections.abc import Iterator
from typing import Any

from google.protobuf import any_pb2, descriptor_pb2, descriptor_pool, message_factory

SyntaxNode = Any
"""A `cel.expr.Expr`."""

_MESSAGES = {
    "ParsedExpr": {2: "Expr expr"},
    "Expr": {
        2: "int64 id",
        3: "Constant const_expr",
        4: "Ident ident_expr",
        5: "Select select_expr",
        6: "Call call_expr",
        7: "CreateList list_expr",
        8: "CreateStruct struct_expr",
        9: "Comprehension comprehension_expr",
    },
    "Constant": {3: "int64 int64_value", 5: "double double_value", 6: "string string_value"},
    "Ident": {1: "string name"},
    "Select": {1: "Expr operand", 2: "string field", 3: "bool test_only"},
    "Call": {1: "Expr target", 2: "string function", 3: "repeated Expr args"},
    "CreateList": {1: "repeated Expr elements"},
    "CreateStruct": {2: "repeated Entry entries"},
    "Entry": {3: "Expr map_key", 4: "Expr value"},
    "Comprehension": {
        1: "string iter_var",
        2: "Expr iter_range",
        3: "string accu_var",
        4: "Expr accu_init",
        5: "Expr loop_condition",
        6: "Expr loop_step",
        7: "Expr result",
    },
}


def _parsed_expr_class() -> Any:
    file: Any = descriptor_pb2.FileDescriptorProto(name="syntax.proto", package="cel.expr")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, declaration in fields.items():
            *repeated, kind, field = declaration.split()
            typed = {"type_name": f".cel.expr.{kind}"} if kind in _MESSAGES else {"type": f"TYPE_{kind.upper()}"}
            message.field.add(
                name=field, number=number, label=f"LABEL_{'REPEATED' if repeated else 'OPTIONAL'}", **typed
            )
    pool: Any = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("cel.expr.ParsedExpr"))


_ParsedExpr = _parsed_expr_class()


class Tree:
    def __init__(self, serialised: bytes) -> None:
        self._parsed = _ParsedExpr.FromString(any_pb2.Any.FromString(serialised).value)
        self.root: SyntaxNode = self._parsed.expr

    def serialise(self) -> bytes:
        packed = any_pb2.Any()
        packed.Pack(self._parsed)
        return packed.SerializeToString()


def function_of(node: SyntaxNode) -> str:
    """What it calls, if anything. The parser takes `math.abs(x)` for a method of a variable `math`."""
    call = node.call_expr
    return f"math.{call.function}" if call.target.ident_expr.name == "math" else str(call.function)


def children(node: SyntaxNode) -> Iterator[SyntaxNode]:
    if node.HasField("select_expr"):
        yield node.select_expr.operand
    elif node.HasField("call_expr"):
        if node.call_expr.HasField("target") and function_of(node) == node.call_expr.function:
            yield node.call_expr.target
        yield from node.call_expr.args
    elif node.HasField("comprehension_expr"):
        loop = node.comprehension_expr
        yield from (loop.iter_range, loop.accu_init, loop.loop_condition, loop.loop_step, loop.result)
    else:
        yield from node.list_expr.elements
        for entry in node.struct_expr.entries:
            yield from (entry.map_key, entry.value)
