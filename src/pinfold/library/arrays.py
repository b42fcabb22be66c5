"""NumPy's arrays, read and written in place, with each axis checked."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from pinfold.boundary.shapes import DTYPES
from pinfold.library.iterators import Iterator, numbered
from pinfold.library.lists import as_list, slice_of, wrapped
from pinfold.library.primitives import (
    Buffer,
    Struct,
    allocate,
    below,
    give_up,
    instruction,
    is_known,
    note_write,
    operate,
    overload,
    static,
    unsupported,
)
from pinfold.packs.library.numpy import dtype_named, dtype_value


class Traits(NamedTuple):
    """What is known of an array while compiling. `origin` is the position of the host's argument, or -1."""

    dtype: str
    axes: int
    origin: int
    is_contiguous: bool
    is_view: bool


class Array(Struct, python=type("ndarray", (), {}), is_keyed=True):
    """A contiguous array is exactly its `items`. Any other starts at `start`, and has `strides`, both in items."""

    traits: Traits
    items: Buffer[Any]
    shape: tuple[int, ...]
    start: Any
    strides: Any


@static
def _inner(traits: Traits) -> Traits:
    return traits._replace(axes=traits.axes - 1, is_view=True)


@static
def _viewed(traits: Traits, is_contiguous: bool) -> Traits:
    return traits._replace(is_contiguous=is_contiguous, is_view=True)


def _checked(index: int, count: int) -> int:
    index = wrapped(index, count)
    if not below(index, count):
        raise IndexError("an index is out of bounds for its axis")
    return index


def _size(shape: tuple[int, ...]) -> int:
    size = 1
    for count in shape:
        size *= count
    return size


def _row(array: Array, index: int) -> Array:
    index, rest = _checked(index, array.shape[0]), array.shape[1:]
    if not array.traits.is_contiguous:
        return Array(_inner(array.traits), array.items, rest, array.start + index * array.strides[0], array.strides[1:])
    size = _size(rest)
    return Array(_inner(array.traits), array.items[index * size : index * size + size], rest, None, None)


def _place(array: Array, index: int) -> int:
    """That of an item of a vector, among the `items`."""
    if array.traits.is_contiguous:
        return wrapped(index, len(array.items))
    return array.start + _checked(index, array.shape[0]) * array.strides[0]


def _axis(index: object) -> int:
    if isinstance(index, bool) or not isinstance(index, int):
        unsupported()
    return index


def _flat_place(array: Array, indices: tuple[Any, ...]) -> int:
    place = 0
    for axis, index in numbered(indices):
        place = place * array.shape[axis] + _checked(_axis(index), array.shape[axis])
    return place


@overload("[]")
def _item(array: Array, index: object) -> Any:
    if isinstance(index, tuple):
        if len(index) == 0:
            unsupported()
        if len(index) == array.traits.axes and array.traits.is_contiguous:
            return array.items[_flat_place(array, index)]
        return _item(array, index[0]) if len(index) == 1 else _item(_item(array, index[0]), index[1:])
    return _row(array, _axis(index)) if array.traits.axes > 1 else array.items[_place(array, _axis(index))]


@overload("[:]")
def _part(array: Array, start: Any, stop: Any, step: int | None) -> Array:
    indices, rest = slice_of(array.shape[0], start, stop, step), array.shape[1:]
    shape = (indices.length, *rest)
    if array.traits.is_contiguous and step is None:
        items = array.items[indices.start * _size(rest) : indices.stop * _size(rest)]
        return Array(_viewed(array.traits, True), items, shape, None, None)
    strides = array.strides
    if array.traits.is_contiguous:
        strides = ()
        for axis, _ in numbered(shape):
            strides = (*strides, _size(shape[axis + 1 :]))
    first = (0 if array.traits.is_contiguous else array.start) + indices.start * strides[0]
    return Array(_viewed(array.traits, False), array.items, shape, first, (strides[0] * indices.step, *strides[1:]))


@static
def _limits(dtype: str) -> tuple[int, int]:
    bits = 8 * int(dtype[1:])
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if dtype[0] == "i" else (0, (1 << bits) - 1)


def _storable(dtype: str, value: bool | int | float) -> Any:
    if dtype == "?":
        return bool(value)
    if dtype[0] == "f":
        if dtype == "f4" and isinstance(value, int) and not below(int(value) + (1 << 53), 1 << 54):
            give_up("an integer would be rounded twice")
        return float(value)
    number, (low, high) = int(value), _limits(dtype)
    if dtype != "i8" and not low <= number <= high:
        raise OverflowError("a number does not fit in its array")
    return number


@overload("[]=")
def _set_item(array: Array, index: object, value: bool | int | float) -> None:
    if isinstance(index, tuple) and len(index) > 1:
        _set_item(_item(array, index[0]), index[1] if len(index) == 2 else index[1:], value)
    elif array.traits.axes > 1:
        _fill(_row(array, _axis(index)), value)
    else:
        number, place = _storable(array.traits.dtype, value), _place(array, _axis(index))
        note_write(array.traits.origin)
        array.items[place] = number


