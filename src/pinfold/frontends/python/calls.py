"""Calls of functions and methods: finds the row and places the operands. The row, never the name, gives the meaning."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

from pinfold import air
from pinfold.diagnostics import Span
from pinfold.errors import LimitExceeded
from pinfold.execution import Budget, Execution
from pinfold.frontends.python import collections, declared, fragments, functions, listed
from pinfold.frontends.python.forms import Call, emit_form, wrong_count
from pinfold.frontends.python.fragments import (
    Fragment,
    Shape,
    View,
    after,
    converted,
    kept,
)
from pinfold.frontends.python.loops import items_of
from pinfold.frontends.python.operations import Operations
from pinfold.frontends.python.spellings import NOT_LITERAL
from pinfold.frontends.python.walker import Steps, Walker
from pinfold.options import Limits
from pinfold.packs.builtins import Builtin, Form, Trait, Yields
from pinfold.packs.generals import MODULES
from pinfold.packs.listed import FORMS_ONLY
from pinfold.packs.optionals import payload_of
from pinfold.packs.values.pytypes import PyType
from pinfold.packs.values.receivers import RECEIVER
from pinfold.packs.values.types import DICT, GIVEN, OBJECT, STR, TUPLE
from pinfold.packs.vocabulary import STANDARD
from pinfold.packs.words import W64
from pinfold.support.deadline import seconds_left


def call(walker: Walker, node: ast.Call) -> Steps:
    """The handler of a call. For a built-in: find the row, walk the arguments, and emit the row's form."""
    operations, span, names = walker.operations, walker.span(node), walker.names
    vocabulary, callee = operations.vocabulary, names.callee(node)
    if callee is None:
        variable = names.variable(node.func)
        if variable and variable.function:
            return (yield from functions.call_direct(walker, node, variable.function))
        return (yield from functions.call_value(walker, node))
    spelling, receiver = callee
    operands: list[Fragment] = []
    if receiver:
        if (
            isinstance(receiver, ast.Name)
            and receiver.id in (*MODULES, "np")
            and not (names.variable(receiver) or vocabulary.rows_for(spelling, OBJECT))
        ):
            return listed.unknown(walker, receiver.id + spelling, walker.span(node.func))
        if _is_through_numpy(walker, receiver, spelling[1:]):
            return operations.refuse("function", f"write `{spelling[1:]}` by its bare name", walker.span(node.func))
        operands.append(_looked_up(walker, (yield receiver), spelling, node))
    rows = vocabulary.rows_for(spelling, payload_of(operands[0].type) if operands else None)
    if walker.parsed.is_program and isinstance(node.func, ast.Name) and not names.spelling_of(node.func, True):
        rows = []
    row = rows[-1] if rows else None
    if row and row.form is Form.INPUT:
        return _input(walker, node)
    for each in rows:
        listed.require(walker, each, span)
    if row and Trait.CHANGES in row.traits and not names.is_fresh(receiver or next(iter(node.args), None)):
        walker.guesses.own()
    if row and Trait.REFLECTS in row.traits:
        operands.append(fragments.call(GIVEN, [], span, {"value": walker.builtins}))
    if row and (ast.Starred in map(type, node.args) or not all(keyword.arg for keyword in node.keywords)):
        return (yield from _with_stars(walker, node, row, operands))
    match node.args:
        case [ast.GeneratorExp() as generator] if row and row.form is Form.SEARCH and generator in names.inline:
            return (yield from collections.search(walker, generator, decisive=row.detail))
        case [ast.GeneratorExp() as generator] if row and row.fold and generator in names.inline:
            is_plain = (
                all(keyword.arg == "default" for keyword in node.keywords)
                and not walker.type_of(generator).iterated.order
            )
            operands.append((yield from collections.comprehension(walker, generator, row.fold if is_plain else None)))
        case _:
            for argument in node.args:
                operands.append((yield argument.value if isinstance(argument, ast.Starred) else argument))
    named = {}
    for keyword in node.keywords:
        named[keyword.arg or "**"] = yield keyword.value
    if row is None:
        return listed.unknown(walker, spelling, walker.span(node.func))
    if len(named) < len(node.keywords):
        return operations.refuse("call", "a keyword is given twice", span)
    types = list(map(walker.type_of, [receiver, *node.args] if receiver else node.args))
    result = _call_rows(Call(walker, row, operands, types, bool(named), span), rows, named)
    if row.form is Form.LOOKUP:
        return walker.as_declared(result, node)
    if len(rows) == 1 and row.yields is not Yields.NOTHING:
        result.items = _items(row, operands)
    return walker.owned(result, span) if rows[0].feature == "host" else result


