"""Reads a NumPy array's header from machine code, which is thirty times quicker than asking for its buffer.

The offsets are those of `PyArrayObject`, which NumPy's C ABI fixes. NumPy may not be imported when code is compiled, so
code compares with cells that stay empty, and match nothing, until `recognise_arrays` has checked the offsets.
"""

from __future__ import annotations

import ctypes
import sys
from functools import cache
from typing import NamedTuple

from pinfold.backends.native.llvm.builder import Body, Val
from pinfold.backends.native.runtime.unit import Unit, routine

TYPE_OFFSET = object.__basicsize__ - 8
_DATA, _RANK, _SHAPE, _STRIDES, _DTYPE, _FLAGS = (object.__basicsize__ + 8 * index for index in (0, 1, 2, 3, 5, 6))
_CONTIGUOUS, _WRITABLE = 0x1, 0x400
_NAMES = ("ndarray", "?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")
_CELLS = (ctypes.c_int64 * len(_NAMES))()


def _word(address: int) -> int:
    return ctypes.c_int64.from_address(address).value


@cache
def _fill_cells() -> bool:
    numpy = sys.modules["numpy"]
    probe = numpy.zeros(3, "f8")
    at = id(probe)
    found = _word(at + _DATA), _word(at + _RANK) & 0xFFFFFFFF, _word(at + _DTYPE), _word(at + _FLAGS) & 0xFFFF
    if found != (probe.ctypes.data, 1, id(probe.dtype), probe.flags.num):
        return False
    _CELLS[:] = [id(numpy.ndarray), *(id(numpy.dtype(name)) for name in _NAMES[1:])]
    return True


def recognise_arrays() -> bool:
    return hasattr(sys.modules.get("numpy"), "zeros") and _fill_cells()


class Vector(NamedTuple):
    data: Val
    length: Val
    stride: Val
    is_contiguous: Val


def read_vector(array: Val, dtype: str, otherwise: str, writable: bool = False, strided: bool = False) -> Vector:
    """The header of a plain vector of that dtype, contiguous unless `strided`. Anything else leaves for `otherwise`."""
    lengths, strides = read_header(array, dtype, 1, otherwise, not strided, writable)
    is_contiguous = ((array + _FLAGS).load("i32") & _CONTIGUOUS).ne(0)
    return Vector(data_of(array), lengths.load("i64"), strides.load("i64"), is_contiguous)


def read_header(
    array: Val, dtype: str, axes: int, otherwise: str, is_contiguous: bool, writable: bool
) -> tuple[Val, Val]:
    """The addresses of the lengths and of the strides of a plain array. Any other leaves for `otherwise`."""
    body = array.body
    cells = body.constant("ptr", ctypes.addressof(_CELLS))
    body.leave_if((array + TYPE_OFFSET).load("ptr").ne(cells.load("ptr")), otherwise)
    wanted = (_CONTIGUOUS if is_contiguous else 0) | (_WRITABLE if writable else 0)
    wrong = (array + _DTYPE).load("ptr").ne((cells + 8 * _NAMES.index(dtype)).load("ptr"))
    wrong |= (array + _RANK).load("i32").ne(axes) | ((array + _FLAGS).load("i32") & wanted).ne(wanted)
    body.leave_if(wrong, otherwise)
    return (array + _SHAPE).load("ptr"), (array + _STRIDES).load("ptr")


def data_of(array: Val) -> Val:
    return (array + _DATA).load("ptr")


_NEW_FROM_DESCRIPTOR = 94
"""The place of `PyArray_NewFromDescr` in NumPy's table of C functions."""


@routine("ptr", "i64", "ptr")
def empty_vector(unit: Unit, body: Body, length: Val, dtype: Val) -> None:
    """`numpy.empty`, without parsing any arguments."""
    capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    table = capsule_pointer(sys.modules["numpy._core._multiarray_umath"]._ARRAY_API, None)
    function, cls = body.constant("ptr", _word(table + 8 * _NEW_FROM_DESCRIPTOR)), sys.modules["numpy"].ndarray
    shape, null, rank, flags = (
        body.alloca("i64"),
        body.constant("ptr", 0),
        body.constant("i32", 1),
        body.constant("i32", 0),
    )
    shape.store(length)
    body.external("void", "Py_IncRef", dtype)
    body.ret(body.call("ptr", function, unit.object(body, cls), dtype, rank, shape, null, null, flags, null))


def new_vector(unit: Unit, length: Val, dtype: str) -> Val:
    """A new reference to an array whose items are not set, or null with an exception set."""
    return empty_vector(unit, length.body, length, unit.object(length.body, sys.modules["numpy"].dtype(dtype)))
