"""What the library's primitives, and the few of Python's built-ins that it uses, become."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pinfold import ssa
from pinfold.errors import GIVE_UP
from pinfold.library import primitives
from pinfold.library.primitives import Buffer
from pinfold.packs import words
from pinfold.packs.bools import BOOL, NOT
from pinfold.packs.control import SELECT
from pinfold.packs.floats import F32, F64, NARROW, WIDEN
from pinfold.packs.memory import callables as memory
from pinfold.packs.vocabulary import STANDARD
from pinfold.packs.words import W8, W16, W32, W64, W
from pinfold.semantics import Type
from pinfold.unboxing import scalars
from pinfold.unboxing.binding import class_of, fits
from pinfold.unboxing.calls import Calls
from pinfold.unboxing.flow import giving_up, is_same
from pinfold.unboxing.kinds import Gap, Site, Sliced
from pinfold.unboxing.layouts import item_bytes
from pinfold.unboxing.values import NOTHING, Either, Known, Slice, Value, items_of

ITEM = "item"
_WORDS = {1: W8, 2: W16, 4: W32, 8: W64}


def _stored_as(dtype: str) -> Type:
    return BOOL if dtype == "?" else {"f4": F32, "f8": F64}.get(dtype) or _WORDS[item_bytes(dtype)]


def _load_number(calls: Calls, address: ssa.Value, dtype: str) -> Value:
    type = _stored_as(dtype)
    number = calls.emit(memory.LOAD, type, address, type=type, offset=0)
    if type in (BOOL, W64, F64):
        return number
    if type is F32:
        return calls.emit(WIDEN, F64, number)
    return calls.emit((words.ZERO_EXTEND if dtype[0] == "u" else words.SIGN_EXTEND)[type], W64, number)


def _store_number(calls: Calls, address: ssa.Value, dtype: str, value: Value) -> None:
    type, number = _stored_as(dtype), calls.scalar(value)
    if type not in (BOOL, W64, F64):
        number = calls.emit(NARROW if type is F32 else words.TRUNCATE[type], type, number)
    calls.perform(memory.STORE, number, address, type=type, offset=0)


def _address(calls: Calls, buffer: Slice, index: Value) -> ssa.Value:
    return calls.emit(memory.INDEX, None, buffer.value, calls.scalar(index), stride=buffer.kind.site)


def item(calls: Calls, buffer: Slice, index: Value) -> Value:
    site, address = buffer.kind.site, _address(calls, buffer, index)
    return _load_number(calls, address, site.dtype) if site.dtype else calls.load(address, site, ITEM)


def _writable(buffer: Value) -> Slice:
    assert isinstance(buffer, Slice), buffer
    if not (buffer.kind.is_writable):
        raise Gap("machine code cannot change a value that all rows share")
    return buffer


def set_item(calls: Calls, buffer: Value, index: Value, value: Value) -> Value:
    if isinstance(buffer, Either):
        return calls.split(buffer, lambda each: set_item(calls, each, index, value))
    buffer = _writable(buffer)
    site, address = buffer.kind.site, _address(calls, buffer, index)
    if site.dtype:
        _store_number(calls, address, site.dtype, value)
    else:
        calls.store(address, site, ITEM, value)
    return NOTHING


def subslice(calls: Calls, buffer: Slice, start: Value | None, stop: Value | None) -> Slice:
    start, stop = start or Known(0), stop or _length(calls, buffer)
    bounds = calls.scalar(start), calls.scalar(stop)
    length = stop.value - start.value if isinstance(start, Known) and isinstance(stop, Known) else None
    return Slice(buffer.kind, calls.emit(memory.SUBSLICE, None, buffer.value, *bounds, stride=buffer.kind.site), length)


def negated(calls: Calls, truth: Value) -> Value:
    return scalars.direct(calls, NOT, [truth], {})


def _length(calls: Calls, value: Value) -> Value:
    if isinstance(value, Either):
        return calls.split(value, lambda each: _length(calls, each))
    if isinstance(value, Slice):
        return calls.emit(memory.LENGTH, W64, value.value) if value.length is None else Known(value.length)
    if (items := items_of(value)) is not None:
        return Known(len(items))
    return Known(len(value.value)) if isinstance(value, Known) else calls.operate("len", [value])


def _new_buffer(calls: Calls, site: Site, count: Value) -> Slice:
    made = calls.emit(memory.ALLOC_SLICE, None, calls.scalar(count), layout=site)
    return Slice(Sliced(site, True), made, count.value if isinstance(count, Known) else None)


def allocate(calls: Calls, count: Value, dtype: Known = NOTHING) -> Slice:
    return _new_buffer(calls, calls.kinds.numbers(dtype.value) if dtype.value else calls.site_here(Buffer), count)


def _allocate_like(calls: Calls, model: Value, count: Value) -> Value:
    return calls.split(model, lambda each: _new_buffer(calls, each.kind.site, count))  # type: ignore[union-attr]


def _table(calls: Calls, content: Known, dtype: Known | None = None) -> Value:
    name = dtype.value if dtype else "u1"
    return calls.data(content.value, calls.kinds.numbers(name), len(content.value) // item_bytes(name))


def _span(calls: Calls, data: Value, at: Value, size: int) -> ssa.Value:
    assert isinstance(data, Slice), data
    return calls.emit(memory.SPAN, None, data.value, calls.scalar(at), size=size)


def _read(calls: Calls, data: Value, at: Value, dtype: Known | None = None) -> Value:
    name = dtype.value if dtype else "i8"
    return _load_number(calls, _span(calls, data, at, item_bytes(name)), name)


def _write(calls: Calls, data: Value, at: Value, value: Value, dtype: Known | None = None) -> Value:
    name = dtype.value if dtype else "i8"
    _store_number(calls, _span(calls, _writable(data), at, item_bytes(name)), name, value)
    return NOTHING


def _copy_block(calls: Calls, to: Value, at: Value, source: Value, start: Value, size: Known) -> Value:
    spans = _span(calls, _writable(to), at, size.value), _span(calls, source, start, size.value)
    calls.perform(memory.BLIT, *spans, size=size.value)
    return NOTHING


def _choose(calls: Calls, test: Value, then: Value, otherwise: Value) -> Value:
    if isinstance(test, Known) or is_same(then, otherwise):
        return otherwise if isinstance(test, Known) and not test.value else then
    type = scalars.type_of(then)
    if type in (BOOL, W64, F64) and type is scalars.type_of(otherwise):
        return calls.emit(SELECT, type, *map(calls.scalar, (test, then, otherwise)))
    return calls.either(test, lambda: then, lambda: otherwise)


def _extreme(is_least: bool) -> Callable[..., Value]:
    def extreme(calls: Calls, first: Value, second: Value) -> Value:
        return _choose(calls, calls.operate("<" if is_least else ">", [second, first]), second, first)

    return extreme


def _isinstance(calls: Calls, value: Value, classes: Known) -> Value:
    wanted = classes.value if isinstance(classes.value, tuple) else (classes.value,)
    return Known(fits(value, wanted))


def _operate(calls: Calls, spelling: Known, /, *operands: Value, **named: Value) -> Value:
    return calls.operate(spelling.value, operands, named)


def _start_over(calls: Calls) -> Value:
    if not calls.compiling:
        calls.has_rare_paths = True
        if calls.is_quick:
            calls.fail(GIVE_UP)
    return NOTHING


def _unsupported(calls: Calls) -> Value:
    raise Gap("this has no machine code for values of these types")


def _instruction(calls: Calls, id: Known, *operands: Value) -> Value:
    callee = STANDARD.semantics.get(id.value)
    assert callee, id
    return scalars.direct(calls, callee, operands, {})


def _frozen(calls: Calls, buffer: Slice) -> Value:
    return Slice(Sliced(buffer.kind.site, False), buffer.value, buffer.length)


def shared_value(calls: Calls, index: int) -> Value:
    """One of those in a kernel's state."""
    assert isinstance(calls.shared, Slice)
    return (items_of(item(calls, calls.shared, Known(0))) or ())[index]


