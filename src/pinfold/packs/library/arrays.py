"""The operations on an array: reading it, and writing it where that is allowed."""

from __future__ import annotations

import sys
from functools import cache
from typing import Any

from pinfold.errors import uncatchable
from pinfold.execution import Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.builtins import Trait
from pinfold.packs.generals import general
from pinfold.packs.optionals import NONE
from pinfold.packs.values.arrays import ARRAYS, Array, Arrays, is_array, pay_for_items
from pinfold.packs.values.census import Heap
from pinfold.packs.values.containers import slice_of
from pinfold.packs.values.copies import pay_for_array
from pinfold.packs.values.internals import TABLES, kind_of
from pinfold.packs.values.iterators import chunks, extend
from pinfold.packs.values.types import ATOMS, CONTAINERS, LIST, REALS, admit, as_table
from pinfold.packs.values.walks import classes_in
from pinfold.packs.words import W64, overflow

_VISITS = 3
"""The reads and writes of single items after which an array is worth a memoryview."""
_BLOCK = 1 << 16
_ITEM_NANOSECONDS = 10
_NOT_LENT = (
    "this array is the host's, and is written only by a program's function that the host calls directly with it "
    "as an argument; write to its copy()"
)
_NOT_AN_INDEX = (
    "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or boolean arrays are valid "
    "indices"
)


def quietly() -> Any:
    """A context in which NumPy neither warns nor calls the host's handler."""
    return sys.modules["numpy"].errstate(all="ignore")


def _indices(execution: Execution, array: Array, index: Any) -> tuple[Any, ...]:
    """An index as integers and slices, one for each of the first axes."""
    parts = index if type(index) is tuple else (index,)
    execution.charge(16 + 4 * len(parts))
    if set(map(type, parts)) <= {int, slice} and execution.is_plain:
        return parts
    parts = tuple(admit(each, execution) for each in parts)
    for part in parts:
        if type(part) in (float, str) and not array.is_series:
            raise IndexError(_NOT_AN_INDEX)
        if type(part) not in (int, slice):
            raise uncatchable(TypeError(f"an array takes integers and slices as indices, not {kind_of(part)}"))
    return parts


@general("[]", on=[Array])
def _item(execution: Execution, array: Array, index: Any, /) -> Any:
    data = array.data
    if type(index) is int:
        if data.ndim > 1:
            return array.row(execution, index)
        data[index]  # NumPy has the words for an index out of bounds.
    else:
        found = data[index := _indices(execution, array, index)]
        if found.ndim:
            return array.view(execution, found)
    array.visits += 1
    if array.visits == _VISITS:
        array.open_cells()
    execution.charge(8)
    return array.number(index)


@general("[:]", on=[Array])
def _part(execution: Execution, array: Array, start: Any, stop: Any, step: Any, /) -> Array:
    return array.view(execution, array.data[slice_of(start, stop, step)])


def _arrays_among(execution: Execution, inputs: Any) -> dict[int, Any]:
    """The host's arrays in some values, however deep, by `id`."""
    seen: dict[int, Any] = {}
    pending = [inputs]
    while pending:
        for chunk in chunks(execution, pending.pop()):
            execution.afford(len(chunk) * 40)
            for value in () if classes_in(chunk) <= ATOMS else chunk:
                if type(value) in ATOMS or id(value) in seen:
                    continue
                execution.afford(1000, 64)
                seen[id(value)] = value
                if not is_array(value) and type(inner := as_table(value, execution)) in CONTAINERS:
                    pending.append(inner.values() if type(inner) in TABLES else inner)
    return {key: value for key, value in seen.items() if is_array(value)}


def _is_lent(execution: Execution, origin: Any) -> bool:
    heap = execution.census
    if not (isinstance(heap, Heap) and heap.lends_arrays):
        return False
    for each in heap.inputs:
        if each is origin:
            return True
    arrays: Arrays = execution.provide(ARRAYS)
    if arrays.lent is None:
        arrays.lent = _arrays_among(execution, heap.inputs)
    return id(origin) in arrays.lent


def _require_writable(execution: Execution, array: Array) -> None:
    if array.origin is None:
        return
    if array.is_series:
        raise uncatchable(TypeError("a Series is never written; write to its copy()"))
    if not _is_lent(execution, array.origin):
        raise uncatchable(TypeError(_NOT_LENT))
    if not array.data.flags.writeable:
        raise uncatchable(ValueError("the host's array is read-only; write to its copy()"))


@cache
def _span(dtype: Any) -> range:
    """The values of an integer dtype."""
    bits = 8 * dtype.itemsize
    return range(-(1 << bits - 1), 1 << bits - 1) if dtype.kind == "i" else range(1 << bits)


def _require_fit(dtype: Any, least: Any, most: Any) -> None:
    """Refuse what NumPy would wrap, or in some places refuse, when it stores numbers as integers."""
    span = _span(dtype)
    for number in (least, most):
        if not span.start - 1 < number < span.stop:
            raise uncatchable(OverflowError(f"{number} does not fit in an array of {dtype.name}"))


