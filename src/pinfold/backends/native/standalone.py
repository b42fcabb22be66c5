"""Code for an object file: C entry points around the same functions and runtime that the JIT uses."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import NamedTuple

from pinfold.backends.entries import Scalar
from pinfold.backends.native import output_rows, runtime
from pinfold.backends.native.module import ModuleWriter
from pinfold.backends.native.shapes import Parts, parts_of, split
from pinfold.backends.native.text import RARELY, Body, Val, Variable
from pinfold.backends.native.unit import Context, Field, Status, Unit
from pinfold.errors import Trap
from pinfold.execution import Budget
from pinfold.lowering.routes import Route
from pinfold.packs.floats import FLOATS
from pinfold.packs.memory.types import Pointer, Slice
from pinfold.packs.optionals import Optional
from pinfold.semantics import Type

USAGE, TRAPPED = 2, 3
_MARK = "\ud800"
"""Stands for a value in a message. No text that came from a file can hold it."""


class CFunction(NamedTuple):
    """`forms` has each scalar's range, and None for a reference. The result's comes last, if there is one."""

    symbol: str
    function: str
    forms: Sequence[Scalar | None]


class Standalone:
    def __init__(self, route: Route, budget: Budget) -> None:
        self.unit = Unit(hosted=False)
        self.budget = budget
        self.module = ModuleWriter(self.unit, route)
        self.module.write()
        self._write_stop()

    def _complain(self, body: Body, format: Val, *values: Val) -> None:
        body.external("i32", "fflush", body.constant("ptr", 0))
        body.external("i32", "dprintf", body.constant("i32", 2), format, *values, fixed=2)

    def _write_stop(self) -> None:
        """Say why the call failed, as the command would, and end the process."""
        unit = self.unit
        body = unit.function("pinfold.stop", "void", ["ptr"], "internal", "cold noinline")
        context = Context(body.parameters[0])
        with body.when(context[Field.STATUS].eq(Status.EXIT)):
            body.external("void", "exit", context[Field.FIRST].cast("trunc", "i32"))
        formats: dict[str, int] = {}
        texts, offsets = bytearray(), []
        for span, fault, values in unit.sites:
            message = _MARK if fault is None else fault.message.format(*_MARK * 3) if values else fault.message
            trap = Trap.of(fault and fault.python_class, message)
            trap.span = span
            format = (
                f"{trap}\n".replace("%", "%%")
                .replace("\0", "")
                .replace(_MARK, "%lld" if fault else "%s", values or (not fault))
            )
            if format not in formats:
                formats[format] = len(texts)
                texts += format.encode(errors="replace") + b"\0"
            offsets.append(formats[format])
        table = unit.data(body, "offsets", struct.pack(f"={len(offsets)}q", *offsets), 8 * len(offsets))
        chosen = unit.data(body, "formats", bytes(texts), len(texts)) + (table + context[Field.SITE] * 8).load("i64")
        first = Variable(context[Field.FIRST])
        for status in (Status.SECONDS, Status.FUEL, Status.MEMORY, Status.STACK, Status.OUTPUT):
            said = unit.string(body, self.budget.limits.exceeded(status.name.lower()).message).cast("ptrtoint", "i64")
            first.set(context[Field.STATUS].eq(status).select(said, first.get()))
        self._complain(body, chosen, first.get(), context[Field.SECOND], context[Field.THIRD])
        body.external("void", "exit", body.constant("i32", TRAPPED))

    def _run(self, body: Body, function: str, operands: list[Parts]) -> tuple[Context, list[Parts]]:
        context, fuel = self.module.new_context(body, self.budget)
        fuel, results = self.module.invoke(function, context, fuel, operands)
        with body.when(fuel < 0, RARELY):
            body.call("void", "pinfold.stop", context.address)
        return context, results

    def export(self, described: CFunction) -> None:
        """An optional is a bool that says it is there, then its value. What cannot be returned goes through a last
        pointer.
        """
        parameters, results = self.module.module.functions[described.function].signature
        listed = [
            part for type, form in zip(parameters, described.forms, strict=False) for part in _c_parts(type, form)
        ]
        result = results[0] if results else None
        indirect = isinstance(result, Optional | Pointer | Slice)
        returned = "void" if result is None or isinstance(result, Pointer) else _c_parts(result, described.forms[-1])[0]
        kind, _, extension = returned.partition(" ")
        body = self.unit.function(f'"{described.symbol}"', kind, listed + ["ptr"] * indirect, extension)
        operands = split(parameters, body.parameters)
        operands = [
            (~parts[0], *parts[1:]) if isinstance(type, Optional) else parts
            for type, parts in zip(parameters, operands, strict=True)
        ]
        context, outcome = self._run(body, described.function, operands)
        given, out = list(outcome[0] if outcome else ()), body.parameters[-1] if indirect else None
        if isinstance(result, Optional) and out:
            with body.when(~given[0]):
                out.store(given[1].cast("zext", "i8") if given[1].type == "i1" else given[1])
            given = [~given[0]]
        elif isinstance(result, Slice) and out:
            size = given[1] * result.layout.size
            copy = body.external("ptr", "malloc", size + 1)
            with body.when(copy.ne(0)):
                body.external("ptr", "memcpy", copy, given[0], size)
            out.store(given[1])
            given = [copy]
        elif isinstance(result, Pointer) and out:
            body.external("ptr", "memmove", out, given.pop(), result.layout.size)
        runtime.close_context(self.unit, body, context)
        body.give(*given)

    def main(self, described: CFunction, usage: str) -> None:
        """Takes numbers and bytes from the command line, and prints the result if there is one."""
        unit, (parameters, results) = self.unit, self.module.module.functions[described.function].signature
        body = unit.function("main", "i32", ["i32", "ptr"])
        count, words = body.parameters
        body.leave_if(count.ne(len(parameters) + 1), "usage")
        texts = [(words + 8 * (index + 1)).load("ptr") for index in range(len(parameters))]
        context, outcome = self._run(
            body, described.function, list(map(self._argument, texts, parameters, described.forms))
        )
        if outcome:
            self._print(body, results[0], described.forms[-1], outcome[0])
        runtime.close_context(unit, body, context)
        body.give(0)
        body.place("usage")
        self._complain(body, unit.string(body, "usage: %s %s\n"), words.load("ptr"), unit.string(body, usage))
        body.give(USAGE)

    def _argument(self, text: Val, type: Type, form: Scalar | None) -> Parts:
        body = text.body
        if form is None:
            return text, body.external("i64", "strlen", text)
        (part,), end = parts_of(type), body.reserve("ptr")
        if form.python_class is bool:
            true, false = (
                body.external("i32", "strcasecmp", text, self.unit.string(body, word)).eq(0)
                for word in ("true", "false")
            )
            body.leave_if(~(true | false), "usage")
            return (true,)
        error = body.external("ptr", "__errno_location")
        error.store(body.constant("i32", 0))
        if type in FLOATS:
            value = body.external("double", "strtod", text, end).cast("fptrunc", part)
        else:
            number = body.external(
                "i64", "strtoull" if form.low == 0 else "strtoll", text, end, body.constant("i32", 10)
            )
            has_minus = body.external("ptr", "strchr", text, body.constant("i32", ord("-"))).ne(0)
            outside = (number - form.low).above(form.high - form.low) | (has_minus & (form.low == 0))
            body.leave_if(outside | error.load("i32").ne(0), "usage")
            value = number.cast("trunc", part)
        body.leave_if(end.load("ptr").eq(text) | end.load("ptr").load("i8").ne(0), "usage")
        return (value,)

    def _print(self, body: Body, type: Type, form: Scalar | None, parts: Parts) -> None:
        unit, value = self.unit, parts[-1]
        text = body.reserve(f"[{output_rows.ROOM} x i8]")
        if form is None:
            output_rows.to_stdout(unit, body, *parts)
            body.external("i32", "putchar", body.constant("i32", ord("\n")))
            return
        if form.python_class is bool:
            text = value.select(unit.string(body, "true"), unit.string(body, "false"))
        elif form.python_class is float:
            output_rows.float_text(
                unit, body, text, value.cast("fpext", "double"), body.constant("i1", value.type == "float")
            )
        else:
            output_rows.format_into(
                unit, body, text, "%lld" if form.low else "%llu", value.cast("sext" if form.low else "zext", "i64")
            )
        body.external(
            "i32", "puts", parts[0].select(unit.string(body, "nil"), text) if isinstance(type, Optional) else text
        )


def _c_parts(type: Type, form: Scalar | None) -> list[str]:
    """C widens small integers by their sign, and RISC-V widens every 32-bit one as signed."""
    narrow = "zeroext" if form and form.low == 0 else "signext"
    extensions = {"i1": "zeroext", "i8": narrow, "i16": narrow, "i32": "signext"}
    return [f"{part} {extensions.get(part, '')}".strip() for part in parts_of(type)]
