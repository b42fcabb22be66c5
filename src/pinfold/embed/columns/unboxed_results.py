"""A result column of Python's values that an unboxed kernel writes. Bytecode's rows are put in at the end."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np

from pinfold.boundary.storage import (
    HEAP_ADDRESS,
    HEAP_INDEX,
    HEAP_SIZE,
    HEAP_USED,
    MOST_IN_VIEW,
    PAIR,
    VIEW,
    ResultStorage,
    arrow_vector,
)
from pinfold.boundary.unboxed import Written
from pinfold.embed.columns.arrow import pa
from pinfold.embed.columns.column import with_nones
from pinfold.embed.columns.families import FAMILIES, NUMPY, Family
from pinfold.embed.columns.result_types import MOST_DIGITS, as_plain, column_type, scale_of
from pinfold.embed.columns.results import Output, put_bits
from pinfold.packs.bools import BOOL
from pinfold.packs.optionals import NONE
from pinfold.packs.values.instants import EPOCH, elapsed, instant
from pinfold.packs.values.pytypes import UNKNOWN, PyType
from pinfold.packs.values.types import DATETIME, DECIMAL, STR
from pinfold.packs.words import W64
from pinfold.semantics import Type

_BITS = ResultStorage("?", False, bits=True)
_HEAP_BYTES_PER_ROW, _LEAST_HEAP, _MOST_HEAP = 48, 1 << 18, 2**31 - 1


def storages_of(form: Written, family: Family) -> list[ResultStorage]:
    """The kernel's own results for one that is written so."""
    if form.type in (STR, DECIMAL):
        own = [_BITS, ResultStorage(VIEW if form.type is STR else PAIR, False, False)]
        return own + [ResultStorage("i1", False, False)] * form.has_extra
    storage = family.storage(form.type, True)
    assert storage
    return [storage, *[_BITS] * form.has_extra]


def _unpacked(bitmap: Any, rows: int) -> Any:
    return np.unpackbits(bitmap.view("u1"), count=rows, bitorder="little").view("?")


class UnboxedOutput(Output):
    """The column is made straight from the buffers where that gives what bytecode would, and else from its values."""

    def __init__(self, type: Type, inferred: PyType, rows: int, nullable: bool, family: Family, form: Written) -> None:
        super().__init__(type, inferred, None, 0, nullable, family)
        self.rows, self.form, self.declared = rows, form, type
        self.patches: list[tuple[int, Sequence[Any]]] = []
        self.wanted = None if self.is_objects or self.inferred.encodes else column_type(as_plain(self.inferred))
        self.is_open = self.inferred.is_unknown and not (self.is_objects or self.inferred.opaque)
        """Whether the values alone decide the column's type."""

    def put(self, start: int, values: Sequence[Any]) -> None:
        self.patches.append((start, list(map(self.fit, values)) if self.fit else values))

    def widened(self) -> tuple[Output, list[Any]] | None:
        if self._patch():
            return None
        values = self._values()
        for start, patch in self.patches:
            values[start : start + len(patch)] = patch
        return Output(self.declared, self.inferred, None, self.rows, self.nullable, self.family), values

    def _patch(self) -> bool:
        """Write bytecode's rows to the buffers, and say whether the column can be made of those."""
        raise NotImplementedError

    def _values(self) -> list[Any]:
        raise NotImplementedError

    def _are_all(self, fits: Callable[[Any], bool]) -> bool:
        return all(value is None or fits(value) for _, values in self.patches for value in values)


