"""Fuel and the clock. Code spends fuel in portions, and between two of them the runtime looks at the time."""

from __future__ import annotations

from typing import NamedTuple

from pinfold.backends.native.llvm.builder import RARELY, Body, Val, Variable
from pinfold.backends.native.runtime import os
from pinfold.backends.native.runtime.context import Context, Field, Status
from pinfold.backends.native.runtime.unit import Unit, routine
from pinfold.execution import ALLOWANCE, Budget

PORTION = 1 << 17
"""Steps between two looks at the clock: some tens of microseconds."""
FRESH_BYTES = 4 << 20
"""Fresh pages that may be touched between two looks at the clock: some milliseconds."""
SHORT_PORTION = 1 << 15
"""The portion of a call whose data and buffers are larger than that. It pays for touching that much and no more."""

NEVER = 2**63 - 1
OWN_MEMORY = "memory(argmem: readwrite, inaccessiblemem: readwrite)"
SIGNAL_NANOSECONDS = 50_000_000
_NANOSECONDS_WITH_GIL = 20_000
_STRIP_BYTES = 128 << 10


class Allowance(NamedTuple):
    """What a call, or each batch of rows, may use: its budget, or less inside another call."""

    deadline: Val
    fuel: Val
    memory: Val


@routine("i64", "ptr", "ptr", attributes="cold")
def amount_left(unit: Unit, body: Body, outer: Val, name: Val) -> None:
    """An attribute of an outer call's allowance. Should reading it fail, nothing is left."""
    amount = body.external("ptr", "PyObject_GetAttr", outer, name)
    with body.when(amount.eq(0)):
        body.external("void", "PyErr_Clear")
        body.ret(0)
    left = body.external("i64", "PyLong_AsLongLong", amount)
    body.external("void", "Py_DecRef", amount)
    body.ret(left)


def allowance_of(unit: Unit, body: Body, budget: Budget) -> Allowance:
    """Hosted code must hold the GIL."""
    cells = [Variable(body.word(amount)) for amount in (NEVER, budget.fuel, budget.memory)]
    if unit.hosted:
        found = body.alloca("ptr")
        body.external("i32", "PyContextVar_Get", unit.object(body, ALLOWANCE), body.constant("ptr", 0), found)
        outer = found.load("ptr")
        with body.when(outer.ne(0), RARELY):
            for name, cell in zip(Allowance._fields, cells, strict=True):
                cell.set(cell.get().min(amount_left(unit, body, outer, unit.object(body, name))))
            body.external("void", "Py_DecRef", outer)
    return Allowance(*(cell.get() for cell in cells))


def start(unit: Unit, context: Context, budget: Budget, allowance: Allowance, reach: Val) -> Val:
    """Set the meters, and give the first portion of fuel. `reach` is the size of the call's data and buffers."""
    is_large = reach.above(FRESH_BYTES)
    context[Field.LARGE] = is_large.cast("sext", "i64")
    portion = _portion(context, allowance.fuel).max(0)
    context[Field.DEADLINE] = allowance.deadline
    context[Field.NANOSECONDS] = budget.nanoseconds
    context[Field.RESERVE] = allowance.fuel - portion
    context[Field.MEMORY] = allowance.memory
    is_nested = allowance.memory < budget.memory
    context[Field.MARGIN] = is_nested.select(allowance.memory.max(0), budget.limits.amount("memory")) >> 1
    context[Field.OUTPUT] = budget.limits.amount("output")
    if unit.hosted:
        context[Field.BUDGET] = unit.object(portion.body, budget)
    with reach.body.when(is_large, RARELY):  # Even the first portion may take milliseconds.
        read_clock(context)
    return portion


def _portion(context: Context, fuel: Val) -> Val:
    return fuel.min(context[Field.LARGE].ne(0).select(SHORT_PORTION, PORTION))


def read_clock(context: Context) -> Val:
    """The time now. The first reading starts the call's clock, so that a short call never pays for one."""
    body = context.address.body
    now = os.now(body)
    with body.when(context[Field.NANOSECONDS] > -1):
        context[Field.DEADLINE] = context[Field.DEADLINE].min(now + context[Field.NANOSECONDS])
        context[Field.NANOSECONDS] = -1
        context[Field.SIGNALS] = now
    return now


