"""The entry of an unboxed function: writes the arguments' tape, runs the function, and builds its result.

It gives the result, or `MISFIT`, or a `Stop` if the function gave up. A limit or a trap is raised.
"""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from functools import partial
from typing import Any

from pinfold.backends.native.cpython import builtins, failures, guards, results
from pinfold.backends.native.cpython.arguments import STOPPED, Tape, is_mutable, read_array, within
from pinfold.backends.native.cpython.entries import hold_small_pages
from pinfold.backends.native.cpython.guards import FAILED, References
from pinfold.backends.native.llvm.builder import Record, Val, Variable
from pinfold.backends.native.lower.module import ModuleWriter
from pinfold.backends.native.lower.shapes import Parts
from pinfold.backends.native.runtime import arena, calls, copies
from pinfold.backends.native.runtime.context import Context, Field
from pinfold.backends.native.runtime.unit import Site
from pinfold.boundary.shapes import Shape
from pinfold.boundary.unboxed import ENTRY, MISFIT, Stop, UnboxedCall
from pinfold.execution import Budget


def references_for(shapes: Sequence[Shape]) -> int:
    """A bound on those that writing a tape may own at once."""
    return 4 + 4 * sum(1 for shape in shapes for _ in within(shape))


def prepare_tape(tape: Tape, shapes: Sequence[Shape]) -> None:
    if any(each.cls in (set, frozenset, Decimal) for shape in shapes for each in within(shape)):
        tape.pause_collector()


def write_entry(writer: ModuleWriter, symbol: str, unboxed: UnboxedCall, budget: Budget) -> None:
    unit, shapes = writer.unit, list(unboxed.shapes)
    body = unit.function(symbol, "ptr", builtins.PARAMETERS)
    slots, result = references_for(shapes), Variable(body.constant("ptr", 0))
    owned = References(body.alloca(f"[{slots} x i64]"))
    body.zero(owned.slots.address, 8 * slots)
    tape, given = Tape(unit, body, owned), guards.positional(body, len(shapes))
    arrays = {
        at: read_array(owned.hold(given[at]), shape, at in unboxed.written)
        for at, shape in enumerate(shapes)
        if shape.is_array
    }
    buffers = [items for items, _ in arrays.values()]
    operands = [(body.constant("ptr", 0), body.word(0)), *buffers]
    buffer_bytes = writer.buffer_bytes(body, ENTRY, operands)
    if arrays:
        hold_small_pages(unit, budget, buffer_bytes, writer.writable_buffers(ENTRY, operands), owned)
    inner = [each for shape in shapes for each in within(shape)]
    if unboxed.gives_records:
        tape.held, tape.first_held = owned.own(body.external("ptr", "PyList_New", 0)), len(shapes)
        body.leave_if(tape.held.eq(0), FAILED)
    if unboxed.mutates and sum(map(is_mutable, inner)) > 1:
        tape.seen = owned.own(body.external("ptr", "PySet_New", body.constant("ptr", 0)))
        body.leave_if(tape.seen.eq(0), FAILED)
    needs = writer.needs._replace(meters=True)
    tape.context, fuel = context, _ = calls.begin_call(unit, body, budget, needs, buffer_bytes)
    prepare_tape(tape, shapes)
    for at, shape in enumerate(shapes):
        if shape.is_array:
            tape.put(*arrays[at][1])
        else:
            tape.add(given[at], shape)
    fuel, outcome = writer.invoke(ENTRY, context, fuel, [tape.finish(), *buffers])
    context.hold_gil()
    body.leave_if(fuel < 0, STOPPED)
    context[Field.RESERVE] = context[Field.RESERVE] + fuel
    result.set(_build(writer, context, outcome, len(shapes), tape.held))
    body.leave_if(result.get().ne(0), "close", "")
    body.place(STOPPED)
    tape.resume_collector()
    stopped = unit.object(body, partial(_stopped, unit.sites, budget, writer.prepared.speculates))
    result.set(failures.report(unit, body, context.address, stopped))
    body.place("close")
    calls.close_context(unit, context, needs)
    body.jump(FAILED)
    body.place(guards.MISFIT)
    body.external("void", "PyErr_Clear")
    result.set(body.external("ptr", "Py_NewRef", unit.object(body, MISFIT)))
    body.place(FAILED)
    tape.close()
    owned.release()
    body.ret(result.get())


def _build(writer: ModuleWriter, context: Context, outcome: list[Parts], count: int, held: Val | None) -> Val:
    body, ((data, size), *lent) = context.address.body, outcome
    builder, buffers = Record(body.alloca(f"[{results.WORDS} x i64]")), Record(body.alloca(f"[{2 * len(lent)} x i64]"))
    types = writer.prepared.module.functions[ENTRY].signature.results[1:]
    for index, (type, parts) in enumerate(zip(types, lent, strict=True)):
        buffers[2 * index], buffers[2 * index + 1] = parts[0], copies.size_of(type, parts)  # type: ignore[arg-type]
    builder[results.AT], builder[results.END] = data, data + size
    builder[results.ROOM] = arena.room(context) + context[Field.MARGIN]
    builder[results.ARGUMENTS], builder[results.ARGUMENT_COUNT] = body.parameters[1], count
    builder[results.HELD], builder[results.LENT], builder[results.LENT_COUNT] = held or 0, buffers.address, len(lent)
    builder[results.UNTIL_CLOCK] = results.VALUES_BETWEEN_CLOCKS
    return results.build_value(writer.unit, body, context.address, builder.address, 0)


def _stopped(sites: list[Site], budget: Budget, speculates: bool, *reported: Any) -> Stop:
    stop = failures.stop_of(sites, budget, *reported, speculates=speculates)
    if stop.error:
        raise stop.error
    return stop