def _looked_up(walker: Walker, receiver: Fragment, spelling: str, node: ast.Call) -> Fragment:
    """A method's receiver. Where a handler could tell, one that lacks the method fails before the arguments run."""
    operations, type = walker.operations, payload_of(receiver.type)
    can_tell = operations.catches and not all(isinstance(each, ast.Constant) for each in node.args)
    if not can_tell or spelling in operations.vocabulary.host_methods or walker.options.nulls != "error":
        return receiver
    cls = next((cls for cls, its in STANDARD.classes.items() if its is type), object)
    if (
        type is fragments.NEVER
        or (hasattr(cls, spelling[1:]) and not receiver.nullable)
        or walker.options.missing != "error"
    ):
        return receiver
    return fragments.call(
        RECEIVER, [fragments.converted(receiver, OBJECT)], walker.span(node), {"method": spelling[1:]}
    )


def _call_rows(call: Call, rows: list[Builtin], named: dict[str, Fragment]) -> Fragment:
    """A call of a row, or of a method of the host's that stands beside it."""
    walker, row, operands, types, _, span = call
    operations = walker.operations
    if row.feature == "host":
        operands = [_for_host(walker, row.spelling, at, each, types[at], span) for at, each in enumerate(operands)]
        named = {key: _exported(walker, each, span) for key, each in named.items()}
    elif rows[0].feature == "host":
        operands = [*operands[:1], *(_exported(walker, each, span) for each in operands[1:])]
    if row.form is Form.VIEW and operations.is_script and len(rows) == 1 and len(operands) == 1 and not named:
        walker.makes_internals = True
        return _general(call._replace(row=row._replace(spelling=f"!{row.name}")), {})
    row = next((each for each in rows if named.keys() <= each.parameters.keys()), rows[0]) if named else row
    call = call._replace(row=row, operands=operands)
    problem = _wrong_keyword(operations, row, len(operands), named) or wrong_count(call, len(named))
    if problem:
        if _fits_general(call, named):
            return _general(call._replace(row=rows[-1]), named)
        return operations.refuse("call", _wrong_for_general(call, named) or problem, span)
    setup = air.Builder()
    if named or len(rows) > 1:
        operands, named = [kept(each, setup) for each in operands], {key: kept(named[key], setup) for key in named}
    if named and (problem := _place_keywords(walker, row, operands, named)):
        return operations.refuse("call", problem, span)
    if row.stand_ins is not None and (problem := _bad_literal(operations, row, operands)):
        return operations.refuse("literal", problem, span)
    result = after(setup, emit_form(call._replace(operands=operands)))
    if row.form is Form.VIEW:
        result.view = View(row.detail, operands[0] if len(rows) > 1 else None)
    return result


def _items(row: Builtin, operands: list[Fragment]) -> Shape:
    """What a loop over a call's result gives, where its row says."""
    match row.yields:
        case Yields.INTEGERS:
            return W64
        case Yields.NUMBERED if operands:
            return W64, items_of(operands[0])
        case Yields.ZIPPED:
            return tuple(map(items_of, operands)) or None
        case Yields.PAIRS:
            return None, None
        case Yields.TEXTS if operands[0].type is STR:
            return STR
        case Yields.SAME_ITEMS if len(operands) == 1:
            return items_of(operands[0])
    return None


