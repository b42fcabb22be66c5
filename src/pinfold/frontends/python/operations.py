"""Operators and functions on fragments: overloads, None, and values whose type only the data knows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce

from pinfold import air
from pinfold.diagnostics import Diagnostic, Span, suggestion
from pinfold.errors import Fault
from pinfold.frontends.python.fragments import (
    FALSE,
    NEVER,
    NOT_LITERAL,
    NOTHING,
    TRUE,
    Fragment,
    after,
    as_decimal,
    call,
    converted,
    either,
    failing,
    is_brief,
    is_none,
    is_written,
    kept,
    never_after,
    present,
)
from pinfold.options import Options
from pinfold.packs.bools import AND, BOOL, NOT, OR
from pinfold.packs.builtins import Trait
from pinfold.packs.floats import F64, FROM_SIGNED
from pinfold.packs.optionals import NONE, PAYLOAD, Optional, payload_of
from pinfold.packs.values.containers import AS_OPERAND, AS_SET, EQUALS_TEXT, IS_DECIMAL, VALUES_AS_OPERAND, WITHIN_DEPTH
from pinfold.packs.values.shortcuts import ALWAYS_PAYING, SMALL_RESULTS, UNCHECKED
from pinfold.packs.values.text import MOST_LITERAL
from pinfold.packs.values.types import DATE, DATETIME, DECIMAL, LIST, OBJECT, STR
from pinfold.packs.vocabulary import DYNAMIC, TRUTH, Vocabulary, describe_mismatch
from pinfold.packs.words import W64
from pinfold.semantics import Descriptor, Type, TypeTrait
from pinfold.support.deadline import check_deadline

_MOST_SUGGESTIONS = 20
"""In one compile. Later problems are still reported, without a near name."""

_MOST_UNCHECKED = 200
"""Levels of containers that may be built before their depth is measured."""

_MOST_SHORTCUTS = 100
"""Calls that may each allocate a few kilobytes unpaid."""


class Operations:
    """The emitter of operations for one compile, and the problems found in it.

    With `declared`, a type error is refused. Otherwise it traps in the rows that reach it.
    """

    def __init__(self, vocabulary: Vocabulary, options: Options, declared: bool) -> None:
        self.vocabulary = vocabulary
        self.options = options
        self.declared = declared
        self.problems: list[Diagnostic] = []
        self.always_pays = False
        """Whether the code may by now be in a loop, or is so long, that small allocations would add up."""
        self.nesting = 0
        """A bound on how many levels this rule, with those that it has read, has put around any value so far."""
        self._shortcuts = 0
        self._suggestions: dict[tuple[str, str], str] = {}

    def paying(self, callee: Descriptor) -> Descriptor:
        """The callable, or its stand-in that always pays if shortcuts would add up."""
        return ALWAYS_PAYING[callee] if callee in ALWAYS_PAYING and not self._take_shortcut() else callee

    def _take_shortcut(self) -> bool:
        self._shortcuts += 1
        return not self.always_pays and self._shortcuts <= _MOST_SHORTCUTS

    def built(self, container: Fragment, items: Sequence[Fragment], span: Span) -> Fragment:
        """A container that was just made of such items. Its depth is checked if it could be out of the ordinary."""
        if container.type is NEVER or container.literal is not NOT_LITERAL:
            return container
        if not any(payload_of(item.type) in (OBJECT, *WITHIN_DEPTH) for item in items):
            return container
        self.nesting += 1
        return call(WITHIN_DEPTH[container.type], [container], span) if self.nesting > _MOST_UNCHECKED else container

    def suggest(self, kind: str, wanted: str, known: Iterable[str]) -> str:
        """The end of a message about an unknown name of some kind. `known` is read only if it is needed."""
        if (kind, wanted) not in self._suggestions and len(self._suggestions) < _MOST_SUGGESTIONS:
            self._suggestions[kind, wanted] = suggestion(wanted, known)
        return self._suggestions.get((kind, wanted), "")

    def refuse(self, code: str, message: str, span: Span) -> Fragment:
        """Record a problem, and give a fragment that lets the walk go on."""
        self.problems.append(Diagnostic(f"formula.{code}", message, span))
        return failing([], Fault(None, message), span)

    def type_error(
        self, message: str, operands: Sequence[Fragment], span: Span, error: type[Exception] = TypeError
    ) -> Fragment:
        return self.refuse("type", message, span) if self.declared else failing(operands, Fault(error, message), span)

    def require(self, feature: str, span: Span, function: str | None = None) -> None:
        """Record a problem if the dialect excludes the feature or forbids the function."""
        if refusal := self.options.dialect.refuse(feature, span, function):
            self.problems.append(refusal)

    def apply(self, spelling: str, operands: Sequence[Fragment], span: Span) -> Fragment:
        """A call by spelling. None as an operand fails, or is propagated, unless an overload takes None."""
        if not any(each.nullable for each in operands):
            return self._with_decimals(spelling, list(operands), span)
        overloads, has_trait = self.vocabulary.overloads(spelling, len(operands)), self.vocabulary.has_trait
        takes_none = [
            any(each.signature and TypeTrait.NULLABLE in each.signature.parameters[index].traits for each in overloads)
            for index in range(len(operands))
        ]
        if has_trait(spelling, Trait.NEEDS_VALUES) or (
            has_trait(spelling, Trait.PROPAGATES) and self.options.nulls == "propagate"
        ):
            takes_none = [False] * len(operands)
        return self.without_none(operands, span, lambda values: self._with_decimals(spelling, values, span), takes_none)

    def without_none(
        self,
        operands: Sequence[Fragment],
        span: Span,
        use: Callable[[list[Fragment]], Fragment],
        spared: Sequence[bool] = (),
    ) -> Fragment:
        """What `use` makes of the operands, once those that are not `spared` are known not to be None."""
        doubtful = [index for index, each in enumerate(operands) if each.nullable and not (spared and spared[index])]
        if not doubtful:
            return use(list(operands))
        setup = air.Builder()
        values = [kept(each, setup) for each in operands]
        if self.options.nulls == "propagate":
            absent = reduce(_any_of, (is_none(values[index]) for index in doubtful))
            for index in doubtful:
                check_deadline()
                values[index] = present(values[index])
            return after(setup, either(absent, NOTHING, use(values)))
        for index in doubtful:
            check_deadline()
            values[index] = required(values[index], span)
        return after(setup, use(values))

    def arithmetic(self, spelling: str, left: Fragment, right: Fragment, span: Span) -> Fragment:
        """One of `+ - * /`. On float literals it can still be read as a decimal, as in `price * (1 - 0.1)`."""
        if not (F64 in (left.type, right.type) and is_written(left) and is_written(right)):
            return self.apply(spelling, [left, right], span)
        setup = air.Builder()
        left, right = kept(left, setup), kept(right, setup)
        result = after(setup, self.resolve(spelling, [left, right], span))
        decimal = self.resolve(spelling, [as_decimal(left), as_decimal(right)], span)
        result.decimal = decimal if is_brief(decimal) else None
        return result

    def _with_decimals(self, spelling: str, operands: list[Fragment], span: Span) -> Fragment:
        setup = air.Builder()
        if len(operands) == 2 and not spelling[0].isalpha() and spelling[0] not in ".[":
            operands = list(self.meeting(operands[0], operands[1], setup))
        return after(setup, self.resolve(spelling, operands, span))

    def meeting(self, left: Fragment, right: Fragment, setup: air.Builder) -> tuple[Fragment, Fragment]:
        """Two operands, of which a float literal that meets a Decimal is read as a decimal."""
        if left.type is DECIMAL or right.type is DECIMAL:
            return as_decimal(left), as_decimal(right)
        if not (_may_turn(left, right) or _may_turn(right, left)):
            return left, right
        left, right = kept(left, setup), kept(right, setup)
        return kept(_beside(left, right), setup), kept(_beside(right, left), setup)

    def resolve(self, spelling: str, operands: Sequence[Fragment], span: Span) -> Fragment:
        """A call of the overload that the types choose, or that the values will."""
        vocabulary = self.vocabulary
        if any(each.type is F64 for each in operands) and vocabulary.has_trait(spelling, Trait.WIDENS):
            # A literal is better converted once, here.
            operands = [converted(each, F64) if W64.holds(each.literal) else each for each in operands]
        types = tuple([each.type for each in operands])
        if NEVER in types:
            return never_after(operands)
        choice = vocabulary.choose(spelling, types)
        if OBJECT in types or (choice is None and any(isinstance(type, Optional) for type in types)):
            possible = [
                each for each in vocabulary.overloads(spelling, len(types)) if self._may_fit(spelling, each, types)
            ]
            if possible and not (choice and (len(possible) == 1 or vocabulary.has_trait(spelling, Trait.TOTAL))):
                return self._dynamic(spelling, operands, possible, span)
        if choice is None:
            message = describe_mismatch(spelling, [vocabulary.name_of(type) for type in types])
            missing = spelling[0] in ".@" and not vocabulary.dispatcher(spelling).receives(types[0])
            return self.type_error(message, operands, span, AttributeError if missing else TypeError)
        arguments = []
        for operand, steps in zip(operands, choice.conversions, strict=True):
            if steps and steps[-1] is FROM_SIGNED:
                operand = converted(operand, F64)  # A literal stays a constant, which expansions can see.
            else:
                for step in steps:
                    operand = call(step, [operand], span)
            arguments.append(operand)
        result = call(self.paying(_unchecked(choice.callee, operands)), arguments, span)
        result.is_small = choice.callee in SMALL_RESULTS
        return result

    def _may_fit(self, spelling: str, overload: Descriptor, types: tuple[Type, ...]) -> bool:
        assert overload.signature
        pairs = zip(types, overload.signature.parameters, strict=True)
        guess = tuple(wanted if type in (OBJECT, NONE) else payload_of(type) for type, wanted in pairs)
        return self.vocabulary.fit(spelling, overload, guess) is not None

    def _dynamic(self, spelling: str, operands: Sequence[Fragment], possible: list[Descriptor], span: Span) -> Fragment:
        results = {each.signature.results[0] for each in possible if each.signature}
        callee = DYNAMIC[min(len(operands), 8), all(each.repeatable for each in possible)]
        # A number stays an object, so that whether it widens in a branch depends only on types that are known.
        gives = results.pop() if len(results) == 1 and results <= {BOOL, STR} else OBJECT
        always_pays = any(each in ALWAYS_PAYING for each in possible) and not self._take_shortcut()
        attributes = {"table": self.vocabulary.dispatcher(spelling, always_pays), "gives": gives}
        return call(callee, [converted(each, OBJECT) for each in operands], span, attributes)

    def truth(self, fragment: Fragment, span: Span) -> Fragment:
        """The truth of a value, as a bool."""
        if fragment.truth or fragment.type is BOOL:
            return fragment.truth or fragment
        if fragment.type is NONE:
            return call(NOT, [is_none(fragment)], span)
        if isinstance(fragment.type, Optional):
            setup = air.Builder()
            value = kept(fragment, setup)
            return after(setup, either(is_none(value), FALSE, self.truth(present(value), span)))
        return self.resolve(TRUTH, [fragment], span)

    def equal(self, left: Fragment, right: Fragment, span: Span, spelling: str = "==") -> Fragment:
        """The test `==` or `!=`. None equals only None, whatever `nulls` says."""
        types = {payload_of(left.type), payload_of(right.type)}
        if STR in types and types & {DATE, DATETIME} and not (left.nullable or right.nullable):
            return self.type_error("a date never equals a string; write date(year, month, day)", [left, right], span)
        if left.type is OBJECT and is_short_text(right):
            same = call(EQUALS_TEXT, [left, right], span)
        elif OBJECT in types or not (left.nullable or right.nullable):
            return self._with_decimals(spelling, [left, right], span)
        else:
            setup = air.Builder()
            left, right = kept(left, setup), kept(right, setup)
            absent = [is_none(left), is_none(right)]
            values = self.equal(present(left), present(right), span)
            same = after(setup, either(call(OR, absent, None), call(AND, absent, None), values))
        return same if spelling == "==" else call(NOT, [same], span)

    def operand(self, fragment: Fragment, span: Span) -> Fragment:
        """The value that an operator sees. A view of a dict is a list here, but to an operator it is a set."""
        view = fragment.view
        if view is None or payload_of(fragment.type) not in (LIST, OBJECT):
            return fragment
        if view.receiver:
            setup = air.Builder()
            result = kept(converted(fragment, OBJECT), setup)
            return after(setup, call(AS_OPERAND, [view.receiver, result], span, {"set_like": view.set_like}))
        if not view.set_like:
            return self.type_error(VALUES_AS_OPERAND, [fragment], span)
        return self.without_none([fragment], span, lambda found: call(AS_SET, [converted(found[0], OBJECT)], span))

    def all_of(self, is_and: bool, operands: list[Fragment], span: Span) -> Fragment:
        """A chain of `and` or of `or`, joined in pairs from the right so that it does not nest deeply."""
        while len(operands) > 1:
            odd = len(operands) % 2
            pairs = zip(operands[odd::2], operands[odd + 1 :: 2], strict=True)
            operands = operands[:odd] + [self._lazily(is_and, left, right, span) for left, right in pairs]
        return operands[0]

    def _lazily(self, is_and: bool, left: Fragment, right: Fragment, span: Span) -> Fragment:
        """One `and` or `or`, which gives one of its operands."""
        first, second = self.truth(left, span), self.truth(right, span)
        result = truth = either(first, second, FALSE) if is_and else either(first, TRUE, second)
        if not (left.type is BOOL and right.type is BOOL):
            setup = air.Builder()
            value = kept(left, setup)
            test = self.truth(value, span)
            result = after(setup, either(test, right, value) if is_and else either(test, present(value), right))
            result = Fragment(result.type, result.code, truth=truth, written=result.written)
        if is_and:
            result.if_true = left.if_true | right.if_true
        else:
            result.if_false = left.if_false | right.if_false
        return result


def _any_of(first: Fragment, second: Fragment) -> Fragment:
    check_deadline()
    return call(OR, [first, second], None)


def _unchecked(callee: Descriptor, operands: Sequence[Fragment]) -> Descriptor:
    """The callable without its test of size, if the operands are known to pass it."""
    known = UNCHECKED.get(callee)
    if known and known.quantifier(operands[at].is_small or is_short_text(operands[at]) for at in known.positions):
        return known.callee
    return callee


def required(value: Fragment, span: Span) -> Fragment:
    """The value of a fragment that must not be None."""
    what = f"`{value.name}` is None" if value.name else "an operand is None"
    fault = Fault(TypeError, f'{what}; test for that, or pass nulls="propagate" to get None')
    if value.type is NONE:
        return failing([value], fault, span)
    payload = call(PAYLOAD, [value], span, {"fault": fault})
    return value.moved(payload.type, payload.code)


def is_short_text(fragment: Fragment) -> bool:
    return isinstance(fragment.literal, str) and len(fragment.literal) <= MOST_LITERAL


def _may_turn(number: Fragment, other: Fragment) -> bool:
    return other.type is OBJECT and number.type in (F64, OBJECT) and bool(number.written or number.decimal)


def _beside(number: Fragment, other: Fragment) -> Fragment:
    """The number, as a decimal if it was written and the other is a Decimal. Both must have been kept."""
    if not _may_turn(number, other):
        return number
    as_it_is = Fragment(OBJECT, converted(number, OBJECT).code)
    return either(call(IS_DECIMAL, [other], None), converted(as_decimal(number), OBJECT), as_it_is)
