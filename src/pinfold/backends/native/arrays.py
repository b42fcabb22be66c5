"""Reads a NumPy array's header from machine code, which is thirty times quicker than asking for its buffer.

The offsets are those of `PyArrayObject`, which NumPy's C ABI fixes. NumPy may not be imported when code is compiled, so
code compares with cells that stay empty, and match nothing, until `recognise_arrays` has checked the offsets.
"""

from __future__ import annotations

import ctypes
import sys
from functools import cache
from typing import Any

from pinfold.backends.native.boxing import TYPE_OFFSET
from pinfold.backends.native.text import Val
from pinfold.backends.native.unit import Unit

_DATA, _RANK, _SHAPE, _DTYPE, _FLAGS = (object.__basicsize__ + 8 * index for index in (0, 1, 2, 5, 6))
_CONTIGUOUS, _WRITABLE = 0x1, 0x400
_NAMES = ("ndarray", "?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")
_CELLS = (ctypes.c_int64 * len(_NAMES))()


def _word(address: int) -> int:
    return ctypes.c_int64.from_address(address).value


@cache
def _fill_cells() -> bool:
    import numpy

    probe = numpy.zeros(3, "f8")
    at = id(probe)
    found = _word(at + _DATA), _word(at + _RANK) & 0xFFFFFFFF, _word(at + _DTYPE), _word(at + _FLAGS) & 0xFFFF
    if found != (probe.ctypes.data, 1, id(probe.dtype), probe.flags.num):
        return False
    _CELLS[:] = [id(numpy.ndarray), *(id(numpy.dtype(name)) for name in _NAMES[1:])]
    return True


def recognise_arrays() -> bool:
    return "numpy" in sys.modules and _fill_cells()


def address_of(array: Any) -> int:
    return _word(id(array) + _DATA) if _fill_cells() else int(array.ctypes.data)


def read_array(array: Val, dtype: str, writable: bool, otherwise: str) -> tuple[Val, Val]:
    """The data and length of a plain contiguous vector of that dtype. Any other object leaves for `otherwise`."""
    body = array.body
    cells = body.constant("ptr", ctypes.addressof(_CELLS))
    body.leave_if((array + TYPE_OFFSET).load("ptr").ne(cells.load("ptr")), otherwise)
    flags = _CONTIGUOUS | _WRITABLE * writable
    wrong = (array + _DTYPE).load("ptr").ne((cells + 8 * _NAMES.index(dtype)).load("ptr"))
    body.leave_if(
        wrong | (array + _RANK).load("i32").ne(1) | ((array + _FLAGS).load("i32") & flags).ne(flags), otherwise
    )
    return data_of(array), (array + _SHAPE).load("ptr").load("i64")


def data_of(array: Val) -> Val:
    return (array + _DATA).load("ptr")


_NEW_FROM_DESCRIPTOR = 94
"""The place of `PyArray_NewFromDescr` in NumPy's table of C functions."""


def new_array(unit: Unit, length: Val, dtype: str) -> Val:
    """As `numpy.empty`, without parsing any arguments."""
    import numpy

    read_capsule = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    table = read_capsule(sys.modules["numpy._core._multiarray_umath"]._ARRAY_API, None)
    body = length.body
    shape, null, one, no_flags = (
        body.reserve("i64"),
        body.constant("ptr", 0),
        body.constant("i32", 1),
        body.constant("i32", 0),
    )
    shape.store(length)
    taken = body.external("ptr", "Py_NewRef", unit.object(body, numpy.dtype(dtype)))
    function = body.constant("ptr", _word(table + 8 * _NEW_FROM_DESCRIPTOR))
    return body.call("ptr", function, unit.object(body, numpy.ndarray), taken, one, shape, null, null, no_flags, null)
