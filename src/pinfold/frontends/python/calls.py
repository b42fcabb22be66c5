"""Calls of functions and methods. The row of a name, never the name itself, says how its call is emitted."""

from __future__ import annotations

import ast
import importlib.util
from collections.abc import Callable, Iterable
from itertools import chain
from typing import NamedTuple

from pinfold import air
from pinfold.diagnostics import Span
from pinfold.frontends.python import collections, fragments
from pinfold.frontends.python.fragments import (
    FALSE,
    NOTHING,
    TRUE,
    Fragment,
    View,
    after,
    as_decimal,
    constant,
    converted,
    either,
    is_none,
    kept,
    present,
)
from pinfold.frontends.python.operations import Operations
from pinfold.frontends.python.walker import Steps, Walker
from pinfold.packs.builtins import Builtin, Form
from pinfold.packs.optionals import payload_of
from pinfold.packs.values.containers import HOLDS_NONE
from pinfold.packs.values.types import DECIMAL, OBJECT, STR
from pinfold.packs.vocabulary import Vocabulary
from pinfold.packs.words import W64

_MOST_AFFIXES = 32


class _Call(NamedTuple):
    """A call whose row is known, and whose operands stand in their positions. A method's receiver is the first."""

    walker: Walker
    row: Builtin
    operands: list[Fragment]
    has_keywords: bool
    span: Span

    def overloaded(self, operands: list[Fragment] | None = None) -> Fragment:
        return self.walker.operations.apply(
            self.row.spelling, self.operands if operands is None else operands, self.span
        )

    def without_none(self, use: Callable[[list[Fragment]], Fragment]) -> Fragment:
        return self.walker.operations.without_none(self.operands, self.span, use)


def call(walker: Walker, node: ast.Call) -> Steps:
    """The handler of a call: find the row, walk the arguments, and emit the row's form."""
    operations, span, function = walker.operations, walker.span(node), node.func
    vocabulary = operations.vocabulary
    operands: list[Fragment] = []
    if isinstance(function, ast.Name):
        spelling = function.id
    elif not isinstance(function, ast.Attribute):
        yield function
        return operations.refuse("syntax", "only a listed function or method can be called", walker.span(function))
    elif isinstance(function.value, ast.Name) and f"{function.value.id}.{function.attr}" in vocabulary.rows:
        spelling = f"{function.value.id}.{function.attr}"
    elif _is_through_module(function, vocabulary):
        return operations.refuse("function", f"write `{function.attr}` by its bare name", walker.span(function))
    else:
        spelling = f".{function.attr}"
        operands.append((yield function.value))
    rows = vocabulary.rows_for(spelling, payload_of(operands[0].type) if operands else None)
    row = rows[-1] if rows else None
    if row and row.form is Form.INPUT:
        return _input(walker, node)
    for each in rows:
        operations.require(each.feature, span, each.name)
    match node.args:
        case [ast.GeneratorExp() as generator] if row and row.form is Form.SEARCH and not node.keywords:
            return (yield from collections.search(walker, generator, decisive=row.detail))
    for argument in node.args:
        if isinstance(argument, ast.GeneratorExp):
            operands.append((yield from collections.comprehension(walker, argument)))
        else:
            operands.append((yield argument))
    named = {}
    for keyword in node.keywords:
        named[keyword.arg or "**"] = yield keyword.value
    if row is None:
        return _unknown(operations, spelling, walker.span(function))
    if row.needs and not importlib.util.find_spec(row.needs[0]):
        return operations.refuse("function", f"{row.name}() needs the extra pinfold[{row.needs[1]}]", span)
    if named:
        row = next((each for each in rows if named.keys() <= each.parameters.keys()), rows[0])
        if problem := _wrong_keyword(operations, row, len(operands), named):
            return operations.refuse("call", problem, span)
    setup = air.Builder()
    if named or len(rows) > 1:
        operands, named = [kept(each, setup) for each in operands], {key: kept(named[key], setup) for key in named}
    if named and (problem := _place_keywords(walker, row, operands, named)):
        return operations.refuse("call", problem, span)
    result = after(setup, _emit(_Call(walker, row, operands, bool(node.keywords), span)))
    if row.form is Form.VIEW:
        result.view = View(row.detail, operands[0] if len(rows) > 1 else None)
    return result


def _is_through_module(function: ast.Attribute, vocabulary: Vocabulary) -> bool:
    """Whether it is a function that was reached as `math.sqrt` is in Python, and not a method of the host's."""
    is_module = isinstance(function.value, ast.Name) and function.value.id in ("math", "np")
    return is_module and function.attr in vocabulary.rows and f".{function.attr}" not in vocabulary.host_methods


def _input(walker: Walker, node: ast.Call) -> Fragment:
    match node:
        case ast.Call(args=[ast.Constant(value=str(name))], keywords=[]):
            return walker.field(name, walker.span(node))
    return walker.operations.refuse("call", 'col() takes one name in quotes, as in col("Rate (%)")', walker.span(node))


def _unknown(operations: Operations, spelling: str, span: Span) -> Fragment:
    """Refuse a function or method that has no row."""
    spellings = chain(operations.vocabulary.rows, operations.vocabulary.host_methods)
    if spelling[0] == ".":
        kind, name, known = "method", spelling[1:], (each[1:] for each in spellings if each[0] == ".")
    else:
        kind, name, known = "function", spelling, (each for each in spellings if each.isidentifier() and each != "in")
    return operations.refuse("function", f"there is no {kind} `{name}`{operations.suggest(kind, name, known)}", span)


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


