"""Calls from machine code back into Python: to host functions, and to the evaluators of slow paths."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pinfold.backends.native.cpython.marshal import box, unbox
from pinfold.backends.native.llvm.builder import Body, Val, Variable
from pinfold.backends.native.lower.functions import FunctionWriter
from pinfold.backends.native.lower.shapes import Parts
from pinfold.backends.native.runtime import arena, meters
from pinfold.backends.native.runtime.context import Context, Field, Status
from pinfold.backends.native.runtime.unit import Unit, routine
from pinfold.execution import EXECUTION, Execution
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


def call_python(
    writer: FunctionWriter, callee: Descriptor, function: Callable[..., Any], operands: list[Parts]
) -> Parts:
    """Box the operands, call `function` as `callee`'s evaluator, and unbox what it gives."""
    assert callee.signature
    unit, body, context, (parameters, results) = writer.unit, writer.body, writer.context, callee.signature
    context.hold_gil()
    boxed = [box(unit, body, type, parts) for type, parts in zip(parameters, operands, strict=True)]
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
