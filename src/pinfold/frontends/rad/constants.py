"""Evaluates constants, statics, array lengths and patterns, through the callables' own evaluators."""

from __future__ import annotations

import struct
from typing import Any

from pinfold.diagnostics import Span
from pinfold.errors import Trap
from pinfold.frontends.rad import core, types
from pinfold.frontends.rad.core import Expression
from pinfold.packs.memory import callables as memory
from pinfold.packs.memory.regions import CODES, OUT_OF_BOUNDS

_MOST_CONTENT = 256 << 20
"""Bytes that a whole program may compute. Zeros at the end of a value are free."""


class NotConstant(Exception):
    """With no message, a part of the expression has been refused already."""

    def __init__(self, span: Span, message: str = "this cannot be computed before the program runs") -> None:
        self.message = message
        self.span = span


class Constants:
    def __init__(self) -> None:
        self._known: dict[core.Variable, Expression] = {}
        self._folded: set[core.Compose] = set()
        self._room = _MOST_CONTENT

    def fold(self, expression: Expression) -> Expression:
        """The same value from `Value`, `Compose`, `Repeat`, read-only data and its address alone."""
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
                return core.Value(type, span, (all if is_and else any)(map(self._scalar, operands)))
            case core.Choice():
                return self.fold(expression.then if self._scalar(expression.test) else expression.otherwise)
            case core.Compose(parts=parts):
                if expression not in self._folded:
                    expression = core.Compose(type, span, [(offset, self.fold(part)) for offset, part in parts])
                    self._folded.add(expression)
                return expression
            case core.Repeat(type=types.Array(length=length), item=item):
                item = self.fold(item)
                return core.Repeat(type, span, item) if length else core.Compose(type, span, [])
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

    def stored(self, folded: Expression, name: str = "", mutable: bool = False) -> core.Named:
        if isinstance(folded, core.Named) and not name:
            return folded
        return core.Named(folded.type, folded.span, core.Global(name, folded.type, mutable, self._bytes(folded)))

    def _scalar(self, operand: Expression) -> Any:
        folded = self.fold(operand)
        if not (isinstance(folded, core.Value) and isinstance(folded.type, types.Scalar)):
            raise NotConstant(operand.span)
        return folded.value

    def _chain(self, chain: core.Chain) -> Any:
        is_length = bool(chain.steps) and chain.steps[0].callee is memory.LENGTH
        value = self._elements(chain.first)[1] if is_length else self._scalar(chain.first)
        for callee, operands, span in chain.steps[is_length:]:
            if not (callee.repeatable and callee.evaluator):
                raise NotConstant(span)
            try:
                value = callee.evaluator(value, *map(self._scalar, operands))
            except Trap as trap:
                raise NotConstant(span, trap.message) from None
        return value

    def _elements(self, sequence: Expression) -> tuple[Expression, int]:
        """Of an array or a slice: what holds them, and how many there are."""
        folded = self.fold(sequence)
        if isinstance(folded, core.Address):
            folded = folded.place
        if isinstance(folded, core.Value):
            return folded, len(folded.value)
        return folded, folded.type.length if isinstance(folded.type, types.Array) else 0

    def _part(self, whole: Expression, offset: int, wanted: Expression) -> Expression:
        type, span = wanted.type, wanted.span
        while offset or whole.type is not type:
            if isinstance(whole, core.Repeat):
                whole = whole.item
                offset %= whole.type.size
            elif isinstance(whole, core.Compose):
                around = ((part, offset - at) for at, part in whole.parts if 0 <= offset - at < part.type.size)
                whole, offset = next(around, (core.Compose(type, span, []), 0))
            else:
                break
        if not type.plain:
            return whole if whole.type is type else core.Compose(type, span, [])
        data = self._bytes(whole)[offset : offset + type.size]
        if isinstance(type, types.Scalar):
            return core.Value(type, span, struct.unpack(f"={CODES[type.machine]}", data.ljust(type.size, b"\0"))[0])
        self._spend(len(data), span)
        return core.Named(type, span, core.Global("", type, False, data))

    def _bytes(self, folded: Expression) -> bytes:
        """The bytes of a plain value or a string. Zeros at the end may be left out."""
        type, content = folded.type, bytearray()
        match folded:
            case core.Value(value=value) if isinstance(type, types.Scalar):
                content += struct.pack(f"={CODES[type.machine]}", value)
            case core.Named(holder=core.Global(content=data)) | core.Value(value=bytes() as data):
                return data
            case core.Compose(parts=parts):
                for offset, part in parts:
                    if data := self._bytes(part):
                        self._spend(max(offset - len(content), 0) + len(data), folded.span)
                        content += bytes(max(offset - len(content), 0))
                        content[offset : offset + len(data)] = data
            case core.Repeat(item=item) if isinstance(type, types.Array) and (data := self._bytes(item)):
                self._spend(type.size, folded.span)
                return data.ljust(item.type.size, b"\0") * type.length
        return bytes(content.rstrip(b"\0"))

    def _spend(self, size: int, span: Span) -> None:
        if size > self._room:
            message = f"initial values pass the limit of {_MOST_CONTENT:,} bytes; fill this in when the program runs"
            raise NotConstant(span, message)
        self._room -= size
