"""Typed fragments of AIR, and the ways to put them together. A fragment's code leaves one value on the stack."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple, cast

from pinfold import air
from pinfold.diagnostics import Span
from pinfold.errors import Fault
from pinfold.frontends.python.spellings import NOT_LITERAL
from pinfold.packs.bools import BOOL
from pinfold.packs.control import FAIL
from pinfold.packs.floats import F64
from pinfold.packs.numbers.mixed import NUMBERS, either_number
from pinfold.packs.optionals import IS_NONE, NONE, PAYLOAD, Optional, optional, payload_of
from pinfold.packs.values.decimals import AS_MONEY, money
from pinfold.packs.values.types import DECIMAL, OBJECT
from pinfold.packs.vocabulary import promotion
from pinfold.semantics import Descriptor, Type, TypeTrait
from pinfold.semantics.descriptors import NO_ATTRIBUTES
from pinfold.support.deadline import check_deadline
from pinfold.support.trashcan import frees_flatly

NEVER = Type("never")
"""The type of a fragment that always traps, or that has been refused. Whatever is built on it is never reached."""

_PRESENT = Fault(None, "a value that was tested for None is None")
_MOST_STACKED = 32
"""More operands wait in locals. On the stack, each would be carried through every branch of those after it."""

_MOST_COPIED = 49
"""Longer code is included by reference, so that nesting does not copy it again at each level."""


@frees_flatly("code")
@dataclass(slots=True, eq=False)
class _Included:
    """A placeholder among instructions for a long run of others, which makes code a rope until it is `flattened`."""

    code: list[air.Instruction]


def _included(code: list[air.Instruction]) -> list[air.Instruction]:
    return code if len(code) <= _MOST_COPIED else [cast(air.Instruction, _Included(code))]


def flattened(code: list[air.Instruction]) -> list[air.Instruction]:
    """The instructions themselves, with every placeholder replaced."""
    flat: list[air.Instruction] = []
    pending = [iter(code)]
    while pending:
        check_deadline()
        for instruction in pending[-1]:
            if isinstance(instruction, _Included):
                pending.append(iter(instruction.code))
                break
            flat.append(instruction)
        else:
            pending.pop()
    return flat


Shape = Type | tuple["Shape", ...] | None
"""What is known of an object: its type, or that it is a tuple of such, or nothing."""


class View(NamedTuple):
    """A mark on the result of a method that may be a dict's `keys`, `items` or `values`."""

    set_like: bool
    receiver: Fragment | None
    """To read after the result, where only the receiver's class says whether the method was a dict's."""


@dataclass(slots=True)
class Fragment:
    """The code of an expression, with what is known of its value."""

    type: Type
    code: list[air.Instruction]
    literal: Any = NOT_LITERAL
    name: str | None = None
    """How a message calls this value, if it is a field."""
    truth: Fragment | None = None
    """A better way to get its truth than to compute it and test it."""
    if_true: frozenset[str] = frozenset()
    if_false: frozenset[str] = frozenset()
    """Inputs that cannot be None, once its truth is known."""
    view: View | None = None
    is_small: bool = False
    """Whether it is a decimal that is known to be too short to pay for."""
    items: Shape = None
    """What a loop over it gives, where the call that made it says so."""
    parts: tuple[Shape, ...] | None = None
    """Of a tuple whose length is known."""
    entries: dict[str, Fragment] | None = None
    """Of a short dict display that has only literals, and text for its keys."""

    @property
    def nullable(self) -> bool:
        return TypeTrait.NULLABLE in self.type.traits

    def moved(self, type: Type, code: list[air.Instruction]) -> Fragment:
        """The same value, from code that has run this fragment's."""
        return Fragment(type, code, name=self.name, is_small=self.is_small)


def run(builder: air.Builder, *fragments: Fragment) -> air.Builder:
    """Append the fragments, which leaves their values on the builder's stack."""
    for fragment in fragments:
        builder.splice(_included(fragment.code), fragment.type)
    return builder


def never_after(fragments: Sequence[Fragment]) -> Fragment:
    """The fragments in turn, of which one always traps."""
    return Fragment(NEVER, _running(*fragments).code)


def _running(*fragments: Fragment) -> air.Builder:
    return run(air.Builder(), *fragments)


def constant(type: Type, value: Any) -> Fragment:
    builder = air.Builder()
    builder.push(type, value)
    return Fragment(type, builder.code, value)


def loaded(local: air.Local) -> Fragment:
    builder = air.Builder()
    builder.load(local)
    return Fragment(local.type, builder.code)


def _never(builder: air.Builder, span: Span | None = None) -> Fragment:
    builder.unreachable(span)
    return Fragment(NEVER, builder.code)


def _instead(discarded: Fragment, fragment: Fragment) -> Fragment:
    """The second value, after the first has been computed for its effects."""
    builder = _running(discarded)
    builder.drop()
    return Fragment(fragment.type, run(builder, fragment).code)


def failing(before: Sequence[Fragment], fault: Fault, span: Span | None) -> Fragment:
    """A trap, after the fragments have been computed."""
    builder = _running(*before)
    builder.call(FAIL, 0, span, {"fault": fault})
    return _never(builder, span)