def _emit(call: _Call) -> Fragment:
    """The call in its row's form, once the number of operands is checked."""
    row, operations, count = call.row, call.walker.operations, len(call.operands)
    if row.form is Form.FOLD and not call.has_keywords:
        return _fold(call)
    if row.form is Form.EXTREME and not call.has_keywords and count > 1:
        return call.without_none(lambda values: _extreme(operations, row.detail, values, call.span))
    overloads = operations.vocabulary.spellings.get(row.spelling, ())
    arities = row.arities or sorted({len(each.signature.parameters) for each in overloads if each.signature})
    if count not in arities:
        receivers = int(row.spelling[0] == ".")
        shown = " or ".join(str(arity - receivers) for arity in arities)
        return operations.refuse("call", f"`{row.name}` takes {shown} argument(s), not {count - receivers}", call.span)
    return _FORMS.get(row.form, _Call.overloaded)(call)


def _choice(call: _Call) -> Fragment:
    test, then, otherwise = call.operands
    return either(call.walker.operations.truth(test, call.span), then, otherwise)


def _truth(call: _Call) -> Fragment:
    truth = call.walker.operations.truth
    if call.walker.options.nulls == "error":
        return truth(call.operands[0], call.span)
    return call.without_none(lambda values: truth(values[0], call.span))


def _defaulted(call: _Call) -> Fragment:
    defaults = list(call.row.parameters.values())[len(call.operands) :]
    return call.overloaded([*call.operands, *map(call.walker.literal, defaults)])


def _rounding(call: _Call) -> Fragment:
    """A call that rounds. None for the digits means a whole number."""
    if len(call.operands) != 2 or not call.operands[1].nullable:
        return call.overloaded()
    if call.operands[1].literal is None:
        return call.overloaded(call.operands[:1])
    if call.walker.options.nulls == "propagate":
        return call.overloaded()
    setup = air.Builder()
    value, digits = [kept(each, setup) for each in call.operands]
    whole, partly = call.overloaded([value]), call.overloaded([value, present(digits)])
    return after(setup, either(is_none(digits), converted(whole, OBJECT), converted(partly, OBJECT)))


def _reduction(call: _Call) -> Fragment:
    """A call on all items. Under nulls="propagate", one None among them gives None, as between operators."""
    if call.walker.options.nulls == "error":
        return call.overloaded()
    setup = air.Builder()
    operands = [kept(each, setup) for each in call.operands]
    test = fragments.call(HOLDS_NONE, [converted(operands[0], OBJECT)], call.span)
    return after(setup, either(test, NOTHING, call.overloaded(operands)))


def _fold(call: _Call) -> Fragment:
    """A call on any number of operands, as calls on two at a time."""
    setup = air.Builder()
    operands = [kept(each, setup) for each in call.operands]
    while len(operands) < 2:
        operands.insert(0, constant(W64, call.row.detail))
    total, *others = operands
    for other in others:
        total = kept(call.overloaded([total, other]), setup)
    return after(setup, total)


def _extreme(operations: Operations, comparison: str, operands: list[Fragment], span: Span) -> Fragment:
    """The least or the greatest. A later operand wins only if it is strictly better, as in Python."""
    if any(each.type is DECIMAL for each in operands):
        operands = [as_decimal(each) for each in operands]
    setup = air.Builder()
    best, *others = [kept(each, setup) for each in operands]
    for other in others:
        best, other = operations.meeting(best, other, setup)
        best = kept(either(operations.resolve(comparison, [other, best], span), other, best), setup)
    return after(setup, best)


def _clamp(call: _Call) -> Fragment:
    operations, span = call.walker.operations, call.span

    def clamp(operands: list[Fragment]) -> Fragment:
        setup = air.Builder()
        value, low, high = [kept(each, setup) for each in operands]
        return after(setup, _extreme(operations, "<", [_extreme(operations, ">", [value, low], span), high], span))

    return call.without_none(clamp)


def _affix_test(call: _Call) -> Fragment:
    """A literal tuple of prefixes or suffixes as one test for each, which machine code can make."""
    operations, ends = call.walker.operations, call.operands[-1].literal
    is_tuple_of_texts = len(call.operands) == 2 and type(ends) is tuple and all(map(STR.holds, ends))
    if (
        not (is_tuple_of_texts and 0 < len(ends) <= _MOST_AFFIXES)
        or call.row.spelling in operations.vocabulary.host_methods
    ):
        return call.overloaded()

    def test(values: list[Fragment]) -> Fragment:
        setup = air.Builder()
        text, found = kept(values[0], setup), FALSE
        for end in reversed(ends):
            found = either(operations.resolve(call.row.spelling, [text, constant(STR, end)], call.span), TRUE, found)
        return after(setup, found)

    return operations.without_none(call.operands[:1], call.span, test)


def _lookup(call: _Call) -> Fragment:
    """A call that reads a table. Under missing="none", a table that is None gives None."""
    table, *rest = call.operands
    if call.walker.options.missing == "none" and table.nullable:
        return call.walker.unless_absent(table, lambda there: call.overloaded([there, *rest]))
    return collections.taken_from(table, rest[1:], call.overloaded())


_FORMS: dict[Form, Callable[[_Call], Fragment]] = {
    Form.CHOICE: _choice,
    Form.TRUTH: _truth,
    Form.CLAMP: _clamp,
    Form.EXTREME: _reduction,
    Form.DEFAULTED: _defaulted,
    Form.ROUNDING: _rounding,
    Form.REDUCTION: _reduction,
    Form.AFFIX_TEST: _affix_test,
    Form.LOOKUP: _lookup,
}
