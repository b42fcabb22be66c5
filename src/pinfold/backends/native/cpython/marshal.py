"""Machine values as Python objects, and objects of a known type as machine values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

from pinfold.backends.native.llvm.builder import Body, Val, Variable
from pinfold.backends.native.lower.shapes import Parts
from pinfold.backends.native.runtime.unit import Unit, routine
from pinfold.packs.bools import BOOL
from pinfold.packs.floats import F32, F64
from pinfold.packs.memory.types import Slice
from pinfold.packs.numbers.mixed import Mixed
from pinfold.packs.optionals import NONE, Optional, payload_of
from pinfold.packs.values.instants import EPOCH
from pinfold.packs.values.types import DATE, DATETIME, MICROSECOND, STR, TIMEDELTA
from pinfold.packs.words import W64, WORDS
from pinfold.semantics import Type

SCALARS = frozenset({BOOL, F32, F64, *WORDS})
_TIME_DECODERS: dict[Type, Callable[[int], Any]] = {
    DATE: lambda days: EPOCH.date() + timedelta(days),
    DATETIME: lambda microseconds: EPOCH + microseconds * MICROSECOND,
    TIMEDELTA: lambda microseconds: microseconds * MICROSECOND,
}


def can_box(type: Type) -> bool:
    """Whether every value of the type can go to Python and back, as those of a callback must."""
    if type.decode:
        return type.carrier in SCALARS
    return type is NONE or payload_of(type) in SCALARS or (isinstance(type, Slice) and not type.layout.parts)


def box(unit: Unit, body: Body, type: Type, parts: Parts, unsigned: bool = False) -> Val:
    """A value as a new reference, or null with an exception set."""
    if type is NONE:
        return body.external("ptr", "Py_NewRef", unit.object(body, None))
    if isinstance(type, Optional):
        boxed = Variable(body.constant("ptr", 0))
        with body.when(parts[0]):
            boxed.set(box(unit, body, NONE, ()))
        with body.when(~parts[0]):
            boxed.set(box(unit, body, type.payload, parts[1:], unsigned))
        return boxed.get()
    if isinstance(type, Mixed):
        (is_float, is_bool, whole, real), boxed = parts, Variable(body.constant("ptr", 0))
        cases = {BOOL: (is_bool, whole.ne(0)), W64: (~(is_float | is_bool), whole), F64: (is_float, real)}
        for member in type.members:
            with body.when(cases[member][0]):
                boxed.set(box(unit, body, member, cases[member][1:]))
        return boxed.get()
    if type.carrier:
        decode, carried = (
            unit.object(body, _TIME_DECODERS.get(type) or type.decode or (lambda value: value)),
            box(unit, body, type.carrier, parts),
        )
        return body.external("ptr", "PyObject_CallFunction", decode, unit.string(body, "(N)"), carried, fixed=2)
    if type is STR:
        return body.external("ptr", "PyUnicode_DecodeUTF8", *parts[:2], unit.string(body, "surrogatepass"))
    value = parts[0]
    if type is BOOL:
        return body.external("ptr", "PyBool_FromLong", value.cast("zext", "i64"))
    if type in (F32, F64):
        return body.external("ptr", "PyFloat_FromDouble", value.cast("fpext", "double"))
    if unsigned:
        return body.external("ptr", "PyLong_FromUnsignedLongLong", value.cast("zext", "i64"))
    return body.external("ptr", "PyLong_FromLongLong", value.cast("sext", "i64"))


def unbox(unit: Unit, body: Body, type: Type, boxed: Val) -> Parts:
    """The parts of a value that is known to be of the type. The caller must then look for a pending exception."""
    if type is NONE:
        return ()
    if isinstance(type, Optional):
        absent = boxed.eq(unit.object(body, None))
        return absent, *unbox(unit, body, type.payload, absent.select(unit.object(body, type.payload.zero), boxed))
    if type.carrier:
        carried = body.external("ptr", "PyObject_CallOneArg", unit.object(body, type.encode), boxed)
        parts = unbox(unit, body, type.carrier, carried.eq(0).select(unit.object(body, type.carrier.zero), carried))
        body.external("void", "Py_DecRef", carried)
        return parts
    if type is BOOL:
        return (boxed.eq(unit.object(body, True)),)
    if type in (F32, F64):
        return (
            body.external("double", "PyFloat_AsDouble", boxed).cast("fptrunc", "float" if type is F32 else "double"),
        )
    return (body.external("i64", "PyLong_AsLongLong", boxed).cast("trunc", f"i{type.name[1:]}"),)


@routine("ptr", "ptr", "ptr", "i64", "ptr")
def add_item(unit: Unit, body: Body, container: Val, key: Val, index: Val, item: Val) -> None:
    """Put an item in a dict, or with no key in a new tuple. Both references are taken over, and either may be null."""
    is_done = Variable(container.ne(0) & item.ne(0))
    with body.when(is_done.get() & key.eq(0)):
        body.external("i32", "PyTuple_SetItem", container, index, item)
        body.ret(container)
    with body.when(is_done.get()):
        is_done.set(body.external("i32", "PyDict_SetItem", container, key, item).eq(0))
    body.external("void", "Py_DecRef", item)
    body.external("void", "Py_DecRef", is_done.get().select(body.constant("ptr", 0), container))
    body.ret(is_done.get().select(container, 0))


def collect(unit: Unit, body: Body, items: Sequence[Val], labels: Sequence[str] | None) -> Val:
    """New references as one: None, the only one, a tuple, or with `labels` a dict. It is null if any is."""
    if labels is None and len(items) < 2:
        return items[0] if items else box(unit, body, NONE, ())
    whole = body.external("ptr", "PyTuple_New", len(items)) if labels is None else body.external("ptr", "PyDict_New")
    for index, item in enumerate(items):
        key = body.constant("ptr", 0) if labels is None else unit.object(body, labels[index])
        whole = add_item(unit, body, whole, key, index, item)
    return whole
