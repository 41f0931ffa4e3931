"""Rewrites a syntax tree so that its numbers are canonical, `/` is real division, and maps are visited in order."""

import math

from skerry_model.expressions.cel_functions import REPLACED
from skerry_model.expressions.cel_tree import SyntaxNode, children, function_of
from skerry_model.values import canonical_number


def rewrite(node: SyntaxNode) -> None:
    for child in children(node):
        rewrite(child)
    name, call = function_of(node), node.call_expr
    if node.const_expr.HasField("double_value"):
        _rewrite_real(node)
    elif node.HasField("comprehension_expr"):
        if not _is_list(over := node.comprehension_expr.iter_range):
            _become_call(over, "@loop", [over])
    elif name == "int" and [function_of(each) for each in children(node)] == ["@_/_"]:
        _become_call(node, "@quotient", list(children(next(children(node)))))
    elif name in REPLACED and not (name in ("_+_", "_-_") and any(map(_is_no_number, call.args))):
        _become_call(node, f"@{name}", list(children(node)))


def _rewrite_real(node: SyntaxNode) -> None:
    constant = node.const_expr
    number = canonical_number(constant.double_value)
    if isinstance(number, int):
        constant.Clear()
        constant.int64_value = number
    elif not math.isfinite(number):
        constant.Clear()
        constant.string_value = str(number)
        _become_call(node, "@double", [node])  # which refuses it


def _become_call(node: SyntaxNode, function: str, arguments: list[SyntaxNode]) -> None:
    call = type(node)(id=node.id, call_expr={"function": function, "args": arguments})
    node.CopyFrom(call)


def _is_list(node: SyntaxNode) -> bool:
    return bool(node.HasField("list_expr") or node.HasField("comprehension_expr")) or function_of(node) == "range"


def _is_no_number(node: SyntaxNode) -> bool:
    """Whether its syntax alone says so. The library then adds it, with no copy made in Python."""
    return (
        _is_list(node)
        or node.const_expr.HasField("string_value")
        or function_of(node) in ("string", "duration", "timestamp", "_+_", "_-_")
        or (function_of(node) == "_?_:_" and all(map(_is_no_number, node.call_expr.args[1:])))
    )
