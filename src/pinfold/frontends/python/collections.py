"""Displays and comprehensions."""

from __future__ import annotations

import ast
from collections.abc import Callable, Generator, Iterable
from itertools import chain

from pinfold import air
from pinfold.diagnostics import Span
from pinfold.frontends.python.fragments import (
    NEVER,
    Fragment,
    after,
    call,
    constant,
    converted,
    is_none,
    kept,
    run,
)
from pinfold.frontends.python.operations import required
from pinfold.frontends.python.walker import Steps, Walker
from pinfold.packs.bools import BOOL
from pinfold.packs.optionals import NONE, optional, payload_of
from pinfold.packs.values.containers import APPEND, CLOSE, IS_DONE, ITERATE, NEW_LIST, NEW_TUPLE, NEXT, UNPACK
from pinfold.packs.values.types import DICT, LIST, OBJECT, SET, STR, TUPLE
from pinfold.packs.words import W64
from pinfold.semantics import Type
from pinfold.support.deadline import check_deadline

_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_Hidden = dict[str, Fragment | None]
"""For each name that a comprehension binds, what an outer one had bound it to."""

_BUILT: dict[type, Type] = {ast.Dict: DICT, ast.DictComp: DICT, ast.Set: SET, ast.SetComp: SET, ast.Tuple: TUPLE}


def build(type: Type, items: list[Fragment], span: Span) -> Fragment:
    """A container of the items. For a dict, keys and values alternate."""
    if type is TUPLE and all(OBJECT.holds(item.literal) for item in items):
        return constant(TUPLE, tuple(item.literal for item in items))
    made = call(NEW_TUPLE if type is TUPLE else NEW_LIST, [converted(item, OBJECT) for item in items], span)
    return made if type in (TUPLE, LIST) else call(CLOSE[type], [made], span)


def display(walker: Walker, node: ast.List | ast.Tuple | ast.Set | ast.Dict) -> Steps:
    span = walker.span(node)
    walker.operations.require("collections", span)
    elements: Iterable[ast.expr | None]
    elements = (
        chain.from_iterable(zip(node.keys, node.values, strict=True)) if isinstance(node, ast.Dict) else node.elts
    )
    items = []
    for element in elements:
        if element:
            items.append((yield element))
        else:
            items.append(walker.operations.refuse("syntax", "a formula cannot use `**` to unpack", span))
    return walker.operations.built(build(_BUILT.get(type(node), LIST), items, span), items, span)


def _loops(
    walker: Walker, node: _Comprehension, code: air.Builder, body: Callable[[], Generator[ast.expr, Fragment, None]]
) -> Generator[ast.expr, Fragment, air.Label | None]:
    """Append the `for` and `if` clauses around what `body` appends. Gives where they jump to give None, if they may."""
    operations = walker.operations
    operations.require("comprehensions", walker.span(node))
    loops: list[tuple[air.Label, air.Label, Span]] = []
    absent = None
    hidden: _Hidden = {}
    for clause in node.generators:
        span = walker.span(clause.iter)
        if clause.is_async:
            operations.refuse("syntax", "a formula cannot use `async`", span)
        iterable = yield clause.iter
        if payload_of(iterable.type) not in (OBJECT, LIST, TUPLE, DICT, SET, STR, NONE, NEVER):
            message = f"a value of type {operations.vocabulary.name_of(iterable.type)} cannot be iterated"
            iterable = operations.type_error(message, [iterable], span)
        if iterable.nullable and walker.options.nulls == "propagate":
            iterable, absent = kept(iterable, code), absent or air.Label()
            _leave_if(code, is_none(iterable), True, absent)
        elif iterable.nullable:
            iterable = required(iterable, span)
        operations.always_pays = True
        iterator = kept(call(ITERATE, [converted(iterable, OBJECT)], span), code)
        again, done = air.Label(), air.Label()
        code.place(again)
        item = kept(call(NEXT, [iterator], span), code)
        _leave_if(code, call(IS_DONE, [item], span), True, done)
        _bind(walker, clause.target, item, code, hidden)
        for condition in clause.ifs:
            _leave_if(code, operations.truth((yield condition), span), False, again, span)
        loops.append((again, done, span))
    yield from body()
    for again, done, span in reversed(loops):
        code.jump(again, span)
        code.place(done)
    for name, outer in hidden.items():
        if outer:
            walker.scope[name] = outer
        else:
            del walker.scope[name]
    return absent


def _leave_if(code: air.Builder, test: Fragment, outcome: bool, target: air.Label, span: Span | None = None) -> None:
    onward = air.Label()
    run(code, test).branch(*((target, onward) if outcome else (onward, target)), span)
    code.place(onward)


def _or_none(fragment: Fragment, absent: air.Label | None) -> Fragment:
    """The value, or None if the code jumps to `absent`."""
    if absent is None:
        return fragment
    type, done = optional(fragment.type), air.Label()
    code = run(air.Builder(), converted(fragment, type))
    code.jump(done)
    code.place(absent)
    code.push(type, None)
    code.place(done)
    return Fragment(type, code.code)


def _bind(walker: Walker, target: ast.expr, item: Fragment, code: air.Builder, hidden: _Hidden) -> None:
    """Bind the names in the target of a `for` clause to the item or its parts."""
    check_deadline()
    span = walker.span(target)
    if isinstance(target, ast.Name):
        item = kept(walker.as_declared(item, target), code)
        hidden.setdefault(target.id, walker.scope.get(target.id))
        walker.scope[target.id] = Fragment(item.type, item.code, name=target.id)
    elif isinstance(target, ast.Tuple | ast.List) and len(walker.scope) < 100:
        parts = kept(call(UNPACK, [item], span, {"count": len(target.elts)}), code)
        for index, element in enumerate(target.elts):
            part = walker.operations.resolve("[]", [parts, constant(W64, index)], span)
            _bind(walker, element, kept(part, code), code, hidden)
    else:
        walker.operations.refuse("syntax", "a comprehension can bind only a few plain names", span)


def comprehension(walker: Walker, node: _Comprehension) -> Steps:
    span, code = walker.span(node), air.Builder()
    items = kept(call(NEW_LIST, [], span), code)
    elements: list[Fragment] = []

    def body() -> Generator[ast.expr, Fragment, None]:
        for element in (node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,):
            elements.append((yield element))
            code.splice(call(APPEND, [items, converted(elements[-1], OBJECT)], span).code)

    absent = yield from _loops(walker, node, code, body)
    closed = call(CLOSE[_BUILT.get(type(node), LIST)], [items], span)
    return _or_none(after(code, walker.operations.built(closed, elements, span)), absent)


def search(walker: Walker, node: ast.GeneratorExp, decisive: bool) -> Steps:
    """A call of `any` or `all` on a generator, which stops at the first item that settles the answer."""
    span, code, found, done = walker.span(node), air.Builder(), air.Label(), air.Label()

    def body() -> Generator[ast.expr, Fragment, None]:
        _leave_if(code, walker.operations.truth((yield node.elt), span), decisive, found)

    absent = yield from _loops(walker, node, code, body)
    code.push(BOOL, not decisive)
    code.jump(done)
    code.place(found)
    code.push(BOOL, decisive)
    code.place(done)
    return _or_none(Fragment(BOOL, code.code), absent)
