"""Entry points: CPython builtins, written in LLVM IR, that unbox arguments, run a function and box its results."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pinfold.backends.entries import Buffer, Entry, Pinned, Scalar
from pinfold.backends.native import arrays, boxing, runtime
from pinfold.backends.native.boxing import TYPE_OFFSET
from pinfold.backends.native.module import ModuleWriter
from pinfold.backends.native.shapes import Parts, parts_of
from pinfold.backends.native.text import RARELY, Body, Val, Variable
from pinfold.backends.native.unit import Site, Unit
from pinfold.errors import Exit
from pinfold.execution import Budget
from pinfold.lowering.routes import Route
from pinfold.options import Limits
from pinfold.packs.memory.types import Pointer, Slice
from pinfold.packs.optionals import NONE, payload_of
from pinfold.semantics import Signature, Type

FASTCALL_PARAMETERS = ("ptr", "ptr", "i64", "ptr")
OTHERWISE = "otherwise"


def can_enter(signature: Signature) -> bool:
    """Only scalars and memory with no slots cross the boundary."""
    types = signature.parameters + signature.results
    return all(boxing.can_box(type) or (isinstance(type, Pointer) and not type.layout.parts) for type in types)


def compile_entries(route: Route, budget: Budget, entries: Sequence[Entry]) -> list[Callable[..., Any]]:
    unit = Unit(hosted=True)
    writer = ModuleWriter(unit, route)
    writer.write()
    symbols = [f"entry{index}" for index in range(len(entries))]
    failed = partial(_failed, unit.sites, budget.limits)
    for symbol, entry in zip(symbols, entries, strict=True):
        _write_entry(writer, unit.function(symbol, "ptr", FASTCALL_PARAMETERS), entry, budget, failed)
    arrays.recognise_arrays()
    level = 3 if writer.metered else 0 if any(writer.has_many_inputs(entry.function) for entry in entries) else 1
    code = unit.load(symbols, min(writer.level, level))
    flags = boxing.FASTCALL_WITH_KEYWORDS
    return [
        boxing.builtin(unit, code, symbol, flags, entry.name, entry.doc, entry.owner)
        for symbol, entry in zip(symbols, entries, strict=True)
    ]


def _failed(sites: list[Site], limits: Limits, *reported: Any) -> int:
    error = boxing.failure(sites, limits, *reported)
    if isinstance(error, Exit):
        return error.status
    raise error


def hand_on(unit: Unit, body: Body, otherwise: Callable[..., Any]) -> None:
    """The block that passes a builtin's arguments, untouched, to Python."""
    body.place(OTHERWISE)
    body.give(body.external("ptr", "PyObject_Vectorcall", unit.object(body, otherwise), *body.parameters[1:]))


def positional(body: Body, count: int) -> list[Val]:
    _, arguments, given, keywords = body.parameters
    # Called directly, the count's top bit is a flag.
    body.leave_if((given & 2**63 - 1).ne(count) | keywords.ne(0), OTHERWISE)
    return [(arguments + 8 * index).load("ptr") for index in range(count)]


def is_exactly(unit: Unit, value: Val, cls: type) -> Val:
    return (value + TYPE_OFFSET).load("ptr").eq(unit.object(value.body, cls))


def _fields_of(unit: Unit, body: Body, keys: Sequence[str], without: Sequence[str], absent_is_none: bool) -> list[Val]:
    """Borrowed references to the values in the one argument, which must be a plain dict."""
    (record,) = positional(body, 1)
    body.leave_if(~is_exactly(unit, record, dict), OTHERWISE)
    for key in without:
        body.leave_if(body.external("ptr", "PyDict_GetItem", record, unit.object(body, key)).ne(0), OTHERWISE)
    values = [body.external("ptr", "PyDict_GetItem", record, unit.object(body, key)) for key in keys]
    if absent_is_none:
        return [value.eq(0).select(unit.object(body, None), value) for value in values]
    for value in values:
        body.leave_if(value.eq(0), OTHERWISE)
    return values


def _write_entry(writer: ModuleWriter, body: Body, entry: Entry, budget: Budget, failed: Callable[..., Any]) -> None:
    unit, (parameters, results) = writer.unit, writer.module.functions[entry.function].signature
    assert can_enter(Signature(parameters, results))
    if entry.fields is None:
        given = positional(body, len(parameters))
    else:
        given = _fields_of(unit, body, entry.fields, entry.without, entry.absent_is_none)
    operands = [
        _buffer(unit, value, type, form) if isinstance(form, Buffer) else _scalar(unit, value, type, form)
        for value, type, form in zip(given, parameters, entry.parameters, strict=True)
    ]
    context, fuel = writer.new_context(body, budget)
    fuel, outcome = writer.invoke(entry.function, context, fuel, operands)
    runtime.hold_gil(body, context)
    result = Variable(body.constant("ptr", 0))
    with body.when(fuel < 0, RARELY):
        result.set(boxing.report(unit, body, context.address, unit.object(body, failed)))
    with body.when(fuel > -1):
        result.set(_box_results(unit, body, entry, results, outcome))
    runtime.close_context(unit, body, context)
    body.give(result.get())
    hand_on(unit, body, entry.otherwise)


