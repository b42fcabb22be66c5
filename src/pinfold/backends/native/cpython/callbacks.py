"""Calls from machine code back into Python: to host functions, and to the evaluators of slow paths."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pinfold.backends.native.cpython import failures
from pinfold.backends.native.cpython.guards import is_exactly, read_integer
from pinfold.backends.native.cpython.marshal import SCALARS, box, can_box, unbox
from pinfold.backends.native.llvm.builder import RARELY, USUALLY, Body, Record, Val, Variable
from pinfold.backends.native.lower.functions import FunctionWriter
from pinfold.backends.native.lower.shapes import Parts
from pinfold.backends.native.runtime import arena, copies, loans, meters, os
from pinfold.backends.native.runtime.context import Context, Field, Status
from pinfold.backends.native.runtime.unit import Unit, routine
from pinfold.boundary.copies import FREE_BYTES
from pinfold.execution import EXECUTION, Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.floats import F64
from pinfold.packs.memory.types import Slice
from pinfold.packs.optionals import NONE, payload_of
from pinfold.packs.values.types import STR
from pinfold.packs.words import Word
from pinfold.semantics import Descriptor, Inline, Managed, Type
from pinfold.semantics.targets import Direct


def _start_clock(context: Context) -> None:
    with context.address.body.when(context[Field.NANOSECONDS] > -1):
        meters.read_clock(context)


@routine("ptr", "ptr", "ptr", "ptr", "i64")
def trampoline(unit: Unit, body: Body, address: Val, function: Val, arguments: Val, fuel: Val) -> None:
    """Call `function(*arguments)`, or with `fuel` from 0 as `_with_providers` made it. Gives the result, or null."""
    context, result = Context(address), Variable(body.constant("ptr", 0))
    with body.when(arguments.ne(0) & (fuel < 0)):
        result.set(body.external("ptr", "PyObject_CallObject", function, arguments))
    with body.when(arguments.ne(0) & (fuel > -1)):
        _start_clock(context)
        execution = loans.execution_of(unit, context)
        state = execution, context[Field.DEADLINE], context[Field.RESERVE] + fuel, arena.room(context)
        format = unit.string(body, "OLLLO")
        result.set(body.external("ptr", "PyObject_CallFunction", function, format, *state, arguments, fixed=2))
    context.fail_if(result.get().eq(0), Status.PYTHON, 0)
    body.ret(result.get())


def _call_through(unit: Unit, address: Val, function: Val, owned: list[Val], fuel: Val | int) -> Val:
    """Pass new references to `trampoline`, and drop them."""
    body = address.body
    arguments = body.external("ptr", "Py_BuildValue", unit.string(body, f"({'N' * len(owned)})"), *owned, fixed=1)
    result = trampoline(unit, body, address, function, arguments, fuel)
    body.external("void", "Py_DecRef", arguments)
    return result


@routine("ptr", "ptr", "ptr", "ptr", "i64", "i64", "ptr")
def call_host(
    unit: Unit, body: Body, address: Val, function: Val, arguments: Val, count: Val, fuel: Val, blame: Val
) -> None:
    """Call a host function with no Python between, and see that the time has not run out. Gives the result, or null."""
    context = Context(address)
    _start_clock(context)
    loans.lend(unit, context, fuel)
    result = body.external("ptr", "PyObject_Vectorcall", function, arguments, count, body.constant("ptr", 0))
    with body.when(result.eq(0), RARELY):
        body.ret(_call_through(unit, address, blame, [failures.take_exception(unit, body)], fuel))
    is_near = os.now(body, coarse=True) + os.COARSE_NANOSECONDS > context[Field.DEADLINE]
    with body.when(is_near, RARELY), body.when(os.now(body) > context[Field.DEADLINE]):
        body.external("void", "Py_DecRef", result)
        context.fail_if(body.constant("i1", True), Status.SECONDS, 0)
    body.ret(result)


def _with_providers(callee: Descriptor, function: Callable[..., Any]) -> Callable[..., Any]:
    providers, direct = callee.providers, callee.providers == (EXECUTION,)

    def call(execution: Execution, deadline: int, fuel: int, memory: int, arguments: tuple[Any, ...]) -> Any:
        execution.deadline, execution.portion, execution.reserve, execution.memory = deadline, 0, fuel, memory
        return function(execution, *arguments) if direct else function(*map(execution.provide, providers), *arguments)

    return call


@routine("ptr", "ptr", "ptr", "ptr", "i64")
def paid_bytes(unit: Unit, body: Body, address: Val, fuel_cell: Val, source: Val, size: Val) -> None:
    """A copy as a new `bytes`, or null. It pays from `fuel_cell`, which a failure leaves negative."""
    context, fuel = Context(address), Variable(fuel_cell.load("i64"))
    with body.when(fuel.get() < 0):
        body.ret(0)
    fuel_cell.store(body.word(-1))
    copy = body.external("ptr", "PyBytes_FromStringAndSize", body.constant("ptr", 0), size)
    context.fail_if(copy.eq(0), Status.PYTHON, 0)
    copies.fill(unit, context, fuel, body.external("ptr", "PyBytes_AsString", copy), source, size)
    context.hold_gil()
    fuel_cell.store(fuel.get())
    body.ret(copy)


def _copy_slices(writer: FunctionWriter, slices: dict[int, tuple[Val, Val]]) -> dict[int, Val]:
    """A `bytes` for each address and size, under the same keys."""
    if not slices:
        return {}
    unit, body, address = writer.unit, writer.body, writer.context.address
    total = sum((size for _, size in slices.values()), body.word(0))
    with body.when(total > FREE_BYTES):
        writer.exceed_if(~copies.copy_fits(unit, body, address, total), Status.MEMORY)
    fuel_cell = body.alloca("i64")
    writer.frame_bytes += 8
    fuel_cell.store(writer.fuel.get())
    made = {index: paid_bytes(unit, body, address, fuel_cell, *each) for index, each in slices.items()}
    with body.when(fuel_cell.load("i64") < 0, RARELY):
        for each in made.values():
            body.external("void", "Py_DecRef", each)
    writer.spend(fuel_cell.load("i64"))
    return made


def _is_plain(unit: Unit, type: Type, value: Val) -> Val:
    """Whether a host function's result is of the type as it is. It may say no for one that is."""
    body, payload = value.body, payload_of(type)
    is_plain = Variable(body.constant("i1", False))
    if payload in (F64, BOOL):
        is_plain.set(is_exactly(unit, value, float if payload is F64 else bool))
    elif isinstance(payload, Word):
        with body.when(is_exactly(unit, value, int)):
            is_plain.set(~read_integer(value, payload.low, payload.high)[1])
    return is_plain.get() | value.eq(unit.object(body, None)) if payload is not type or type is NONE else is_plain.get()


