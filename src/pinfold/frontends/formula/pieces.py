"""Typed pieces of AIR, and the ways to put them together. A piece's code leaves one value on the stack."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pinfold import air
from pinfold.diagnostics import Span
from pinfold.errors import Fault
from pinfold.packs.bools import BOOL
from pinfold.packs.control import FAIL
from pinfold.packs.floats import F64
from pinfold.packs.optionals import IS_NONE, NONE, PAYLOAD, Optional, optional, payload_of
from pinfold.packs.values.decimals import AS_WRITTEN, OBJECT_AS_WRITTEN, as_written
from pinfold.packs.values.types import DECIMAL, OBJECT
from pinfold.packs.vocabulary import promotion
from pinfold.packs.words import W64
from pinfold.semantics import Descriptor, Module, Type, TypeTrait
from pinfold.semantics.descriptors import NO_ATTRIBUTES

Code = list[air.Instruction]
NEVER = Type("never")
"""Of a piece that always traps, or that has been refused. Whatever is built on it is never reached."""

NOT_LITERAL: Any = object()
_NO_MODULE: Module[Any] = Module()
_NUMBERS = (BOOL, W64, F64)
_PRESENT = Fault(None, "a value that was tested for None is None")


@dataclass(slots=True)
class Piece:
    type: Type
    code: Code
    literal: Any = NOT_LITERAL
    name: str | None = None
    """How a message calls this value, if it is a field."""
    truth: Piece | None = None
    """A better way to get its truth than to compute it and test it."""
    written: Piece | None = None
    """A bool to read once `code` has run: the value, if it is a float, came from literals alone."""
    decimal: Piece | None = None
    """For arithmetic on such floats: the same on decimals, to run after `code`."""
    if_true: frozenset[str] = frozenset()
    if_false: frozenset[str] = frozenset()
    """Inputs that cannot be None, once its truth is known."""

    @property
    def nullable(self) -> bool:
        return TypeTrait.NULLABLE in self.type.traits

    def moved(self, type: Type, code: Code) -> Piece:
        """The same value, from code that has run this piece's."""
        return Piece(type, code, name=self.name, written=self.written, decimal=self.decimal)


def constant(type: Type, value: Any) -> Piece:
    return Piece(type, [air.Push(type, value)], value)


def failing(before: Sequence[Piece], fault: Fault, span: Span | None) -> Piece:
    code = [instruction for piece in before for instruction in piece.code]
    return Piece(NEVER, [*code, air.Call(FAIL, 0, None, {"fault": fault}, span), air.Unreachable(span)])


def call(
    callee: Descriptor, operands: Sequence[Piece], span: Span | None, attributes: Mapping[str, Any] = NO_ATTRIBUTES
) -> Piece:
    code: Code = []
    for operand in operands:
        code += operand.code
        if operand.type is NEVER:
            return Piece(NEVER, code)
    result = callee.result_of(tuple([operand.type for operand in operands]), attributes, _NO_MODULE, False)
    code.append(air.Call(callee, len(operands), result, attributes, span))
    return Piece(result or NONE, code)


def kept(piece: Piece, setup: Code) -> Piece:
    """Run the piece in `setup`, and give one that can be used any number of times after that."""
    if piece.type is NEVER:
        setup += piece.code
        return Piece(NEVER, [air.Unreachable()])
    if len(piece.code) == 1 and isinstance(piece.code[0], air.Push | air.Load):
        return piece
    local = air.Local(piece.type)
    setup += piece.code
    setup.append(air.Store(local))
    return piece.moved(piece.type, [air.Load(local)])


def after(setup: Code, piece: Piece) -> Piece:
    return piece.moved(piece.type, setup + piece.code) if setup else piece


def is_none(piece: Piece) -> Piece:
    if piece.nullable or piece.type is NEVER:
        return call(IS_NONE, [piece], None)
    return Piece(BOOL, [*piece.code, air.Drop(), air.Push(BOOL, False)])


