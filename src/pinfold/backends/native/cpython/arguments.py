"""Writes arguments to their tape, with code for each shape. It runs no Python, so nothing changes under it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from decimal import Decimal
from types import NoneType

from pinfold.backends.native.cpython import arrays
from pinfold.backends.native.cpython.guards import MISFIT, References, is_exactly, read_integer
from pinfold.backends.native.llvm.builder import RARELY, Body, Record, Val, Variable
from pinfold.backends.native.lower.shapes import Parts
from pinfold.backends.native.runtime import meters
from pinfold.backends.native.runtime.context import Context, Field, Status
from pinfold.backends.native.runtime.unit import Unit, routine
from pinfold.boundary.shapes import PADDING, Shape
from pinfold.packs.values.instants import EPOCH
from pinfold.packs.values.types import MICROSECOND, TIME_RANGES, TIMEDELTA

STOPPED = "stopped"
"""Where the code leaves when a limit is reached, with the context's status set."""
_BASE, _CAPACITY, _END, _IS_ON_HEAP = range(4)
_ON_STACK, _BETWEEN_CLOCKS = 2048, 256 << 10
_MOST_CACHED = 1 << 16
"""CPython keeps the UTF-8 of a string that it was asked for, so that of a longer one is made apart."""


@routine("i1", "ptr", "ptr", "i64", "i64", attributes="cold")
def lengthen_tape(unit: Unit, body: Body, address: Val, state: Val, used: Val, more: Val) -> None:
    """Move the end up to which a tape may be written, and look at the clock. Says whether the limits allow it."""
    context, tape, needed = Context(address), Record(state), used + more + PADDING
    context.fail_if(more.above(context[Field.MEMORY].max(0)) | (needed > context[Field.MEMORY]), Status.MEMORY, 0)
    with body.when(needed > _BETWEEN_CLOCKS):
        context.fail_if(meters.read_clock(context) > context[Field.DEADLINE], Status.SECONDS, 0)
    with body.when(needed > tape[_CAPACITY]):
        capacity, old = (tape[_CAPACITY] * 2).max(needed).max(32 << 10), tape.pointer(_BASE)
        base = body.external("ptr", "realloc", tape[_IS_ON_HEAP].ne(0).select(old, 0), capacity)
        context.fail_if(base.eq(0), Status.NO_MEMORY, 0)
        with body.when(tape[_IS_ON_HEAP].eq(0)):
            body.external("ptr", "memcpy", base, old, used)
        tape[_BASE], tape[_CAPACITY], tape[_IS_ON_HEAP] = base, capacity, 1
    tape[_END] = tape[_CAPACITY].min(needed + _BETWEEN_CLOCKS) - PADDING
    body.ret(1)


@routine("i1", "ptr", "ptr")
def is_met_again(unit: Unit, body: Body, seen: Val, container: Val) -> None:
    """Add a container's address to a set. Says whether it was there, or whether that could not be found out."""
    key, before = body.external("ptr", "PyLong_FromVoidPtr", container), body.external("i64", "PySet_Size", seen)
    with body.when(key.ne(0)):
        body.external("i32", "PySet_Add", seen, key)
        body.external("void", "Py_DecRef", key)
    body.ret(body.external("i64", "PySet_Size", seen).eq(before))


def within(shape: Shape) -> Iterator[Shape]:
    yield shape
    for part in shape.parts:
        yield from within(part)


def is_mutable(shape: Shape) -> bool:
    return any(each.cls in (list, dict, set) for each in within(shape))


def read_array(value: Val, shape: Shape, writable: bool) -> tuple[Parts, list[Val]]:
    """The items that an array spans, and its words for the tape."""
    body, (dtype, count, is_contiguous) = value.body, shape.detail
    size, data = int(dtype[1:] or 1), arrays.data_of
    lengths, strides = (
        [Record(each)[axis] for axis in range(count)]
        for each in arrays.read_header(value, dtype, count, MISFIT, is_contiguous, writable)
    )
    items = body.word(1)
    for length in lengths:
        items *= length
    if is_contiguous:
        return (data(value), items), lengths
    low = high = body.word(0)
    for length, stride in zip(lengths, strides, strict=True):
        body.leave_if((stride & size - 1).ne(0) | length.eq(0), MISFIT)
        low, high = low + (stride * (length - 1)).min(0), high + (stride * (length - 1)).max(0)
    steps = [each.binary("sdiv", size) for each in (*strides, body.word(0) - low)]
    return (data(value) + low, (high - low).binary("udiv", size) + 1), [*lengths, *steps]


