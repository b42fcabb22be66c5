"""Evaluates the expressions of constants, statics, array lengths and patterns, through the callables' own evaluators."""

from __future__ import annotations

import struct
from typing import Any

from pinfold.diagnostics import Span
from pinfold.errors import Trap
from pinfold.frontends.rad import core, types
from pinfold.packs.memory.regions import CODES, OUT_OF_BOUNDS


class NotConstant(Exception):
    def __init__(self, message: str, span: Span) -> None:
        self.message = message
        self.span = span


def fold(expression: core.Expression, known: dict[core.Variable, core.Expression] | None = None) -> core.Expression:
    """The same value from `Value`, `Compose`, `Repeat` and constants' names alone."""
    known, type, span = {} if known is None else known, expression.type, expression.span

    def scalar(operand: core.Expression) -> Any:
        folded = fold(operand, known)
        if not isinstance(folded, core.Value):
            raise NotConstant("this cannot be computed before the program runs", operand.span)
        return folded.value

    match expression:
        case core.Value() | core.Named(holder=core.Global(mutable=False)):
            return expression
        case core.Named(holder=core.Variable() as variable) if variable in known:
            return known[variable]
        case core.Chain(first=first, steps=steps) if isinstance(first.type, types.Scalar):
            value = scalar(first)
            for callee, operands, where in steps:
                if not (callee.repeatable and callee.evaluator):
                    raise NotConstant("this cannot be computed before the program runs", where)
                try:
                    value = callee.evaluator(value, *map(scalar, operands))
                except Trap as trap:
                    raise NotConstant(trap.message, where) from None
            return core.Value(type, span, value)
        case core.Logical(is_and=is_and, operands=operands):
            return core.Value(type, span, (all if is_and else any)(map(scalar, operands)))
        case core.Choice():
            return fold(expression.then if scalar(expression.test) else expression.otherwise, known)
        case core.Compose(parts=parts):
            return core.Compose(type, span, [(offset, fold(part, known)) for offset, part in parts])
        case core.Repeat(item=item):
            return core.Repeat(type, span, fold(item, known))
        case core.After(statements=statements):
            for statement in statements:
                if isinstance(statement, core.Let):
                    known[statement.variable] = fold(statement.value, known)
                elif not isinstance(statement, core.If) or any(scalar(arm.test) for arm in statement.arms):
                    raise NotConstant("this fails, or cannot be computed before the program runs", span)
            return fold(expression.result, known)
        case core.Member() | core.Element() if isinstance(type, types.Scalar) and core.root_of(expression).type.plain:
            offset, part = 0, expression
            while isinstance(part, core.Member | core.Element):
                index = scalar(part.index) if isinstance(part, core.Element) else 0
                if (
                    isinstance(part, core.Element)
                    and isinstance(part.base.type, types.Array)
                    and not 0 <= index < part.base.type.length
                ):
                    raise NotConstant(OUT_OF_BOUNDS.message.format(index, part.base.type.length), part.span)
                offset += part.offset if isinstance(part, core.Member) else index * part.type.size
                part = part.base  # type: ignore[assignment]
            data = bytes_of(fold(part, known))[offset : offset + type.size].ljust(type.size, b"\0")
            return core.Value(type, span, struct.unpack(f"={CODES[type.machine]}", data)[0])
    raise NotConstant("this cannot be computed before the program runs", span)


MOST_CONTENT = 64 << 20
"""Bytes of one constant or static, not counting the zeros at its end."""


def bytes_of(folded: core.Expression) -> bytes:
    """The bytes of a plain value, which may leave out zeros at the end."""
    type, content = folded.type, bytearray()
    match folded:
        case core.Value(value=value) if isinstance(type, types.Scalar):
            content += struct.pack(f"={CODES[type.machine]}", value)
        case core.Named(holder=core.Global(content=data)):
            return data
        case core.Compose(parts=parts):
            for offset, part in parts:
                if data := bytes_of(part):
                    _require_room(offset + len(data), folded.span)
                    content += bytes(max(offset - len(content), 0))
                    content[offset : offset + len(data)] = data
        case core.Repeat(item=item) if isinstance(type, types.Array) and (data := bytes_of(item)):
            _require_room(type.size, folded.span)
            return data.ljust(item.type.size, b"\0") * type.length
    return bytes(content.rstrip(b"\0"))


def _require_room(size: int, span: Span) -> None:
    if size > MOST_CONTENT:
        raise NotConstant(
            f"an initial value may not pass the limit of {MOST_CONTENT:,} bytes; fill it in when the program runs", span
        )
