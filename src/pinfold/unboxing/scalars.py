"""Calls that machine code already has, on numbers and times, and the way between the IR's types and our values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from pinfold import ssa
from pinfold.library.values import Date, Span, Time
from pinfold.packs.bools import BOOL
from pinfold.packs.control import SELECT, UNWRAP, WRAP
from pinfold.packs.floats import F64
from pinfold.packs.numbers.integers import POWER, power_for
from pinfold.packs.numbers.mixed import AS, IS, MIX, Mixed
from pinfold.packs.optionals import IS_NONE, NONE, PAYLOAD, SOME, Optional
from pinfold.packs.values.containers import BOX
from pinfold.packs.values.types import DATE, DATETIME, TIMEDELTA
from pinfold.packs.vocabulary import STANDARD, Vocabulary
from pinfold.packs.words import W64
from pinfold.semantics import Descriptor, Expansion, Managed, Module, Opcode, Type
from pinfold.unboxing.binding import class_of
from pinfold.unboxing.flow import Flow, giving_up
from pinfold.unboxing.kinds import Gap
from pinfold.unboxing.values import NOTHING, SCALARS, Compound, Either, Known, Value

_CARRIED: dict[Type, Any] = {DATE: Date, DATETIME: Time, TIMEDELTA: Span}
_TYPES: dict[type, Type] = SCALARS | {cls: each for each, cls in _CARRIED.items()}
PLAIN = frozenset(_TYPES.values())


def is_native(callee: Descriptor) -> bool:
    return any(
        isinstance(each, Expansion | Managed) or (isinstance(each, Opcode) and each.backend == "native")
        for each in callee.targets
    )


def needs_python(callee: Descriptor) -> bool:
    return any(isinstance(each, Managed) for each in callee.targets)


def type_of(value: Value) -> Type | None:
    """The IR's type for a number or a time."""
    return None if isinstance(value, Either) else _TYPES.get(class_of(value))


def lowered(flow: Flow, value: Value, type: Type) -> ssa.Value:
    """A value as one of the IR's, of a type that holds it."""
    if type is NONE:
        return flow.constant(NONE, None)
    if isinstance(type, Optional | Mixed):
        return _lowered_either(flow, value, type)
    if type_of(value) is not type:
        raise Gap(f"machine code cannot hold this value as {STANDARD.name_of(type)}")
    if type not in _CARRIED:
        return flow.scalar(value)
    value = flow.open_constant(value) if isinstance(value, Known) else value
    assert isinstance(value, Compound)
    return flow.emit(WRAP, type, flow.scalar(value.fields[0]), type=type)


def _lowered_either(flow: Flow, value: Value, type: Optional | Mixed) -> ssa.Value:
    if isinstance(value, Either):
        (_, last), *others = reversed(value.members.items())
        result = _lowered_either(flow, last, type)
        for tag, member in others:
            result = flow.emit(SELECT, type, flow.has_tag(value, tag), _lowered_either(flow, member, type), result)
        return result
    if isinstance(type, Mixed):
        own = type_of(value)
        return flow.emit(MIX[type], type, lowered(flow, value, own if own and own in type.members else type.members[0]))
    if isinstance(value, Known) and value.value is None:
        return flow.constant(type, None)
    return flow.emit(SOME, type, lowered(flow, value, type.payload))


def lifted(flow: Flow, value: ssa.Value) -> Value:
    """One of the IR's values as ours."""
    type = value.type
    if type in _CARRIED:
        return Compound(_CARRIED[type], [flow.emit(UNWRAP, W64, value)])
    if isinstance(type, Optional):
        return flow.either(
            flow.emit(IS_NONE, BOOL, value),
            lambda: NOTHING,
            lambda: lifted(flow, flow.emit(PAYLOAD, type.payload, value, fault=giving_up("a value is None"))),
        )
    if isinstance(type, Mixed):
        tags = {each: flow.kinds.tag_of(each) for each in type.members}
        usual = W64 if W64 in tags else BOOL
        tag = flow.constant(W64, tags[usual])
        for each in (BOOL, F64):
            if each in tags and each is not usual:
                tag = flow.emit(SELECT, W64, flow.emit(IS[each], BOOL, value), flow.constant(W64, tags[each]), tag)
        return Either(tag, dict(sorted((tags[each], flow.emit(AS[each], each, value)) for each in tags)))
    if type is not NONE and type not in PLAIN:
        raise Gap(f"machine code cannot hold a value of type {type} among Python's")
    return NOTHING if type is NONE else value


def direct(flow: Flow, callee: Descriptor, operands: Sequence[Value], attributes: Mapping[str, Any]) -> Value:
    """A call of a callable whose parameters are numbers and times."""
    assert callee.signature
    parameters, results = callee.signature
    if callee.repeatable and callee.evaluator and not callee.providers and {*parameters, *results} <= {BOOL, W64, F64}:
        constants = [each.value for each in operands if isinstance(each, Known)]
        if len(constants) == len(operands) and not needs_python(callee):
            with suppress(Exception):
                wrapped = [W64.wrap(each) if type(each) is int else each for each in constants]
                return Known(callee.evaluator(*wrapped, **attributes))
    given = [lowered(flow, each, type) for each, type in zip(operands, parameters, strict=True)]
    result = callee.result_of(parameters, attributes, Module(), False)
    if result is None:
        flow.perform(callee, *given, **attributes)
        return NOTHING
    return lifted(flow, flow.emit(callee, result, *given, **attributes))


def overloaded(
    flow: Flow, spelling: str, operands: Sequence[Value], may_call_python: bool, vocabulary: Vocabulary = STANDARD
) -> Value | None:
    """A call of the overload that takes such numbers or times, if there is one and machine code has it."""
    types = tuple(map(type_of, operands))
    choice = None if None in types else vocabulary.choose(spelling, types)  # type: ignore[arg-type]
    if choice is None or not is_native(choice.callee) or any(BOX in steps for steps in choice.conversions):
        return None
    if not choice.callee.repeatable or (needs_python(choice.callee) and not may_call_python):
        return None
    callee, converted = choice.callee, []
    for operand, steps in zip(operands, choice.conversions, strict=True):
        for step in steps:
            operand = direct(flow, step, [operand], {})
        converted.append(operand)
    if callee is POWER and isinstance(converted[1], Known):
        callee = power_for(converted[1].value)
    return direct(flow, callee, converted, {})
