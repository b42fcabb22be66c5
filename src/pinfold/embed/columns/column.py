"""Columns in NumPy arrays, in Python lists and as one shared value, each readable by a kernel and by Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from pinfold.backends.native.arrays import address_of
from pinfold.backends.storage import Storage
from pinfold.errors import InputError
from pinfold.packs.bools import BOOL
from pinfold.packs.floats import F64
from pinfold.packs.optionals import NONE, optional, payload_of
from pinfold.packs.values.types import DATE, DATETIME, OBJECT, READY, STR, TIMEDELTA, admit
from pinfold.packs.words import W64
from pinfold.semantics import Type

Words = tuple[list[int], Any]
"""A kernel's words for some rows, counted from the first of them, and whatever must stay alive meanwhile."""

DTYPES: dict[Type, str] = {BOOL: "?", W64: "i8", F64: "f8"}
_KINDS = {"b": BOOL, "i": W64, "u": W64, "f": F64}
_TIMES = (np.datetime64, np.timedelta64)
_TICKS = {"W": (604_800 * 10**6, 1), "D": (86_400 * 10**6, 1), "h": (3600 * 10**6, 1), "m": (60 * 10**6, 1),
          "s": (10**6, 1), "ms": (1000, 1), "us": (1, 1), "ns": (1, 1000)}  # fmt: skip


def machine_dtype(type: Type) -> str | None:
    return DTYPES.get(type.carrier or type)


class Column:
    """`storage` is None if no kernel can read it. `edges` are the rows at which `words` must start afresh."""

    type: Type
    length: int | None = None
    storage: Storage | None = None
    edges: Sequence[int] = ()
    in_python = False
    """Its values are Python objects, which a kernel reads only through a conversion."""

    def words(self, start: int, stop: int) -> Words:
        raise NotImplementedError

    def values(self, start: int, stop: int) -> list[Any]:
        """May raise `TypeError` or `OverflowError` for a value that cannot be used."""
        raise NotImplementedError


def with_nones(values: list[Any], mask: Any) -> list[Any]:
    for index in np.flatnonzero(mask).tolist():
        values[index] = None
    return values


def array_storage(array: Any, masked: bool) -> tuple[Type, Storage]:
    dtype = array.dtype
    form: Any = "dense" if array.strides[0] == dtype.itemsize or len(array) < 2 else "strided"
    swapped = not dtype.isnative
    if dtype.kind in _KINDS:
        return _KINDS[dtype.kind], Storage(form, "?" if dtype.kind == "b" else dtype.str[1:], swapped, masked)
    unit = np.datetime_data(dtype)[0]
    if dtype.kind == "M" and unit == "D":
        return DATE, Storage(form, "i8", swapped, masked)
    return DATETIME if dtype.kind == "M" else TIMEDELTA, Storage(form, "i8", swapped, masked, _TICKS[unit])


