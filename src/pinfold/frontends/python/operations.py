"""Operators and functions on fragments: overloads, None, and values whose type only the data knows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import product
from typing import Any

from pinfold import air
from pinfold.diagnostics import Diagnostic, Span, suggestion
from pinfold.errors import Fault
from pinfold.frontends.python.fragments import (
    FALSE,
    NEVER,
    NOTHING,
    TRUE,
    Fragment,
    after,
    as_money,
    boxed,
    call,
    converted,
    either,
    failing,
    is_none,
    kept,
    never_after,
    present,
)
from pinfold.frontends.python.mistakes import DATE_AND_TEXT
from pinfold.frontends.python.spellings import NOT_LITERAL
from pinfold.options import Options
from pinfold.packs.bools import AND, BOOL, NOT, OR
from pinfold.packs.builtins import IN_PLACE, Trait
from pinfold.packs.floats import F64, FROM_SIGNED
from pinfold.packs.numbers.integers import POWER, power_for
from pinfold.packs.numbers.mixed import AS, IS, NUMBERS, USUALLY_INT, Mixed, members_of
from pinfold.packs.optionals import NONE, PAYLOAD, Optional, payload_of
from pinfold.packs.usual import Situation, allocated_by, cases_for
from pinfold.packs.values.containers import AS_OPERAND, AS_SET, EQUALS_TEXT, VALUES_AS_OPERAND
from pinfold.packs.values.decimals import BESIDE, MEETS_FLOAT
from pinfold.packs.values.displays import WITHIN_DEPTH
from pinfold.packs.values.pytypes import PyType
from pinfold.packs.values.shortcuts import ALWAYS_PAYING, SMALL_RESULTS, UNCHECKED
from pinfold.packs.values.text import MOST_LITERAL
from pinfold.packs.values.types import DATE, DATETIME, DECIMAL, DICT, LIST, OBJECT, SET, STR, TUPLE
from pinfold.packs.vocabulary import DYNAMIC, INVOKE, TRUTH, Vocabulary, describe_mismatch, effects_of
from pinfold.packs.words import W64
from pinfold.semantics import Descriptor, Effect, Expansion, Type
from pinfold.semantics.inline import OPERANDS
from pinfold.support.deadline import check_deadline

_MOST_SUGGESTIONS = 20
"""In one compile. Later problems are still reported, without a near name."""

_MOST_UNCHECKED = 200
"""Levels of containers that may be built before their depth is measured."""

_MOST_SHORTCUTS = 100
"""Calls that may each allocate a few kilobytes unpaid."""

_USUAL_TYPES = frozenset({NONE, BOOL, W64, F64, STR, LIST, TUPLE, DICT, SET})
"""The types that a call through a table takes note of, among its operands and as its result."""


class Operations:
    """The emitter of operations for one compile, and the problems found in it.

    With `declared`, a type error is refused. Otherwise it traps in the rows that reach it.
    """

    def __init__(self, vocabulary: Vocabulary, options: Options, declared: bool, holds_declared: bool) -> None:
        self.vocabulary = vocabulary
        self.options = options
        self.declared = declared
        self.checks_literals = declared
        self.holds_declared = holds_declared
        self.holes: list[air.Local] = []
        """The parameters that hold a template's literals."""
        self.checks: list[tuple[str, list[Any]]] = []
        """The calls to try on each text's literals, with a local where one is a hole."""
        self.traces = False
        self.holds_raw = True
        """Whether a container may hold a value of the host's that has not been admitted."""
        self.is_script = self.catches = False
        """Of the rule at hand: whether it has statements, whose errors are CPython's own, and whether it has `try`."""
        self.problems: list[Diagnostic] = []
        self.always_pays = False
        """Whether the code may by now be in a loop, or is so long, that small allocations would add up."""
        self.nesting = 0
        """A bound on how many levels this rule, with those that it has read, has put around any value so far."""
        self._shortcuts = 0
        self._suggestions: dict[tuple[str, str], str] = {}

    def paying(self, callee: Descriptor, is_temporary: bool = False) -> Descriptor:
        """The callable, or its stand-in that always pays if shortcuts would add up. Temporaries do not in a loop."""
        return ALWAYS_PAYING[callee] if callee in ALWAYS_PAYING and not self._take_shortcut(is_temporary) else callee

    def _take_shortcut(self, is_temporary: bool = False) -> bool:
        self._shortcuts += 1
        return (is_temporary or not self.always_pays) and self._shortcuts <= _MOST_SHORTCUTS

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

    def require_statements(self, span: Span, also: str, function: str | None = None) -> None:
        """Record a problem unless statements are allowed. A dialect may exclude loops or calls among them."""
        self.require(also if also in self.options.dialect.words.get("exclude", ()) else "statements", span, function)

    def apply(self, spelling: str, operands: Sequence[Fragment], span: Span) -> Fragment:
        """A call by spelling. None as an operand fails, or is propagated, unless an overload takes None."""
        if not any(each.nullable for each in operands):
            return self.resolve(spelling, operands, span)
        if self.is_script and self.options.nulls == "error":
            if self.catches or spelling[0] in ".@" or any(each.type is NONE for each in operands):
                operands = [converted(each, OBJECT) if each.nullable else each for each in operands]
            if all(each.type is OBJECT or not each.nullable for each in operands):
                return self.resolve(spelling, operands, span)
        takes_none, has_trait = self.vocabulary.takes_none(spelling, len(operands)), self.vocabulary.has_trait
        if has_trait(spelling, Trait.NEEDS_VALUES) or (
            has_trait(spelling, Trait.PROPAGATES) and self.options.nulls == "propagate"
        ):
            takes_none = (False,) * len(operands)
        return self.without_none(operands, span, lambda values: self.resolve(spelling, values, span), takes_none)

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

    def meeting(self, left: Fragment, right: Fragment, setup: air.Builder) -> tuple[Fragment, Fragment]:
        """Two kept operands of `min` or `max`, of which a number that meets a `Decimal` becomes one."""
        return kept(_beside(left, right), setup), kept(_beside(right, left), setup)

    def by_member(self, number: Fragment, use: Callable[[Fragment], Fragment]) -> Fragment:
        """What `use` makes of a kept number of several types, with a branch for each. Only some need be well typed."""
        assert isinstance(number.type, Mixed)
        declared, self.declared = self.declared, False
        outcomes = {member: use(call(AS[member], [number], None)) for member in number.type.members}
        self.declared, joined = declared, None
        if number.type is USUALLY_INT and outcomes[W64].type in (W64, USUALLY_INT) and outcomes[F64].type is F64:
            joined = USUALLY_INT
        result = outcomes.pop(W64 if W64 in outcomes else BOOL)
        for member, outcome in outcomes.items():
            result = either(call(IS[member], [number], None), outcome, result, joined)
        return result

    def _with_mixed(self, spelling: str, operands: Sequence[Fragment], span: Span) -> Fragment:
        """A call on a number of several types. It is taken as a float where each of its types would be."""
        types = [each.type for each in operands]
        at = next(index for index, type in enumerate(types) if isinstance(payload_of(type), Mixed))
        setup = air.Builder()
        values = [kept(each, setup) for each in operands]

        def resolve(value: Fragment) -> Fragment:
            return self.resolve(spelling, [*values[:at], value, *values[at + 1 :]], span)

        if self._is_widened(spelling, types, at):
            return after(setup, resolve(call(AS[F64], [values[at]], None)))
        members = [members_of(type) for type in types]
        if any(each.nullable for each in operands) or sum(len(each) > 1 for each in members) > 2:
            return after(setup, resolve(converted(values[at], OBJECT)))
        if not any(self.vocabulary.choose(spelling, each) for each in product(*members)):
            return self._mismatch(spelling, operands, span)
        return after(setup, self.by_member(values[at], resolve))

    def _is_widened(self, spelling: str, types: list[Type], at: int) -> bool:
        vocabulary = self.vocabulary
        if not isinstance(types[at], Mixed):
            return False
        if F64 in types and vocabulary.has_trait(spelling, Trait.WIDENS):
            return True
        choices = [vocabulary.choose(spelling, (*types[:at], each, *types[at + 1 :])) for each in members_of(types[at])]
        chosen = [each.callee for each in choices if each]
        callees = chosen if len(chosen) == len(choices) else vocabulary.overloads(spelling, len(types))
        return len(set(callees)) == 1 and all(
            each.signature and each.signature.parameters[at] is F64 for each in callees
        )

    def _may_be_general(self, spelling: str, types: Sequence[Type]) -> bool:
        """Whether a call that no typed overload takes may be right for a general one."""
        vocabulary = self.vocabulary
        is_open = OBJECT in types or not vocabulary.overloads(spelling, len(types))
        for general in vocabulary.generals(spelling):
            given = payload_of(types[general.at]) if general.at < len(types) else None
            if (
                ((given is OBJECT and spelling[0] in ".@") or given in map(vocabulary.classes.get, general.classes))
                if general.classes
                else is_open
            ):
                return True
        return False

    def _mismatch(self, spelling: str, operands: Sequence[Fragment], span: Span) -> Fragment:
        if (self.is_script and not self.declared) or self._may_be_general(spelling, [each.type for each in operands]):
            return self.dynamic(spelling, operands, [], span)
        message = describe_mismatch(spelling, [self.vocabulary.name_of(each.type) for each in operands])
        missing = spelling[0] in ".@" and not self.vocabulary.dispatcher(spelling).receives(operands[0].type)
        return self.type_error(message, operands, span, AttributeError if missing else TypeError)

    def resolve(self, spelling: str, operands: Sequence[Fragment], span: Span) -> Fragment:
        """A call of the overload that the types choose, or that the values will."""
        vocabulary = self.vocabulary
        if any(each.type is F64 for each in operands) and vocabulary.has_trait(spelling, Trait.WIDENS):
            # A literal is better converted once, here.
            operands = [converted(each, F64) if W64.holds(each.literal) else each for each in operands]
        types = tuple([each.type for each in operands])
        if NEVER in types:
            return never_after(operands)
        if any(isinstance(payload_of(type), Mixed) for type in types):
            return self._with_mixed(spelling, operands, span)
        choice = vocabulary.choose(spelling, types)
        if OBJECT in types or (choice is None and any(isinstance(type, Optional) for type in types)):
            possible = vocabulary.possible(spelling, types)
            if possible and not (choice and (len(possible) == 1 or vocabulary.has_trait(spelling, Trait.TOTAL))):
                return self.dynamic(spelling, operands, possible, span)
        if choice is None:
            return self._mismatch(spelling, operands, span)
        if self.always_pays and choice.callee.providers and self._has_usual_cases(spelling, types, choice.callee):
            return self.dynamic(spelling, operands, [choice.callee], span)
        if choice.callee in MEETS_FLOAT and any(type(each.literal) is float for each in operands):
            return self.resolve(spelling, list(map(as_money, operands)), span)
        if choice.callee is POWER and operands[1].literal is not NOT_LITERAL:
            choice = choice._replace(callee=power_for(operands[1].literal))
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

    def _situation(self, spelling: str, types: Sequence[Type]) -> Situation:
        known = tuple(each if each in _USUAL_TYPES else OBJECT for each in types)
        return Situation(spelling, known, self.holds_raw, self.holds_declared)

    def _has_usual_cases(self, spelling: str, types: Sequence[Type], callee: Descriptor | None = None) -> bool:
        """Whether bytecode can test inline for a call's usual cases. A callable that machine code has is left alone."""
        row = self.vocabulary.rows.get(spelling)
        if spelling in self.vocabulary.host_methods or (row and row.feature == "host"):
            return False
        is_native = callee is not None and any(isinstance(each, Expansion) for each in callee.targets)
        return not is_native and bool(cases_for(self._situation(spelling, types)))

    def dynamic(
        self, spelling: str, operands: Sequence[Fragment], possible: Sequence[Descriptor], span: Span
    ) -> Fragment:
        """A call whose overload the values choose. `possible` are the typed ones that they may, if there are any."""
        vocabulary, types = self.vocabulary, [each.type for each in operands]
        always_pays = not possible or (any(each in ALWAYS_PAYING for each in possible) and not self._take_shortcut())
        attributes, effects = self._described(spelling, possible, always_pays)
        if self.always_pays and len(types) < len(OPERANDS) and spelling not in vocabulary.host_methods:
            situation = self._situation(spelling if self._has_usual_cases(spelling, types) else "", types)
            situation = situation._replace(is_settled=attributes["table"].only is not None)
            attributes |= {"known": situation, "allocates": allocated_by(situation, types[-1] if types else NONE)}
        return call(DYNAMIC[effects], boxed(operands), span, attributes)

    def _described(
        self, spelling: str, possible: Sequence[Descriptor], always_pays: bool, is_open: bool = False
    ) -> tuple[dict[str, Any], Effect]:
        """The attributes and the effects of a call through a table. With `is_open`, any general overload may run."""
        vocabulary, overloads = self.vocabulary, list(possible)
        results = {each.signature.results[0] for each in possible if each.signature}
        if is_open or not possible or spelling in IN_PLACE or spelling in vocabulary.host_methods:
            overloads += [each.descriptor for each in vocabulary.generals(spelling)]
            results |= {each.gives for each in vocabulary.generals(spelling)}
        gives = results.pop() if len(results) == 1 and results <= _USUAL_TYPES else OBJECT
        return {"table": vocabulary.dispatcher(spelling, always_pays), "gives": gives}, effects_of(overloads)

    def invoke(self, spelling: str, positional: Fragment, named: Fragment, span: Span) -> Fragment:
        """A call on a tuple of operands, and None or a dict of keywords."""
        attributes, effects = self._described(spelling, self.vocabulary.spellings.get(spelling, ()), True, is_open=True)
        return call(INVOKE[effects], [positional, named], span, attributes)

    def change(self, spelling: str, operands: Sequence[Fragment], span: Span) -> Fragment:
        """An assignment to an item, a `del` of one, or an operator that may work in place."""
        types = tuple(each.type for each in operands)
        if NEVER in types:
            return never_after(operands)
        return self.dynamic(spelling, operands, self.vocabulary.overloads(spelling, len(operands)), span)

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
        if STR in types and types & {DATE, DATETIME} and not (left.nullable or right.nullable or self.catches):
            return self.type_error(DATE_AND_TEXT, [left, right], span)
        if left.type is OBJECT and is_short_text(right):
            same = call(EQUALS_TEXT, [left, right], span)
        elif OBJECT in types or not (left.nullable or right.nullable):
            return self.resolve(spelling, [left, right], span)
        else:
            setup = air.Builder()
            left, right = kept(left, setup), kept(right, setup)
            absent = [is_none(left), is_none(right)]
            values = self.equal(present(left), present(right), span)
            same = after(setup, either(call(OR, absent, None), call(AND, absent, None), values))
        return same if spelling == "==" else call(NOT, [same], span)

    def is_absent(self, value: Fragment, type: PyType, span: Span) -> Fragment:
        """Whether a value is None, or a NaN that stands for it."""
        if not type.has_gaps:
            return is_none(value)
        setup = air.Builder()
        value = kept(value, setup)
        return after(setup, either(is_none(value), TRUE, self.equal(value, value, span, "!=")))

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
            result = Fragment(result.type, result.code, truth=truth)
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


def _beside(number: Fragment, other: Fragment) -> Fragment:
    is_number = set(members_of(number.type)) <= set(NUMBERS)
    if is_number and other.type is DECIMAL:
        return as_money(number)
    if (is_number or number.type is OBJECT) and other.type in (DECIMAL, OBJECT):
        return call(BESIDE, [converted(number, OBJECT), converted(other, OBJECT)], None)
    return number
