"""The builtin around a kernel's loop: it finds the columns, makes the results, and shares the rows with the pool.

    kernel(table, params, lookup, threads, window)

A name is sought in `params`, which is a dict or None, and then by `lookup(table, name, ABSENT)`. The guards check each
value against the schema, so with no `window` a table that no one has looked at is run whole, into new buffers. A window
is `(buffers, offset, length, start, stop)`: the columns have `length` rows and stand at `offset` in a larger table,
whose rows from `start` to `stop` are written into its buffers.

It gives a list if anything is left to do: an empty one if the schema does not fit, and else a `Stop` for each thread
that met a row which it could not finish. Otherwise it gives the finished result, or the buffers and then the number of
rows as a tuple, or for a window None.
"""

from __future__ import annotations

from functools import partial

from pinfold.backends.native.columns import bitmaps, operands, readers
from pinfold.backends.native.columns.kernel import KernelWriter
from pinfold.backends.native.cpython import arrays, builtins, failures, guards, marshal
from pinfold.backends.native.cpython.guards import FAILED, MISFIT, UNHELD, References
from pinfold.backends.native.llvm.builder import RARELY, Body, Record, Val, Variable
from pinfold.backends.native.runtime import calls, meters, os, pool
from pinfold.backends.native.runtime.context import Field, Status
from pinfold.backends.native.runtime.unit import Unit, routine
from pinfold.boundary.forms import Scalar, value_form
from pinfold.boundary.storage import ABSENT, BATCH_ROWS, POOLED_ROWS, Storage, arrow_vector
from pinfold.packs.words import W64

_NEXT, _START, _STOP, _SHARE, _WORDS, _STOPS, _STOP_COUNT, _IS_LONG, _CANCEL, _ALLOWANCE = range(10)
"""The words of a job. Threads take SHARE rows at a time from NEXT, until one of them adds to the list STOPS.

CANCEL is set when a signal's handler raises, and ends even the rows that are under way."""
_JOB_WORDS = _ALLOWANCE + 3

_MICROSECOND = 1_000_000
_WITH_GIL = 5 * _MICROSECOND
_FOR_A_THREAD = 20 * _MICROSECOND
_LEAST_SHARE, _MOST_SHARE = 2 * _MICROSECOND, 1000 * _MICROSECOND
_SHARES_FOR_A_THREAD = 16
_UNINTERRUPTED = 10_000 * _MICROSECOND
"""Amounts of work, in picoseconds."""
_MOST_ON_STACK = 8 << 10
_THREADS = value_form(W64)._replace(low=1)


class _Scratch:
    """Bytes for the length of a function: on the stack, or if they are many from the heap, where they may be null."""

    def __init__(self, body: Body, size: int) -> None:
        self.on_heap = size > _MOST_ON_STACK
        self.address = body.external("ptr", "malloc", size) if self.on_heap else body.alloca(f"[{size} x i8]", 64)

    def free(self) -> None:
        if self.on_heap:
            self.address.body.external("void", "free", self.address)


@routine("ptr", "ptr", "ptr", "ptr", "ptr", "i1")
def find_input(unit: Unit, body: Body, table: Val, params: Val, lookup: Val, name: Val, is_shared: Val) -> None:
    """A new reference to a name's value, or to ABSENT. Null if looking failed, or if `params` hides a column."""
    with body.when(params.ne(unit.object(body, None))):
        value = guards.dict_item(params, name)
        with body.when(value.ne(0)):
            body.external("void", "Py_DecRef", is_shared.select(body.constant("ptr", 0), value))
            body.ret(is_shared.select(value, 0))
    arguments = Record(body.alloca("[3 x i64]"))
    arguments[0], arguments[1], arguments[2] = table, name, unit.object(body, ABSENT)
    body.ret(body.external("ptr", "PyObject_Vectorcall", lookup, arguments.address, 3, body.constant("ptr", 0)))


