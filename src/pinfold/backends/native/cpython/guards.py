"""Guards: machine code that takes an argument if it fits its form as it is, and otherwise leaves for a label."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable
from typing import Any

from pinfold.backends.native.cpython import arrays, marshal
from pinfold.backends.native.llvm.builder import RARELY, Body, Record, Val, Variable
from pinfold.backends.native.lower.shapes import Parts, parts_of
from pinfold.backends.native.runtime.unit import Unit, routine
from pinfold.boundary.entries import Entry, Pinned
from pinfold.boundary.forms import Buffer, Form, Scalar, value_form
from pinfold.packs.optionals import NONE
from pinfold.packs.values.types import STR, TIME_RANGES
from pinfold.packs.words import W64
from pinfold.semantics import Type

MISFIT, UNHELD, FAILED = "misfit", "unheld", "failed"
"""Where a guard leaves: the value needs converting; it fits, but machine code cannot hold it; an exception is set."""
_MOST_UNROLLED = 8

_MOST_ENCODED = 1 << 16
"""Characters that an entry has CPython encode, which it cannot pay for, and whose bytes then stay with the string."""


class References:
    """The references that a builtin owns, in zeroed words. They are released together at its one exit."""

    def __init__(self, address: Val) -> None:
        self.slots = Record(address)
        self.count = 0

    def own(self, reference: Val) -> Val:
        """Take over a new reference, which may be null."""
        self.slots[self.count] = reference
        self.count += 1
        return reference

    def hold(self, borrowed: Val) -> Val:
        borrowed.body.external("void", "Py_IncRef", borrowed)
        return self.own(borrowed)

    def release(self) -> None:
        body = self.slots.address.body
        if self.count > _MOST_UNROLLED:
            with body.count(0, self.count) as index:
                body.external("void", "Py_DecRef", (self.slots.address + index * 8).load("ptr"))
        else:
            for slot in range(self.count):
                body.external("void", "Py_DecRef", self.slots.pointer(slot))


def positional(body: Body, count: int) -> list[Val]:
    """The arguments of a builtin that was given exactly that many, and no keywords."""
    _, arguments, given, keywords = body.parameters
    # Called directly, the count's top bit is a flag.
    body.leave_if((given & (2**63 - 1)).ne(count) | keywords.ne(0), MISFIT)
    return [(arguments + 8 * index).load("ptr") for index in range(count)]


def fields(unit: Unit, body: Body, entry: Entry, owned: References) -> list[Val]:
    """The values in a builtin's one argument, which must be a plain dict or an instance of the entry's class."""
    (record,) = positional(body, 1)
    is_dict, none = is_exactly(unit, record, dict), unit.object(body, None)
    is_instance = is_exactly(unit, record, entry.record_class) if entry.record_class else body.constant("i1", False)
    body.leave_if(~(is_dict | is_instance), MISFIT)
    with body.when(is_dict):
        for key in entry.without:
            body.leave_if(owned.own(dict_item(record, unit.object(body, key))).ne(0), MISFIT)
    values = []
    for key in entry.fields or ():
        name, found = unit.object(body, key), Variable(body.constant("ptr", 0))
        with body.when(is_dict):
            found.set(dict_item(record, name))
        if entry.record_class:
            with body.when(is_instance):
                found.set(_attribute(unit, record, name))
        value = owned.own(found.get())
        if not entry.absent_is_none:
            body.leave_if(value.eq(0), MISFIT)
        values.append(value.eq(0).select(none, value))
    return values


def _attribute(unit: Unit, instance: Val, name: Val) -> Val:
    """A new reference to an attribute. An instance that lacks it is a misfit."""
    body = instance.body
    value = body.external("ptr", "PyObject_GetAttr", instance, name)
    with body.when(value.eq(0), RARELY):
        body.leave_if(body.external("i32", "PyErr_ExceptionMatches", unit.object(body, AttributeError)).eq(0), FAILED)
        body.external("void", "PyErr_Clear")
        body.jump(MISFIT)
    return value


def is_exactly(unit: Unit, value: Val, cls: type) -> Val:
    return (value + arrays.TYPE_OFFSET).load("ptr").eq(unit.object(value.body, cls))


def dict_item(table: Val, key: Val) -> Val:
    """A new reference to the value of a key in a dict, or null. No exception is left set."""
    body = table.body
    if not hasattr(ctypes.pythonapi, "PyDict_GetItemRef"):
        body.external("void", "Py_IncRef", item := body.external("ptr", "PyDict_GetItem", table, key))
        return item
    found = body.alloca("ptr")  # Without a GIL, a borrowed reference could be gone before it is counted.
    with body.when(body.external("i32", "PyDict_GetItemRef", table, key, found) < 0, RARELY):
        body.external("void", "PyErr_Clear")
    return found.load("ptr")


def guard(unit: Unit, value: Val, form: Form, longest: int = _MOST_ENCODED) -> Parts:
    """The parts of an argument, which must stay alive for as long as they are used. `longest` bounds a string."""
    if isinstance(form, Buffer):
        return _buffer(unit, value, form)
    body, absent = value.body, value.eq(unit.object(value.body, None))
    if form.type is NONE:
        body.leave_if(~absent, MISFIT)
        return ()
    if not form.optional:
        return _present(unit, value, form, longest)
    cells = [Variable(body.constant(part, 0)) for part in parts_of(form.payload)]
    with body.when(~absent):
        for cell, part in zip(cells, _present(unit, value, form, longest), strict=True):
            cell.set(part)
    return absent, *(cell.get() for cell in cells)


def _present(unit: Unit, value: Val, form: Scalar, longest: int) -> Parts:
    body, type, cls = value.body, form.payload, form.classes[0]
    if cls is float:
        return (_real(unit, value, form),)
    if form.subclasses:
        fits = body.external("i32", "PyObject_IsInstance", value, unit.object(body, form.classes))
        body.leave_if(fits < 0, FAILED)
        body.leave_if(fits.eq(0), MISFIT)
    else:
        for other in form.classes[1:]:
            body.leave_if(is_exactly(unit, value, other), UNHELD)
        body.leave_if(~is_exactly(unit, value, cls), MISFIT)
    if type.carrier:
        return _carried(unit, value, type)
    if type is STR:
        size, head = body.alloca("i64"), body.alloca("i64")
        data = utf8(unit, body, value, longest, size, head)
        body.leave_if(data.eq(0), UNHELD)
        return data, size.load("i64"), head.load("i64"), head.load("i64")
    if cls is bool:
        return (value.eq(unit.object(body, True)),)
    return (_integer(value, form).cast("trunc", *parts_of(type)),)


@routine("ptr", "ptr", "i64", "ptr", "ptr")
def utf8(unit: Unit, body: Body, text: Val, longest: Val, size: Val, head: Val) -> None:
    """A string's bytes, with their number and the first eight. Null if it is too long, or has a lone surrogate."""
    with body.when(body.external("i64", "PyUnicode_GetLength", text) > longest, RARELY):
        body.ret(0)
    data = body.external("ptr", "PyUnicode_AsUTF8AndSize", text, size)
    with body.when(data.eq(0), RARELY):
        body.external("void", "PyErr_Clear")
        body.ret(0)
    first = Variable(body.word(0))
    with body.when(size.load("i64") > 7):
        first.set(data.load("i64"))
    with body.when(size.load("i64") < 8), body.count(0, size.load("i64")) as index:
        first.set(first.get() | ((data + index).load("i8").cast("zext", "i64") << (index * 8)))
    head.store(first.get())
    body.ret(data)


