"""Columns in NumPy arrays, which are read where they lie."""

from __future__ import annotations

from typing import Any

import numpy as np
import numpy.ma

from pinfold.boundary.storage import Storage
from pinfold.embed.columns.column import Column, ListColumn, TypeOf, with_nones
from pinfold.errors import InputError
from pinfold.execution import Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.floats import F64
from pinfold.packs.optionals import optional
from pinfold.packs.values.copies import in_plain_units, to_list
from pinfold.packs.values.pytypes import NAIVE, of
from pinfold.packs.values.types import DATE, DATETIME, STR, TIMEDELTA
from pinfold.packs.words import W64
from pinfold.semantics import Type

_KINDS = {"b": BOOL, "i": W64, "u": W64, "f": F64}
_TICKS = {"W": (604_800 * 10**6, 1), "D": (86_400 * 10**6, 1), "h": (3600 * 10**6, 1), "m": (60 * 10**6, 1),
          "s": (10**6, 1), "ms": (1000, 1), "us": (1, 1), "ns": (1, 1000)}  # fmt: skip


def describe(dtype: Any, is_dense: bool = True, masked: bool = False) -> tuple[Type, Storage]:
    """The type and the storage of a vector of numbers or times."""
    layout: Any = "dense" if is_dense else "strided"
    swapped = not dtype.isnative
    if dtype.kind in _KINDS:
        return _KINDS[dtype.kind], Storage(layout, "?" if dtype.kind == "b" else dtype.str[1:], swapped, masked)
    unit = np.datetime_data(dtype)[0]
    if dtype.kind == "M" and unit == "D":
        return DATE, Storage(layout, "i8", swapped, masked)
    return DATETIME if dtype.kind == "M" else TIMEDELTA, Storage(layout, "i8", swapped, masked, _TICKS[unit])


def array_values(array: Any, mask: Any) -> list[Any]:
    kind = array.dtype.kind
    if mask is not None and kind in "umM":
        array = np.where(mask, np.zeros((), array.dtype), array)
    if kind == "u" and len(array) and array.max() > W64.high:
        raise OverflowError("the integer does not fit in 64 bits")
    values: list[Any] = to_list(np, array)
    return values if mask is None else with_nones(values, mask)


class ArrayColumn(Column):
    """A vector of numbers or times. NaT is None."""

    storage: Storage

    def __init__(self, array: Any, mask: Any = None) -> None:
        if array.dtype.kind in "mM":
            if np.datetime_data(array.dtype)[0] == "generic":
                array = array.astype(f"{array.dtype.kind}8[us]")
            missing = np.isnat(array)
            if missing.any():
                mask = missing if mask is None else missing | mask
        elif array.dtype.itemsize > 8:
            array = array.astype("f8")
        self.array, self.mask, self.length = array, mask, len(array)
        self.for_kernels = items = in_plain_units(np, array) if array.dtype.kind in "mM" else array
        type, self.storage = describe(items.dtype, items.flags.c_contiguous, mask is not None)
        self.type = type if mask is None else optional(type)
        if type is DATETIME:
            self.detail = of(type)._replace(zone=NAIVE)

    def operand(self, start: int, stop: int, execution: Execution) -> Any:
        items = self.for_kernels[start:stop].view(self.storage.dtype)
        return items if self.mask is None else (np.ascontiguousarray(self.mask[start:stop]).view("?"), items)

    def values(self, start: int, stop: int, execution: Execution) -> list[Any]:
        return array_values(self.array[start:stop], None if self.mask is None else self.mask[start:stop])

    def size(self) -> int:
        return int(self.array.nbytes)


def from_numpy(name: str, given: Any, type_of: TypeOf) -> Column:
    is_plain = type(given) is np.ndarray and given.ndim == 1
    mask = np.ma.getmaskarray(given).reshape(-1) if isinstance(given, np.ma.MaskedArray) else None
    array = given if is_plain else np.asarray(given).reshape(-1)
    kind = array.dtype.kind
    if kind not in "biufmMOUT" or (kind == "m" and np.datetime_data(array.dtype)[0] in ("Y", "M")):
        raise InputError.of(TypeError, f"the column `{name}` has the dtype {array.dtype}, which formulas do not have")
    if kind in "biufmM":
        column = ArrayColumn(array, mask)
        column.is_operand = is_plain and array.dtype is np.dtype(column.storage.dtype)
        return column
    items = array.tolist() if mask is None else with_nones(array.tolist(), mask)
    if kind == "O" or hasattr(array.dtype, "na_object"):
        return ListColumn.of(items, type_of, [] if kind == "O" else [""])
    return ListColumn(items, STR if mask is None else optional(STR), None)
