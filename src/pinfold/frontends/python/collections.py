"""Displays, comprehensions, and generator expressions that need not be lazy."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable, Generator, Sequence
from typing import Any

from pinfold import air
from pinfold.diagnostics import Span
from pinfold.frontends.python import loops, variables
from pinfold.frontends.python.fragments import (
    Fragment,
    after,
    boxed,
    call,
    constant,
    converted,
    effect,
    kept,
    perform,
    run,
)
from pinfold.frontends.python.operations import Operations
from pinfold.frontends.python.scopes import Comprehension
from pinfold.frontends.python.spellings import NOT_LITERAL, literal_of
from pinfold.frontends.python.walker import Effects, Steps, Walker
from pinfold.packs.bools import BOOL
from pinfold.packs.optionals import optional
from pinfold.packs.usual import APPENDED_BYTES, bytes_to_keep
from pinfold.packs.values.displays import (
    ADD_ENTRIES,
    ADD_MEMBERS,
    APPEND,
    CLOSE,
    CLOSE_MEMBERS,
    COPY_SET,
    FOLD,
    MOST_INLINE,
    NEW_LIST,
    NEW_RECORD,
    NEW_TUPLE,
    REINSERT,
)
from pinfold.packs.values.iterators import EXTEND
from pinfold.packs.values.text import MOST_LITERAL
from pinfold.packs.values.types import DICT, LIST, OBJECT, SET, TUPLE
from pinfold.semantics import Type

_BUILT: dict[type, Type] = {ast.Dict: DICT, ast.DictComp: DICT, ast.Set: SET, ast.SetComp: SET, ast.Tuple: TUPLE}
_FOLDED = (ast.Tuple, ast.UnaryOp, ast.BinOp, ast.unaryop, ast.operator, ast.Load)
_MOST_FIELDS, _MOST_COMPARED = 32, 12
_LEAST_FOLDED = 3
"""The items from which CPython keeps a set display as a constant, even where no loop reads it."""


def build(operations: Operations, type: Type, items: Sequence[Fragment], span: Span) -> Fragment:
    """A container of the items. For a dict, keys and values alternate."""
    if type is TUPLE and all(OBJECT.holds(item.literal) for item in items):
        return constant(TUPLE, tuple(item.literal for item in items))
    size = 56 + sum(8 + bytes_to_keep(each.type) * (each.literal is NOT_LITERAL) for each in items[:MOST_INLINE])
    attributes = {"allocates": size} if operations.always_pays and len(items) <= MOST_INLINE else {}
    made = call(NEW_TUPLE if type is TUPLE else NEW_LIST, boxed(items), span, attributes)
    return made if type in (TUPLE, LIST) else call(CLOSE[type], [made], span)


def gathered(walker: Walker, type: Type, elements: Sequence[ast.expr], span: Span) -> Steps:
    """A list, tuple or set of some expressions, any of which may have a star."""
    operations, items = walker.operations, []
    for element in elements:
        items.append((yield element.value if isinstance(element, ast.Starred) else element))
    stars = [isinstance(each, ast.Starred) for each in elements]
    if not any(stars):
        return operations.built(build(operations, type, items, span), items, span)
    code = air.Builder()
    if type is SET:
        holder = kept(build(operations, LIST, [build(operations, SET, [], span)], span), code)
        for item, is_starred in zip(items, stars, strict=True):
            members = item if is_starred else build(operations, TUPLE, [item], span)
            perform(code, call(ADD_MEMBERS, [holder, converted(members, OBJECT)], span))
        return operations.built(after(code, call(CLOSE_MEMBERS, [holder], span)), [converted(holder, OBJECT)], span)
    made = kept(build(operations, LIST, [], span), code)
    for item, is_starred in zip(boxed(items), stars, strict=True):
        if is_starred:
            perform(code, call(EXTEND, [made, item], span))
        else:
            effect(code, APPEND, [made, item], span)
    return operations.built(after(code, call(CLOSE[type], [made], span)), [converted(made, OBJECT)], span)


def entries(walker: Walker, pairs: Sequence[tuple[ast.expr | str | None, ast.expr]], span: Span) -> Steps:
    """A list in which keys and values alternate. A pair with no key stands for all the entries of a mapping."""
    operations, groups = walker.operations, []
    for key, value in pairs:
        first = [] if key is None else [walker.literal(key) if isinstance(key, str) else (yield key)]
        groups.append([*first, (yield value)])
    if all(len(group) == 2 for group in groups):
        items = [each for group in groups for each in group]
        return operations.built(build(operations, LIST, items, span), items, span)
    code = air.Builder()
    made = kept(build(operations, LIST, [], span), code)
    for group in map(boxed, groups):
        if len(group) == 1:
            perform(code, call(ADD_ENTRIES, [made, *group], span))
        for each in group if len(group) == 2 else ():
            effect(code, APPEND, [made, each], span)
    return operations.built(after(code, made), [converted(made, OBJECT)], span)


def display(walker: Walker, node: ast.List | ast.Tuple | ast.Set | ast.Dict) -> Steps:
    span = walker.span(node)
    walker.operations.require("collections", span)
    _note_keys(walker, node.keys if isinstance(node, ast.Dict) else node.elts if isinstance(node, ast.Set) else [])
    if isinstance(node, ast.Dict):
        return (yield from _table(walker, node, span))
    made = yield from gathered(walker, _BUILT.get(type(node), LIST), node.elts, span)
    if isinstance(node, ast.Set) and all(map(_is_folded, node.elts)):
        bindings = walker.names.bindings
        folded = call(REINSERT, [made], span) if sys.version_info < (3, 14) else made
        if bindings and node in bindings.scopes.iterated:
            return folded
        if len(node.elts) >= _LEAST_FOLDED:
            return call(COPY_SET, [folded], span)
    return made


def _table(walker: Walker, node: ast.Dict, span: Span) -> Steps:
    if not _is_record(node):
        flat = yield from entries(walker, list(zip(node.keys, node.values, strict=True)), span)
        return call(CLOSE[DICT], [flat], span)
    operations, items = walker.operations, []
    for each in (each for pair in zip(node.keys, node.values, strict=True) for each in pair):
        items.append((yield each))
    keys, values = [each.literal for each in items[::2]], items[1::2]
    if operations.always_pays:
        attributes = {"keys": tuple(keys), "allocates": 184 + 40 * len(keys)}
        made = call(NEW_RECORD, [build(operations, TUPLE, values, span)], span, attributes)
        made = operations.built(made, values, span)
    else:
        made = call(CLOSE[DICT], [operations.built(build(operations, LIST, items, span), items, span)], span)
    if len(keys) <= _MOST_COMPARED and all(each.literal is not NOT_LITERAL for each in items):
        made.entries = dict(zip(keys, values, strict=True))
    return made


def _note_keys(walker: Walker, keys: Sequence[ast.expr | None]) -> None:
    """A declared instance that is hashed becomes a snapshot, which must not reach the host."""
    if walker.operations.holds_declared and not all(isinstance(each, ast.Constant) for each in keys):
        walker.makes_internals = True


def _is_record(node: ast.Dict) -> bool:
    keys = [each and literal_of(each) for each in node.keys[: _MOST_FIELDS + 1]]
    return len(keys) <= _MOST_FIELDS and all(type(each) is str and len(each) <= MOST_LITERAL for each in keys)


def _is_folded(node: ast.expr) -> bool:
    """Whether CPython makes a constant of it, with a hash that is the same in every process."""
    return all(
        not isinstance(each.value, str) if isinstance(each, ast.Constant) else isinstance(each, _FOLDED)
        for each in ast.walk(node)
    )


def require_clauses(walker: Walker, node: Comprehension) -> None:
    walker.operations.require("comprehensions", walker.span(node))
    _note_keys(walker, [node.key] if isinstance(node, ast.DictComp) else [node.elt] * isinstance(node, ast.SetComp))
    if any(clause.is_async for clause in node.generators):
        walker.operations.refuse("syntax", "a formula cannot use `async`", walker.span(node))


def _loops(
    walker: Walker, node: Comprehension, code: air.Builder, body: Callable[[], Effects]
) -> Generator[Any, Any, air.Label | None]:
    """Append the `for` and `if` clauses around what `body` appends. Gives where they jump to give None, if they may."""
    require_clauses(walker, node)
    absent = air.Label() if walker.options.nulls == "propagate" else None
    variables.open_environment(walker, walker.bindings.scopes.scopes[node], code)
    opened = []
    for clause in node.generators:
        opened.append(loop := (yield from loops.begin(walker, clause.target, clause.iter, code, absent)))
        for condition in clause.ifs:
            yield from loops.jump_if(walker, condition, False, loop.onward, code)
    yield from body()
    for loop, clause in zip(reversed(opened), reversed(node.generators), strict=True):
        code.jump(loop.onward, walker.span(clause.iter))
        code.place(loop.end)
    return absent if any(type(each) is air.Branch and each.then is absent for each in code.code) else None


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


def comprehension(walker: Walker, node: Comprehension, fold: Any = None) -> Steps:
    """With `fold`, it is a generator for that function, and so need not keep every item."""
    span, code = walker.span(node), air.Builder()
    items = kept(build(walker.operations, LIST, [], span), code)
    elements: list[Fragment] = []

    def body() -> Effects:
        for element in (node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,):
            elements.append((yield element))
            size = APPENDED_BYTES + bytes_to_keep(elements[-1].type)
            effect(code, APPEND, [items, converted(elements[-1], OBJECT)], span, {"allocates": size})
        if fold:
            effect(code, FOLD, [items], span, {"fold": fold})

    absent = yield from _loops(walker, node, code, body)
    closed = call(CLOSE[_BUILT.get(type(node), LIST)], [items], span)
    return _or_none(after(code, walker.operations.built(closed, elements, span)), absent)


def search(walker: Walker, node: ast.GeneratorExp, decisive: bool) -> Steps:
    """A call of `any` or `all` on a generator, which stops at the first item that settles the answer."""
    code, found, done = air.Builder(), air.Label(), air.Label()
    absent = yield from _loops(walker, node, code, lambda: loops.jump_if(walker, node.elt, decisive, found, code))
    code.push(BOOL, not decisive)
    code.jump(done)
    code.place(found)
    code.push(BOOL, decisive)
    code.place(done)
    return _or_none(Fragment(BOOL, code.code), absent)
