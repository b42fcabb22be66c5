"""Entries: builtins, written in LLVM IR, that guard their arguments, run a function and box its results."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

from pinfold.backends.native.cpython import builtins, failures, guards, marshal
from pinfold.backends.native.cpython.guards import FAILED, MISFIT, UNHELD, References
from pinfold.backends.native.llvm.builder import RARELY, Body, Val, Variable
from pinfold.backends.native.lower.module import ModuleWriter
from pinfold.backends.native.lower.shapes import Parts
from pinfold.backends.native.runtime import calls, copies, meters
from pinfold.backends.native.runtime.context import Context, Field, Status
from pinfold.backends.native.runtime.unit import Site, Unit
from pinfold.boundary import huge_pages
from pinfold.boundary.buffers import result_of
from pinfold.boundary.entries import Entry
from pinfold.boundary.forms import Buffer, Scalar
from pinfold.boundary.unboxed import Stop
from pinfold.errors import Exit
from pinfold.execution import Budget, Execution


def write_entry(writer: ModuleWriter, symbol: str, entry: Entry, budget: Budget) -> None:
    unit, signature = writer.unit, writer.prepared.module.functions[entry.function].signature
    assert signature == tuple(tuple(form.type for form in forms) for forms in (entry.parameters, entry.results))
    body = unit.function(symbol, "ptr", builtins.PARAMETERS)
    has_buffers = any(form.is_buffer for form in entry.parameters)
    slots = len(entry.parameters) + len(entry.without) + has_buffers
    owned, result = References(body.alloca(f"[{slots} x i64]")), Variable(body.constant("ptr", 0))
    body.zero(owned.slots.address, 8 * slots)
    given = _arguments(body, entry, owned) if entry.fields is None else guards.fields(unit, body, entry, owned)
    operands = [guards.guard(unit, value, form) for value, form in zip(given, entry.parameters, strict=True)]
    buffer_bytes = writer.buffer_bytes(body, entry.function, operands)
    if has_buffers:
        hold_small_pages(unit, budget, buffer_bytes, writer.writable_buffers(entry.function, operands), owned)
    needs = writer.needs_of(entry.function)
    context, fuel = calls.begin_call(unit, body, budget, needs, buffer_bytes)
    fuel, outcome = writer.invoke(entry.function, context, fuel, operands)
    context.hold_gil()
    buffer = next((form for form in entry.results if isinstance(form, Buffer)), None)
    if buffer:
        (parts,) = outcome
        fuel, copy = _copy_result(unit, context, fuel, buffer, parts)
    with body.when(fuel < 0, RARELY):
        failed = unit.object(body, partial(_failed, unit.sites, budget, entry.give_up))
        result.set(failures.report(unit, body, context.address, failed))
        if writer.prepared.may_give_up:
            with body.when(context[Field.STATUS].eq(Status.GAVE_UP) & result.get().ne(0)):
                resume = result.get()
                result.set(builtins.hand_on(body, resume))
                body.external("void", "Py_DecRef", resume)
    with body.when(fuel > -1):
        boxed = [
            marshal.box(unit, body, form.type, parts, form.unsigned)
            if isinstance(form, Scalar)
            else _view(unit, form, copy)
            for form, parts in zip(entry.results, outcome, strict=True)
        ]
        result.set(marshal.collect(unit, body, boxed, entry.labels))
    calls.close_context(unit, context, needs)
    body.jump(FAILED)
    for label, function in ((MISFIT, entry.otherwise), (UNHELD, entry.give_up)):
        body.place(label)
        result.set(builtins.hand_on(body, unit.object(body, function)))
        body.jump(FAILED)
    body.place(FAILED)  # The one exit, at which the result is still null if a guard failed.
    owned.release()
    body.ret(result.get())


def _arguments(body: Body, entry: Entry, owned: References) -> list[Val]:
    """The arguments. One more reference to an array keeps a host function from resizing it."""
    given = guards.positional(body, len(entry.parameters))
    return [owned.hold(value) if form.is_buffer else value for value, form in zip(given, entry.parameters, strict=True)]


def hold_small_pages(unit: Unit, budget: Budget, size: Val, writable: list[tuple[Val, Val]], owned: References) -> None:
    """Keep huge pages off until the entry returns, if they could take the call far past its time limit."""
    body = size.body
    with body.when(size > huge_pages.FEW_BYTES, RARELY):
        is_nested = meters.allowance_of(unit, body, budget).deadline.ne(meters.NEVER)
        with body.when(is_nested | (size > huge_pages.most_bytes(budget.nanoseconds))):
            hold = unit.object(body, partial(huge_pages.hold_small_pages, budget))
            format, words = unit.string(body, f"L({'(LL)' * len(writable)})"), chain(*writable)
            held = body.external("ptr", "PyObject_CallFunction", hold, format, size, *words, fixed=2)
            body.leave_if(owned.own(held).eq(0), FAILED)


def _copy_result(unit: Unit, context: Context, fuel: Val, form: Buffer, parts: Parts) -> tuple[Val, Val]:
    """The fuel that is left and, unless that is negative, a new `bytes` or `bytearray` of a result's memory."""
    body, size = fuel.body, copies.size_of(form.type, parts)
    kind, null = "PyBytes" if form.gives_bytes else "PyByteArray", body.constant("ptr", 0)
    left, copy = Variable(fuel), Variable(null)

    def allocate() -> Val:
        data = Variable(null)
        copy.set(body.external("ptr", f"{kind}_FromStringAndSize", null, size))
        with body.when(copy.get().ne(0)):
            data.set(body.external("ptr", f"{kind}_AsString", copy.get()))
        return data.get()

    with body.when(fuel > -1):
        copies.copy_result(unit, context, left, parts[0], size, allocate)
        context.hold_gil()
        with body.when(left.get() < 0, RARELY):
            body.external("void", "Py_DecRef", copy.get())
    return left.get(), copy.get()


def _view(unit: Unit, form: Buffer, copy: Val) -> Val:
    if form.gives_bytes:
        return copy
    body, convert = copy.body, unit.object(copy.body, partial(result_of, form))
    return body.external("ptr", "PyObject_CallFunction", convert, unit.string(body, "(N)"), copy, fixed=2)


def _failed(sites: list[Site], budget: Budget, give_up: Callable[..., Any] | None, *reported: Any) -> Any:
    """Raise the trap, or give the status of an exit, or the function that finishes a call that was given up."""
    stop = failures.stop_of(sites, budget, *reported)
    if stop.error is None:
        assert give_up
        return partial(_resume, give_up, budget, stop)
    if isinstance(stop.error, Exit):
        return stop.error.status
    raise stop.error


def _resume(give_up: Callable[..., Any], budget: Budget, stop: Stop, /, *arguments: Any) -> Any:
    """Run a call again as bytecode, on the same clock and fuel."""
    execution = Execution(budget)
    execution.lower(stop.deadline, stop.fuel)
    return execution.lend(give_up, *arguments)