def array_values(array: Any, mask: Any) -> list[Any]:
    kind = array.dtype.kind
    if mask is not None and kind in "umM":
        array = np.where(mask, np.zeros((), array.dtype), array)
    if kind == "u" and len(array) and array.max() > W64.high:
        raise OverflowError("the integer does not fit in 64 bits")
    if kind in "mM" and np.datetime_data(array.dtype)[0] == "ns":
        # NumPy's own conversion wraps near the earliest time.
        array = (array.astype("i8") // 1000).view(f"{kind}8[us]")
    values: list[Any] = array.tolist()
    if kind in "mM" and int in map(type, values):
        raise OverflowError("the date or duration is outside Python's range")
    return values if mask is None else with_nones(values, mask)


class ArrayColumn(Column):
    """A NumPy vector of numbers or times, read where it lies. NaT is None."""

    def __init__(self, array: Any, mask: Any = None) -> None:
        if array.dtype.kind in "mM":
            unit, count = np.datetime_data(array.dtype)
            if unit not in _TICKS or count != 1 or (unit, array.dtype.kind) == ("W", "M"):
                array = array.astype(
                    "M8[D]" if unit in "YMW" and array.dtype.kind == "M" else f"{array.dtype.kind}8[us]"
                )
            missing = np.isnat(array)
            mask = mask if not missing.any() else missing if mask is None else missing | mask
        elif array.dtype.itemsize > 8:
            array = array.astype("f8")
        self.array, self.mask, self.length = array, mask, len(array)
        type, self.storage = array_storage(array, mask is not None)
        self.type = type if mask is None else optional(type)

    def words(self, start: int, stop: int) -> Words:
        stride = self.array.strides[0]
        words = [address_of(self.array) + start * stride]
        if self.storage and self.storage.form == "strided":
            words.append(stride)
        if self.mask is None:
            return words, None
        mask = np.ascontiguousarray(self.mask[start:stop])
        return [address_of(mask), *words], mask

    def values(self, start: int, stop: int) -> list[Any]:
        return array_values(self.array[start:stop], None if self.mask is None else self.mask[start:stop])


def text_words(offsets: int, data: Any) -> Words:
    """A kernel reads eight bytes at once, so it never gets fewer."""
    data = np.frombuffer(data if len(data) >= 8 else bytes(data).ljust(8, b"\0"), np.uint8)
    return [offsets, address_of(data), len(data)], data


class ListColumn(Column):
    """Python objects. `type` is what they all are, and `convert` makes each one exactly that, if some are not."""

    in_python = True

    def __init__(self, items: Any, type: Type, convert: Callable[[Any], Any] | None) -> None:
        self.items, self.type, self.convert, self.length = items, type, convert, len(items)
        payload = payload_of(type)
        masked, dtype = payload is not type, machine_dtype(payload)
        aware = payload is DATETIME and any(isinstance(item, datetime) and item.tzinfo for item in items)
        if payload is STR:
            self.storage = Storage("offsets", "i8", masked=masked)
        elif (dtype and not aware) or type is NONE:
            self.storage = Storage("dense", dtype or "?", masked=masked)

    @classmethod
    def of(cls, items: Any, type_of: Callable[[Any], Any]) -> ListColumn:
        """With the type that the items show."""
        samples = dict(zip(map(type, items), items, strict=True))
        if np.datetime64 in samples or np.timedelta64 in samples:  # One class has dates, times and NaT.
            return cls.of([admit(item) if isinstance(item, _TIMES) else item for item in items], type_of)
        usual = samples.keys() <= READY
        types = {
            W64 if isinstance(item, int | np.integer) and type(item) is not bool else type_of(admit(item))
            for item in samples.values()
        }
        present = types - {NONE}
        found = NONE if types == {NONE} else present.pop() if len(present) == 1 else OBJECT
        return cls(items, optional(found) if NONE in types else found, None if usual else admit)

    def values(self, start: int, stop: int) -> list[Any]:
        items = self.items[start:stop]
        return list(map(self.convert, items) if self.convert else items)

    def words(self, start: int, stop: int) -> Words:
        assert self.storage
        values, payload = self.values(start, stop), payload_of(self.type)
        mask = np.array([value is None for value in values]) if self.storage.masked or payload is NONE else None
        if mask is not None:
            values = [payload.zero if value is None else value for value in values]
        if payload is STR:
            encoded = [value.encode(errors="surrogatepass") for value in values]
            items = np.cumsum([0, *map(len, encoded)], dtype="i8")
            words, data = text_words(address_of(items), b"".join(encoded))
        else:
            items = np.array(list(map(payload.encode, values)) if payload.carrier else values, self.storage.dtype)
            words, data = [address_of(items)], None
        return ([address_of(mask), *words] if self.storage.masked else words), (mask, items, data)


class SharedValue(Column):
    """One value for every row."""

    def __init__(self, value: Any, type: Type) -> None:
        self.value = value
        self.type = payload = NONE if value is None else payload_of(type)
        if payload is STR:
            self._bytes = value.encode(errors="surrogatepass")
            self._item = np.frombuffer(self._bytes + bytes(8), np.uint8)
            self.storage = Storage("text", "u1")
        elif payload is NONE or (machine_dtype(payload) and payload.holds(value)):
            self.storage = Storage("scalar", machine_dtype(payload) or "?")
            self._item = np.array(
                [payload.encode(value) or 0 if payload.carrier or value is None else value], self.storage.dtype
            )

    def words(self, start: int, stop: int) -> Words:
        if self.type is not STR:
            return [address_of(self._item)], None
        head = int.from_bytes(self._bytes[:8].ljust(8, b"\0"), "little", signed=True)
        return [address_of(self._item), len(self._bytes), head], None

    def values(self, start: int, stop: int) -> list[Any]:
        return [self.value] * (stop - start)


def from_numpy(name: str, array: Any, type_of: Callable[[Any], Any]) -> Column:
    mask = np.ma.getmaskarray(array).reshape(-1) if isinstance(array, np.ma.MaskedArray) else None
    array = np.asarray(array).reshape(-1)
    kind = array.dtype.kind
    if kind not in "biufmMOUT" or (kind == "m" and np.datetime_data(array.dtype)[0] in ("Y", "M")):
        raise InputError.of(TypeError, f"the column `{name}` has the dtype {array.dtype}, which formulas do not have")
    if kind in "biufmM":
        return ArrayColumn(array, mask)
    items = array.tolist() if mask is None else with_nones(array.tolist(), mask)
    if kind == "O" or hasattr(array.dtype, "na_object"):
        return ListColumn.of(items, type_of)
    return ListColumn(items, STR if mask is None else optional(STR), None)
