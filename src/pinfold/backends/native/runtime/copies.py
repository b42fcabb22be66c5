"""Copies of a program's memory for the host, as machine code pays for them. `boundary.copies` has the rule."""

from __future__ import annotations

from collections.abc import Callable

from pinfold.backends.native.llvm.builder import RARELY, Body, Val, Variable
from pinfold.backends.native.runtime import arena, meters, os
from pinfold.backends.native.runtime.context import Context, Field, Status
from pinfold.backends.native.runtime.unit import Unit, routine
from pinfold.boundary.copies import FREE_BYTES
from pinfold.packs.memory.types import Pointer, Reference, Slice
from pinfold.semantics import Type

_STRIP_BYTES = 2 << 20
"""A multiple of the page size on every processor, and the usual size of a huge page."""


def size_of(type: Reference, parts: tuple[Val, ...]) -> Val:
    """The bytes that a pointer or a slice refers to."""
    return parts[1] * type.layout.size if isinstance(type, Slice) else parts[0].body.word(type.layout.size)


def may_be_paid(type: Type) -> bool:
    """Whether a result of the type may be copied at a price, for which its call needs meters."""
    return isinstance(type, Slice) or (isinstance(type, Pointer) and type.layout.size > FREE_BYTES)


@routine("i1", "ptr", "i64")
def copy_fits(unit: Unit, body: Body, address: Val, size: Val) -> None:
    """Whether the memory limit allows a copy. Ahead of a large one, the arena gives back what it has freed."""
    context = Context(address)
    margin = context[Field.MARGIN]
    with body.when(size > margin >> 1):
        arena.trim(unit, context)
    body.ret(~(size > arena.room(context) + margin))


@routine("i64", "ptr", "i64", "ptr", "ptr", "i64")
def move_and_discard(unit: Unit, body: Body, address: Val, first_fuel: Val, to: Val, source: Val, size: Val) -> None:
    """`meters.move`, which gives back the pages of the source as it goes."""
    fuel, lead = Variable(first_fuel), source.cast("ptrtoint", "i64") & (_STRIP_BYTES - 1)
    with body.count(0, lead + size, _STRIP_BYTES) as done:
        start = (done - lead).max(0)
        count = (done - lead + _STRIP_BYTES).min(size) - start
        fuel.set(meters.move(unit, body, address, fuel.get(), to + start, source + start, count))
        with body.when(fuel.get() < 0):
            body.ret(-1)
        with body.when(count.eq(_STRIP_BYTES)):
            os.discard_pages(source + start, count)
    body.ret(fuel.get())


def fill(unit: Unit, context: Context, fuel: Variable, to: Val, source: Val, size: Val) -> None:
    """Copy bytes. That may release the GIL, and leaves `fuel` negative if a limit is reached."""
    body = size.body
    with body.when(size > FREE_BYTES):
        fuel.set(meters.move(unit, body, context.address, fuel.get(), to, source, size))
    with body.when(~(size > FREE_BYTES)):
        body.external("ptr", "memmove", to, source, size)


def copy_result(
    unit: Unit, context: Context, fuel: Variable, source: Val, size: Val, allocate: Callable[[], Val]
) -> None:
    """Copy what a finished call gave to the address that `allocate` gives, unless that is null. See `fill`."""
    body = size.body
    discards = Variable(body.constant("i1", False))
    with body.when(size > FREE_BYTES), body.when(~copy_fits(unit, body, context.address, size), RARELY):
        discards.set(arena.heap_holds(context, source))
        with body.when(~discards.get()):
            arena.unmap_all(unit, context)
            with body.when(~copy_fits(unit, body, context.address, size)):
                context[Field.STATUS], context[Field.SITE] = Status.MEMORY, 0
                fuel.set(-1)
    with body.when(fuel.get() > -1):
        to = allocate()
        with body.when(to.ne(0) & discards.get()):
            fuel.set(move_and_discard(unit, body, context.address, fuel.get(), to, source, size))
        with body.when(to.ne(0) & ~discards.get()):
            fill(unit, context, fuel, to, source, size)