class PlainOutput(UnboxedOutput):
    """Numbers or times."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        type, family = self.form.type, self.family
        self.plain = Output(type, UNKNOWN, family.storage(type, True), self.rows, True, family)
        self.float_flags = [np.zeros((self.rows + 63) >> 6, "u8")] * self.form.has_extra
        self.buffers = [*self.plain.buffers, *self.float_flags]

    def _absent(self) -> Any:
        mask = self.plain.buffers[0]
        return mask if mask.dtype == "?" else ~_unpacked(mask, self.rows)

    def _has_any(self, is_absent: bool) -> bool:
        mask = self.plain.buffers[0]
        return (
            bool(self._absent().any())
            if is_absent
            else not self._absent().all()
            if mask.dtype == "?" or not mask[0] & 1
            else True
        )

    def _patch(self) -> bool:
        form, zone = self.form, self.inferred.zone
        if form.zone:
            is_right = (
                self.wanted is DATETIME and zone is not None and zone[:1] not in "+-" and self.family is not NUMPY
            )
            is_right = is_right and self._are_all(lambda each: isinstance(each, datetime) and each.tzinfo is not None)
        else:
            is_right = (self.is_open or (self.wanted is form.type and not zone)) and self._are_all(self._fits)
        for start, values in self.patches if is_right else ():
            self.plain.put(start, [each and EPOCH + elapsed(each) for each in values] if form.zone else values)
            for bitmap in self.float_flags:
                put_bits(bitmap, start, [type(each) is float for each in values])
        return is_right and (not self.is_open or self._has_any(is_absent=False))

    def _fits(self, value: Any) -> bool:
        return self.form.type.holds(value) or (self.form.has_extra and type(value) is int and abs(value) < 2**53)

    def _values(self) -> list[Any]:
        form, absent = self.form, self._absent()
        for start, patch in self.patches:
            absent[start : start + len(patch)] = True
        items = self.plain.buffers[1]
        if form.type is BOOL:
            values = (items if items.dtype == "?" else _unpacked(items, self.rows)).tolist()
        else:
            values = np.where(absent, 0, items.view("i8") if items.dtype.kind in "mM" else items).tolist()
        if form.has_extra:
            values = [
                each if is_float else int(each)
                for each, is_float in zip(values, _unpacked(self.float_flags[0], self.rows), strict=True)
            ]
        if form.type.carrier:
            step = timedelta(1) if form.type.zero == EPOCH.date() else timedelta(microseconds=1)
            values = [form.type.zero + each * step for each in values]
        return with_nones([instant(each, form.zone) for each in values] if form.zone else values, absent)

    def column(self) -> Any:
        family, type, (mask, items) = self.family, self.form.type, self.plain.buffers
        if self.form.zone:
            return family.zoned(mask, items, self.rows, str(self.inferred.zone))
        if self.float_flags and not _unpacked(self.float_flags[0], self.rows).any():
            type, items = W64, items.astype("i8")
        is_masked = family.has_arrow_types or self.nullable or NONE in self.inferred.members or self._has_any(True)
        return family.wrapper(type, is_masked, 0)([*[mask] * is_masked, items, self.rows])


class _WideOutput(UnboxedOutput):
    """A bitmap of the rows that are there, and two words for each."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.present = np.zeros((self.rows + 63) >> 6, "u8")
        self.words = arrow_vector(2 * self.rows, "i8").reshape(-1, 2)
        self.buffers: list[Any] = [self.present, self.words]

    def put(self, start: int, values: Sequence[Any]) -> None:
        self.words[start : start + len(values)] = 0
        super().put(start, values)

    def _has_values(self) -> bool:
        return bool(self.present[0] & 1) or bool(_unpacked(self.present, self.rows).any())


class TextOutput(_WideOutput):
    def __init__(self, *arguments: Any, flatten: Callable[..., int]) -> None:
        super().__init__(*arguments)
        self.flatten, self.heaps, self.control = flatten, list[Any](), np.zeros(4, "i8")
        self.buffers.append(self.control)
        self._add_heap(self.rows * _HEAP_BYTES_PER_ROW)

    def _add_heap(self, size: int) -> int:
        """Its pages exist only once they are written. Gives how many bytes of the one before were."""
        used = self._close_heap()
        self.heaps.append(heap := np.zeros(min(max(size, _LEAST_HEAP), _MOST_HEAP), "u1"))
        self.control[[HEAP_ADDRESS, HEAP_SIZE, HEAP_USED, HEAP_INDEX]] = (
            heap.ctypes.data,
            len(heap),
            0,
            len(self.heaps) - 1,
        )
        return used

    def _close_heap(self) -> int:
        if not self.heaps:
            return 0
        self.heaps[-1] = self.heaps[-1][: int(self.control[HEAP_USED])]
        return len(self.heaps[-1])

    def make_room(self) -> int:
        """If the heap is full, begin another. Gives the bytes that the full one holds."""
        return self._add_heap(2 * len(self.heaps[-1])) if self.control[HEAP_USED] > self.control[HEAP_SIZE] else 0

    def _patch(self) -> bool:
        if not (self.family.has_arrow_text() and (self.wanted is STR or self.is_open) and self._are_all(_has_utf8)):
            return False
        self._close_heap()
        long, used = [], 0
        for start, values in self.patches:
            views = []
            for data in (each.encode() if each else b"" for each in values):
                rest = data
                if len(data) > MOST_IN_VIEW:
                    rest = data[:4] + (used << 32 | len(self.heaps)).to_bytes(8, "little")
                    long.append(data)
                    used += len(data)
                views.append(len(data).to_bytes(4, "little") + rest.ljust(MOST_IN_VIEW, b"\0"))
            self.words[start : start + len(values)] = np.frombuffer(b"".join(views), "i8").reshape(-1, 2)
            put_bits(self.present, start, [each is not None for each in values])
        self.heaps.append(np.frombuffer(b"".join(long), "u1"))
        self.control[HEAP_USED] = used
        return used <= _MOST_HEAP and (not self.is_open or self._has_values())

    def _as_offsets(self) -> Any:
        self._close_heap()
        data = arrow_vector(self.rows * MOST_IN_VIEW + sum(map(len, self.heaps)) + 16, "u1")
        addresses = np.array([each.ctypes.data for each in self.heaps], "i8")
        size = self.flatten(self.words.ctypes.data, self.rows, addresses.ctypes.data, data.ctypes.data)
        buffers = self.present, self.words.reshape(-1)[: self.rows + 1], data[:size]
        return pa.Array.from_buffers(pa.large_string(), self.rows, list(map(pa.py_buffer, buffers)))

    def _values(self) -> list[Any]:
        return self._as_offsets().to_numpy(zero_copy_only=False).tolist()  # type: ignore[no-any-return]

    def column(self) -> Any:
        if self.family is FAMILIES["polars"]:
            buffers = list(map(pa.py_buffer, [self.present, self.words, *self.heaps]))
            return pa.Array.from_buffers(pa.string_view(), self.rows, buffers)
        array = self._as_offsets()
        if not self.family.has_arrow_types:
            return sys.modules["pandas"].array(array, "str")
        return array


