"""Memory images: the bytes of folded plain values, as constants and statics start out with them."""

from __future__ import annotations

import struct
from io import SEEK_END, BytesIO

from pinfold.frontends.rad import core, types
from pinfold.frontends.rad.core import Expression
from pinfold.packs.memory.regions import CODES
from pinfold.support.deadline import check_deadline

_STRIP = 1 << 20
"""Bytes that are written between two looks at the clock."""


def scalar_bytes(folded: Expression) -> bytes:
    """The bytes of a scalar without the zeros at their end, or those of a string. Anything else has none."""
    if not isinstance(folded, core.Value):
        return b""
    if isinstance(folded.type, types.Scalar):
        return struct.pack(f"={CODES[folded.type.machine]}", folded.value).rstrip(b"\0")
    return folded.value if isinstance(folded.value, bytes) else b""


class Extents:
    """The lengths of values' images, found without making them. Past its extent, a value is all zeros."""

    def __init__(self) -> None:
        self._known: dict[Expression, int] = {}

    def of(self, folded: Expression) -> int:
        check_deadline()
        folded = core.contents_of(folded)
        if isinstance(folded, core.Repeat):
            return folded.type.size if self.of(folded.item) else 0
        if not isinstance(folded, core.Compose):
            return len(scalar_bytes(folded))
        if folded not in self._known:
            ends = (offset + extent for offset, part in reversed(folded.parts) if (extent := self.of(part)))
            self._known[folded] = next(ends, 0)
        return self._known[folded]


class Images:
    """The writer of one program's images.

    Each image is written from front to back into a buffer that then becomes its `bytes` uncopied. An aggregate is
    walked once, and after that copied from where it was first written.
    """

    def __init__(self) -> None:
        self._extents = Extents()
        self._written: dict[Expression, tuple[BytesIO, int]] = {}

    def of(self, holder: core.Global) -> bytes:
        """The start of a global's bytes. The rest are zeros."""
        image, size = BytesIO(), holder.type.size
        self._write(image, 0, holder.value)
        if not holder.mutable and image.tell() > max(size // 2, _STRIP):
            _pad(image, size)  # Whole read-only data is used in place, which saves more than these zeros take.
        return image.getvalue()

    def _write(self, image: BytesIO, at: int, folded: Expression) -> None:
        folded = core.contents_of(folded)
        extent = self._extents.of(folded)
        if not extent:
            return
        _pad(image, at)
        if folded in self._written:
            _copy(image, *self._written[folded], extent)
        elif isinstance(folded, core.Compose):
            for offset, part in folded.parts:
                self._write(image, at + offset, part)
            self._written[folded] = image, at
        elif isinstance(folded, core.Repeat):
            self._write(image, at, folded.item)
            _pad(image, at + folded.item.type.size)
            while (done := image.tell() - at) < extent:
                _copy(image, image, at, min(done, extent - done))
            self._written[folded] = image, at
        else:
            image.write(scalar_bytes(folded))


def _pad(image: BytesIO, length: int) -> None:
    """Append zeros until the image has that length."""
    while (missing := length - image.tell()) > 0:
        check_deadline()
        image.write(bytes(min(missing, _STRIP)))


def _copy(image: BytesIO, source: BytesIO, start: int, size: int) -> None:
    """Append a part of `source`, which may be the image itself."""
    for done in range(0, size, _STRIP):
        check_deadline()
        source.seek(start + done)
        strip = source.read(min(size - done, _STRIP))
        image.seek(0, SEEK_END)
        image.write(strip)
