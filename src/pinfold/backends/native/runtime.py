"""The runtime that keeps limits: fuel and the clock, the stack's floor, and the arena. It needs only the C library."""

from __future__ import annotations

from pinfold.backends.native.text import RARELY, Body, Val, Variable
from pinfold.backends.native.unit import Context, Field, Status, Unit, routine
from pinfold.execution import ALLOWANCE, Budget

PORTION = 1 << 18
"""Steps between two looks at the clock: some tens of microseconds, and a few milliseconds if every step misses the
cache.
"""

STRIP_BYTES = 1 << 20
STACK_MARGIN = 64 << 10
"""Stack that is left below the last frame for the runtime, the C library and host functions."""

OWN_MEMORY = "memory(argmem: readwrite, inaccessiblemem: readwrite)"
_SIGNAL_NANOSECONDS = 50_000_000
_MOST_ARENA = 1 << 36
_MOST_SPARE = 32 << 20
_CLOCK_MONOTONIC = 1


def new_context(unit: Unit, body: Body, budget: Budget, metered: bool, frame_bytes: int | None) -> tuple[Context, Val]:
    """A context on the stack, and the first portion of fuel. `frame_bytes` is None if the stack is never checked."""
    context = Context(body.reserve(f"[{len(Field)} x i64]"))
    for field in (Field.STATUS, Field.SITE, Field.THREAD, Field.EXECUTION, Field.BASE):
        context[field] = 0
    fuel = Variable(_start_meters(unit, body, context, budget) if metered else body.word(0))
    if frame_bytes is not None:
        here = context.address.cast("ptrtoint", "i64")
        real = stack_bottom(unit, body, here) + STACK_MARGIN + frame_bytes
        allowed = here - here.min(budget.limits.amount("stack"))
        context[Field.FLOOR] = real.above(allowed).select(real, allowed)
        with body.when(real.above(here + STACK_MARGIN // 2), RARELY):
            context[Field.STATUS] = Status.STACK
            fuel.set(-1)
    return context, fuel.get()


def _start_meters(unit: Unit, body: Body, context: Context, budget: Budget) -> Val:
    portion = min(budget.fuel, PORTION)
    context[Field.TOP] = context[Field.END] = 0
    context[Field.DEADLINE] = 2**63 - 1
    context[Field.NANOSECONDS] = budget.nanoseconds
    context[Field.RESERVE] = budget.fuel - portion
    context[Field.MEMORY] = min(budget.memory, _MOST_ARENA)
    fuel = Variable(body.word(portion))
    if unit.hosted:
        context[Field.BUDGET] = unit.object(body, budget)
        outer = body.reserve("ptr")
        body.external("i32", "PyContextVar_Get", unit.object(body, ALLOWANCE), body.constant("ptr", 0), outer)
        with body.when(outer.load("ptr").ne(0), RARELY):
            fuel.set(inherit(unit, body, context.address, outer.load("ptr"), portion))
            body.external("void", "Py_DecRef", outer.load("ptr"))
    else:
        context[Field.OUTPUT] = budget.limits.amount("output")
    return fuel.get()


@routine("i64", "ptr", "ptr", "i64")
def inherit(unit: Unit, body: Body, address: Val, allowance: Val, portion: Val) -> None:
    """Take on what is left to the call that this one is nested in. Gives the first portion."""
    context = Context(address)
    deadline, fuel, memory = (
        body.external("i64", "PyLong_AsLongLong", body.external("ptr", "PyTuple_GetItem", allowance, index))
        for index in range(3)
    )
    fuel = fuel.min(context[Field.RESERVE] + portion)
    context[Field.DEADLINE] = deadline
    context[Field.MEMORY] = memory.min(context[Field.MEMORY])
    context[Field.RESERVE] = fuel - fuel.min(portion)
    body.give(fuel.min(portion))


@routine("i64", "i64")
def stack_bottom(unit: Unit, body: Body, here: Val) -> None:
    """The lowest address of this thread's stack. The C library is slow to say, so each thread asks once."""
    cell, made = unit.shared(body, "stack key"), body.reserve("i32")
    with body.when(body.value("i64", f"load atomic i64, {cell} acquire, align 8").eq(0), RARELY):
        body.external("i32", "pthread_key_create", made, body.constant("ptr", 0))
        body.value("{i64, i1}", f"cmpxchg {cell}, i64 0, {made.load('i32').cast('zext', 'i64') + 1} acq_rel acquire")
    key = (cell.load("i64") - 1).cast("trunc", "i32")
    known = body.external("ptr", "pthread_getspecific", key).cast("ptrtoint", "i64")
    with body.when(known.ne(0)):
        body.give(known)
    attributes, bottom, size = body.reserve("[128 x i8]"), body.reserve("ptr"), body.reserve("i64")
    with body.when(body.external("i32", "pthread_getattr_np", body.external("i64", "pthread_self"), attributes).ne(0)):
        body.give(here - 4 * STACK_MARGIN)
    body.external("i32", "pthread_attr_getstack", attributes, bottom, size)
    body.external("i32", "pthread_attr_destroy", attributes)
    body.external("i32", "pthread_setspecific", key, bottom.load("ptr"))
    body.give(bottom.load("i64"))


def read_clock(body: Body, context: Context) -> Val:
    """The time now. The first reading starts the call's clock, so that a short call never pays for one."""
    time = body.reserve("[2 x i64]")
    body.external("i32", "clock_gettime", body.constant("i32", _CLOCK_MONOTONIC), time)
    now = time.load("i64") * 10**9 + (time + 8).load("i64")
    with body.when(context[Field.NANOSECONDS] > -1):
        context[Field.DEADLINE] = context[Field.DEADLINE].min(now + context[Field.NANOSECONDS])
        context[Field.NANOSECONDS] = -1
        context[Field.SIGNALS] = now
    return now


def fail_if(body: Body, context: Context, test: Val, status: Status, result: int = -1) -> None:
    with body.when(test, RARELY):
        context[Field.STATUS] = status
        body.give(result)


def hold_gil(body: Body, context: Context) -> None:
    with body.when(context[Field.THREAD].ne(0)):
        body.external("void", "PyEval_RestoreThread", context.pointer(Field.THREAD))
        context[Field.THREAD] = 0


def release_gil(body: Body, context: Context) -> None:
    with body.when(context[Field.THREAD].eq(0)):
        context[Field.THREAD] = body.external("ptr", "PyEval_SaveThread")


@routine("i64", "ptr", "i64", attributes=f"cold {OWN_MEMORY}")
def refill(unit: Unit, body: Body, address: Val, overdraft: Val) -> None:
    """A new portion of fuel, or -1. A call that gets here is a long one, so it lets other threads run."""
    context = Context(address)
    fuel = context[Field.RESERVE] + overdraft
    fail_if(body, context, fuel < 0, Status.FUEL)
    now = read_clock(body, context)
    fail_if(body, context, now > context[Field.DEADLINE], Status.SECONDS)
    if unit.hosted:
        with body.when(now - context[Field.SIGNALS] > _SIGNAL_NANOSECONDS):
            context[Field.SIGNALS] = now
            hold_gil(body, context)
            fail_if(body, context, body.external("i32", "PyErr_CheckSignals").ne(0), Status.PYTHON)
        release_gil(body, context)
    context[Field.RESERVE] = fuel - fuel.min(PORTION)
    body.give(fuel.min(PORTION))


@routine("i64", "ptr", "i64", "ptr", "ptr", "i64")
def move(unit: Unit, body: Body, address: Val, first_fuel: Val, to: Val, source: Val, size: Val) -> None:
    """`memmove`, or with no source `memset` to zero, in strips that are paid for. Gives the fuel left, or -1."""
    fuel = Variable(first_fuel)
    with body.count(0, size, STRIP_BYTES) as done:
        count = (size - done).min(STRIP_BYTES)
        offset = (source.ne(0) & to.above(source)).select(size - done - count, done)
        fuel.set(fuel.get() - (count >> 2))
        with body.when(fuel.get() < 0):
            fuel.set(refill(unit, body, address, fuel.get()))
            with body.when(fuel.get() < 0):
                body.give(-1)
        with body.when(source.eq(0)):
            body.external("ptr", "memset", to + offset, body.constant("i32", 0), count)
        with body.when(source.ne(0)):
            body.external("ptr", "memmove", to + offset, source + offset, count)
    body.give(fuel.get())


def _swap_spare(unit: Unit, body: Body, arena: Val) -> Val:
    return body.value("i64", f"atomicrmw xchg {unit.shared(body, 'spare arena')}, {arena} acq_rel")


_HEADER = 64
"""An arena starts with its size, then its CLEAN and DIRTY marks from the last call."""


@routine("i1", "ptr", "i64", attributes=f"cold {OWN_MEMORY}")
def make_room(unit: Unit, body: Body, address: Val, size: Val) -> None:
    """Open the arena if this call has none yet, and say whether `size` bytes fit.

    The arena is address space for the whole memory limit, whose pages exist only once they are touched. One that was
    little used is kept for the next call, because mapping and faulting cost more than a short call does.
    """
    context = Context(address)
    limit = context[Field.MEMORY] & -16
    fail_if(body, context, context[Field.BASE].ne(0) | (limit < 0) | size.above(limit), Status.MEMORY, 0)
    base = Variable(_swap_spare(unit, body, body.word(0)).cast("inttoptr", "ptr"))
    with body.when(base.get().ne(0)), body.when(base.get().load("i64").ne(limit)):
        body.external("i32", "munmap", base.get(), base.get().load("i64") + _HEADER)
        base.set(0)
    with body.when(base.get().eq(0)):
        read_write, private_unreserved, no_file = (body.constant("i32", flags) for flags in (0x3, 0x4022, -1))
        base.set(body.external("ptr", "mmap", base.get(), limit + _HEADER, read_write, private_unreserved, no_file, 0))
        start = base.get().cast("ptrtoint", "i64") + _HEADER
        fail_if(body, context, start.eq(_HEADER - 1), Status.MEMORY, 0)
        huge_pages = body.constant("i32", 14)
        with body.when(limit > 4 * STRIP_BYTES):
            body.external("i32", "madvise", base.get() + STRIP_BYTES, limit - 2 * STRIP_BYTES, huge_pages)
        for index, word in enumerate((limit, start, start + limit)):
            (base.get() + 8 * index).store(word)
    context[Field.BASE] = base.get()
    context[Field.TOP] = base.get() + _HEADER
    context[Field.END] = base.get() + _HEADER + limit
    context[Field.CLEAN] = (base.get() + 8).load("i64")
    context[Field.DIRTY] = (base.get() + 16).load("i64")
    body.give(1)


@routine("i64", "ptr", "i64", "ptr", "i64")
def zero(unit: Unit, body: Body, address: Val, fuel: Val, start: Val, size: Val) -> None:
    """Zero new memory, except the part that no call has touched yet. Gives the fuel left, or -1."""
    context, first = Context(address), start.cast("ptrtoint", "i64")
    used = (first + size > context[Field.DIRTY]).select(size, (context[Field.CLEAN] - first).min(size))
    body.give(move(unit, body, address, fuel, start, body.constant("ptr", 0), used))


def rewind(context: Context, field: Field, mark: Val) -> None:
    """Free the heap (TOP) or the large frames (END) back to a mark, which is 0 if the arena was not open then."""
    body = mark.body
    with body.when(context[Field.BASE].ne(0)):
        now, base = context[field], context.pointer(Field.BASE)
        if field is Field.TOP:
            context[Field.CLEAN] = (now > context[Field.CLEAN]).select(now, context[Field.CLEAN])
            empty = context[Field.BASE] + _HEADER
        else:
            context[Field.DIRTY] = now.min(context[Field.DIRTY])
            empty = context[Field.BASE] + _HEADER + base.load("i64")
        context[field] = mark.eq(0).select(empty, mark)
        # These bytes may next be slots where they were plain, and LLVM is told that the two never meet.
        body.emit('fence syncscope("singlethread") seq_cst')


@routine("void", "ptr")
def close_arena(unit: Unit, body: Body, address: Val) -> None:
    context = Context(address)
    for field in (Field.TOP, Field.END):
        rewind(context, field, body.word(0))
    base, unwanted = context.pointer(Field.BASE), Variable(context[Field.BASE])
    (base + 8).store(context[Field.CLEAN])
    (base + 16).store(context[Field.DIRTY])
    touched = (context[Field.CLEAN] - context[Field.TOP]) + (context[Field.END] - context[Field.DIRTY])
    with body.when(touched < _MOST_SPARE):
        unwanted.set(_swap_spare(unit, body, unwanted.get()))
    with body.when(unwanted.get().ne(0)):
        arena = unwanted.get().cast("inttoptr", "ptr")
        body.external("i32", "munmap", arena, arena.load("i64") + _HEADER)
    body.give()


def close_context(unit: Unit, body: Body, context: Context) -> None:
    """Hosted code must hold the GIL."""
    with body.when(context[Field.BASE].ne(0)):
        close_arena(unit, body, context.address)
    if unit.hosted:
        with body.when(context[Field.EXECUTION].ne(0), RARELY):
            body.external("void", "Py_DecRef", context.pointer(Field.EXECUTION))


@routine("i64", attributes="memory(inaccessiblemem: readwrite)")
def secret(unit: Unit, body: Body) -> None:
    cell, drawn = unit.shared(body, "secret"), body.reserve("i64")
    with body.when(body.value("i64", f"load atomic i64, {cell} acquire, align 8").eq(0), RARELY):
        body.external("i32", "getentropy", drawn, 8)
        body.value("{i64, i1}", f"cmpxchg {cell}, i64 0, {drawn.load('i64')} acq_rel acquire")
    body.give(cell.load("i64"))
