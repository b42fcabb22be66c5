"""The bridge to Python: the one trampoline to host functions, results as objects, and failures as traps."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable, Sequence
from typing import Any

from pinfold.backends.entries import Keeper
from pinfold.backends.native import runtime
from pinfold.backends.native.shapes import Parts
from pinfold.backends.native.text import Body, Val, Variable
from pinfold.backends.native.toolchain import Code
from pinfold.backends.native.unit import Context, Field, Site, Status, Unit, routine
from pinfold.errors import Exit, as_trap
from pinfold.execution import EXECUTION, Execution
from pinfold.options import Limits
from pinfold.packs.bools import BOOL
from pinfold.packs.floats import F32, F64
from pinfold.packs.memory.types import Pointer, Slice
from pinfold.packs.optionals import NONE, Optional, payload_of
from pinfold.packs.words import WORDS
from pinfold.semantics import Descriptor, Type

SCALARS = frozenset({BOOL, F32, F64, *WORDS})
FASTCALL_WITH_KEYWORDS, VARARGS = 0x82, 0x01
TYPE_OFFSET = object.__basicsize__ - 8


def can_box(type: Type) -> bool:
    if type.decode:
        return type.carrier in SCALARS
    return type is NONE or payload_of(type) in SCALARS or (isinstance(type, Slice) and not type.layout.parts)


def box(unit: Unit, body: Body, type: Type, parts: Parts, unsigned: bool = False) -> Val:
    """A new reference, or null with an exception set. What a reference points to is copied, as bytes."""
    if type is NONE:
        return body.external("ptr", "Py_NewRef", unit.object(body, None))
    if isinstance(type, Optional):
        boxed = Variable(body.constant("ptr", 0))
        with body.when(parts[0]):
            boxed.set(box(unit, body, NONE, ()))
        with body.when(~parts[0]):
            boxed.set(box(unit, body, type.payload, parts[1:], unsigned))
        return boxed.get()
    if type.carrier:
        decode, carried = unit.object(body, type.decode), box(unit, body, type.carrier, parts)
        return body.external("ptr", "PyObject_CallFunction", decode, unit.string(body, "(N)"), carried, fixed=2)
    value = parts[0]
    if isinstance(type, Pointer | Slice):
        size = parts[1] * type.layout.size if isinstance(type, Slice) else type.layout.size
        return body.external("ptr", "PyBytes_FromStringAndSize", value, size)
    if type is BOOL:
        return body.external("ptr", "PyBool_FromLong", value.cast("zext", "i64"))
    if type in (F32, F64):
        return body.external("ptr", "PyFloat_FromDouble", value.cast("fpext", "double"))
    if unsigned:
        return body.external("ptr", "PyLong_FromUnsignedLongLong", value.cast("zext", "i64"))
    return body.external("ptr", "PyLong_FromLongLong", value.cast("sext", "i64"))


@routine("ptr", "ptr", "ptr", "ptr", "i64")
def trampoline(unit: Unit, body: Body, address: Val, function: Val, arguments: Val, fuel: Val) -> None:
    """Call `function(*arguments)` and drop the tuple. Gives the result, or null.

    With `fuel` from 0, the call's execution, deadline, fuel and memory are passed ahead of the arguments.
    """
    context, result = Context(address), Variable(body.constant("ptr", 0))
    with body.when(arguments.ne(0) & (fuel < 0)):
        result.set(body.external("ptr", "PyObject_CallObject", function, arguments))
    with body.when(arguments.ne(0) & (fuel > -1)):
        with body.when(context[Field.NANOSECONDS] > -1):
            runtime.read_clock(body, context)
        with body.when(context[Field.EXECUTION].eq(0)):
            made = body.external(
                "ptr", "PyObject_CallOneArg", unit.object(body, Execution), context.pointer(Field.BUDGET)
            )
            context[Field.EXECUTION] = made
        room = context[Field.BASE].eq(0).select(context[Field.MEMORY], context[Field.END] - context[Field.TOP])
        state = context.pointer(Field.EXECUTION), context[Field.DEADLINE], context[Field.RESERVE] + fuel, room
        with body.when(context[Field.EXECUTION].ne(0)):
            format = unit.string(body, "OLLLO")
            result.set(body.external("ptr", "PyObject_CallFunction", function, format, *state, arguments, fixed=2))
    body.external("void", "Py_DecRef", arguments)
    runtime.fail_if(body, context, result.get().eq(0), Status.PYTHON, 0)
    body.give(result.get())


def _with_providers(callee: Descriptor, function: Callable[..., Any]) -> Callable[..., Any]:
    providers, direct = callee.providers, callee.providers == (EXECUTION,)

    def call(execution: Execution, deadline: int, fuel: int, memory: int, arguments: tuple[Any, ...]) -> Any:
        execution.deadline, execution.portion, execution.reserve, execution.memory = deadline, 0, fuel, memory
        return function(execution, *arguments) if direct else function(*map(execution.provide, providers), *arguments)

    return call


def call_python(
    unit: Unit,
    context: Context,
    fuel: Val,
    callee: Descriptor,
    function: Callable[..., Any],
    operands: Sequence[Parts],
    fail_if: Callable[[Val], None],
) -> Parts:
    """Box the operands, call `function` as `callee`'s evaluator, and unbox what it gives."""
    assert callee.signature
    body, (parameters, results) = fuel.body, callee.signature
    fail_if(context[Field.THREAD].eq(-1))
    runtime.hold_gil(body, context)
    boxed = [box(unit, body, type, parts) for type, parts in zip(parameters, operands, strict=True)]
    arguments = body.external("ptr", "Py_BuildValue", unit.string(body, f"({'N' * len(boxed)})"), *boxed, fixed=1)
    if callee.providers:
        function = _with_providers(callee, function)
    given = fuel if callee.providers else -1
    outcome = trampoline(unit, body, context.address, unit.object(body, function), arguments, given)
    fail_if(outcome.eq(0))
    parts = unbox(unit, body, results[0], outcome) if results else ()
    body.external("void", "Py_DecRef", outcome)
    if results:
        with body.when(body.external("ptr", "PyErr_Occurred").ne(0)):
            context[Field.STATUS] = Status.PYTHON
            fail_if(body.constant("i1", True))
    return parts


