"""The loop of a kernel: one fused pass over any number of columns, a batch of rows at a time.

A batch first runs in wide form, which has no branch to a trap and so vectorises. That leaves a flag for each row that
may have failed or be inexact. Only those rows run again, in order, in the exact form.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from pinfold import ssa
from pinfold.backends.native.columns import bitmaps, readers
from pinfold.backends.native.columns.categories import WideWriter
from pinfold.backends.native.columns.layout import Layout
from pinfold.backends.native.llvm.builder import INTERLEAVED, RARELY, Record, Val, Variable
from pinfold.backends.native.lower.functions import invoke
from pinfold.backends.native.lower.module import ModuleWriter
from pinfold.backends.native.lower.shapes import Parts
from pinfold.backends.native.runtime import arena, meters
from pinfold.backends.native.runtime.context import Context, Field, Status
from pinfold.backends.native.runtime.unit import VECTOR_HINTS
from pinfold.boundary.storage import BATCH_ROWS, ResultStorage, Schema, Storage
from pinfold.errors import GIVE_UP, Fault
from pinfold.execution import Budget
from pinfold.packs.floats import F64
from pinfold.packs.numbers.mixed import INEXACT, Mixed
from pinfold.packs.optionals import payload_of
from pinfold.semantics import Type

_PICOSECONDS = {
    "libm.exp": 1500,
    "libm.log": 1500,
    "libm.pow": 3000,
    "libm": 6000,
    "text": 1500,
    "div": 500,
    "rem": 500,
    "sqrt": 700,
    "member": 400,
}
"""A guess at the time of an operation, by a part of its name."""
_MOST_WIDE_PICOSECONDS = 2_000_000
"""For a row. The wide form does not look at the clock."""
ROWS_PARAMETERS = ("ptr noalias", "ptr", "ptr", "i64", "i64", "i1", "i64", "i64", "i64")
"""The context, the words, room to stage bitmaps, the rows, whether to run without the GIL, and the allowance."""


def _flagged_rows(flags: Val, count: Val) -> tuple[Val, Val]:
    """A list of the rows whose flags are set, and its length. It is written four at a time, which spares branches."""
    body = flags.body
    rows, found = body.alloca(f"[{BATCH_ROWS + 4} x i16]"), Variable(body.word(0))
    with body.count(0, count, 64) as offset:
        signs = (flags + offset).load("<64 x i8>").frozen()
        bits = body.value("<64 x i1>", f"icmp slt {signs}, zeroinitializer").cast("bitcast", "i64")
        bits &= body.word(-1) >> (body.word(64) - (count - offset).min(64))
        left, at, more = Variable(bits), Variable(rows + found.get() * 2), body.fresh("more")
        found.set(found.get() + body.intrinsic("ctpop", bits))
        body.place(more)
        for _ in range(4):
            lane = body.intrinsic("cttz", left.get(), body.constant("i1", False))
            at.get().store((offset + lane).cast("trunc", "i16"))
            at.set(at.get() + 2)
            left.set(left.get() & (left.get() - 1))
        body.leave_if(left.get().ne(0), more, "")
    return rows, found.get()


Unfit = Callable[[Val, Fault], None]
"""Is told when a result does not fit its column, and why."""


def _as_column(type: Mixed, parts: Parts, unfit_if: Unfit) -> Parts:
    """A number of several types as its column holds it, after its flag for None if it has one."""
    *absent, is_float, _, whole, real = parts
    fault, unfit = GIVE_UP, is_float
    if type.widest is F64:
        high, low = ((whole & mask).cast("sitofp", "double") for mask in (-2048, 2047))  # A float holds each exactly.
        fault, unfit = INEXACT, ~is_float & high.binary("fsub", real).binary("fadd", low).compare("one", 0.0)
    unfit_if(unfit & ~absent[0] if absent else unfit, fault)
    return *absent, real if type.widest is F64 else whole


class KernelWriter:
    """Writes the function `rows`, which runs a range of rows and says whether all went well.

    If not, the context has the row and the reason, and the results of all rows before it are written.
    """

    leading = 0
    """How many operands come before the columns."""

    def __init__(self, module: ModuleWriter, budget: Budget, name: str, schema: Schema) -> None:
        prepared = module.prepared
        self.module = module
        self.unit = module.unit
        self.budget = budget
        self.name = name
        self.schema = schema
        self.layout = Layout(schema)
        self.function = function = prepared.module.functions[name]
        self.picoseconds = 80 * (1 + self.layout.count) + sum(map(self._weigh, function.calls()))
        """A guess at the time that one row takes."""
        self.wide = self._is_straight() and name in prepared.optimized and self.picoseconds < _MOST_WIDE_PICOSECONDS
        # A batch of a small function is over before a portion of fuel would be.
        self.steps = function.size() if function.size() * BATCH_ROWS > meters.PORTION or not self.wide else 0
        self.needs = module.needs._replace(meters=module.needs.meters or self.steps > 0)
        self.doubts = 0
        if self.wide:
            self._write_batch()
        self._write_row("row", name, is_rare=self.wide)
        self._write_rows()

    def _weigh(self, call: ssa.Call) -> int:
        operation = self.module.prepared.operation(call)
        if not isinstance(operation, str):
            return 100_000
        return next((weight for part, weight in _PICOSECONDS.items() if part in operation), 25)

    def _inputs(self, words: Record) -> list[list[Val]]:
        return [[words[index] for index in indexes] for indexes in self.layout.inputs]

    def _outputs(self, words: Record) -> list[Val]:
        return [words.pointer(index) for indexes in self.layout.outputs for index in indexes]

    def _read(
        self, context: Context | None, inputs: list[list[Val]], row: Val, give_up_if: Callable[[Val], None]
    ) -> list[Parts]:
        operands, types = self._leading(context, row), self.function.signature.parameters
        for (_, source), own in zip(self.schema.inputs, inputs, strict=True):
            if isinstance(source, Storage) and source.layout == "pairs":
                operands += readers.read_pair(own, row)
            elif len(operands) < len(types):
                operands.append(readers.read(source, own, row, types[len(operands)], give_up_if))
        return operands

    def _store_one(
        self, buffers: Iterator[Val], row: Val, storage: ResultStorage | None, type: Type, parts: Parts, unfit_if: Unfit
    ) -> None:
        body = row.body
        if isinstance(mixed := payload_of(type), Mixed):
            parts = _as_column(mixed, parts, unfit_if)
        if storage and len(parts) < len(storage.buffers):
            parts = (body.constant("i1", False), *parts)
        for part in parts:
            item = part.cast("zext", "i8") if part.type == "i1" else part
            if storage and storage.dtype == "i4" and item.type == "i64":  # Arrow's dates
                item = item.cast("trunc", "i32")
            body.value("ptr", f"getelementptr {item.type}, {next(buffers)}, {row}").store(item)

    # What the kernel of an unboxed formula does differently

    def _is_straight(self) -> bool:
        return self.module.prepared.straight and not self.module.prepared.metered

    def start_thread(self, context: Context, words: Record, allowance: meters.Allowance) -> Val:
        """Get a thread ready for its rows, and say whether that went well."""
        return context.address.body.constant("i1", True)

    def _leading(self, context: Context | None, row: Val) -> list[Parts]:
        """The operands that come before the columns. The wide form has no context."""
        return []

    def _store(
        self, context: Context | None, outputs: Sequence[Val], row: Val, results: list[Parts], unfit_if: Unfit
    ) -> None:
        buffers = iter(outputs)
        for storage, type, parts in zip(self.schema.results, self.function.signature.results, results, strict=True):
            self._store_one(buffers, row, storage, type, parts, unfit_if)

    def _write_batch(self) -> None:
        """The wide form's loop. It says whether it has set any flag."""
        wide = WideWriter(self.module, self.function, [source for _, source in self.schema.inputs], self.leading)
        wide.write()
        buffers = ["ptr noalias" for indexes in self.layout.outputs for _ in indexes]
        parameters = ["ptr", "i64", "i64", "ptr noalias", *buffers]
        body = self.unit.function("batch", "i1", parameters, "internal", f"noinline {VECTOR_HINTS}")
        words, start, count, flags, *outputs = body.parameters
        inputs, any_flag = self._inputs(Record(words)), Variable(body.constant("i1", False))
        outcomes = body.alloca(f"[{len(wide.tests)} x i64]")
        is_too_long = wide.outcomes(outcomes, inputs)
        with body.count(0, count, hints=INTERLEAVED) as offset:
            doubts = [is_too_long] if wide.tests and self.module.prepared.text_scans else []
            operands = self._read(None, inputs, start + offset, doubts.append)
            operands.append(wide.codes(inputs, start + offset))
            fuel, results = invoke("wide", self.function.signature, Context(outcomes), body.word(0), operands)
            self._store(None, outputs, start + offset, results, lambda test, fault: doubts.append(test))
            self.doubts = wide.doubts + len(doubts)
            if self.doubts:
                doubt = fuel < 0
                for test in doubts:
                    doubt |= test
                (flags + offset).store(doubt.cast("sext", "i8"))
                any_flag.set(any_flag.get() | doubt)
        body.ret(any_flag.get())

    def _write_row(self, symbol: str, name: str, is_rare: bool) -> None:
        """The exact form of one row. It gives the fuel that is left, or -1."""
        hint = "noinline" if is_rare else "alwaysinline"
        if self.module.prepared.is_broad(self.name):
            hint = "noinline optnone"
        body = self.unit.function(symbol, "i64", ["ptr noalias", "i64", "ptr", "i64"], "internal", hint)
        address, given_fuel, words, row = body.parameters
        context, fuel = Context(address), Variable(given_fuel - self.steps)
        if self.steps:
            with body.when(fuel.get() < 0, RARELY):
                fuel.set(meters.refill(self.unit, body, address, fuel.get()))

        def give_up_if(test: Val) -> None:
            with body.when(test & (fuel.get() > -1), RARELY):
                context[Field.STATUS], context[Field.RESERVE] = Status.GAVE_UP, context[Field.RESERVE] + fuel.get()
                body.ret(-1)

        def unfit_if(test: Val, fault: Fault) -> None:
            gives_up = fault.gives_up or self.module.prepared.speculates
            with body.when(test, RARELY):
                context[Field.STATUS] = Status.GAVE_UP if gives_up else Status.FAULT
                context[Field.SITE] = self.unit.site(None, fault, 0)
                context[Field.RESERVE] = context[Field.RESERVE] + left
                body.ret(-1)

        operands = self._read(context, self._inputs(Record(words)), row, give_up_if)
        left, results = self.module.invoke(name, context, fuel.get(), operands)
        if self.needs.meters and not self.module.needs.meters:  # The function itself does not hand back its fuel.
            with body.when(left < 0, RARELY):
                context[Field.RESERVE] = context[Field.RESERVE] + fuel.get()
        with body.when(left > -1):
            self._store(context, self._outputs(Record(words)), row, results, unfit_if)
        body.ret(left)

    def _write_rows(self) -> None:
        unit, layout = self.unit, self.layout
        body = unit.function("rows", "i1", ROWS_PARAMETERS, "internal", f"noinline {VECTOR_HINTS}")
        address, words, stage, start, stop, is_released, *allowance = body.parameters
        context, fuel = Context(address), Variable(body.word(0))
        stages = {
            word: stage + index * bitmaps.STAGE_BYTES for index, word in enumerate([*layout.unpacked, *layout.packed])
        }
        with body.count(start & -BATCH_ROWS, stop, BATCH_ROWS) as base:
            first, last = base.max(start), (base + BATCH_ROWS).min(stop)
            end = Variable(last)
            if self.needs.meters:
                reach = body.word(self.needs.data_bytes)
                fuel.set(meters.start(unit, context, self.budget, meters.Allowance(*allowance), reach))
            with body.when(is_released):
                context.release_gil()
            for word, flags in stages.items():
                Record(words)[word] = flags + base * -1
            for word, source, is_mask in layout.unpacked.values():
                bitmap, bit = Record(words).pointer(source), Record(words)[source + 1] + first
                bitmaps.unpack_bits(unit, body, stages[word] + (first - base), bitmap, bit, last - first, -is_mask)

            def run_exactly(row: Val) -> None:
                self._run_exactly(context, fuel, Record(words), row)
                with body.when(fuel.get() < 0, RARELY):
                    context[Field.ROW] = row
                    end.set(row)
                    body.jump("pack")

            if self.wide:
                self._run_wide(Record(words), first, last - first, run_exactly)
            else:
                with body.count(first, last) as row:
                    run_exactly(row)
            body.place("pack")
            for word, source, is_mask in layout.packed.values():
                bitmaps.pack_bits(unit, body, stages[word], Record(words).pointer(source), first, end.get(), -is_mask)
            with body.when(fuel.get() < 0, RARELY):
                body.ret(0)
        body.ret(1)

    def _run_exactly(self, context: Context, fuel: Variable, words: Record, row: Val) -> None:
        unit, body = self.unit, row.body
        fuel.set(body.call("i64", "row", context.address, fuel.get(), words.address, row))
        if self.module.prepared.metered:
            for half in arena.HALVES:
                arena.rewind(unit, context, half, body.word(0))
        if self.schema.nulls_traps:
            with body.when((fuel.get() < 0) & context[Field.STATUS].eq(Status.FAULT), RARELY):
                for indexes in filter(None, self.layout.outputs):
                    (words.pointer(indexes[0]) + row).store(body.constant("i8", 1))
                fuel.set(meters.refill(unit, body, context.address, 0) if self.needs.meters else 0)

    def _run_wide(self, words: Record, first: Val, count: Val, run_exactly: Callable[[Val], None]) -> None:
        body = first.body
        flags = body.alloca(f"[{BATCH_ROWS} x i8]", 64)
        any_flag = body.call("i1", "batch", words.address, first, count, flags, *self._outputs(words))
        if self.doubts:
            with body.when(any_flag):
                flagged, found = _flagged_rows(flags, count)
                with body.count(0, found) as index:
                    run_exactly(first + (flagged + index * 2).load("i16").cast("zext", "i64"))
