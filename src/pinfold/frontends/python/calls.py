"""Calls of functions and methods. The row of a name, never the name itself, says how its call is emitted."""

from __future__ import annotations

import ast
import builtins
import importlib.util
from collections.abc import Callable, Iterable
from itertools import chain
from typing import NamedTuple

from pinfold import air
from pinfold.diagnostics import Span
from pinfold.errors import LimitExceeded
from pinfold.execution import Budget, Execution
from pinfold.frontends.python import collections, declared, fragments
from pinfold.frontends.python.categories import Order
from pinfold.frontends.python.fragments import (
    FALSE,
    NOTHING,
    TRUE,
    Fragment,
    View,
    after,
    constant,
    converted,
    either,
    is_none,
    kept,
    present,
)
from pinfold.frontends.python.operations import Operations
from pinfold.frontends.python.spellings import NOT_LITERAL, callee_of
from pinfold.frontends.python.walker import Steps, Walker
from pinfold.options import Limits
from pinfold.packs.builtins import Builtin, Form, Yields
from pinfold.packs.optionals import payload_of
from pinfold.packs.values.containers import HOLDS_NONE
from pinfold.packs.values.pytypes import PyType
from pinfold.packs.values.types import OBJECT, STR
from pinfold.packs.vocabulary import STANDARD, Vocabulary
from pinfold.packs.words import W64
from pinfold.support.deadline import seconds_left

_MOST_AFFIXES = 32


class _Call(NamedTuple):
    """A call whose row is known, and whose operands stand in their positions. A method's receiver is the first."""

    walker: Walker
    row: Builtin
    operands: list[Fragment]
    types: list[PyType]
    """Of the operands that were given by position."""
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
    if (called := callee_of(function, vocabulary)) is None:
        yield function
        return operations.refuse("syntax", "only a listed function or method can be called", walker.span(function))
    spelling, receiver = called
    if receiver:
        if _is_through_module(receiver, spelling[1:], vocabulary):
            return operations.refuse("function", f"write `{spelling[1:]}` by its bare name", walker.span(function))
        operands.append((yield receiver))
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
    types = list(map(walker.type_of, [receiver, *node.args] if receiver else node.args))
    if row.feature == "host":
        operands = [_for_host(walker, spelling, at, each, types[at], span) for at, each in enumerate(operands)]
    if named:
        row = next((each for each in rows if named.keys() <= each.parameters.keys()), rows[0])
        if problem := _wrong_keyword(operations, row, len(operands), named):
            return operations.refuse("call", problem, span)
    setup = air.Builder()
    if named or len(rows) > 1:
        operands, named = [kept(each, setup) for each in operands], {key: kept(named[key], setup) for key in named}
    if named and (problem := _place_keywords(walker, row, operands, named)):
        return operations.refuse("call", problem, span)
    if row.stand_ins is not None and (problem := _bad_literal(operations, row, operands)):
        return operations.refuse("literal", problem, span)
    result = after(setup, _emit(_Call(walker, row, operands, types, bool(node.keywords), span)))
    if row.form is Form.LOOKUP:
        return walker.as_declared(result, node)
    if row.form is Form.VIEW:
        result.view = View(row.detail, operands[0] if len(rows) > 1 else None)
    return result


def _is_through_module(receiver: ast.expr, name: str, vocabulary: Vocabulary) -> bool:
    """Whether it is a function that was reached as `math.sqrt` is in Python, and not a method of the host's."""
    is_module = isinstance(receiver, ast.Name) and receiver.id in ("math", "np")
    return is_module and name in vocabulary.rows and f".{name}" not in vocabulary.host_methods


def _for_host(walker: Walker, spelling: str, at: int, operand: Fragment, type: PyType, span: Span) -> Fragment:
    """An operand of a host function, which gets an enum's member or a UUID where it takes any object."""
    overloads = walker.operations.vocabulary.spellings[spelling]
    takes_object = any(each.signature and each.signature.parameters[at : at + 1] == (OBJECT,) for each in overloads)
    if takes_object:
        return declared.for_the_host(operand, type, span, always=True)
    return declared.without_snapshots(operand, type, span)


def _bad_literal(operations: Operations, row: Builtin, operands: list[Fragment]) -> str | None:
    """Why a call on literals, as of a date or with a pattern, can never succeed."""
    values = [(row.stand_ins or {}).get(at, each.literal) for at, each in enumerate(operands)]
    if not operations.declared or any(each is NOT_LITERAL for each in values):
        return None
    seconds = max(min(seconds_left(), 60), 0)
    try:
        operations.vocabulary.dispatcher(row.spelling).run(Execution(Budget(Limits(seconds=seconds))), *values)
    except (ValueError, OverflowError) as error:
        return f"{error!s:.500}"
    except (TypeError, LimitExceeded):  # The call itself reports these.
        pass
    return None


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
    if hasattr(builtins, spelling) or (kind == "method" and any(hasattr(cls, name) for cls in STANDARD.classes)):
        return operations.refuse("function", f"formulas do not have Python's {kind} `{name}`", span)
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
        return call.without_none(lambda values: _extreme(call, row.detail, values))
    if row.form is Form.FIRST_PRESENT and count:
        return _first_present(call)
    if row.form is Form.FIRST_PRESENT:
        return operations.refuse("call", f"`{row.name}` takes at least one argument", call.span)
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


def _first_present(call: _Call) -> Fragment:
    operations, result = call.walker.operations, call.operands[-1]
    for operand, type in reversed(list(zip(call.operands[:-1], call.types, strict=False))):
        setup = air.Builder()
        value = kept(operand, setup)
        if value.nullable or type.has_gaps:
            value = either(operations.is_absent(value, type, call.span), result, present(value))
        result = after(setup, value)
    return result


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
    if call.types:
        vocabulary, (items, *rest) = call.walker.operations.vocabulary, call.operands
        checked = declared.with_checked_items(
            items, call.types[0], f"`{items.name or 'the list'}`", vocabulary, call.span
        )
        call = call._replace(operands=[checked, *rest])
    is_ranked = call.row.yields is Yields.SORTED or (call.row.form is Form.EXTREME and len(call.operands) == 1)
    order = Order.of([each.iterated for each in call.types[:1]]) if is_ranked else None

    def reduced(operands: list[Fragment]) -> Fragment:
        if order is None:
            return call.overloaded(operands)
        return order.ranking(operands[0], lambda places: call.overloaded([places, *operands[1:]]), call.span)

    if call.walker.options.nulls == "error":
        return reduced(call.operands)
    setup = air.Builder()
    operands = [kept(each, setup) for each in call.operands]
    test = fragments.call(HOLDS_NONE, [converted(operands[0], OBJECT)], call.span)
    return after(setup, either(test, NOTHING, reduced(operands)))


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


def _extreme(call: _Call, comparison: str, operands: list[Fragment]) -> Fragment:
    """The least or the greatest. A later operand wins only if it is strictly better, as in Python."""
    operations, order, setup = call.walker.operations, Order.of(call.types), air.Builder()
    best, *others = [kept(each, setup) for each in operands]
    for other in others:
        best, other = operations.meeting(best, other, setup)
        compared = [order.place_of(operations, each, call.span) if order else each for each in (other, best)]
        best = kept(either(operations.resolve(comparison, compared, call.span), other, best), setup)
    return after(setup, best)


def _clamp(call: _Call) -> Fragment:
    def clamp(operands: list[Fragment]) -> Fragment:
        setup = air.Builder()
        value, low, high = [kept(each, setup) for each in operands]
        return after(setup, _extreme(call, "<", [_extreme(call, ">", [value, low]), high]))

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
    return call.overloaded()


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