def storable(dtype: Any, value: Any) -> Any:
    """A number as an array of that dtype takes it. A float loses its fraction in an array of integers, as in NumPy."""
    if type(value) not in REALS:
        raise uncatchable(TypeError(f"an array holds int, float and bool, not {kind_of(value)}"))
    if dtype.kind not in "iu":
        return value
    _require_fit(dtype, value, value)
    return int(value)


def data_of(execution: Execution, value: Any, dtype: Any = None) -> Any:
    """The NumPy array for an array, or for a flat list, tuple or range of numbers."""
    if type(value) is Array:
        return value.data
    if type(value) not in (list, tuple, range):
        raise uncatchable(TypeError(f"an array is wanted here, not {kind_of(value)}"))
    items = extend(execution, [], value)
    execution.afford(len(items) * 400, len(items) * 56)
    dtype_of_items = dtype or sys.modules["numpy"].dtype(float)
    numbers = [storable(dtype_of_items, admit(each, execution)) for each in items]
    with quietly():
        return sys.modules["numpy"].array(numbers, dtype)


def fill(execution: Execution, target: Any, value: Any) -> None:
    """Store a number in every cell of a NumPy array, or the items of another array."""
    execution.afford(3000 + target.size * _nanoseconds_per_item(target))
    if type(value) in (Array, list, tuple, range):
        value = data_of(execution, value, target.dtype)
        numpy = sys.modules["numpy"]
        execution.afford(value.size * _nanoseconds_per_item(value))
        if numpy.may_share_memory(target, value):
            pay_for_items(execution, max(value.size, target.size), 8)
        if target.dtype.kind in "iu" and value.size and not numpy.can_cast(value.dtype, target.dtype):
            with quietly():
                _require_fit(target.dtype, value.min().item(), value.max().item())
    else:
        value = storable(target.dtype, value)
    with quietly():
        target[...] = value


def _nanoseconds_per_item(data: Any) -> int:
    return 2 if data.flags.forc else _ITEM_NANOSECONDS


def _open_for_writing(array: Array) -> None:
    """Let bytecode store inline in an array that may be written."""
    array.open_cells()
    if (array.length or array.rows) and not array.cells.readonly:
        dtype = array.data.dtype
        if dtype.kind in "bf":
            array.takes = REALS
        elif dtype.itemsize == 8:
            array.takes = REALS - {float}
        else:
            array.span = _span(dtype)


@general("[]=", gives=NONE, on=[Array], traits=Trait.CHANGES)
def _set_item(execution: Execution, array: Array, index: Any, value: Any, /) -> None:
    _require_writable(execution, array)
    data = array.data
    parts = (index,) if type(index) is int else _indices(execution, array, index)
    if len(parts) < data.ndim or slice in map(type, parts):
        fill(execution, data[parts], value)
        return
    execution.charge(40)
    if data.dtype.char in "ef":  # The number may become infinite.
        with quietly():
            data[parts] = storable(data.dtype, value)
    else:
        data[parts] = storable(data.dtype, value)
    array.visits += 1
    if array.visits >= _VISITS and not (array.takes or array.span):
        _open_for_writing(array)


@general("[:]=", gives=NONE, on=[Array], traits=Trait.CHANGES)
def _set_part(execution: Execution, array: Array, start: Any, stop: Any, step: Any, value: Any, /) -> None:
    _require_writable(execution, array)
    fill(execution, array.data[slice_of(start, stop, step)], value)


@general("in", gives=BOOL, on=[Array], at=1)
def _contains(execution: Execution, wanted: Any, array: Array, /) -> bool:
    if array.is_series:
        raise uncatchable(TypeError("`in` on a Series may mean its labels or its values; write `in values.tolist()`"))
    if type(wanted) not in REALS:
        raise uncatchable(TypeError(f"`in` looks for a number in an array, not for {kind_of(wanted)}"))
    flags = ["external_loop", "buffered", "zerosize_ok"]
    execution.afford(5000)
    with quietly():
        for block in sys.modules["numpy"].nditer(array.data, flags, buffersize=_BLOCK):
            execution.afford(3000 + len(block) * 4)
            if wanted in block:
                return True
    return False


@general(".tolist", gives=LIST, on=[Array], traits=Trait.FRESH)
def _to_list(execution: Execution, array: Array, /) -> Any:
    data = array.data
    pay_for_array(data, execution)
    if data.dtype.kind == "u" and data.itemsize == 8 and data.size and data.max().item() > W64.high:
        overflow()
    return data.tolist()


@general(".copy", on=[Array], traits=Trait.FRESH)
def _copy(execution: Execution, array: Array, /) -> Array:
    return array.copy(execution)


@general("@shape", on=[Array])
def _shape(execution: Execution, array: Array, /) -> Any:
    execution.charge(8 + 4 * array.data.ndim)
    return array.data.shape


general("len", gives=W64, on=[Array])(lambda execution, array, /: len(array.data))
general("@ndim", on=[Array])(lambda execution, array, /: array.data.ndim)
general("@size", on=[Array])(lambda execution, array, /: array.data.size)
