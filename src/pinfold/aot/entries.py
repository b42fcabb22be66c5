"""Code for an object file: C entry points around the same functions and runtime that the JIT uses."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import contextmanager

from pinfold.backends.native.llvm.builder import RARELY, USUALLY, Body, Record, Val, Variable
from pinfold.backends.native.lower import output
from pinfold.backends.native.lower.module import ModuleWriter
from pinfold.backends.native.lower.shapes import Parts, parts_of, split
from pinfold.backends.native.runtime import calls, copies, os
from pinfold.backends.native.runtime.context import NO_MEMORY, Context, Field, Status
from pinfold.backends.native.runtime.unit import Unit, routine
from pinfold.boundary import huge_pages
from pinfold.boundary.exports import Export
from pinfold.boundary.forms import Buffer, Form, Scalar
from pinfold.errors import Trap
from pinfold.execution import Budget
from pinfold.packs.memory.types import Pointer, Slice
from pinfold.packs.optionals import Optional
from pinfold.support.deadline import check_deadline

USAGE, TRAPPED = 2, 3
_MARK = "\ud800"
"""Stands for a value in a message. No text that came from a file can hold it."""


@routine("void", "i64")
def _count_holds(unit: Unit, body: Body, change: Val) -> None:
    """Add to the count of calls that need small pages, as `boundary.huge_pages` does for hosted code."""
    state, (lock, count, before) = Record(unit.shared(body, "small pages")), range(3)
    body.place("waiting")
    body.leave_if(~state.place(lock).compare_exchange(0, 1), "waiting")
    with body.when(state[count].eq(0)):
        state[before] = os.thp_setting(body)
        os.set_thp(body.word(1))
    state[count] = state[count] + change
    with body.when(state[count].eq(0)):
        os.set_thp(state[before])
    state.place(lock).atomic("xchg", 0)
    body.ret()


@routine("void", "i64", "i64")
def _split_huge_zeros(unit: Unit, body: Body, address: Val, size: Val) -> None:
    os.split_huge_zeros(unit.string(body, huge_pages.PAGEMAP), address, size)
    body.ret()


class Standalone:
    """The writer of an object file's C functions, around a module that has been written."""

    def __init__(self, module: ModuleWriter, budget: Budget) -> None:
        self.unit = module.unit
        self.budget = budget
        self.module = module
        self._write_stop()

    def _complain(self, body: Body, format: Val, *values: Val) -> None:
        body.external("i32", "fflush", body.constant("ptr", 0))
        body.external("i32", "dprintf", body.constant("i32", 2), format, *values, fixed=2)

    def _write_stop(self) -> None:
        """Write the function that says why a call failed, as the command would, and ends the process."""
        unit = self.unit
        body = unit.function("pinfold.stop", "void", ["ptr"], "internal", "cold noinline")
        context = Context(body.parameters[0])
        with body.when(context[Field.STATUS].eq(Status.EXIT)):
            body.external("void", "exit", context[Field.FIRST].cast("trunc", "i32"))
        formats: dict[str, int] = {}
        texts, offsets = bytearray(), []
        for span, fault, values in unit.sites:
            check_deadline()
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
        limits = (Status.SECONDS, Status.FUEL, Status.MEMORY, Status.STACK, Status.OUTPUT)
        messages = {status: self.budget.limits.exceeded(status.name.lower()).message for status in limits}
        for status, message in (messages | {Status.NO_MEMORY: NO_MEMORY}).items():
            said = unit.string(body, message).cast("ptrtoint", "i64")
            first.set(context[Field.STATUS].eq(status).select(said, first.get()))
        self._complain(body, chosen, first.get(), context[Field.SECOND], context[Field.THIRD])
        body.external("void", "exit", body.constant("i32", TRAPPED))

    @contextmanager
    def _call(
        self, body: Body, function: str, operands: list[Parts]
    ) -> Iterator[tuple[Context, Variable, list[Parts]]]:
        """Call a function, and give its context, its fuel and its results, which last until the block ends."""
        unit, needs = self.unit, self.module.needs_of(function)
        buffer_bytes = self.module.buffer_bytes(body, function, operands)
        is_tight = buffer_bytes > huge_pages.most_bytes(self.budget.nanoseconds)
        with body.when(is_tight, RARELY):
            _count_holds(unit, body, 1)
            for address, size in self.module.writable_buffers(function, operands):
                _split_huge_zeros(unit, body, address, size)
        context, fuel = calls.begin_call(unit, body, self.budget, needs, buffer_bytes)
        fuel, results = self.module.invoke(function, context, fuel, operands)
        left = Variable(fuel)
        with body.when(fuel > -1, USUALLY):
            yield context, left, results
        with body.when(left.get() < 0, RARELY):
            body.call("void", "pinfold.stop", context.address)
        calls.close_context(unit, context, needs)
        with body.when(is_tight, RARELY):
            _count_holds(unit, body, -1)

    def export(self, export: Export, symbol: str) -> None:
        """Write a function for C. An optional is a bool that says it is there, then its value. What cannot be
        returned goes through a last pointer.

        The parameters have no `zeroext` or `signext`, so the function narrows them itself: on AArch64 a caller may
        leave anything in their upper bits.
        """
        parameters, results = export.signature
        result = results[0] if results else None
        indirect = isinstance(result, Optional | Pointer | Slice)
        kind = "void" if result is None or isinstance(result, Pointer) else parts_of(result)[0]
        listed = [*parts_of(*parameters), "ptr"] if indirect else parts_of(*parameters)
        body = self.unit.function(f'"{symbol}"', kind, listed, _extension(kind, export))
        operands = split(parameters, body.parameters)
        operands = [
            (~parts[0], *parts[1:]) if isinstance(type, Optional) else parts
            for type, parts in zip(parameters, operands, strict=True)
        ]
        returned = [] if kind == "void" else [Variable(body.constant(kind, 0))]
        with self._call(body, export.function, operands) as (context, fuel, outcome):
            given, out = outcome[0] if outcome else (), body.parameters[-1] if indirect else None
            if isinstance(result, Optional) and out:
                with body.when(~given[0]):
                    out.store(given[1].cast("zext", "i8") if given[1].type == "i1" else given[1])
                returned[0].set(~given[0])
            elif isinstance(result, Slice) and out:
                size = copies.size_of(result, given)

                def allocate() -> Val:
                    returned[0].set(body.external("ptr", "malloc", size + 1))
                    return returned[0].get()

                copies.copy_result(self.unit, context, fuel, given[0], size, allocate)
                out.store(given[1])
            elif isinstance(result, Pointer) and out:
                copies.fill(self.unit, context, fuel, out, given[0], copies.size_of(result, given))
            elif returned:
                returned[0].set(given[0])
        body.ret(*(each.get() for each in returned))

    def main(self, export: Export) -> None:
        """Write `main`, which takes numbers and bytes from the command line, and prints the result if there is one."""
        unit, parameters = self.unit, [each.form for each in export.parameters]
        body = unit.function("main", "i32", ["i32", "ptr"])
        count, words = body.parameters
        body.leave_if(count.ne(len(parameters) + 1), "usage")
        texts = [(words + 8 * (index + 1)).load("ptr") for index in range(len(parameters))]
        with self._call(body, export.function, list(map(self._argument, texts, parameters))) as (_, _, outcome):
            if outcome:
                self._print(body, export.results[0], outcome[0])
        body.ret(0)
        body.place("usage")
        self._complain(body, unit.string(body, "usage: %s %s\n"), words.load("ptr"), unit.string(body, export.usage))
        body.ret(USAGE)

    def _argument(self, text: Val, form: Form) -> Parts:
        body = text.body
        if isinstance(form, Buffer):
            return text, body.external("i64", "strlen", text)
        (part,), end = parts_of(form.type), body.alloca("ptr")
        if form.classes == (bool,):
            true, false = (
                body.external("i32", "strcasecmp", text, self.unit.string(body, word)).eq(0)
                for word in ("true", "false")
            )
            body.leave_if(~(true | false), "usage")
            return (true,)
        error = os.error_number(body)
        error.store(body.constant("i32", 0))
        if form.classes == (float,):
            value = body.external("double", "strtod", text, end).cast("fptrunc", part)
        else:
            number = body.external(
                "i64", "strtoull" if form.unsigned else "strtoll", text, end, body.constant("i32", 10)
            )
            has_minus = body.external("ptr", "strchr", text, body.constant("i32", ord("-"))).ne(0)
            outside = (number - form.low).above(form.high - form.low) | (has_minus & (form.unsigned))
            body.leave_if(outside | error.load("i32").ne(0), "usage")
            value = number.cast("trunc", part)
        body.leave_if(end.load("ptr").eq(text) | end.load("ptr").load("i8").ne(0), "usage")
        return (value,)

    def _print(self, body: Body, form: Form, parts: Parts) -> None:
        unit, value = self.unit, parts[-1]
        text = body.alloca(f"[{output.ROOM} x i8]")
        if isinstance(form, Buffer):
            output.to_stdout(body, *parts)
            body.external("i32", "putchar", body.constant("i32", ord("\n")))
            return
        if form.classes == (bool,):
            text = value.select(unit.string(body, "true"), unit.string(body, "false"))
        elif form.classes == (float,):
            output.float_text(
                unit, body, text, value.cast("fpext", "double"), body.constant("i1", value.type == "float")
            )
        else:
            output.format_into(
                unit,
                body,
                text,
                "%llu" if form.unsigned else "%lld",
                value.cast("zext" if form.unsigned else "sext", "i64"),
            )
        body.external("i32", "puts", parts[0].select(unit.string(body, "nil"), text) if form.optional else text)


def _extension(kind: str, export: Export) -> str:
    """How a result is widened. C widens small integers by their sign, and RISC-V widens every 32-bit one as signed."""
    is_unsigned = any(isinstance(form, Scalar) and form.unsigned for form in export.results)
    narrow = "zeroext" if is_unsigned else "signext"
    return {"i1": "zeroext", "i8": narrow, "i16": narrow, "i32": "signext"}.get(kind, "")
