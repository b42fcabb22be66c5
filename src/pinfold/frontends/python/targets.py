"""The targets of assignments, of `for` and of `del`."""

from __future__ import annotations

import ast
from collections.abc import Generator
from typing import Any

from pinfold import air
from pinfold.frontends.python import variables
from pinfold.frontends.python.fragments import NOTHING, Fragment, Shape, call, converted, perform, stored
from pinfold.frontends.python.walker import Effects, Walker
from pinfold.packs.values.iterators import PART, UNPACK, UNPACK_REST
from pinfold.packs.values.types import LIST, OBJECT
from pinfold.support.deadline import check_deadline

_READ_ONLY = "a field cannot be assigned; for a dict, write `table[key] = value`"


def assign(walker: Walker, target: ast.expr, value: Fragment, code: air.Builder) -> Effects:
    """Append the assignment of a value, which is computed before any part of the target."""
    pending = [(target, value, False)]
    while pending:
        check_deadline()
        target, value, is_part = pending.pop()
        span = walker.span(target)
        if isinstance(target, ast.Name):
            value = walker.as_declared(value, target) if is_part else value
            variables.assign(walker, walker.bindings.webs[target], value, code)
        elif isinstance(target, ast.Tuple | ast.List):
            pending += reversed([(*pair, True) for pair in _unpacked(walker, target, value, code)])
        elif isinstance(target, ast.Subscript):
            value = stored(value, code)
            spelling, operands = yield from _subscript(walker, target)
            perform(code, walker.operations.change(f"{spelling}=", [*operands, value], span))
        else:
            message = _READ_ONLY if isinstance(target, ast.Attribute) else "a `*` target must be in a tuple or a list"
            perform(code, walker.operations.refuse("syntax", message, span))


def _unpacked(
    walker: Walker, target: ast.Tuple | ast.List, value: Fragment, code: air.Builder
) -> list[tuple[ast.expr, Fragment]]:
    """Each target inside another, with its part of the value."""
    span, count = walker.span(target), len(target.elts)
    stars = [index for index, each in enumerate(target.elts) if isinstance(each, ast.Starred)]
    shapes: list[Shape] = [None] * count
    if len(stars) > 1:
        walker.operations.refuse("syntax", "only one target can have a `*`", span)
    if stars:
        shapes[stars[0]] = LIST
        value = call(UNPACK_REST, [converted(value, OBJECT)], span, {"count": count, "at": stars[0]})
    elif value.parts and len(value.parts) == count:
        shapes = list(value.parts)
    else:
        value = call(UNPACK, [converted(value, OBJECT)], span, {"count": count})
    parts = stored(value, code)
    return [
        (
            each.value if isinstance(each, ast.Starred) else each,
            walker.shaped(call(PART, [parts], span, {"index": index}), shape, span),
        )
        for index, (each, shape) in enumerate(zip(target.elts, shapes, strict=True))
    ]


def operands_of(node: ast.Subscript) -> list[ast.expr | None]:
    """The container, and the index or each bound of the slice."""
    index = node.slice
    return [node.value, *([index.lower, index.upper, index.step] if isinstance(index, ast.Slice) else [index])]


def _subscript(walker: Walker, node: ast.Subscript) -> Generator[Any, Any, tuple[str, list[Fragment]]]:
    walker.operations.require("collections", walker.span(node))
    if not walker.names.is_fresh(node.value):
        walker.guesses.own()
    operands = []
    for each in operands_of(node):
        operands.append((yield each) if each else NOTHING)
    return "[:]" if isinstance(node.slice, ast.Slice) else "[]", operands


def delete(walker: Walker, node: ast.Delete) -> Effects:
    code, pending = walker.frame.code, node.targets[::-1]
    while pending:
        target = pending.pop()
        span = walker.span(target)
        if isinstance(target, ast.Tuple | ast.List):
            pending += reversed(target.elts)
        elif isinstance(target, ast.Name):
            perform(code, variables.read(walker, target))
            variables.unbind(walker, walker.bindings.webs[target], code)
        elif isinstance(target, ast.Subscript):
            spelling, operands = yield from _subscript(walker, target)
            perform(code, walker.operations.change(f"del{spelling}", operands, span))
        else:
            perform(code, walker.operations.refuse("syntax", "a field cannot be deleted", span))
