"""Calls from machine code back into Python: to host functions, and to the evaluators of slow paths."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pinfold.backends.native.cpython.marshal import box, unbox
from pinfold.backends.native.llvm.builder import RARELY, Body, Val, Variable
from pinfold.backends.native.lower.functions import FunctionWriter
from pinfold.backends.native.lower.shapes import Parts
from pinfold.backends.native.runtime import arena, copies, meters
from pinfold.backends.native.runtime.context import Context, Field, Status
from pinfold.backends.native.runtime.unit import Unit, routine
from pinfold.boundary.copies import FREE_BYTES
from pinfold.execution import EXECUTION, Execution
from pinfold.packs.memory.types import Slice
from pinfold.semantics import Descriptor, Inline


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
            meters.read_clock(context)
        with body.when(context[Field.EXECUTION].eq(0)):
            made = body.external(
                "ptr", "PyObject_CallOneArg", unit.object(body, Execution), context.pointer(Field.BUDGET)
            )
            context[Field.EXECUTION] = made
        room = arena.room(context)
        state = context.pointer(Field.EXECUTION), context[Field.DEADLINE], context[Field.RESERVE] + fuel, room
        with body.when(context[Field.EXECUTION].ne(0)):
            format = unit.string(body, "OLLLO")
            result.set(body.external("ptr", "PyObject_CallFunction", function, format, *state, arguments, fixed=2))
    body.external("void", "Py_DecRef", arguments)
    context.fail_if(result.get().eq(0), Status.PYTHON, 0)
    body.ret(result.get())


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


def call_python(
    writer: FunctionWriter, callee: Descriptor, function: Callable[..., Any], operands: list[Parts]
) -> Parts:
    """Box the operands, call `function` as `callee`'s evaluator, and unbox what it gives."""
    assert callee.signature
    unit, body, context, (parameters, results) = writer.unit, writer.body, writer.context, callee.signature
    context.hold_gil()
    typed = list(enumerate(zip(parameters, operands, strict=True)))
    slices = {
        index: (parts[0], copies.size_of(type, parts)) for index, (type, parts) in typed if isinstance(type, Slice)
    }
    copied = _copy_slices(writer, slices)
    boxed = [copied.get(index) or box(unit, body, type, parts) for index, (type, parts) in typed]
    arguments = body.external("ptr", "Py_BuildValue", unit.string(body, f"({'N' * len(boxed)})"), *boxed, fixed=1)
    if isinstance(function, Inline):
        function = function.function(len(callee.providers) + len(operands))
    if callee.providers:
        function = _with_providers(callee, function)
    fuel = writer.fuel.get() if callee.providers else -1
    outcome = trampoline(unit, body, context.address, unit.object(body, function), arguments, fuel)
    writer.unwind_if(outcome.eq(0))
    parts = unbox(unit, body, results[0], outcome) if results else ()
    body.external("void", "Py_DecRef", outcome)
    if results:
        writer.exceed_if(body.external("ptr", "PyErr_Occurred").ne(0), Status.PYTHON)
    return parts