def _fill(array: Array, value: bool | int | float) -> None:
    _storable(array.traits.dtype, value)
    for index in range(array.shape[0]):
        _set_item(array, index, value)


@overload("[:]=")
def _set_part(array: Array, start: Any, stop: Any, step: Any, value: bool | int | float) -> None:
    _fill(_part(array, start, stop, step), value)


class _Rows(Iterator, moving=("at",)):
    array: Array
    count: int
    at: int

    def __next__(self) -> Any:
        array, at = self.array, self.at
        if not at < self.count:
            raise StopIteration
        self.at = at + 1
        return array.items[at] if array.traits.axes == 1 and array.traits.is_contiguous else _item(array, at)


@overload("iter")
def _iterate(array: Array) -> Iterator:
    return _Rows(array, _length(array), 0)


@overload("reversed")
def _reversed(array: Array) -> Iterator:
    return _iterate(_part(array, None, None, -1))


@overload("len")
def _length(array: Array) -> int:
    return len(array.items) if array.traits.axes == 1 and array.traits.is_contiguous else array.shape[0]


@overload("@shape @ndim @size", takes_spelling=True)
def _measure(spelling: str, array: Array) -> Any:
    shape = (_length(array), *array.shape[1:])
    return shape if spelling == "@shape" else len(shape) if spelling == "@ndim" else _size(shape)


@overload("@dtype")
def _dtype(array: Array) -> Any:
    return dtype_value(array.traits.dtype)


@static
def _made(dtype: Any, axes: int) -> Traits | None:
    code = dtype_named(dtype)
    return Traits(code, axes, -1, True, False) if code in DTYPES and 0 < axes <= 4 else None


@overload("numpy.zeros numpy.empty")
def _zeros(shape: int | tuple[Any, ...], dtype: Any = None) -> Array:
    sizes = shape if isinstance(shape, tuple) else (shape,)
    traits, size = _made("float64" if dtype is None else dtype, len(sizes)) if is_known(dtype) else None, 1
    if traits is None:
        unsupported()
    for count in sizes:
        if _axis(count) < 0:
            raise ValueError("negative dimensions are not allowed")
        size = operate("*", size, count)
        if count >= 1 << 40:
            give_up("an array is very large")
    return Array(traits, allocate(size, traits.dtype), sizes, None, None)


@overload("numpy.full")
def _full(shape: Any, fill_value: bool | int | float, dtype: Any = None) -> Array:
    own = "bool" if isinstance(fill_value, bool) else "int64" if isinstance(fill_value, int) else "float64"
    made = _zeros(shape, own if dtype is None else dtype)
    items, number = made.items, _storable(made.traits.dtype, fill_value)
    for at in range(len(items)):
        items[at] = number
    return made


@overload("numpy.ones")
def _ones(shape: Any, dtype: Any = None) -> Array:
    return _full(shape, 1.0, dtype)


@overload("numpy.zeros_like numpy.empty_like")
def _zeros_like(a: Array, dtype: Any = None) -> Array:
    return _zeros(_measure("@shape", a), _dtype(a) if dtype is None else dtype)


@overload("numpy.full_like")
def _full_like(a: Array, fill_value: Any, dtype: Any = None) -> Array:
    return _full(a.shape, fill_value, _dtype(a) if dtype is None else dtype)


@overload("numpy.ones_like")
def _ones_like(a: Array, dtype: Any = None) -> Array:
    return _full_like(a, 1, dtype)


@overload(".copy copy.copy")
def _copy(array: Array, /) -> Array:
    made = _zeros_like(array)
    _copy_into(made, array)
    return made


def _copy_into(to: Array, source: Array) -> None:
    if source.traits.is_contiguous:
        items = to.items[: len(source.items)]
        for at in range(len(source.items)):
            items[at] = source.items[at]
        return
    for at in range(source.shape[0]):
        if source.traits.axes > 1:
            _copy_into(_row(to, at), _row(source, at))
        else:
            to.items[at] = _item(source, at)


@overload(".tolist")
def _as_lists(array: Array, /) -> Any:
    return as_list(array if array.traits.axes == 1 else operate("map", _as_lists, array))


# NumPy's other functions may differ from the C library's in their last bit.


@overload("numpy.sqrt")
def _square_root(number: int | float, /) -> float:
    return instruction("sqrt.f64", float(number)) if number >= 0 else math.nan


@overload("numpy.abs numpy.absolute")
def _absolute(number: bool | int | float, /) -> Any:
    return number if isinstance(number, bool) else abs(number)


@overload("numpy.isnan numpy.isinf numpy.isfinite numpy.fabs", takes_spelling=True)
def _as_in_math(spelling: str, number: float, /) -> Any:
    return operate(spelling.removeprefix("numpy."), number)
