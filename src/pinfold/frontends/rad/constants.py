"""Constant folding: evaluates constants, statics, array lengths and patterns, through the callables' own evaluators.

A folded value stays a tree whose parts are shared, and is never expanded here. So folding takes time in proportion to
the text, however large the values are.
"""

from __future__ import annotations

import struct
from bisect import bisect_right
from operator import itemgetter
from typing import Any

from pinfold.diagnostics import Span
from pinfold.errors import CompileError, Trap
from pinfold.frontends.rad import core, types
from pinfold.frontends.rad.core import Expression
from pinfold.frontends.rad.images import Extents, scalar_bytes
from pinfold.options import Options
from pinfold.packs.memory import callables as memory
from pinfold.packs.memory.regions import CODES, OUT_OF_BOUNDS
from pinfold.support.deadline import check_deadline

_MOST_DATA = 1 << 30
_OFFSET = itemgetter(0)


def data_limit(options: Options) -> int:
    """The most bytes that a program's constants and statics may take."""
    return min(options.limits.amount("memory"), _MOST_DATA)


class NotConstant(Exception):
    """The reason why an expression cannot be folded. With no message, a part of it has been refused already."""

    def __init__(self, span: Span, message: str = "this cannot be computed before the program runs") -> None:
        self.message = message
        self.span = span


class Constants:
    """The constant folder of one program. All the values that it stores share one budget of bytes."""

    def __init__(self, limit: int) -> None:
        self._known: dict[core.Variable, Expression] = {}
        self._folded: set[Expression] = set()
        self._extents = Extents()
        self._limit = limit
        self._spent = 0

    def fold(self, expression: Expression) -> Expression:
        """The same value from `Value`, `Compose`, `Repeat`, read-only data and its address alone."""
        check_deadline()
        type, span = expression.type, expression.span
        match expression:
            case _ if type is types.ERROR:
                raise NotConstant(span, "")
            case core.Value() | core.Named(holder=core.Global(mutable=False)):
                return expression
            case core.Named(holder=core.Variable() as variable) if variable in self._known:
                return self._known[variable]
            case core.Chain():
                return core.Value(type, span, self._chain(expression))
            case core.Logical(is_and=is_and, operands=operands):
                values = map(self._scalar, operands)
                return core.Value(type, span, all(values) if is_and else any(values))
            case core.Choice():
                return self.fold(expression.then if self._scalar(expression.test) else expression.otherwise)
            case core.Compose() | core.Repeat() if expression in self._folded:
                return expression
            case core.Compose(parts=parts):
                parts = sorted(((offset, self.fold(part)) for offset, part in parts), key=_OFFSET)
                return self._finished(core.Compose(type, span, parts))
            case core.Repeat(type=types.Array(length=length), item=item):
                item = self.fold(item)
                return self._finished(core.Repeat(type, span, item) if length else core.Compose(type, span, []))
            case core.After(statements=statements):
                for statement in statements:
                    if isinstance(statement, core.Let):
                        self._known[statement.variable] = self.fold(statement.value)
                    elif isinstance(statement, Expression):
                        self.fold(statement)
                    elif not isinstance(statement, core.If) or any(self._scalar(arm.test) for arm in statement.arms):
                        raise NotConstant(span, "this would trap")
                return self.fold(expression.result)
            case core.Member():
                return self._part(self.fold(expression.base), expression.offset, expression)
            case core.Element():
                (array, length), index = self._elements(expression.base), self._scalar(expression.index)
                if not 0 <= index < length:
                    raise NotConstant(span, OUT_OF_BOUNDS.message.format(index, length))
                return self._part(array, index * type.size, expression)
            case core.Pointee() if isinstance(address := self.fold(expression.pointer), core.Address):
                return address.place
            case core.Address(type=types.Reference(mutable=False), place=place):
                if not place.type.plain:
                    raise NotConstant(span, "a constant cannot point at references; leave out the `&`")
                return core.Address(type, span, self.stored(self.fold(place)))
        raise NotConstant(span)

    def _finished(self, folded: Expression) -> Expression:
        self._folded.add(folded)
        return folded

    def stored(self, folded: Expression, name: str = "", mutable: bool = False) -> core.Named:
        """A global that holds a plain value. A new value is charged to the budget, but for the zeros at its end."""
        if isinstance(folded, core.Named) and not name:
            return folded
        if not isinstance(folded, core.Named):
            self._spent += self._extents.of(folded)
            if self._spent > self._limit:
                message = (
                    f"initial values pass the memory limit of {self._limit:,} bytes; fill this in when the program runs"
                )
                raise CompileError.single("limit.memory", message, folded.span)
        return core.Named(folded.type, folded.span, core.Global(name, folded.type, mutable, core.contents_of(folded)))

    def _scalar(self, operand: Expression) -> Any:
        folded = self.fold(operand)
        if not (isinstance(folded, core.Value) and isinstance(folded.type, types.Scalar)):
            raise NotConstant(operand.span)
        return folded.value

    def _chain(self, chain: core.Chain) -> Any:
        if chain.steps and chain.steps[0].callee is memory.LENGTH:
            value, steps = self._elements(chain.first)[1], chain.steps[1:]
        else:
            value, steps = self._scalar(chain.first), chain.steps
        for callee, operands, span in steps:
            check_deadline()
            if not (callee.repeatable and callee.evaluator):
                raise NotConstant(span)
            try:
                value = callee.evaluator(value, *map(self._scalar, operands))
            except Trap as trap:
                raise NotConstant(span, trap.message) from None
        return value

    def _elements(self, sequence: Expression) -> tuple[Expression, int]:
        """The value that holds the elements of an array or a slice, and their number."""
        folded = self.fold(sequence)
        if isinstance(folded, core.Address):
            folded = folded.place
        if isinstance(folded, core.Value):
            return folded, len(folded.value)
        return folded, folded.type.length if isinstance(folded.type, types.Array) else 0

    def _part(self, whole: Expression, offset: int, wanted: Expression) -> Expression:
        """The member or element of a folded value that lies at an offset, with the type of `wanted`."""
        type, span = wanted.type, wanted.span
        zeros = core.Compose(type, span, [])
        whole = core.contents_of(whole)
        while offset or whole.type is not type:
            if isinstance(whole, core.Repeat):
                whole = whole.item
                offset %= whole.type.size
            elif isinstance(whole, core.Compose):
                index = bisect_right(whole.parts, offset, key=_OFFSET) - 1
                start, part = whole.parts[index] if index >= 0 else (offset, zeros)
                whole, offset = (part, offset - start) if offset - start < part.type.size else (zeros, 0)
            else:
                break
            whole = core.contents_of(whole)
        if isinstance(type, types.Scalar):
            # This may be a byte of a string, or an optional's tag that is read as a bool.
            data = scalar_bytes(whole)[offset : offset + type.size].ljust(type.size, b"\0")
            return core.Value(type, span, struct.unpack(f"={CODES[type.machine]}", data)[0])
        part = whole if whole.type is type else zeros
        return core.Named(type, span, core.Global("", type, False, part)) if type.plain else part