def present(piece: Piece) -> Piece:
    """The value of a piece that is known not to be None."""
    if piece.type is NONE:
        return Piece(NEVER, [*piece.code, air.Unreachable()])
    if not isinstance(piece.type, Optional):
        return piece
    value = call(PAYLOAD, [piece], None, {"fault": _PRESENT})
    value.name = piece.name
    return value


def common_type(first: Type, second: Type) -> Type:
    """The one type of a result that may come from either. Numbers widen; anything else that differs is an object."""
    if first is second or second is NEVER:
        return first
    if first is NEVER:
        return second
    if NONE in (first, second):
        return optional(second if first is NONE else first)
    left, right = payload_of(first), payload_of(second)
    if left is not right and not (left in _NUMBERS and right in _NUMBERS):
        return OBJECT
    wider = left if left is right else max(left, right, key=_NUMBERS.index)
    return wider if (left, right) == (first, second) else optional(wider)


def converted(piece: Piece, type: Type) -> Piece:
    """To a type that `common_type` or `promotion` allows."""
    if piece.type is type or piece.type is NEVER:
        return piece
    if piece.literal is not NOT_LITERAL and (type is OBJECT or type is F64) and piece.type in (*_NUMBERS, NONE):
        return constant(type, float(piece.literal) if type is F64 else piece.literal)
    if piece.type is NONE:
        return Piece(type, [*piece.code, air.Drop(), air.Push(type, None)])
    steps = promotion(piece.type, type)
    if steps is None:
        setup: Code = []
        value = kept(piece, setup)
        return after(setup, _branch(is_none(value), constant(type, None), converted(present(value), type), type))
    for step in steps:
        piece = call(step, [piece], None)
    return piece


def as_decimal(piece: Piece) -> Piece:
    """A float literal as the decimal that was written. Any other piece stays as it is."""
    if piece.decimal:
        return Piece(piece.decimal.type, [*piece.code, air.Drop(), *piece.decimal.code])
    if not piece.written or piece.type not in (F64, OBJECT):
        return piece
    if piece.type is OBJECT:
        return call(OBJECT_AS_WRITTEN, [piece, piece.written], None)
    if piece.literal is NOT_LITERAL:
        return call(AS_WRITTEN, [piece], None)
    return constant(DECIMAL, as_written(piece.literal))


def is_written(piece: Piece) -> bool:
    """Whether it is a number that comes from literals alone."""
    return W64.holds(piece.literal) or (piece.type is F64 and bool(piece.written or piece.decimal))


def _branch(test: Piece, then: Piece, otherwise: Piece, type: Type) -> Piece:
    yes, no, done = air.Label(), air.Label(), air.Label()
    code = [*test.code, air.Branch(yes, no), yes, *then.code, air.Jump(done), no, *otherwise.code, done]
    return Piece(NEVER if test.type is NEVER else type, code)


def either(test: Piece, then: Piece, otherwise: Piece) -> Piece:
    """`then if test else otherwise`, where `test` is a bool."""
    if DECIMAL in (payload_of(then.type), payload_of(otherwise.type)):
        then, otherwise = as_decimal(then), as_decimal(otherwise)
    type = common_type(then.type, otherwise.type)
    yes, no, written = converted(then, type), converted(otherwise, type), None
    if type is F64 and all(side.written or W64.holds(side.literal) or side.type is NEVER for side in (then, otherwise)):
        written = TRUE
    elif type is OBJECT and (then.written or otherwise.written):
        flag = air.Local(BOOL)
        yes = Piece(type, [*yes.code, *(then.written or FALSE).code, air.Store(flag)])
        no = Piece(type, [*no.code, *(otherwise.written or FALSE).code, air.Store(flag)])
        written = Piece(BOOL, [air.Load(flag)])
    result = _branch(test, yes, no, type)
    if result.type is NEVER:
        result.code.append(air.Unreachable())
    result.written = written
    return result


TRUE, FALSE, NOTHING = constant(BOOL, True), constant(BOOL, False), constant(NONE, None)
