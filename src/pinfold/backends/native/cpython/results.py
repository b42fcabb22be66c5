"""Builds Python's objects from a result's tape. The tape is the tenant's, so every count and index in it is checked."""

from __future__ import annotations

from pinfold.backends.native.llvm.builder import RARELY, Body, Record, Val, Variable
from pinfold.backends.native.runtime import meters
from pinfold.backends.native.runtime.context import Context, Field, Status
from pinfold.backends.native.runtime.unit import Unit, routine
from pinfold.boundary.shapes import MAKERS, Tag, array_at

AT, END, ROOM, ARGUMENTS, ARGUMENT_COUNT, HELD, LENT, LENT_COUNT, UNTIL_CLOCK = range(9)
"""The words of a builder. ROOM is the memory that is left, and LENT has an address and a size for each buffer."""
WORDS = UNTIL_CLOCK + 1
VALUES_BETWEEN_CLOCKS = 1024
_MOST_DEPTH = 64
_BYTES = {
    Tag.INT: 32,
    Tag.FLOAT: 24,
    Tag.TEXT: 56,
    Tag.LIST: 64,
    Tag.TUPLE: 48,
    Tag.SET: 216,
    Tag.DICT: 184,
    Tag.MADE: 128,
}
_BYTES_PER_ITEM = {Tag.TEXT: 1, Tag.LIST: 8, Tag.TUPLE: 8, Tag.SET: 48, Tag.DICT: 48}


@routine("ptr", "ptr", "ptr", "i64")
def build_value(unit: Unit, body: Body, address: Val, state: Val, depth: Val) -> None:
    """A new reference to the next value. It is null, with the status set, at a limit or if the tape is wrong."""
    context, builder = Context(address), Record(state)

    def refuse_if(test: Val) -> None:
        context.fail_if(test, Status.GAVE_UP, 0)

    def take(size: Val | int) -> Val:
        at = builder[AT]
        refuse_if(body.word(size).above(builder[END] - at))
        builder[AT] = at + size
        return at.cast("inttoptr", "ptr")

    def pay(size: Val) -> None:
        builder[ROOM] = builder[ROOM] - size
        context.fail_if(builder[ROOM] < 0, Status.MEMORY, 0)

    def checked(reference: Val, *held: Val) -> Val:
        """The reference, unless it is null. Then the others are released."""
        with body.when(reference.eq(0), RARELY):
            for each in held:
                body.external("void", "Py_DecRef", each)
            with body.when(body.external("ptr", "PyErr_Occurred").ne(0)):
                context[Field.STATUS] = Status.PYTHON
            body.ret(0)
        return reference

    def inner(*held: Val) -> Val:
        return checked(build_value(unit, body, address, state, depth + 1), *held)

    head = take(8).load("i64")
    count, labels = head >> 8, {tag: body.fresh(tag.name) for tag in Tag}
    builder[UNTIL_CLOCK] = builder[UNTIL_CLOCK] - 1
    with body.when(builder[UNTIL_CLOCK] < 0, RARELY):
        builder[UNTIL_CLOCK] = VALUES_BETWEEN_CLOCKS
        context.fail_if(meters.read_clock(context) > context[Field.DEADLINE], Status.SECONDS, 0)
    cases = " ".join(f"i64 {tag:d}, label %{label}" for tag, label in labels.items())
    body.end(f"switch {head & 0xFF}, label %wrong [{cases}]")
    body.place("wrong")
    refuse_if(body.constant("i1", True))
    for tag, label in labels.items():
        body.place(label)
        if tag in _BYTES_PER_ITEM:
            refuse_if((count > builder[END] - builder[AT]) | (depth > _MOST_DEPTH))
        if tag in _BYTES:
            pay(count * _BYTES_PER_ITEM.get(tag, 0) + _BYTES[tag])
        if tag is Tag.NONE:
            body.ret(body.external("ptr", "Py_NewRef", unit.object(body, None)))
        elif tag is Tag.BOOL:
            body.ret(body.external("ptr", "PyBool_FromLong", count))
        elif tag is Tag.INT:
            body.ret(checked(body.external("ptr", "PyLong_FromLongLong", take(8).load("i64"))))
        elif tag is Tag.FLOAT:
            body.ret(checked(body.external("ptr", "PyFloat_FromDouble", take(8).load("double"))))
        elif tag is Tag.TEXT:
            builder[UNTIL_CLOCK] = builder[UNTIL_CLOCK] - (count >> 8)
            data = take((count + 7) & -8)
            body.ret(checked(body.external("ptr", "PyUnicode_DecodeUTF8", data, count, body.constant("ptr", 0))))
        elif tag in (Tag.LIST, Tag.TUPLE):
            kind = "PyList" if tag is Tag.LIST else "PyTuple"
            made = checked(body.external("ptr", f"{kind}_New", count))
            with body.count(0, count) as index:
                body.external("i32", f"{kind}_SetItem", made, index, inner(made))
            body.ret(made)
        elif tag in (Tag.SET, Tag.DICT):
            is_set = tag is Tag.SET
            made = checked(
                body.external("ptr", *(("PySet_New", body.constant("ptr", 0)) if is_set else ("PyDict_New",)))
            )
            with body.count(0, count):
                key = inner(made)
                entry = [key] if is_set else [key, inner(made, key)]
                is_added = body.external("i32", "PySet_Add" if is_set else "PyDict_SetItem", made, *entry).eq(0)
                for each in entry:
                    body.external("void", "Py_DecRef", each)
                checked(is_added.select(made, 0), made)
                builder[UNTIL_CLOCK] = builder[UNTIL_CLOCK] - 8  # Keys may have been chosen to collide.
            body.ret(made)
        elif tag is Tag.HELD:
            found = Variable(body.constant("ptr", 0))
            with body.when(count < builder[ARGUMENT_COUNT]):
                found.set((builder.pointer(ARGUMENTS) + count * 8).load("ptr"))
            with body.when(found.get().eq(0)):
                refuse_if(builder[HELD].eq(0))
                found.set(
                    body.external("ptr", "PyList_GetItem", builder.pointer(HELD), count - builder[ARGUMENT_COUNT])
                )
            body.ret(body.external("ptr", "Py_NewRef", checked(found.get())))
        elif tag is Tag.MADE:
            refuse_if(depth > _MOST_DEPTH)
            maker = checked(body.external("ptr", "PyTuple_GetItem", unit.object(body, tuple(MAKERS.values())), count))
            arguments = inner()
            made = body.external("ptr", "PyObject_CallObject", maker, arguments)
            body.external("void", "Py_DecRef", arguments)
            builder[UNTIL_CLOCK] = builder[UNTIL_CLOCK] - 16
            body.ret(checked(made))
        else:
            refuse_if(~(count < builder[LENT_COUNT]) | (depth > _MOST_DEPTH))
            buffer = Record(builder.pointer(LENT) + count * 16)
            pay(buffer[1])
            maker, form = unit.object(body, array_at), inner()
            format = unit.string(body, "LLN")
            body.ret(
                checked(
                    body.external("ptr", "PyObject_CallFunction", maker, format, buffer[0], buffer[1], form, fixed=2)
                )
            )