def _operation(spelling: str) -> Callable[..., Value]:
    return lambda calls, *operands: calls.operate(spelling, operands)


INTRINSICS: dict[Any, Callable[..., Value]] = {
    primitives.give_up: lambda calls, reason: calls.fail(giving_up(reason.value)),
    primitives.start_over: _start_over,
    primitives.unsupported: _unsupported,
    primitives.operate: _operate,
    primitives.is_known: lambda calls, value: Known(isinstance(value, Known)),
    primitives.is_caught: lambda calls: Known(calls.handler is not None),
    primitives.is_several: lambda calls, value: Known(isinstance(value, Either)),
    primitives.class_of: lambda calls, value: Known(class_of(value)),
    primitives.without: lambda calls, value, constant: calls.without(value, constant.value),
    primitives.allocate: allocate,
    primitives.allocate_like: _allocate_like,
    primitives.table: _table,
    primitives.frozen: _frozen,
    primitives.read: _read,
    primitives.write: _write,
    primitives.copy_block: _copy_block,
    primitives.below: lambda calls, *operands: scalars.direct(calls, W.ult, operands, {}),
    primitives.choose: _choose,
    primitives.instruction: _instruction,
    len: _length,
    isinstance: _isinstance,
    min: _extreme(is_least=True),
    max: _extreme(is_least=False),
    bool: lambda calls, value: calls.truth(value),
    **{function: _operation(function.__name__) for function in (int, float, abs, iter, round)},
}
