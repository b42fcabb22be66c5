"""Column kernels: one fused pass over any number of columns.

A block of rows first runs in wide form, which has no branch to a trap and so vectorises. That leaves a flag for each
row that may have failed or be inexact. Only those rows run again, in order, in the exact form.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from pinfold import ssa
from pinfold.backends.native import boxing, readers, runtime
from pinfold.backends.native.categories import WideWriter
from pinfold.backends.native.functions import invoke
from pinfold.backends.native.module import ModuleWriter
from pinfold.backends.native.shapes import Parts, parts_of
from pinfold.backends.native.shortcuts import Shortcut, suits_shortcut, write_shortcut
from pinfold.backends.native.text import INTERLEAVED, RARELY, Val, Variable
from pinfold.backends.native.unit import Context, Field, Site, Status, Unit
from pinfold.backends.storage import Storage
from pinfold.errors import GIVE_UP, CompileError
from pinfold.execution import Budget
from pinfold.lowering.routes import Route
from pinfold.options import Limits
from pinfold.packs.optionals import NONE, payload_of
from pinfold.semantics import Opcode, Type

_BLOCK = 1024
_NANOSECONDS_WITH_GIL = 5000
_WIDE = '"prefer-vector-width"="512" "min-legal-vector-width"="512"'
_WEIGHTS = {"libm": 6000, "text": 1500, "div": 500, "rem": 500, "sqrt": 700, "member": 400}


class Kernel(NamedTuple):
    """`sweep(words, start, stop, failed)` gives None, or the first bad row and its exception.

    `words` are those of each column, then for each result the address of its mask, if it is optional, and of its
    items. Where `failed` is an address, a row that traps gets a 1 there and the sweep goes on.
    """

    sweep: Callable[[bytes, int, int, int], tuple[int, BaseException | None] | None]
    shortcut: Callable[..., Any] | None
    vectorised: bool
    calls_python: bool
    """On every row, so that it must run on one thread and in order."""
    picoseconds: int
    """A guess at the time that one row takes."""


def require_outputs(types: Sequence[Type]) -> None:
    for type in types:
        if len(parts_of(payload_of(type))) > 1:
            message = f"the native back end cannot give a value of type {type}"
            raise CompileError.single("ssa.to-air.call-lowering.unsupported-target", message)


def compile_kernel(
    route: Route, budget: Budget, name: str, storages: Sequence[Storage], shortcut: Shortcut | None
) -> Kernel:
    unit = Unit(hosted=True)
    writer = _KernelWriter(ModuleWriter(unit, route), budget, name, storages)
    module, exports = writer.module, ["general"]
    writer.write_general()
    if shortcut and writer.wide and suits_shortcut(writer.signature, storages):
        write_shortcut(unit, shortcut, writer.signature, storages, writer.picoseconds)
        exports.append("shortcut")
    code = unit.load(exports, min(module.level, 3 if module.metered else 2))
    quick = "shortcut" in exports and boxing.builtin(unit, code, "shortcut", boxing.FASTCALL_WITH_KEYWORDS, "columns")
    return Kernel(
        boxing.builtin(unit, code, "general", boxing.VARARGS, "sweep"),
        quick or None,
        writer.wide,
        module.calls_python,
        writer.picoseconds,
    )


def _row_and_failure(sites: list[Site], limits: Limits, *reported: Any) -> tuple[int, BaseException | None]:
    """No exception means that the row was given up."""
    _, status, site, *_, row = reported
    if status == Status.FAULT and sites[site].fault is GIVE_UP:
        return row, None
    return row, boxing.failure(sites, limits, *reported)


def _flagged_rows(flags: Val, count: Val) -> tuple[Val, Val]:
    """A list of them, and its length. It is written four at a time, needed or not, which spares a branch for each."""
    body = flags.body
    rows, found = body.reserve(f"[{_BLOCK + 4} x i16]"), Variable(body.word(0))
    with body.count(0, count, 64) as offset:
        signs = (flags + offset).load("<64 x i8>").frozen()
        bits = body.value("<64 x i1>", f"icmp slt {signs}, zeroinitializer").cast("bitcast", "i64")
        bits &= body.word(-1) >> body.word(64) - (count - offset).min(64)
        left, at, more = Variable(bits), Variable(rows + found.get() * 2), body.fresh("more")
        found.set(found.get() + body.intrinsic("ctpop", bits))
        body.place(more)
        for _ in range(4):
            lane = body.intrinsic("cttz", left.get(), body.constant("i1", False))
            at.get().store((offset + lane).cast("trunc", "i16"))
            at.set(at.get() + 2)
            left.set(left.get() & left.get() - 1)
        body.leave_if(left.get().ne(0), more, "")
    return rows, found.get()


class _KernelWriter:
    def __init__(self, module: ModuleWriter, budget: Budget, name: str, storages: Sequence[Storage]) -> None:
        self.module = module
        self.unit = module.unit
        self.budget = budget
        self.name = name
        self.storages = storages
        function = module.module.functions[name]
        self.signature = function.signature
        require_outputs(self.signature.results)
        self.inputs = sum(storage.words for storage in storages)
        self.outputs = parts_of(*self.signature.results)
        self.undecided = self.unit.site(None, GIVE_UP)
        self.wide = module.straight and not module.metered and name in module.optimized
        self.doubts = 0
        self.picoseconds = 80 * (1 + self.inputs + len(self.outputs)) + sum(map(self.weigh, function.calls()))
        module.write()
        if self.wide:
            wide = WideWriter(module, function, storages)
            wide.write()
            self.doubts = wide.doubts
            self.write_block(wide)
        self.write_row()
        self.write_rows()
        self.write_sweep()

    def weigh(self, call: ssa.Call) -> int:
        target = self.module.planner.plan(call.callee)
        operation = target.operation if isinstance(target, Opcode) else None
        if not isinstance(operation, str):
            return 100_000
        return next((weight for part, weight in _WEIGHTS.items() if part in operation), 25)

    def read(self, words: list[list[Val]], row: Val, give_up_if: Callable[[Val], None]) -> list[Parts]:
        columns = zip(self.storages, words, self.signature.parameters, strict=True)
        return [readers.read(storage, own, row, type, give_up_if) for storage, own, type in columns]

    def store(self, outputs: Sequence[Val], row: Val, results: list[Parts]) -> None:
        for base, part in zip(outputs, (part for parts in results for part in parts), strict=True):
            item = part.cast("zext", "i8") if part.type == "i1" else part
            row.body.value("ptr", f"getelementptr {item.type}, {base}, {row}").store(item)

    def load_words(self, words: Val) -> tuple[list[list[Val]], list[Val]]:
        places = (words + 8 * index for index in range(self.inputs + len(self.outputs)))
        inputs = [[next(places).load("i64") for _ in range(storage.words)] for storage in self.storages]
        return inputs, [place.load("ptr") for place in places]

    def write_block(self, wide: WideWriter) -> None:
        parameters = ["ptr", "i64", "i64", *["ptr noalias"] * (1 + len(self.outputs))]
        body = self.unit.function("block", "i1", parameters, "internal", f"noinline {_WIDE}")
        words, start, count, flags, *outputs = body.parameters
        inputs, _ = self.load_words(words)
        any_flag, outcomes = Variable(body.constant("i1", False)), body.reserve(f"[{len(wide.tests)} x i64]")
        wide.outcomes(outcomes, inputs)
        with body.count(0, count, hints=INTERLEAVED) as offset:
            unreadable: list[Val] = []
            operands = self.read(inputs, start + offset, unreadable.append)
            operands.append(wide.codes(inputs, start + offset))
            fuel, results = invoke("wide", self.signature, Context(outcomes), body.word(0), operands)
            self.store(outputs, start + offset, results)
            self.doubts += len(unreadable)
            if self.doubts:
                doubt = fuel < 0
                for test in unreadable:
                    doubt |= test
                (flags + offset).store(doubt.cast("sext", "i8"))
                any_flag.set(any_flag.get() | doubt)
        body.give(any_flag.get())

    def write_row(self) -> None:
        hint = (
            "noinline optnone"
            if self.module.has_many_inputs(self.name)
            else "noinline"
            if self.wide
            else "alwaysinline"
        )
        body = self.unit.function("row", "i64", ["ptr noalias", "i64", "ptr", "i64"], "internal", hint)
        address, fuel, words, row = body.parameters
        context, (inputs, outputs) = Context(address), self.load_words(words)

        def give_up_if(test: Val) -> None:
            with body.when(test, RARELY):
                context[Field.SITE] = self.undecided
                body.give(-1)

        fuel, results = self.module.invoke(self.name, context, fuel, self.read(inputs, row, give_up_if))
        self.store(outputs, row, results)
        body.give(fuel)

    def write_rows(self) -> None:
        """Runs a range of rows, and says whether all went well. If not, the context has the row and the reason."""
        unit, module = self.unit, self.module
        body = unit.function(
            "rows", "i1", ["ptr noalias", "i64", "ptr", "i64", "i64", "ptr"], "internal", f"noinline {_WIDE}"
        )
        address, first_fuel, words, start, stop, failed = body.parameters
        context, fuel = Context(address), Variable(first_fuel)

        def run_exactly(row: Val) -> None:
            left = body.call("i64", "row", address, fuel.get(), words, row)
            with body.when(left < 0, RARELY):
                context[Field.ROW] = row
                # Python must see a row that raised, hit a limit or was given up.
                special = context[Field.STATUS].ne(Status.FAULT) | failed.eq(0)
                for index, site in enumerate(unit.sites):
                    special = special | context[Field.SITE].eq(index) if site.fault is GIVE_UP else special
                with body.when(special):
                    body.give(0)
                (failed + row).store(body.constant("i8", 1))
            fuel.set((left < 0).select(fuel.get() >> 1, left))  # A trap does not say what it used.
            if module.metered:
                for field in (Field.TOP, Field.END):
                    runtime.rewind(context, field, body.word(0))

        with body.count(start, stop, _BLOCK) as first:
            count = (stop - first).min(_BLOCK)
            if not module.calls_python:
                with body.when(stop - start > _NANOSECONDS_WITH_GIL * 1000 // self.picoseconds):
                    runtime.release_gil(body, context)
            if self.wide:
                self.run_block(words, first, count, run_exactly)
            else:
                with body.count(first, first + count) as row:
                    run_exactly(row)
        body.give(1)

    def write_sweep(self) -> None:
        """Gives the result of the builtin `general`."""
        unit = self.unit
        body = unit.function("sweep", "ptr", ["ptr", "i64", "i64", "ptr"], "internal", "noinline")
        context, fuel = self.module.new_context(body, self.budget)
        context[Field.ROW] = body.parameters[1]
        done, result = Variable(body.constant("i1", False)), Variable(body.constant("ptr", 0))
        with body.when(fuel > -1):
            done.set(body.call("i1", "rows", context.address, fuel, *body.parameters))
        runtime.hold_gil(body, context)
        with body.when(done.get()):
            result.set(boxing.box(unit, body, NONE, ()))
        with body.when(~done.get()):
            explain = unit.object(body, partial(_row_and_failure, unit.sites, self.budget.limits))
            result.set(boxing.report(unit, body, context.address, explain))
        runtime.close_context(unit, body, context)
        body.give(result.get())

    def run_block(self, words: Val, first: Val, count: Val, run_exactly: Callable[[Val], None]) -> None:
        body = words.body
        flags = body.reserve(f"[{_BLOCK} x i8]", 64)
        any_flag = body.call("i1", "block", words, first, count, flags, *self.load_words(words)[1])
        if self.doubts:
            with body.when(any_flag):
                flagged, found = _flagged_rows(flags, count)
                with body.count(0, found) as index:
                    run_exactly(first + (flagged + index * 2).load("i16").cast("zext", "i64"))

    def write_general(self) -> None:
        body = self.unit.function("general", "ptr", ["ptr", "ptr"])
        words, *numbers = [body.reserve("i64") for _ in range(4)]
        format = self.unit.string(body, "SLLL")
        parsed = body.external("i32", "PyArg_ParseTuple", body.parameters[1], format, words, *numbers, fixed=2)
        with body.when(parsed.eq(0)):
            body.give(0)
        start, stop, failed = numbers
        data = body.external("ptr", "PyBytes_AsString", words.load("ptr"))
        body.give(body.call("ptr", "sweep", data, start.load("i64"), stop.load("i64"), failed.load("ptr")))