def was_interrupted(context: Context) -> Val:
    """Take the GIL, run the handlers of any signals, and say whether one raised."""
    context.hold_gil()
    return context.address.body.external("i32", "PyErr_CheckSignals").ne(0)


@routine("i64", "ptr", "i64", attributes=f"cold {OWN_MEMORY}")
def refill(unit: Unit, body: Body, address: Val, overdraft: Val) -> None:
    """A new portion of fuel, or -1. A call that keeps coming here is a long one, so it lets other threads run."""
    context = Context(address)
    fuel = context[Field.RESERVE] + overdraft
    context.fail_if(fuel < 0, Status.FUEL)
    now = read_clock(context)
    context.fail_if(now > context[Field.DEADLINE], Status.SECONDS)
    if unit.hosted:
        elapsed = now - context[Field.SIGNALS]
        with body.when(elapsed > SIGNAL_NANOSECONDS):
            context[Field.SIGNALS] = now
            with body.when(context[Field.CANCEL].ne(0)):
                context.fail_if(context.pointer(Field.CANCEL).load_atomic().ne(0), Status.GAVE_UP)
            context.fail_if(was_interrupted(context), Status.SIGNAL)
        with body.when(elapsed > _NANOSECONDS_WITH_GIL):
            context.release_gil()
    portion = _portion(context, fuel)
    context[Field.RESERVE] = fuel - portion
    body.ret(portion)


def pay(unit: Unit, address: Val, fuel: Variable, steps: Val) -> None:
    """Spend fuel inside a routine, which returns -1 if a limit is reached."""
    body = address.body
    fuel.set(fuel.get() - steps)
    with body.when(fuel.get() < 0):
        fuel.set(refill(unit, body, address, fuel.get()))
        with body.when(fuel.get() < 0):
            body.ret(-1)


# These work on many bytes, in strips that are paid for. Each gives the fuel left, or -1.


@routine("i64", "ptr", "i64", "ptr", "ptr", "i64")
def move(unit: Unit, body: Body, address: Val, first_fuel: Val, to: Val, source: Val, size: Val) -> None:
    """`memmove`, or with no source `memset` to zero, which also pays for bringing fresh pages into being."""
    fuel = Variable(first_fuel)
    with body.count(0, size, _STRIP_BYTES) as done:
        count = (size - done).min(_STRIP_BYTES)
        offset = (source.ne(0) & to.above(source)).select(size - done - count, done)
        pay(unit, address, fuel, count >> 2)
        with body.when(source.eq(0)):
            body.external("ptr", "memset", to + offset, body.constant("i32", 0), count)
        with body.when(source.ne(0)):
            body.external("ptr", "memmove", to + offset, source + offset, count)
    body.ret(fuel.get())


@routine("i64", "ptr", "i64", "ptr", "ptr", "ptr", "i64")
def compare(unit: Unit, body: Body, address: Val, first_fuel: Val, equal: Val, a: Val, b: Val, size: Val) -> None:
    """Store at `equal` whether two runs of bytes are."""
    fuel = Variable(first_fuel)
    equal.store(body.constant("i1", False))
    with body.count(0, size, _STRIP_BYTES) as done:
        count = (size - done).min(_STRIP_BYTES)
        pay(unit, address, fuel, count >> 2)
        with body.when(body.external("i32", "memcmp", a + done, b + done, count).ne(0)):
            body.ret(fuel.get())
    equal.store(body.constant("i1", True))
    body.ret(fuel.get())


@routine("i64", "ptr", "i64", "ptr", "ptr", "i64", "ptr", "i64")
def search(
    unit: Unit, body: Body, address: Val, first_fuel: Val, found: Val, data: Val, size: Val, wanted: Val, count: Val
) -> None:
    """Store at `found` whether the few bytes at `wanted` occur in `data`. The strips overlap by that many."""
    fuel = Variable(first_fuel)
    found.store(body.constant("i1", True))
    with body.count(0, size, _STRIP_BYTES) as done:
        length = (size - done).min(count + _STRIP_BYTES)
        pay(unit, address, fuel, length)
        with body.when(os.search(data + done, length, wanted, count)):
            body.ret(fuel.get())
    found.store(body.constant("i1", False))
    body.ret(fuel.get())