def call(
    callee: Descriptor, operands: Sequence[Fragment], span: Span | None, attributes: Mapping[str, Any] = NO_ATTRIBUTES
) -> Fragment:
    """A call on the operands. It is never reached if one of them always traps."""
    builder = air.Builder()
    if len(operands) > _MOST_STACKED and not any(operand.type is NEVER for operand in operands):
        operands = [kept(operand, builder) if operand.literal is NOT_LITERAL else operand for operand in operands]
    for operand in operands:
        builder.splice(_included(operand.code), operand.type)
        if operand.type is NEVER:
            return Fragment(NEVER, builder.code)
    return Fragment(builder.call(callee, len(operands), span, attributes) or NONE, builder.code)


def kept(fragment: Fragment, setup: air.Builder) -> Fragment:
    """Run the fragment in `setup`, and give one that can be used any number of times after that."""
    check_deadline()
    if fragment.type is NEVER:
        setup.splice(_included(fragment.code))
        return _never(air.Builder())
    if len(fragment.code) == 1 and isinstance(fragment.code[0], air.Push | air.Load):
        return fragment
    return fragment.moved(fragment.type, loaded(run(setup, fragment).store()).code)


def stored(fragment: Fragment, setup: air.Builder) -> Fragment:
    """Like `kept`, for a value that must not change when a variable does."""
    if fragment.type is NEVER or fragment.literal is not NOT_LITERAL:
        return kept(fragment, setup)
    return fragment.moved(fragment.type, loaded(run(setup, fragment).store()).code)


def perform(code: air.Builder, fragment: Fragment) -> None:
    """Append a fragment for its effects."""
    run(code, fragment).drop()


def effect(
    code: air.Builder,
    callee: Descriptor,
    operands: Sequence[Fragment],
    span: Span | None,
    attributes: Mapping[str, Any] = NO_ATTRIBUTES,
) -> None:
    """Append a call that has no result."""
    code.splice(_included(call(callee, operands, span, attributes).code))


def boxed(fragments: Iterable[Fragment]) -> list[Fragment]:
    return [converted(each, OBJECT) for each in fragments]


def after(setup: air.Builder, fragment: Fragment) -> Fragment:
    """The fragment, with the code of `setup` before it."""
    return fragment.moved(fragment.type, setup.code + _included(fragment.code)) if setup.code else fragment


def is_none(fragment: Fragment) -> Fragment:
    if fragment.nullable or fragment.type is NEVER:
        return call(IS_NONE, [fragment], None)
    return _instead(fragment, FALSE)


def present(fragment: Fragment) -> Fragment:
    """The value of a fragment that is known not to be None."""
    if fragment.type is NONE:
        return _never(_running(fragment))
    if not isinstance(fragment.type, Optional):
        return fragment
    value = call(PAYLOAD, [fragment], None, {"fault": _PRESENT})
    value.name = fragment.name
    return value


def common_type(first: Type, second: Type) -> Type:
    """The one type of a result that may come from either. Unless both are numbers, types that differ make an object."""
    if first is second or second is NEVER:
        return first
    if first is NEVER:
        return second
    if NONE in (first, second):
        return optional(second if first is NONE else first)
    left, right = payload_of(first), payload_of(second)
    either = left if left is right else either_number(left, right) or OBJECT
    return either if (left, right) == (first, second) else optional(either)


def converted(fragment: Fragment, type: Type) -> Fragment:
    """The value as a type that `common_type` or `promotion` allows."""
    check_deadline()
    if fragment.type is type or fragment.type is NEVER:
        return fragment
    if fragment.literal is not NOT_LITERAL and (type is OBJECT or type is F64) and fragment.type in (*NUMBERS, NONE):
        return constant(type, float(fragment.literal) if type is F64 else fragment.literal)
    if fragment.type is NONE:
        return _instead(fragment, constant(type, None))
    steps = promotion(fragment.type, type)
    if steps is None:
        setup = air.Builder()
        value = kept(fragment, setup)
        return after(setup, _branch(is_none(value), constant(type, None), converted(present(value), type), type))
    for step in steps:
        fragment = call(step, [fragment], None)
    return fragment


def _branch(test: Fragment, then: Fragment, otherwise: Fragment, type: Type) -> Fragment:
    yes, no, done = air.Label(), air.Label(), air.Label()
    builder = _running(test)
    builder.branch(yes, no)
    builder.place(yes)
    run(builder, then).jump(done)
    builder.place(no)
    run(builder, otherwise).place(done)
    return _never(builder) if NEVER in (test.type, type) else Fragment(type, builder.code)


def either(test: Fragment, then: Fragment, otherwise: Fragment, type: Type | None = None) -> Fragment:
    """The choice `then if test else otherwise`, where `test` is a bool."""
    type = type or common_type(then.type, otherwise.type)
    return _branch(test, converted(then, type), converted(otherwise, type), type)


def as_money(number: Fragment) -> Fragment:
    """A number as the `Decimal` that it becomes when it meets one."""
    if number.type is DECIMAL:
        return number
    if number.literal is NOT_LITERAL:
        return call(AS_MONEY, [converted(number, OBJECT)], None)
    return small_decimal(money(number.literal))


def small_decimal(value: Decimal) -> Fragment:
    fragment = constant(DECIMAL, value)
    fragment.is_small = True
    return fragment


TRUE, FALSE, NOTHING = constant(BOOL, True), constant(BOOL, False), constant(NONE, None)