def _has_utf8(value: Any) -> bool:
    return type(value) is str and (value.isascii() or not any("\ud800" <= each <= "\udfff" for each in value))


class DecimalOutput(_WideOutput):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.scales = [np.zeros(self.rows, "i1")] * self.form.has_extra
        self.buffers += self.scales
        self.scale = scale_of(self.inferred)

    def _patch(self) -> bool:
        if self.scales:
            if not (self.family.has_arrow_types and self.is_open and self._has_values()):
                return False
            scales = (
                self.scales[0]
                if _unpacked(self.present, self.rows).all()
                else self.scales[0][_unpacked(self.present, self.rows)]
            )
            self.scale = int(scales.max())
            if scales.min() < self.scale and not self._rescale():
                return False
        if not self._are_all(
            lambda each: (
                type(each) is Decimal
                and each.as_tuple().exponent == -self.scale
                and each.adjusted() + self.scale < MOST_DIGITS
            )
        ):
            return False
        for start, values in self.patches:
            numbers = (int(format(each, "f").replace(".", "")) if each else 0 for each in values)
            data = b"".join(each.to_bytes(16, "little", signed=True) for each in numbers)
            self.words[start : start + len(values)] = np.frombuffer(data, "i8").reshape(-1, 2)
            put_bits(self.present, start, [each is not None for each in values])
        return True

    def _rescale(self) -> bool:
        """Give all the rows the greatest scale, if a word has room for each."""
        low, missing = self.words[:, 0], self.scale - self.scales[0]
        if self.patches or self.scale > 18 or (self.words[:, 1] != low >> 63).any():
            return False
        factors = (10 ** np.arange(19))[missing]
        if (np.abs(low * factors.astype("f8")) >= 2.0**62).any():
            return False
        low *= factors
        return True

    def _values(self) -> list[Any]:
        scales = self.scales[0].tolist() if self.scales else [self.scale] * self.rows
        pairs = zip(self.words[:, 0].view("u8").tolist(), self.words[:, 1].tolist(), scales, strict=True)
        values = [Decimal(f"{high << 64 | low}E{-scale}") for low, high, scale in pairs]
        return with_nones(values, ~_unpacked(self.present, self.rows))

    def column(self) -> Any:
        buffers = [pa.py_buffer(self.present), pa.py_buffer(self.words)]
        return pa.Array.from_buffers(pa.decimal128(MOST_DIGITS, self.scale), self.rows, buffers)


def output_for(*arguments: Any, flatten: Callable[..., int]) -> UnboxedOutput:
    """It takes what `UnboxedOutput` does."""
    type = arguments[-1].type
    return (
        TextOutput(*arguments, flatten=flatten)
        if type is STR
        else (DecimalOutput if type is DECIMAL else PlainOutput)(*arguments)
    )
