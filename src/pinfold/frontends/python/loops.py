"""The head of a loop over an iterable, and conditions as jumps."""

from __future__ import annotations

import ast
from collections.abc import Generator
from typing import Any

from pinfold import air
from pinfold.diagnostics import Span
from pinfold.frontends.python import targets
from pinfold.frontends.python.fragments import (
    NEVER,
    Fragment,
    Shape,
    call,
    constant,
    converted,
    is_none,
    kept,
    loaded,
    run,
    stored,
)
from pinfold.frontends.python.operations import required
from pinfold.frontends.python.spellings import literal_of
from pinfold.frontends.python.walker import Effects, Loop, Walker
from pinfold.packs.builtins import Form
from pinfold.packs.optionals import NONE, payload_of
from pinfold.packs.values.iterators import ADVANCE, INDEX, IS_ITEM, ITERATE, NEXT
from pinfold.packs.values.types import DICT, LIST, OBJECT, SET, STR, TUPLE
from pinfold.packs.words import W64, W

_MOST_THREADED = 6
_MOST_LEVELS = 3


def items_of(iterable: Fragment) -> Shape:
    return STR if iterable.type is STR else iterable.items


def leave_if(code: air.Builder, test: Fragment, outcome: bool, target: air.Label, span: Span | None = None) -> None:
    onward = air.Label()
    run(code, test).branch(*((target, onward) if outcome else (onward, target)), span)
    code.place(onward)


def jump_if(
    walker: Walker, node: ast.expr, outcome: bool, target: air.Label, code: air.Builder, level: int = 0
) -> Effects:
    """Append a jump that is taken if a condition has that truth. `and`, `or` and `not` become jumps too."""
    operations, span = walker.operations, walker.span(node)
    match node:
        case ast.UnaryOp(op=ast.Not()) if level < _MOST_LEVELS:
            operations.require("conditionals", span)
            yield from jump_if(walker, node.operand, not outcome, target, code, level + 1)
        case ast.BoolOp(values=[*first, last]) if level < _MOST_LEVELS and len(first) < _MOST_THREADED:
            operations.require("conditionals", span)
            decisive, onward = isinstance(node.op, ast.Or), air.Label()
            for each in first:
                yield from jump_if(walker, each, decisive, target if decisive is outcome else onward, code, level + 1)
            yield from jump_if(walker, last, outcome, target, code, level + 1)
            code.place(onward)
        case _:
            leave_if(code, operations.truth((yield node), span), outcome, target, span)


def iterator_of(
    walker: Walker, iterable: Fragment, span: Span, code: air.Builder, absent: air.Label | None
) -> Fragment:
    """What a loop steps. With `absent`, an iterable that is None jumps there."""
    operations = walker.operations
    if operations.declared and payload_of(iterable.type) not in (OBJECT, LIST, TUPLE, DICT, SET, STR, NONE, NEVER):
        message = f"a value of type {operations.vocabulary.name_of(iterable.type)} cannot be iterated"
        iterable = operations.refuse("type", message, span)
    if iterable.nullable and absent:
        iterable = kept(iterable, code)
        leave_if(code, is_none(iterable), True, absent)
    elif iterable.nullable and not operations.is_script:
        iterable = required(iterable, span)
    operations.always_pays = True
    return call(ITERATE, [converted(iterable, OBJECT)], span)


def step(walker: Walker, iterator: Fragment, shape: Shape, target: ast.expr, loop: Loop, code: air.Builder) -> Effects:
    """Append the head of a loop: take the next item, or leave, and assign it."""
    span = walker.span(target)
    code.place(loop.onward)
    item = stored(call(NEXT, [iterator], span), code)
    leave_if(code, call(IS_ITEM, [item], span), False, loop.end)
    value = walker.shaped(item, shape, span)
    yield from targets.assign(
        walker, target, walker.as_declared(value, target) if isinstance(target, ast.Name) else value, code
    )


def begin(
    walker: Walker, target: ast.expr, source: ast.expr, code: air.Builder, absent: air.Label | None = None
) -> Generator[Any, Any, Loop]:
    """Append a loop's setup and its head. The caller appends the body, jumps `onward`, and places the `end`."""
    loop, span = Loop(air.Label(), air.Label()), walker.span(source)
    if stride := _stride(walker, source):
        assert isinstance(source, ast.Call)
        yield from _count(walker, target, source, stride, loop, code)
        return loop
    iterable = yield source
    iterator = stored(iterator_of(walker, iterable, span, code, absent), code)
    yield from step(walker, iterator, items_of(iterable), target, loop, code)
    return loop


def _stride(walker: Walker, source: ast.expr) -> int:
    """The step of a range that a counter can stand for, or 0."""
    if not isinstance(source, ast.Call) or source.keywords or ast.Starred in map(type, source.args):
        return 0
    callee = walker.names.callee(source)
    row = walker.names.row(callee.spelling) if callee else None
    if not (row and row.form is Form.RANGE and 1 <= len(source.args) <= 3) or walker.options.nulls == "propagate":
        return 0
    stride = literal_of(source.args[2]) if len(source.args) == 3 else 1
    if type(stride) is not int or abs(stride) != 1:
        return 0
    walker.operations.require(row.feature, walker.span(source), row.name)
    return stride


def _count(walker: Walker, target: ast.expr, source: ast.Call, stride: int, loop: Loop, code: air.Builder) -> Effects:
    span, bounds = walker.span(source), []
    for argument in source.args[:2]:
        bounds.append(stored((yield argument), code))
    bounds = [
        each if each.type is W64 else stored(call(INDEX, [converted(each, OBJECT)], span), code) for each in bounds
    ]
    start, stop = [constant(W64, 0), *bounds][-2:]
    counter = run(code, start).store(air.Local(W64))
    walker.operations.always_pays = True
    code.place(loop.onward)
    leave_if(code, call(W.slt if stride > 0 else W.sgt, [loaded(counter), stop], span), False, loop.end)
    yield from targets.assign(walker, target, loaded(counter), code)
    run(code, call(ADVANCE, [loaded(counter), constant(W64, stride)], span)).store(counter)
