"""One result column, while its rows are being filled in."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from pinfold.boundary.storage import ResultStorage
from pinfold.embed.columns.column import with_nones
from pinfold.embed.columns.families import PLAIN, Family
from pinfold.packs.optionals import payload_of
from pinfold.packs.values.types import DATETIME, TIMEDELTA
from pinfold.packs.vocabulary import STANDARD
from pinfold.semantics import Type


def _put_bits(bitmap: Any, start: int, flags: Sequence[bool]) -> None:
    packed = bitmap.view("u1")[start >> 3 : (start + len(flags) + 7) >> 3]
    bits = np.unpackbits(packed, bitorder="little")
    bits[start & 7 :][: len(flags)] = flags
    packed[:] = np.packbits(bits, bitorder="little")


class Output:
    """A result column: `buffers` that a kernel can write too, or with no `storage` a list of `objects`."""

    def __init__(self, type: Type, storage: ResultStorage | None, rows: int, nullable: bool) -> None:
        self.type = payload_of(type)
        self.storage = storage
        self.rows = rows
        self.nullable = nullable
        self.objects: list[Any] = [] if storage else [None] * rows
        self.buffers = [
            np.empty(rows, dtype) if dtype else np.zeros((rows + 63) >> 6, "u8")
            for dtype in (storage.buffers if storage else ())
        ]

    def put(self, start: int, values: Sequence[Any]) -> None:
        """Store some rows. Raises `OverflowError` if one does not fit."""
        storage, stop = self.storage, start + len(values)
        if storage is None:
            self.objects[start:stop] = values
            return
        if storage.masked:
            if storage.bits:
                _put_bits(self.buffers[0], start, [value is not None for value in values])
            else:
                self.buffers[0][start:stop] = [value is None for value in values]
            values = [self.type.zero if value is None else value for value in values]
        items = self.buffers[-1]
        if storage.buffers[-1] is None:
            _put_bits(items, start, values)
        elif self.type.carrier:
            (items.view("i8") if items.dtype.kind in "mM" else items)[start:stop] = list(map(self.type.encode, values))
        else:
            items[start:stop] = values

    def column(self, family: Family) -> Any:
        """The finished column, as its family holds one."""
        if self.storage and self.type in PLAIN:
            return family.wrapper(self.type, self.storage.masked, 0)([*self.buffers, self.rows])
        values = self._decoded() if self.storage else self.objects
        classes = set(map(type, values))
        present = classes - {type(None)}
        found = self.type if not present else STANDARD.classes.get(present.pop()) if len(present) == 1 else None
        if found is None or found not in PLAIN or not _all_fit(found, values):
            return family.from_objects(values, found or self.type)
        nullable = self.nullable or type(None) in classes
        plain = Output(found, family.storage(found, nullable), self.rows, nullable)
        plain.put(0, values)
        return plain.column(family)

    def _decoded(self) -> list[Any]:
        """The values of a pack's type, of which a kernel has written the carriers."""
        carriers, decode = self.buffers[-1].tolist(), self.type.decode or (lambda value: value)
        if len(self.buffers) > 1:
            with_nones(carriers, self.buffers[0])
        return [None if each is None else decode(each) for each in carriers]


def _all_fit(type: Type, values: list[Any]) -> bool:
    """Whether no time among them has a zone, and no duration is too long for an array."""
    return type not in (DATETIME, TIMEDELTA) or all(value is None or type.holds(value) for value in values)