def _box_results(unit: Unit, body: Body, entry: Entry, types: tuple[Type, ...], results: list[Parts]) -> Val:
    form = entry.result
    unsigned = isinstance(form, Scalar) and form.low == 0
    boxed = [boxing.box(unit, body, type, parts, unsigned) for type, parts in zip(types, results, strict=True)]
    if entry.labels is not None:
        items = [
            each for label, value in zip(entry.labels, boxed, strict=True) for each in (unit.object(body, label), value)
        ]
        return body.external("ptr", "Py_BuildValue", unit.string(body, f"{{{'ON' * len(boxed)}}}"), *items, fixed=1)
    if isinstance(form, Buffer):
        convert, format = unit.object(body, form.convert), unit.string(body, "(N)")
        return body.external("ptr", "PyObject_CallFunction", convert, format, boxed[0], fixed=2)
    if len(boxed) == 1:
        return boxed[0]
    return body.external("ptr", "Py_BuildValue", unit.string(body, "N" * len(boxed)), *boxed, fixed=1)


def _scalar(unit: Unit, value: Val, type: Type, form: Scalar) -> Parts:
    body, absent = value.body, value.eq(unit.object(value.body, None))
    if type is NONE:
        body.leave_if(~absent, OTHERWISE)
        return ()
    if type.carrier:
        body.leave_if(
            body.external("i32", "PyObject_IsInstance", value, unit.object(body, form.python_class)).eq(0), OTHERWISE
        )
        parts = boxing.unbox(unit, body, type, value)
        with body.when(body.external("ptr", "PyErr_Occurred").ne(0), RARELY):
            body.give(0)
        return parts
    if payload_of(type) is type:
        return (read_number(unit, value, parts_of(type)[0], form),)
    stand_in = unit.object(body, payload_of(type).zero)
    return absent, read_number(unit, absent.select(stand_in, value), parts_of(type)[1], form)


def read_number(unit: Unit, value: Val, part: str, form: Scalar) -> Val:
    body = value.body
    if form.python_class is bool:
        body.leave_if(~is_exactly(unit, value, bool), OTHERWISE)
        return value.eq(unit.object(body, True))
    if form.python_class is int:
        return _integer(unit, value, form).cast("trunc", part)
    number, is_float = Variable(body.constant("double", 0.0)), is_exactly(unit, value, float)
    with body.when(is_float):
        number.set(body.external("double", "PyFloat_AsDouble", value))
    with body.when(~is_float, RARELY):
        if form.widens:
            number.set(_integer(unit, value, Scalar(int)).cast("sitofp", "double"))
        else:
            body.jump(OTHERWISE)
    narrowed = number.get().cast("fptrunc", part)
    if part == "float":
        before, after = (body.intrinsic("fabs", each) for each in (number.get(), narrowed.cast("fpext", "double")))
        body.leave_if(after.binary("fcmp oeq", math.inf, "i1") & before.binary("fcmp one", math.inf, "i1"), OTHERWISE)
    return narrowed


def _integer(unit: Unit, value: Val, form: Scalar) -> Val:
    body = value.body
    body.leave_if(~is_exactly(unit, value, int), OTHERWISE)
    if form.high >= 2**63:
        number = body.external("i64", "PyLong_AsUnsignedLongLong", value)
        with body.when(number.eq(-1), RARELY), body.when(body.external("ptr", "PyErr_Occurred").ne(0)):
            body.external("void", "PyErr_Clear")
            body.jump(OTHERWISE)
        return number
    overflow = body.reserve("i32")
    number = body.external("i64", "PyLong_AsLongLongAndOverflow", value, overflow)
    body.leave_if(overflow.load("i32").ne(0) | (number < form.low) | (number > form.high), OTHERWISE)
    return number


def _buffer(unit: Unit, value: Val, type: Type, form: Buffer) -> Parts:
    """Whatever Python has checked, the size and the right to write come from the buffer itself."""
    assert isinstance(type, Pointer | Slice)
    body, stride = value.body, type.layout.size
    address, size = Variable(body.constant("ptr", 0)), Variable(body.word(0))
    pinned = is_exactly(unit, value, Pinned)
    with body.when(pinned, RARELY):
        view, source = body.reserve("[80 x i8]"), body.external("ptr", "PyTuple_GetItem", value, 0)
        with body.when(
            body.external("i32", "PyObject_GetBuffer", source, view, body.constant("i32", type.writable)).ne(0)
        ):
            body.give(0)
        address.set(view.load("ptr"))
        size.set((view + 16).load("i64"))
        body.external("void", "PyBuffer_Release", view)
    with body.when(~pinned):
        if form.dtype:
            data, length = arrays.read_array(value, form.dtype, type.writable, OTHERWISE)
            address.set(data)
            size.set(length * int(form.dtype[1:] or 1))
        else:
            body.jump(OTHERWISE)
    if isinstance(type, Slice):
        return address.get(), size.get().binary("udiv", stride)
    body.leave_if(size.get() < stride, OTHERWISE)
    return (address.get(),)
