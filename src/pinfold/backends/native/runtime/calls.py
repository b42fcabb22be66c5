"""The start and the end of a call from outside: its context, and the floor of its stack."""

from __future__ import annotations

from typing import NamedTuple

from pinfold.backends.native.llvm.builder import RARELY, Body, Val
from pinfold.backends.native.runtime import arena, loans, meters, os
from pinfold.backends.native.runtime.context import CONTEXT_WORDS, Context, Field, Status
from pinfold.backends.native.runtime.unit import Unit, routine
from pinfold.execution import Budget

STACK_MARGIN = 64 << 10
"""Stack that is left below the last frame for the runtime and the C library."""
_HOST_MARGIN = 4 << 20
"""The same where host functions are called, or three quarters of what is free on entry if that is less."""


class Needs(NamedTuple):
    """What a module needs of the context that it is called with."""

    meters: bool
    frame_bytes: int | None
    """A bound on the stack that it uses between two checks, or None if it never needs to check."""
    calls_host: bool
    data_bytes: int
    """The size of its data and statics, with those of the modules that are linked into it."""


@routine("i64", "i64")
def stack_bottom(unit: Unit, body: Body, here: Val) -> None:
    os.stack_bottom(body, unit.shared(body, "stack key"), here - 4 * STACK_MARGIN)


@routine("i64", attributes="memory(inaccessiblemem: readwrite)")
def secret(unit: Unit, body: Body) -> None:
    """The random word by which a pointer that is read as an integer is offset."""
    cell = unit.shared(body, "secret")
    with body.when(cell.load_atomic().eq(0), RARELY):
        cell.compare_exchange(0, os.random_word(body))
    body.ret(cell.load_atomic())


def open_context(unit: Unit, body: Body, budget: Budget, needs: Needs) -> tuple[Context, Val]:
    """A context on the stack, whose meters are still to be started, and whether the first frame has room."""
    context = Context(body.alloca(f"[{CONTEXT_WORDS} x i64]"))
    for field in (Field.STATUS, Field.SITE, Field.THREAD, Field.EXECUTION, Field.LOAN):
        context[field] = 0
    context[Field.DEADLINE], context[Field.RESERVE] = meters.NEVER, budget.fuel
    if needs.meters:
        context[Field.CANCEL] = 0
        arena.clear(context)
    if needs.frame_bytes is None:
        return context, body.constant("i1", True)
    here = context.address.cast("ptrtoint", "i64")
    bottom, margin = stack_bottom(unit, body, here), body.word(STACK_MARGIN + needs.frame_bytes)
    has_room = ~(bottom + margin).above(here + STACK_MARGIN // 2)
    context[Field.STATUS] = has_room.select(Status.FAULT, Status.STACK)
    if needs.calls_host:
        margin = (((here - bottom) >> 2) * 3).min(_HOST_MARGIN + needs.frame_bytes).max(margin)
    context[Field.FLOOR] = (bottom + margin).max(here - here.min(budget.limits.amount("stack")))
    return context, has_room


def begin_call(unit: Unit, body: Body, budget: Budget, needs: Needs, buffer_bytes: Val) -> tuple[Context, Val]:
    """A context and its first portion of fuel, which is -1 if the stack has no room for the first frame."""
    context, has_room = open_context(unit, body, budget, needs)
    fuel = (
        meters.start(unit, context, budget, meters.allowance_of(unit, body, budget), buffer_bytes + needs.data_bytes)
        if needs.meters
        else body.word(0)
    )
    return context, has_room.select(fuel, -1)


def close_context(unit: Unit, context: Context, needs: Needs) -> None:
    if not needs.meters:
        return
    body = context.address.body
    arena.release(unit, context)
    if unit.hosted:
        with body.when(context[Field.EXECUTION].ne(0), RARELY):
            context.hold_gil()
            loans.end_loan(unit, body, context.address)
            body.external("void", "Py_DecRef", context.pointer(Field.EXECUTION))