def _encoder(type: Type) -> Callable[[Any], Any]:
    """A function that gives a value as its carrier holds it, or None for a time that machine code has no room for."""
    return (lambda time: type.encode(time) if type.holds(time) else None) if type in TIME_RANGES else type.encode


def _carried(unit: Unit, value: Val, type: Type) -> Parts:
    assert type.carrier
    body = value.body
    encoded = body.external("ptr", "PyObject_CallOneArg", unit.object(body, _encoder(type)), value)
    body.leave_if(encoded.eq(0), FAILED)
    is_unheld = encoded.eq(unit.object(body, None))
    parts = marshal.unbox(unit, body, type.carrier, is_unheld.select(unit.object(body, type.carrier.zero), encoded))
    body.external("void", "Py_DecRef", encoded)
    body.leave_if(body.external("ptr", "PyErr_Occurred").ne(0), FAILED)
    body.leave_if(is_unheld, UNHELD)
    return parts


def _real(unit: Unit, value: Val, form: Scalar) -> Val:
    body = value.body
    number, is_float = Variable(body.constant("double", 0.0)), is_exactly(unit, value, float)
    with body.when(is_float):
        number.set(body.external("double", "PyFloat_AsDouble", value))
    with body.when(~is_float, RARELY):
        if form.widens:
            number.set(_present(unit, value, value_form(W64), 0)[0].cast("sitofp", "double"))
        else:
            body.jump(MISFIT)
    if not form.is_single:
        return number.get()
    narrowed = number.get().cast("fptrunc", "float")
    before, after = (body.intrinsic("fabs", each) for each in (number.get(), narrowed.cast("fpext", "double")))
    body.leave_if(after.compare("oeq", math.inf) & before.compare("one", math.inf), MISFIT)
    return narrowed