def _call_directly(writer: FunctionWriter, callee: Descriptor, direct: Direct, boxed: list[Val]) -> Val:
    assert callee.signature
    unit, body, address, fuel = writer.unit, writer.body, writer.context.address, writer.fuel.get()
    blame, accept = (unit.object(body, _with_providers(callee, each)) for each in (direct.blame, direct.accept))
    arguments, are_boxed = Record(body.alloca(f"[{len(boxed)} x i64]")), body.constant("i1", True)
    writer.frame_bytes += 8 * len(boxed) + 8
    for index, each in enumerate(boxed):
        arguments[index], are_boxed = each, are_boxed & each.ne(0)
    outcome, function = Variable(body.constant("ptr", 0)), unit.object(body, direct.function)
    with body.when(are_boxed, USUALLY):
        outcome.set(call_host(unit, body, address, function, arguments.address, len(boxed), fuel, blame))
    for each in boxed:
        body.external("void", "Py_DecRef", each)
    writer.exceed_if(~are_boxed, Status.PYTHON)
    writer.unwind_if(outcome.get().eq(0))
    for type in callee.signature.results:
        with body.when(~_is_plain(unit, type, outcome.get()), RARELY):
            outcome.set(_call_through(unit, address, accept, [outcome.get()], fuel))
    return outcome.get()


def can_call(callee: Descriptor, target: Managed) -> bool:
    """Whether machine code can pass a managed function its operands, and take its result."""
    if callee.signature is None or callee.required or callee.allowed:
        return False
    parameters, results = callee.signature
    given = [type for type in parameters if not (target.direct and payload_of(type) is STR)]
    return all(map(can_box, [*given, *results])) and not any(isinstance(type, Slice) for type in results)


def call_python(writer: FunctionWriter, callee: Descriptor, target: Managed, operands: list[Parts]) -> Parts:
    """Box the operands, call `callee`'s managed function, and unbox what it gives."""
    assert callee.signature
    unit, body, context, (parameters, results) = writer.unit, writer.body, writer.context, callee.signature
    context.hold_gil()
    typed = list(enumerate(zip(parameters, operands, strict=True)))
    slices = {
        index: (parts[0], copies.size_of(type, parts)) for index, (type, parts) in typed if isinstance(type, Slice)
    }
    copied = _copy_slices(writer, slices)
    boxed = [copied.get(index) or box(unit, body, type, parts) for index, (type, parts) in typed]
    if target.direct:
        outcome = _call_directly(writer, callee, target.direct, boxed)
    else:
        function = target.function
        if isinstance(function, Inline):
            function = function.function(len(callee.providers) + len(operands))
        if callee.providers:
            function = _with_providers(callee, function)
        fuel = writer.fuel.get() if callee.providers else -1
        outcome = _call_through(unit, context.address, unit.object(body, function), boxed, fuel)
    writer.unwind_if(outcome.eq(0))
    parts = unbox(unit, body, results[0], outcome) if results else ()
    body.external("void", "Py_DecRef", outcome)
    if results and not (target.direct and payload_of(results[0]) in SCALARS):
        writer.exceed_if(body.external("ptr", "PyErr_Occurred").ne(0), Status.PYTHON)
    return parts