def unbox(unit: Unit, body: Body, type: Type, boxed: Val) -> Parts:
    """The caller must then look for a pending exception."""
    if type is NONE:
        return ()
    if isinstance(type, Optional):
        absent = boxed.eq(unit.object(body, None))
        return absent, *unbox(unit, body, type.payload, absent.select(unit.object(body, type.payload.zero), boxed))
    if type.carrier:
        carried = body.external("ptr", "PyObject_CallOneArg", unit.object(body, type.encode), boxed)
        parts = unbox(unit, body, type.carrier, carried.eq(0).select(unit.object(body, type.carrier.zero), carried))
        body.external("void", "Py_DecRef", carried)
        return parts
    if type is BOOL:
        return (boxed.eq(unit.object(body, True)),)
    if type in (F32, F64):
        return (
            body.external("double", "PyFloat_AsDouble", boxed).cast("fptrunc", "float" if type is F32 else "double"),
        )
    return (body.external("i64", "PyLong_AsLongLong", boxed).cast("trunc", f"i{type.name[1:]}"),)


@routine("ptr", "ptr", "ptr", attributes="cold")
def report(unit: Unit, body: Body, address: Val, failed: Val) -> None:
    """Call `failed` with the pending exception, if any, and the first words of the context."""
    kind, error, traceback = (body.reserve("ptr") for _ in range(3))
    body.external("void", "PyErr_Fetch", kind, error, traceback)
    body.external("void", "PyErr_NormalizeException", kind, error, traceback)
    with body.when(traceback.load("ptr").ne(0)):
        body.external("i32", "PyException_SetTraceback", error.load("ptr"), traceback.load("ptr"))
    given = error.load("ptr").eq(0).select(unit.object(body, None), error.load("ptr"))
    words = [Context(address)[field] for field in Field if field <= Field.ROW]
    result = body.external("ptr", "PyObject_CallFunction", failed, unit.string(body, "OLLLLLL"), given, *words, fixed=2)
    for each in (kind, error, traceback):
        body.external("void", "Py_DecRef", each.load("ptr"))
    body.give(result)


def failure(sites: Sequence[Site], limits: Limits, error: BaseException | None, *words: int) -> BaseException:
    """The exception for what `report` passed."""
    status, site, *values, _ = words
    span, fault, shown = sites[site]
    if status == Status.EXIT:
        return Exit(values[0])
    if error is None:
        error = (
            fault.trap(*values[:shown])
            if status == Status.FAULT and fault
            else limits.exceeded(Status(status).name.lower())
        )
    return as_trap(error, span) if isinstance(error, Exception) else error


_new_function = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_char_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


def builtin(unit: Unit, code: Code, symbol: str, flags: int, name: str, doc: str = "", owner: Any = None) -> Any:
    """A real builtin function, whose `self` keeps the code alive.

    CPython reads the method's definition while it frees the function, so that is held by a tuple, which the cycle
    collector never empties first.
    """
    strings = [text.encode(errors="replace") for text in (name, doc)]
    name_at, doc_at = (ctypes.cast(ctypes.c_char_p(string), ctypes.c_void_p).value for string in strings)
    definition = struct.pack("PPiP", name_at, code.addresses[symbol], flags, doc_at)
    # The collector does not look inside a code object, so it cannot free the machine code while a finalizer elsewhere
    # in the same cycle may still call it.
    hidden = builtin.__code__.replace(co_consts=(code,))
    return _new_function(definition, Keeper((owner, definition, *strings, hidden, unit.kept)), None)