@cache
def _signature(function: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(function)


def _general_problems(call: Call, named: Iterable[str]) -> Iterator[str | None]:
    """For each general overload, why it cannot take so many operands and those keywords."""
    for general in call.walker.operations.vocabulary.generals(call.row.spelling):
        try:
            _signature(general.function).bind(None, *call.operands, **dict.fromkeys(named))
        except TypeError as error:
            yield str(error)
        else:
            yield None


def _fits_general(call: Call, named: Iterable[str]) -> bool:
    return None in _general_problems(call, named)


def _wrong_for_general(call: Call, named: Iterable[str]) -> str | None:
    if call.row.spelling in call.walker.operations.vocabulary.rows or call.row.feature == "host":
        return None
    return next((f"`{call.row.name}` cannot be called so: {each}" for each in _general_problems(call, named)), None)


def _general(call: Call, named: dict[str, Fragment]) -> Fragment:
    """A call of a general overload. Under nulls="propagate", None as its first operand or subject gives None."""
    walker, row, span = call.walker, call.row, call.span
    operations, count = walker.operations, len(call.operands)
    walker.makes_internals = True
    if row.stand_ins is not None and not named and (problem := _bad_literal(operations, row, call.operands, True)):
        return operations.refuse("literal", problem, span)

    def emit(values: list[Fragment]) -> Fragment:
        if not named:
            return operations.dynamic(row.spelling, values, operations.vocabulary.overloads(row.spelling, count), span)
        entries = [each for pair in zip(map(walker.literal, named), values[count:], strict=True) for each in pair]
        keywords = converted(collections.build(operations, DICT, entries, span), OBJECT)
        return operations.invoke(
            row.spelling, collections.build(operations, TUPLE, values[:count], span), keywords, span
        )

    values = [*call.operands, *named.values()]
    if walker.options.nulls == "error" or not count or row.traits & (Trait.TAKES_NONE | Trait.CHANGES):
        return emit(values)
    return operations.without_none(
        values, span, emit, [index >= count or index not in (0, row.subject) for index in range(len(values))]
    )


def _with_stars(walker: Walker, node: ast.Call, row: Builtin, operands: list[Fragment]) -> Steps:
    """A call whose operands are counted only while running. `operands` are those before its arguments."""
    operations, span = walker.operations, walker.span(node)
    if row.form in FORMS_ONLY:
        return operations.refuse("call", f"`{row.name}` takes no `*` or `**`", span)
    walker.makes_internals = True
    first = [ast.copy_location(ast.Constant(None), node) for _ in operands]
    walker.evaluated.update(zip(first, operands, strict=True))
    positional = yield from collections.gathered(walker, TUPLE, [*first, *node.args], span)
    named = yield from functions.keywords_of(walker, node)
    if row.feature == "host" or row.spelling in operations.vocabulary.host_methods:
        result = operations.invoke(
            row.spelling, _exported(walker, positional, span), _exported(walker, named, span), span
        )
        return walker.owned(result, span)
    is_operator = row.form is Form.ALIAS and not operations.vocabulary.generals(row.spelling)
    return operations.invoke(row.detail if is_operator else row.spelling, positional, named, span)


def _is_through_numpy(walker: Walker, receiver: ast.expr, name: str) -> bool:
    """Whether it is a function that was reached as `np.sqrt` is in Python, and not a method of the host's."""
    vocabulary = walker.operations.vocabulary
    is_module = isinstance(receiver, ast.Name) and receiver.id == "np" and not walker.names.variable(receiver)
    return is_module and name in vocabulary.rows and f".{name}" not in vocabulary.host_methods


def _exported(walker: Walker, operand: Fragment, span: Span) -> Fragment:
    """What a host function gets. The code must not be able to change it afterwards."""
    return walker.exported(operand, span, copies=walker.operations.is_script or bool(walker.names.changed))


def _for_host(walker: Walker, spelling: str, at: int, operand: Fragment, type: PyType, span: Span) -> Fragment:
    """An operand of a host function, which gets an enum's member or a UUID where it takes any object."""
    overloads, operand = walker.operations.vocabulary.spellings[spelling], _exported(walker, operand, span)
    takes_object = any(each.signature and each.signature.parameters[at : at + 1] == (OBJECT,) for each in overloads)
    if takes_object:
        return declared.for_the_host(operand, type, span, always=True)
    return declared.without_snapshots(operand, type, span)


def _hole_in(operations: Operations, operand: Fragment) -> Any:
    """The parameter of a template that an operand is, or else `NOT_LITERAL`."""
    is_hole = (
        len(operand.code) == 1 and isinstance(load := operand.code[0], air.Load) and load.local in operations.holes
    )
    return operand.code[0].local if is_hole else NOT_LITERAL  # type: ignore[union-attr]


def _bad_literal(
    operations: Operations, row: Builtin, operands: list[Fragment], may_refuse: bool = False
) -> str | None:
    """Why a call on literals, as of a date or with a pattern, can never succeed.

    With `may_refuse` it is tried even where errors can be caught, since a refusal cannot be.
    """
    values = [(row.stand_ins or {}).get(at, each.literal) for at, each in enumerate(operands)]
    values = [
        _hole_in(operations, each) if value is NOT_LITERAL else value
        for each, value in zip(operands, values, strict=True)
    ]
    if not (operations.checks_literals or may_refuse) or any(each is NOT_LITERAL for each in values):
        return None
    if any(isinstance(each, air.Local) for each in values):
        operations.checks.append((row.spelling, values))
        return None
    seconds = max(min(seconds_left(), 60), 0)
    try:
        operations.vocabulary.dispatcher(row.spelling).run(Execution(Budget(Limits(seconds=seconds))), *values)
    except (ValueError, OverflowError) as error:
        return f"{error!s:.500}" if operations.checks_literals or getattr(error, "is_refusal", False) else None
    except (TypeError, LimitExceeded):  # The call itself reports these.
        pass
    return None


def _input(walker: Walker, node: ast.Call) -> Fragment:
    match node:
        case ast.Call(args=[ast.Constant(value=str(name))], keywords=[]):
            return walker.field(name, walker.span(node))
    return walker.operations.refuse("call", 'col() takes one name in quotes, as in col("Rate (%)")', walker.span(node))


def _wrong_keyword(operations: Operations, row: Builtin, positional: int, keywords: Iterable[str]) -> str | None:
    """The message for the first keyword that names none of the parameters after the positional ones."""
    rest = list(row.parameters)[positional:]
    for key in keywords:
        if key not in rest:
            hint = operations.suggest(f"argument of {row.spelling} after {positional}", key, rest)
            return f"`{row.name}` takes no argument `{key}` here{hint}"
    return None


def _place_keywords(walker: Walker, row: Builtin, operands: list[Fragment], named: dict[str, Fragment]) -> str | None:
    """Move keyword arguments to their positions, and say what is wrong if that cannot be done."""
    for key in list(row.parameters)[len(operands) :]:
        if not named:
            break
        default = row.parameters[key]
        if key not in named and not OBJECT.holds(default):
            return f"`{row.name}` needs the argument `{key}`"
        operands.append(named.pop(key) if key in named else walker.literal(default))
    return None
