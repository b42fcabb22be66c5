"""One result column, while its rows are being filled in."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pinfold.boundary.storage import ResultStorage, arrow_vector
from pinfold.embed.columns.column import with_nones
from pinfold.embed.columns.families import Family
from pinfold.embed.columns.result_types import (
    PLAIN,
    SEQUENCES,
    as_plain,
    column_type,
    fit_for,
    is_uuid,
    widened_for,
)
from pinfold.packs.floats import F64
from pinfold.packs.numbers.mixed import USUALLY_INT, Mixed, either_number
from pinfold.packs.optionals import NONE, payload_of
from pinfold.packs.values.pytypes import UNKNOWN, PyType, of
from pinfold.packs.values.types import DATETIME, OBJECT, TIMEDELTA
from pinfold.packs.vocabulary import STANDARD
from pinfold.packs.words import W64
from pinfold.semantics import Type


def put_bits(bitmap: Any, start: int, flags: Sequence[bool]) -> None:
    packed = bitmap.view("u1")[start >> 3 : (start + len(flags) + 7) >> 3]
    bits = np.unpackbits(packed, bitorder="little")
    bits[start & 7 :][: len(flags)] = flags
    packed[:] = np.packbits(bits, bitorder="little")


class Output:
    """A result column: `buffers` that a kernel can write too, or with no `storage` a list of `objects`.

    `inferred` is what is known of the objects, or of a number of several types.
    """

    label: str | None = None
    """The name of its rule."""

    def __init__(
        self, type: Type, inferred: PyType, storage: ResultStorage | None, rows: int, nullable: bool, family: Family
    ) -> None:
        payload = payload_of(type)
        self.type = stored_as(type)
        self.inferred = known_of(type, inferred)
        self.storage = storage
        self.rows = rows
        self.nullable = nullable
        self.family = family
        self.is_objects = storage is None and family.holds_as_objects(self.inferred)
        is_as_it_comes = self.is_objects or (storage and payload is self.type)
        self.fit = None if is_as_it_comes else fit_for(self.inferred, family.has_arrow_types)
        self.floats: dict[int, float] | None = {} if payload is USUALLY_INT else None
        """For a column of `int ** int`, the rows at which that was a float."""
        self.objects: list[Any] = [] if storage else [None] * rows
        empty: Any = arrow_vector if storage and storage.bits else np.empty
        self.buffers = [
            empty(rows, dtype) if dtype else np.zeros((rows + 63) >> 6, "u8")
            for dtype in (storage.buffers if storage else ())
        ]

    def put(self, start: int, values: Sequence[Any]) -> None:
        """Store some rows. Raises `OverflowError` if one does not fit."""
        if self.fit:
            values = list(map(self.fit, values))
        if self.floats is not None and float in map(type, values):
            self.floats |= {start + index: value for index, value in enumerate(values) if type(value) is float}
            values = [0 if type(value) is float else value for value in values]
        storage, stop = self.storage, start + len(values)
        if storage is None:
            self.objects[start:stop] = values
            return
        if storage.masked:
            if storage.bits:
                put_bits(self.buffers[0], start, [value is not None for value in values])
            else:
                self.buffers[0][start:stop] = [value is None for value in values]
            values = [self.type.zero if value is None else value for value in values]
        items = self.buffers[-1]
        if storage.buffers[-1] is None:
            put_bits(items, start, values)
        elif self.type.carrier:
            (items.view("i8") if items.dtype.kind in "mM" else items)[start:stop] = list(map(self.type.encode, values))
        else:
            items[start:stop] = values

    def make_room(self) -> int:
        """Give a kernel that has filled a buffer another. Gives the bytes that the full one holds."""
        return 0

    def widened(self) -> tuple[Output, list[Any]] | None:
        """If the values need a wider type, as `int ** int` may: an empty column of that type, and the values."""
        if self.storage is None:
            is_typed = self.family.has_arrow_types or column_type(self.inferred) is W64
            inferred = widened_for(self.inferred, self.objects) if is_typed and not self.is_objects else self.inferred
            if inferred == self.inferred:
                return None
            return Output(OBJECT, inferred, None, self.rows, self.nullable, self.family), self.objects
        if not self.floats:
            return None
        values = self.buffers[-1].tolist()
        if self.storage.masked:
            mask = self.buffers[0]
            with_nones(
                values,
                np.unpackbits(~mask.view("u1"), count=self.rows, bitorder="little") if self.storage.bits else mask,
            )
        for row, value in self.floats.items():
            values[row] = value
        either = either_number(W64, F64) or F64
        return Output(
            either, UNKNOWN, self.family.storage(F64, self.nullable), self.rows, self.nullable, self.family
        ), values

    def column(self) -> Any:
        """The finished column, as its family holds one."""
        family = self.family
        if self.storage and self.type in PLAIN:
            return family.wrapper(self.type, self.storage.masked, 0)([*self.buffers, self.rows])
        values = self._decoded() if self.storage else self.objects
        if self.is_objects:
            return family.objects(values)
        if self.inferred.opaque or is_uuid(self.inferred):
            return family.from_objects(values, OBJECT, self.inferred)
        classes = set(map(type, values))
        members = frozenset(map(STANDARD.type_of, classes - {type(None)}))
        inferred = as_plain(self.inferred)
        found = column_type(inferred)
        if found is None or not (members <= inferred.members | {found} or members <= SEQUENCES >= {found}):
            inferred, found, values = _by_values(members, values)
        if found is None or found not in PLAIN or inferred.zone or not _all_fit(found, values):
            return family.from_objects(values, found or OBJECT, inferred)
        nullable = self.nullable or type(None) in classes or NONE in inferred.members
        plain = Output(found, UNKNOWN, family.storage(found, nullable), self.rows, nullable, family)
        plain.put(0, values)
        return plain.column()

    def _decoded(self) -> list[Any]:
        """The values of a pack's type, of which a kernel has written the carriers."""
        carriers, decode = self.buffers[-1].tolist(), self.type.decode or (lambda value: value)
        if len(self.buffers) > 1:
            with_nones(carriers, self.buffers[0])
        return [None if each is None else decode(each) for each in carriers]


def known_of(type: Type, inferred: PyType) -> PyType:
    """What is known of a result: all that inference found, unless emission was more exact."""
    payload = payload_of(type)
    return inferred if payload is OBJECT or inferred.present == {payload} else of(type)


def stored_as(type: Type) -> Type:
    """The type of a result's items in a column."""
    payload = payload_of(type)
    return payload.widest if isinstance(payload, Mixed) else payload


def _by_values(members: frozenset[Type], values: list[Any]) -> tuple[PyType, Type | None, list[Any]]:
    """For values of which nothing was known: what they show, the type that they share, and the values as that."""
    shown = PyType(members)
    found = column_type(shown)
    try:
        fit = fit_for(shown, has_arrow_types=False)
        return UNKNOWN, found, list(map(fit, values)) if fit else values
    except OverflowError:
        return UNKNOWN, None, values


def _all_fit(type: Type, values: list[Any]) -> bool:
    """Whether no time among them has a zone, and no duration is too long for an array."""
    return type not in (DATETIME, TIMEDELTA) or all(value is None or type.holds(value) for value in values)