def _integer(value: Val, form: Scalar) -> Val:
    body = value.body
    if form.high > W64.high:
        number = body.external("i64", "PyLong_AsUnsignedLongLong", value)
        with body.when(number.eq(-1), RARELY), body.when(body.external("ptr", "PyErr_Occurred").ne(0)):
            body.external("void", "PyErr_Clear")
            body.jump(MISFIT)
        return number
    number, is_outside = read_integer(value, form.low, form.high)
    body.leave_if(is_outside, MISFIT)
    return number


def read_integer(value: Val, low: int = W64.low, high: int = W64.high) -> tuple[Val, Val]:
    """An `int` as a word, and whether it lies outside a signed range."""
    overflow = value.body.alloca("i32")
    number = value.body.external("i64", "PyLong_AsLongLongAndOverflow", value, overflow)
    return number, overflow.load("i32").ne(0) | (number < low) | (number > high)


def _buffer(unit: Unit, value: Val, form: Buffer) -> Parts:
    """A pointer or a slice. Whatever Python has checked, its size and its rights come from the buffer itself."""
    body, writable, stride = value.body, form.type.writable, form.type.layout.size
    address, size = Variable(body.constant("ptr", 0)), Variable(body.word(0))
    pinned = is_exactly(unit, value, Pinned)
    with body.when(pinned, RARELY):
        view, source = body.alloca("[80 x i8]"), body.external("ptr", "PyTuple_GetItem", value, 0)
        body.leave_if(source.eq(0), FAILED)
        body.leave_if(
            body.external("i32", "PyObject_GetBuffer", source, view, body.constant("i32", writable)).ne(0), FAILED
        )
        address.set(view.load("ptr"))
        size.set((view + 16).load("i64"))
        body.external("void", "PyBuffer_Release", view)
    with body.when(~pinned):
        if form.is_slice and isinstance(form.dtype, str):
            vector = arrays.read_vector(value, form.numpy_dtype, MISFIT, writable)
            address.set(vector.data)
            size.set(vector.length * int(form.dtype[1:] or 1))
        else:
            body.jump(MISFIT)
    if form.is_slice:
        return address.get(), size.get().binary("udiv", stride)
    body.leave_if(size.get() < stride, MISFIT)
    return (address.get(),)