@routine("void", "ptr", "ptr", "ptr", attributes="cold")
def add_stop(unit: Unit, body: Body, context: Val, explain: Val, stops: Val) -> None:
    """Add a failure's `Stop` to a list, or else the exception that kept it from being made. It needs the GIL."""
    stop = Variable(failures.report(unit, body, context, explain))
    with body.when(stop.get().eq(0)):
        stop.set(failures.take_exception(unit, body))
    body.external("i32", "PyList_Append", stops, stop.get())
    body.external("void", "PyErr_Clear")
    body.external("void", "Py_DecRef", stop.get())
    body.ret()


def _write_work(kernel: KernelWriter) -> None:
    """What each thread does. It is given its thread state if it does not hold the GIL, and ends as it began."""
    unit, layout = kernel.unit, kernel.layout
    body = unit.function("work", "void", ["ptr", "i64"], "internal", "noinline")
    job, thread = Record(body.parameters[0]), body.parameters[1]
    context, has_room = calls.open_context(unit, body, kernel.budget, kernel.needs)
    context[Field.THREAD], context[Field.ROW], context[Field.CANCEL] = thread, job[_START], job.place(_CANCEL)
    staged = len(layout.unpacked) + len(layout.packed)
    scratch = _Scratch(body, 8 * layout.count + staged * bitmaps.STAGE_BYTES if staged else 0)
    words = scratch.address if staged else job.pointer(_WORDS)
    body.leave_if(~has_room, "stopped")
    if staged:  # Each thread points the words of bitmaps at its own bytes.
        with body.when(words.eq(0), RARELY):
            context[Field.STATUS] = Status.NO_MEMORY
            body.jump("stopped")
        body.external("ptr", "memcpy", words, job.pointer(_WORDS), 8 * layout.count)
    allowance = meters.Allowance(*(job[_ALLOWANCE + index] for index in range(3)))
    body.leave_if(~kernel.start_thread(context, Record(words), allowance), "stopped")
    looked = Variable(body.word(0))
    body.place("next")
    # Shares are taken in order and none is dropped, so every row before a failure is run.
    body.leave_if(job.place(_STOP_COUNT).load_atomic().ne(0), "done")
    base = job.place(_NEXT).atomic("add", job[_SHARE])
    first, stop = base.max(job[_START]), (base + job[_SHARE]).min(job[_STOP])
    body.leave_if(~(first < stop), "done", "")
    with body.when(job[_IS_LONG].ne(0)):
        now = os.now(body)
        looked.set(looked.get().eq(0).select(now, looked.get()))
        with body.when(now - looked.get() > meters.SIGNAL_NANOSECONDS, RARELY):
            looked.set(now)
            with body.when(meters.was_interrupted(context)):
                context[Field.STATUS], context[Field.ROW] = Status.SIGNAL, first
                body.jump("stopped")
    stage = words + 8 * layout.count
    body.leave_if(
        body.call("i1", "rows", context.address, words, stage, first, stop, thread.ne(0), *allowance), "next", ""
    )
    body.place("stopped")
    job.place(_STOP_COUNT).atomic("add", 1)
    with body.when(context[Field.STATUS].eq(Status.SIGNAL)):
        job.place(_CANCEL).atomic("xchg", 1)
    context.hold_gil()
    explain = unit.object(
        body, partial(failures.stop_of, unit.sites, kernel.budget, speculates=kernel.module.prepared.speculates)
    )
    add_stop(unit, body, context.address, explain, job.pointer(_STOPS))
    body.place("done")
    scratch.free()
    calls.close_context(unit, context, kernel.needs)
    with body.when(thread.ne(0)):
        context.release_gil()
    with body.when(thread.eq(0)):
        context.hold_gil()
    body.ret()


