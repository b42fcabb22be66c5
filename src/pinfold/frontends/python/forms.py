"""The forms of built-in calls: how a call is emitted once its row is known and its operands are in place."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from pinfold import air
from pinfold.diagnostics import Span
from pinfold.frontends.python import declared, fragments
from pinfold.frontends.python.categories import Order
from pinfold.frontends.python.fragments import (
    FALSE,
    NOTHING,
    TRUE,
    Fragment,
    after,
    constant,
    converted,
    either,
    is_none,
    kept,
    present,
)
from pinfold.frontends.python.walker import Walker
from pinfold.packs.builtins import Builtin, Form, Yields
from pinfold.packs.optionals import payload_of
from pinfold.packs.values.containers import HOLDS_NONE
from pinfold.packs.values.pytypes import PyType
from pinfold.packs.values.types import OBJECT, STR
from pinfold.packs.words import W64

_MOST_AFFIXES = 32


class Call(NamedTuple):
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


def wrong_count(call: Call, keywords: int) -> str | None:
    """The message for a number of operands that the row's form and its typed overloads do not take."""
    row, count = call.row, len(call.operands)
    if keywords or row.form is Form.FOLD or (row.form is Form.EXTREME and count > 1):
        return None
    if row.form is Form.FIRST_PRESENT:
        return None if count else f"`{row.name}` takes at least one argument"
    overloads = call.walker.operations.vocabulary.spellings.get(row.spelling, ())
    arities = row.arities or sorted({len(each.signature.parameters) for each in overloads if each.signature})
    receivers = int(row.spelling[0] == ".")
    shown = " or ".join(str(arity - receivers) for arity in arities)
    return None if count in arities else f"`{row.name}` takes {shown} argument(s), not {count - receivers}"


def emit_form(call: Call) -> Fragment:
    """The call in its row's form."""
    row = call.row
    if row.form is Form.FOLD and not call.has_keywords:
        return _fold(call)
    if row.form is Form.EXTREME and not call.has_keywords and len(call.operands) > 1:
        return call.without_none(lambda values: _extreme(call, row.detail, values))
    if problem := wrong_count(call, 0):
        return call.walker.operations.refuse("call", problem, call.span)
    return _FORMS.get(row.form, Call.overloaded)(call)


def _alias(call: Call) -> Fragment:
    operations, spelling = call.walker.operations, call.row.detail
    if spelling in ("==", "!="):
        return operations.equal(call.operands[0], call.operands[1], call.span, spelling)
    return operations.apply(spelling, call.operands, call.span)


def _choice(call: Call) -> Fragment:
    test, then, otherwise = call.operands
    return either(call.walker.operations.truth(test, call.span), then, otherwise)


def _first_present(call: Call) -> Fragment:
    operations, result = call.walker.operations, call.operands[-1]
    for operand, type in reversed(list(zip(call.operands[:-1], call.types, strict=False))):
        setup = air.Builder()
        value = kept(operand, setup)
        if value.nullable or type.has_gaps:
            value = either(operations.is_absent(value, type, call.span), result, present(value))
        result = after(setup, value)
    return result


def _truth(call: Call) -> Fragment:
    truth = call.walker.operations.truth
    if call.walker.options.nulls == "error":
        return truth(call.operands[0], call.span)
    return call.without_none(lambda values: truth(values[0], call.span))


def _defaulted(call: Call) -> Fragment:
    defaults = list(call.row.parameters.values())[len(call.operands) :]
    return call.overloaded([*call.operands, *map(call.walker.literal, defaults)])


def _rounding(call: Call) -> Fragment:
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


def _reduction(call: Call) -> Fragment:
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


def _fold(call: Call) -> Fragment:
    """A call on any number of operands, as calls on two at a time."""
    setup = air.Builder()
    operands = [kept(each, setup) for each in call.operands]
    while len(operands) < 2:
        operands.insert(0, constant(W64, call.row.detail))
    total, *others = operands
    for other in others:
        total = kept(call.overloaded([total, other]), setup)
    return after(setup, total)


def _extreme(call: Call, comparison: str, operands: list[Fragment]) -> Fragment:
    """The least or the greatest. A later operand wins only if it is strictly better, as in Python."""
    operations, order, setup = call.walker.operations, Order.of(call.types), air.Builder()
    best, *others = [kept(each, setup) for each in operands]
    for other in others:
        best, other = operations.meeting(best, other, setup)
        compared = [order.place_of(operations, each, call.span) if order else each for each in (other, best)]
        best = kept(either(operations.resolve(comparison, compared, call.span), other, best), setup)
    return after(setup, best)


def _clamp(call: Call) -> Fragment:
    def clamp(operands: list[Fragment]) -> Fragment:
        setup = air.Builder()
        value, low, high = [kept(each, setup) for each in operands]
        return after(setup, _extreme(call, "<", [_extreme(call, ">", [value, low]), high]))

    return call.without_none(clamp)


def _affix_test(call: Call) -> Fragment:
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


def _lookup(call: Call) -> Fragment:
    """A call that reads a table. Under missing="none", a table that is None gives None."""
    table, *rest = call.operands
    if table.entries and call.row.spelling not in call.walker.operations.vocabulary.host_methods:
        key = rest[0].type
        if key is STR or (payload_of(key) is STR and call.walker.options.nulls == "error"):
            return _by_comparing(call, table.entries)
    if call.walker.options.missing == "none" and table.nullable:
        return call.walker.unless_absent(table, lambda there: call.overloaded([there, *rest]))
    return call.overloaded()


def _by_comparing(call: Call, entries: Mapping[str, Fragment]) -> Fragment:
    """A lookup in a short display as a test for each key, which builds nothing and knows the result's type."""
    setup = air.Builder()
    key, *default = [kept(each, setup) for each in call.operands[1:]]
    found = default[0] if default else NOTHING
    for text, value in reversed(list(entries.items())):
        found = either(call.walker.operations.equal(key, constant(STR, text), call.span, "=="), value, found)
    return after(setup, found)


_FORMS: dict[Form, Callable[[Call], Fragment]] = {
    Form.ALIAS: _alias,
    Form.CHOICE: _choice,
    Form.FIRST_PRESENT: _first_present,
    Form.TRUTH: _truth,
    Form.CLAMP: _clamp,
    Form.EXTREME: _reduction,
    Form.DEFAULTED: _defaulted,
    Form.ROUNDING: _rounding,
    Form.REDUCTION: _reduction,
    Form.AFFIX_TEST: _affix_test,
    Form.LOOKUP: _lookup,
}