class Tape:
    """A tape under construction. A value that lacks its shape leaves for `MISFIT`.

    It must be made before any code that can leave, and `close` must follow on every path.
    """

    def __init__(self, unit: Unit, body: Body, owned: References) -> None:
        self.unit, self.body, self.owned = unit, body, owned
        self.state = Record(body.alloca("[4 x i64]"))
        self.state[_BASE], self.state[_CAPACITY] = body.alloca(f"[{_ON_STACK} x i8]"), _ON_STACK
        self.state[_END], self.state[_IS_ON_HEAP] = _ON_STACK - PADDING, 0
        self.base, self.end = Variable(self.state.pointer(_BASE)), Variable(self.state[_END])
        self.at, self.was_collecting = Variable(body.word(0)), Variable(body.constant("i32", 0))
        self.context: Context
        self.held: Val | None = None
        """A list for the dicts that are read as records."""
        self.seen: Val | None = None
        """A set for the addresses of containers, if none may be met twice."""
        self.first_held = 0

    def pause_collector(self) -> None:
        """Iterating a set, or spelling a decimal, could otherwise start a collection, and with it a finalizer."""
        self.was_collecting.set(self.body.external("i32", "PyGC_Disable"))

    def resume_collector(self) -> None:
        with self.body.when(self.was_collecting.get().ne(0)):
            self.body.external("i32", "PyGC_Enable")
            self.was_collecting.set(0)

    def finish(self) -> Parts:
        """The tape as a slice. From here on its memory counts against the call's."""
        self.resume_collector()
        self.body.zero(self.base.get() + self.at.get(), PADDING)
        self.context[Field.MEMORY] = self.context[Field.MEMORY] - self.at.get()
        return self.base.get(), self.at.get() + PADDING

    def close(self) -> None:
        self.resume_collector()
        with self.body.when(self.state[_IS_ON_HEAP].ne(0)):
            self.body.external("void", "free", self.state.pointer(_BASE))

    def reserve(self, size: Val | int) -> None:
        body = self.body
        with body.when(self.at.get() + size > self.end.get(), RARELY):
            is_allowed = lengthen_tape(self.unit, body, self.context.address, self.state.address, self.at.get(), size)
            body.leave_if(~is_allowed, STOPPED)
            self.base.set(self.state.pointer(_BASE))
            self.end.set(self.state[_END])

    def put(self, *words: Val) -> None:
        self.reserve(8 * len(words))
        for index, word in enumerate(words):
            (self.base.get() + (self.at.get() + 8 * index)).store(word)
        self.at.set(self.at.get() + 8 * len(words))

    def add(self, value: Val, shape: Shape) -> None:
        body = self.body
        if shape.cls is None:
            done = body.fresh("added")
            for index, each in enumerate(shape.parts):
                with body.when(is_exactly(self.unit, value, each.cls)):
                    self.put(body.word(index))
                    self._add_exact(value, each)
                    body.jump(done)
            body.jump(MISFIT)
            body.place(done)
        elif shape.cls is not object:
            body.leave_if(~is_exactly(self.unit, value, shape.cls), MISFIT)
            self._add_exact(value, shape)

    def _add_exact(self, value: Val, shape: Shape) -> None:
        body, cls = self.body, shape.cls
        if cls is bool:
            self.put(value.eq(self.unit.object(body, True)).cast("zext", "i64"))
        elif cls is int:
            self.put(self._integer(value))
        elif cls is float:
            self.put(body.external("double", "PyFloat_AsDouble", value))
        elif cls is str:
            self._add_text(value)
        elif cls is Decimal:
            with self._temporary(body.external("ptr", "PyObject_Str", value)) as text:
                self._add_text(text)
        elif cls in (date, datetime, timedelta):
            self.put(self._ticks(value, cls))
        elif cls is not NoneType:
            if self.seen and is_mutable(shape):
                with body.when(value.load("i32").ne(1)):  # Its count of references.
                    body.leave_if(is_met_again(self.unit, body, self.seen, value), MISFIT)
            {list: self._add_items, tuple: self._add_items, dict: self._add_dict}.get(cls, self._add_set)(value, shape)

    @contextmanager
    def _temporary(self, reference: Val) -> Iterator[Val]:
        """A new reference, which is released even if the code inside leaves."""
        slot = self.owned.count
        self.body.leave_if(self.owned.own(reference).eq(0), MISFIT)
        yield reference
        self.owned.slots[slot] = 0
        self.body.external("void", "Py_DecRef", reference)

    def _integer(self, value: Val) -> Val:
        number, is_outside = read_integer(value)
        self.body.leave_if(is_outside, MISFIT)
        return number

    def _ticks(self, value: Val, cls: type) -> Val:
        unit, body = self.unit, self.body
        for name, plain in {"tzinfo": None, "fold": 0}.items() if cls is datetime else ():
            with self._temporary(body.external("ptr", "PyObject_GetAttr", value, unit.object(body, name))) as found:
                body.leave_if(found.ne(unit.object(body, plain)), MISFIT)
        origin = unit.object(body, {date: EPOCH.date(), datetime: EPOCH, timedelta: timedelta()}[cls])
        step = unit.object(body, timedelta(1) if cls is date else MICROSECOND)
        with (
            self._temporary(body.external("ptr", "PyNumber_Subtract", value, origin)) as span,
            self._temporary(body.external("ptr", "PyNumber_FloorDivide", span, step)) as count,
        ):
            ticks = self._integer(count)
        body.leave_if((ticks < TIME_RANGES[TIMEDELTA][0]) | (ticks > TIME_RANGES[TIMEDELTA][1]), MISFIT)
        return ticks

    def _add_text(self, text: Val) -> None:
        body, size = self.body, self.body.alloca("i64")
        length = body.external("i64", "PyUnicode_GetLength", text)
        with body.when(length > _MOST_CACHED, RARELY):
            self.reserve(length)
            with self._temporary(body.external("ptr", "PyUnicode_AsUTF8String", text)) as encoded:
                data = body.external("ptr", "PyBytes_AsString", encoded)
                self._add_bytes(data, body.external("i64", "PyBytes_Size", encoded), length)
        with body.when(~(length > _MOST_CACHED)):
            data = body.external("ptr", "PyUnicode_AsUTF8AndSize", text, size)
            body.leave_if(data.eq(0), MISFIT)
            self._add_bytes(data, size.load("i64"), length)

    def _add_bytes(self, data: Val, size: Val, length: Val) -> None:
        padded = (size + 7) & -8
        self.reserve(padded + 16)
        words = Record(self.base.get() + self.at.get())
        (words.address + (padded + 8)).store(self.body.word(0))
        words[0], words[1] = size, length
        self.body.external("ptr", "memcpy", words.place(2), data, size)
        self.at.set(self.at.get() + padded + 16)

    def _add_item(self, value: Val, shape: Shape) -> None:
        """An item of a loop. One that would take no room is given a word, so that the clock sees it."""
        before = self.at.get()
        self.add(value, shape)
        if not any(each.cls not in (NoneType, object, tuple) for each in within(shape)):
            self.body.leave_if(self.at.get().eq(before), MISFIT)

    def _add_items(self, sequence: Val, shape: Shape) -> None:
        body, kind = self.body, "PyList" if shape.cls is list else "PyTuple"
        count = body.external("i64", f"{kind}_Size", sequence)
        if shape.detail:
            body.leave_if(count.ne(len(shape.parts)), MISFIT)
            for index, part in enumerate(shape.parts):
                self.add(body.external("ptr", "PyTuple_GetItem", sequence, index), part)
            return
        self.put(count)
        with body.count(0, count) as at:
            self._add_item(body.external("ptr", f"{kind}_GetItem", sequence, at), shape.parts[0])

    def _add_dict(self, table: Val, shape: Shape) -> None:
        unit, body = self.unit, self.body
        count, cursor = body.external("i64", "PyDict_Size", table), Record(body.alloca("[3 x i64]"))
        cursor[0] = 0

        def next_entry() -> tuple[Val, Val]:
            body.leave_if(body.external("i32", "PyDict_Next", table, *map(cursor.place, range(3))).eq(0), MISFIT)
            return cursor.pointer(1), cursor.pointer(2)

        if not shape.is_record:
            self.put(count)
            with body.count(0, count):
                key, value = next_entry()
                self._add_item(key, shape.parts[0])
                self.add(value, shape.parts[1])
            return
        body.leave_if(count.ne(len(shape.parts)), MISFIT)
        self.put(body.external("i64", "PyList_Size", self.held) + self.first_held if self.held else body.word(0))
        if self.held:
            body.leave_if(body.external("i32", "PyList_Append", self.held, table).ne(0), MISFIT)
        for name, part in zip(shape.detail, shape.parts, strict=True):
            (key, value), wanted = next_entry(), unit.object(body, name)
            with body.when(key.ne(wanted)):
                body.leave_if(~is_exactly(unit, key, str), MISFIT)
                body.leave_if(body.external("i32", "PyUnicode_Compare", key, wanted).ne(0), MISFIT)
            self.add(value, part)

    def _add_set(self, members: Val, shape: Shape) -> None:
        body = self.body
        self.put(count := body.external("i64", "PySet_Size", members))
        with self._temporary(body.external("ptr", "PyObject_GetIter", members)) as iterator, body.count(0, count):
            member = body.external("ptr", "PyIter_Next", iterator)
            body.leave_if(member.eq(0), MISFIT)
            body.external("void", "Py_DecRef", member)  # The set holds it.
            self._add_item(member, shape.parts[0])