class _Driver:
    def __init__(self, kernel: KernelWriter, symbol: str) -> None:
        self.kernel = kernel
        self.unit = unit = kernel.unit
        self.schema = schema = kernel.schema
        self.body = body = unit.function(symbol, "ptr", builtins.PARAMETERS)
        self.result = Variable(body.constant("ptr", 0))
        self.columns = [source for _, source in schema.inputs if isinstance(source, Storage)]
        self.buffers = [dtype for storage in schema.results if storage for dtype in storage.buffers]
        has_slots = any(storage.format or storage.layout == "offsets" for storage in self.columns)
        self.slot_count = len(self.columns) if has_slots else 0
        references = 8 * (len(schema.inputs) + len(schema.absent) + len(self.buffers) + 1)
        zeroed = references + self.slot_count * operands.SLOT_BYTES
        self.scratch = _Scratch(body, zeroed + 8 * kernel.layout.count)
        with body.when(self.scratch.address.eq(0), RARELY):
            body.ret(body.external("ptr", "PyErr_NoMemory"))
        body.zero(self.scratch.address, zeroed)
        self.owned, self.slots = References(self.scratch.address), self.scratch.address + references
        self.words = Record(self.scratch.address + zeroed)

    def write(self) -> None:
        unit, body = self.unit, self.body
        stops = self.owned.own(body.external("ptr", "PyList_New", 0))
        body.leave_if(stops.eq(0), "exit")
        table, params, lookup, threads, window = guards.positional(body, 5)
        none = unit.object(body, None)
        body.leave_if(params.ne(none) & ~guards.is_exactly(unit, params, dict), MISFIT)
        most_threads = Variable(body.word(W64.high))
        with body.when(threads.ne(none)):
            most_threads.set(guards.guard(unit, threads, _THREADS)[0])
        is_whole, given = window.eq(none), Record(body.alloca("[5 x i64]"))
        for index, default in enumerate((0, 0, -1, 0, 0)):
            given[index] = default
        with body.when(~is_whole):
            format, places = unit.string(body, "OLLLL"), map(given.place, range(5))
            body.leave_if(body.external("i32", "PyArg_ParseTuple", window, format, *places, fixed=2).eq(0), "exit")
        rows = Variable(given[2])
        self._read_inputs(
            table, params, lookup, operands.ColumnReader(unit, self.kernel.layout, self.words, rows, given[1], is_whole)
        )
        body.leave_if(rows.get() < 0, MISFIT)
        buffers = self._find_buffers(given.pointer(0), rows.get())
        stop_count = self._run(stops, given[3], is_whole.select(rows.get(), given[4]), most_threads.get())
        with body.when(stop_count.ne(0), RARELY):
            body.leave_if(stop_count.eq(body.external("i64", "PyList_Size", stops)), "stops", "")
            body.external("ptr", "PyErr_NoMemory")
            body.jump("exit")
        with body.when(is_whole):
            self.result.set(self._outcome(buffers, rows.get()))
        with body.when(~is_whole):
            self.result.set(body.external("ptr", "Py_NewRef", none))
        body.jump("exit")
        for label in (UNHELD, FAILED, MISFIT):
            body.place(label)
        body.leave_if(body.external("ptr", "PyErr_Occurred").ne(0), "exit")
        body.place("stops")
        self.result.set(body.external("ptr", "Py_NewRef", stops))
        body.place("exit")
        if self.slot_count:
            operands.release_chunks(unit, body, self.slots, self.slot_count)
        self.owned.release()
        self.scratch.free()
        body.ret(self.result.get())

    def _read_inputs(self, table: Val, params: Val, lookup: Val, reader: operands.ColumnReader) -> None:
        unit, body, columns = self.unit, self.body, 0

        def find(name: str, is_shared: bool) -> Val:
            key, shared = unit.object(body, name), body.constant("i1", is_shared)
            found = self.owned.own(find_input(unit, body, table, params, lookup, key, shared))
            body.leave_if(found.eq(0), MISFIT)
            return found

        for name in self.schema.absent:
            body.leave_if(find(name, is_shared=True).ne(unit.object(body, ABSENT)), MISFIT)
        absent = set(self.schema.absent)
        for (name, source), indexes in zip(self.schema.inputs, self.kernel.layout.inputs, strict=True):
            if not isinstance(source, Scalar):
                reader.read(find(name, is_shared=False), source, indexes, self.slots + columns * operands.SLOT_BYTES)
                columns += 1
            elif name not in absent:
                parts = guards.guard(unit, find(name, is_shared=True), source, longest=W64.high)
                for index, part in zip(indexes, parts, strict=True):
                    self.words[index] = readers.as_word(part)

    def _find_buffers(self, given: Val, rows: Val) -> list[Val]:
        """The buffers of the results: those that are given, or else new ones."""
        body, layout, buffers = self.body, self.kernel.layout, []
        words = [word for indexes in layout.outputs for word in indexes]
        for index, (word, dtype) in enumerate(zip(words, self.buffers, strict=True)):
            buffer = Variable(given)
            with body.when(given.eq(0)):
                buffer.set(self.owned.own(self._new_buffer(rows if dtype else (rows + 63) >> 6, dtype or "u8")))
            with body.when(given.ne(0)):
                buffer.set(body.external("ptr", "PyTuple_GetItem", given, index))
            body.leave_if(buffer.get().eq(0), "exit")
            self.words[word if dtype else layout.packed[word].source] = arrays.data_of(buffer.get())
            buffers.append(buffer.get())
        return buffers

    def _new_buffer(self, length: Val, dtype: str) -> Val:
        unit, body = self.unit, self.body
        if not any(storage and storage.bits for storage in self.schema.results):
            return arrays.new_vector(unit, length, dtype)
        made = Variable(body.constant("ptr", 0))
        with body.when(length < POOLED_ROWS):
            made.set(arrays.new_vector(unit, length, dtype))
        with body.when(~(length < POOLED_ROWS)):
            arguments = unit.object(body, arrow_vector), unit.string(body, "Ls"), length, unit.string(body, dtype)
            made.set(body.external("ptr", "PyObject_CallFunction", *arguments, fixed=2))
        return made.get()

    def _run(self, stops: Val, start: Val, stop: Val, most_threads: Val) -> Val:
        """Run the rows on as many threads as they repay, and give the number of those that were stopped."""
        unit, body, kernel, picoseconds = self.unit, self.body, self.kernel, self.kernel.picoseconds
        job, rows, threads = Record(body.alloca(f"[{_JOB_WORDS} x i64]", 64)), stop - start, Variable(body.word(1))
        is_serial = kernel.module.prepared.calls_python
        if not is_serial:
            repaid = rows.binary("udiv", max(_FOR_A_THREAD // picoseconds, BATCH_ROWS)).min(most_threads)
            with body.when(repaid > 1):
                threads.set(repaid.min(pool.thread_count(unit, body)))
                body.leave_if(threads.get().eq(0), "exit")
        share = rows.binary("udiv", threads.get() * _SHARES_FOR_A_THREAD).min(_MOST_SHARE // picoseconds)
        share = share.max(_LEAST_SHARE // picoseconds) if kernel.wide else body.word(0)
        job[_SHARE] = (share | (BATCH_ROWS - 1)) + 1
        job[_NEXT], job[_START], job[_STOP] = start & -BATCH_ROWS, start, stop
        job[_WORDS], job[_STOPS], job[_STOP_COUNT], job[_CANCEL] = self.words.address, stops, 0, 0
        job[_IS_LONG] = (rows > (BATCH_ROWS if kernel.needs.meters else _UNINTERRUPTED // picoseconds)).cast(
            "zext", "i64"
        )
        allowance = meters.allowance_of(unit, body, kernel.budget) if kernel.needs.meters else [body.word(0)] * 3
        for index, amount in enumerate(allowance):
            job[_ALLOWANCE + index] = amount
        keeps_gil = body.constant("i1", True) if is_serial else ~(rows > _WITH_GIL // picoseconds)
        with body.when(keeps_gil):
            body.call("void", "work", job.address, 0)
        if not is_serial:
            with body.when(~keeps_gil):
                work, cancel = Val(body, "ptr", "@work"), job.place(_CANCEL)
                body.leave_if(~pool.run_shared(unit, body, work, job.address, cancel, threads.get() - 1), "exit")
        return job[_STOP_COUNT]

    def _outcome(self, buffers: list[Val], rows: Val) -> Val:
        items = [self.body.external("ptr", "Py_NewRef", buffer) for buffer in buffers]
        if self.schema.finished:
            return marshal.collect(self.unit, self.body, items, self.schema.labels)
        return marshal.collect(self.unit, self.body, [*items, marshal.box(self.unit, self.body, W64, (rows,))], None)


def write_driver(kernel: KernelWriter, symbol: str) -> None:
    _write_work(kernel)
    _Driver(kernel, symbol).write()
